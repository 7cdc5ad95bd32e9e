"""Tables and JSON, to a file that appears whole or not at all, or to standard output."""

import json
import math
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from smallcrowd.data.arrays import Array, Floats
from smallcrowd.data.errors import InputError
from smallcrowd.data.forks import check_polars
from smallcrowd.data.frames import to_frame
from smallcrowd.io.suffixes import table_suffix

if TYPE_CHECKING:
    import polars as pl

_DIGITS = 6
_CELLS_AT_ONCE = 2**21
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^-\d+(\.\d+)?$"


@contextmanager
def atomic_path(path: Path | str) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(path)
    special = target.exists() and not target.is_file()  # Such as a pipe, which must be written to, not replaced.
    final = target if special else target.resolve()
    folder = Path(tempfile.gettempdir()) if special else final.parent
    temporary = folder / f".{secrets.token_hex(6)}{target.suffix}"
    try:
        temporary.touch(exist_ok=False)
        if final.is_file():
            shutil.copymode(final, temporary)
        yield temporary
        if special:
            with temporary.open("rb") as source, final.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        else:
            temporary.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror or error}).") from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def write_table(columns: Mapping[str, Array], path: Path | str | None) -> None:
    """Writes by the path's suffix; without a path, as CSV on standard output."""
    write_frame(to_frame(columns, "polars"), path)


def write_frame(frame: "pl.DataFrame", path: Path | str | None) -> None:
    import polars as pl

    check_polars()
    frame = frame.with_columns(pl.selectors.float().fill_nan(None), pl.selectors.by_dtype(pl.Null).cast(pl.String))
    if path is None:
        for first, text in _text_slices(frame):
            _print(text.write_csv(include_header=first))
        return
    writer = _WRITERS[table_suffix(Path(path))]
    with atomic_path(path) as temporary:
        writer(frame, temporary)


def write_json(obj: Any, path: Path | str | None) -> None:
    """Floats are rounded as in tables, and NaN and infinity, which JSON lacks, become null."""
    text = json.dumps(_plain(obj), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    if path is None:
        _print(text)
        return
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _print(text: str) -> None:
    """As UTF-8, whatever the locale, so that a redirected result equals the file."""
    sys.stdout.flush()
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(text)
        return
    rest = memoryview(text.encode())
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
    import polars as pl

    floats = frame.select(pl.selectors.float().cast(pl.Float64))
    frame = frame.with_columns(pl.Series(part.name, _rounded(part.to_numpy()), nan_to_null=True) for part in floats)
    return frame.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))


def _text_slices(frame: "pl.DataFrame") -> Iterator[tuple[bool, "pl.DataFrame"]]:
    """`as_text_frame` for some rows at a time, and whether they are the first."""
    rows = max(_CELLS_AT_ONCE // max(frame.width, 1), 1000)
    return ((start == 0, as_text_frame(frame.slice(start, rows))) for start in range(0, max(len(frame), 1), rows))


def _write_delimited(frame: "pl.DataFrame", path: Path, separator: str = ",") -> None:
    with path.open("wb") as file:
        for first, text in _text_slices(frame):
            text.write_csv(file, include_header=first, separator=separator)


def _write_json_lines(frame: "pl.DataFrame", path: Path) -> None:
    with path.open("wb") as file:
        for _, text in _text_slices(frame):
            text.write_ndjson(file)


def _write_json_list(frame: "pl.DataFrame", path: Path) -> None:
    with path.open("wb") as file:
        for first, text in _text_slices(frame):
            file.write(b"[" if first else b",")
            file.write(text.write_json()[1:-1].encode())
        file.write(b"]")


def spreadsheet_text(text: str) -> str:
    """For a single cell of a CSV file, what `_write_for_spreadsheets` does for a frame."""
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def _write_for_spreadsheets(frame: "pl.DataFrame", path: Path) -> None:
    """A byte-order mark tells the encoding, and an apostrophe keeps text from being run as a formula."""
    import polars as pl

    def guard(text: pl.Expr) -> pl.Expr:
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return pl.when(risky).then("'" + text).otherwise(text)

    header = pl.DataFrame({"name": frame.columns}).select(guard(pl.col("name"))).to_series()
    with path.open("wb") as file:
        for first, text in _text_slices(frame):
            text = text.with_columns(pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
            words = [(place, name) for place, (name, kind) in enumerate(text.schema.items()) if kind == pl.String]
            text = text.with_columns(guard(pl.nth(place)).alias(name) for place, name in words)
            text.columns = header.to_list()
            text.write_csv(file, include_bom=first, include_header=first)


def _write_xlsx(frame: "pl.DataFrame", path: Path) -> None:
    import xlsxwriter

    if len(frame) >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns, and the result has "
            f"{len(frame):,} of {frame.width:,}. Write .csv or .parquet instead."
        )
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options | {"nan_inf_to_errors": True}) as workbook:
        workbook.set_properties({"created": np.datetime64("2000-01-01T00:00").item()})  # Same input, same bytes.
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.width - 1, 19)
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        for place, name in enumerate(frame.columns):
            _write_text(sheet, 0, place, name)
        for number, row in enumerate(frame.iter_rows(), 1):
            for place, value in enumerate(row):
                # A sheet's numbers have 15 digits, which would change a longer id.
                if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
                    _write_text(sheet, number, place, str(value))
                elif value is not None:
                    sheet.write(number, place, value)


def _write_text(sheet: Any, row: int, place: int, text: str) -> None:
    if len(text) > _SHEET_CHARACTERS:
        raise InputError(
            f"Row {row:,} of the result has a cell longer than the {_SHEET_CHARACTERS:,} characters that a sheet "
            "allows. Write .csv or .parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # In one piece, xlsxwriter would take this for its own XML.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, place, text)


_WRITERS: dict[str, Callable[["pl.DataFrame", Path], object]] = {
    ".excel.csv": _write_for_spreadsheets,
    ".csv": _write_delimited,
    ".tsv": lambda frame, path: _write_delimited(frame, path, "\t"),
    ".parquet": lambda frame, path: frame.write_parquet(path),
    ".json": _write_json_list,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_xlsx,
}
