"""The geometry of the dashboard's line charts, which `parts/chart.html` draws as SVG with a table beside it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from smallcrowd.web.consensus.figures import Period
from smallcrowd.web.pages.templatetags.site import duration

LEFT, RIGHT, TOP, BOTTOM = 46, 350, 12, 150
_ACCURACIES, _PERCENT = ("recent", "accuracy"), "{:.0%}".format
FIGURES: dict[str, Callable[[float], str]] = {
    **dict.fromkeys([*_ACCURACIES, "saved"], _PERCENT),
    "labels_per_task": lambda value: f"{round(value, 1):g}",
    "backlog": "{:,.0f}".format,
    "median_hours": duration,
}
"""Those of a period that have a chart, and how each is written."""


def line_chart(periods: Sequence[Period], figure: str, target: float | None) -> dict[str, Any]:
    """Only an accuracy has a band, and a line at the target."""
    days, values = [each.start for each in periods], [getattr(each, figure) for each in periods]
    write, intervals = FIGURES[figure], []
    if figure in _ACCURACIES:
        values, intervals = [each.share for each in values], [each.interval for each in values]
    else:
        target = None
    known = [(place, value) for place, value in enumerate(values) if value is not None]
    spans = [(place, *intervals[place]) for place, _ in known] if intervals else []
    low, high = 0.0, 1.0 if write is _PERCENT else _round_up(max((value for _, value in known), default=0))
    if target is not None:
        lowest = min([target - 0.05, *(value for _, value in known), *(span[1] for span in spans[-1:])])
        low = max(0.0, math.floor(lowest * 5) / 5)

    def across(place: int) -> float:
        return round(LEFT + 6 + (RIGHT - LEFT - 12) * (place / (len(days) - 1) if len(days) > 1 else 0.5), 1)

    def up(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * max(0.0, value - low) / (high - low), 1)

    ends = [(LEFT, days[0], "start"), (RIGHT, days[-1], "end")] if len(days) > 1 else [(across(0), days[0], "middle")]
    band = [(place, top) for place, _, top in spans] + [(place, bottom) for place, bottom, _ in reversed(spans)]
    return {
        "points": [(across(place), up(value)) for place, value in known],
        "band": [(across(place), up(value)) for place, value in band],
        "target": None if target is None else up(target),
        "ticks": [(up(tick), write(tick)) for tick in (low, (low + high) / 2, high)],
        "dates": ends,
        "rows": [(days[place], write(value)) for place, value in known],
    }


def _round_up(value: float) -> float:
    """To a round number whose half is whole."""
    unit = 10 ** max(0, math.floor(math.log10(max(value, 1))))
    return float(next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= value))
