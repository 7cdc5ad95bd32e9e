"""Models that learn from gold alone, by counting."""

from typing import ClassVar

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise, softmax
from smallcrowd.data.errors import InputError
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import Footprint, require_memory
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import TableEstimates
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.fit import Fit


class GoldEstimates(TableEstimates):
    def shares(self, scores: Floats) -> Floats:
        """From summed log evidence (task, class) to probabilities."""
        return softmax(scores)

    def confusion(self) -> Floats:
        return normalise(self.counts.pooled + 1)

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        layout = problem.layout
        scores = layout.add_up(self.log_evidence(worker[layout.cell_worker], layout.cell_label))
        shares = self.shares(scores + self.log_prior())
        shares[problem.gold.tasks] = problem.gold.values
        return Consensus.of(problem.labels, shares)


class Supervised(Estimator):
    needs_gold = True
    _estimates: ClassVar[type[GoldEstimates]]

    def _fit(self, partitions: Partitions) -> Fit:
        problem = partitions.whole
        if partitions.remote:
            raise InputError(f"The model {self._title()} cannot run on a cluster.")
        if not len(problem.gold.tasks):
            raise InputError(
                f"The model {self._title()} learns from gold alone. Give --gold FILE, or use the default model."
            )
        require_memory(problem, Footprint(task=9, cell=5, worker=2))
        known = np.zeros((len(problem.labels.tasks), self.n_classes_), dtype=np.float32)
        known[problem.gold.tasks] = problem.gold.values
        estimates = self._learn(problem.count(known), problem.gold.values.sum(axis=0))
        everyone = np.arange(len(problem.labels.workers), dtype=np.int32)
        return self._result(partitions, estimates, estimates.predict(problem, everyone))

    def _learn(self, counts: Counts, tasks: Floats) -> GoldEstimates:
        return self._estimates(counts, tasks, normalise(tasks + 1))
