"""The pooled multinomial model (Cerquides et al. 2021, section 4.1)."""

from collections.abc import Sequence
from typing import Any

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.estimator import MAX_ITER
from smallcrowd.models.fit import Traits
from smallcrowd.models.model import TOL, Model


class Multinomial(Model):
    """All workers share one confusion matrix; with groups, each group has its own.

    Args:
        smoothing: pseudo-labels in each row of the matrix, and pseudo-tasks in each class. With 0, the fit is the
            paper's maximum likelihood.
    """

    name = "multinomial"
    _learns_skill = False

    def __init__(
        self,
        *,
        smoothing: float = 0.1,
        classes: Sequence[Any] | None = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        n_iter: int | None = None,
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol, n_iter=n_iter)
        self.smoothing = smoothing

    def _traits(self) -> Traits:
        checks.number("smoothing", self.smoothing)
        return super()._traits()

    def estimate(self, counts: Counts) -> Parameters:
        return {"confusion": counts.confusion(checks.number("smoothing", self.smoothing)), "group": counts.group}

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        return parameters["confusion"][parameters["group"][worker], :, label]

    def prior(self, tasks: Floats) -> Floats:
        return normalise(tasks + self.smoothing)
