"""The pooled multinomial model (Cerquides et al. 2021, section 4.1)."""

from dataclasses import dataclass

from smallcrowd.data import Floats, Ints, checks, normalise
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.fit import Traits
from smallcrowd.models.model import Model


@dataclass(kw_only=True, eq=False, repr=False)
class Multinomial(Model):
    """All workers share one confusion matrix; with groups, each group has its own.

    Args:
        smoothing: pseudo-labels in each row of the matrix, and pseudo-tasks in each class. With 0, the fit is the
            paper's maximum likelihood.
    """

    name = "multinomial"
    _learns_skill = False

    smoothing: float = 0.1

    def _traits(self) -> Traits:
        checks.number("smoothing", self.smoothing)
        return super()._traits()

    def estimate(self, counts: Counts) -> Parameters:
        return {"confusion": counts.confusion(self.smoothing), "group": counts.group}

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        return parameters["confusion"][parameters["group"][worker], :, label]

    def prior(self, tasks: Floats) -> Floats:
        return normalise(tasks + self.smoothing)
