"""The default model, as its users see it."""

from dataclasses import dataclass, field, replace

from smallcrowd.data import Classes
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import MAX_ITER, Estimator
from smallcrowd.models.fit import Traits
from smallcrowd.models.tilted.rates import TiltedRates


@dataclass(kw_only=True, eq=False, repr=False)
class Hierarchical(Estimator):
    """The default. Each worker errs as the crowd does, tilted by their skill and their habits, and a long record can
    show more. Some tasks mislead everyone, and some workers copy each other. It has no settings to tune.

    `predict_proba`, `probas_` and `confusion_` are whole tables even among thousands of classes, made when asked for.

    Attributes:
        misleading_: the estimated share of tasks on which workers err together.
    """

    name = "hierarchical"
    max_iter: int = MAX_ITER
    tol: float = 1e-4
    misleading_: float = field(init=False)

    def _traits(self) -> Traits:
        traits = replace(super()._traits(), footprint=Footprint(task=1, cell=7, worker=0, prior=3), learn=_learn)
        iterations = Iterations(traits.name, self.max_iter, self.tol)
        return replace(traits, iterations=iterations, many_classes=True, copies=True, steady=True)


def _learn(counts: Counts, classes: Classes, previous: TiltedRates | None) -> TiltedRates:
    return TiltedRates(counts, classes.ranks()) if previous is None else previous.update(counts)
