"""From forecasts to advice: the cheapest way for each crowd to reach a target, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.errors import count
from smallcrowd.models.estimator import Estimator, traits_of
from smallcrowd.quality.plan.forecast import Forecaster, ForecastPoint
from smallcrowd.quality.wording import method, money, quoted, span, the_crowd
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

    def text(self) -> str:
        crowd = the_crowd(self.crowd)
        if self.model == STOPPING:
            rule = "with a promise" if self.threshold is None else f"at threshold {self.threshold:g}"
            return (
                f"{crowd} under the stopping rule {rule}, which takes {self.labels_per_task:.1f} labels per task on "
                f"average and sends {self.expert:.0%} of tasks to an expert"
            )
        return f"{count(int(self.labels_per_task), 'label')} per task from {crowd}, combined by {method(self.model)}"

    def forecast(self) -> str:
        return span(self.accuracy, self.low, self.high, ".1%")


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


def advise(ways: Sequence[Way], target: float, n_tasks: int, priced: bool) -> list[str]:
    goal, best = f"{100 * target:.4g}% accuracy", cheapest(ways)
    fixed = cheapest(without_experts := [way for way in ways if way.model != STOPPING])
    said = [] if fixed else [_out_of_reach(without_experts, target, goal)]
    if best is None:
        return said

    def price(way: Way) -> str:
        total = way.cost_per_task * n_tasks
        amount = (
            f"a cost of {money(total)}" if priced else "the cost of " * bool(way.expert) + count(round(total), "label")
        )
        return f"{amount} for {count(n_tasks, 'task')}"

    said.append(f"The cheapest way to {goal} is {best.text()}: {price(best)}. The forecast is {best.forecast()}.")
    if best.low < target and (best.model != STOPPING or best.threshold):
        said[-1] += " Its band reaches below the target, so allow a margin."
    if fixed is not None and fixed is not best:
        said.append(f"If every task must get the same number of labels, take {fixed.text()}: {price(fixed)}.")
    for crowd in dict.fromkeys(way.crowd for way in ways if way.crowd != best.crowd):
        own = [way for way in ways if way.crowd == crowd]
        other = cheapest(own)
        said.append(
            f"The crowd {quoted(crowd)} gets there too, with {method(other.model)}, at {price(other)}."
            if other
            else f"No number of labels from {the_crowd(crowd)} gets there, up to {FAR[-1]} per task: "
            f"its best is {max(way.accuracy for way in own):.1%}."
        )
    return said


def _out_of_reach(ways: Sequence[Way], target: float, goal: str) -> str:
    best = max(ways, key=lambda way: way.accuracy)
    figure = span(best.accuracy, best.low, best.high, ".1%" if target - best.accuracy > 0.001 else ".3%")
    return (
        f"No number of labels will reach {goal} on all tasks without experts, up to the {FAR[-1]} per task that were "
        f"tried. The best forecast is {figure}, with {best.text()}."
    )
