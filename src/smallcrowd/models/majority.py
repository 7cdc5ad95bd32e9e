"""Majority vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import posterior
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import VOTES, require_memory
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.passes import Passes, consensus_of
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import TableEstimates
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.hierarchical.candidates import votes_of
from smallcrowd.models.hierarchical.estimates import VoteEstimates
from smallcrowd.models.hierarchical.learning import count_leaders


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

    def _traits(self) -> Traits:
        checks.switch("sparse", self.sparse)
        return super()._traits()

    def _fit(self, partitions: Partitions) -> Fit:
        labels = partitions.whole.labels
        if len(labels.classes) > MANY_CLASSES if self.sparse is None else self.sparse:
            estimates = VoteEstimates(count_leaders(partitions, None)[0], labels.classes.hashes, len(labels.workers))
            return self._result(partitions, estimates, partitions.consensus(votes_of, estimates.prevalence))
        passes = Passes(partitions, VOTES)
        votes = passes.from_votes()
        consensus = passes.partitions.consensus(consensus_of, posterior.from_votes)
        return self._result(partitions, self._learn(votes.counts, votes.tasks), consensus)

    def _learn(self, counts: Counts, tasks: Floats) -> TableEstimates:
        return _Estimates(counts, tasks, normalise(tasks))


class _Estimates(TableEstimates):
    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.zeros((len(label), self.counts.n_classes))

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        require_memory(problem)
        return Consensus.of(problem.labels, problem.layout.vote_shares())
