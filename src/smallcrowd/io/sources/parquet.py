"""Parquet: one file, or the folder of parts that Spark, Dask, polars and pyarrow write, as one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from smallcrowd.data import InputError, check_polars, some
from smallcrowd.data.ids import natural_key
from smallcrowd.io.deferred import pl
from smallcrowd.io.sources.frames import naming_faults
from smallcrowd.io.sources.pieces import PiecewiseTable

PIECE_ROWS = 2**20
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
_PART = re.compile(r"part[-.]\d.*|[0-9a-f]{32}-\d+\.parquet|[0-9a-f]{8}\.parquet")
_BOOKKEEPING = re.compile(r"\..*|_[^=]*", re.DOTALL)
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")


class ParquetTable(PiecewiseTable):
    typed = True

    def __init__(self, name: str, path: Path, parts: Sequence[Path] = ()) -> None:
        """`path` is the file, or else the folder that `parts` start from."""
        check_polars()
        self.key_types: dict[str, type] = {}
        """Of the columns that only the names of folders give."""
        scans, types = [], _key_types(parts)
        for part in parts or [Path()]:
            with naming_faults(title := str(Path(name, part)), "this Parquet file is damaged"):
                rows = pl.scan_parquet(path / part, glob=False, hive_partitioning=False)
                if keys := {key: types[key] for key in _keys(part) if key not in rows.collect_schema()}:
                    rows, self.key_types = _with_keys(path, part, rows.collect_schema(), keys), keys
                scans.append((title, rows, rows.collect_schema(), rows.select(pl.len()).collect().item()))
        # A writer may leave a part without rows at the top, outside the folders of the others.
        self._scans = [scan for scan in scans if scan[-1]] or scans[:1]
        first, _, names, _ = self._scans[0]
        for title, _, schema, _ in self._scans:
            if odd := sorted(set(schema) ^ set(names)):
                raise InputError(
                    f"{title}: its columns differ from those of {first} in {some(odd)}. The parts of a table "
                    "must have the same columns. If these are different tables, name each file."
                )
        with naming_faults(name, "a column has another type in some parts"):
            empty = [
                schema.to_frame().cast({pl.Categorical: pl.String, pl.Enum: pl.String}) for *_, schema, _ in self._scans
            ]
            self._types = list(pl.concat(empty, how="diagonal_relaxed").schema.items())
        if len({tuple(schema.items()) for *_, schema, _ in scans}) == 1:
            self.files = [path / part for part in parts] or [path]
        super().__init__(name, [column for column, _ in self._types])
        self.zoned = [place for place, (_, kind) in enumerate(self._types) if getattr(kind, "time_zone", None)]

    def _pieces(self, places: Sequence[int]) -> Iterator[list["pl.Series"]]:
        wanted = [self._types[place] for place in places]
        for title, rows, schema, length in self._scans:
            cells = rows.select(pl.nth(schema.names().index(column)).cast(kind) for column, kind in wanted)
            for start in range(0, max(length, 1), PIECE_ROWS):
                with naming_faults(title, "it cannot be read"):
                    yield cells.slice(start, PIECE_ROWS).collect().get_columns()


def parts_of(folder: Path) -> list[Path]:
    """The files of a partitioned table, in order and from the folder; none if the folder is anything else."""
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{folder}: this is a Delta or Iceberg table, whose files also hold rows that were since deleted. "
            "Export it as plain Parquet."
        )
    found = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    found = [path for path in found if not any(map(_BOOKKEEPING.fullmatch, path.parts))]
    parts = [path for path in found if _is_parquet(folder / path)]
    others = sorted(str(path) for path in found if path.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx", ".jsonl"))
    keyed = any(map(_keys, parts))
    if keyed and others:
        raise InputError(f"{folder}: {some(others)} cannot be part of this partitioned Parquet table. Move it out.")
    named = any((folder / marker).exists() for marker in _MARKERS) or all(_PART.fullmatch(path.name) for path in parts)
    if others or not (keyed or named):
        return []
    return sorted(parts, key=lambda path: [natural_key(name) for name in path.parts])


def _is_parquet(path: Path) -> bool:
    """Hive gives its files no suffix."""
    if path.suffix:
        return path.suffix.lower() in (".parquet", ".parq", ".pq")
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _keys(part: Path) -> dict[str, str]:
    return dict(name.split("=", 1) for name in part.parent.parts if "=" in name[1:])


def _key_types(parts: Sequence[Path]) -> dict[str, type]:
    """polars would take the folders `task=007` and `task=7` for the same number."""
    pairs = {pair for part in parts for pair in _keys(part).items()}
    texts = {key for key, value in pairs if not _INTEGER.fullmatch(value)}
    return {key: str if key in texts else int for key, _ in sorted(pairs)}


def _with_keys(folder: Path, part: Path, own: "pl.Schema", keys: Mapping[str, type]) -> "pl.LazyFrame":
    """polars wants a type for every folder in the path, also for those above the table's own."""
    if above := sorted(_keys(folder / part.name).keys() & {*own, *keys}):
        raise InputError(f"{folder}: a folder above it is named for its column {some(above)}. Rename that folder.")
    file = folder / part
    types = pl.Schema({key: own.get(key) or keys.get(key, str) for key in _keys(file)})
    rows = pl.scan_parquet(file, glob=False, hive_partitioning=True, hive_schema=types)
    return rows.select(pl.selectors.by_name(*own, *keys))
