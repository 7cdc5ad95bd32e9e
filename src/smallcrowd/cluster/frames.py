"""Files as a Dask data frame, shuffled by task, and each partition of it as a `Table` for the usual reader."""

import re
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
from pyarrow.dataset import partitioning

from smallcrowd.io import compound
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.sources.delimited import SPARE_COLUMNS, DelimitedTable, unguard
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.sources.parquet import ParquetTable
from smallcrowd.io.table import Table

BLOCK_BYTES = 2**25
_QUOTES_WITHIN_LINES = re.compile(rb'(?:[^"]*+"[^"\n]*+")*+[^"]*+')


class UnsplittableError(Exception):
    """The labels cannot be read in parts. The message says why, as a clause."""


class PartTable(Table):
    """Some rows and columns of tables like this one. At first it has none."""

    def __init__(self, name: str, like: Table) -> None:
        super().__init__(name, like.header)
        self.typed, self._guarded = like.typed, isinstance(like, DelimitedTable) and like.for_spreadsheets
        self._frame: Any = ()

    def holding(self, frame: Any) -> "PartTable":
        """The columns of the pandas `frame` are named by their places."""
        table = copy(self)
        Table.__init__(table, self.name, self.header)
        table._frame = frame  # noqa: SLF001 (of its own class)
        return table

    def _load(self, places: Sequence[int]) -> list[Column]:
        if any(str(place) not in self._frame for place in places):
            raise UnsplittableError("the header leaves its columns in doubt (--task, --worker and --label would not)")
        columns = [column_of(pl.Series(self._frame[str(place)])) for place in places]
        return [column.map(unguard) for column in columns] if self._guarded else columns

    def _without_rule(self, columns: list[Column]) -> list[Column]:
        if self._starts_with_dashes(columns):
            raise UnsplittableError("a row holds only dashes")
        return columns


def read_frame(tables: Sequence[Table], places: Sequence[int]) -> Any:
    """These columns of all tables, end to end."""
    frames = []
    for table in tables:
        if not table.files or any(re.search(r"[*?\[]", str(path)) for path in table.files):  # Dask expands patterns.
            raise UnsplittableError(f"the Dask workers cannot open {table.name} as it is")
        frames.append(_parquet(table, places) if isinstance(table, ParquetTable) else _csv(table, places))
    kinds = {(*table.header, table.typed, *map(str, frame.dtypes)) for table, frame in zip(tables, frames, strict=True)}
    if len(kinds) > 1:
        raise UnsplittableError("the files differ in their columns")
    return dd.concat(frames)


def _parquet(table: ParquetTable, places: Sequence[int]) -> Any:
    keys = pa.schema({key: pa.int64() if kind is int else pa.string() for key, kind in table.key_types.items()})
    names = {table.header[place]: str(place) for place in places}
    options = {"dataset": {"partitioning": partitioning(keys, flavor="hive")}, "dtype_backend": "pyarrow"}
    return dd.read_parquet(list(map(str, table.files)), [*names], index=False, **options).rename(columns=names)


def _csv(table: Table, places: Sequence[int]) -> Any:
    if not isinstance(table, DelimitedTable) or table.odd or table.lines_above != table.first_row - 1:
        raise UnsplittableError(f"{table.name} is neither Parquet nor plain CSV")
    # Dask cuts a file at any line's end. The same pass finds a quote that is not closed, which pandas might forgive.
    uncut = {b'"' in text and not _QUOTES_WITHIN_LINES.fullmatch(text) for text in table.texts()}
    names = list(map(str, range(len(table.header) + SPARE_COLUMNS)))
    frame = dd.read_csv(
        str(table.files[0]),
        blocksize=None if any(uncut) or table.files[0].suffix in (".gz", ".bz2", ".xz") else BLOCK_BYTES,
        sep=table.separator,
        skiprows=table.lines_above,
        header=None,
        names=names,
        index_col=False,
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    wanted = list(map(str, places))
    return frame.map_partitions(_narrowed, wanted, meta=frame.dtypes[wanted].to_dict())


def _narrowed(frame: Any, wanted: list[str]) -> Any:
    if any(frame[name].str.contains(r"\S").any() for name in frame.columns[-SPARE_COLUMNS:]):
        raise UnsplittableError("a row is longer than the header")
    return frame[wanted]


def check_files(sizes: dict[Path, int]) -> str | None:
    """On a Dask worker: the first of these files that it lacks, and why."""
    for path, size in sizes.items():
        try:
            if path.stat().st_size != size:
                return f"{path} (it has another size there, or has changed)"
        except OSError as error:
            return f"{path} ({error.strerror})"
    return None


def by_task(frame: Any, table: PartTable, task: str | None, place: int, n_partitions: int) -> list[Any]:
    """Delayed pandas frames, each with all the rows of its own tasks, and their places in the files as `row`."""

    def numbered(rows: Any, partition_info: dict[str, int] | None = None) -> Any:
        tasks = compound.keyed(table.holding(rows), task).column(place)
        start = (partition_info or {}).get("number", 0) << 32
        key = tasks.spread(tasks.ids.hashes, 0).astype(np.uint64)
        return rows.assign(row=np.arange(start, start + len(rows)), key=key)

    frame = frame.map_partitions(numbered, meta=frame.dtypes.to_dict() | {"row": "int64", "key": "uint64"})
    # A shuffle made of tasks is redone in part after a loss, and needs no default client.
    return list(frame.shuffle("key", npartitions=n_partitions, shuffle_method="tasks", ignore_index=True).to_delayed())
