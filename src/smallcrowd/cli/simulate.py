"""`smallcrowd simulate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import smallcrowd
from smallcrowd.cli.console import say
from smallcrowd.cli.next_step import next_aggregate
from smallcrowd.cli.options import Seed


def simulate(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="bumblebees, earthquake, camera-traps or custom.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    tasks: Annotated[int | None, typer.Option(metavar="N", help="The number of tasks.")] = None,
    labels_per_task: Annotated[
        int | None, typer.Option(metavar="N", help="The number of labels for each task.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="The number of workers.")] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="N|A,B,...", help="For custom and camera-traps: the number of classes, or their names."),
    ] = None,
    accuracy: Annotated[
        float | None,
        typer.Option(metavar="P", help="The share of labels that are right, leaving aside --spam and --ring."),
    ] = None,
    misleading: Annotated[
        float | None, typer.Option(metavar="P", help="For custom: the share of tasks on which workers err together.")
    ] = None,
    spam: Annotated[float, typer.Option(metavar="P", help="The share of labels from random clickers.")] = 0.0,
    ring: Annotated[
        float, typer.Option(metavar="P", help="The share of labels from workers who all give one answer.")
    ] = 0.0,
    ordinal: Annotated[
        bool, typer.Option("--ordinal", help="For custom: the classes are a scale, and some workers rate high or low.")
    ] = False,
    coarse: Annotated[
        float, typer.Option(metavar="P", help="For bumblebees: how often a worker names a group in place of a species.")
    ] = 0.0,
    seed: Seed = 0,
) -> None:
    """Write simulated labels and their truth.

    The folder gets `labels.csv`, `truth.csv` and a note that they are simulated. Files that a simulation did not write
    are never replaced. The scenarios are:

    - `bumblebees`: 1,613 tasks with 10 labels each, after BeeWatch (Siddharthan et al. 2016). It has 24 classes at the
      frequencies of their Table II, 59% of labels right, look-alike species, a few regulars and many one-timers. Rare
      species' error rates, and the 40% of tasks that mislead, are assumed.
    - `earthquake`: 907 tasks, after the Albania study (Cerquides et al. 2021). Each has 3 labels from 10 experts, 3
      from 50 volunteers and 10 from 171 paid workers. Error rates that the paper does not state are assumed. It also
      writes a file for each crowd, and `groups.csv`.
    - `camera-traps`: 1,000 tasks with 7 answers each, from an assumed survey with empty pictures, several species,
      look-alikes and counts. It also writes a Zooniverse export, and takes no `--ring`.
    - `custom`: by default 1,000 tasks with 5 labels each, 3 classes, 50 workers and 75% of labels right. Above 100
      classes, classes and workers follow Zipf's law, and 70% of mistakes name one of four look-alikes.

    Example: `smallcrowd simulate bumblebees -o bees`
    """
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
    } | {name: value for name, value in (("ordinal", ordinal), ("coarse", coarse)) if value}
    simulation = simulate(scenario, **settings)
    chosen = ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
    written = write_simulation(simulation, output, f"smallcrowd {smallcrowd.__version__}, {scenario}: {chosen}.")
    say(f"Simulated {simulation.coded.describe()}. Wrote {', '.join(written)} to {output}.")
    order, tree = classes if ordinal and isinstance(names, list) else None, output / "taxonomy.csv" if coarse else None
    next_aggregate(
        output / "labels.csv", multiple=scenario == "camera-traps", ordinal=ordinal, classes=order, taxonomy=tree
    )
