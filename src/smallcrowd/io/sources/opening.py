"""Paths, standard input, folders, archives and frames, opened as tables. A file's content tells its kind."""

import bz2
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from smallcrowd.data import InputError, some, suggest
from smallcrowd.io import limits
from smallcrowd.io.sources.delimited import DelimitedTable
from smallcrowd.io.sources.encoding import as_utf8
from smallcrowd.io.sources.frames import frame_table
from smallcrowd.io.sources.parquet import ParquetTable, parts_of
from smallcrowd.io.sources.records import is_json, json_table
from smallcrowd.io.sources.sheets import SheetChoice, check_extent, sheet_tables
from smallcrowd.io.table import ListTable, Table

_PACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson"}
_PACKED_SUFFIXES = {".gz", ".bz2", ".xz", ".zip"}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError)
_MOST_LAYERS = 3


@contextmanager
def open_tables(
    source: Any, what: str = "frame", encoding: str | None = None, sheets: SheetChoice | None = None
) -> Iterator[list[Table]]:
    """The tables in a source, or in a list of sources. They can be read until the block ends."""
    with ExitStack() as stack:
        yield list(_Opener(stack, what, encoding, sheets or SheetChoice()).open(source))


class _Opener:
    def __init__(self, stack: ExitStack, what: str, encoding: str | None, sheets: SheetChoice) -> None:
        self._stack = stack
        self._what = what
        self._encoding = encoding
        self._sheets = sheets
        self._folder: Path | None = None
        self._numbers = count()
        self._unpacked: dict[Path, Path] = {}

    def _is_copy(self, path: Path) -> bool:
        return path.parent == self._folder

    def _spare(self) -> Path:
        if self._folder is None:
            self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="smallcrowd-")))
        return self._folder / str(next(self._numbers))

    def open(self, source: Any) -> Iterator[Table]:
        if isinstance(source, list | tuple):
            for part in source:
                if isinstance(part, list | tuple | Mapping | int | float):
                    raise InputError("A list must hold paths or frames. Put rows into a data frame first.")
                yield from self.open(part)
        elif isinstance(source, str | os.PathLike):
            yield from self._open_path(os.fsdecode(source))
        elif isinstance(source, Mapping):
            table = ListTable(f"the {self._what}", ["id", "value"], [source.keys(), source.values()])
            table.in_memory = True
            yield table
        elif (frame := frame_table(source, f"the {self._what}")) is not None:
            yield frame
        else:
            raise InputError(
                f"Cannot read a table from {type(source).__name__}. Give a path, or a pandas, polars or Arrow frame."
            )

    def _open_path(self, name: str) -> Iterator[Table]:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on `~$labels.xlsx`)
        try:
            if name == "-":
                yield from self._open_file(self._copy(sys.stdin.buffer), "standard input")
            elif path.is_dir():
                yield from self._open_folder(path)
            elif path.is_file():
                yield from self._open_file(path.absolute(), name)
            else:
                with path.open("rb") as pipe:
                    yield from self._open_file(self._copy(pipe), name)
        except FileNotFoundError as error:
            if "://" in name:
                raise InputError(f"{name}: only local files are read. Download it first.") from error
            near = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
            raise InputError(f"{name}: there is no such file.{suggest(name, near[:5000])}") from error
        except OSError as error:
            raise InputError(f"{name}: it cannot be read ({error.strerror or error}).") from error

    def _copy(self, stream: IO[bytes]) -> Path:
        copy = self._spare()
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return copy

    def _open_folder(self, folder: Path) -> Iterator[Table]:
        if parts := parts_of(folder):
            yield ParquetTable(str(folder), folder.absolute(), parts)
            return
        files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
        files = [path for path in files if _is_table(path.relative_to(folder).as_posix(), partial(path.open, "rb"))]
        if not files:
            raise InputError(f"{folder}: this folder holds no CSV, TSV, xlsx, Parquet or JSON file.")
        for path in files:
            yield from self._open_file(path.absolute(), str(path))

    def _open_file(self, path: Path, name: str, layers: int = 0) -> Iterator[Table]:
        if layers > _MOST_LAYERS:
            raise InputError(f"{name}: it is packed more than {_MOST_LAYERS} times over. Unpack it first.")
        with path.open("rb") as file:
            start = file.read(8)
        packer = next((packer for magic, packer in _PACKERS.items() if start.startswith(magic)), None)
        try:
            if packer:
                yield from self._open_file(self._unpack(path, name, packer), name, layers + 1)
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from self._open_zip(path, name, layers)
            elif start.startswith(b"\xd0\xcf\x11\xe0"):
                yield from sheet_tables(path, name, self._what, self._sheets)
            elif start.startswith(b"PAR1"):
                table = ParquetTable(name, path)
                table.files = [] if self._is_copy(path) else [path]
                yield table
            else:
                yield self._open_text(path, name)
        except _DAMAGE as error:
            raise InputError(f"{name}: it cannot be unpacked ({error}). Download or save it again.") from error

    def _unpack(self, path: Path, name: str, packer: Callable[[IO[bytes]], Any]) -> Path:
        copy = self._spare()
        with path.open("rb") as packed, packer(packed) as stream, copy.open("wb") as file:
            while chunk := stream.read(2**20):
                file.write(chunk)
                self._check_ratio(file.tell(), packed.tell(), name)
        self._unpacked[copy] = path
        return copy

    def _check_ratio(self, unpacked: int, packed: int, name: str) -> None:
        if unpacked > max(limits.FREE_UNPACKED_BYTES, limits.UNPACK_RATIO * packed):
            raise InputError(
                f"{name}: it unpacks to over {limits.FREE_UNPACKED_BYTES // 2**20} MiB and over {limits.UNPACK_RATIO} "
                "times its size, which is the limit. If you trust it, unpack it yourself, or save it as CSV."
            )

    def _open_zip(self, path: Path, name: str, layers: int) -> Iterator[Table]:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > limits.ARCHIVE_FILES:
                raise InputError(f"{name}: it holds over {limits.ARCHIVE_FILES:,} files, which is the limit.")
            if any(member.flag_bits & 1 for member in members):
                raise InputError(f"{name}: it needs a password. Unpack it first.")
            self._check_ratio(sum(member.file_size for member in members), path.stat().st_size, name)
            names = archive.namelist()
            if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(names):
                check_extent(archive, name)
                yield from sheet_tables(path, name, self._what, self._sheets)
                return
            # PyBossa's zips hold every answer a second time, without task or worker.
            wanted = sorted(
                inner for inner in names if _is_table(inner, partial(archive.open, inner)) and "_info_only" not in inner
            )
            wanted = [inner for inner in wanted if PurePosixPath(inner).suffix.lower() not in _PACKED_SUFFIXES]
            if not wanted:
                raise InputError(f"{name}: this zip holds no CSV, TSV, xlsx, Parquet or JSON file: {some(names)}.")
            for inner in wanted:
                with archive.open(inner) as stream:
                    copy = self._copy(stream)
                yield from self._open_file(copy, f"{name}/{inner}", layers + 1)

    def _open_text(self, path: Path, name: str) -> Table:
        path, note = as_utf8(path, name, self._spare, self._encoding, unless_unicode=self._what != "frame")
        with path.open(encoding="utf-8-sig") as file:
            start = file.read(4096)
        if start.lstrip()[:15].lower().startswith(("<!doctype", "<html", "<?xml")):
            raise InputError(f"{name}: this is a web page or XML, not a table. Download the raw file, or save as CSV.")
        if start.startswith("version https://git-lfs"):
            raise InputError(f"{name}: this is only a Git LFS pointer. Fetch the file with `git lfs pull`.")
        suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
        table = json_table(path, name) if is_json(start, suffix) else DelimitedTable(name, path)
        if not self._is_copy(own := self._unpacked.get(path, path)):
            table.files = [own]
        if note:
            table.note(note)
        return table


def _is_table(relative: str, opened: Callable[[], IO[Any]]) -> bool:
    """A file without a suffix counts if it is JSON, as those of Label Studio's storage are."""
    path = PurePosixPath(relative.lower())
    hidden = any(part.startswith((".", "__macosx", "~$")) for part in path.parts)
    about = path.stem in ("readme", "license", "licence")
    if path.suffix or hidden or about:
        return path.suffix in _TABLE_SUFFIXES | _PACKED_SUFFIXES and not hidden and not about
    with opened() as file:
        return is_json(file.read(64).decode("ascii", "ignore"), "")
