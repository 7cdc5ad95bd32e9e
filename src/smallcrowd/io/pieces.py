"""Columns from a table that comes in pieces, so that no more than one piece's text is ever in memory."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol

import numpy as np

from smallcrowd.data.errors import InputError
from smallcrowd.data.forks import check_polars
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.dictionary import DictionaryEncoder, extend

if TYPE_CHECKING:
    import polars as pl


class Piece(Protocol):
    """Some rows of a file, which any process that sees the file can read."""

    @property
    def files(self) -> Mapping[str, int]:
        """The paths that it reads, with their sizes."""

    def load(self, places: Sequence[int]) -> "pl.DataFrame": ...


class Gatherer(Protocol):
    """Makes a column of its pieces."""

    def begin(self) -> None: ...

    def add(self, series: "pl.Series") -> None: ...

    def finish(self) -> Column: ...


class CodeGatherer:
    """The usual gatherer: a code per row, and each distinct value once."""

    def begin(self) -> None:
        self._encoder, self._codes = DictionaryEncoder(), np.empty(0, dtype=np.int32)

    def add(self, series: "pl.Series") -> None:
        extend(self._codes, self._encoder.add(series))

    def finish(self) -> Column:
        return Column(self._codes, self._encoder.finish())


def gather(
    name: str, frames: Iterable["pl.DataFrame"], places: Sequence[int], special: Mapping[int, Gatherer]
) -> list[Column]:
    """Each frame holds the columns of `places`, in that order."""
    check_polars()
    gatherers = [special.get(place) or CodeGatherer() for place in places]
    for gatherer in gatherers:
        gatherer.begin()
    rows = 0
    with ThreadPoolExecutor(3) as threads:
        for frame in frames:
            check_length(name, rows := rows + len(frame))
            list(threads.map(lambda gatherer, series: gatherer.add(series), gatherers, frame))
            del frame
    return [gatherer.finish() for gatherer in gatherers]


def check_length(name: str, rows: int) -> None:
    if rows > limits.ROWS:
        raise InputError(
            f"{name}: there are over {limits.ROWS:,} rows, which is the limit for one machine. "
            "Split the tasks over several runs, or pass --scheduler to `aggregate`."
        )
