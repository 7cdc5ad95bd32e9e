"""The plots in the reports of `agreement`, `compare`, `plan` and `prevalence`."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.quality.agreement import Agreement
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.compare.comparison import Comparison
from smallcrowd.quality.plan.planning import Plan
from smallcrowd.quality.prevalence import Prevalence
from smallcrowd.report import canvas, plots
from smallcrowd.report.canvas import Page, Plots

_MOST_CHARTS, _MOST_GROUPS = 12, 40


def agreement_page(result: Agreement) -> Page:
    shown = [result.classes[code] for code in plots.commonest([each.n_labels for each in result.classes])]
    shown.sort(key=lambda each: 2 if each.kappa.value is None else -each.kappa.value)
    names, few = [each.label for each in shown], [each.few_tasks for each in shown]
    agreeing = [(each.agreement.value, each.agreement.low, each.agreement.high) for each in shown]
    kappas = [(each.kappa.value, each.kappa.low, each.kappa.high) for each in shown]
    drawn: Plots = {
        "agreement": partial(plots.intervals, names, agreeing, "Another worker agrees", hollow=few),
        "kappa": partial(plots.intervals, names, kappas, "Kappa", percent=False, hollow=few),
    }
    return Page("agreement.html", {} if result.nominal_alpha.value is None else drawn)


def comparison_page(result: Comparison) -> Page:
    everyone = dict(result.rated("experts"))
    accuracy = [(crowd.accuracy, crowd.low, crowd.high) for crowd in everyone.values()]
    shown = [code for code in plots.commonest(result.prevalence) if not result.reference.is_group[code]]
    shares = np.column_stack([result.prevalence, result.prevalence_low, result.prevalence_high])[shown]
    drawn: Plots = {
        "accuracy": partial(plots.intervals, [*everyone], accuracy, "Labels that are right"),
        "prevalence": partial(plots.intervals, [result.classes[at] for at in shown], shares, "Share of tasks"),
    }
    for name, crowd in everyone.items():
        key = "reference" if crowd is result.reference else f"confusion:{name}"
        drawn[key] = partial(plots.heat_map, crowd.classes, crowd.confusion, crowd.tasks, crowd.few_tasks)
    rough = any(crowd.few_tasks.any() for crowd in everyone.values())
    return Page("comparison.html", drawn, {"everyone": everyone, "rough": rough})


def plan_page(result: Plan) -> Page:
    smallest, *larger = result.sizes
    drawn: Plots = {}
    for name in result.crowds:
        drawn[f"curves:{name}"] = partial(_plan_curves, result, name, smallest)
        drawn |= {f"curves:{name}:{size}": partial(_plan_curves, result, name, size) for size in larger}
    return Page("plan.html", drawn)


def _plan_curves(result: Plan, crowd: str, size: int) -> Figure:
    rows: dict[str, list[tuple[float, ...]]] = {}
    for point in result.points(crowd, size):
        name = "majority vote" if point.model == "majority" else point.model
        rows.setdefault(name, []).append((point.labels_per_task, point.accuracy, point.low, point.high))
    lines = [plots.Line.through(name, points) for name, points in rows.items()]
    stops = [each for each in result.stopping if each.crowd == crowd and each.labels_per_task <= lines[0].x.max()]
    if size == result.sizes[0] and stops:
        spent, right = np.array([(each.labels_per_task, each.accuracy) for each in stops]).T
        rising = slice(right.argmax() + 1)  # Stricter rules give up sooner.
        lines.append(plots.Line("stopping rule", spent[rising], right[rising], marked=False))
    # One scale for all crowds, so that they can be compared by eye.
    ends = [end for point in result.curves for end in (point.low, point.high, result.target_accuracy or point.high)]
    scale = min(ends) - 0.02, max([*ends, *(each.accuracy for each in result.stopping)]) + 0.02
    return plots.curves(lines, "Labels per task", "Tasks right", target=result.target_accuracy, y_range=scale)


def prevalence_page(result: Prevalence) -> Page:
    names, classes = result.classes.text, plots.commonest(result.n_tasks @ result.share)
    estimates, corrected = np.stack([result.share, result.low, result.high], axis=-1), bool(result.n_gold.any())

    def draw(rows: list[str], cells: Any, hollow: Any = None) -> Figure:
        figure = plots.intervals(rows, estimates[cells], "Share of the tasks", hollow=hollow)
        axes, counted = figure.axes[0], result.counted[cells]
        if corrected:
            axes.scatter(counted, range(len(rows)), 26, canvas.ORANGE, marker="x", linewidths=1.2, clip_on=False)
        axes.set_xlim(0, min(1.1 * max(counted.max(), np.nanmax(estimates[cells])), 1))
        return figure

    groups = np.sort(np.argsort(-result.n_tasks, kind="stable")[:_MOST_GROUPS])
    few = corrected & (result.n_gold < np.minimum(FEW_TASKS, result.n_tasks))[groups]
    drawn: Plots = {"prevalence": partial(draw, [names[code] for code in classes], (0, classes))}
    if result.groups:
        rows = [result.group_names()[code] for code in groups]
        drawn = {names[code]: partial(draw, rows, (groups, code), few) for code in classes[:_MOST_CHARTS]}
    return Page("prevalence.html", drawn, {"corrected": corrected, "few": few})
