"""Tables of `task` and numbers that describe each task."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from smallcrowd.data import Floats, InputError, some
from smallcrowd.data.frames import encode_polars
from smallcrowd.data.side import Embeddings
from smallcrowd.io import names
from smallcrowd.io.columns import Column
from smallcrowd.io.side.probabilities import as_number, first_rows
from smallcrowd.io.side.tables import open_side_table
from smallcrowd.io.table import Table
from smallcrowd.io.values import tidy_ids

_ANSWERS = ("label", "class", "target", *names.GOLD)
_LARGE_CSV = 50 << 20
"""Above these bytes, a CSV file must be a plain one, since reading numbers as text takes too long."""
_TYPED_COLUMNS = 16
"""Read at a time from Parquet or a frame."""


def read_embeddings(source: Any, encoding: str | None = None) -> Embeddings:
    with open_side_table(source, "embeddings", encoding) as table:
        at = table.find(*names.TASK)
        by_index = at is None and table.backend == "pandas"
        at = None if by_index else at or 0
        places = [place for place, key in enumerate(table.keys) if place != at and key not in ("", "unnamed0")]
        if answers := [place for place in places if table.keys[place] in _ANSWERS]:
            heads = some([table.header[place] for place in answers])
            table.note(f"{heads} would give the answer away, and is not used.")
            places = [place for place in places if place not in answers]
        if not places:
            raise table.error("embeddings need columns of numbers beside the task.")
        if at is not None and _is_large_csv(source):
            task, values = _read_plain(Path(source), at, places)
        else:
            task, values = table.row_ids(0) if at is None else table.column(at), _read_any(table, places)
        task = task if by_index else tidy_ids(table, task, "task")
        finite = np.isfinite(values).sum(axis=1)
        if (partly := (finite > 0) & (finite < len(places))).any():
            raise table.error("a number is missing. Fill it in, or delete the row.", int(partly.argmax()))
        if not len(rows := np.flatnonzero(finite)):
            raise table.error("it holds no numbers.")
        rows = first_rows(table, task, rows, values, "other numbers")
        values = values if len(rows) == len(values) else values[rows]
        return Embeddings(table.name, task.ids.take(task.codes[rows]), tuple(table.header[at] for at in places), values)


def _is_large_csv(source: Any) -> bool:
    path = Path(source) if isinstance(source, str | os.PathLike) else Path()
    return path.suffix.lower() == ".csv" and path.is_file() and path.stat().st_size > _LARGE_CSV


def _read_plain(path: Path, at: int, places: list[int]) -> tuple[Column, Floats]:
    try:
        rows = pl.scan_csv(path, infer_schema=False, glob=False).select(pl.nth(at), pl.nth(places).cast(pl.Float32))
        frame = rows.collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path}: a large file of embeddings must be Parquet, or CSV in UTF-8 with commas and plain numbers "
            f"({str(error).splitlines()[0]})."
        ) from error
    return Column(*encode_polars(frame.to_series())).stripped(), frame[:, 1:].to_numpy(order="c")


def _read_any(table: Table, places: list[int]) -> Floats:
    size, values = _TYPED_COLUMNS if table.typed else len(places), np.zeros((0, 0), dtype=np.float32)
    for first in range(0, len(places), size):
        for slot, (place, column) in enumerate(table.columns(places[first : first + size]).items(), first):
            if not slot:
                values = np.empty((len(column), len(places)), dtype=np.float32)
            values[:, slot] = column.spread(_numbers(table, column, table.header[place]), np.nan)
    return values


def _numbers(table: Table, column: Column, name: str) -> Floats:
    """One for each distinct value."""
    if column.ids.values.dtype.kind not in "Mm":
        with suppress(ValueError, TypeError):
            return column.ids.values.astype(float)
    numbers = [as_number(text) for text in column.ids.each()]
    if None in numbers:
        row = int(np.argmax(column.codes == numbers.index(None)))
        raise table.error(f"{column.value(row)!r} in the column {name!r} is no number. Keep only numbers.", row)
    return np.array(numbers, dtype=float)
