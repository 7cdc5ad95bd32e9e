"""The sufficient statistics that the consensus hands to a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Array, Floats, Ints, distinct, normalise, sums
from smallcrowd.models.engine import kernels

Parameters = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Counts:
    """How many labels each worker is expected to have given, by given label and true class.

    There is one row for each pair of worker and label that occurs, sorted by worker and then label.
    """

    worker: Ints
    """(row,) The worker's code."""
    label: Ints
    """(row,) The code of the label given."""
    true: Ints
    """(row,) The class of the first column. It is 0, unless a model keeps short lists: a pair then has a row of one
    column for each candidate class, and the code `n_classes` stands for all others."""
    times: Ints
    """(row,) How often the worker gave that label."""
    by_kind: Floats
    """(row, kind of task, true class)"""
    group: Ints
    """(worker,) The code of each worker's group. Group 0 holds those without one."""
    n_groups: int
    n_classes: int
    previous: Parameters | None = None
    """What the model estimated one iteration earlier, for models that improve on it step by step."""

    @classmethod
    def of(cls, keys: Ints, times: Ints, by_kind: Floats, group: Ints, n_groups: int, n_classes: int) -> "Counts":
        """From the `row_keys` of the rows."""
        return cls(*split_keys(keys, n_classes), times, by_kind, group, n_groups, n_classes)

    @property
    def n_workers(self) -> int:
        return len(self.group)

    @cached_property
    def expected(self) -> Floats:
        """(row, true class)"""
        return self.by_kind[:, 0] if self.by_kind.shape[1] == 1 else self.by_kind.sum(axis=1)

    @cached_property
    def seen(self) -> Floats:
        """(worker, true class) The tasks of each class that each worker labelled."""
        return kernels.scatter(self.worker, self.expected, self.n_workers)

    @cached_property
    def right(self) -> Floats:
        """(worker,) The number of right labels."""
        column = self.label - self.true
        rows = np.flatnonzero((column >= 0) & (column < self.expected.shape[1]))
        return sums(self.worker[rows], self.expected[rows, column[rows]], self.n_workers)

    @cached_property
    def grouped(self) -> Floats:
        """(group, true class, given label)"""
        return self.weighted(np.ones(self.n_workers))

    def weighted(self, weight: Floats) -> Floats:
        """(group, true class, given label) with each worker's counts multiplied by `weight` (worker,)."""
        target, by_row = self.group[self.worker] * self.n_classes + self.label, np.asarray(weight)[self.worker]
        added = kernels.scatter(target, self.expected, self.n_groups * self.n_classes, None, by_row)
        return added.reshape(self.n_groups, self.n_classes, self.n_classes).transpose(0, 2, 1)

    @cached_property
    def pooled(self) -> Floats:
        """(true class, given label) for the whole crowd."""
        return np.asarray(self.grouped.sum(axis=0))

    def confusion(self, smoothing: float = 0.0) -> Floats:
        """(group, true class, given label) Each group's error rates, leaning on the crowd's by `smoothing` labels.

        A row without any label falls back to the crowd's, and that to a worker who is right about half the time.
        """
        crowd = self.crowd(smoothing)
        return crowd[None] if self.n_groups == 1 else normalise(self.grouped + max(smoothing, 1e-9) * crowd)

    def crowd(self, smoothing: float = 0.0) -> Floats:
        """(true class, given label) The error rates of all workers together."""
        return normalise(self.pooled + max(smoothing, 1e-9) * vague_confusion(self.n_classes))

    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """The label and the true class of each pair of them that is counted, and each row's run of such pairs."""
        size, columns = self.n_classes + 1, np.arange(self.by_kind.shape[2])
        keys, (run,) = distinct([self.label.astype(np.int64) * size + self.true], size**2)
        return *np.divmod((keys[:, None] + columns).ravel(), size), run

    def sparse_pooled(self) -> Any:
        """`pooled` as a SciPy sparse array, also with short lists."""
        (label, true, run), size = self.pairs(), self.n_classes
        added = kernels.scatter(run, self.expected, run.max(initial=-1) + 1).ravel()
        return csr_array((added, (true, label)), shape=(size + 1, size))[:size]

    def plus(self, worker: Ints, label: Ints, true: Ints, by_kind: Floats, n_workers: int) -> "Counts":
        """With more labels, each of which counts `by_kind` (label, kind). Any further workers have no group."""
        n_kinds, n_columns = self.by_kind.shape[1:]
        column = true % n_columns
        both = [row_keys(self.worker, self.label, self.true, self.n_classes)]
        both.append(row_keys(worker, label, true - column, self.n_classes))
        keys, (old, new) = distinct(both, n_workers * self.n_classes * (self.n_classes + 1))
        added, times = np.zeros((len(keys), n_kinds, n_columns), np.float32), sums(new, by_kind.sum(axis=1), len(keys))
        added[old], times[old] = self.by_kind, times[old] + self.times
        np.add.at(added.transpose(0, 2, 1), (new, column), by_kind)
        group = np.pad(self.group, (0, n_workers - self.n_workers))
        return Counts.of(keys, np.rint(times).astype(np.int64), added, group, self.n_groups, self.n_classes)


def row_keys(worker: Ints, label: Ints, true: Ints | int, n_classes: int) -> Ints:
    """One number for each row of counts, which rises as the rows are sorted."""
    return np.asarray((worker.astype(np.int64) * n_classes + label) * (n_classes + 1) + true, np.int64)


def split_keys(keys: Ints, n_classes: int) -> tuple[Ints, Ints, Ints]:
    cell, true = np.divmod(keys, n_classes + 1)
    worker, label = np.divmod(cell, n_classes)
    return worker.astype(np.int32), label.astype(np.int32), true.astype(np.int32)


def vague_confusion(n_classes: int) -> Floats:
    """Knows the class half of the time, and guesses otherwise."""
    return (np.eye(n_classes) + 1 / n_classes) / 2


def find_rows(known_worker: Ints, known_label: Ints, worker: Ints, label: Ints) -> Ints:
    """For each pair of `worker` and `label`, its place among the known, sorted pairs, or -1."""
    if worker is known_worker and label is known_label:
        return np.arange(len(worker))
    known, wanted = (known_worker.astype(np.int64) << 32) + known_label, (worker.astype(np.int64) << 32) + label
    place = np.searchsorted(known, wanted)
    return np.where(np.append(known, -1)[place] == wanted, place, -1)
