"""What all reports and plots share: colours, plain axes, and keeping users' text as text. It never uses pyplot."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from itertools import cycle
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

Plots = dict[str, Callable[[], Figure]]
"""By the names that `plot` takes. A template leaves out a figure whose plot is not there."""
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
INK, GREY, FAINT = "#1f2933", "#66727f", "#e4e8ec"
_SERIES = tuple(zip((BLUE, GREY, ORANGE, GREEN, PINK, AMBER, SKY, INK), "osD^vPX*", strict=True))
"""Okabe and Ito's colours, which colour-blind readers can tell apart, each with a marker for grey print."""
_USUAL = {"hierarchical": 0, "majority": 1, "majority vote": 1, "stopping rule": 3}
WIDTH, TEXT = 4.6, 9.0
"""Inches and points. At this width a plot fills a phone's screen with its text at reading size."""

_FALLBACKS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic"),
    *("Noto Sans Devanagari", "Noto Sans Thai", "Nirmala UI", "Arial Unicode MS"),
)


class Page(NamedTuple):
    template: str
    plots: Plots
    values: Mapping[str, Any] = {}
    """What the template needs beside the `result`."""


def new_axes(x: str = "", y: str = "", *, width: float = WIDTH, height: float = 3.5) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained", facecolor="white")
    axes = figure.add_subplot(facecolor="white")
    axes.set_xlabel(x, fontsize=TEXT + 0.5, color=INK)
    axes.set_ylabel(y, fontsize=TEXT + 0.5, color=INK)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(length=0, pad=5, labelsize=TEXT, labelcolor=INK)
    axes.grid(True, color=FAINT, linewidth=0.8)
    axes.set_axisbelow(True)
    return figure, axes


def styles(names: list[str]) -> list[tuple[str, str]]:
    """A colour and a marker for each line. The usual lines look the same in every plot."""
    taken = {_USUAL[name] for name in names if name in _USUAL}
    free = cycle(style for place, style in enumerate(_SERIES) if place not in taken)
    return [_SERIES[_USUAL[name]] if name in _USUAL else next(free) for name in names]


def finished(figure: Figure, percent: str = "") -> Figure:
    """With the axes named in `percent` shown so, and any legend below the plot, where it can hide nothing."""
    (axes,) = figure.axes
    for axis in (getattr(axes, f"{name}axis") for name in percent):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 4):g}%"))
    handles, names = axes.get_legend_handles_labels()
    if names := [short(name, 34) for name in names]:
        columns = 3 if max(map(len, names)) <= 15 else 2 if max(map(len, names)) <= 26 else 1
        figure.legend(
            handles, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=TEXT, labelcolor=INK
        )
    # A `$` in a name is no formula, and a script that the default font lacks is taken from one that has it.
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=_fonts())
    return figure


def short(name: object, room: int = 30) -> str:
    """One line of at most `room` narrow characters. Long names often differ only at the end, so that is kept."""
    text = "".join(sign if unicodedata.category(sign) not in ("Cc", "Cs", "Cn") else " " for sign in str(name))
    text = " ".join(text.split())
    if width_of(text) <= room:
        return text
    kept = max(len(text) * (room - 1) // width_of(text), 2)
    return f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}"


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(sign) in "WF" else 1 for sign in text)


def margin_for(names: list[str]) -> float:
    """Inches, on the generous side, that the longest of these names takes."""
    return 0.2 + 0.07 * max(map(width_of, names), default=0)


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed)]
