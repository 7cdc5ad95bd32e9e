from contextlib import suppress
from pathlib import Path

import smallcrowd
from smallcrowd.cli.output import emit, say
from smallcrowd.cli.reading import GoldFile, KeepFields, OptionalLabelFiles
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError, count
from smallcrowd.data.errors import overlap_not_needed


@analyses("output")
def next(
    files: OptionalLabelFiles = None,
    *,
    budget: int,
    gold: GoldFile = None,
    keep: KeepFields = "",
    seed: int = 0,
    run: Run,
) -> None:
    """Name the tasks that one more label would help most, best first.

    The result is `task,gain`. The gain is in bits: what a label would tell about its own task, and through a machine
    about similar ones. Any first few rows are a varied batch. Tasks with gold are left out.

    It needs no labels to start, if `--tasks`, `--embeddings` or `--predictions` names the tasks.

    Options:
        --budget N: How many tasks to name.
        --seed N: Settles ties between tasks.

    Example: `smallcrowd next labels.csv --embeddings photos.parquet --budget 100 -o next.csv`
    """
    if run.output is not None and run.output.is_file():
        _keep_typed_labels(run.output, keep)
    with overlap_not_needed():
        labels, keywords = run.read(keep)
    emit(table := smallcrowd.next_tasks(labels, gold, budget=budget, seed=seed, **keywords), run.output)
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
