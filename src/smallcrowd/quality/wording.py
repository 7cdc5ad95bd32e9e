"""Figures in sentences and tables, worded alike on the terminal and in reports. Long prose is in `templates/`."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from smallcrowd.data import TextTable, count
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.quality.assumptions import FEW_TASKS, GUESSING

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


def named(names: Iterable[object], most: int = 6) -> str:
    return listed([*map(quoted, names)], most)


def by_class(table: TextTable, sizes: Sequence[float]) -> TextTable:
    """A table with a row for each class, cut down to the largest of `sizes` where the classes are many."""
    if len(sizes) <= MANY_CLASSES:
        return table
    shown = sorted(range(len(sizes)), key=lambda place: -sizes[place])[:_SHOWN_CLASSES]
    title = f"{table.title} (the {_SHOWN_CLASSES} commonest of {len(sizes):,})"
    return table._replace(title=title, rows=[table.rows[place] for place in shown])


@cache
def templates(package: str, **options: Any) -> Any:
    """A package's Jinja environment, with the wordings above."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = Environment(loader=PackageLoader(package), undefined=StrictUndefined, **options)
    found.trim_blocks = found.lstrip_blocks = True
    found.filters |= {"percent": percent, "quoted": quoted, "named": named, "number": "{:,.0f}".format}
    found.globals |= {each.__name__: each for each in (count, inline, listed, method, money, part, span, the_crowd)}
    found.globals |= {"FEW_TASKS": FEW_TASKS, "MANY_CLASSES": MANY_CLASSES, "GUESSING": GUESSING}
    return found


def paragraphs(template: str, **values: Any) -> list[str]:
    """Those that blank lines part in the template, each on one line."""
    # The template's own lines end in CR, so that a line break in a value, as in a quoted column name, stays.
    text = templates("smallcrowd.quality", newline_sequence="\r").get_template(template).render(values)
    return [" ".join(map(str.strip, each.strip().split("\r"))) for each in text.split("\r\r") if each.strip()]
