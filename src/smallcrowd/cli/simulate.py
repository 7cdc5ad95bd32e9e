from pathlib import Path

import smallcrowd
from smallcrowd.cli.next_step import next_aggregate
from smallcrowd.cli.output import say
from smallcrowd.cli.reading import Seed


def simulate(
    scenario: str,
    output: Path,
    tasks: int | None = None,
    labels_per_task: int | None = None,
    workers: int | None = None,
    classes: str | None = None,
    accuracy: float | None = None,
    misleading: float | None = None,
    spam: float = 0.0,
    ring: float = 0.0,
    ordinal: bool = False,
    coarse: float = 0.0,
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
      look-alikes and counts. It takes no `--ring`. It also writes a Zooniverse export, a fallible detector's file, gold
      for a random half, the inputs of `camtrap`, and a next season with the same volunteers.
    - `custom`: by default 1,000 tasks with 5 labels each, 3 classes, 50 workers and 75% of labels right. Above 100
      classes, classes and workers follow Zipf's law, and 70% of mistakes name one of four look-alikes.

    Options:
        SCENARIO: bumblebees, earthquake, camera-traps or custom.
        --output -o DIR: The folder to write to.
        --tasks N: The number of tasks.
        --labels-per-task N: The number of labels for each task.
        --workers N: The number of workers.
        --classes N|A,B,...: For custom and camera-traps: the number of classes, or their names.
        --accuracy P: The share of labels that are right, leaving aside --spam and --ring.
        --misleading P: For custom: the share of tasks on which workers err together.
        --spam P: The share of labels from random clickers.
        --ring P: The share of labels from workers who all give one answer.
        --ordinal: For custom: the classes are a scale, and some workers rate high or low.
        --coarse P: For bumblebees: how often a worker names a group in place of a species.

    Example: `smallcrowd simulate bumblebees -o bees`
    """
    settings = {name: value for name, value in locals().items() if name not in ("scenario", "output")}
    from smallcrowd.simulation.simulate import simulate, write_simulation

    if classes is not None:
        settings["classes"] = int(classes) if classes.isdecimal() else [*map(str.strip, classes.split(","))]
    simulation = simulate(scenario, **settings)
    chosen = ", ".join(f"{name} {value}" for name, value in settings.items() if value or name == "seed")
    written = write_simulation(simulation, output, f"smallcrowd {smallcrowd.__version__}, {scenario}: {chosen}.")
    say(f"Simulated {simulation.coded.describe()}. Wrote {', '.join(written)} to {output}.")
    order = classes if ordinal and isinstance(settings["classes"], list) else None
    tree = output / "taxonomy.csv" if coarse else None
    next_aggregate(output / "labels.csv", ordinal=ordinal, classes=order, taxonomy=tree)
