"""`smallcrowd next`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.options import KeepFields
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, OptionalLabelFiles, Reading, reads_labels
from smallcrowd.data.errors import InputError, count, overlap_not_needed


@reads_labels
@models_labels
def next(
    files: OptionalLabelFiles = None,
    *,
    budget: Annotated[int, typer.Option(metavar="N", help="How many tasks to name.")],
    output: Output = None,
    gold: GoldFile = None,
    keep: KeepFields = "",
    seed: Annotated[int, typer.Option(metavar="N", help="Settles ties between tasks.")] = 0,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Name the tasks that one more label would help most, best first.

    The result is `task,gain`. The gain is in bits: what a label would tell about its own task, and through a machine
    about similar ones. Any first few rows are a varied batch. Tasks with gold are left out.

    It needs no labels to start, if `--tasks`, `--embeddings` or `--predictions` names the tasks.

    Example: `smallcrowd next labels.csv --embeddings photos.parquet --budget 100 -o next.csv`
    """
    from smallcrowd.quality.choosing import next_tasks

    check_output(output, [*(files or ()), gold, *modelling.files])
    if output is not None and output.is_file():
        _keep_typed_labels(output, keep)
    with overlap_not_needed():
        labels, keywords = modelling.read(reading, files, keep)
    emit(table := next_tasks(labels, gold, budget=budget, seed=seed, **keywords), output)
    again = " Get one more label for each, and run this again with all the labels." * bool(len(table))
    say(f"Chose {count(len(table), 'task')}.{again}")


def _keep_typed_labels(path: Path, keep: str) -> None:
    """People type their labels into the last list."""
    from smallcrowd.io.names import key
    from smallcrowd.io.sources.opening import open_tables

    ours, added = {"task", "gain", *map(key, keep.split(","))}, []
    with suppress(InputError), open_tables(path) as tables:
        added = [name for table in tables if table.has("gain") for name in table.header if key(name) not in ours]
    if added:
        raise InputError(f"{path} has gained the column {added[0]!r}, which would be lost. Choose another name for -o.")
