"""Results as tables of text, the same on the terminal and in reports."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.quality.wording import inline, money, percent, span

if TYPE_CHECKING:
    from smallcrowd.quality.agreement import Agreement
    from smallcrowd.quality.compare.comparison import Comparison, CrowdRates
    from smallcrowd.quality.plan.planning import Plan

_SHOWN_THRESHOLDS = (0.6, 0.8, 0.9, 0.95, 0.99)
_SHOWN_CLASSES = 30


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_names: int = 1
    """The number of columns, from the left, that hold words."""


def by_class(table: TextTable, sizes: Sequence[float]) -> TextTable:
    """A table with a row for each class, cut down to the largest of `sizes` where the classes are many."""
    if len(sizes) <= MANY_CLASSES:
        return table
    shown = sorted(range(len(sizes)), key=lambda place: -sizes[place])[:_SHOWN_CLASSES]
    title = f"{table.title} (the {_SHOWN_CLASSES} commonest of {len(sizes):,})"
    return table._replace(title=title, rows=[table.rows[place] for place in shown])


def agreement_tables(result: "Agreement") -> tuple[TextTable, TextTable]:
    overall = [
        ("All labels of a task agree", result.full_agreement.text(".1%")),
        ("Two labels of a task agree", result.pair_agreement.text(".1%")),
        (f"Fleiss's kappa{f' ({result.reading})' if result.reading else ''}", result.fleiss_kappa.text(".3f")),
        ("Krippendorff's alpha, nominal", result.nominal_alpha.text(".3f")),
        *[("Krippendorff's alpha, ordinal", result.krippendorff_alpha.text(".3f"))] * result.ordinal,
    ]
    rows = [
        (each.label, f"{each.n_tasks:,}{' (few)' * each.few_tasks}", each.agreement.text(".0%"), each.kappa.text())
        for each in result.classes
    ]
    classes = TextTable("Agreement by class", ("Class", "Tasks", "Another worker agrees", "Kappa"), rows)
    sizes = [each.n_labels for each in result.classes]
    return TextTable("Agreement", ("Measure", "Value (95% interval)"), overall), by_class(classes, sizes)


def prevalence_table(result: "Comparison") -> TextTable:
    shares = zip(result.classes, result.prevalence, result.prevalence_low, result.prevalence_high, strict=True)
    rows = [(name, span(share, low, high, ".1%")) for name, share, low, high in shares]
    table = TextTable("Prevalence, by the experts' consensus", ("Class", "Share of tasks (95% interval)"), rows)
    return by_class(table, result.prevalence.tolist())


def rates_table(name: str, crowd: "CrowdRates") -> TextTable:
    def rate(true: int, given: int) -> str:
        return span(crowd.confusion[true, given], crowd.confusion_low[true, given], crowd.confusion_high[true, given])

    mistakes, rows = dict(crowd.mistakes()), []
    for true, (label, seen, few) in enumerate(zip(crowd.classes, crowd.seen, crowd.few_tasks, strict=True)):
        mistake = (
            f"{inline(crowd.classes[mistakes[true]])}: {rate(true, mistakes[true])}" if true in mistakes else "none"
        )
        rates = (rate(true, true), mistake) if seen else ("no tasks", "")
        rows.append((label, f"{crowd.tasks[true]:,.0f}{' (rough)' * bool(few and seen)}", *rates))
    title = f"{inline(name)}: {span(crowd.accuracy, crowd.low, crowd.high, '.1%')} of labels are right"
    return by_class(
        TextTable(title, ("True class", "Tasks", "Right", "Commonest wrong label"), rows), crowd.tasks.tolist()
    )


def forecast_tables(result: "Plan", crowd: str) -> list[TextTable]:
    tables = []
    for size in dict.fromkeys(point.tasks for point in result.curves):
        points = [point for point in result.curves if (point.crowd, point.tasks) == (crowd, size)]
        rows: dict[int, list[str]] = {}
        for point in points:
            row = rows.setdefault(point.labels_per_task, [str(point.labels_per_task)])
            row.append(span(point.accuracy, point.low, point.high, ".1%"))
        header = ("Labels", *dict.fromkeys(point.model for point in points))
        tables.append(TextTable(f"{crowd}: simulated accuracy on {size:,} tasks", header, list(rows.values()), 0))
    return [*tables, _stopping_table(result, crowd)] if result.stopping else tables


def _stopping_table(result: "Plan", crowd: str) -> TextTable:
    points = [point for point in result.stopping if point.crowd == crowd and point.threshold in _SHOWN_THRESHOLDS]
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


def ways_table(result: "Plan") -> TextTable:
    priced = any(crowd.cost is not None for crowd in result.crowds.values())
    ways = sorted(result.ways, key=lambda way: (0, way.cost_per_task) if way.reached else (1, -way.accuracy))
    rows = [
        (
            way.crowd,
            way.model if way.threshold is None else f"{way.model} at {way.threshold:g}",
            f"{round(way.labels_per_task, 1):g}" if way.reached else "falls short",
            f"{way.expert:.0%}" if way.options else "-",
            *[money(way.cost_per_task) if way.reached else "-"] * priced,
            way.forecast() if way.reached else f"{way.accuracy:.1%} at best",
        )
        for way in ways
    ]
    header = ("Crowd", "Method", "Labels per task", "To experts", *["Cost per task"] * priced, "Accuracy")
    return TextTable("Ways to reach the target, the cheapest first", header, rows, 2)
