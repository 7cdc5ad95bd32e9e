"""A text table cut at the ends of rows, into spans of bytes that polars parses one at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from smallcrowd.io import limits

if TYPE_CHECKING:
    import polars as pl

PIECE_BYTES = 2**25
_STEP = 2**20


class IrregularError(Exception):
    """Text that polars refuses or might misread."""


@dataclass(frozen=True)
class TextPiece:
    path: Path
    size: int
    """Of the whole file."""
    start: int
    stop: int
    separator: str
    width: int
    trims: Mapping[int, str] = field(default_factory=dict)
    unpack: Callable[[IO[bytes]], Any] | None = None

    @property
    def files(self) -> Mapping[str, int]:
        return {str(self.path): self.size}

    def load(self, places: Sequence[int]) -> "pl.DataFrame":
        import polars as pl

        try:
            frame = self._scan(places).collect(engine="streaming")
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise IrregularError from error
        if frame.to_series(-1).count():
            raise IrregularError
        return frame[:, :-1]

    def _scan(self, places: Sequence[int]) -> "pl.LazyFrame":
        """These columns, and one more that is null unless the row is in doubt."""
        import polars as pl

        width = self.width
        # The line end in front keeps polars from taking the first bytes for a byte-order mark or a packer's.
        with self.path.open("rb") as packed, packed if self.unpack is None else self.unpack(packed) as file:
            file.seek(self.start - 1)
            text = file.read(self.stop - self.start + 1)
        # One column more than the header has catches rows that are too long, whichever columns are wanted.
        rows = pl.scan_csv(
            text,
            has_header=False,
            separator=self.separator,
            skip_lines=1,
            schema={str(place): pl.String for place in range(width + 1)},
            missing_columns="insert",
        )
        # Every cell is looked at, since polars lets an open quote in a column that it skips swallow the rows below.
        cells = pl.nth(range(width))
        doubtful = pl.any_horizontal(
            cells.str.len_bytes() > limits.CELL_CHARACTERS,
            cells.str.starts_with(' "'),
            pl.nth(width).str.strip_chars() != "",
        )
        return rows.with_columns(
            *(pl.nth(place).str.replace_all(trim, "") for place, trim in self.trims.items()),
            pl.when(doubtful).then(pl.lit("doubtful")).alias(str(width)),
        ).select(pl.nth(place) for place in [*places, width])


def cuts(path: Path, lines_above: int, least: int) -> Iterator[int]:
    """Where the rows start, then a row's end after every `least` bytes or so, and last the file's end."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(lines_above):
            file.readline()
        yield file.tell()
        while size - file.tell() > least:
            _skip_rows(file, least)
            if file.tell() < size:
                yield file.tell()
    yield size


def _skip_rows(file: IO[bytes], least: int) -> None:
    """A line's end is a row's end if an even number of quotation marks lie before it."""
    quotes = 0
    for done in range(0, least, _STEP):
        block = file.read(min(_STEP, least - done))
        quotes += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')))
    furthest = file.tell() + 4 * limits.CELL_CHARACTERS
    while line := file.readline(_STEP):
        quotes += line.count(b'"')
        if quotes % 2 == 0 and line.endswith(b"\n"):
            return
        if file.tell() > furthest:
            raise IrregularError
