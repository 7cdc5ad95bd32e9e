"""`read_partitions`: labels spread over a Dask cluster, by task.

Dask reads and shuffles the rows, and each partition goes through the reader of one machine. A few of that reader's
choices look beyond one task. Where the partitions could differ in those, the labels are read here instead.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import dask
import numpy as np

from smallcrowd.cluster.connection import upload
from smallcrowd.cluster.frames import PartTable, UnsplittableError, by_task, check_files, read_frame
from smallcrowd.data import Array, Ids, InputError, Ints, Labels, Summary, check_limits, count, fold, mix
from smallcrowd.data.checks import whole
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.data.frames import Backend
from smallcrowd.data.labels import describe
from smallcrowd.data.side import ClassShares
from smallcrowd.io import compound, read
from smallcrowd.io.cleaning.steps import is_address
from smallcrowd.io.cleaning.workers import note_alike, shared_rows
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import FORMATS, long
from smallcrowd.io.options import Options
from smallcrowd.io.table import Table
from smallcrowd.io.values import tidy_ids

PARTITION_LABELS = 5_000_000
PARTITION_BYTES = 2**27
"""Unless their number is given, there are enough parts for none to have many more labels, or more of the files."""
_NUMBER = re.compile(r"\b(\d[\d,]*) (cell|label)s?\b")
_OF_THE_WHOLE = ("No label is", "Workers whose names")


@dataclass(frozen=True, eq=False)
class PartitionedLabels:
    parts: list[Any]
    """Futures, each of a `Labels` with all the labels of its own tasks, and only those tasks' ids. None is empty."""
    order: Ints
    """Puts the parts' tasks, end to end, into the order of `read_labels`."""
    workers: Ids
    classes: Ids
    n_labels: int
    summary: Summary
    backend: Backend = "polars"
    gold: ClassShares | None = None
    """Gold that came with the labels, for all tasks. Each part has the same."""

    def describe(self) -> str:
        return describe(self.n_labels, len(self.order), len(self.workers), len(self.classes))


def read_partitions(client: Any, sources: Any, *, n_partitions: int | None = None, **options: Any) -> PartitionedLabels:
    """Reads labels as `read_labels` does, into at most `n_partitions` parts on the workers of a Dask client.

    The workers read long tables in CSV and Parquet themselves. Anything else, or a `Labels`, passes through this
    process and stays with the scheduler; a note in the summary says why.
    """
    wanted, settings = None if n_partitions is None else whole("n_partitions", n_partitions), Options.of(**options)
    if isinstance(sources, Labels):
        if settings != Options.of():
            raise InputError("These labels are already read. Give the options to read_labels.")
        return _send(client, sources, wanted)
    with read.open_labels(sources, options=settings) as tables:
        sizes = {path: path.stat().st_size for table in tables for path in table.files}
        try:
            return _read_there(client, tables, settings, sizes, wanted)
        except UnsplittableError as error:
            note = f"The labels were read here and sent to the cluster, whose scheduler holds them all, since {error}."
        labels = read.read_tables(tables, settings)
    return _send(client, replace(labels, summary=replace(labels.summary, notes=(*labels.summary.notes, note))), wanted)


def _how_many(client: Any, wanted: int | None, least: float) -> int:
    return wanted or max(2 * int(sum(client.nthreads().values())), int(least) + 1)


def _send(client: Any, labels: Labels, wanted: int | None) -> PartitionedLabels:
    if not len(labels):
        raise InputError("There are no labels to work with.")
    check_limits({"multiple": labels.multiple, "scheduler": True})
    partition = mix(labels.tasks.hashes, 0) % np.uint64(_how_many(client, wanted, len(labels) / PARTITION_LABELS))
    used = np.unique(partition[labels.per_task > 0])
    partition[~np.isin(partition, used)] = used[0]
    sent = []
    for number in used:
        own = partition == number
        part = labels.take(own[labels.task])
        task = (np.cumsum(own, dtype=np.int32) - 1)[part.task]
        sent.append(upload(client, replace(part, task=task, tasks=labels.tasks.take(own))))
    order = np.argsort(np.argsort(partition, kind="stable"))
    rest = len(labels), labels.summary, labels.backend, labels.gold
    return PartitionedLabels(sent, order, labels.workers, labels.classes, *rest)


@dataclass(frozen=True)
class _Found:
    """What the caller must know of a partition."""

    blank: Labels
    """Without rows or tasks."""
    n_labels: int
    first_of_task: Array
    """The time and the row of each one's first label."""
    first_of_worker: Array
    given: Ids
    """The labels before renaming."""
    dropped: set[str]
    """Those that were taken for no class."""
    parted: bool
    """Whether a name such as `guest` was taken for many people."""
    workflows: set[str]


def _read_there(
    client: Any, tables: Sequence[Table], options: Options, sizes: dict[Any, int], wanted: int | None
) -> PartitionedLabels:
    check_limits({"multiple": options.asked.sets, "scheduler": True})
    table, request = PartTable(read.name_of(tables), tables[0]), options.asked
    keyed = compound.keyed(table, request.task)
    try:
        is_long = options.forced.name == "long" if options.forced else long.matches(keyed, request)
        layout = long.lay_out(keyed, request) if is_long else None
    except InputError:
        layout = None
    if layout is None or layout.headless or "worker" not in layout.places:
        raise UnsplittableError("the header does not name a task, a worker and a label")
    ids = [*getattr(keyed, "parts", [layout.places["task"]]), layout.places["worker"]]
    for worker, lacking in client.run(check_files, sizes).items():
        if lacking:
            raise InputError(
                f"The Dask worker at {worker} cannot read {lacking}. Every one needs the same files under the same "
                "path, as on a shared drive. Or pipe a file in as `-`, to have it read here and sent."
            )
    n_partitions = _how_many(client, wanted, sum(sizes.values()) / PARTITION_BYTES * (8 if table.typed else 1))
    try:
        frame = read_frame(tables, sorted({*ids, *(place for place in layout.wanted if place is not None)}))
        frames = by_task(frame, table, request.task, layout.places["task"], n_partitions)
        job = table, options, layout, ids, len(tables)
        both = client.compute([dask.delayed(_read_part)(rows, dask.delayed(job, traverse=False)) for rows in frames])
        found = client.gather(client.map(getitem, both, [1] * len(both)))
    except (ValueError, TypeError, NotImplementedError) as error:  # One machine reads it, or can name the row at fault.
        raise UnsplittableError("a part of them could not be read by itself") from error
    both, found = [each for each, own in zip(both, found, strict=True) if own], list(filter(None, found))
    workers, classes = _agreed(found, options)
    line, aside = found[0].blank.summary.sources[0].removeprefix(table.name), Counter[str]()
    for each in found:
        aside.update(each.blank.summary.set_aside)
    notes = [note for each in tables for note in each.notes] + _summed([each.blank.summary.notes for each in found])
    options.note_unused_names(Ids(list({text: 0 for each in found for text in each.given.text})), notes)
    note_alike(workers, notes)
    summary = Summary(tuple(each.name + line for each in tables), dict(aside), tuple(notes))
    parts = client.map(_recoded, both, [upload(client, (workers, classes))] * len(both))
    order = _in_order([each.first_of_task for each in found])
    return PartitionedLabels(parts, order, workers, classes, sum(each.n_labels for each in found), summary)


def _read_part(frame: Any, job: tuple[PartTable, Options, long.ColumnRoles, list[int], int]) -> tuple[Any, Any]:
    """The labels and their `_Found`, unless there is no row."""
    if not len(frame):
        return None, None
    blank, options, layout, ids, n_tables = job
    table = blank.holding(frame := frame.sort_values("row"))
    columns = table.columns([*ids, *layout.wanted])
    if any(tidy_ids(table, columns[place], "task") is not columns[place] for place in ids):
        raise UnsplittableError("ids are written as a spreadsheet formats numbers")
    if any(map(is_address, (named := columns[ids[-1]].ids).each())):
        raise UnsplittableError("network addresses name some workers")
    dates = [columns[place].ids for place in (layout.time, layout.date) if place is not None and n_tables > 1]
    if any(re.match(r"\d\d?[/-]", text) for each in dates for text in each.each()):
        raise UnsplittableError("each file's dates may give the day or the month first")
    with collecting_warnings() as said:
        gathered = read.gather([table], options.request([table]), options.forced)
        rows, given = gathered.rows, gathered.rows.label
        if given.ids.may_be_text and any(";" in text or text[:1] == "[" for text in given.ids.text):
            raise UnsplittableError("some answers may name several classes")
        rows.number = frame["row"].to_numpy()
        labels = read.read_tables([table], options, gathered)
    if (
        said
        or labels.multiple
        or "--multiple" in " ".join(labels.summary.notes)
        or FORMATS["long"] not in labels.summary.sources[0]
    ):
        raise UnsplittableError("there is something to say of them as a whole")
    dropped = columns[layout.places["label"]].take(
        ~np.isin(given.codes, (Aside.OTHER_WORKFLOW, Aside.NOT_ASKED)) & ~given.filled
    )
    time = np.zeros(len(labels), "datetime64[us]") if labels.time is None else labels.time
    places = np.stack([np.where(np.isnat(time), np.iinfo(np.int64).max, time.view(np.int64)), rows.number])
    return labels, _Found(
        replace(labels.take(np.arange(0)), tasks=Ids([])),
        len(labels),
        places[:, rows.task.first_rows()],
        places[:, rows.worker.first_rows()],
        given.ids,
        set(map(fold, dropped.compact().ids.text)),
        bool((named.find(labels.workers) < 0).any()),
        set() if layout.workflow is None or options.asked.workflow else set(columns[layout.workflow].ids.text),
    )


def _agreed(found: Sequence[_Found], options: Options) -> tuple[Ids, Ids]:
    """The workers and the classes of the whole, if its partitions were all read alike."""
    if not found:
        raise UnsplittableError("there is no row")
    workers = Column.stack([Column(np.arange(len(each.blank.workers)), each.blank.workers) for each in found])
    workers = workers.take(_in_order([each.first_of_worker for each in found])).compact()
    classes = Column.of(name for each in found for name in each.blank.classes.tolist()).ids
    folded, shared = set(map(fold, classes.text)), shared_rows(workers)
    if (
        len({each.blank.summary.sources for each in found}) > 1
        or len({name for each in found for name in each.workflows}) > 1
        or len(folded) < len(classes)
        or any(each.dropped & folded for each in found)
        or (any(each.parted for each in found) and shared is not None and shared.any())
    ):
        raise UnsplittableError("their parts would be cleaned in different ways")
    return workers.ids, classes if options.declared else classes.take(classes.natural_order())


def _in_order(firsts: Sequence[Array]) -> Ints:
    """By time, and then by place in the files."""
    return np.lexsort(np.concatenate(firsts, axis=1)[::-1])


def _summed(notes: Sequence[Sequence[str]]) -> list[str]:
    """The partitions' notes, each once, with the numbers of cells or labels in them added up."""
    totals = Counter[str]()
    for note in (note for own in notes for note in own if not note.startswith(_OF_THE_WHOLE)):
        number = _NUMBER.search(note)
        totals[_NUMBER.sub(r"1 \2", note, 1)] += int(number[1].replace(",", "")) if number else 0
    return [
        _NUMBER.sub(count(total, found[2]), note, 1) if (found := _NUMBER.search(note)) else note
        for note, total in totals.items()
    ]


def _recoded(part: tuple[Labels, _Found], names: tuple[Ids, Ids]) -> Labels:
    labels, (workers, classes) = part[0], names
    return replace(labels.with_classes(classes), worker=workers.find(labels.workers)[labels.worker], workers=workers)
