"""What gold, priors and groups share: one table, with a column of ids."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from smallcrowd.data.errors import InputError, some, warn
from smallcrowd.data.side import Feature
from smallcrowd.io import compound
from smallcrowd.io.cleaning.classes import in_natural_order
from smallcrowd.io.columns import Column
from smallcrowd.io.side import probabilities
from smallcrowd.io.sources.opening import open_tables
from smallcrowd.io.table import ListTable, Table
from smallcrowd.io.values import tidy_ids


def feature_of(table: Table, owner: Column, column: Column, name: str, whose: str) -> Feature:
    # `NA` may be North America, and as a category of its own, "unknown" does no harm.
    owners, value = probabilities.one_each(table, owner, probabilities.tidy_classes(table, column), whose, name)
    if not len(owners):
        raise table.error(f"no {whose} has a {name}.")
    value = in_natural_order(value)
    return Feature(name, owners, value.codes, value.ids)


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


def named_ids(table: Table, name: str, flag: str) -> Column:
    """The ids in the column that the user named, or in those that `a+b` joins."""
    table = compound.keyed(table, name)
    return tidy_ids(table, table.column(table.named(name, flag)), "task")


def split_ids(
    table: Table, usual: tuple[str, ...], whose: str, *, headless: bool = False
) -> tuple[Column, dict[int, Column]]:
    """The ids, and the other columns that have a name. The ids are in a column known by name, or else the first."""
    place = table.find(*usual)
    columns = dict(table.all_columns)
    if place is None and table.backend == "pandas" and _ids_are_index(table, columns):
        return table.row_ids(0), columns
    if headless and place is None and not table.typed and len(columns) == 2 and _is_data(table.header[1], columns[1]):
        columns = table.with_first_row(columns)
    if place is None:
        place = 0 if table.header[0] or len(columns) < 3 or probabilities.is_numeric(columns[1]) else 1
    ids = tidy_ids(table, columns.pop(place), whose)
    named = {
        at: column for at, column in columns.items() if table.keys[at] not in ("", "unnamed0") or _is_sign(table, at)
    }
    return ids, named


def _ids_are_index(table: Table, columns: dict[int, Column]) -> bool:
    """Unless the frame has plain row numbers, and a first column that could be the ids."""
    index, first = table.row_ids(0).ids.values, columns[0]
    numbered = index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(first)))
    return len(columns) == 1 or not numbered or first.ids.values.dtype.kind == "f" or len(first.ids) < len(first)


def _is_sign(table: Table, place: int) -> bool:
    """A class such as `+` has no letters, but is a name all the same."""
    return bool(table.header[place]) and not table.keys[place]


def _is_data(heading: str, column: Column) -> bool:
    return column.ids.code_of(heading, loosely=True) >= 0 or probabilities.as_number(heading) is not None
