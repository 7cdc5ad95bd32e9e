"""The plots in the report of `evaluate`: Figures 3 to 5 of Siddharthan et al. 2016, and calibration."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.quality.evaluate.result import Curve, Evaluation, Matrix, Point, classes_met, results_table
from smallcrowd.report import plots
from smallcrowd.report.canvas import Page, Plots

_FEW = 10
"""Tasks in a row of a heat map, or guesses in a bin, below which the figure is mostly noise."""
_RIGHT = "Accepted tasks that are right"


def evaluation_page(result: Evaluation) -> Page:
    # The last rule with a promise, which by default is the default model's. It is never chosen by its accuracy.
    main = max(reversed(result.results), key=lambda each: (each.accepted > 0, each.promises))
    strict = next((each for each in reversed(result.results) if np.any(each.strict_confusion or 0)), None)
    target = result.settings["target_accuracy"]
    effort = [
        plots.Line.through(curve.model, [(each.labels_per_task, each.accuracy or 0.0) for each in points], marked=False)
        for curve in result.curves
        if (points := _worth_drawing(curve))
    ]
    believed = [
        plots.Line.through(curve.model, bins)
        for curve in result.curves
        if (bins := [(each.probability, each.accuracy) for each in curve.reliability if each.n >= _FEW])
    ]
    drawn: Plots = {
        "tradeoff": partial(tradeoff_plot, result.curves, target),
        "labels": partial(plots.curves, effort, "Labels per task", _RIGHT, target=target),
        "reliability": partial(plots.reliability, believed),
    }
    swept = sorted({point.accuracy for point in result.sweep})
    drawn |= {f"sweep:{wanted:g}": partial(_sweep_plot, result, wanted) for wanted in swept}
    drawn["confusion"] = partial(_heat_map, result, result.label_confusion, "Label given")
    if main.accepted:
        drawn["accepted"] = partial(_heat_map, result, main.confusion, "Class accepted")
    if strict:
        drawn["strict"] = partial(_heat_map, result, strict.strict_confusion or (), "Class accepted")
    values = {"main": main, "strict": strict, "swept": swept, "classes": classes_met([main]), "FEW": _FEW}
    return Page("evaluation.html", drawn, values | {"results_table": results_table})


def _worth_drawing(curve: Curve) -> list[Point]:
    return [each for each in curve.tradeoff[1:] if each.accepted >= 0.05]


def tradeoff_plot(curves: Sequence[Curve], target: float | None = None) -> Figure:
    lines = []
    for curve in curves:
        points = [(each.accepted, each.accuracy or 0.0) for each in _worth_drawing(curve) or curve.tradeoff[:1]]
        lines.append(plots.Line.through(curve.model, points, marked=False))
    return plots.curves(lines, "Tasks accepted", _RIGHT, percent="xy", target=target)


def _sweep_plot(result: Evaluation, wanted: float) -> Figure:
    rows: dict[str, list[tuple[float, float]]] = {}
    for point in result.sweep:
        if point.accuracy == wanted:
            rows.setdefault(point.model, []).append((point.label_accuracy, point.accepted))
    lines = [plots.Line.through(model, points, marked=False) for model, points in rows.items()]
    mark = result.label_accuracy, "this crowd"
    return plots.curves(lines, "Single labels that are right", "Tasks accepted", percent="xy", upright=mark)


def _heat_map(result: Evaluation, matrix: Matrix, given: str) -> Figure:
    sizes, order = np.sum(matrix, axis=1), np.sum(result.label_confusion, axis=1)
    rates = np.array(matrix) / np.maximum(sizes, 1)[:, None]
    return plots.heat_map([*map(str, result.matrix_classes)], rates, order, (sizes < _FEW) & (sizes > 0), given)
