"""Expected counts that hold only what was seen, and add up across parts of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.engine.layout import cell_numbers

Sparse = Any
"""A SciPy array in compressed rows, with sorted indices."""


@dataclass(frozen=True, eq=False)
class SparseCounts:
    """A cell is a pair of worker and given label that occurs. Cells are sorted by worker and then label.

    Class axes have one more place than there are classes, for whatever a task's list left out.
    """

    worker: Ints
    label: Ints
    expected: Sparse
    """(cell, true class)"""
    tasks: Floats
    """(true class,)"""
    n_workers: int
    features: Mapping[str, Sparse] = field(default_factory=dict)
    """By task feature, the expected number of tasks (value, true class)."""

    @property
    def n_classes(self) -> int:
        return len(self.tasks) - 1

    @property
    def cells(self) -> Ints:
        return cell_numbers(self.worker, self.label, self.n_classes)

    @cached_property
    def seen(self) -> Sparse:
        """(worker, true class)"""
        return add_rows(self.expected, self.worker, self.n_workers)

    @cached_property
    def pooled(self) -> Sparse:
        """(true class, given label)"""
        return tidy(add_rows(self.expected, self.label, self.n_classes).T)

    @cached_property
    def right(self) -> Floats:
        """(worker,) The number of right labels."""
        hits = self.expected.data * (self.expected.indices == self.each_entry(self.label))
        return np.bincount(self.each_entry(self.worker), hits, self.n_workers).astype(float)

    def each_entry(self, by_cell: Ints) -> Ints:
        return np.repeat(by_cell, np.diff(self.expected.indptr))

    @classmethod
    def added(cls, parts: Sequence["SparseCounts"]) -> "SparseCounts":
        if len(parts) == 1:
            return parts[0]
        n_classes = parts[0].n_classes
        cells, place = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
        return cls(
            (cells // n_classes).astype(np.int32),
            (cells % n_classes).astype(np.int32),
            add_rows(vstack([part.expected for part in parts], format="csr"), place, len(cells)),
            np.sum([part.tasks for part in parts], axis=0),
            max(part.n_workers for part in parts),
            {name: tidy(sum(part.features[name] for part in parts)) for name in parts[0].features},
        )


def add_rows(table: Sparse, owner: Ints, n_owners: int) -> Sparse:
    return tidy(membership(owner, np.arange(len(owner), dtype=np.int32), n_owners, len(owner)) @ table)


def membership(owner: Ints, member: Ints, n_owners: int, n_members: int) -> Sparse:
    """(owner, member) How often each member is listed for each owner."""
    return csr_array((np.ones(len(owner), dtype=np.float32), (owner, member)), shape=(n_owners, n_members))


def tidy(table: Sparse) -> Sparse:
    """In the one form that kernels are compiled for."""
    table = csr_array(table, dtype=np.float32)
    table.sum_duplicates()
    table.indices, table.indptr = table.indices.astype(np.int32, copy=False), table.indptr.astype(np.int32)
    return table
