"""The probability of each class for each task, and its forms as frames."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from smallcrowd.data import Array, Bools, Classes, Floats, Ids, InputError, Ints, Labels, Likely, count, mix
from smallcrowd.data.arrays import blocks
from smallcrowd.data.frames import Backend, to_frame
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes

TIE = 1e-6
"""Probabilities within this relative distance of the highest are tied with it."""
SURE = 0.9
"""Under a taxonomy, the probability at which a name is sure enough, unless the user says otherwise."""
TOP = 5
"""The classes shown for each task, where there are many."""
_BLOCK = 1 << 22
"""Numbers looked at in one go."""


@dataclass(frozen=True, eq=False)
class Consensus:
    tasks: Ids
    classes: Ids
    shares: Floats
    """(task, slot)"""
    n_labels: Ints
    backend: Backend
    listed: Ints
    """(task, slot) The class in each slot, or one row for all tasks. In the last slot, -1 stands for all the classes
    that are not listed, and elsewhere for none."""
    spread: Floats
    """(class,) The proportions in which unlisted classes share their slot."""
    sure: float = SURE
    unlisted: Any = None
    """(task, single class) Sparse. Where tasks have sets, the chance that one in the last slot holds each class."""
    sighted: Bools | None = None
    """(task,) It has labels, and none says that nothing is there. Only gold can then make that its `label`."""

    @classmethod
    def of(cls, labels: Labels, shares: Floats, listed: Ints, spread: Floats) -> "Consensus":
        own, sighted = (labels.tasks, labels.classes, shares, labels.per_task, labels.backend), None
        if (blank := Classes.of(labels.classes).blank) >= 0:
            sighted = labels.per_task > 0
            sighted[labels.task[labels.label == blank]] = False
        return cls(*own, listed, spread, sighted=sighted)

    def take(self, tasks: Ints) -> "Consensus":
        shares, n_labels, listed = self.shares[tasks], self.n_labels[tasks], self.slots[tasks]
        more: dict[str, Any] = {
            "n_labels": n_labels,
            "unlisted": None if self.unlisted is None else self.unlisted[tasks],
            "sighted": None if self.sighted is None else self.sighted[tasks],
        }
        return replace(self, tasks=self.tasks.take(tasks), shares=shares, listed=listed, **more)

    def with_rows(self, tasks: Ints, other: "Consensus") -> "Consensus":
        """With the rows of `other` for these tasks."""
        width = max(self.shares.shape[1], other.shares.shape[1])
        shares, listed = widened(self.shares, self.slots, width)
        classes = self.classes.union(other.classes, loosely=True)  # Each fit of sets lists its own.
        code = np.append(classes.find(other.classes, loosely=True), np.int32(-1))
        shares[tasks], listed[tasks] = widened(other.shares, code[other.slots], width)
        spread = np.pad(self.spread, (0, len(classes) - len(self.classes)))
        return replace(self, classes=classes, shares=shares, listed=listed, spread=spread)

    def presence(self) -> Any:
        """(task, single class) Sparse. The chance that a task has each class, but for what short lists leave out."""
        from scipy.sparse import csr_array

        classes, (task, slot) = Classes.of(self.classes), np.nonzero(self.slots >= 0)
        row, label = classes.members_in(self.slots[task, slot])
        found = csr_array((self.shares[task, slot][row], (task[row], label)), (len(self.tasks), len(classes.single)))
        return found if self.unlisted is None else csr_array(found + self.unlisted.multiply(self.shares[:, -1:]))

    @property
    def slots(self) -> Ints:
        """`listed`, with a row for each task."""
        return np.broadcast_to(self.listed, self.shares.shape)

    def _candidates(self, rows: slice) -> tuple[Floats, Ints]:
        """The shares of single classes, and those classes."""
        shares, listed = self.shares[rows], self.slots[rows]
        if self.sighted is not None:
            barred = self.sighted[rows, None] & (listed == Classes.of(self.classes).blank) & (shares < 1)
            shares = np.where(barred, -1, shares)
        if len(self.listed) == 1 and self.listed.min() >= 0:
            return shares, listed
        return np.where(listed >= 0, shares, -1), np.maximum(listed, 0)

    @cached_property
    def _best(self) -> tuple[Ints, Floats, Bools]:
        n_tasks = len(self.shares)
        label, probability, tied = np.empty(n_tasks, np.int32), np.empty(n_tasks), np.empty(n_tasks, bool)
        for rows in blocks(len(self.shares), _BLOCK // self.shares.shape[1] + 1):
            shares, classes = self._candidates(rows)
            each, slot = np.arange(len(shares)), shares.argmax(axis=1)
            close = shares >= (shares[each, slot] * (1 - TIE))[:, None]
            level = tied[rows] = np.count_nonzero(close, axis=1) > 1
            tasks = self.tasks.take(rows.start + np.flatnonzero(level))
            slot[level] = np.where(close[level], lots(tasks.hashes[:, None], self.classes, classes[level]), 0).argmax(1)
            label[rows] = classes[each, slot]
            probability[rows] = np.maximum(shares[each, slot], 0) / self.shares[rows].sum(axis=1, dtype=float)
        return label, probability, tied

    @property
    def label(self) -> Ints:
        return self._best[0]

    @property
    def probability(self) -> Floats:
        """(task,) The probability of `label`."""
        return self._best[1]

    @property
    def tied(self) -> Bools:
        return self._best[2]

    def matrix(self) -> Floats:
        """(task, class) in double precision."""
        what = f"A table of {count(len(self.tasks), 'task')} by {count(len(self.classes), 'class', 'classes')}"
        advice = f"aggregate(..., proba=True) gives the top {TOP} classes of each task."
        require_bytes(24.0 * len(self.tasks) * len(self.classes), what, advice * (len(self.classes) > MANY_CLASSES))
        return unfold(self.slots, self.shares / self.shares.sum(axis=1, keepdims=True, dtype=float), self.spread)

    def table(self, proba: bool = False) -> Any:
        """`task, label, probability, n_labels, tied`. `proba` adds `p_<class>`, or among many, the runners-up."""
        columns = {
            "task": self.tasks.values,
            "label": self.classes.values[self.label],
            "probability": self.probability,
            "n_labels": self.n_labels,
            "tied": self.tied,
        }
        if Classes.of(self.classes).scale:
            columns["position"] = self.positions()
        if Classes.of(self.classes).parents:
            name, probability = self.sure_names
            names = np.append(self.classes.values.astype(object), np.array([None]))
            columns |= {"sure_label": names[name], "sure_probability": probability}
        if proba:
            columns |= self.proba_columns()
        return to_frame(columns, self.backend)

    def proba_columns(self) -> dict[str, Array]:
        """A group has none, since no task is of a group alone."""
        if len(self.classes) > MANY_CLASSES:
            return self._runners_up()
        return dict(compress(self._class_columns().items(), ~Classes.of(self.classes).is_group))

    def positions(self) -> Floats:
        """(task,) The expected place on the scale, given that the task is on it. NaN if its label is not."""
        places = Classes.of(self.classes).places()
        on = ~np.isnan(places)
        shares = self.matrix()[:, on]
        return np.where(on[self.label], shares @ places[on] / (shares.sum(axis=1) + 1e-300), np.nan)

    @cached_property
    def sure_names(self) -> tuple[Ints, Floats]:
        """(task,) The most specific class or group with a probability of `sure`, and its own; or else -1 and NaN."""
        classes, each = Classes.of(self.classes), np.arange(len(self.shares))
        parts = np.array_split(each, 1 + len(each) * len(classes) // _BLOCK)
        likely = Likely.joined([classes.likely(self.take(rows).matrix()) for rows in parts])
        return likely.first(likely.probability >= self.sure)

    def predictions(self) -> Any:
        """A pandas Series by task, an array by row, or else a frame of `task, label`."""
        if self.backend == "numpy":
            return self.classes.values[self.label[self._by_row()]]
        frame = to_frame({"task": self.tasks.values, "label": self.classes.values[self.label]}, self.backend)
        return frame.set_index("task")["label"] if self.backend == "pandas" else frame

    def probabilities(self) -> Any:
        """A pandas frame by task with a column per class, an array, or else a frame of `task, p_<class>...`."""
        if self.backend == "numpy":
            return self.matrix()[self._by_row()]
        frame = to_frame({"task": self.tasks.values} | self._class_columns(), self.backend)
        if self.backend != "pandas":
            return frame
        return frame.set_index("task").set_axis(self.classes.values, axis="columns").rename_axis(columns="label")

    def _by_row(self) -> Ints:
        """The task of each row of the array that the labels came from."""
        task = self.tasks.find(Ids(np.arange(len(self.tasks))))
        if (task < 0).any():
            raise InputError(f"Row {(task < 0).argmax()} of the array has no label. Leave it out, or use aggregate.")
        return task

    def _class_columns(self) -> dict[str, Array]:
        return {f"p_{name}": column for name, column in zip(self.classes.text, self.matrix().T.copy(), strict=True)}

    def _runners_up(self) -> dict[str, Array]:
        """`label_2, probability_2...`, empty where a task has fewer candidates, and `probability_other`."""
        label, share = np.empty((TOP - 1, len(self.shares)), np.int32), np.empty((TOP - 1, len(self.shares)))
        for rows in blocks(len(self.shares), _BLOCK // self.shares.shape[1] + 1):
            shares, classes = self._candidates(rows)
            shares = np.where(classes == self.label[rows, None], -1, shares)
            order = np.argsort(-shares, axis=1, kind="stable")[:, : TOP - 1]
            top = np.maximum(np.take_along_axis(shares, order, axis=1), 0)
            label[:, rows] = np.where(top > 0, np.take_along_axis(classes, order, axis=1), -1).T
            share[:, rows] = top.T / self.shares[rows].sum(axis=1, dtype=float)
        names, columns = np.append(self.classes.values.astype(object), np.array([None])), dict[str, Array]()
        for place in range(TOP - 1):
            columns |= {f"label_{place + 2}": names[label[place]], f"probability_{place + 2}": share[place]}
        other = 1 - self.probability - share.sum(axis=0)
        return columns | {"probability_other": np.where(other > 1e-12, other, 0.0)}


def lots(task_hashes: Array, classes: Ids, label: Ints) -> Array:
    """The highest lot wins a tie. It hashes task and class names, so it is fair, and the same in any row order."""
    return mix(task_hashes, classes.hashes[label]) | np.uint64(1)


def with_rest(shares: Floats, listed: Ints, total: Floats | float) -> Floats:
    """Puts what the `listed` classes leave of each row's `total` into the slot of the others, in place."""
    rest = total - shares.sum(axis=1)
    shares[:, -1] += np.where((listed[:, -1] < 0) & (rest > 1e-12 * np.maximum(total, 1)), rest, 0)
    return shares


def widened(shares: Floats, listed: Ints, width: int) -> tuple[Floats, Ints]:
    """Copies with padding up to `width` slots. The slot of the unlisted classes stays last."""
    places = np.full(width - shares.shape[1], shares.shape[1] - (listed[:, -1] < 0).any())
    return np.insert(shares, places, 0, axis=1), np.insert(listed, places, -1, axis=1)


def unfold(listed: Ints, shares: Floats, spread: Floats) -> Floats:
    """(row, class) The unlisted classes share the last slot in the proportions of `spread`."""
    table, rest = np.zeros((len(listed), len(spread) + 1)), shares[:, -1] * (listed[:, -1] < 0)
    if rest.any():
        table[:, :-1] = spread
        np.put_along_axis(table, listed, 0, axis=1)
        table *= (rest / np.maximum(table.sum(axis=1), 1e-300))[:, None]
    np.put_along_axis(table, listed, shares, axis=1)
    return table[:, :-1]
