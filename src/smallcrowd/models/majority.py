"""Majority vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import require_memory
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import count_labels
from smallcrowd.models.hierarchical.sparse.switch import Switching


class MajorityVote(Switching):
    """Each task's share of votes. A tie is flagged, and settled by a lot that depends on names alone.

    `prevalence_` and `confusion_` are those that the vote shares imply.

    Args:
        sparse: whether to keep only a short list of classes per task. By default, the number of classes decides.
    """

    name = "majority"
    link = "votes"

    def __init__(self, *, classes: Sequence[Any] | None = None, sparse: bool | None = None) -> None:
        super().__init__(classes=classes)
        self.sparse = sparse

    def _fit(self, problem: Problem) -> Floats:
        shares = self._infer(problem)
        shares[problem.gold.tasks] = problem.gold.values
        tasks = shares.sum(axis=0, where=(problem.labels.per_task > 0)[:, None], dtype=float)
        self._learn(count_labels(problem, shares), tasks)
        return shares

    def _learn(self, counts: Counts, tasks: Floats) -> None:
        self._counts, self._tasks = counts, tasks
        self.prevalence_, self.confusion_ = normalise(tasks), counts.crowd()

    def _log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.zeros((len(label), self.n_classes_))

    def _infer(self, problem: Problem) -> Floats:
        require_memory(problem)
        return problem.layout.vote_shares()

    def _matrices(self, worker: Ints) -> Floats:
        return np.tile(self.confusion_, (len(worker), 1, 1, 1))
