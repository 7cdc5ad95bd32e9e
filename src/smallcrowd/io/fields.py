"""`--keep`: the tasks' own fields, from the files that hold the labels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smallcrowd.data import DataWarning, Feature, InputError, some
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import PLAIN
from smallcrowd.io.options import Format
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import tidy_ids


def fields_of_rows(entry: Format, table: Table, request: Request, rows: Rows) -> list[tuple[Column, Column]]:
    """For each field that is to be kept, the tasks and its values in this table."""
    if not request.fields:
        return []
    notes = len(table.notes)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The first reading gave them.
        found = [
            _in_table(table, rows, name) if entry.name in PLAIN else _in_export(entry, table, request, rows, name)
            for name in request.fields
        ]
    del table.notes[notes:]
    return found


def as_features(names: Sequence[str], by_table: Sequence[list[tuple[Column, Column]]]) -> tuple[Feature, ...]:
    by_name = zip(names, zip(*by_table, strict=True), strict=True)
    return tuple(one_per_task(name, *map(Column.stack, zip(*found, strict=True))) for name, found in by_name)


def _in_table(table: Table, rows: Rows, name: str) -> tuple[Column, Column]:
    if rows.task_column is None:
        raise table.error("--keep needs a table in which a column names the tasks.")
    # The parts of `--task site+image` are fields too.
    whole = table if match(name, table.header) else getattr(table, "beneath", table)
    value = whole.column(whole.named(name, "--keep"))
    return tidy_ids(table, table.column(rows.task_column), "task"), value


def _in_export(entry: Format, table: Table, request: Request, rows: Rows, name: str) -> tuple[Column, Column]:
    """Only its format knows where an export keeps its fields. They are those that `--task` can name."""
    try:
        again = entry.read(table, replace(request, task=name, multiple=False))
    except InputError as error:
        raise InputError(str(error).replace("--task", "--keep")) from None
    if again is None or len(again.task) != len(rows.task):
        raise table.error(f"the field {name!r} cannot be kept, since it does not go with the answers row by row.")
    return rows.task.mark(rows.label.codes == Aside.OTHER_WORKFLOW, Aside.EMPTY), again.task


def one_per_task(name: str, task: Column, value: Column, *, flag: str = "--keep") -> Feature:
    known = task.filled & value.filled
    task, value = task.take(known).compact(), value.take(known)
    first = value.take(task.first_rows())
    if (differs := value.codes != first.codes[task.codes]).any():
        row = int(np.argmax(differs))
        both = some([first.value(int(task.codes[row])), value.value(row)])
        raise InputError(
            f"{flag} takes fields with one value for each task, but {name!r} has {both} for {task.value(row)!r}."
        )
    return Feature(name, task.ids, first.codes, first.ids)
