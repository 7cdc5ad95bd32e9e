"""An evaluation as tables for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from smallcrowd.data import TextTable
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.quality.evaluate.result import Curve, Evaluation, Result, classes_met, results_table
from smallcrowd.quality.wording import by_class, percent

_ACCURACIES = (0.8, 0.85, 0.9, 0.95, 0.99)


def main_rows(evaluation: Evaluation) -> list[dict[str, Any]]:
    columns = ("model", "rule", "accuracy", "low", "high", "accepted", "labels_per_task")
    return [
        {"classes": scope} | {name: getattr(result, name) for name in columns}
        for scope, results in (("all", evaluation.results), ("usable", evaluation.usable_results))
        for result in results
    ]


def sections(evaluation: Evaluation) -> Iterator[TextTable | str]:
    yield evaluation.describe()
    yield _by_class("Recall and precision (%) among accepted tasks", evaluation.results)
    if evaluation.usable_results:
        yield _by_class("The same without the unusable classes", evaluation.usable_results)
    yield _mistakes(evaluation)
    yield _orders(evaluation.results)
    yield _tradeoff(evaluation.curves)
    if evaluation.sweep:
        yield _sweep(evaluation)
    yield _reliability(evaluation.curves)
    if evaluation.usable_results:
        yield results_table("Results without the unusable classes", evaluation.usable_results)
    yield results_table("Results", evaluation.results)
    for result in evaluation.results:
        if result.promises and result.accepted < 0.005:
            yield f"{result.model} could not certify the target on this gold. smallcrowd fit says what it can promise."


def _headings(models: Sequence[Result | Curve]) -> list[str]:
    return [each.model.replace("-", "-\n") for each in models]


def _first_rules(results: Sequence[Result]) -> list[Result]:
    """One rule for each model, so that a table fits the terminal: the first that accepted anything."""
    chosen: dict[str, Result] = {}
    for result in results:
        if result.model not in chosen or not chosen[result.model].accepted:
            chosen[result.model] = result
    return list(chosen.values())


def _by_class(title: str, results: Sequence[Result]) -> TextTable:
    shown = _first_rules(results)
    met = classes_met(shown)
    rows = [[str(each.label), f"{each.n_tasks:,}"] for each in met]
    for result in shown:
        # A result lists only those groups of a taxonomy that it accepted.
        own = {each.label: (each.recall, each.precision) for each in result.classes}
        for row, each in zip(rows, met, strict=True):
            row.append(" ".join(f"{percent(share).rstrip('%'):>3}" for share in own.get(each.label, (None, None))))
    return by_class(TextTable(title, ["class", "tasks", *_headings(shown)], rows), [each.n_tasks for each in met])


def _mistakes(evaluation: Evaluation) -> TextTable:
    shown, before = _first_rules(evaluation.results), np.array(evaluation.label_confusion)
    matrices = [before, *(np.array(each.confusion) for each in shown)]
    rates = [counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) for counts in matrices]
    wrong = before * (1 - np.eye(len(before)))
    wrong[:, MANY_CLASSES:] = 0  # The other classes together are no one mistake.
    worst = [divmod(int(place), len(before)) for place in np.argsort(-wrong, axis=None, kind="stable")[:8]]
    names = evaluation.matrix_classes
    worst = [pair for pair in worst if wrong[pair]]
    rows = [[f"{names[true]} as {names[said]}", *(percent(each[true, said]) for each in rates)] for true, said in worst]
    header = ["mistake", "single\nlabels", *_headings(shown)]
    return TextTable("The commonest mistakes before and after consensus, as a share of the class", header, rows)


def _orders(results: Sequence[Result]) -> TextTable:
    def span(result: Result, name: str, form: str) -> str:
        values = [value for each in result.orders if (value := getattr(each, name)) is not None]
        return f"{min(values):{form}} to {max(values):{form}}" if values else "-"

    forms = {"accuracy": ".0%", "accepted": ".0%", "labels_per_task": ".1f"}
    rows = [[each.model, each.rule, *(span(each, *form) for form in forms.items())] for each in results]
    return TextTable("Ten shuffled orders of the labels", ["model", "rule", "accuracy", "accepted", "labels"], rows, 2)


def _tradeoff(curves: Sequence[Curve]) -> TextTable:
    def best(curve: Curve, accuracy: float) -> str:
        points = [point for point in curve.tradeoff if (point.accuracy or 0) >= accuracy]
        top = max(points, key=lambda point: (round(point.accepted, 2), -point.labels_per_task), default=None)
        return "-" if top is None else f"{top.accepted:.0%} ({top.labels_per_task:.1f})"

    rows = [[percent(accuracy), *(best(curve, accuracy) for curve in curves)] for accuracy in _ACCURACIES]
    title = "Share accepted (and labels a task) at each accuracy, with the threshold chosen in hindsight"
    return TextTable(title, ["accuracy", *_headings(curves)], rows)


def _sweep(evaluation: Evaluation) -> TextTable:
    target, rows = evaluation.settings["target_accuracy"], dict[float, list[str]]()
    for point in evaluation.sweep:
        if point.accuracy == target and round(point.change * 20) % 2 == 0:
            start = [f"{point.change:+.0%}" if point.change else "none", percent(point.label_accuracy)]
            rows.setdefault(point.change, start).append(percent(point.accepted))
    title = f"Share accepted at {target:.0%} accuracy with a simulated worse or better crowd"
    header = ["change", "labels\nright", *_headings(evaluation.curves)]
    return TextTable(title, header, list(rows.values()))


def _reliability(curves: Sequence[Curve]) -> TextTable:
    def by_tenth(curve: Curve) -> dict[int, float]:
        # The mean of many votes of 0.8 can come out a hair below it.
        return {min(int(each.probability * 10 + 1e-9), 9): each.accuracy for each in curve.reliability if each.n >= 10}

    shown = [*map(by_tenth, curves)]
    rows = [
        [f"{tenth / 10:.1f} to {(tenth + 1) / 10:.1f}", *(percent(bins.get(tenth)) for bins in shown)]
        for tenth in sorted({tenth for bins in shown for tenth in bins})
    ]
    rows.append(["mean error", *(f"{curve.calibration_error:.3f}" for curve in curves)])
    header = ["probability", *_headings(curves)]
    return TextTable("Reliability: how often the best guess is right, by its stated probability", header, rows)
