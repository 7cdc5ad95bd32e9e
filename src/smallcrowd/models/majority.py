"""Majority vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import posterior
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import VOTES, require_memory
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.passes import Passes, consensus_of
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import TableEstimates
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.fit import Fit
from smallcrowd.models.hierarchical.sparse.switch import fit_lists, takes_lists


class MajorityVote(Estimator):
    """Each task's share of votes. A tie is flagged, and settled by a lot that depends on names alone.

    `prevalence_` and `confusion_` are those that the vote shares imply.

    Args:
        sparse: whether to keep only a short list of classes per task. By default, the number of classes decides.
    """

    name = "majority"
    link = "votes"
    _many_classes = True
    sparse: bool | None = None

    def __init__(self, *, classes: Sequence[Any] | None = None, sparse: bool | None = None) -> None:
        super().__init__(classes=classes)
        self.sparse = sparse

    def _fit(self, partitions: Partitions) -> Fit:
        if takes_lists(self, self.sparse, partitions):
            return self._result(partitions, *fit_lists(partitions, None), sparse=True)
        passes = Passes(partitions, VOTES)
        votes = passes.from_votes()
        consensus = passes.partitions.consensus(consensus_of, posterior.from_votes)
        return self._result(partitions, self._learn(votes.counts, votes.tasks), consensus, sparse=False)

    def _learn(self, counts: Counts, tasks: Floats) -> TableEstimates:
        return _Estimates(counts, tasks, normalise(tasks))


class _Estimates(TableEstimates):
    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.zeros((len(label), self.counts.n_classes))

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        require_memory(problem)
        return Consensus.of(problem.labels, problem.layout.vote_shares())
