"""Labels arranged once for the kernels: by task to compute a consensus, and by cell to count."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints, Labels, owners, spread
from smallcrowd.data.arrays import tally
from smallcrowd.data.compiled import chunks
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.counts import row_keys, split_keys

BLOCK_BITS = 18
"""Tasks are sorted and counted in blocks of two to this power, so that neither slows down as the labels grow."""
RARE = 4
"""A cell with fewer labels a block is counted in one run, which is cheaper than fetching its sum for each block."""


class _Runs(NamedTuple):
    """One block's tasks, cell by cell. The runs go label by label: workers who gave one label saw much the same tasks,
    so counting in that order finds most of the consensus already in the processor's cache."""

    first_task: int
    task: Ints
    """Counted from `first_task`."""
    start: Ints
    cell: Ints
    chunks: list[tuple[int, int]]

    @classmethod
    def of(cls, first_task: int, task: Ints, start: Ints, cell: Ints) -> "_Runs":
        return cls(first_task, task, start, cell, chunks(start))


class Layout:
    """A cell is a distinct pair of worker and given label. Cells are sorted by worker, then label.

    `label` and `cell` list each task's labels from `task_start`, sorted by label. So does `weight`, which is
    None unless the labels have weights.
    """

    def __init__(self, labels: Labels) -> None:
        self.n_tasks, self.n_workers, self.n_classes = len(labels.tasks), len(labels.workers), len(labels.classes)
        self.task_start = np.zeros(self.n_tasks + 1, dtype=np.int64)
        n_rows = labels.per_task if labels.weight is None else tally(labels.task, self.n_tasks)
        np.cumsum(n_rows, out=self.task_start[1:])
        self._size = 1 << BLOCK_BITS
        edges = np.append(self.task_start[: max(self.n_tasks, 1) : self._size], len(labels))
        # Each block is arranged in place, so `cell` holds workers until then.
        self._task, self.cell, self.label = (np.empty(len(labels), dtype=np.int32) for _ in range(3))
        columns = labels.task, labels.worker, labels.label
        kernels.into_blocks(*columns, BLOCK_BITS, edges[:-1].copy(), self._task, self.cell, self.label)
        spans = list(pairwise(edges.tolist()))
        blocks, own_cells, sizes = map(list, zip(*spread(self._arrange, spans), strict=True))
        self.cell_key, self.cell_size, rows = merge_rows(own_cells, sizes)
        self.cell_worker, self.cell_label, _ = split_keys(self.cell_key, self.n_classes)
        self._blocks: list[_Runs] = blocks
        if len(spans) > 1:
            for (first, last), runs, row in zip(spans, self._blocks, rows, strict=True):
                self.cell[first:last], runs.cell[:] = row[self.cell[first:last]], row[runs.cell]
            self._join_rare_cells()
        self.task_chunks = chunks(self.task_start)
        self.weight: Floats | None = None
        if labels.weight is not None:
            self.weight = labels.weight[np.lexsort((labels.worker, labels.label, labels.task))].astype(float)
            self.cell_size = np.bincount(self.cell, self.weight, len(self.cell_size)).astype(np.int64)

    def _join_rare_cells(self) -> None:
        """Takes their runs out of the blocks, and into one more that covers all tasks."""
        rare = np.flatnonzero(self.cell_size < RARE * len(self._blocks)).astype(np.int32)
        start, free = np.append(0, np.cumsum(self.cell_size[rare])), np.full(len(self.cell_size), -1, dtype=np.int64)
        free[rare], tasks = start[:-1], np.empty(start[-1], dtype=np.int32)
        for number, runs in enumerate(self._blocks):
            first = number * self._size
            kept = kernels.move_runs(runs.task, runs.start, runs.cell, first, free, tasks)
            task = runs.task[: runs.start[kept]]
            self._blocks[number] = _Runs.of(first, task, runs.start[: kept + 1].copy(), runs.cell[:kept].copy())
        self._blocks.append(_Runs.of(0, tasks, start, rare))

    def _arrange(self, first: int, last: int) -> tuple[_Runs, Ints, Ints]:
        """Sorts the labels of one block. Returns its runs, and the keys and sizes of its own cells."""
        rows = slice(first, last)
        task, label, start = kernels.group(self.cell[rows], self.n_workers, self._task[rows], self.label[rows])
        self._task[rows], worker, start = kernels.group(label, self.n_classes, task, owners(start))
        task, label = self._task[rows], owners(start)
        run_start = kernels.find_runs(worker, label)
        leaders, sizes = run_start[:-1], np.diff(run_start)

        runs = np.arange(len(leaders), dtype=np.int32)
        order, cell_label, start = kernels.group(worker[leaders], self.n_workers, runs, label[leaders])
        run_cell = np.empty_like(runs)
        run_cell[order] = runs
        n_tasks = min(self._size, self.n_tasks)
        self.label[rows], self.cell[rows], _ = kernels.group(task, n_tasks, label, np.repeat(run_cell, sizes))
        cells = row_keys(owners(start), cell_label, 0, self.n_classes)
        return _Runs.of(0, task, run_start, run_cell), cells, sizes[order]

    def count(self, belief: Floats, weight: Floats | None) -> Floats:
        """From (task, state) probabilities, the expected number of labels (cell, state), each at its `weight`."""
        if weight is not None:
            sums = kernels.scatter(self.cell, belief, len(self.cell_worker), owners(self.task_start), weight)
            return sums.astype(np.float32)
        adding = len(self._blocks) > 1
        counts = (np.zeros if adding else np.empty)((len(self.cell_worker), belief.shape[1]), dtype=np.float32)
        for runs in self._blocks:
            own = belief[runs.first_task :]
            spread(kernels.gather, runs.chunks, runs.start, runs.task, runs.cell, own, counts, adding)
        return counts


def merge_rows(keys: Sequence[Ints], sizes: Sequence[Ints] = ()) -> tuple[Ints, Ints, list[Ints]]:
    """From the sorted keys and the sizes of several parts' rows: those of all, and the place of each part's own."""
    if len(keys) == 1:
        return keys[0], sizes[0] if sizes else keys[0][:0], [np.arange(len(keys[0]), dtype=np.int32)]
    merged = np.concatenate(keys)
    merged.sort()
    merged = merged[np.append(True, merged[1:] != merged[:-1])[: len(merged)]]
    size, rows = np.zeros(len(merged), np.int64), [np.searchsorted(merged, own).astype(np.int32) for own in keys]
    for row, own_sizes in zip(rows, sizes, strict=False):
        size[row] += own_sizes
    return merged, size, rows
