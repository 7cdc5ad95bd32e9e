"""CSV and its kin.

polars reads large files, a span at a time. Python's own reader takes small ones, and any that polars refuses: it
forgives what people type, such as a space before a quote, and can name the line of a fault.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from smallcrowd.data.errors import InputError, count
from smallcrowd.data.forks import polars_works
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.names import roles
from smallcrowd.io.pieces import Gatherer, gather
from smallcrowd.io.sources import spans
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.sources.header import SAMPLE_ROWS, find_header, note_title
from smallcrowd.io.table import Table, check_width

if TYPE_CHECKING:
    import polars as pl

SMALL_BYTES = 2**18
_SAMPLE_CHARACTERS = 2**17
_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_NO_MERIT = (False, False, 0.0, 0)
_GUARDED = re.compile(r"'+[=+\-@\t\r]")


class DelimitedTable(Table):
    origin: tuple[Path, Callable[[IO[bytes]], Any] | None] | None = None
    """The user's own file, and what unpacks it, unless the text was converted or came from a pipe or an archive."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._path = path
        with path.open("rb") as file:
            self.for_spreadsheets = file.read(3) == codecs.BOM_UTF8
        with self._open() as file:
            sample = file.read(_SAMPLE_CHARACTERS) + file.readline(16 * _SAMPLE_CHARACTERS)
        hint = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', sample, re.IGNORECASE)
        self._separator = hint[1] if hint and hint[1] in _SEPARATORS else _find_separator(sample)
        rows: list[list[str]] = []
        lines = []
        with self._rows(strict=False) as reader:
            for row, line in islice(reader, SAMPLE_ROWS):
                check_width(name, len(row))
                rows.append([] if hint and not rows else row)
                lines.append(line)
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"{name}: the file is empty.")
        self._start = find_header(rows)
        self._lines_above = lines[self._start]
        header = [unguard(cell) if self.for_spreadsheets else cell for cell in rows[self._start]]
        super().__init__(name, header, first_row=self._start + 2)
        if len(rows) > self._start + 1 and all(_has_row_name(row, self.header) for row in rows[self._start + 1 :]):
            self.header.insert(0, "")
        note_title(self, rows[: self._start])
        self._odd = self._separator == " " or bool(re.search(r"\r(?!\n|$)|[\x1a\0]\Z", sample))
        self._fast = path.stat().st_size > SMALL_BYTES and not self._odd and polars_works()

    def _open(self) -> io.TextIOWrapper:
        return self._path.open(encoding="utf-8-sig", newline="")

    @contextmanager
    def _rows(self, *, strict: bool) -> Iterator[Iterator[tuple[list[str], int]]]:
        """Each row, with the number of its last line."""
        usual_limit = csv.field_size_limit(limits.CELL_CHARACTERS)
        try:
            with self._open() as file:
                yield self._parse(file, strict)
        finally:
            csv.field_size_limit(usual_limit)

    def _parse(self, file: io.TextIOWrapper, strict: bool) -> Iterator[tuple[list[str], int]]:
        reader = _reader(_lines(file, self.name), self._separator, strict)
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                yield row, done
        except csv.Error as error:
            if "field limit" in str(error):
                raise _too_long(f"{self.name}, line {done + 1:,}") from error
            raise _QuoteError(self.name, done + 1) from error

    def _load_streaming(
        self, places: Sequence[int], trims: Mapping[int, str], special: Mapping[int, Gatherer]
    ) -> list[Column]:
        columns = self._load_fast(places, trims, special) if self._fast else None
        if columns is None:
            self._fast = False
            with suppress(_QuoteError):
                columns = self._load_slowly(places, special, strict=True)
        if columns is None:
            columns = self._load_slowly(places, special, strict=False)
        return [column.map(unguard) for column in columns] if self.for_spreadsheets else columns

    def shared_pieces(self) -> list[spans.TextPiece] | None:
        if self.origin is None or self._odd:
            return None
        path, unpack = self.origin
        # A packed file is unpacked from its start for every span, so it gets fewer.
        cuts = spans.cuts(self._path, self._lines_above, spans.PIECE_BYTES * (4 if unpack else 1))
        size, width = path.stat().st_size, len(self.header)
        return [spans.TextPiece(path, size, *ends, self._separator, width, unpack=unpack) for ends in pairwise(cuts)]

    def _load_fast(
        self, places: Sequence[int], trims: Mapping[int, str], special: Mapping[int, Gatherer]
    ) -> list[Column] | None:
        size, width = self._path.stat().st_size, len(self.header)
        cuts = spans.cuts(self._path, self._lines_above, spans.PIECE_BYTES)
        pieces = (spans.TextPiece(self._path, size, *ends, self._separator, width, trims) for ends in pairwise(cuts))
        try:
            if size > spans.PIECE_BYTES:
                return gather(self.name, (piece.load(places) for piece in pieces), places, special)
            return list(map(column_of, next(pieces).load(places)))
        except spans.IrregularError:
            return None

    def _load_slowly(self, places: Sequence[int], special: Mapping[int, Gatherer], *, strict: bool) -> list[Column]:
        batches = self._batches(places, strict=strict)
        if self._path.stat().st_size <= spans.PIECE_BYTES:
            return [Column.stack(parts) for parts in zip(*(map(Column.of, cells) for cells in batches), strict=True)]
        return gather(self.name, map(_as_frame, batches), places, special)

    def _batches(self, places: Sequence[int], *, strict: bool) -> Iterator[list[list[str]]]:
        """Unless `strict`, stray quotes are forgiven, so long as none swallows the next line or the file's end."""
        width, most = len(self.header), spans.PIECE_BYTES // (128 * len(places)) + 1
        cells: list[list[str]] = [[] for _ in places]
        with self._rows(strict=strict) as reader, self._open() as raw:
            before = self._lines_above
            lines = islice(raw, before, None)
            for row, line in islice(reader, self._start + 1, None):
                if not strict:
                    text = "".join(islice(lines, line - before))
                    unended = not text.endswith(("\n", "\r")) or "".join(row[-1:]).endswith(("\n", "\r"))
                    if (line > before + 1 or unended) and not _is_closed(text, self._separator):
                        raise _QuoteError(self.name, before + 1)
                if len(row) > width and "".join(row[width:]).strip():
                    raise InputError(
                        f"{self.name}, line {before + 1:,}: this row has {count(len(row), 'cell')}, and the header has "
                        f"{width:,}. Cells are separated by {_SEPARATORS[self._separator]} here; put a cell that "
                        "holds one in quotation marks."
                    )
                before = line
                row += [""] * (width - len(row))
                for column, place in zip(cells, places, strict=True):
                    column.append(row[place])
                if len(cells[0]) >= most:
                    yield cells
                    cells = [[] for _ in places]
        yield cells


def _as_frame(cells: list[list[str]]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame([pl.Series(str(place), column, pl.String) for place, column in enumerate(cells)])


def unguard(text: str) -> str:
    """Undoes the apostrophe that keeps a spreadsheet from running text as a formula."""
    return text[1:] if _GUARDED.match(text) else text


class _QuoteError(InputError):
    def __init__(self, name: str, line: int) -> None:
        super().__init__(
            f"{name}, line {line:,}: a quotation mark opens a cell and is not closed where the cell ends. Close it, "
            'and write a quotation mark inside a quoted cell as two (""). If the file was cut short, export it again.'
        )


def _is_closed(text: str, separator: str) -> bool:
    """Whether a row's quoted cells all end properly, allowing for spaces after the closing quote."""
    text = re.sub(f'" +(?={re.escape(separator)}|\\r?$)', '"', text, flags=re.MULTILINE)
    try:
        return bool(list(_reader(io.StringIO(text, newline=""), separator, strict=True)))
    except csv.Error:
        return False


def _too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than {limits.CELL_CHARACTERS:,} characters, which is the limit. "
        "Look for a quotation mark that is never closed."
    )


def _lines(file: io.TextIOWrapper, name: str) -> Iterator[str]:
    longest = 4 * limits.CELL_CHARACTERS
    while line := file.readline(longest):
        if len(line) == longest:
            raise _too_long(name)
        yield line.rstrip("\x1a\0")  # DOS ends a file with Ctrl-Z.


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _has_row_name(row: list[str], header: list[str]) -> bool:
    """R's write.table gives the column of row names no heading."""
    return len(row) == len(header) + 1 and row[0].isdecimal() and bool(row[-1].strip())


def _find_separator(sample: str) -> str:
    """The separator that reveals known column names or else, splits the most rows alike.

    csv.Sniffer and CleverCSV pay no heed to the header, and each takes the wrong one for about 5% of simulated tables
    whose cells hold commas or spaces.
    """

    def merit(separator: str) -> tuple[bool, bool, float, int]:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(filter(None, _reader(io.StringIO(sample, newline=""), separator)), 50))
        except csv.Error:
            rows = rows or [sample.splitlines()[0].split(separator)]
        split = Counter(len(row) for row in rows if len(row) > 1)
        if not split:
            return _NO_MERIT
        width, alike = split.most_common(1)[0]
        even = alike / len(rows)
        named = any(roles(row) >= 2 and (separator != " " or len(row) == width) for row in rows[:30] if len(row) < 500)
        if separator == " ":
            return (
                (named and even > 0.9 and not re.search(r"[,;\t|]", sample), False, even / 2, width)
                if even > 0.8
                else _NO_MERIT
            )
        return (named, even > 0.5, round(even, 1), width)

    return max(_SEPARATORS, key=merit)
