"""Models that learn from gold alone, by counting."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

from smallcrowd.data import Classes, Floats, Ints
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence.rates import Formula
from smallcrowd.models.fit import Traits


class Supervised(Estimator):
    @abstractmethod
    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        """(pair, class) The factor by which each label multiplies the score of each class."""

    def _traits(self) -> Traits:
        footprint = Footprint(task=8, cell=20, worker=2)
        return replace(super()._traits(), footprint=footprint, learn=self._learn, needs_gold=True)

    def _learn(self, counts: Counts, _classes: Classes, _previous: Formula | None) -> Formula:
        return Formula(counts, partial(self._ratios, counts), {})
