"""Figures in sentences and tables, worded alike on the terminal and in reports."""

import math
import unicodedata
from collections.abc import Sequence

from smallcrowd.data.display import TextTable
from smallcrowd.data.labels import MANY_CLASSES

_SHOWN_CLASSES = 30


def span(value: float | None, low: float | None, high: float | None, form: str = ".0%") -> str:
    """`82% (79% to 85%)`, or `82%` where there is no interval, or a dash where there is no value."""
    if value is None or low is None:
        return "-"
    return f"{value:z{form}}" + f" ({low:z{form}} to {high:z{form}})" * (not math.isnan(low))


def percent(share: float | None, places: int = 0) -> str:
    return "-" if share is None or math.isnan(share) else f"{share:.{places}%}"


def money(amount: float) -> str:
    """`1,474`, `0.45` or `0.00031`: a small cost is never rounded to nothing."""
    if 0 < amount < 0.1:
        return f"{amount:.{1 - math.floor(math.log10(amount))}f}"
    return f"{amount:,.{2 if amount < 100 else 0}f}"


def part(share: float) -> str:
    """A percentage that does not round something to nothing, or most to all."""
    return "under 1%" if 0 < share <= 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def inline(name: object) -> str:
    """A right-to-left name would turn round the figure or arrow after it, so it ends in a left-to-right mark."""
    text = str(name)
    return text + "\u200e" * any(unicodedata.bidirectional(sign) in ("R", "AL") for sign in text)


def quoted(name: object) -> str:
    text = " ".join(str(name).split())
    return f'"{inline(text if len(text) <= 60 else text[:42] + "..." + text[-15:])}"'


def the_crowd(name: str) -> str:
    """A crowd that came without a name is called `crowd`."""
    return "the crowd" if name == "crowd" else f"the crowd {quoted(name)}"


def method(model: str) -> str:
    return {"majority": "majority vote", "stopping": "the stopping rule"}.get(model, f"the {model} model")


def listed(parts: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 4 more`."""
    shown = [*parts[: most - 1], f"{len(parts) - most + 1:,} more"] if len(parts) > most else list(parts)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def by_class(table: TextTable, sizes: Sequence[float]) -> TextTable:
    """A table with a row for each class, cut down to the largest of `sizes` where the classes are many."""
    if len(sizes) <= MANY_CLASSES:
        return table
    shown = sorted(range(len(sizes)), key=lambda place: -sizes[place])[:_SHOWN_CLASSES]
    title = f"{table.title} (the {_SHOWN_CLASSES} commonest of {len(sizes):,})"
    return table._replace(title=title, rows=[table.rows[place] for place in shown])
