"""The probability of each class for each task, and its forms as frames."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Floats, Ints
from smallcrowd.data.classes import Classes, Likely
from smallcrowd.data.errors import InputError, count
from smallcrowd.data.frames import Backend, to_frame
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.labels import MANY_CLASSES, Labels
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
    """(task, class), or with short lists (task, slot), where the last slot holds all the unlisted classes."""
    n_labels: Ints
    backend: Backend
    listed: Ints | None = None
    """(task, slot) The classes on each task's short list, padded with -1."""
    spread: Floats | None = None
    """(class,) The proportions in which unlisted classes share what is left."""
    sure: float = SURE

    @classmethod
    def of(
        cls, labels: Labels, shares: Floats, listed: Ints | None = None, spread: Floats | None = None
    ) -> "Consensus":
        return cls(labels.tasks, labels.classes, shares, labels.per_task, labels.backend, listed, spread)

    def take(self, tasks: Ints) -> "Consensus":
        own = self.tasks.take(tasks), self.classes, self.shares[tasks], self.n_labels[tasks], self.backend
        return Consensus(*own, None if self.listed is None else self.listed[tasks], self.spread)

    def slots(self) -> Ints:
        """(task, slot) The class of each share, or -1 for padding and for the unlisted classes."""
        if self.listed is None:
            return np.broadcast_to(np.arange(len(self.classes)), self.shares.shape)
        return np.pad(self.listed, ((0, 0), (0, 1)), constant_values=-1)

    def _blocks(self) -> list[slice]:
        size = max(_BLOCK // self.shares.shape[1], 1)
        return [slice(first, first + size) for first in range(0, max(len(self.shares), 1), size)]

    def _candidates(self, rows: slice) -> tuple[Floats, Ints]:
        """The shares of single classes, and those classes."""
        if self.listed is None:
            return self.shares[rows], np.broadcast_to(np.arange(len(self.classes)), self.shares[rows].shape)
        return np.where(self.listed[rows] >= 0, self.shares[rows, :-1], -1), np.maximum(self.listed[rows], 0)

    @cached_property
    def _best(self) -> tuple[Ints, Floats, Bools]:
        n_tasks = len(self.shares)
        label, probability, tied = np.empty(n_tasks, np.int32), np.empty(n_tasks), np.empty(n_tasks, bool)
        for rows in self._blocks():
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
        shares = np.asarray(self.shares / self.shares.sum(axis=1, keepdims=True, dtype=float))
        return shares if self.listed is None or self.spread is None else unfold(self.listed, shares, self.spread)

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
            name, probability = self.sure_names()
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

    def sure_names(self) -> tuple[Ints, Floats]:
        """(task,) The most specific class or group with a probability of `sure`, and its own; or else -1 and NaN."""
        classes, each = Classes.of(self.classes), np.arange(len(self.shares))
        blocks = np.array_split(each, 1 + len(each) * len(classes) // _BLOCK)
        likely = Likely.joined([classes.likely(self.take(rows).matrix()) for rows in blocks])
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
        for rows in self._blocks():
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


def with_remainder(shares: Floats) -> Floats:
    """(row, slot) The shares of listed classes, and in a last slot what they leave of 1."""
    other = 1 - shares.sum(axis=1)
    return np.column_stack([shares, np.where(other > 1e-9, other, 0.0)])


def unfold(listed: Ints, shares: Floats, spread: Floats) -> Floats:
    """(row, class) from short lists. The unlisted classes share the last slot in the proportions of `spread`."""
    row, slot = np.nonzero(listed >= 0)
    table = np.tile(spread, (len(listed), 1))
    table[row, listed[row, slot]] = 0
    table *= (shares[:, -1] / np.maximum(table.sum(axis=1), 1e-300))[:, None]
    table[row, listed[row, slot]] = shares[row, slot]
    return table
