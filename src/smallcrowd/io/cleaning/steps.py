"""The steps that every format's rows go through: setting aside, ordering, and dropping repeats."""

import hashlib
import ipaddress
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from smallcrowd.data import Bools, Ids, Ints, count, ids, warn
from smallcrowd.data.arrays import blocks
from smallcrowd.data.side import ClassShares
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Aside, Column, is_text
from smallcrowd.io.dictionary import DictionaryEncoder, extend
from smallcrowd.io.rows import Rows
from smallcrowd.io.sources.pieces import NO_TIME, TIME, check_length

_FEWEST_LISTS = 20
_ADDRESS = re.compile(r"(?:not-logged-in-)?(\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*)")


class SharedIds:
    """One list of tasks and one of workers for many files, since each file's own could cost text for every label."""

    def __init__(self) -> None:
        self._waiting: list[Rows] = []
        self._seen = 0
        self._encoders: dict[tuple[str, str], tuple[DictionaryEncoder, Ids]] = {}

    def add(self, rows: Rows) -> None:
        """The rows may be without their ids until `finish`."""
        self._waiting.append(rows)
        self._seen += len(rows.task.ids) + len(rows.worker.ids)
        while self._seen >= ids.MANY and self._waiting:
            rows = self._waiting.pop(0)
            rows.task, rows.worker = self._shared("task", rows.task), self._shared("worker", rows.worker)

    def _shared(self, role: str, column: Column) -> Column:
        kind = "text" if is_text(column.ids) else column.ids.values.dtype.name
        if kind != "text" and column.ids.values.dtype.kind not in "iu":
            return column
        encoder, shared = self._encoders.setdefault((role, kind), (DictionaryEncoder(), Ids([])))
        return column.recode(encoder.add_ids(column.ids), shared)

    def finish(self) -> None:
        for encoder, shared in self._encoders.values():
            shared.values = encoder.finish().values


def join(parts: Sequence[Rows], name: str) -> Rows:
    """The rows end to end. The parts are used up."""
    if len(parts) == 1:
        return parts[0]
    sizes = [len(part.task) for part in parts]
    check_length(name, sum(sizes))
    columns, nothing = [], Column.of([])
    for role in ("task", "worker", "label"):
        columns.append(Column.stack([getattr(part, role) for part in parts]))
        for part in parts:
            setattr(part, role, nothing)
    rows = Rows(columns[0], columns[1], columns[2], "")
    if any(part.time is not None for part in parts):
        rows.time = np.empty(0, dtype=TIME)
        for part, size in zip(parts, sizes, strict=True):
            extend(rows.time, np.full(size, NO_TIME) if part.time is None else part.time)
            part.time = None
    sized = list(zip(parts, sizes, strict=True))
    if any(part.weight is not None for part in parts):
        rows.weight = np.concatenate([np.ones(n, int) if part.weight is None else part.weight for part, n in sized])
    if any(part.gold is not None for part in parts):
        rows.gold = Column.stack([part.gold or Column.blank(size) for part, size in sized])
    return rows


def number_apart(parts: Sequence[Rows], notes: list[str]) -> None:
    """Tables without ids hold further tasks if they have workers in common, and else further workers."""
    numbered = [part for part in parts if part.numbered]
    if len(numbered) < 2:
        return
    workers = [text for part in numbered for text in part.worker.ids.text]
    if len(set(workers)) == len(workers):
        warn(
            f"{len(numbered):,} tables have no task ids, and no worker in common, so rows at the same place count as "
            "the same task. If they are not, add a column of ids."
        )
        return
    start, spans = 0, []
    for part in numbered:
        size = int(part.task.codes.max(initial=-1)) + 1
        part.task = Column(part.task.codes, Ids(np.arange(start, start + size)))
        spans.append(start)
        start += size
    notes.append(
        f"{len(numbered):,} tables have no task ids, so each holds other tasks, numbered on from the one before: the "
        f"second from {spans[1]:,}. If they hold the same tasks, add a column of ids."
    )


def take(rows: Rows, chosen: Ints | Bools) -> Rows:
    """Changes `rows`, a column at a time, so that no more than one is held twice."""
    for role in ("task", "worker", "label", "gold", "time", "weight", "number", "item"):
        if (column := getattr(rows, role)) is not None:
            setattr(rows, role, column.take(chosen) if isinstance(column, Column) else column[chosen])
    return rows


def usable(rows: Rows, aside: Counter[str]) -> Rows:
    """The rows that have a task, a worker and a class. The others are counted in `aside`."""
    has_task, has_worker, has_label = rows.task.filled, rows.worker.filled, rows.label.filled
    good = has_task & has_worker & has_label
    if good.all():
        return rows
    has_task, has_worker, has_label = has_task[~good], has_worker[~good], has_label[~good]
    label = rows.label.take(~good).mark(has_label & ~has_worker, Aside.NO_WORKER)
    label = label.mark(has_label & ~has_task, Aside.NO_TASK)
    label = label.mark(~has_task & ~has_worker & (label.codes == Aside.EMPTY), Aside.BLANK_ROW)
    for code, number in enumerate(np.bincount(-label.codes, None if rows.weight is None else rows.weight[~good])):
        if number:
            aside[Aside(-code).cause] += int(number)
    return take(rows, good)


def in_time_order(rows: Rows, notes: list[str]) -> Rows:
    if rows.time is None:
        return rows
    untimed = int(np.isnat(rows.time).sum())
    if untimed:
        notes.append(f"{count(untimed, 'label')} without a time went after the others.")
    elif (rows.time[1:] >= rows.time[:-1]).all():
        return rows
    return take(rows, np.argsort(rows.time, kind="stable"))


def first_answers(rows: Rows, keep: str) -> Bools | None:
    """The rows of one answer per task and worker, the first or the last; or `None` for all."""
    if rows.item is None or rows.number is None:
        kept = unrepeated(rows, keep)
    else:  # An answer has a row for each class.
        opens = np.diff(rows.number, prepend=-1) != 0
        kept = unrepeated(Rows(rows.task.take(opens), rows.worker.take(opens), rows.label, ""), keep)
        kept = None if kept is None else kept[np.cumsum(opens) - 1]
    if kept is not None and rows.weight is not None:
        kept |= rows.worker.where(ANONYMOUS.__eq__)  # Counted votes are many people's.
    return None if kept is None or kept.all() else kept


def without_repeats(rows: Rows, kept: Bools, aside: Counter[str]) -> Rows:
    aside["repeated"] += int((~kept).sum()) if rows.number is None else len(np.unique(rows.number[~kept]))
    return take(rows, kept)


def are_lists(rows: Rows, kept: Bools, notes: list[str]) -> bool:
    """Whether the repeats are further classes of one answer. Real repeats come later, and most agree with the first."""
    later = np.flatnonzero(~kept)
    task, worker, label = (each.codes[later] == each.codes[later - 1] for each in (rows.task, rows.worker, rows.label))
    at_once = rows.time is None or (rows.time[later].view(np.int64) == rows.time[later - 1].view(np.int64)).all()
    if rows.weight is not None or len(later) < 2 or not at_once or not (task & worker & ~label).all():
        return False
    if sure := len(later) >= _FEWEST_LISTS and len(rows.label.ids) > 2:
        notes.append("A worker's rows for a task count as one answer. If they are repeats, give --duplicates.")
    else:
        notes.append("Each repeat names another class. If a worker's rows for a task are one answer, give --multiple.")
    return sure


def unrepeated(rows: Rows, keep: str) -> Bools | None:
    """The rows that stay, or `None` if all do."""
    if keep == "all":
        return None
    task, worker, width = rows.task.codes, rows.worker.codes, len(rows.worker.ids)
    pairs = np.multiply(task, width, dtype=np.int32 if len(rows.task.ids) * width < 2**31 else np.int64)
    pairs += worker
    pairs.sort()
    again = pairs[1:][pairs[1:] == pairs[:-1]]
    del pairs
    if not len(again):
        return None
    again = again[np.append(True, again[1:] != again[:-1])]
    affected = np.zeros(len(rows.task.ids), dtype=bool)
    affected[again // width] = True
    # Of each pair that occurs again, only the first row in this order stays.
    step = 1 if keep == "first" else -1
    seen, kept = np.zeros(len(again), dtype=bool), np.ones(len(task), dtype=bool)
    for block in list(blocks(len(task)))[::step]:
        suspects = block.start + np.flatnonzero(affected.take(task[block]))[::step]
        own = task[suspects].astype(again.dtype) * width + worker[suspects]
        distinct, first = np.unique(own, return_index=True)
        place = np.minimum(np.searchsorted(again, distinct), len(again) - 1)
        listed = again[place] == distinct
        kept[suspects] = False
        kept[suspects[first[~(listed & seen[place])]]] = True
        seen[place[listed]] = True
    return kept


def is_address(text: str) -> bool:
    found = _ADDRESS.fullmatch(text)
    try:
        return found is not None and bool(ipaddress.ip_address(found[1]))
    except ValueError:
        return False


def hide_addresses(rows: Rows, notes: list[str]) -> Column:
    """The workers, with an opaque id for each network address.

    A hash of an address is undone by trying them all. So the id comes from the worker's first label instead, which
    also keeps it the same in a later, longer export.
    """
    worker = rows.worker
    if not worker.ids.may_be_text or not any(map(is_address, worker.ids.each())):
        return worker
    worker = worker.compact()
    new, first, taken = worker.ids.tolist(), worker.first_rows().tolist(), Counter[str]()
    for code in (code for code, text in enumerate(worker.ids.each()) if is_address(text)):
        row = first[code]
        seed = f"{rows.task.value(row)}|{'' if rows.time is None else rows.time[row]}"
        taken[seed] += 1
        new[code] = "anonymous-" + hashlib.sha256(f"{seed}|{taken[seed]}".encode()).hexdigest()[:12]
    if taken:
        notes.append(f"{count(taken.total(), 'network address', 'network addresses')} replaced by opaque worker ids.")
    return worker.with_values(worker.ids.tolist(), new)


def verdicts_as_gold(task: Column, gold: Column, notes: list[str]) -> ClassShares | None:
    """Where an export's verdicts on a task differ, each class gets its share of them."""
    known = task.filled & gold.filled
    if not known.any():
        return None
    task, gold = task.take(known).compact(), gold.take(known).compact()
    pairs, votes = np.unique(task.codes.astype(np.int64) * len(gold.ids) + gold.codes, return_counts=True)
    owner, label = (codes.astype(np.int32) for codes in np.divmod(pairs, len(gold.ids)))
    split = int((np.bincount(owner) > 1).sum())
    differ = f" Its verdicts differ on {count(split, 'task')}, where each class gets its share." if split else ""
    notes.append(f"The export holds gold for {count(len(task.ids), 'task')}.{differ}")
    return ClassShares(owner, label, votes / task.counts()[owner], task.ids, gold.ids, from_export=True)
