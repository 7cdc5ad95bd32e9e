"""Results as small tables and sentences, in HTML for a notebook and in plain text for anywhere else."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

MOST_PARTS, MOST_ROWS, MOST_COLUMNS = 20, 12, 10
_CELL, _SENTENCE = 80, 600
"""In characters."""


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_names: int = 1
    """The number of columns, from the left, that hold words."""
    n_more: int = 0
    """The number of further rows, which were not made."""


Part = TextTable | str


class Displayed(ABC):
    """A dataclass that inherits this needs `repr=False`."""

    __slots__ = ()

    @abstractmethod
    def _display(self) -> Iterable[Part]: ...

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(as_lines(part)) for part in self._bounded())

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_as_html, self._bounded()))}</div>'

    def _bounded(self) -> list[Part]:
        parts = iter(self._display())
        shown = [_clip(part, _SENTENCE) if isinstance(part, str) else _cut(part) for part in islice(parts, MOST_PARTS)]
        return shown + ["…"] * (next(parts, None) is not None)


def _clip(text: str, most: int = _CELL) -> str:
    """On one line, without anything that could steer a terminal."""
    line = " ".join(text.split())
    line = line if len(line) <= most else f"{line[: most - 1]}…"
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in line)


def _cut(table: TextTable) -> TextTable:
    def cells(row: Sequence[str]) -> list[str]:
        return [*map(_clip, row[:MOST_COLUMNS])] + ["…"] * (len(row) > MOST_COLUMNS)

    rows = [*map(cells, table.rows[:MOST_ROWS])]
    more = table.n_more + len(table.rows) - len(rows)
    return TextTable(_clip(table.title, _SENTENCE), cells(table.header), rows, table.n_names, more)


def as_lines(part: Part) -> list[str]:
    if isinstance(part, str):
        return [part]
    rows = [part.header, *part.rows] if part.header else part.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "".join(f"  {cell:{'<' if place < part.n_names else '>'}{widths[place]}}" for place, cell in enumerate(row))
        for row in rows
    ]
    return [f"{part.title}:", *map(str.rstrip, lines), *[f"  and {part.n_more:,} more"] * bool(part.n_more)]


def _as_html(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{html.escape(part)}</p>"

    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left" if place < part.n_names else "right" for place in range(len(cells))]
        each = zip(sides, map(html.escape, cells), strict=True)
        return f"""<tr>{"".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in each)}</tr>"""

    head = f"<thead>{row(part.header, 'th')}</thead>" if part.header else ""
    more = [[f"and {part.n_more:,} more"]] * bool(part.n_more)
    body = "".join(row(cells, "td") for cells in [*part.rows, *more])
    title = f"<p><strong>{html.escape(part.title)}</strong></p>"
    return f'{title}<table style="margin-left:0">{head}<tbody>{body}</tbody></table>'
