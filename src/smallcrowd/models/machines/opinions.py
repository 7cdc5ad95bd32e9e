"""One machine's share for each class of each task, worked out a block of tasks at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.ids import Ids
from smallcrowd.data.predictions import Groups, Predictions, members_of

_BLOCK = 1 << 19
"""Tasks times classes at a time."""


@dataclass(frozen=True, eq=False)
class Opinions:
    present: Bools
    """(task,)"""
    shares: Callable[[Ints], Floats]
    """(task, class) for some task codes. Each class of a group has the group's whole share."""

    @classmethod
    def of(cls, predictions: Predictions, tasks: Ids, classes: Ids, groups: Groups) -> "Opinions":
        given = predictions.shares
        task = tasks.find(given.tasks)[given.task]
        entries = given.share[task >= 0], (task[task >= 0], given.label[task >= 0])
        by_name = csr_array(entries, shape=(len(tasks), len(given.classes)))
        codes = [members_of(name, classes, groups) for name in given.classes.text]
        start = np.cumsum([0, *map(len, codes)])
        members = csr_array((np.ones(start[-1]), np.concatenate(codes), start), shape=(len(codes), len(classes)))
        total = by_name.sum(axis=1)
        return cls(total > 0, lambda rows: with_rest((by_name[rows] @ members).toarray(), total[rows, None]))

    def leaders(self, tasks: Ints, n_classes: int) -> tuple[Ints, Floats]:
        """Each task's first choice and its share."""
        label, share = np.zeros(len(tasks), dtype=np.int32), np.zeros(len(tasks))
        for rows in blocks(len(tasks), n_classes):
            shares = self.shares(tasks[rows])
            label[rows], share[rows] = shares.argmax(axis=1), shares.max(axis=1)
        return label, share


def with_rest(shares: Floats, total: Floats | float) -> Floats:
    """The classes without a share divide what the `total` leaves of 1."""
    unnamed = shares == 0
    return np.asarray(shares + unnamed * (np.maximum(1 - total, 0) / np.maximum(unnamed.sum(-1, keepdims=True), 1)))


def blocks(n_tasks: int, width: int) -> Iterator[slice]:
    size = max(_BLOCK // width, 1)
    return (slice(first, first + size) for first in range(0, n_tasks, size))
