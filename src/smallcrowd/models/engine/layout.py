"""Labels arranged once for the kernels: by task to compute a consensus, and by cell to count."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.codes import look_up, owners, tally
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.labels import Labels
from smallcrowd.models.engine import kernels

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
        np.cumsum(
            labels.per_task if labels.weight is None else tally(labels.task, self.n_tasks), out=self.task_start[1:]
        )
        self._size = 1 << BLOCK_BITS
        edges = np.append(self.task_start[: max(self.n_tasks, 1) : self._size], len(labels))
        # Each block is arranged in place, so `cell` holds workers until then.
        self._task, self.cell, self.label = (np.empty(len(labels), dtype=np.int32) for _ in range(3))
        columns = labels.task, labels.worker, labels.label
        kernels.into_blocks(*columns, BLOCK_BITS, edges[:-1].copy(), self._task, self.cell, self.label)
        spans = list(pairwise(edges.tolist()))
        blocks, own_cells, sizes = map(list, zip(*spread(self._arrange, spans), strict=True))
        self.cell_worker, self.cell_label, self.cell_size, rows = merge_cells(own_cells, sizes, self.n_classes)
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
        """Sorts the labels of one block. Returns its runs, and the numbers and sizes of its own cells."""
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
        cells = cell_numbers(owners(start), cell_label, self.n_classes)
        return _Runs.of(0, task, run_start, run_cell), cells, sizes[order]

    @cached_property
    def worker(self) -> Ints:
        """In the order of `label`."""
        return look_up(self.cell_worker, self.cell)

    def vote_shares(self) -> Floats:
        """(task, class) A task without labels gets equal shares."""
        shares = np.empty((self.n_tasks, self.n_classes), dtype=np.float32)

        def fill(first: int, last: int) -> None:
            start, own = self.task_start[first : last + 1], shares[first:last]
            rows, task = slice(start[0], start[-1]), owners(start)
            weight = None if self.weight is None else self.weight[rows]
            total = np.bincount(task, weight, len(own))
            own[:] = np.where(total, 0, 1 / self.n_classes)[:, None] if total.min(initial=1) == 0 else 0
            share = ((1 if weight is None else weight) / total[task]).astype(float)
            place = task.astype(np.intp) * self.n_classes + self.label[rows]
            leaders = np.flatnonzero(np.diff(place, prepend=-1))
            own.ravel()[place[leaders]] = np.add.reduceat(share, leaders)

        spread(fill, self.task_chunks)
        return shares

    def add_up(self, by_cell: Floats) -> Floats:
        """(task, state) The sum over each task's labels of their rows of `by_cell`, in double precision."""
        return kernels.scatter(owners(self.task_start), by_cell, self.n_tasks, self.cell, self.weight)

    def count(self, belief: Floats) -> Floats:
        """From (task, state) probabilities, the expected number of labels (cell, state)."""
        if self.weight is not None:
            sums = kernels.scatter(self.cell, belief, len(self.cell_worker), owners(self.task_start), self.weight)
            return sums.astype(np.float32)
        adding = len(self._blocks) > 1
        counts = (np.zeros if adding else np.empty)((len(self.cell_worker), belief.shape[1]), dtype=np.float32)
        for runs in self._blocks:
            own = belief[runs.first_task :]
            spread(kernels.gather, runs.chunks, runs.start, runs.task, runs.cell, own, counts, adding)
        return counts


def cell_numbers(worker: Ints, label: Ints, n_classes: int) -> Ints:
    """One number for each cell, which rises as the cells are sorted."""
    return worker.astype(np.int64) * n_classes + label


def merge_cells(numbers: Sequence[Ints], sizes: Sequence[Ints], n_classes: int) -> tuple[Ints, Ints, Ints, list[Ints]]:
    """From the `cell_numbers` and sizes of several parts: the worker, label and size of all cells, and for each part
    the rows of its own among them."""
    if len(numbers) == 1:
        cells, size, rows = numbers[0], sizes[0], [np.arange(len(numbers[0]), dtype=np.int32)]
    else:
        cells = np.concatenate(numbers)
        cells.sort()
        cells = cells[np.append(True, cells[1:] != cells[:-1])[: len(cells)]]
        size, rows = np.zeros(len(cells), np.int64), [np.searchsorted(cells, own).astype(np.int32) for own in numbers]
        for row, own_sizes in zip(rows, sizes, strict=True):
            size[row] += own_sizes
    worker, label = np.divmod(cells, max(n_classes, 1))
    return worker.astype(np.int32), label.astype(np.int32), size, rows
