"""The default model, as its users see it."""

from collections.abc import Sequence
from typing import Any

from smallcrowd.data.classes import Classes
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.learning import Emission, Method, Steadying
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import MAX_ITER, Iterative
from smallcrowd.models.tilted.rates import TiltedRates

ANCHOR = 0.1
"""The part that the votes keep in what is counted, however many labels there are."""
PILOT = 400.0
"""Data of this size holds too little to overrule the vote. So many labels bring the votes' part halfway down from
all, and so many pseudo-tasks hold the prevalence to theirs."""
PULL = 0.35
"""The chance that a worker follows the lure of a misleading task. With few labels a task, it cannot be told from the
share of such tasks, which is learned."""
PLAIN_TASKS = 30.0
"""Pseudo-tasks that mislead nobody. Without them, a small crowd's agreement can pass for shared mistakes."""


class Hierarchical(Iterative):
    """The default. Each worker errs as the crowd does, tilted by their skill and their habits, and a long record can
    show more. Some tasks mislead everyone, and some workers copy each other. It has no settings to tune.

    `predict_proba`, `probas_` and `confusion_` are whole tables even among thousands of classes, made when asked for.

    Attributes:
        misleading_: the estimated share of tasks on which workers err together.
    """

    name = "hierarchical"
    _many_classes = True
    misleading_: float
    parameters_: Parameters

    def __init__(self, *, classes: Sequence[Any] | None = None, max_iter: int = MAX_ITER, tol: float = 1e-4) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)

    def _learn(self, counts: Counts, classes: Classes, previous: Emission | None) -> Emission:
        return previous.update(counts) if isinstance(previous, TiltedRates) else TiltedRates(counts, classes.ranks())

    def _method(self) -> Method:
        steadying = Steadying(ANCHOR, PILOT, PULL, PLAIN_TASKS)
        footprint = Footprint(task=1, cell=7, worker=0, prior=3)
        return Method(self._learn, footprint, self._iterations(), short_lists=True, copies=True, steadying=steadying)
