"""From forecasts to advice: the cheapest way for each crowd to reach a target, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.models.estimator import Estimator, traits_of
from smallcrowd.quality.plan.forecast import Forecaster, ForecastPoint
from smallcrowd.quality.wording import span
from smallcrowd.stopping.policy import Policy

FAR = (30, 100)
"""The numbers of labels tried when those asked for fall short."""
STOPPING = "stopping"
_MOST_BETWEEN = 3


@dataclass(frozen=True)
class Way:
    """One crowd and method at the fewest labels that reach the target; or, if not `reached`, at its best."""

    crowd: str
    model: str
    reached: bool
    labels_per_task: float
    cost_per_task: float
    accuracy: float
    low: float
    high: float
    threshold: float | None = None
    expert: float = 0.0
    """The share of tasks that a stopping rule sends to experts. Its cost includes them, and they count as right."""
    options: tuple[str, ...] = ()
    """Those with which `fit` makes that rule."""

    def forecast(self, form: str = ".1%") -> str:
        return span(self.accuracy, self.low, self.high, form)


def find_ways(
    forecaster: Forecaster,
    models: Sequence[Estimator],
    curves: Sequence[ForecastPoint],
    ceiling: float,
    target: float,
    cost: float,
) -> list[Way]:
    """Searches beyond and between the numbers of labels in `curves`, which are one crowd's at one number of tasks."""
    n_tasks, points = curves[0].tasks, list(curves)

    def more(some: Sequence[Estimator], counts: Sequence[int]) -> list[ForecastPoint]:
        return forecaster.curves(some, n_tasks, counts, lambda: None) if counts else []

    far = [n_labels for n_labels in FAR if n_labels > max(point.labels_per_task for point in curves)]
    for n_labels in far:
        if all(point.accuracy < target for point in points):
            points += more(models, [n_labels])
    if ceiling >= target and all(point.accuracy < target for point in points if point.model == "majority"):
        points += more([], far)
    ways = []
    for name, some in (("majority", []), *((traits_of(model).name, [model]) for model in models)):
        own = [point for point in points if point.model == name]
        while between := _untried(own, target):
            own += [point for point in more(some, between) if point.model == name]
        ways.append(_best(name, own, target, cost))
    return ways


def _untried(points: Sequence[ForecastPoint], target: float) -> list[int]:
    """A few counts below the fewest known to be enough. Among many labels, a tenth is as fine as a forecast can cut."""
    enough = min((point.labels_per_task for point in points if point.accuracy >= target), default=0)
    short = max((point.labels_per_task for point in points if point.labels_per_task < enough), default=0)
    if enough - short <= max(1, enough // 10):
        return []
    return [*np.unique(np.linspace(short, enough, _MOST_BETWEEN + 2).round().astype(int))[1:-1].tolist()]


def _best(model: str, points: Sequence[ForecastPoint], target: float, cost: float) -> Way:
    enough = [point for point in points if point.accuracy >= target]
    best = min(enough, key=lambda at: at.labels_per_task) if enough else max(points, key=lambda at: at.accuracy)
    spent = best.labels_per_task
    return Way(best.crowd, model, bool(enough), spent, spent * cost, best.accuracy, best.low, best.high)


def cheapest(ways: Sequence[Way]) -> Way | None:
    """Between equal costs, such as those of free labels, fewer labels win, and then the more accurate."""
    reached = (way for way in ways if way.reached)
    return min(
        reached,
        key=lambda way: (way.cost_per_task, way.labels_per_task + Policy.expert_cost * way.expert, -way.accuracy),
        default=None,
    )
