"""Parquet: one file, or the folder of parts that Spark, Dask, polars and pyarrow write, as one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from smallcrowd.data.errors import InputError, some
from smallcrowd.data.forks import check_polars
from smallcrowd.data.ids import natural_key
from smallcrowd.io.columns import Column
from smallcrowd.io.pieces import Gatherer, gather
from smallcrowd.io.sources.frames import column_of, nested_as_text
from smallcrowd.io.table import Table

if TYPE_CHECKING:
    import polars as pl

PIECE_ROWS = 2**20
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
_PART = re.compile(r"part[-.]\d.*|[0-9a-f]{32}-\d+\.parquet|[0-9a-f]{8}\.parquet")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class _RowRange:
    """Rows of one file."""

    name: str
    path: Path
    size: int
    start: int
    stop: int
    keys: Mapping[str, str | None]
    """The columns that the names of its folders give."""


@dataclass(frozen=True)
class ParquetPiece:
    ranges: Sequence[_RowRange]
    types: Mapping[str, Any]

    @property
    def files(self) -> Mapping[str, int]:
        return {str(part.path): part.size for part in self.ranges}

    def load(self, places: Sequence[int]) -> "pl.DataFrame":
        import polars as pl

        names = list(self.types)
        frames = []
        for part in self.ranges:
            with _naming(part.name, "it cannot be read"):
                rows = _scan(part.path).slice(part.start, part.stop - part.start)
                rows = rows.with_columns(pl.lit(value, pl.String).alias(key) for key, value in part.keys.items())
                present = rows.collect_schema().names()
                wanted = [names[place] for place in places]
                cells = (pl.nth(present.index(name)).cast(self.types[name]) for name in wanted)
                frames.append(rows.select(cells).collect())
        return pl.concat(frames)


class ParquetTable(Table):
    typed = True
    is_copy = False
    """Whether the file was unpacked or came from a pipe, so that no other process can find it."""

    def __init__(self, name: str, path: Path, parts: Sequence[Path] = ()) -> None:
        """`path` is the file, or else the folder that `parts` start from."""
        import polars as pl

        files, schemas = [], []
        for part in parts or [Path()]:
            title, file = str(Path(name, part)) if parts else name, path / part
            with _naming(title, "this Parquet file is damaged"):
                schemas.append(_scan(file).collect_schema())
                rows = _scan(file).select(pl.len()).collect().item()
            keys = {key: value for key, value in _keys(part).items() if key not in schemas[-1]}
            files.append(_RowRange(title, file, file.stat().st_size, 0, rows, keys))
        # A writer may leave a part without rows at the top, outside the folders of the others.
        filled = [place for place, file in enumerate(files) if file.stop] or [0]
        self._files = [files[place] for place in filled]
        self._types = _common_types(self._files, [schemas[place] for place in filled])
        super().__init__(name, list(self._types))

    def shared_pieces(self) -> list[ParquetPiece] | None:
        return None if self.is_copy else self._pieces()

    def _pieces(self) -> list[ParquetPiece]:
        groups: list[list[_RowRange]] = []
        room = -1
        for file in self._files:
            for start in range(0, max(file.stop, 1), PIECE_ROWS):
                stop = min(start + PIECE_ROWS, file.stop)
                if stop - start > room:
                    groups.append([])
                    room = PIECE_ROWS
                groups[-1].append(replace(file, start=start, stop=stop))
                room -= stop - start
        return [ParquetPiece(group, self._types) for group in groups]

    def _load_streaming(
        self, places: Sequence[int], trims: Mapping[int, str], special: Mapping[int, Gatherer]
    ) -> list[Column]:
        import polars as pl

        pieces = self._pieces()
        if len(pieces) == 1:
            return list(map(column_of, pieces[0].load(places)))
        frames = (pl.DataFrame(list(map(nested_as_text, piece.load(places)))) for piece in pieces)
        return gather(self.name, frames, places, special)


def parts_of(folder: Path) -> list[Path]:
    """The files of a partitioned table, in order and from the folder; none if the folder is anything else."""
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{folder}: this is a Delta or Iceberg table, whose files also hold rows that were since deleted. "
            "Export it as plain Parquet."
        )
    found = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    found = [path for path in found if not any(map(_is_bookkeeping, path.parts))]
    parts = [path for path in found if _is_parquet(folder / path)]
    others = sorted(str(path) for path in found if path.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx", ".jsonl"))
    keyed = any(map(_keys, parts))
    if keyed and others:
        raise InputError(f"{folder}: {some(others)} cannot be part of this partitioned Parquet table. Move it out.")
    named = any((folder / marker).exists() for marker in _MARKERS) or all(_PART.fullmatch(path.name) for path in parts)
    if others or not (keyed or named):
        return []
    return sorted(parts, key=lambda path: [natural_key(name) for name in path.parts])


def _is_bookkeeping(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_parquet(path: Path) -> bool:
    """Hive gives its files no suffix."""
    if path.suffix:
        return path.suffix.lower() in (".parquet", ".parq", ".pq")
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _keys(part: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in part.parent.parts if "=" in name[1:])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _common_types(files: Sequence[_RowRange], schemas: Sequence["pl.Schema"]) -> dict[str, Any]:
    """Parts may differ in the order of their columns, and in their types so long as one type holds them all."""
    import polars as pl

    names = [*schemas[0], *files[0].keys]
    for file, schema in zip(files, schemas, strict=True):
        if odd := sorted({*schema, *file.keys}.symmetric_difference(names)):
            raise InputError(
                f"{file.name}: its columns differ from those of {files[0].name} in {some(odd)}. The parts of a table "
                "must have the same columns. If these are different tables, name each file."
            )
    types = {}
    for name in names:
        kinds = list(dict.fromkeys(schema[name] for schema in schemas if name in schema))
        values = {file.keys.get(name) for file in files}
        if values := values - {None}:
            kinds.append(pl.Int64() if all(_INTEGER.fullmatch(str(value)) for value in values) else pl.String())
        kinds = [pl.String() if kind in (pl.Categorical, pl.Enum) else kind for kind in kinds] or [pl.String()]
        with _naming(files[0].name, f"the column {name!r} has another type in other parts"):
            empty = [pl.DataFrame(schema={"cell": kind}) for kind in kinds]
            types[name] = kinds[0] if len(kinds) == 1 else pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return types


def _scan(path: Path) -> "pl.LazyFrame":
    import polars as pl

    check_polars()
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@contextmanager
def _naming(name: str, cause: str) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name}: {cause} ({str(error).splitlines()[0]}).") from error
