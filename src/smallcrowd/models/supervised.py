"""Models that learn from gold alone, by counting."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.learning import Emission, Learned, Method
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence.rates import Cells, Rates, worker_codes


class Supervised(Estimator):
    needs_gold = True

    @abstractmethod
    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        """(pair, class) The factor by which each label multiplies the score of each class."""

    def _prior(self, counts: Counts, tasks: Floats) -> Floats:
        return normalise(tasks + 1)

    def _method(self) -> Method:
        return Method(self._learn, Footprint(task=8, cell=20, worker=2), gold_only=True)

    def _learn(self, counts: Counts, _classes: Classes, _previous: Emission | None) -> Emission:
        return _Counted(counts, partial(self._ratios, counts))

    def _learned(self, learned: Learned, problem: Problem | None) -> Learned:
        tasks = learned.tasks if problem is None else problem.gold.values.sum(axis=0)
        prevalence = self._prior(learned.counts, tasks) * ~Classes.of(self._classes).is_group
        return replace(learned, tasks=tasks, prior=Prior(normalise(prevalence)))

    def _prevalence(self, learned: Learned, tasks: Floats) -> Floats:
        return normalise((tasks + 1) * (learned.prior.prevalence > 0))


@dataclass(frozen=True, eq=False)
class _Counted:
    counts: Counts
    ratios: Callable[[Ints, Ints], Floats]

    def of_rows(self) -> Floats:
        return self.ratios(self.counts.worker, self.counts.label)

    def rates(self, cells: Cells | None = None) -> Rates:
        counts = self.counts
        return Rates.tabulated(self.ratios, worker_codes(counts.n_workers, counts.n_groups), counts.n_classes, cells)

    def parameters(self) -> Parameters:
        return {}
