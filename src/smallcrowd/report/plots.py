"""The plots, each from plain arrays to a matplotlib figure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from smallcrowd.data import Bools, Floats
from smallcrowd.report import canvas
from smallcrowd.report.canvas import BLUE, FAINT, GREY, INK, ORANGE, TEXT, WIDTH, finished

MOST_CLASSES = 30
"""A plot with more classes than this shows the commonest."""
_FEW_CLASSES, _MOST_DOTS = 12, 1500


class Line(NamedTuple):
    name: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    marked: bool = True

    @classmethod
    def through(cls, name: str, points: Sequence[Sequence[float]], marked: bool = True) -> "Line":
        """From rows of (x, y) or (x, y, low, high)."""
        x, y, *band = np.array(points).T
        low, high = band or (None, None)
        return cls(name, x, y, low, high, marked)


def commonest(sizes: Any) -> list[int]:
    """The codes of the classes to draw. A few keep their own order, and of many the commonest come first."""
    if len(sizes) <= _FEW_CLASSES:
        return list(range(len(sizes)))
    return [*np.argsort(-np.asarray(sizes), kind="stable")[:MOST_CLASSES].tolist()]


def heat_map(
    classes: Sequence[str], rates: Any, sizes: Any, rough: Bools | None = None, given: str = "Label given"
) -> Figure:
    """`rates` is (true class, given label), and may be sparse. A row whose size is under a half is left empty."""
    shown = commonest(sizes)
    names, size = [canvas.short(classes[code], 28) for code in shown], len(shown)
    rates, empty = rates[np.ix_(shown, shown)], np.asarray(sizes)[shown] < 0.5
    rates = np.nan_to_num(rates if isinstance(rates, np.ndarray) else rates.toarray())
    margin = canvas.margin_for(names)
    # Long names shrink the cells before they widen the plot, so that a few classes always fit a phone.
    cell = float(np.clip(min(3.0, WIDTH - margin) / size, 0.235, 0.8))
    upright = margin - 0.15 < cell
    below = 0.25 if upright else margin * 0.75
    width = max(cell * size + margin + 0.5, WIDTH)
    figure, axes = canvas.new_axes(given, "True class", width=width, height=cell * size + below + 0.4)
    for (true, label), rate in np.ndenumerate(rates):
        if rate < 0.005 or empty[true]:
            continue
        strength = rate**0.7
        colour = 1 - strength * (1 - np.array(to_rgb(BLUE if true == label else ORANGE)))
        axes.add_artist(Rectangle((label - 0.5, true - 0.5), 1, 1, facecolor=tuple(colour), lw=0, in_layout=False))
        if size <= _FEW_CLASSES or rate >= 0.025:
            ink = "white" if true == label and strength > 0.75 else "black"
            style: dict[str, Any] = {"fontsize": TEXT + 1 if size <= 8 else TEXT - 1.5, "in_layout": False}
            axes.text(label, true, f"{100 * rate:.0f}", ha="center", va="center_baseline", color=ink, **style)
    edges = np.arange(size + 1) - 0.5
    axes.hlines(edges, edges[0], edges[-1], FAINT, linewidth=0.7)
    axes.vlines(edges, edges[0], edges[-1], FAINT, linewidth=0.7)
    marks = [" *" if rough is not None and rough[code] else "" for code in shown]
    axes.set_yticks(range(size), [name + mark for name, mark in zip(names, marks, strict=True)])
    slant: dict[str, Any] = {} if upright else {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(size), names, **slant)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]))
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)
    return finished(figure)


def intervals(names: Sequence[str], estimates: Any, x: str, *, percent: bool = True, hollow: Any = None) -> Figure:
    """A dot and an interval for each name, from rows of (value, low, high). None leaves a row empty."""
    values, low, high = np.array(estimates, dtype=float).T
    names, rows = [canvas.short(name, 28) for name in names], np.arange(len(names))
    figure, axes = canvas.new_axes(x, height=0.75 + len(names) * (0.36 if len(names) <= 8 else 0.22))
    faces = np.where(np.zeros(len(names)) if hollow is None else hollow, "white", BLUE).tolist()
    axes.hlines(rows, low, high, BLUE, linewidth=2, alpha=0.55)
    axes.scatter(values, rows, 34, faces, edgecolors=BLUE, zorder=3, clip_on=False)
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(1.1 * np.nanmin([0.0, *low]), 1))
    return finished(figure, percent="x" * percent)


def stacked_bars(names: Sequence[str], parts: dict[str, Any], x: str) -> Figure:
    names, rows = [canvas.short(name, 28) for name in names], np.arange(len(names))
    figure, axes = canvas.new_axes(x, height=1.1 + len(names) * (0.36 if len(names) <= 8 else 0.2))
    left = np.zeros(len(names))
    for (name, lengths), colour in zip(parts.items(), (BLUE, canvas.AMBER), strict=False):
        axes.barh(rows, lengths, 0.7, left, color=colour, label=name)
        left = left + lengths
    axes.set_yticks(rows, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.grid(False, axis="y")
    return finished(figure)


def histogram(shares: Floats, x: str, mark: float) -> Figure:
    figure, axes = canvas.new_axes(x, "Tasks", height=3.0)
    counts, edges = np.histogram(np.minimum(shares + 1e-6, 1), 20, (0, 1))
    colours = np.where(edges[:-1] >= mark - 1e-9, BLUE, canvas.AMBER).tolist()
    axes.bar(edges[:-1] + 0.025, counts, 0.045, color=colours)
    axes.set_xlim(0, 1)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(False, axis="x")
    return finished(figure, percent="x")


def _draw_lines(axes: Axes, lines: Sequence[Line], bands: bool) -> None:
    for line, (colour, marker) in zip(lines, canvas.styles([line.name for line in lines]), strict=True):
        if bands and line.low is not None and len(line.x) > 1:
            axes.fill_between(line.x, line.low, line.high, color=colour, alpha=0.13, linewidth=0)
        elif line.low is not None:
            axes.vlines(line.x, line.low, line.high, colour, alpha=0.4, linewidth=3)
        every = 1 if line.marked else max(len(line.x) // 6, 1)
        # A leading underscore would hide the line from the legend.
        name = line.name.lstrip("_")
        axes.plot(line.x, line.y, color=colour, marker=marker, markevery=every, ms=4, lw=1.7, label=name)


def curves(
    lines: Sequence[Line],
    x: str,
    y: str,
    *,
    percent: str = "y",
    target: float | None = None,
    upright: tuple[float, str] | None = None,
    y_range: tuple[float, float] | None = None,
) -> Figure:
    """Lines with their bands, a level `target`, and a named `upright` mark."""
    figure, axes = canvas.new_axes(x, y, height=3.5 + 0.1 * len(lines))
    _draw_lines(axes, lines, bands=True)
    if target is not None:
        axes.axhline(target, color=INK, linestyle=(0, (4, 3)), linewidth=1, label="target")
    if upright is not None:
        axes.axvline(upright[0], color=INK, linestyle=":", linewidth=1.2, label=upright[1])
    bottom, top = y_range or axes.get_ylim()
    axes.set_ylim(max(bottom, -0.01), min(top, 1.005))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return finished(figure, percent)


def reliability(lines: Sequence[Line]) -> Figure:
    """Stated probability against the share that was right, with an interval for each bin."""
    figure, axes = canvas.new_axes("Stated probability", "Share that was right", height=4.0)
    axes.plot([0, 1], [0, 1], color=INK, linestyle=(0, (4, 3)), linewidth=1, label="as stated")
    _draw_lines(axes, lines, bands=False)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    return finished(figure, percent="xy")


def worker_skill(n_labels: Any, accuracy: Floats, spam: Bools, mean: float) -> Figure:
    """Workers come with the most active first. Of very many, an even sample is drawn."""
    figure, axes = canvas.new_axes("Labels checked", "Accuracy")
    drawn = (n_labels > 0) & (np.arange(len(spam)) % (len(spam) // _MOST_DOTS + 1) == 0)
    for kept, name, colour, marker in ((~spam, "worker", BLUE, "o"), (spam, "flagged as spam", ORANGE, "X")):
        if (rows := drawn & kept).any():
            style: dict[str, Any] = {"alpha": 0.85 if rows.sum() < 80 else 0.4, "linewidths": 0, "clip_on": False}
            axes.scatter(n_labels[rows], accuracy[rows], 26, colour, marker=marker, label=name, **style)
    axes.axhline(mean, color=GREY, linestyle=(0, (4, 3)), linewidth=1, label="all labels")
    axes.set(xscale="log", ylim=(0, 1), xlim=(0.8, max(1.3 * n_labels.max(), 11)))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if n_labels.max() < 2000 else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)
    return finished(figure, percent="y")
