"""Dates and times as people and platforms spell them, as UTC. polars reads ISO 8601, and dateutil the rest."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from smallcrowd.data import Array, Ids, warn
from smallcrowd.data.forks import polars_works
from smallcrowd.data.frames import to_series
from smallcrowd.io.columns import Column
from smallcrowd.io.sources.pieces import NO_TIME, TAKEN, TIME, split_off_times
from smallcrowd.io.table import Table
from smallcrowd.io.values import MISSING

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
_COUNTS = ((1e8, 1e10, 1e6, 0), (1e11, 1e13, 1e3, 0), (1e14, 1e16, 1, 0), (3e4, 6e4, 86400e6, 25569))


def read_times(table: Table, place: int | None, columns: dict[int, Column], date: int | None = None) -> Array | None:
    """A time for each row, or `None`, with the reason told, if the column cannot set the order.

    `date` is a second column that holds the day, should the first hold only the time of day.
    """
    if place is None:
        return None
    column, taken = columns[place], table.moments.pop(place, None)
    if column.ids.values.dtype.kind == "M":
        return column.spread(column.ids.values.astype(TIME), NO_TIME)
    if date is not None and (since := _since_midnight(column)) is not None:
        days = read_times(table, date, columns)
        return None if days is None else days.astype("datetime64[D]") + since
    if not len(column.ids):
        return None
    if taken is not None and column.ids.head(2) == [TAKEN]:
        return taken
    counted = _counted(column.ids)
    times = _spelled(table, table.header[place], column, taken) if counted is None else column.spread(counted, NO_TIME)
    if times is None and date is not None:
        return read_times(table, date, columns)
    return None if times is None or np.isnat(times).all() else times


def _since_midnight(column: Column) -> Array | None:
    """For each row, if the column holds times of day alone."""
    if not all(map(_TIME_OF_DAY.fullmatch, column.ids.each())):
        return None
    moments = [_moment(f"1970-01-01 {text.split('1899-12-31')[-1]}", True) for text in column.ids.text]
    if None in moments:
        return None
    return column.spread(np.array(moments, dtype=TIME) - np.datetime64(_EPOCH), 0)


def _counted(ids: Ids) -> Array | None:
    try:
        texts = ("nan" if text in MISSING else text.replace(",", ".") for text in ids.each())
        numbers = ids.values.astype(float) if ids.values.dtype.kind in "iu" else np.fromiter(map(float, texts), float)
    except ValueError:
        return None
    known = numbers[~np.isnan(numbers)]
    for low, high, unit, origin in _COUNTS:
        if ((low < known) & (known < high)).all():
            micro = (numbers - origin) * unit
            return np.asarray(np.round(micro, -3) if origin else np.round(micro)).astype(TIME)
    return None


def _spelled(table: Table, name: str, column: Column, taken: Array | None) -> Array | None:
    ids = column.ids
    quick = polars_works() and table.backend != "pandas"
    iso = split_off_times(to_series(ids.values))[1] if quick else np.full(len(ids), NO_TIME)
    if np.isnat(iso).all() and all(_moment(text, True) is _moment(text, False) is None for text in ids.head(50)):
        table.note(f"The column {name!r} holds no dates, so rows keep their order.")
        return None
    if not np.isnat(iso).any() and taken is None:
        return column.spread(iso, NO_TIME)
    rest = ids.take(places := np.flatnonzero(np.isnat(iso)))
    both, unread = [], []
    for order in (True, False):
        iso[places] = np.fromiter((_moment(text, order) for text in rest.each()), dtype=TIME)
        times = column.spread(iso, NO_TIME)
        both.append(times if taken is None else np.where(np.isnat(taken), times, taken))
        unread.append(np.isnat(times) & ~column.where(MISSING.__contains__) & column.filled)
    day_first, month_first = both
    differ = (day_first != month_first) & ~np.isnat(day_first)
    if not unread[0].any() and not unread[1].any() and differ.any():
        agree = np.array_equal(np.argsort(day_first, kind="stable"), np.argsort(month_first, kind="stable"))
        outcome = (
            "They set the order, which is the same either way, but" if agree else "Rows keep their order, and they"
        )
        warn(
            f"{table.name}: the dates in {name!r} are ambiguous, since {column.value(int(np.argmax(differ)))!r} may "
            f"give the day or the month first. {outcome} are left out of the result. Write them as year-month-day to "
            "use them."
        )
        table.ambiguous_dates.append(name)
        return day_first if agree else None
    if not unread[0].any() or not unread[1].any():
        return month_first if unread[0].any() else day_first
    row = int(np.argmax(min(unread, key=np.count_nonzero)))
    cause = (
        f"{column.value(row)[:40]!r} in {name!r} is not a date like the others. Times are left out, and rows keep "
        "the file's order. Write them as year-month-day to use them."
    )
    warn(str(table.error(cause, row)))
    return None


def _moment(text: str, day_first: bool) -> datetime | None:
    """dateutil takes 50 microseconds a call, so it gets the day and the minute apart, each of which recurs."""
    if text[4:5] == "-":
        with suppress(ValueError, OverflowError):
            return _in_utc(datetime.fromisoformat(text.removesuffix(" UTC")))
    clock = _CLOCK.search(text := text[:100])
    if clock is None:
        return _parse(text, day_first)
    day = _parse(f"{text[: clock.start()]} {text[clock.end() :]}", day_first)
    minute = _parse(f"1970-01-01 {clock[1]}{clock[3].upper()}", False)
    if day is None or minute is None:
        return None
    return day + (minute - _EPOCH) + timedelta(seconds=float((clock[2] or "0").replace(",", ".")))


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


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
        moment = _in_utc(moment)
    except (ValueError, OverflowError):
        return None
    in_order = year_first or named or int(numbers[0]) == (moment.day if day_first else moment.month)
    return moment if in_order and 1900 <= moment.year < 2200 else None
