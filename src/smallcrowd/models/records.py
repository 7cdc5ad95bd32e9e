"""Each worker's record under a consensus, whether that has full tables or short lists."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem


@dataclass(frozen=True, eq=False)
class WorkerRecords:
    """Expected numbers, with a row for each pair of worker and label that occurs."""

    worker: Ints
    label: Ints
    times: Floats
    """How often the worker gave that label."""
    right: Floats
    """How often it was right."""
    seen: Floats
    """How many of the worker's tasks were of that class."""
    seen_by_all: Floats
    """The same for all workers together."""
    mistake: Ints
    """The class that most often got that label wrongly."""
    mistake_times: Floats

    @classmethod
    def of(cls, problem: Problem, consensus: Consensus, tasks: Bools) -> "WorkerRecords":
        layout, shares = problem.layout, consensus.shares * tasks[:, None]
        worker, label, cells = layout.cell_worker, layout.cell_label, np.arange(len(layout.cell_worker))
        if consensus.listed is None:
            counts = problem.count(shares)
            expected, seen = counts.expected, counts.seen
        else:
            expected, seen = _sparse_counts(problem, consensus.listed, shares)
        times, right = expected.sum(axis=1), expected[cells, label]
        expected[cells[right > 0], label[right > 0]] = 0
        if (classes := Classes.of(problem.labels.classes)).parents:  # A group is right if it holds the class.
            right, seen = right + (expected * classes.holds[label]).sum(axis=1), seen @ classes.holds.T
            expected *= ~classes.holds[label]
        wrong = expected[:, : layout.n_classes]
        mistake = wrong.argmax(axis=1)
        return cls(
            worker, label, times, right, seen[worker, label], seen.sum(axis=0)[label], mistake, wrong[cells, mistake]
        )


def _sparse_counts(problem: Problem, listed: Ints, shares: Floats) -> tuple[Any, Any]:
    """(cell, true class) and (worker, true class) as SciPy arrays. The last class is whatever a list left out."""
    from scipy.sparse import csr_array

    layout, (task, slot) = problem.layout, np.nonzero(shares)
    true = np.column_stack([listed, np.full(len(listed), layout.n_classes, dtype=np.int32)])[task, slot]
    by_task = csr_array((shares[task, slot], (task, true)), shape=(layout.n_tasks, layout.n_classes + 1))
    times = np.ones(len(layout.cell), dtype=np.float32) if layout.weight is None else layout.weight
    cells, workers = (
        csr_array((times, owner, layout.task_start), shape=(layout.n_tasks, n_owners)).T.tocsr() @ by_task
        for owner, n_owners in ((layout.cell, len(layout.cell_worker)), (layout.worker, layout.n_workers))
    )
    cells.sort_indices()
    return cells, workers
