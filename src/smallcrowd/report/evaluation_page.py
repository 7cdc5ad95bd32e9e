"""The report of `evaluate`: Figures 3 to 5 of Siddharthan et al. 2016 on the user's labels, and calibration."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from smallcrowd.data.display import TextTable
from smallcrowd.data.errors import count
from smallcrowd.quality.evaluate.result import Curve, Evaluation, Matrix, Result
from smallcrowd.quality.plan.advice import method
from smallcrowd.quality.tables import by_class
from smallcrowd.quality.wording import listed, percent, quoted, span
from smallcrowd.report import plots
from smallcrowd.report.page import Chart, Page, Section, heat_map_caption
from smallcrowd.stopping.dominance import coverage

_FEW = 10
"""Tasks in a row of a heat map, or guesses in a bin, below which the figure is mostly noise."""


def reliability_chart(lines: Sequence[plots.Line]) -> Chart:
    caption = "Points on the dashed line were right as often as stated. Points below it were too confident."
    return Chart("reliability", "Can the probabilities be believed?", caption, partial(plots.reliability, lines))


def tradeoff_chart(curves: Sequence[Curve], target: float | None = None) -> Chart:
    lines = []
    for curve in curves:
        points = [(each.accepted, each.accuracy or 0.0) for each in curve.tradeoff[1:] if each.accepted >= 0.05]
        points = points or [(1.0, curve.tradeoff[0].accuracy or 0.0)]
        lines.append(plots.Line.through(curve.model, points, marked=False))
    draw = partial(plots.curves, lines, "Tasks accepted", "Accepted tasks that are right", percent="xy", target=target)
    caption = "A stricter threshold accepts fewer tasks, and gets more of them right. Higher is better."
    return Chart("tradeoff", "Accuracy against the share accepted", caption, draw)


def evaluation_page(result: Evaluation) -> Page:
    settings, main, counted = result.settings, _main(result), coverage(result.settings["dominant_class"])
    effort = [
        plots.Line.through(curve.model, [(each.labels_per_task, each.accuracy or 0.0) for each in points], marked=False)
        for curve in result.curves
        if (points := [each for each in curve.tradeoff[1:] if each.accepted >= 0.05])
    ]
    believed = [
        plots.Line.through(curve.model, bins)
        for curve in result.curves
        if (bins := [(each.probability, each.accuracy) for each in curve.reliability if each.n >= _FEW])
    ]
    charts = [
        tradeoff_chart(result.curves, settings["target_accuracy"]),
        Chart(
            "labels",
            "Accuracy against labels used",
            "The same thresholds, by what they cost. A model that always takes every label is an upright line.",
            partial(
                plots.curves,
                effort,
                "Labels per task",
                "Accepted tasks that are right",
                target=settings["target_accuracy"],
            ),
        ),
        reliability_chart(believed),
        *_sweep_charts(result),
    ]
    overall = [_results_table("With all classes", result.results)]
    if result.usable_results:
        overall.append(_results_table(f"Without {listed([*map(quoted, settings['unusable'])])}", result.usable_results))
    ranked = sorted(main.classes, key=lambda each: -each.n_tasks)
    ranked = [each for each in ranked if each.n_tasks or each.precision is not None]
    rows = [
        (str(each.label), f"{each.n_tasks:,}", f"{each.n_accepted:,}", percent(each.recall), percent(each.precision))
        for each in ranked
    ]
    classes = TextTable(_name(main), ("Class", "Tasks", "Accepted", "Recall", "Precision"), rows)
    figures = [
        (percent(main.accuracy), f"of accepted tasks are right{counted}"),
        (f"{main.accepted:.0%}", "of tasks are accepted"),
        (f"{main.labels_per_task:.1f}", f"labels per task, of {result.labels_available:.1f} available"),
        (f"{result.label_accuracy:.0%}", "of single labels are right"),
    ]
    return Page(
        "How accurate is the consensus, and at what cost?",
        f"{count(result.n_tested, 'task')} tested against gold, in {count(len(result.classes), 'class', 'classes')}",
        figures[main.accuracy is None :],
        _findings(result, main),
        [
            Section(
                "Models and rules",
                f"Each task was decided by a rule that had never seen it. Accuracy is of accepted tasks{counted}.",
                tables=overall,
            ),
            Section("What a stricter rule buys", "", charts),
            Section("Mistakes before and after", heat_map_caption(len(result.classes)), _heat_maps(result, main)),
            Section(
                "Class by class",
                "Recall is the share of a class's accepted tasks that got that class. Precision is the share of tasks "
                "accepted as a class that belong to it.",
                tables=[by_class(classes, [each.n_tasks for each in ranked])],
            ),
        ],
        f"Following Siddharthan et al. (2016), gold tasks with {count(settings['full_crowd'], 'label')} or more were "
        f"tested in {settings['folds']}-fold cross-validation, and all other tasks only trained. Labels were replayed "
        "in their own order. A rule with a target was certified on each fold's training tasks alone. Intervals are "
        "Wilson's, at 95%. The curves use thresholds seen in hindsight, so they compare models and promise nothing.",
        {
            name.replace("_", " "): ", ".join(map(str, value)) or None if isinstance(value, list) else value
            for name, value in settings.items()
        },
    )


def _main(result: Evaluation) -> Result:
    """The last rule with a promise, which by default is the default model's. It is never chosen by its accuracy."""
    return max(reversed(result.results), key=lambda each: (each.accepted > 0, each.rule.startswith("target")))


def _name(result: Result) -> str:
    return f"{result.model}, {result.rule}"


def _accuracy(result: Result, form: str = ".1%") -> str:
    if result.accuracy is None or result.low is None or result.high is None:
        return "-"
    return span(result.accuracy, result.low, result.high, form)


def _findings(result: Evaluation, main: Result) -> list[str]:
    target, said = result.settings["target_accuracy"], []
    promises = [each for each in result.results if each.rule.startswith("target")]
    if promises and not any(each.accepted for each in promises):
        said.append(
            f"An accuracy of {100 * target:g}% could not be promised from this gold, so that rule accepts nothing."
        )
    if main.accepted:
        aim = f"Asked for {100 * target:g}% accuracy" if main in promises else f"At {main.rule}, which promises nothing"
        said.append(
            f"{aim}, {method(main.model)} accepted {main.accepted:.0%} of the tasks, and "
            f"{_accuracy(main, '.0%')} of those were right{coverage(result.settings['dominant_class'])}. "
            f"It used {main.labels_per_task:.1f} labels per task, of the {result.labels_available:.1f} available."
            + f" The other {1 - main.accepted:.0%} would go to an expert, or need more labels."
            * (main.accepted < 0.995)
        )
    said.append(f"A single label is right {result.label_accuracy:.0%} of the time.")
    for vote in (each for each in result.results if each.model == "majority" and each is not main and each.accepted):
        said[-1] += (
            f" Majority vote over all the labels accepts {vote.accepted:.0%} of tasks, "
            f"and gets {percent(vote.accuracy)} of them right."
        )
    if len(result.curves) > 1:
        best, *_, worst = sorted(result.curves, key=lambda curve: curve.calibration_error)
        said.append(
            f"The probabilities of {method(best.model)} are the most believable, off by "
            f"{100 * best.calibration_error:.1f} points on average. Those of {method(worst.model)} are off by "
            f"{100 * worst.calibration_error:.1f}."
        )
    weak = min(
        (each for each in main.classes if each.n_accepted >= _FEW), key=lambda each: each.recall or 0.0, default=None
    )
    if weak is not None and (weak.recall or 0.0) < target:
        said.append(
            f"Accuracy is an average, and some classes fare worse: of {weak.n_accepted:,} accepted tasks that were "
            f"really {quoted(weak.label)}, {percent(weak.recall)} were right."
        )
    return said


def _results_table(title: str, results: Sequence[Result]) -> TextTable:
    rows = [(_name(each), _accuracy(each), f"{each.accepted:.0%}", f"{each.labels_per_task:.1f}") for each in results]
    return TextTable(title, ("Model and rule", "Right, of accepted", "Accepted", "Labels per task"), rows)


def _sweep_charts(result: Evaluation) -> list[Chart]:
    charts = []
    for wanted in sorted({point.accuracy for point in result.sweep}):
        rows: dict[str, list[tuple[float, float]]] = {}
        for point in (point for point in result.sweep if point.accuracy == wanted):
            rows.setdefault(point.model, []).append((point.label_accuracy, point.accepted))
        lines = [plots.Line.through(model, points, marked=False) for model, points in rows.items()]
        axes = "Single labels that are right", "Tasks accepted"
        draw = partial(plots.curves, lines, *axes, percent="xy", upright=(result.label_accuracy, "this crowd"))
        caption = "Simulated by spoiling or correcting labels at random."
        charts.append(Chart(f"sweep:{wanted:g}", f"A better or worse crowd, at {wanted:.0%} accuracy", caption, draw))
    return charts


def _heat_maps(result: Evaluation, main: Result) -> list[Chart]:
    order = np.sum(result.label_confusion, axis=1)

    def chart(name: str, title: str, caption: str, matrix: Matrix, given: str) -> Chart:
        counts = np.array(matrix)
        sizes = counts.sum(axis=1)
        few = (sizes < _FEW) & (sizes > 0)
        rates, classes = counts / np.maximum(sizes, 1)[:, None], [*map(str, result.matrix_classes)]
        caption += f" A row marked * rests on fewer than {_FEW}." * bool(few.any())
        return Chart(name, title, caption, partial(plots.heat_map, classes, rates, order, few, given))

    charts = [
        chart(
            "confusion",
            "Before: single labels",
            "All labels of the tested tasks.",
            result.label_confusion,
            "Label given",
        )
    ]
    if main.accepted:
        caption = f"{_name(main)}."
        charts.append(chart("accepted", "After: accepted tasks", caption, main.confusion, "Class accepted"))
    strict = [each for each in result.results if each.strict_confusion and np.any(each.strict_confusion)]
    for each in strict[-1:]:
        share = np.sum(each.strict_confusion or 0) / result.n_tested
        caption = f"{each.model} at odds of 9,999, which accepts {share:.0%} of tasks."
        charts.append(
            chart("strict", "After: with a far stricter rule", caption, each.strict_confusion or (), "Class accepted")
        )
    return charts
