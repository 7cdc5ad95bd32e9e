"""The library's form of `smallcrowd plan`: the prospective analysis of Cerquides et al. 2021, section 5.6."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import InputError, TextTable, checks, count, is_given, some, suggest, warn
from smallcrowd.data.display import Displayed, Part
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.progress import steps
from smallcrowd.models import Inputs, Sides, lists_sides, make_model
from smallcrowd.models.estimator import Estimator, traits_of
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.compare.comparison import MOST_WEIGHT
from smallcrowd.quality.compare.crowds import named_crowds
from smallcrowd.quality.plan.forecast import DRAWS, Forecaster, ForecastPoint, StoppingPoint
from smallcrowd.quality.plan.pilot import Pilot, study
from smallcrowd.quality.plan.ways import FAR, RulePlanner, Way, cheapest, find_ways
from smallcrowd.quality.wording import money, paragraphs, percent, span
from smallcrowd.stopping.policy import MOST_LABELS, Policy

LABELS_PER_TASK = (1, 3, 5, 7, 9, 15)
MODELS = ("multinomial", "hierarchical")
TASKS = 1000
_PLACEHOLDERS = {"reference": "EXPERTS", "ordinal": ""}
_SHOWN_THRESHOLDS = (0.6, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class PlannedCrowd:
    data: str
    n_tasks: int
    """Those with a truth, known or estimated."""
    n_workers: int
    correlation: float
    """How far labels of one task go together beyond what its class explains, from 0 to 1."""
    correlation_assumed: bool
    is_reference: bool
    unmet: tuple[str, ...]
    """Classes that occur, but hardly among this crowd's tasks. With none, it is taken to half know them."""
    ceiling: float
    """The accuracy of majority vote with no end to the labels."""
    cost: float | None
    label_accuracy: float
    """The chance that one label is right."""


@dataclass(frozen=True, repr=False)
class Plan(Displayed):
    """What `plan` returns. Every accuracy in it is simulated, but for that of a rule with a promise."""

    curves: tuple[ForecastPoint, ...]
    """`crowd, model, tasks, labels_per_task, accuracy, low, high` for each size that was simulated."""
    stopping: tuple[StoppingPoint, ...]
    """By crowd and `threshold`: the mean `labels_per_task`, the share `accepted` and its `accepted_accuracy`.

    On all tasks, `accuracy` is before the experts and `overall` is after them.
    """
    crowds: Mapping[str, PlannedCrowd]
    """What each pilot showed."""
    target_accuracy: float | None
    ways: tuple[Way, ...]
    """With a target, each crowd and method at its cheapest, for the smallest number of tasks."""
    basis: str
    """`gold`, `experts` or `labels`."""
    independent: bool
    seed: int
    doubts: tuple[str, ...]
    """Reasons to distrust the whole forecast, in words."""
    commonest: tuple[str, float]
    """That class and its prevalence, which is the accuracy to be had with no labels at all."""
    expert_cost: float
    """Of one verdict, in labels of the dearest crowd."""
    inputs: Mapping[str, tuple[str, ...]]
    """By crowd, the words of a command that reads its pilot and the truth. From Python, they are placeholders."""

    @property
    def sizes(self) -> list[int]:
        """The numbers of tasks, the smallest first."""
        return sorted({point.tasks for point in self.curves})

    @property
    def priced(self) -> bool:
        return any(crowd.cost is not None for crowd in self.crowds.values())

    @property
    def cheapest(self) -> Way | None:
        """The cheapest of `ways` that reaches the target, or None."""
        return cheapest(self.ways)

    @property
    def cheapest_rule(self) -> Way | None:
        return cheapest([way for way in self.ways if way.options])

    @property
    def command(self) -> str | None:
        """Makes the cheapest stopping rule that reaches the target."""
        if (way := self.cheapest_rule) is None:
            return None
        return shlex.join(["smallcrowd", "fit", *self.inputs[way.crowd], *way.options, "-o", "rule.npz"])

    @property
    def fixed_way(self) -> Way | ForecastPoint:
        """With as many labels for every task: the cheapest way to the target, or else the most accurate forecast."""
        fixed = [way for way in self.ways if not way.options]
        every: Sequence[Way | ForecastPoint] = fixed or self.curves
        return cheapest(fixed) or max(every, key=lambda way: way.accuracy)

    def to_dict(self) -> dict[str, Any]:
        best = self.cheapest and asdict(self.cheapest)
        return asdict(self) | {"cheapest": best, "command": self.command, "findings": self.findings()}

    def _display(self) -> Iterator[Part]:
        yield from self.findings()
        if self.ways:
            yield self.ways_table()
        yield from (self.forecast_tables(name)[0] for name in self.crowds)

    def findings(self, with_command: bool = True) -> list[str]:
        """The result in plain sentences."""
        return paragraphs("plan.txt", result=self, with_command=with_command, cheapest=cheapest, most_tried=FAR[-1])

    def points(self, crowd: str, n_tasks: int) -> list[ForecastPoint]:
        return [point for point in self.curves if (point.crowd, point.tasks) == (crowd, n_tasks)]

    def limit(self, crowd: str) -> str:
        """Where majority vote is heading, in words."""
        ceiling = self.crowds[crowd].ceiling
        votes = [point.accuracy for point in self.curves if (point.crowd, point.model) == (crowd, "majority")]
        if ceiling < max(votes) - 0.02:
            return f"Endless labels would lower the vote to about {ceiling:.0%}, by entrenching its mistakes."
        return f"With no end to the labels, the vote levels off near {ceiling:.0%}."

    def forecast_tables(self, crowd: str) -> list[TextTable]:
        tables = []
        for size in self.sizes:
            points = self.points(crowd, size)
            rows: dict[int, list[str]] = {}
            for point in points:
                row = rows.setdefault(point.labels_per_task, [str(point.labels_per_task)])
                row.append(span(point.accuracy, point.low, point.high, ".1%"))
            header = ("Labels", *dict.fromkeys(point.model for point in points))
            tables.append(TextTable(f"{crowd}: simulated accuracy on {size:,} tasks", header, list(rows.values()), 0))
        return [*tables, self._stopping_table(crowd)] if self.stopping else tables

    def _stopping_table(self, crowd: str) -> TextTable:
        points = [point for point in self.stopping if point.crowd == crowd and point.threshold in _SHOWN_THRESHOLDS]
        rows = [
            (
                f"{point.threshold:g}",
                f"{point.labels_per_task:.1f}",
                span(point.overall, point.overall_low, point.overall_high, ".1%"),
                f"{1 - point.accepted:.0%}",
                percent(point.accepted_accuracy, 1),
            )
            for point in points
        ]
        header = ("Threshold", "Labels", "Right, with experts", "To experts", "Right, of accepted")
        return TextTable(f"{crowd}: the stopping rule, with at most {points[0].max_labels} labels", header, rows, 0)

    def ways_table(self) -> TextTable:
        ways = sorted(self.ways, key=lambda way: (0, way.cost_per_task) if way.reached else (1, -way.accuracy))
        rows = [
            (
                way.crowd,
                way.model if way.threshold is None else f"{way.model} at {way.threshold:g}",
                f"{round(way.labels_per_task, 1):g}" if way.reached else "falls short",
                f"{way.expert:.0%}" if way.options else "-",
                *[money(way.cost_per_task) if way.reached else "-"] * self.priced,
                way.forecast() if way.reached else f"{way.accuracy:.1%} at best",
            )
            for way in ways
        ]
        header = ("Crowd", "Method", "Labels per task", "To experts", *["Cost per task"] * self.priced, "Accuracy")
        return TextTable("Ways to reach the target, the cheapest first", header, rows, 2)


@lists_sides
def plan(
    crowds: Any,
    gold: Any = None,
    *,
    labels_per_task: int | Iterable[int] = LABELS_PER_TASK,
    tasks: int | Iterable[int] = TASKS,
    models: str | Estimator | Iterable[str | Estimator] = MODELS,
    target_accuracy: float | None = None,
    cost: float | Sequence[float] | Mapping[str, float] | None = None,
    expert_cost: float = Policy.expert_cost,
    independent: bool = False,
    stopping: bool = True,
    seed: int = 0,
    **sides: Unpack[Sides],
) -> Plan:
    """Forecasts, from a pilot, how accurate each crowd will be at each number of labels per task.

    Args:
        crowds: the pilot: one crowd's labels, a mapping from name to labels, or a list with a file for each crowd.
        gold, reference: the pilot's known classes, or experts' labels of it. With neither, the forecast is least sure.
        labels_per_task, tasks: the sizes to simulate.
        models: those to fit beside majority vote. Among many classes, the default is the default model alone.
        target_accuracy: look for the cheapest way to get this share of all tasks right.
        cost: of one label: the same for all, a list in the crowds' order, or a mapping by name.
        expert_cost: of one verdict, in labels, as for `fit_rule`. With several crowds, in those of the dearest.
        independent: take labels to be independent given the class, as the paper does, instead of modelling difficulty.
        stopping: also forecast the stopping rule.
        task_prior, worker_groups, predictions, embeddings, taxonomy, ordinal, off_scale: as for `aggregate`. Each
            simulated task gets the prior of a pilot task of its class.
    """
    inputs = Inputs.among(locals() | {"tasks": None})
    counts, sizes = _sizes("labels_per_task", labels_per_task, 1, MOST_LABELS), _sizes("tasks", tasks, 10, 10**8)
    target = None if target_accuracy is None else checks.share("target_accuracy", target_accuracy)
    seed, estimators = checks.whole("The seed", seed, least=0), _models(models)
    labels = named_crowds(crowds, inputs.taxonomy)
    costs, expert_cost = _costs(cost, list(labels)), checks.number("expert_cost", expert_cost, 1)
    if costs and target is None:
        warn("The cost is used only to find the cheapest way to a target. Add --target-accuracy.")
    found = study(labels, inputs, independent, DRAWS, seed)
    basis, pilots = found.basis, found.pilots
    if models is MODELS and len(next(iter(pilots.values())).support) > MANY_CLASSES:
        estimators = [each for each in estimators if traits_of(each).many_classes]
    curves: list[ForecastPoint] = []
    stopped: list[StoppingPoint] = []
    ways: list[Way] = []
    planned = {}
    n_steps = sum(Forecaster.effort(size, counts[-1])[1] for size in sizes) + 1
    with steps("Simulating crowds", n_steps * len(pilots)) as advance:
        for name, pilot in pilots.items():
            forecaster = Forecaster(name, pilot, seed, basis != "labels")
            by_size = [forecaster.curves(estimators, size, counts, advance) for size in sizes]
            planner = RulePlanner(name, costs, expert_cost, max(counts[-1], Policy.max_labels), seed)
            stops = forecaster.stopping(sizes[0], planner.policy) if stopping else []
            ceiling = forecaster.ceiling()
            if target is not None and not found.guessing:
                ways += find_ways(forecaster, estimators, by_size[0], ceiling, target, planner.label_cost)
                checkable = stopping and basis != "labels" and not pilot.is_reference
                rule = planner.with_promise(labels[name], inputs, target) if checkable else None
                ways += filter(None, [rule or planner.at_threshold(stops, target)])
            curves += [point for points in by_size for point in points]
            stopped += stops
            planned[name] = _describe(pilot, ceiling, costs.get(name))
            advance()
    shares = pilot.draws[0].prevalence
    commonest = pilot.problem.labels.classes.text[shares.argmax()], float(shares.max())
    forecasts = tuple(curves), tuple(stopped), planned, target, tuple(ways)
    given = (name for name, value in vars(inputs).items() if is_given(value))
    words = [each for name in given for each in (f"--{name.replace('_', '-')}", _PLACEHOLDERS.get(name, name.upper()))]
    commands = dict.fromkeys(labels, ("LABELS", *filter(None, words)))
    doubts = tuple(paragraphs("doubts.txt", study=found, crowds=planned))
    return Plan(*forecasts, basis, independent, seed, doubts, commonest, expert_cost, commands)


def _describe(pilot: Pilot, ceiling: float, cost: float | None) -> PlannedCrowd:
    labels = pilot.problem.labels.compact()
    correlation = pilot.crowd(0, np.random.default_rng(0)).correlation
    assumed = not pilot.independent and not pilot.measures_difficulty
    prevalence, support = pilot.draws[0].prevalence, pilot.support
    scarce = (support < 0.5) | ((support < FEW_TASKS) & (MOST_WEIGHT * support / support.sum() < prevalence))
    unmet = tuple(labels.classes.take(scarce & (prevalence > 0.01)).text)
    head = labels.describe(), len(pilot.problem.gold.tasks), len(labels.workers)
    single = float(prevalence @ pilot.draws[0].confusion[:, 0])
    return PlannedCrowd(*head, correlation, assumed, pilot.is_reference, unmet, ceiling, cost, single)


def _sizes(name: str, given: Any, least: int, most: int) -> list[int]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"{name} is empty. Give at least one number.")
    return sorted({checks.whole(name, value, least, most) for value in values})


def _models(models: Any) -> list[Estimator]:
    made = map(make_model, [models] if isinstance(models, str | Estimator) else models)
    return list({traits_of(model).name: model for model in made if traits_of(model).name != "majority"}.values())


def _costs(cost: Any, names: list[str]) -> dict[str, float]:
    if cost is None:
        return {}
    if hasattr(cost, "items"):
        # A pandas Series is no Mapping, and taken as a list its names would be ignored.
        cost = {str(name): value for name, value in cost.items()}
    else:
        values = list(cost) if isinstance(cost, Iterable) and not isinstance(cost, str) else [cost]
        if len(values) not in (1, len(names)):
            raise InputError(
                f"There are {len(values)} costs for {count(len(names), 'crowd')} ({some(names)}). "
                "Give one for all, or one for each."
            )
        cost = dict(zip(names, values * len(names), strict=False))
    if unknown := [name for name in cost if name not in names]:
        raise InputError(
            f"A cost is given for {unknown[0]!r}, but the crowds are {some(names)}.{suggest(unknown[0], names)}"
        )
    if missing := [name for name in names if name not in cost]:
        raise InputError(f"The crowd {missing[0]!r} has no cost. Give one for every crowd; 0 if its labels are free.")
    return {name: checks.number(f"The cost of {name!r}", cost[name]) for name in names}
