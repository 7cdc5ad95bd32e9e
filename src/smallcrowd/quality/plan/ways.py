"""The cheapest way for each crowd to reach a target: so many labels for every task, or a stopping rule."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data import Labels, is_given
from smallcrowd.models import Inputs
from smallcrowd.models.estimator import Estimator, traits_of
from smallcrowd.quality.plan.forecast import Forecaster, ForecastPoint, StoppingPoint
from smallcrowd.quality.wording import span
from smallcrowd.stopping.fitting.fit import fit_rule
from smallcrowd.stopping.forecast import Forecast
from smallcrowd.stopping.policy import Policy

FAR = (30, 100)
"""The numbers of labels tried when those asked for fall short."""
_MOST_BETWEEN = 3
_DEAREST_VERDICT = 1000.0
"""In labels. This stands in where labels are free, and makes a rule as patient as it can be."""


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


class RulePlanner:
    """The stopping rule as a way: what it costs with its experts, and how `fit` makes it."""

    def __init__(self, crowd: str, costs: dict[str, float], expert_cost: float, most: int, seed: int) -> None:
        """A verdict costs `expert_cost` labels of the dearest crowd, and so more labels of a cheaper one."""
        self.crowd, self.seed, dearest = crowd, seed, max(costs.values(), default=1.0)
        self.label_cost, self.verdict_cost = costs.get(crowd, 1.0), expert_cost * dearest
        if self.label_cost < dearest:
            in_own_labels = self.verdict_cost / self.label_cost if self.label_cost else np.inf
            expert_cost = min(in_own_labels, _DEAREST_VERDICT)
        self.policy = Policy(max_labels=most, expert_cost=float(f"{expert_cost:g}"))

    def with_promise(self, labels: Labels, inputs: Inputs, target: float) -> Way | None:
        """The very rule that `fit --overall-accuracy` makes, with its own forecast from replaying the real pilot."""
        with warnings.catch_warnings(action="ignore"):  # The plan has said what there is to doubt.
            given = {name: value for name, value in vars(inputs).items() if is_given(value)}
            rule = fit_rule(labels, overall_accuracy=target, policy=self.policy, seed=self.seed, **given)
        return self._way(rule.forecast, f"--overall-accuracy {target!r}") if rule.certified and rule.forecast else None

    def at_threshold(self, points: Sequence[StoppingPoint], target: float) -> Way | None:
        """Where nothing can be promised, the cheapest of the simulated rules that reach the target."""
        enough = [at for at in points if at.overall >= target]
        return cheapest([self._way(at, f"--threshold {at.threshold:g}", at.threshold) for at in enough])

    def _way(self, found: Forecast | StoppingPoint, aim: str, threshold: float | None = None) -> Way:
        n_labels, expert = found.labels_per_task, max(1 - found.accepted, 0.0)
        accuracy, low, high = np.array([found.overall, found.overall_low, found.overall_high]).tolist()
        options = f"{aim} --expert-cost {self.policy.expert_cost:g} --max-labels {self.policy.max_labels}".split()
        options += ["--seed", str(self.seed)] * bool(self.seed)
        cost = n_labels * self.label_cost + expert * self.verdict_cost
        return Way(self.crowd, "stopping", True, n_labels, cost, accuracy, low, high, threshold, expert, tuple(options))
