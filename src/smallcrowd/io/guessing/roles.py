"""Whether the columns that were taken for the task, the worker and the label behave as such."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.errors import count
from smallcrowd.data.ids import fold
from smallcrowd.io import compound, names
from smallcrowd.io.cleaning.workers import shared_rows
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table

_BESIDE = frozenset((*names.TIME, *names.REMARKS, *names.GOLD, *names.ROUND, ""))
"""Columns that say something about a label, and name neither its task nor its worker."""
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Doubt:
    cause: str
    candidates: list[tuple[str, str, str]]
    """Each a role, the column for it, and what that would give."""
    mended: tuple[str, str] | None = None
    """The role and its column, where one candidate is beyond doubt."""


def open_choices(
    table: Table, request: Request, places: Mapping[str, int], spare: Sequence[int]
) -> tuple[dict[str, str], list[int]]:
    """The heading of each role that was guessed, and the other candidates. No role, if the header leaves no doubt."""
    guessed = {role: table.header[place] for role, place in places.items() if getattr(request, role) is None}
    others = [place for place in spare if table.keys[place] not in _BESIDE]
    return guessed if others or names.key(guessed.get("task", "task")) not in names.TASK else {}, others


def doubt_roles(table: Table, request: Request, rows: Rows) -> Doubt | None:
    guessed, spare = open_choices(table, request, rows.guessed, rows.spare)
    if not guessed:
        return None
    usable = rows.task.filled & rows.worker.filled & rows.label.filled
    if usable.sum() < 4:
        return None
    read = _Reading(
        *(column if usable.all() else column.take(usable) for column in (rows.task, rows.worker, rows.label))
    )

    def others(places: list[int]) -> dict[str, Column]:
        return {table.header[place]: column.take(usable) for place, column in table.columns(places).items()}

    if guessed.keys() & {"task", "worker"} and read.repeats() > 0.5:
        doubt = _doubt_repeats(read, guessed, others(spare), expected=request.repeats_expected)
        if doubt is not None:
            return doubt
    if "label" not in guessed:
        return None
    if _distinct(read.label) == 1:
        return _doubt_one_class(read, guessed["label"], others(spare))
    rivals = [place for place in spare if table.keys[place] in names.LABEL]
    if rivals and len(read.task) - _distinct(read.task) >= 8 and read.agreement() == 1:
        return _doubt_unanimity(read, guessed["label"], others(rivals))
    return None


@dataclass(frozen=True)
class _Reading:
    task: Column
    worker: Column
    label: Column

    def repeats(self) -> float:
        """The share of rows that repeat a task and worker. A name such as `guest` is many workers."""
        many = shared_rows(self.worker)
        task = self.task if many is None else self.task.mark(many, Aside.EMPTY)
        return float(np.count_nonzero(task.filled & self.worker.filled) - task.n_pairs(self.worker)) / len(task)

    def agreement(self) -> float:
        """The share of pairs of labels on one task that are equal."""
        known = self.task.filled
        cells = self.task.codes[known].astype(np.int64) * len(self.label.ids) + self.label.codes[known]
        alike, sizes = np.unique(cells, return_counts=True)[1], self.task.counts()
        return float((alike * (alike - 1.0)).sum() / max((sizes * (sizes - 1.0)).sum(), 1))

    def describe(self) -> str:
        kept = round(len(self.task) * (1 - self.repeats()))
        tasks, workers = count(_distinct(self.task), "task"), count(_distinct(self.worker), "worker")
        return f"{count(kept, 'label')} on {tasks} by {workers}, in {count(_distinct(self.label), 'class', 'classes')}"


def _distinct(column: Column) -> int:
    return int(np.count_nonzero(column.counts()))


def _doubt_repeats(
    read: _Reading, guessed: dict[str, str], spare: dict[str, Column], *, expected: bool
) -> Doubt | None:
    """Workers may label a task again. They did not if another column parts the repeats into tasks or workers."""
    lone = [role for role in ("task", "worker") if role in guessed and _distinct(getattr(read, role)) == 1]
    if expected and "task" not in lone:
        return None
    found = [each for each in _without_repeats(read, guessed, spare) if each[2].repeats() <= 0.5]
    if not lone:
        before = read.agreement()
        found = [
            (role, name, other)
            for role, name, other in found
            if names.key(compound.parts_of(name)[-1]) in (names.WORKER if role == "worker" else names.THINGS)
            or other.agreement() > before + 0.1
        ]
    if not found and names.key(guessed.get("task", "task")) in names.TASK:
        return None
    role = lone[0] if lone else "task" if "task" in guessed else "worker"
    cause = f"With {guessed[role]!r} as the {role}, most rows repeat a worker's label for a task"
    usual = names.THINGS if role == "task" else names.WORKER
    named = [(each, name) for each, name, _ in found if each == role and names.key(name) in usual]
    if lone and named:
        return Doubt(cause, [], min(named, key=lambda pair: usual.index(names.key(pair[1]))))
    candidates = [(each, name, other.describe()) for each, name, other in found]
    return Doubt(cause, [*candidates[:11], (role, guessed[role], f"as it is: {read.describe()}")])


def _without_repeats(
    read: _Reading, guessed: dict[str, str], spare: dict[str, Column]
) -> Iterator[tuple[str, str, _Reading]]:
    """The other readings. A column that numbers the rows would end all repeats, and is none."""
    rows = len(read.task)
    for name, column in spare.items():
        if column.filled.mean() < 0.9 or _distinct(column) < 2 or names.key(name) in names.LABEL:
            continue
        if "task" in guessed and (_distinct(column) < 0.75 * rows or names.key(name) in names.THINGS):
            both = compound.joined([read.task, column])
            if _distinct(both) == _distinct(column) or read.worker.n_pairs(column) == read.worker.n_pairs(both):
                yield "task", name, _Reading(column, read.worker, read.label)
            elif _distinct(both) < rows:
                yield "task", f"{guessed['task']}+{name}", _Reading(both, read.worker, read.label)
        if "worker" in guessed and _distinct(column) <= rows / 2:
            yield "worker", name, _Reading(read.task, column, read.label)


def _answer_like(read: _Reading, spare: dict[str, Column]) -> dict[str, Column]:
    """The columns with a few values that depend on both the task and the worker."""
    return {
        name: column
        for name, column in spare.items()
        if 1 < _distinct(column) <= min(_FEW_CLASSES, len(column) / 2)
        and all(owner.n_pairs(column) > _distinct(owner.take(column.filled)) for owner in (read.task, read.worker))
    }


def _label_doubt(cause: str, read: _Reading, label: str, rivals: dict[str, Column]) -> Doubt | None:
    readings = {name: _Reading(read.task, read.worker, column) for name, column in rivals.items()} | {label: read}
    return Doubt(cause, [("label", name, each.describe()) for name, each in readings.items()]) if rivals else None


def _doubt_one_class(read: _Reading, label: str, spare: dict[str, Column]) -> Doubt | None:
    return _label_doubt(f"Every row of {label!r} has the same class", read, label, _answer_like(read, spare))


def _doubt_unanimity(read: _Reading, label: str, rivals: dict[str, Column]) -> Doubt | None:
    classes = set(map(fold, read.label.ids.text))
    alike = {name: column for name, column in rivals.items() if classes & set(map(fold, column.ids.text))}
    cause = f"Workers never differ in {label!r}, which may be the true class and not their answer"
    return _label_doubt(cause, read, label, _answer_like(read, alike))
