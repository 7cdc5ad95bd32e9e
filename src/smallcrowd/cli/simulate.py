"""`smallcrowd simulate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import smallcrowd
from smallcrowd.cli.console import say
from smallcrowd.cli.options import Seed


def simulate(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="bumblebees, earthquake, camera-traps or custom.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    tasks: Annotated[int | None, typer.Option(metavar="N", help="The number of tasks.")] = None,
    labels_per_task: Annotated[int | None, typer.Option(metavar="N", help="Labels for each task.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="The size of the crowd.")] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="N|A,B,...", help="For custom and camera-traps: a number, or names.")
    ] = None,
    accuracy: Annotated[
        float | None, typer.Option(metavar="P", help="The share of honest labels that is right.")
    ] = None,
    misleading: Annotated[
        float | None, typer.Option(metavar="P", help="For custom: the share of tasks on which workers err together.")
    ] = None,
    spam: Annotated[float, typer.Option(metavar="P", help="The share of labels from random clickers.")] = 0.0,
    ring: Annotated[float, typer.Option(metavar="P", help="The share from workers who all give one answer.")] = 0.0,
    seed: Seed = 0,
) -> None:
    """Write simulated labels and their truth.

    Example: `smallcrowd simulate bumblebees -o bees`
    """
    from smallcrowd.simulation.crowd import coded_labels
    from smallcrowd.simulation.simulate import simulate, write_simulation

    names = None if classes is None else int(classes) if classes.isdecimal() else [*map(str.strip, classes.split(","))]
    settings: dict[str, Any] = {
        "tasks": tasks,
        "labels_per_task": labels_per_task,
        "workers": workers,
        "classes": names,
        "accuracy": accuracy,
        "misleading": misleading,
        "spam": spam,
        "ring": ring,
        "seed": seed,
    }
    simulation = simulate(scenario, **settings)
    chosen = ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
    written = write_simulation(simulation, output, f"smallcrowd {smallcrowd.__version__}, {scenario}: {chosen}.")
    say(f"Simulated {coded_labels(simulation).describe()}. Wrote {', '.join(written)} to {output}.")
