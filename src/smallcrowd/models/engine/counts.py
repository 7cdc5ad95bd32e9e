"""The sufficient statistics that the consensus hands to a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints, normalise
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
    times: Ints
    """(row,) How often the worker gave that label."""
    by_kind: Floats
    """(row, kind of task, true class)"""
    group: Ints
    """(worker,) The code of each worker's group. Group 0 holds those without one."""
    n_groups: int
    previous: Parameters | None = None
    """What the model estimated one iteration earlier, for models that improve on it step by step."""

    @property
    def n_workers(self) -> int:
        return len(self.group)

    @property
    def n_classes(self) -> int:
        return int(self.by_kind.shape[2])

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
        hits = self.expected[np.arange(len(self.label)), self.label]
        return np.bincount(self.worker, hits, self.n_workers).astype(np.float64)

    @cached_property
    def grouped(self) -> Floats:
        """(group, true class, given label)"""
        return self.weighted(np.ones(self.n_workers))

    def weighted(self, weight: Floats) -> Floats:
        """(group, true class, given label) with each worker's counts multiplied by `weight` (worker,)."""
        target, by_row = self.group[self.worker] * self.n_classes + self.label, np.asarray(weight)[self.worker]
        sums = kernels.scatter(target, self.expected, self.n_groups * self.n_classes, None, by_row)
        return sums.reshape(self.n_groups, self.n_classes, self.n_classes).transpose(0, 2, 1)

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


def vague_confusion(n_classes: int) -> Floats:
    """Knows the class half of the time, and guesses otherwise."""
    return (np.eye(n_classes) + 1 / n_classes) / 2


def find_rows(known_worker: Ints, known_label: Ints, worker: Ints, label: Ints) -> Ints:
    """For each pair of `worker` and `label`, its place among the known, sorted pairs, or -1."""
    if worker is known_worker and label is known_label:
        return np.arange(len(worker))
    return kernels.find_pairs(known_worker, known_label, worker.astype(np.int32), label.astype(np.int32))
