"""Class probabilities that are given for some tasks: gold, or a classifier's output."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Ids, Ints, Labels, sums
from smallcrowd.data.side import ClassShares
from smallcrowd.models.consensus import Consensus, with_rest


@dataclass(frozen=True, eq=False)
class Entries:
    """The positive entries of a table (row, class). `key` is `row * n_classes + class`, and is sorted."""

    key: Ints
    share: Floats
    n_rows: int
    n_classes: int

    @classmethod
    def of(cls, row: Ints, label: Ints, share: Floats, n_rows: int, n_classes: int) -> "Entries":
        """Shares of one row and class are added up."""
        key, place = np.unique(row.astype(np.int64) * n_classes + label, return_inverse=True)
        return cls(key, sums(place, share, len(key)), n_rows, n_classes)

    @cached_property
    def table(self) -> Floats:
        table = np.zeros(self.n_rows * self.n_classes)
        table[self.key] = self.share
        return table.reshape(self.n_rows, self.n_classes)

    def among(self, kept: Bools) -> "Entries":
        """Over the `kept` classes alone, with each row scaled to sum to 1 again."""
        row, label = np.divmod(self.key, self.n_classes)
        row, share, label, n_classes = row[kept[label]], self.share[kept[label]], label[kept[label]], int(kept.sum())
        key = row * n_classes + (np.cumsum(kept) - 1)[label]
        return Entries(key, share / np.bincount(row, share)[row], self.n_rows, n_classes)

    @cached_property
    def totals(self) -> Floats:
        """(row,)"""
        return sums(self.key // self.n_classes, self.share, self.n_rows)

    @cached_property
    def ranked(self) -> tuple[Ints, Ints]:
        """Where each row starts, and the classes of the rows, the most likely first."""
        row, label = np.divmod(self.key, self.n_classes)
        order = np.lexsort((-self.share, row))
        return np.searchsorted(row, np.arange(self.n_rows + 1)), label[order].astype(np.int32)


@dataclass(frozen=True, eq=False)
class Known:
    """`row[task]` is the task's row of the probabilities, or -1. They are held whole or as their positive entries."""

    row: Ints
    held: Floats | Entries
    source: ClassShares | None = None

    @classmethod
    def of(cls, source: ClassShares | None, labels: Labels) -> "Known":
        row, n_classes = np.full(len(labels.tasks), -1, dtype=np.int32), len(labels.classes)
        if source is None:
            return cls(row, np.zeros((0, n_classes)))
        task = labels.tasks.find(source.tasks)
        row[task[task >= 0]] = np.flatnonzero(task >= 0)
        label = labels.classes.find(source.classes, loosely=True)[source.label] % n_classes
        return cls(row, Entries.of(source.task, label, source.share, len(source.tasks), n_classes), source)

    @cached_property
    def shares(self) -> Floats:
        """(row, class)"""
        return self.held.table if isinstance(self.held, Entries) else np.require(self.held, float, ["C", "W"])

    @cached_property
    def entries(self) -> Entries:
        if isinstance(self.held, Entries):
            return self.held
        key = np.flatnonzero(self.shares)
        return Entries(key, self.shares.ravel()[key], len(self.shares), self.shares.shape[1])

    @cached_property
    def tasks(self) -> Ints:
        return np.flatnonzero(self.row >= 0)

    @cached_property
    def values(self) -> Floats:
        """(known task, class), in the order of `tasks`."""
        return self.shares[self.row[self.tasks]]

    @cached_property
    def label(self) -> Ints:
        """(task,) The most likely class, or -1."""
        start, label = self.entries.ranked
        return np.append(np.append(label, 0)[start[:-1]], -1).astype(np.int32)[self.row]

    @cached_property
    def named(self) -> Bools:
        """(class,) Whether some task has a probability for it."""
        entries = self.entries
        row, label = np.divmod(entries.key, entries.n_classes)
        return np.bincount(label[np.isin(row, self.row[self.tasks])], minlength=entries.n_classes) > 0

    def share_of(self, task: Ints, label: Ints) -> Floats:
        """The probability of each `label` for its `task`, which must be a known one. -1, or a newer set, has none."""
        entries = self.entries
        wanted = self.row[task].astype(np.int64) * entries.n_classes + label
        place = np.searchsorted(entries.key, wanted)
        found = (np.append(entries.key, -2)[place] == wanted) & (label >= 0) & (label < entries.n_classes)
        return np.where(found, np.append(entries.share, 0)[place], 0.0)

    def share_within(self, task: Ints, label: Ints, classes: Ids) -> Floats:
        """As `share_of`, where a label that names a group has the shares of all its members."""
        shares, tree = self.share_of(task, label), Classes.of(classes)
        if (coarse := tree.is_group[label]).any():
            shares[coarse] = np.sum(self.shares[self.row[task[coarse]]] * tree.holds[label[coarse]], axis=1)
        return shares

    def among(self, tasks: Ints, listed: Ints) -> Floats:
        """(task, slot) The probabilities of the `listed` classes of some known tasks, as a `Consensus` has them."""
        return with_rest(self.share_of(tasks[:, None], listed), listed, self.entries.totals[self.row[tasks]])

    def laid_over(self, consensus: Consensus) -> Consensus:
        """With these probabilities for the known tasks."""
        if not len(self.tasks):
            return consensus
        listed = np.pad(self.top(len(consensus.classes))[self.tasks], ((0, 0), (0, 1)), constant_values=-1)
        return consensus.with_rows(self.tasks, replace(consensus, shares=self.among(self.tasks, listed), listed=listed))

    def top(self, most: int) -> Ints:
        """(task, rank) The likeliest classes, padded with -1."""
        row, (start, label) = self.row, self.entries.ranked
        size = np.where(row >= 0, np.minimum(start[row + 1] - start[row], most), 0)
        held = np.arange(size.max(initial=0)) < size[:, None]
        place = np.where(held, start[row][:, None] + np.arange(held.shape[1]), 0)
        return np.where(held, label[place], np.int32(-1))

    def checks(self, per_task: Ints) -> Bools:
        """(task,) For gold: whether a task's labels meet it, or each other."""
        return (per_task > 1) | (self.row >= 0)

    def recoded(self, code: Ints, n_classes: int) -> "Known":
        """With each class under another `code`, which several may share."""
        row, label = np.divmod(self.entries.key, self.entries.n_classes)
        return replace(self, held=Entries.of(row, code[label], self.entries.share, self.entries.n_rows, n_classes))

    def only(self, kept: Bools) -> "Known":
        return replace(self, row=np.where(kept, self.row, -1).astype(np.int32))
