"""Models that learn from gold alone, by counting."""

from abc import abstractmethod

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import Tables, require_memory
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, count_labels


class Supervised(Estimator):
    needs_gold = True

    @abstractmethod
    def _shares(self, scores: Floats) -> Floats:
        """From summed log evidence (task, class) to weights that are then normalised."""

    def _fit(self, problem: Problem) -> Floats:
        if not len(problem.gold.tasks):
            raise InputError(
                f"The model {self._title()} learns from gold alone. Give --gold FILE, or use the default model."
            )
        require_memory(problem, Tables(task=9, cell=5, worker=2))
        known = np.zeros((len(problem.labels.tasks), self.n_classes_), dtype=np.float32)
        known[problem.gold.tasks] = problem.gold.values
        self._learn(count_labels(problem, known), problem.gold.values.sum(axis=0))
        shares = self._consensus_under(problem, np.arange(len(problem.labels.workers), dtype=np.int32))
        shares[problem.gold.tasks] = problem.gold.values
        return shares

    def _learn(self, counts: Counts, tasks: Floats) -> None:
        self._counts, self._tasks = counts, tasks
        self.prevalence_, self.confusion_ = normalise(tasks + 1), normalise(counts.pooled + 1)

    def _infer(self, problem: Problem) -> Floats:
        return self._consensus_under(problem, self._worker_codes(problem))

    def _consensus_under(self, problem: Problem, worker: Ints) -> Floats:
        layout = problem.layout
        evidence = self._log_evidence(worker[layout.cell_worker], layout.cell_label)
        scores, tasks = np.zeros((layout.n_tasks, self.n_classes_)), np.arange(layout.n_tasks, dtype=np.int32)
        evidence = np.ascontiguousarray(evidence)
        kernels.gather(0, layout.n_tasks, layout.task_start, layout.cell, tasks, evidence, scores, False)
        return normalise(self._shares(scores + self._log_prior()))

    def _matrices(self, worker: Ints) -> Floats:
        return np.tile(self.confusion_, (len(worker), 1, 1, 1))
