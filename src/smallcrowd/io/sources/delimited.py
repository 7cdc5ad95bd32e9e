"""CSV and its kin. The first rows show the separator and the header, and polars parses what lies below."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

from smallcrowd.data import InputError
from smallcrowd.data.forks import polars_works
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.names import roles
from smallcrowd.io.sources.header import SAMPLE_ROWS, find_header, note_title
from smallcrowd.io.sources.pieces import PiecewiseTable
from smallcrowd.io.table import check_width

SPARE_COLUMNS = 3
"""So many cells are read past the header's last, to catch a row that a stray separator has shifted."""
_SAMPLE_CHARACTERS = 2**17
_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
_NO_MERIT = (False, False, 0.0, 0)
_GUARDED = re.compile(r"'+[=+\-@\t\r]")
PIECE_BYTES = 2**22
"""Larger pieces are no quicker, and polars keeps the memory that it needed for one."""
_INNER = rb'[^"]*+(?:""[^"]*+)*+'
_NOT_CLOSED = (
    "a quotation mark opens a cell and is not closed where the cell ends. Close it, and write a quotation mark inside "
    'a quoted cell as two (""). If the file was cut short, export it again.'
)


class DelimitedTable(PiecewiseTable):
    def __init__(self, name: str, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self.for_spreadsheets = file.read(3) == codecs.BOM_UTF8
        with path.open(encoding="utf-8-sig", newline="") as file:
            sample = file.read(_SAMPLE_CHARACTERS) + file.readline(16 * _SAMPLE_CHARACTERS)
        hint = re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', sample, re.IGNORECASE)
        self.separator = hint[1] if hint and hint[1] in _SEPARATORS else _find_separator(sample)
        self.odd = self.separator == " " or bool(re.search(r"\r(?!\n|$)", sample))
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(iter(lambda: file.readline(limits.CELL_CHARACTERS), ""), SAMPLE_ROWS))
        found = list(_rows(lines, self.separator))
        rows = [[] if hint and not place else row for place, (row, _) in enumerate(found)]
        check_width(name, max(map(len, rows), default=0))
        if not any(cell.strip() for row in rows for cell in row):
            raise InputError(f"{name}: the file is empty.")
        start = find_header(rows)
        self.lines_above = found[start][1]
        self._bytes_above = 3 * self.for_spreadsheets + len("".join(lines[: self.lines_above]).encode())
        header = [unguard(cell) if self.for_spreadsheets else cell for cell in rows[start]]
        super().__init__(name, header, first_row=start + 2)
        if len(rows) > start + 1 and all(_has_row_name(row, self.header) for row in rows[start + 1 :]):
            self.header.insert(0, "")
        note_title(self, rows[:start])
        if len(header) > limits.FREE_COLUMNS and len(lines) < SAMPLE_ROWS and roles(header) < 3:
            used = {place for row in rows[start + 1 :] for place, cell in enumerate(row) if cell}
            if 100 * len(used) < len(header):
                raise self.error(f"only {len(used):,} of its {len(header):,} columns hold anything. Delete the others.")

    def texts(self) -> Iterator[bytes]:
        """The rows below the header, as strict CSV."""
        with self._path.open("rb") as file:
            file.seek(self._bytes_above)
            yield from strict_pieces(file, self.name, self.separator, odd=self.odd)

    def _load_streaming(self, places: Sequence[int], trims: Mapping[int, str], clock: int | None) -> list[Column]:
        if polars_works():
            columns = super()._load_streaming(places, trims, clock)
        else:  # A forked process is promised CSV all the same.
            lines = (line.decode() for text in self.texts() for line in io.BytesIO(text[1:]))
            rows, width = [row for row, _ in _rows(lines, self.separator)], len(self.header)
            self._check_rows([at for at, row in enumerate(rows) if "".join(row[width:]).strip()], 0)
            columns = [Column.of(row[place] if place < len(row) else None for row in rows) for place in places]
        return [column.map(unguard) for column in columns] if self.for_spreadsheets else columns

    def _pieces(self, places: Sequence[int]) -> Iterator[list["pl.Series"]]:
        width, done = len(self.header), 0
        wanted = [*sorted(places), *range(width, width + SPARE_COLUMNS)]
        for text in self.texts():
            frame = pl.read_csv(
                text,
                has_header=False,
                separator=self.separator,
                skip_lines=1,
                schema=dict.fromkeys(map(str, range(width + SPARE_COLUMNS)), pl.String),
                columns=wanted,
                missing_columns="insert",
                extra_columns="ignore",
                truncate_ragged_lines=True,
            )
            cells = dict(zip(wanted, frame, strict=True))
            spare = frame[:, -SPARE_COLUMNS:].select(pl.any_horizontal(pl.all().str.contains(r"\S")))
            self._check_rows(spare.to_series().arg_true().head(1).to_list(), done)
            lengths = frame.select(pl.all().str.len_bytes()) if len(text) > limits.CELL_CHARACTERS else None
            if lengths is not None and (long := lengths.max_horizontal() > limits.CELL_CHARACTERS).any():
                raise self.error(too_long(), done + long.arg_true()[0])
            done += len(frame)
            yield [cells[place] for place in places]
        if not done:
            yield [pl.Series(dtype=pl.String)] * len(places)

    def _check_rows(self, long: Sequence[int], above: int) -> None:
        if long:
            raise self.error(
                f"this row has more cells than the header's {len(self.header):,}. Cells are separated by "
                f"{_SEPARATORS[self.separator]} here; put a cell that holds one in quotation marks.",
                above + long[0],
            )


def unguard(text: str) -> str:
    """Undoes the apostrophe that keeps a spreadsheet from running text as a formula."""
    return text[1:] if _GUARDED.match(text) else text


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row, with the number of its last line."""
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    reader = csv.reader((line.rstrip("\x1a\0") for line in lines), delimiter=separator, skipinitialspace=True)
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        yield from ((row, reader.line_num) for row in reader)
    finally:
        csv.field_size_limit(usual_limit)


def _has_row_name(row: list[str], header: list[str]) -> bool:
    """R's write.table gives the column of row names no heading."""
    return len(row) == len(header) + 1 and row[0].isdecimal() and bool(row[-1].strip())


def _find_separator(sample: str) -> str:
    """The separator that reveals known column names or else, splits the most rows alike.

    csv.Sniffer and CleverCSV pay no heed to the header, and each takes the wrong one for about 5% of simulated tables
    whose cells hold commas or spaces.
    """

    def merit(separator: str) -> tuple[bool, bool, float, int]:
        rows = list(islice((row for row, _ in _rows(io.StringIO(sample, newline=""), separator) if row), 50))
        split = Counter(len(row) for row in rows if len(row) > 1)
        if not split:
            return _NO_MERIT
        width, alike = split.most_common(1)[0]
        even = alike / len(rows)
        named = any(roles(row) >= 2 and (separator != " " or len(row) == width) for row in rows[:30] if len(row) < 500)
        if separator == " ":
            named = named and even > 0.9 and not re.search(r"[,;\t|]", sample)
            return (named, False, even / 2, width) if even > 0.8 else _NO_MERIT
        return (named, even > 0.5, round(even, 1), width)

    return max(_SEPARATORS, key=merit)


def strict_pieces(file: IO[bytes], name: str, separator: str, *, odd: bool) -> Iterator[bytes]:
    """Whole rows from the file's place on. `odd` text has bare CRs, or spaces between its cells.

    Each piece starts with an empty line, so that polars cannot take its start for a byte-order mark or a packer's.
    """
    edges, longest = separator.encode() + b"\r\n", 4 * limits.CELL_CHARACTERS
    within = b"[^%s]" % re.escape(edges)
    strict = re.compile(rb'(?:[^"]*+(?<!%s)"%s"(?!%s))*+[^"]*+' % (within, _INNER, within))
    loose = re.compile(rb' *"(%s)"(%s*)|(?! *")(%s*)' % (_INNER, within, within))
    spaces = rb"|(?<![^\r\n]) +| +(?![^ \r\n])" * (separator == " ")

    def extended(text: bytes, size: int) -> bytes:
        more = file.read(size), file.readline(longest)
        if len(more[1]) == longest:
            raise InputError(f"{name}: {too_long()}")
        return b"".join([text, *more]).rstrip(b"\x1a\0")  # DOS ends a file with Ctrl-Z.

    while len(text := extended(b"\n", PIECE_BYTES)) > 1:
        parts, done = list[bytes](), 0
        while text.find(b'"', done) >= 0 and (run := strict.match(text, done)) and run.end() < len(text):
            start = run.end()
            while text[start - 1] not in edges:
                start -= 1
            cell, left = loose.match(text, start), len(text) - start
            if cell is None and left < longest and len(longer := extended(text, left)) > len(text):
                text, parts, done = longer, [*parts, text[done:start]], start
                continue
            # A stray quote is forgiven, so long as it swallows no line's end.
            if cell is None or (cell[1] and cell[2].strip() and re.search(rb"[\r\n]", cell[1])):
                cause = too_long() if cell is None and left >= longest else _NOT_CLOSED
                raise InputError(f"{name}, line {_line_at(file, file.tell() - left):,}: {cause}")
            parts += [text[done:start], b'"', cell[1] or b"", (cell[2] or cell[3] or b"").replace(b'"', b'""'), b'"']
            done = cell.end()
        text = b"".join([*parts, text[done:]])
        yield re.sub(rb'("[^"]*")|(\r\n?)' + spaces, lambda at: at[1] or b"\n" * bool(at[2]), text) if odd else text


def _line_at(file: IO[bytes], place: int) -> int:
    file.seek(0)
    blocks = (file.read(min(PIECE_BYTES, place - start)) for start in range(0, place, PIECE_BYTES))
    return 1 + sum(block.count(b"\n") or block.count(b"\r") for block in blocks)


def too_long() -> str:
    return (
        f"a cell is longer than {limits.CELL_CHARACTERS:,} characters, which is the limit. "
        "Look for a quotation mark that is never closed."
    )
