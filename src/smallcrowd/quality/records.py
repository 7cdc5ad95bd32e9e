"""Each worker's record under a consensus."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.data.codes import look_up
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
        from scipy.sparse import csr_array

        layout, (task, slot) = problem.layout, np.nonzero((consensus.shares > 1e-8) & tasks[:, None])
        worker, label, size = layout.cell_worker, layout.cell_label, layout.n_classes + 1
        # The last class is whatever a list left out.
        entries = consensus.shares[task, slot], (task, consensus.slots[task, slot] % size)
        by_task = csr_array(entries, shape=(layout.n_tasks, size))
        times = np.ones(len(layout.cell), dtype=np.float32) if layout.weight is None else layout.weight
        expected, seen = (
            csr_array((times, owner, layout.task_start), shape=(layout.n_tasks, n_owners)).T.tocsr() @ by_task
            for owner, n_owners in ((layout.cell, len(worker)), (look_up(worker, layout.cell), layout.n_workers))
        )
        start, member = Classes.of(problem.labels.classes).members  # A group is right if it holds the class.
        holds = csr_array((np.ones(len(member)), member, start), shape=(layout.n_classes, size))
        right, seen = expected.multiply(holds[label]), seen @ holds.T
        wrong = csr_array(expected - right)[:, :-1]
        wrong.sort_indices()
        by_label = seen[worker, label], seen.sum(axis=0)[label]
        mistakes = np.asarray(wrong.argmax(axis=1)), wrong.max(axis=1).toarray().ravel()
        return cls(worker, label, expected.sum(axis=1), right.sum(axis=1), *by_label, *mistakes)
