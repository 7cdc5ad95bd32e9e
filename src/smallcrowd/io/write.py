"""Tables and JSON, to a file that appears whole or not at all, or to standard output."""

import io
import json
import math
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Floats, InputError, check_polars
from smallcrowd.io.deferred import pl
from smallcrowd.io.suffixes import table_suffix

_DIGITS = 6
_CELLS_AT_ONCE = 2**21
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^-\d+(\.\d+)?$"
LayOut = Callable[[Any, Any], None] | None


@contextmanager
def atomic_path(path: Path | str) -> Iterator[Path]:
    """A place to write. If the block succeeds, what was written is synced to the disk, and then replaces `path`."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # Such as a pipe, which must be written to, not replaced.
            yield target
        else:
            yield from _replacing(target.resolve())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror or error}).") from error


def _replacing(target: Path) -> Generator[Path, None, None]:
    """Where the system has files without a name, as Linux does, not even a kill leaves half of one behind."""
    part = target.with_name(f"smallcrowd-{secrets.token_hex(6)}.part")
    try:
        descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
        temporary = Path(f"/proc/self/fd/{descriptor}")
    except (AttributeError, OSError):
        descriptor, temporary = os.open(part, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666), part
    try:
        with os.fdopen(descriptor, "wb"):
            if target.is_file():
                shutil.copymode(target, temporary)
            yield temporary
            os.fsync(descriptor)
            if temporary != part:
                # Only with a descriptor does Python ask for the link to be followed. The absolute path overrides it.
                os.link(temporary, part, src_dir_fd=descriptor, follow_symlinks=True)
        part.replace(target)
    finally:
        part.unlink(missing_ok=True)
    with suppress(OSError):  # The new name lasts once its folder is synced, which not every system allows.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_frame(frame: "pl.DataFrame", path: Path | str | None, *, sheet: bool = False, lay_out: LayOut = None) -> None:
    """Writes by the path's suffix; without a path, as CSV on standard output.

    A `sheet` is for a person to open, so whatever its name, it holds no text that a spreadsheet would run.
    `lay_out` gets an .xlsx file's workbook and worksheet, before any row is written.
    """
    check_polars()
    frame = frame.with_columns(pl.selectors.float().fill_nan(None), pl.selectors.by_dtype(pl.Null).cast(pl.String))
    suffix = ".csv" if path is None else table_suffix(Path(path))
    if suffix in (*_WRITERS, ".xlsx"):
        pieces = _xlsx(frame, lay_out) if suffix == ".xlsx" else _WRITERS[suffix](frame)
    else:
        guarded = suffix == ".excel.csv" or (sheet and _has_formula(frame))
        pieces = _delimited(_guarded(frame) if guarded else frame, "\t" if suffix == ".tsv" else ",", bom=guarded)
    _write(pieces, path)


def write_json(obj: Any, path: Path | str | None) -> None:
    """Floats are rounded as in tables, and NaN and infinity, which JSON lacks, become null."""
    _write([f"{json.dumps(_plain(obj), indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()], path)


def _write(pieces: Iterable[bytes], path: Path | str | None) -> None:
    """Python does the writing, since each library would report a full disk in a way of its own."""
    if path is None:
        for piece in pieces:
            _print(piece)
        return
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.writelines(pieces)


def _print(content: bytes) -> None:
    """As UTF-8, whatever the locale, so that a redirected result equals the file."""
    sys.stdout.flush()
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(content.decode())
        return
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name.item() if isinstance(name, np.generic) else name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(_rounded(np.array([value]))[0]) if math.isfinite(value) else None
    return value


def _rounded(values: Floats) -> Floats:
    """Six decimals, and more for small numbers, so that they keep six significant digits down to 1e-16."""
    with np.errstate(all="ignore"):
        decimals = np.nan_to_num(_DIGITS - 1 - np.floor(np.log10(np.abs(values))))
        # Powers of ten up to 1e22 are exact, so the quotient prints without a tail of stray digits.
        scale = (10.0 ** np.arange(23))[np.clip(decimals, _DIGITS, 22).astype(np.intp)]
        return np.where(np.abs(values) < 1e9, np.round(values * scale) / scale, values)


def as_text_frame(frame: "pl.DataFrame") -> "pl.DataFrame":
    """With floats rounded, and times as ISO 8601 in UTC."""
    floats = frame.select(pl.selectors.float().cast(pl.Float64))
    frame = frame.with_columns(pl.Series(part.name, _rounded(part.to_numpy()), nan_to_null=True) for part in floats)
    return frame.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))


def _text_slices(frame: "pl.DataFrame") -> Iterator[tuple[bool, "pl.DataFrame"]]:
    """`as_text_frame` for some rows at a time, and whether they are the first."""
    rows = max(_CELLS_AT_ONCE // max(frame.width, 1), 1000)
    return ((start == 0, as_text_frame(frame.slice(start, rows))) for start in range(0, max(len(frame), 1), rows))


def _delimited(frame: "pl.DataFrame", separator: str, bom: bool) -> Iterator[bytes]:
    """A byte-order mark tells a spreadsheet the encoding, and tells our reader to take the guards off again."""
    for first, text in _text_slices(frame):
        text.write_csv(piece := io.BytesIO(), include_bom=bom and first, include_header=first, separator=separator)
        yield piece.getvalue()


def _json_lines(frame: "pl.DataFrame") -> Iterator[bytes]:
    return (text.write_ndjson().encode() for _, text in _text_slices(frame))


def _json_list(frame: "pl.DataFrame") -> Iterator[bytes]:
    for first, text in _text_slices(frame):
        yield (b"[" if first else b",") + text.write_json()[1:-1].encode()
    yield b"]"


def _parquet(frame: "pl.DataFrame") -> Iterator[bytes]:
    frame.write_parquet(whole := io.BytesIO())
    yield whole.getvalue()


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps text from being run as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def _guarded(frame: "pl.DataFrame") -> "pl.DataFrame":
    """With `spreadsheet_text` for every heading and cell."""

    def guard(text: pl.Expr) -> pl.Expr:
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return pl.when(risky).then("'" + text).otherwise(text)

    frame = frame.with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
    words = [(place, name) for place, (name, kind) in enumerate(frame.schema.items()) if kind == pl.String]
    return frame.with_columns(guard(pl.nth(place)).alias(name) for place, name in words).rename(spreadsheet_text)


def _has_formula(frame: "pl.DataFrame") -> bool:
    cells = (cell for row in (frame.columns, *frame.iter_rows()) for cell in row if isinstance(cell, str))
    return any(spreadsheet_text(cell) != cell for cell in cells)


def _xlsx(frame: "pl.DataFrame", lay_out: LayOut) -> Iterator[bytes]:
    import xlsxwriter

    if len(frame) >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns, and the result has "
            f"{len(frame):,} of {frame.width:,}. Write .csv or .parquet instead."
        )
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with tempfile.TemporaryDirectory(prefix="smallcrowd-") as rows:
        workbook = xlsxwriter.Workbook(whole := io.BytesIO(), options | {"nan_inf_to_errors": True, "tmpdir": rows})
        _fill(workbook, frame, lay_out)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    yield whole.getvalue()


def _fill(workbook: Any, frame: "pl.DataFrame", lay_out: LayOut) -> None:
    workbook.set_properties({"created": np.datetime64("2000-01-01T00:00").item()})  # Same input, same bytes.
    sheet = workbook.add_worksheet()
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, frame.width - 1, 19)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    if lay_out:
        lay_out(workbook, sheet)
    for place, name in enumerate(frame.columns):
        write_text(sheet, 0, place, name)
    for number, row in enumerate(frame.iter_rows(), 1):
        for place, value in enumerate(row):
            # A sheet's numbers have 15 digits, which would change a longer id.
            if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                write_text(sheet, number, place, str(value))
            elif value is not None:
                sheet.write(number, place, value)


def write_text(sheet: Any, row: int, place: int, text: str) -> None:
    if len(text) > _SHEET_CHARACTERS:
        raise InputError(
            f"Row {row:,} of the result has a cell longer than the {_SHEET_CHARACTERS:,} characters that a sheet "
            "allows. Write .csv or .parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # In one piece, xlsxwriter would take this for its own XML.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


_WRITERS = {".parquet": _parquet, ".json": _json_list, ".jsonl": _json_lines}
