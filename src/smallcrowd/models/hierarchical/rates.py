"""The M-step: from expected counts to the rate at which each worker gives each label to each class."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.codes import distinct, owners, sums
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.models.hierarchical import kernels
from smallcrowd.models.hierarchical.kernels import (
    ERRS,
    GUESSES,
    HABIT_POOLING,
    KNOWS,
    MIX_POOLING,
    SPARE,
    Entries,
    Shared,
    Tables,
    Workers,
)

GROUP_MIX_POOLING = 30.0
"""Pseudo-labels that hold a group's mix to equal shares."""
WORKER_POOLING, CROWD_POOLING = 20.0, 10.0
"""Pseudo-labels by which a worker's row, and a row of a group or the crowd, lean on the level below."""
CROWD_DISCOUNT = 1 / 3
"""The part of a label that is taken to follow the crowd, and so what one label is worth in the crowd's rows."""
MOST_PER_ROW = 40.0
"""However many tasks of one class a worker labelled, they count for at most this many at the levels below."""


def entry_keys(worker: Ints, label: Ints, true: Ints, n_classes: int) -> Ints:
    """One number for each triple, which rises in the order of `Entries`."""
    return (worker.astype(np.int64) * n_classes + label) * n_classes + true


class Rows(NamedTuple):
    """Rows of rates, one for each true class of some owners, which lean on the level below.

    A mistake counts from its second time, so that no task vouches for itself. What that leaves spare goes to all
    mistakes, in their proportions below. This is absolute discounting (Ney, Essen and Kneser 1994).
    """

    row: Ints
    """(count,)"""
    right: Bools
    own: Floats
    """(count,) The part of a mistake's rate that rests on its own count."""
    accuracy: Floats
    """(row,)"""
    spare: Floats
    """(row,) The factor on a mistake's rate below."""

    @classmethod
    def of(
        cls, row: Ints, right: Bools, counts: Floats, usual: Floats, pooling: float, discount: float = 1.0
    ) -> "Rows":
        """`usual` is each row's accuracy below, and `discount` what one label adds to a count."""
        seen, hits = sums(row, counts, len(usual)), sums(row, counts * right, len(usual))
        whole = np.maximum(seen - discount, 0) + pooling
        own = np.maximum(counts - discount, 0) * ~right / whole[row]
        accuracy = (hits - hits / np.maximum(seen / discount, 1) + pooling * usual) / whole
        return cls(row, right, own, accuracy, (1 - accuracy - sums(row, own, len(usual))) / (1 + 1e-12 - usual))

    def over(self, below: Floats) -> Floats:
        """(count,) The rates."""
        return np.where(self.right, self.accuracy[self.row], self.own + self.spare[self.row] * below)

    def records(self, owner: Ints, true: Ints, label: Ints) -> "Records":
        """From each row's owner and true class, and each count's label."""
        mistakes, rows = np.flatnonzero(self.own), np.flatnonzero(np.abs(self.spare - 1) > 1e-4)
        row = np.concatenate([self.row[mistakes], rows, rows])
        label = np.concatenate([label[mistakes], true[rows], np.full(len(rows), SPARE)])
        return owner[row], true[row], label, np.concatenate([self.own[mistakes], self.accuracy[rows], self.spare[rows]])


Records = tuple[Ints, Ints, Ints, Floats]
"""Owner, row, label and share."""


class Rates:
    """The parameters while they are being learned. Each `update` is one step of EM for the workers' mixtures.

    Args:
        keys: the sorted `entry_keys` of all that will be counted.
        group: (worker,) Codes below `n_groups`.
        frequency: (label,) How common each label is. None may be 0.
    """

    def __init__(self, keys: Ints, group: Ints, n_groups: int, frequency: Floats) -> None:
        n_classes, n_workers = len(frequency), len(group)
        cell = keys // n_classes
        true, first_entry = (keys - cell * n_classes).astype(np.int32), np.flatnonzero(np.diff(cell, prepend=-1))
        self._cells, first_entry = cell[first_entry], np.append(first_entry, len(keys))
        del cell
        worker, label = np.divmod(self._cells, n_classes)
        of_cell = (label * n_groups + group[worker]) * n_classes
        pairs, (pair,) = distinct([np.repeat(of_cell, np.diff(first_entry)) + true], n_groups * n_classes**2)
        self._label, self._row = np.divmod(pairs, n_groups * n_classes)
        pooled, (self._pooled,) = distinct([self._label * n_classes + self._row % n_classes], n_classes**2)
        self._pooled_label, self._pooled_true = np.divmod(pooled, n_classes)
        self._entries = Entries(np.searchsorted(worker, np.arange(n_workers + 1)), label, first_entry, true, pair)
        self._chunks = chunks(first_entry[self._entries.first_cell], 1 << 16)

        self._group, self._n_groups, self._frequency = group, n_groups, frequency
        self._counts, rate, erred = np.zeros((3, len(keys)), np.float32)
        mix = np.full((n_workers, 3), 1 / 3)
        self.workers = Workers(mix, frequency[label], rate, 0 * mix, np.zeros(len(label)), erred)

    def update(self, counts: Floats) -> float:
        """Returns how far the rates moved, on average over the counted labels."""
        self._update_crowd()
        self._counts = counts.astype(np.float32, copy=False)

        def of_workers(first: int, last: int) -> float:
            room = np.zeros((4, len(self._frequency)))
            return kernels.update_workers(first, last, self._entries, self._counts, self._shared, self.workers, room)

        return sum(spread(of_workers, self._chunks)) / max(float(counts.sum()), 1e-9)

    def _update_crowd(self) -> None:
        workers, n_classes, true, label = self.workers, len(self._frequency), self._pooled_true, self._pooled_label
        ways = np.column_stack([sums(self._group, each, self._n_groups) for each in workers.ways.T])
        # The crowd's rows can hold any accuracy, so knowing and following them can be told apart only between workers.
        # Over all groups the two are held equal, or EM would trade one for the other for many iterations.
        whole = ways[:, :GUESSES].sum(axis=0) + 1e-9
        ways[:, :GUESSES] *= whole.mean() / whole
        prior = MIX_POOLING * normalise(ways + GROUP_MIX_POOLING / 3)
        erred = sums(self._entries.pair, workers.erred, len(self._row))
        pooled, right = sums(self._pooled, erred, len(true)), true == label

        # Below all rows, the crowd knows a class or guesses. The mistakes that rows leave spare count as guesses.
        guesses = sums(self._entries.label, workers.guessed, n_classes)
        guesses = guesses + sums(label, np.minimum(pooled, CROWD_DISCOUNT) * ~right, n_classes)
        guess = (guesses + CROWD_POOLING * self._frequency) / (guesses.sum() + CROWD_POOLING)
        seen, hits = sums(true, pooled, n_classes), sums(true, pooled * right, n_classes)
        weight = 1 / (seen + CROWD_POOLING)
        knows = (max(weight @ (hits - seen * guess), 0) + 0.05) / (weight @ (seen - seen * guess) + 0.1)
        self._knows = float(knows)

        self._levels = [Rows.of(true, right, pooled, knows + (1 - knows) * guess, CROWD_POOLING, CROWD_DISCOUNT)]
        crowd = self._levels[0].over((1 - knows) * guess[label])[self._pooled]
        if self._n_groups > 1:
            usual = np.tile(self._levels[0].accuracy, self._n_groups)
            self._levels.append(Rows.of(self._row, right[self._pooled], erred, usual, CROWD_POOLING, CROWD_DISCOUNT))
            crowd = self._levels[1].over(crowd)
        accuracy = self._levels[-1].accuracy.reshape(-1, n_classes)
        self._shared = Shared(crowd, accuracy, guess, self._group, prior, WORKER_POOLING, MOST_PER_ROW)

    def tables(self) -> Tables:
        """The rates as of the last `update`, for any triple."""
        n_classes, n_owners, parts = len(self._frequency), len(self._group) + self._n_groups, self._of_workers()
        for number, (level, label) in enumerate(zip(self._levels, (self._pooled_label, self._label), strict=False)):
            group, true = np.divmod(np.arange(len(level.accuracy)), n_classes)
            parts.append(level.records(n_owners + (number + group) * (n_classes + 1) + true, true, label))
        owner, row, label, share = (np.concatenate(column) for column in zip(*parts, strict=True))
        key = row.astype(np.int64) * (n_classes + 1) + label + 1
        order = np.argsort(owner * (n_classes + 2) ** 2 + key)
        start = np.searchsorted(owner[order], np.arange(n_owners + (1 + self._n_groups) * (n_classes + 1) + 1))
        # Newcomers come last and backwards, so that the code -1 - g finds the newcomer to group g.
        mix = np.concatenate([self.workers.mix, normalise(self._shared.prior)[::-1]])
        group = np.append(self._group, np.arange(self._n_groups)[::-1]).astype(np.int32)
        return Tables(start, key[order], share[order], mix, group, self._shared.guess, self._knows)

    def _of_workers(self) -> list[Records]:
        """Their habits, and their own rows."""
        workers, entries, shared, n_classes = self.workers, self._entries, self._shared, len(self._frequency)
        cell_worker, per_guess = self._cells // n_classes, 1 / (workers.ways[:, GUESSES] + HABIT_POOLING)
        active, own = np.flatnonzero(np.diff(entries.first_cell)), workers.guessed * per_guess[cell_worker]
        owner, label = np.append(cell_worker, active), np.append(entries.label, np.full(len(active), SPARE))
        habits = owner, np.full(len(owner), n_classes + 1), label, np.append(own, HABIT_POOLING * per_guess[active])

        cell = owners(entries.first_entry)
        rows, (row,) = distinct([cell_worker[cell] * n_classes + entries.true], len(self._group) * n_classes)
        (worker, true), given, same = (
            np.divmod(rows, n_classes),
            entries.label[cell],
            np.searchsorted(self._cells, rows),
        )
        lucky = np.append(own, 0)[same] * (np.append(self._cells, -1)[same] == rows)
        lucky += HABIT_POOLING * per_guess[worker] * shared.guess[true]
        usual = workers.mix[worker, KNOWS] + workers.mix[worker, GUESSES] * lucky
        usual += workers.mix[worker, ERRS] * shared.accuracy[self._group[worker], true]
        own_rows = Rows.of(row, given == entries.true, self._counts, usual, WORKER_POOLING)
        return [habits, own_rows.records(worker, true, given)]
