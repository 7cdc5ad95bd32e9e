"""A column of times, read piece by piece. Nearly every row has a time of its own, so their text must not be kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.ids import Ids
from smallcrowd.io.columns import Column
from smallcrowd.io.dictionary import extend
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.times import NO_TIME, TIME, WAYS, plain_readings, readings

if TYPE_CHECKING:
    import polars as pl

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?(Z| UTC)?$"
_READ = "a time"


class UnclearTimesError(Exception):
    """The pieces do not tell how to read the times, or there is something to say of them. The whole column will."""


@dataclass(frozen=True)
class TimeFormats:
    """The ways that read every piece so far."""

    left: tuple[str, ...] = WAYS
    differ: bool = False
    """Whether the day first and the month first gave different times."""

    @classmethod
    def of(cls, found: Mapping[str, Array]) -> "TimeFormats":
        differ = any(a is not b and a.tobytes() != b.tobytes() for a, b in pairwise(found.values()))
        return cls(tuple(way for way in WAYS if way in found), differ)

    def join(self, other: "TimeFormats") -> "TimeFormats":
        return TimeFormats(tuple(way for way in self.left if way in other.left), self.differ or other.differ)

    def choose(self) -> str:
        if not self.left or (self.differ and len(self.left) > 1):
            raise UnclearTimesError
        return self.left[0]


class TimeGatherer:
    """Gathers times, and gives the table a column that only tells them from gaps and from the heading."""

    def __init__(self, heading: str) -> None:
        self._heading = heading
        self.used = False

    def begin(self) -> None:
        self.used, self._ways = True, TimeFormats()
        self._codes = np.empty(0, dtype=np.int32)
        self._times = np.empty(0, dtype=TIME)
        self._month_first: list[tuple[int, Array]] = []

    def add(self, series: "pl.Series") -> None:
        import polars as pl

        codes = np.where(series.is_null().to_numpy(), np.int32(-1), np.int32(0))
        if series.dtype == pl.String:
            heading = (series == self._heading).fill_null(False)
            codes[heading.to_numpy()] = 1
            series = series.set(heading, None) if heading.any() else series
        found = _quickly(series) or _by_value(series)
        self._ways = self._ways.join(ways := TimeFormats.of(found))
        if not self._ways.left:
            raise UnclearTimesError
        if ways.differ and self._ways.left[0] != "month first":
            self._month_first.append((len(self._times), found["month first"]))
        extend(self._times, found[self._ways.left[0]])
        extend(self._codes, codes)

    def finish(self) -> Column:
        if self._ways.choose() == "month first":
            for start, times in self._month_first:
                self._times[start : start + len(times)] = times
        column = Column(self._codes, Ids([_READ, self._heading]))
        del self._codes, self._month_first
        return column

    def times(self, column: Column) -> Array | None:
        """`column` is what the table made of this one's, in which a repeated header has become a blank row."""
        if column.where(_READ.__ne__).any():
            raise UnclearTimesError
        self._times[~column.filled] = NO_TIME
        return None if np.isnat(self._times).all() else self._times


def _quickly(series: "pl.Series") -> dict[str, Array] | None:
    import polars as pl

    if series.dtype in (pl.Datetime, pl.Date):
        return dict.fromkeys(WAYS, series.to_numpy().astype(TIME))
    if series.dtype != pl.String or not series.count() or not series.str.contains(_ISO).all():
        return None
    bare = series.str.strip_chars_end("Z UTC").str.replace("T", " ", literal=True)
    times = bare.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return plain_readings(times.to_numpy()) if times.count() == series.count() else None


def _by_value(series: "pl.Series") -> dict[str, Array]:
    column = column_of(series).stripped()
    if column.ids.may_be_text and not all(text.isascii() and "\0" not in text for text in column.ids.each()):
        raise UnclearTimesError
    found = readings(column.ids)
    spread = {
        id(times): column.spread(times, NO_TIME) for times in {id(times): times for times in found.values()}.values()
    }
    return {way: spread[id(times)] for way, times in found.items()}
