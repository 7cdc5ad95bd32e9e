"""Signs that machines cannot be trusted as they were."""

import math

from smallcrowd.data import Floats, Labels, warn
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.machines.panel import Fitted, Panel, Priors

_STANDARD_ERRORS, _LEAST_GAP = 4.0, 0.02
"""A mean has moved if it differs by both."""
_LOOKED_AT, _FEWEST = 5000, 30


def doubt_machines(fit: Fitted, problem: Problem) -> None:
    """A machine that was trained on the gold is surer of it than of other tasks."""
    if fit.machines is None:
        return
    labels, priors, known = problem.labels, fit.machines.priors, problem.gold.row >= 0
    for machine, own in zip(fit.machines.panel.machines, priors.opinions, strict=True):
        gold, others = (own.confidence(labels, kept, _LOOKED_AT) for kept in (known, ~known))
        if len(others) >= _FEWEST and _moved(gold, others.mean(), others.std(), len(others)) > 0:
            warn(
                f"{machine.name} is surer of the gold tasks than of the others ({gold.mean():.0%} against "
                f"{others.mean():.0%}). If it was trained on them, or they are the easy ones, it is trusted too much, "
                "and no promise holds."
            )


def doubt_change(panel: Panel, priors: Priors, labels: Labels) -> None:
    """Compares the machines on new tasks with how they were when fitted."""
    for machine, own, heeded in zip(panel.machines, priors.opinions, panel.trust.heeded, strict=True):
        now = own.confidence(labels, own.present, _LOOKED_AT)
        if heeded and _moved(now, machine.confidence, machine.deviation, machine.n_tasks):
            warn(
                f"The predictions are {now.mean():.0%} sure on average, and those of {machine.name} were "
                f"{machine.confidence:.0%} when the rule was fitted. If the model or the tasks have changed, the "
                "rule's figures and promise no longer hold. Fit it again."
            )
        if heeded and own.present.mean() < machine.coverage - 0.1:
            warn(
                f"Only {own.present.mean():.0%} of the tasks have a prediction, against {machine.coverage:.0%} from "
                f"{machine.name} when the rule was fitted. The crowd decides the rest, which no promise covers alone."
            )


def _moved(values: Floats, mean: float, deviation: float, size: int) -> float:
    """How far the mean of `values` lies above that of another sample, or 0 where chance could explain it."""
    if min(len(values), size) < _FEWEST:
        return 0.0
    gap, error = float(values.mean() - mean), math.sqrt(values.var() / len(values) + deviation**2 / size)
    return gap if abs(gap) > max(_STANDARD_ERRORS * error, _LEAST_GAP) else 0.0
