"""Columns from a table that comes in pieces, so that no more than a piece's text is ever in memory."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from smallcrowd.data import InputError
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.dictionary import DictionaryEncoder, extend
from smallcrowd.io.sources.frames import column_of, nested_as_text
from smallcrowd.io.sources.iso_times import TIME, split_off_times
from smallcrowd.io.table import Table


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
