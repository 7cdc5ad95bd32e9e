"""Labels that name a group of classes, for any model.

Such a label hides one that names some member (coarsening at random, Heitjan and Rubin 1991). So its rate is the sum of
the members' rates, and its count is shared among them by those rates. A model sees only labels that name a class.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Classes, Floats, InputError, Labels, distinct, normalise, some, sums
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.engine.counts import Counts, row_keys
from smallcrowd.models.engine.problem import Problem


class HiddenLabels:
    """From the rows of counts that were `given` to those of the labels that they hide, and back."""

    def __init__(self, given: Counts, classes: Classes) -> None:
        (first, members), (n_kinds, n_columns) = classes.members, given.by_kind.shape[1:]
        size = np.diff(first)[given.label]
        start, advice = np.append(0, np.cumsum(size)), "Leave out the labels that name the largest groups."
        require_bytes((40.0 + 12 * n_kinds * n_columns) * start[-1], "A taxonomy for these labels", advice)
        row = np.repeat(np.arange(len(size)), size)
        label = members[np.arange(start[-1]) + np.repeat(first[given.label] - start[:-1], size)]
        keys = row_keys(given.worker[row], label, given.true[row], len(classes))
        keys, (hidden,) = distinct([keys], given.n_workers * len(classes) * (len(classes) + 1))
        times = sums(hidden, given.times[row] * (size[row] == 1), len(keys)).astype(np.int64)
        self._rows = Counts.of(keys, times, given.by_kind, given.group, given.n_groups, len(classes))
        self._sum = csr_array((np.ones(len(row), np.float32), hidden, start), shape=(len(size), len(keys)))
        is_right = self._rows.label[:, None] == self._rows.true[:, None] + np.arange(n_columns)
        self._rate: Floats = np.tile(is_right + np.float32(1 / len(classes)), n_kinds)
        self._given_rate = self.summed(self._rate)

    def counts(self, given: Counts) -> Counts:
        """By the last rates, or at first those of a worker who half knows the classes."""
        table = self._sum.T @ (given.by_kind.reshape(self._given_rate.shape) / np.maximum(self._given_rate, 1e-30))
        return replace(self._rows, by_kind=(table * self._rate).reshape(-1, *given.by_kind.shape[1:]))

    def rate(self, hidden: Floats) -> Floats:
        self._rate, self._given_rate = hidden, self.summed(hidden)
        return self._given_rate

    def summed(self, hidden: Floats) -> Floats:
        return np.asarray(self._sum @ hidden, dtype=np.float32)


def fine_labels(labels: Labels) -> Labels:
    """Without those that name a group."""
    coarse = Classes.of(labels.classes).is_group[labels.label]
    return labels.take(~coarse) if coarse.any() else labels


def check_known(problem: Problem) -> None:
    classes = Classes.of(problem.labels.classes)
    for what, known in (("Gold", problem.gold), ("The task prior", problem.priors)):
        if (groups := known.named & classes.is_group).any():
            raise InputError(
                f"{what} names the group {some(classes.take(np.flatnonzero(groups)).text)}, and must name a class. "
                "If not even experts tell its members apart, merge them with --rename, and drop them from the taxonomy."
            )


def coarsening(classes: Classes, given: Floats) -> Floats:
    """(label, label given) How often a label is replaced by each group that holds it, from the numbers `given`."""
    use = np.where(classes.is_group, given / np.maximum(classes.holds @ given, 1), 1)
    # A group is named only if none above it is.
    passed = np.exp(np.log(np.maximum(1 - use, 1e-9)) @ (classes.holds - np.eye(len(classes))))
    return normalise(classes.holds.T * use * passed + 1e-12 * np.eye(len(classes)))
