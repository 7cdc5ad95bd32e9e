"""Tables with a row for each class, the same on the terminal, in reports and in notebooks."""

from collections.abc import Sequence

from smallcrowd.data.display import TextTable
from smallcrowd.data.labels import MANY_CLASSES

_SHOWN_CLASSES = 30


def by_class(table: TextTable, sizes: Sequence[float]) -> TextTable:
    """A table with a row for each class, cut down to the largest of `sizes` where the classes are many."""
    if len(sizes) <= MANY_CLASSES:
        return table
    shown = sorted(range(len(sizes)), key=lambda place: -sizes[place])[:_SHOWN_CLASSES]
    title = f"{table.title} (the {_SHOWN_CLASSES} commonest of {len(sizes):,})"
    return table._replace(title=title, rows=[table.rows[place] for place in shown])
