"""Dates and times as people and platforms spell them, as UTC."""

import re
import warnings
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import itemgetter

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.errors import warn
from smallcrowd.data.ids import Ids
from smallcrowd.io.columns import Column
from smallcrowd.io.table import Table
from smallcrowd.io.values import MISSING

TIME = "datetime64[us]"
NO_TIME = np.datetime64("NaT", "us")

_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9}
_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES = {name: 3600 * hours for name, hours in _HOURS.items()}
_CLOCK = re.compile(
    r"(?:T|\b)(?<!:)(\d{1,2}:\d\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![:\d])"
    rf"(\s*(?:[AP]\.?M\b\.?)?\s*(?:{'|'.join(_ZONES)})?(?:[+-]\d\d?:?(?:\d\d)?)?)(?:\s*\(.*\))?",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(rf"(?:1899-12-31 )?{_CLOCK.pattern}", re.IGNORECASE)  # A sheet counts times from that day.
_EPOCH = datetime(1970, 1, 1)
# The ranges that tell a number's unit, with that unit in microseconds and the origin. The last is a spreadsheet's days.
_COUNTS = {
    "seconds": (1e8, 1e10, 1e6, 0),
    "milliseconds": (1e11, 1e13, 1e3, 0),
    "microseconds": (1e14, 1e16, 1, 0),
    "days": (3e4, 6e4, 86400e6, 25569),
}
_SPELLED = ("day first", "month first")
WAYS = ("plain", *_COUNTS, *_SPELLED)
"""Of reading a time, in order of preference."""
SAMPLE = 50


def read_times(table: Table, place: int | None, columns: dict[int, Column], date: int | None = None) -> Array | None:
    """A time for each row, or `None`, with the reason told, if the column cannot set the order.

    `date` is a second column that holds the day, should the first hold only the time of day.
    """
    if place is None:
        return None
    column, name = columns[place], table.header[place]
    values = column.ids.values
    if values.dtype.kind == "M":
        return column.spread(values.astype(TIME), NO_TIME)
    if date is not None and (since := since_midnight(column)) is not None:
        days = read_times(table, date, columns)
        return None if days is None else days.astype("datetime64[D]") + since
    if not len(values):
        return None
    times = _in_batches(column.ids, _plain)
    if times is None:
        times = next(iter(_counted(column.ids).values()), None)
    if times is None:
        times = _spelled(table, name, column)
    if times is None and date is not None:
        return read_times(table, date, columns)
    return None if times is None or np.isnat(times).all() else column.spread(times, NO_TIME)


def since_midnight(column: Column) -> Array | None:
    """For each row, if the column holds times of day alone."""
    if not all(map(_TIME_OF_DAY.fullmatch, column.ids.each())):
        return None
    moments = [_moment(f"1970-01-01 {text.split('1899-12-31')[-1]}", True) for text in column.ids.text]
    if None in moments:
        return None
    return column.spread(np.array(moments, dtype=TIME) - np.datetime64(_EPOCH), 0)


def readings(ids: Ids) -> dict[str, Array]:
    """These values as times, by the name of each way that reads them all. For a part of a column."""
    if ids.values.dtype.kind == "M":
        return dict.fromkeys(WAYS, ids.values.astype(TIME))
    if MISSING.issuperset(ids.each()):
        return dict.fromkeys(WAYS, np.full(len(ids), NO_TIME))
    if (times := _in_batches(ids, _plain)) is not None:
        return plain_readings(times)
    if (counted := _counted(ids)) or holds_no_dates(ids.head(SAMPLE)):
        return counted
    spelled = zip(_SPELLED, *_both_ways(ids), strict=True)
    return {way: times for way, times, unread in spelled if not unread.any()}


def plain_readings(times: Array) -> dict[str, Array]:
    """ISO 8601 may stand among dates that are spelled otherwise, within the years that those can have."""
    far = (times < np.datetime64("1900")) | (times >= np.datetime64("2200"))
    return dict.fromkeys(["plain"] if far.any() else ["plain", *_SPELLED], times)


def holds_no_dates(first: Sequence[str]) -> bool:
    """By a column's first `SAMPLE` distinct values."""
    return all(_moment(text, True) is _moment(text, False) is None for text in first)


def note_no_dates(table: Table, name: str, first: str) -> None:
    table.note(f"The column {name!r} holds no dates (it starts with {first[:40]!r}), so rows keep their order.")


def _in_batches(ids: Ids, read: Callable[[list[str]], Array | None]) -> Array | None:
    parts = []
    for texts in ids.batches():
        if (part := read(texts)) is None:
            return None
        parts.append(part)
    return np.concatenate(parts)


def _plain(texts: list[str]) -> Array | None:
    """The quick way, for ISO 8601."""
    try:
        if min(map(len, texts)) < 10 or set(map(itemgetter(4), texts)) != {"-"}:
            return None
        for ending in (" UTC", "Z"):
            if texts[0].endswith(ending):
                texts = list(map(str.removesuffix, texts, repeat(ending)))
        with warnings.catch_warnings(action="ignore"):  # numpy converts offsets to UTC, and warns that it has.
            return np.array(texts, dtype=TIME)
    except (TypeError, ValueError):
        return None


def _numbers(texts: list[str]) -> Array | None:
    try:
        return np.array([np.nan if text in MISSING else float(text.replace(",", ".")) for text in texts])
    except ValueError:
        return None


def _counted(ids: Ids) -> dict[str, Array]:
    numbers = ids.values.astype(float) if ids.values.dtype.kind in "iu" else _in_batches(ids, _numbers)
    if numbers is None:
        return {}
    known = numbers[~np.isnan(numbers)]
    for way, (low, high, unit, origin) in _COUNTS.items():
        if ((low < known) & (known < high)).all():
            micro = (numbers - origin) * unit
            return {way: np.asarray(np.round(micro, -3) if origin else np.round(micro)).astype(TIME)}
    return {}


def _both_ways(ids: Ids) -> tuple[list[Array], list[Array]]:
    """The times with the day first and with the month first, and for each the values that it fails to read."""
    expected = np.fromiter((text not in MISSING for text in ids.each()), dtype=bool)
    both = [np.fromiter((_moment(text, order) for text in ids.each()), dtype=TIME) for order in (True, False)]
    return both, [expected & np.isnat(times) for times in both]


def _spelled(table: Table, name: str, column: Column) -> Array | None:
    if holds_no_dates(first := column.ids.head(SAMPLE)):
        note_no_dates(table, name, first[0])
        return None
    (day_first, month_first), unread = _both_ways(column.ids)
    differ = (day_first != month_first) & ~np.isnat(day_first)
    if not unread[0].any() and not unread[1].any() and differ.any():
        example = column.ids.text_of(int(np.argmax(differ)))
        agree = np.array_equal(np.argsort(day_first, kind="stable"), np.argsort(month_first, kind="stable"))
        outcome = (
            "They set the order, which is the same either way, but" if agree else "Rows keep their order, and they"
        )
        warn(
            f"{table.name}: the dates in {name!r} are ambiguous, since {example!r} may give the day or the month "
            f"first. {outcome} are left out of the result. Write them as year-month-day to use them."
        )
        table.dates_are_ambiguous = True
        return day_first if agree else None
    if not unread[0].any() or not unread[1].any():
        return month_first if unread[0].any() else day_first
    bad = min(unread, key=np.count_nonzero)
    row = int(np.argmax(column.spread(bad, False)))
    cause = (
        f"{column.value(row)[:40]!r} in {name!r} is not a date like the others. Times are left out, and rows keep "
        "the file's order. Write them as year-month-day to use them."
    )
    warn(str(table.error(cause, row)))
    return None


def _moment(text: str, day_first: bool) -> datetime | None:
    """dateutil takes 50 microseconds a call, so it gets the day and the minute apart, each of which recurs."""
    clock = _CLOCK.search(text := text[:100])
    if clock is None:
        return _parse(text, day_first)
    day = _parse(f"{text[: clock.start()]} {text[clock.end() :]}", day_first)
    minute = _parse(f"1970-01-01 {clock[1]}{clock[3].upper()}", False)
    if day is None or minute is None:
        return None
    return day + (minute - _EPOCH) + timedelta(seconds=float((clock[2] or "0").replace(",", ".")))


@lru_cache(maxsize=2**14)
def _parse(text: str, day_first: bool) -> datetime | None:
    """A whole date whose day and month stand in this order. Dates with dots are day first wherever they are written."""
    from dateutil.parser import parse

    numbers, named = re.findall(r"\d+", text), re.search(r"[A-Za-z]{3}", text)
    if len(numbers) < (2 if named else 3) and not re.fullmatch(r"\d{8}(T\d{6}Z?)?", text.strip()):
        return None
    year_first = len(numbers[0]) > 2
    day_first = not year_first and bool(day_first or named or "." in text)
    try:
        # dateutil takes `GMT+1` to lie west of Greenwich, as POSIX does and people do not.
        moment = parse(re.sub(r"(GMT|UTC)(?=[+-])", "", text), default=datetime.min, dayfirst=day_first, tzinfos=_ZONES)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    in_order = year_first or named or int(numbers[0]) == (moment.day if day_first else moment.month)
    return moment if in_order and 1900 <= moment.year < 2200 else None
