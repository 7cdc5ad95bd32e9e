"""Columns from a table that comes in pieces, so that no more than a piece's text is ever in memory."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from smallcrowd.data import Array, InputError
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.dictionary import DictionaryEncoder, extend
from smallcrowd.io.sources.frames import column_of, nested_as_text
from smallcrowd.io.table import Table

TIME = "datetime64[us]"
NO_TIME = np.datetime64("NaT", "us")
_ISO = ("%FT%T%.fZ", "%F %T%.f", "%FT%T%.f", "%F %T%.f UTC", "%FT%T%.f%#z", "%F %T%.f%#z", "%F", "%F %R", "%FT%R")
TAKEN = "1970-01-01"
"""Stands for a time that `split_off_times` took."""


def split_off_times(cells: "pl.Series") -> tuple["pl.Series", Array]:
    """The cells with one text in place of all that polars can read as times, and those times.

    Nearly every row has a time of its own, so their text would cost more memory than the labels do.
    """
    times = np.full(len(cells), NO_TIME)
    if cells.dtype in (pl.Datetime, pl.Date):
        times, cells = cells.to_numpy().astype(TIME), pl.Series(dtype=pl.String).extend_constant(None, len(cells))
    elif cells.dtype == pl.String:
        left = cells.str.contains(r"^\d{4}-").arg_true().to_numpy()
        for layout in _ISO:
            if len(left):
                found = cells.gather(left).str.to_datetime(layout, time_unit="us", strict=False, cache=False)
                times[left] = found.to_numpy()
                left = left[np.isnat(times[left])]
    else:
        return cells, times
    return pl.select(pl.when(pl.Series(np.isnat(times))).then(cells).otherwise(pl.lit(TAKEN))).to_series(), times


class PiecewiseTable(Table):
    def _pieces(self, places: Sequence[int]) -> Iterator[list["pl.Series"]]:
        """These columns, some rows at a time. There is at least one piece."""
        raise NotImplementedError

    def _load_streaming(self, places: Sequence[int], trims: Mapping[int, str], clock: int | None) -> list[Column]:
        times = np.empty(0, dtype=TIME)

        def shortened(place: int, cells: "pl.Series") -> "pl.Series":
            if place == clock:
                cells, found = split_off_times(cells)
                extend(times, found)
            trimmed = place in trims and cells.dtype.to_python() is str
            return cells.str.replace_all(trims[place], "") if trimmed else cells

        if clock is not None:
            self.moments[clock] = times
        pieces = (list(map(shortened, places, piece)) for piece in self._pieces(places))
        ahead = [next(pieces), next(pieces, [])]
        if not ahead[1]:
            return list(map(column_of, ahead[0]))
        encoders, codes = [DictionaryEncoder() for _ in places], [np.empty(0, dtype=np.int32) for _ in places]
        with ThreadPoolExecutor(3) as threads:
            for piece in chain((ahead.pop(0) for _ in range(2)), pieces):
                check_length(self.name, len(codes[0]) + len(piece[0]))
                list(map(extend, codes, threads.map(DictionaryEncoder.add, encoders, map(nested_as_text, piece))))
                del piece
        return [Column(own, encoder.finish()) for own, encoder in zip(codes, encoders, strict=True)]


def check_length(name: str, rows: int) -> None:
    if rows > limits.ROWS:
        raise InputError(
            f"{name}: there are over {limits.ROWS:,} rows, which is the limit for one machine. "
            "Split the tasks over several runs, or pass --scheduler to `aggregate`."
        )
