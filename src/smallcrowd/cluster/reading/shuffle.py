"""The workers' side of the shuffle: from pieces of files to parts, each with all the labels of its own tasks.

Every function leaves its arguments unchanged, since Dask may hand them to it again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.cluster.reading.plans import Plan
from smallcrowd.cluster.reading.profiles import PieceTable
from smallcrowd.data.arrays import Array, Bools, Ints
from smallcrowd.data.ids import PACKED, Ids, as_text, mix
from smallcrowd.data.labels import Labels
from smallcrowd.io import compound, times
from smallcrowd.io.cleaning import steps
from smallcrowd.io.cleaning import workers as cleaning_workers
from smallcrowd.io.columns import Aside, Column, is_text
from smallcrowd.io.pieces import Piece
from smallcrowd.io.read import labels_of
from smallcrowd.io.rows import Rows

_NOBODY = Ids([""])


@dataclass(frozen=True)
class RowBlock:
    """Some rows. Their labels are codes into a list that the caller keeps."""

    task: Column
    worker: Column
    label: Ints
    time: Array | None
    number: Ints
    """Each row's place in the files."""

    def __len__(self) -> int:
        return len(self.number)

    def __sizeof__(self) -> int:
        return (20 if self.time is None else 28) * len(self) + self.task.ids.__sizeof__() + self.worker.ids.__sizeof__()

    def rows(self, classes: Ids = _NOBODY) -> Rows:
        return Rows(self.task, self.worker, Column(self.label, classes), "", self.time)

    def take(self, rows: Ints | Bools) -> "RowBlock":
        time = None if self.time is None else self.time[rows]
        return RowBlock(self.task.take(rows), self.worker.take(rows), self.label[rows], time, self.number[rows])

    def alone(self) -> "RowBlock":
        """With only its own ids, to be sent elsewhere."""
        return replace(self, task=_own(self.task), worker=_own(self.worker))

    def firsts(self, column: Column) -> "RowBlock":
        """The first row of each value of a column."""
        first = column.first_rows()
        return self.take(np.sort(first[first < len(self)])).alone()

    def without_tasks(self) -> "RowBlock":
        return replace(self, task=Column(np.zeros(len(self), dtype=np.int32), _NOBODY))


def _own(column: Column) -> Column:
    used, codes = np.unique(column.codes, return_inverse=True)
    return Column(codes.astype(np.int32), column.ids.take(used))


def _packed(column: Column) -> Column:
    ids = column.ids
    return Column(column.codes, Ids(ids.values.astype(PACKED))) if not ids.packed and is_text(ids) else column


def unpacked(column: Column) -> Column:
    return Column(column.codes, Ids(column.ids.values.astype(object))) if column.ids.packed else column


def join(parts: Sequence[RowBlock]) -> RowBlock:
    """In the order of one machine: by time, and then by place in the files."""
    parts = [part for part in parts if len(part)] or parts[:1]
    time = None if parts[0].time is None else np.concatenate([np.asarray(part.time) for part in parts])
    number = np.concatenate([part.number for part in parts])
    task, worker = Column.stack([part.task for part in parts]), Column.stack([part.worker for part in parts])
    return RowBlock(task, worker, np.concatenate([part.label for part in parts]), time, number).take(
        _order(time, number)
    )


def _order(time: Array | None, number: Ints) -> Ints:
    order = np.argsort(number, kind="stable")
    return order if time is None else order[np.argsort(time[order], kind="stable")]


def partition_of(tasks: Ids, n_partitions: int) -> Ints:
    return (mix(tasks.hashes, 0) % np.uint64(n_partitions)).astype(np.int32)


@dataclass(frozen=True)
class ShuffleSettings:
    """What holds for all tables."""

    n_partitions: int
    timed: bool
    as_text: tuple[bool, bool]
    """Whether the tables give tasks, and workers, of different types."""


class PieceCounts(NamedTuple):
    aside: Counter[str]
    missing_words: int
    untimed: int
    per_class: Ints


def split_by_task(plan: Plan, settings: ShuffleSettings, first: bool, start: int, piece: Piece) -> list[Any]:
    """A piece's usable rows for each part, and last a `PieceCounts`. `start` is the number of its first row."""
    columns, _ = PieceTable(plan.source, piece, first=first).read()
    *names, worker = (style.tidy(columns[place]) for style, place in zip(plan.styles, plan.source.named, strict=True))
    task = compound.joined(names, pack=True) if len(names) > 1 else names[0]
    task, worker = (
        ids.map(as_text) if mixed else ids for ids, mixed in zip((task, worker), settings.as_text, strict=True)
    )
    label = _label(plan, columns)
    missing = label.codes == Aside.MISSING_WORD
    label = label.mark(missing, Aside.EMPTY)
    number = start + np.flatnonzero(task.filled & worker.filled & label.filled)
    time = _time(plan, columns, len(task)) if settings.timed else None
    rows = steps.usable(Rows(task, worker, label, "", time), aside := Counter[str]())

    whole = RowBlock(rows.task, rows.worker, rows.label.codes, rows.time, number)
    partition = partition_of(task.ids, settings.n_partitions)[whole.task.codes]
    ends = np.cumsum(np.bincount(partition, minlength=settings.n_partitions))[:-1]
    shares = (whole.take(own).alone() for own in np.split(np.argsort(partition, kind="stable"), ends))
    blocks = [replace(share, task=_packed(share.task), worker=_packed(share.worker)) for share in shares]
    untimed = 0 if rows.time is None else int(np.isnat(rows.time).sum())
    return [*blocks, PieceCounts(aside, int(missing.sum()), untimed, rows.label.counts())]


def _label(plan: Plan, columns: Mapping[int, Column]) -> Column:
    layout = plan.source.layout
    given = columns[layout.places["label"]]
    label = given.recode(plan.label.codes[plan.given.find(given.ids)], plan.label.ids)
    if layout.workflow is not None:
        label = label.mark(columns[layout.workflow].where(plan.other_workflows.__contains__), Aside.OTHER_WORKFLOW)
    if layout.question is not None and plan.question is not None:
        label = label.mark(columns[layout.question].where(plan.question.__ne__), Aside.NOT_ASKED)
    return label


def _time(plan: Plan, columns: Mapping[int, Column], length: int) -> Array:
    clock = plan.source.layout.time
    if plan.clock is None or clock is None:
        return np.full(length, times.NO_TIME)
    place, way = plan.clock
    time = columns[place].spread(times.readings(columns[place].ids)[way], times.NO_TIME)
    since = None if place == clock else times.since_midnight(columns[clock])
    return time if since is None else time.astype("datetime64[D]") + since


class WorkerNames(NamedTuple):
    """The workers of a part whose names may have to change."""

    labels: int
    addresses: RowBlock
    shared: RowBlock
    """The first row of each name such as `guest`."""
    shared_labels: int
    twice: bool


def worker_names(part: RowBlock) -> WorkerNames:
    nobody = np.zeros(len(part), dtype=bool)
    addresses = part.take(part.worker.where(steps.is_address) if part.worker.ids.may_be_text else nobody)
    rows = cleaning_workers.shared_rows(part.worker)
    shared = part.take(nobody if rows is None else rows)
    twice = cleaning_workers.any_twice(shared.task.codes)
    return WorkerNames(len(part), addresses.firsts(addresses.worker), shared.firsts(shared.worker), len(shared), twice)


@dataclass(frozen=True)
class Cleaning:
    hidden: Mapping[str, str]
    anonymous: bool
    spellings: Ints
    duplicates: str


def cleaned(cleaning: Cleaning, part: RowBlock) -> RowBlock:
    worker = part.worker.map(lambda name: cleaning.hidden.get(name, name)) if cleaning.hidden else part.worker
    if cleaning.anonymous and (shared := cleaning_workers.shared_rows(worker)) is not None and shared.any():
        worker = cleaning_workers.one_each(part.task, worker, shared)
    part = replace(part, worker=worker, label=cleaning.spellings[part.label])
    if (kept := steps.unrepeated(part.rows(), cleaning.duplicates)) is not None:
        part = part.take(kept)
    return replace(part, task=part.task.compact())


class PartitionCounts(NamedTuple):
    labels: int
    tasks: int
    workers: RowBlock
    """The first row of each."""
    classes: RowBlock


def count_partition(part: RowBlock) -> PartitionCounts:
    classes = Column(part.label, Ids(np.arange(part.label.max() + 1)))
    return PartitionCounts(
        len(part), len(part.task.ids), part.without_tasks().firsts(part.worker), part.firsts(classes)
    )


@dataclass(frozen=True)
class Naming:
    workers: Ids
    classes: Ids
    label: Ints
    pack: bool
    fields: Mapping[str, Any]


def as_labels(naming: Naming, part: RowBlock) -> Labels:
    task = _packed(part.task) if naming.pack else unpacked(part.task)
    worker = part.worker.recode(naming.workers.find(part.worker.ids), naming.workers)
    label = Column(naming.label[part.label], naming.classes)
    return labels_of(Rows(task, worker, label, "", part.time), **naming.fields)


def first_numbers(part: RowBlock) -> Ints:
    return part.number[part.task.first_rows()]


def first_times(part: RowBlock) -> Array:
    return np.asarray(part.time)[part.task.first_rows()]


def ranks(numbers: Sequence[Ints], moments: Sequence[Array]) -> list[Ints]:
    """For each part, the place of its tasks among all, by their first labels' times."""
    order = _order(np.concatenate(moments), np.concatenate(numbers))
    places = np.empty(len(order), dtype=np.int64)
    places[order] = np.arange(len(order))
    return np.split(places, np.cumsum([len(part) for part in numbers])[:-1])
