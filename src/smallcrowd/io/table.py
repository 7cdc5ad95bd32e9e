"""What every source becomes before a format reads it: named columns that are loaded on demand."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np

from smallcrowd.data import Array, Ids, InputError, some, suggest, warn
from smallcrowd.data.frames import Backend
from smallcrowd.io import limits
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.names import key, plain_letters, roles


class Table:
    typed = False
    """Whether the source has missing values and numbers of its own, so that the text `NA` or `3.0` is meant."""
    in_memory = False
    backend: Backend = "polars"
    zoned: Sequence[int] = ()
    """The columns of typed times that have a zone, and so arrive in UTC."""
    files: Sequence[Path] = ()
    """The user's own files, where other processes could read this table from them."""

    def __init__(self, name: str, header: Sequence[str], first_row: int = 1) -> None:
        self.name = name
        self.owner = PurePath(name).name.removesuffix(".gz").rsplit(".", 1)[0]
        """The worker's name, should the table be one worker's file."""
        self.header = [plain_letters(cell) for cell in header]
        self.first_row = first_row
        self.notes: list[str] = []
        self.ambiguous_dates: list[str] = []
        """The columns whose dates may set the order of the rows, and cannot be kept."""
        self.moments: dict[int, Array] = {}
        """The times that were taken out of a `clock` column."""
        self.missing_words: set[str] = set()
        self._warned: set[str] = set()
        check_width(name, len(header))

    def standing_for(self, source: "Table") -> Self:
        """For a table that is made from another, to which all that is found in reading it then belongs."""
        self.owner, self.notes, self.moments = source.owner, source.notes, source.moments
        self.missing_words, self.ambiguous_dates = source.missing_words, source.ambiguous_dates
        return self

    def _load(self, places: Sequence[int]) -> list[Column]:
        raise NotImplementedError

    def _load_streaming(self, places: Sequence[int], trims: Mapping[int, str], clock: int | None) -> list[Column]:
        """For a table that can make use of what `columns` offers. Others define `_load`."""
        return self._load(places)

    def columns(
        self, places: Iterable[int | None], trims: Mapping[int, str] | None = None, clock: int | None = None
    ) -> dict[int, Column]:
        """These columns, read in one pass and without stray spaces.

        `trims` holds, for some columns, a pattern for text that does not matter. A table may cut it out early, so that
        fewer distinct values remain. So it may with the times in the column `clock`, which is then fit only for
        `read_times`.
        """
        wanted = [place for place in dict.fromkeys(places) if place is not None]
        loaded = self._load_streaming(wanted, trims or {}, clock) if wanted else []
        columns = [column.stripped() for column in loaded]
        columns = columns if self.in_memory else [self._in_plain_letters(column) for column in columns]
        return dict(zip(wanted, self._without_repeated_header(wanted, self._without_rule(columns)), strict=True))

    @cached_property
    def all_columns(self) -> dict[int, Column]:
        return self.columns(range(len(self.header)))

    def with_first_row(self, columns: Mapping[int, Column]) -> dict[int, Column]:
        """For a table that turns out to have no header."""
        self.first_row -= 1
        return {place: Column.stack([Column.of([self.header[place] or None]), columns[place]]) for place in columns}

    def column(self, place: int) -> Column:
        return self.columns([place])[place]

    def _in_plain_letters(self, column: Column) -> Column:
        ids = column.ids
        if not ids.may_be_text or all(text.isascii() and "\0" not in text for text in map("".join, ids.batches())):
            return column
        plain = column.map(lambda value: plain_letters(value) or None if isinstance(value, str) else value)
        if plain is not column:
            self.note("Invisible characters were dropped, and accents and full-width letters put in their usual form.")
        return plain

    def _without_rule(self, columns: list[Column]) -> list[Column]:
        """A row of dashes under the header is decoration, unless the dash comes again as a label."""
        if not self._starts_with_dashes(columns) or any(column.counts()[column.codes[0]] > 1 for column in columns):
            return columns
        self.note("The dashes under the header count as a blank row.")
        return [column.mark(np.arange(len(column)) == 0, Aside.EMPTY).compact() for column in columns]

    def _starts_with_dashes(self, columns: list[Column]) -> bool:
        if self.typed or len(columns) < 2 or not len(columns[0]):
            return False
        return all(set(column.value(0)) == {"-"} for column in columns)

    def _without_repeated_header(self, places: list[int], columns: list[Column]) -> list[Column]:
        """Files that were pasted together hold their header more than once."""
        named = self.header_is_certain and any(self.header[place] for place in places)
        if self.typed or len(columns) < 2 or not named:
            return columns
        repeats = np.ones(len(columns[0]), dtype=bool)
        for place, column in sorted(zip(places, columns, strict=True), key=lambda pair: len(pair[1].ids)):
            name = self.header[place]
            repeats &= column.where(name.__eq__) if name else ~column.filled
            if not repeats.any():
                return columns
        self.note("The header appears again further down, and counts as a blank row there.")
        return [column.mark(repeats, Aside.EMPTY).compact() for column in columns]

    @cached_property
    def header_is_certain(self) -> bool:
        """A first row that repeats a cell may be data."""
        names = [name for name in self.header if name]
        return len(set(names)) == len(names) and roles(names) > 0

    def row_ids(self, length: int) -> Column:
        """Ids for rows that have none."""
        return Column(np.arange(length, dtype=np.int32), Ids(np.arange(length)))

    @cached_property
    def keys(self) -> list[str]:
        return [key(name) for name in self.header]

    def find(self, *names: str) -> int | None:
        """The place of the first of these columns that is present. The names are given as keys."""
        return next(iter(self.places(names)), None)

    def places(self, names: Iterable[str]) -> list[int]:
        """Those of all that are present, in the order of the names."""
        return [self.keys.index(name) for name in names if name in self.keys]

    def has(self, *names: str) -> bool:
        return all(name in self.keys for name in names)

    def prefixed(self, *prefixes: str) -> dict[str, int]:
        """The columns that start with one of the prefixes, in any case, by the rest of their name."""
        found: dict[str, int] = {}
        for place, name in enumerate(self.header):
            prefix = next((prefix for prefix in prefixes if name.lower().startswith(prefix)), None)
            if prefix is not None and name[len(prefix) :]:
                found.setdefault(name[len(prefix) :], place)
        return found

    def named(self, wanted: str, flag: str, fields: dict[str, int] | None = None) -> int:
        """The column that the user named, or gave by its number. `fields` holds shorter names for some."""
        known = {name: place for place, name in reversed(list(enumerate(self.header)))} | (fields or {})
        name = self.choose(wanted, flag, known) if wanted in known or not re.fullmatch(r"\d+-\d+", wanted) else None
        if name is not None:
            return known[name]
        if "+" in wanted and "," not in wanted:
            wanted = next((part for part in wanted.split("+") if part and not match(part, known)), wanted)
        if (number := re.fullmatch(r"(\d{1,9})(-\1)?", wanted)) and 1 <= int(number[1]) <= len(self.header):
            return int(number[1]) - 1
        raise self.error(
            f"there is no column {wanted!r} for {flag}.{suggest(wanted, known)} The columns are {self.listing()}."
        )

    def choose(self, wanted: str, flag: str, names: Iterable[str]) -> str | None:
        """As `match`, with a warning if `a,b` fits several, since the user may have meant them together."""
        present = list(names)
        name = match(wanted, present)
        if name is not None and "," in wanted and key(name) != key(wanted) and flag not in self._warned:
            found = list(dict.fromkeys(filter(None, (match(part, present) for part in wanted.split(",")))))
            if len(found) > 1:
                self._warned.add(flag)
                advice = f" To name a task by them together, pass --task {'+'.join(found)}." * (flag == "--task")
                warn(f'{self.name}: of {some(found)}, {flag} uses only the first. A comma means "or".{advice}')
        return name

    def listing(self) -> str:
        return some([name for name in dict.fromkeys(self.header) if name], 40)

    def note(self, text: str) -> None:
        if f"{self.name}: {text}" not in self.notes:
            self.notes.append(f"{self.name}: {text}")

    def error(self, cause: str, row: int | None = None) -> InputError:
        """`row` counts data rows from 0; the message counts as a spreadsheet does."""
        place = self.name if row is None else f"{self.name}, row {row + self.first_row:,}"
        return InputError(f"{place}: {cause}")


def check_width(name: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{name}: it has {width:,} columns, and the limit is {limits.COLUMNS:,}. Use a row per label.")


def match(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is meant. `a,b` means whichever is present, so that one option serves files that differ."""
    present = list(names)
    for choice in (wanted, *(part.strip() for part in wanted.split(","))):
        if choice in present:
            return choice
        for name in present:
            if key(name) == key(choice) != "":
                return name
    return None


class ListTable(Table):
    """Columns that are at hand, or lists of plain Python values."""

    def __init__(self, name: str, header: Sequence[str], cells: Sequence[Any], first_row: int = 1, typed: bool = True):
        super().__init__(name, header, first_row)
        self.typed, self._cells = typed, cells

    def _load(self, places: Sequence[int]) -> list[Column]:
        chosen = (self._cells[place] for place in places)
        return [cells if isinstance(cells, Column) else Column.of(cells) for cells in chosen]
