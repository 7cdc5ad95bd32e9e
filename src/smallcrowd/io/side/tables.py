"""What gold, priors and groups share: one table, with a column of ids."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from smallcrowd.data import Feature, InputError, Labels, count, some, warn
from smallcrowd.io import compound, names
from smallcrowd.io.cleaning.classes import in_natural_order
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.task_ids import match_files
from smallcrowd.io.sources.opening import open_tables
from smallcrowd.io.table import ListTable, Table, match
from smallcrowd.io.values import tidy_ids

Split = tuple[Column, dict[int, Column]]
"""A table's ids, and its other columns by their place."""
_MOST_BELOW = 30
"""The last rows, among which a footer is sought."""
_TOTAL = r"(grand |sub)?total[se]?|totaal|sum|summe|gesamt|mean|average|overall|\u5408[\u8ba1\u8a08]"
_FOOTER = re.compile(rf"({_TOTAL})( ?\(.*\))?:?|[-=_*]{{3,}}", re.IGNORECASE)


def feature_of(table: Table, owner: Column, column: Column, name: str, whose: str) -> Feature:
    # `NA` may be North America, and as a category of its own, "unknown" does no harm.
    owners, value = probabilities.one_each(table, owner, probabilities.tidy_classes(table, column), whose, name)
    if not len(owners):
        raise table.error(f"no {whose} has a {name}.")
    value = in_natural_order(value)
    return Feature(name, owners, value.codes, value.ids)


def _stacked(tables: Sequence[Table]) -> Table:
    first, name = tables[0], f"{tables[0].name} with the {count(len(tables) - 1, 'table')} after it"
    columns = [Column.stack([table.all_columns[place] for table in tables]) for place in first.all_columns]
    return ListTable(name, first.header, columns, first.first_row, typed=first.typed)


@contextmanager
def open_side_table(source: Any, what: str, encoding: str | None) -> Iterator[Table]:
    if isinstance(source, Mapping) and source and all(isinstance(row, Mapping) for row in source.values()):
        heads = list(dict.fromkeys(name for row in source.values() for name in row))
        cells = [[row.get(name) for row in source.values()] for name in heads]
        nested = ListTable(f"the {what}", ["id", *map(str, heads)], [source.keys(), *cells])
        nested.in_memory = True
        yield nested
        return
    with open_tables(source, what, encoding) as tables:
        alike = all(each.header == tables[0].header for each in tables)
        if len(tables) > 1 and alike and tables[0].find(*names.THINGS, "beginpath") is not None:
            tables = [_stacked(tables)]  # As BirdNET writes one for each recording.
        if len(tables) != 1:
            raise InputError(f"The {what} must be one table, not {len(tables)}: {some([t.name for t in tables])}.")
        if not tables[0].header:
            raise tables[0].error("it is empty.")
        yield tables[0]
    for note in tables[0].notes:
        warn(note)


def find_column(table: Table, places: Collection[int], usual: Collection[str]) -> int | None:
    found = {table.keys[place]: place for place in reversed(list(places))}
    return next((found[name] for name in usual if name in found), None)


def value_column(table: Table, places: Collection[int], usual: Collection[str], needs: str) -> int:
    """The only column beside the ids, or else the first with a `usual` name."""
    place = next(iter(places)) if len(places) == 1 else find_column(table, places, usual)
    if place is None:
        raise table.error(f"{needs}. It has {table.listing()}.")
    return place


def named_ids(table: Table, name: str, flag: str) -> Split:
    """The ids in the column that the user named, or in those that `a+b` joins, and the other columns."""
    table = compound.keyed(table, name)
    place = table.named(name, flag)
    return _split_at(table, _without_footer(table, dict(table.all_columns), place), place, "task")


def matching_ids(table: Table, labels: Labels, *usual: Split) -> Split:
    """The first of these that has any of the labels' ids: the column that --task names, the `usual` ones, or another.

    Numbers may match by chance, so another column must match in words.
    """
    known, named = labels.tasks.union(labels.unlabelled), labels.headings.get("task", "")
    present = any(all(match(part, table.header) for part in choice.split("+")) for choice in named.split(","))
    ways = [named_ids(table, named, "--task")] if present and not table.has("task") else []
    for way in (*ways, *usual):
        if not len(known) or (match_files(way[0].ids, known) >= 0).any():
            return way
    for place, column in usual[0][1].items():
        if (
            place == 0
            or table.keys[place] in names.TASK
            or table.keys[place].endswith("id")
            or len(column.ids) > len(column) / 2
        ):
            found = Column(np.zeros(0, np.int32), column.ids.take(match_files(column.ids, known) >= 0))
            if len(found.ids) and not probabilities.is_numeric(found):
                table.note(f"The ids are taken from {table.header[place]!r}, since those match the tasks'.")
                return named_ids(table, table.header[place], "--task")
    return usual[0]


def split_ids(table: Table, usual: tuple[str, ...], whose: str, *, headless: bool = False) -> Split:
    """The ids, and the other columns that have a name. The ids are in a column known by name, or else the first."""
    place = table.find(*usual)
    columns = dict(table.all_columns)
    if place is None and table.backend == "pandas" and _ids_are_index(table, columns):
        return table.row_ids(0), columns
    if headless and place is None and not table.typed and len(columns) == 2 and _is_data(table.header[1], columns[1]):
        columns = table.with_first_row(columns)
    if place is None:
        place = 0 if table.header[0] or len(columns) < 3 or probabilities.is_numeric(columns[1]) else 1
    return _split_at(table, _without_footer(table, columns, place) if whose == "task" else columns, place, whose)


def _without_footer(table: Table, columns: dict[int, Column], place: int) -> dict[int, Column]:
    """Below the last task may come totals, or the fence and the closing words of a language model's reply."""
    ids, first = columns[place], columns[0]
    if table.in_memory:
        return columns

    def is_footer(row: int) -> bool:
        filled = [column for column in columns.values() if column.codes[row] >= 0]
        if len(filled) == 1 < len(columns) and " " in first.value(row):  # Unless ids have spaces too.
            return not any(" " in text for text in first.take(np.arange(row)).compact().ids.head(row // 2 + 1))
        if not any(_FOOTER.fullmatch(column.value(row)) for column in (ids, *filled[:1])):
            return not filled
        words = [column for column in filled[1:] if probabilities.as_number(column.value(row)) is None]
        return all(column.counts()[column.codes[row]] == 1 for column in words)  # With a class, `mean` is a task.

    start = next((row for row in range(len(ids))[-_MOST_BELOW:] if first.value(row) == "```"), len(ids))
    while start > max(len(ids) - _MOST_BELOW, 1) and is_footer(start - 1):
        start -= 1
    below = np.arange(len(ids)) >= start
    if not (shown := np.flatnonzero(below & (first.filled | ids.filled))).size:
        return columns
    table.note(f"The table ends above {some([first.value(shown[0]) or ids.value(shown[0])])}, which is no task.")
    return {at: column.mark(below, Aside.EMPTY).compact() for at, column in columns.items()}


def _split_at(table: Table, columns: dict[int, Column], place: int, whose: str) -> Split:
    ids = tidy_ids(table, columns.pop(place), whose)
    # A class such as `+` has no letters, but is a name all the same.
    return ids, {at: column for at, column in columns.items() if table.header[at] and table.keys[at] != "unnamed0"}


def _ids_are_index(table: Table, columns: dict[int, Column]) -> bool:
    """Unless the frame has plain row numbers, and a first column that could be the ids."""
    index, first = table.row_ids(0).ids.values, columns[0]
    numbered = index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(first)))
    return len(columns) == 1 or not numbered or first.ids.values.dtype.kind == "f" or len(first.ids) < len(first)


def _is_data(heading: str, column: Column) -> bool:
    return column.ids.code_of(heading, loosely=True) >= 0 or probabilities.as_number(heading) is not None
