"""One machine's share for each class of each task, worked out a block of tasks at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import SEVERAL, Bools, Floats, Ids, Ints, Labels, mix, step
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import Groups, Predictions, members_of

LISTED = 20
"""The classes of a task whose probability is kept. The others share the rest by their prevalence."""
_WITHIN = 0.1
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
        meant = [meant_by(name, classes, groups) for name in given.classes.text]
        weight, code = [*chain(*(each.values() for each in meant))], [*chain(*meant)]
        members = csr_array((weight, code, np.cumsum([0, *map(len, meant)])), (len(meant), len(classes)), dtype=float)
        total: Floats = by_name.sum(axis=1)

        def shares(rows: Ints) -> Floats:
            _add_rests(table := (by_name[rows] @ members).toarray(), total[rows])
            return np.asarray(table)

        return cls(total > 0, shares)

    def confidence(self, labels: Labels, kept: Bools, most: int) -> Floats:
        """The highest share of each of the `kept` tasks that it has seen, or of a sample of them."""
        tasks = np.flatnonzero(kept & self.present)
        tasks = tasks[np.argsort(mix(labels.tasks.hashes[tasks], 0), kind="stable")[:most]]
        parts = [self.shares(tasks[rows]).max(axis=1) for rows in blocks(len(tasks), len(labels.classes))]
        return np.concatenate([np.zeros(0), *parts])


def meant_by(name: str, classes: Ids, groups: Groups) -> dict[int, float]:
    """A set counts for `SEVERAL`, and a little for its members, so that they lead among the classes."""
    if SEVERAL not in classes.codes or len(held := members_of_set(name)) < 2:
        return dict.fromkeys(members_of(name, classes, groups), 1.0)
    within = {code: _WITHIN for each in held for code in members_of(each, classes, groups)}
    return within | {classes.codes[SEVERAL]: 1.0}


@step
def add_rest(shares: Floats, total: float) -> None:
    """The classes without a share divide what the `total` leaves of 1, but stay below those that were named."""
    n_unnamed, least = 0, 1.0
    for share in shares:
        n_unnamed += share == 0
        least = share if 0 < share < least else least
    rest = min(max(1 - total, 0.0) / max(n_unnamed, 1), (1 - 1e-4) * least)
    for code in range(len(shares)):
        shares[code] = shares[code] or rest


@step
def _add_rests(shares: Floats, total: Floats) -> None:
    for task in range(len(shares)):
        add_rest(shares[task], total[task])


def likeliest(shares: Floats) -> tuple[Ints, Floats]:
    """(task, slot) The `LISTED` likeliest classes in the order of their codes, and their shares."""
    top = np.sort(np.argpartition(-shares, min(LISTED, shares.shape[1]) - 1, axis=1)[:, :LISTED], axis=1)
    return top, np.take_along_axis(shares, top, axis=1)


def blocks(n_tasks: int, width: int) -> Iterator[slice]:
    size = max(_BLOCK // width, 1)
    return (slice(first, first + size) for first in range(0, n_tasks, size))
