"""What a worker finds in one piece of a long table: all that the way to read the whole depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smallcrowd.data.arrays import Ints
from smallcrowd.data.ids import Ids
from smallcrowd.io import times
from smallcrowd.io.columns import Column, is_text
from smallcrowd.io.formats.long import ColumnRoles, recurs
from smallcrowd.io.pieces import Piece
from smallcrowd.io.sources.delimited import unguard
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.table import Table
from smallcrowd.io.time_pieces import TimeFormats
from smallcrowd.io.values import MISSING, IdStyle


class UnsplittableError(Exception):
    """The source cannot be read in pieces. The message says why, as a clause."""


@dataclass(frozen=True, eq=False)
class ValueCounts(Column):
    """A row for each value, which stands for `weights` rows."""

    weights: Ints

    @classmethod
    def with_weights(cls, ids: Ids, weights: Ints) -> "ValueCounts":
        return cls(np.arange(len(ids), dtype=np.int32), ids, weights)

    def counts(self) -> Ints:
        return self.weights

    def join(self, later: "ValueCounts") -> "ValueCounts":
        both = Column.stack([self, later])
        weights = np.zeros(len(both.ids), dtype=np.int64)
        np.add.at(weights, both.codes, np.concatenate([self.weights, later.weights]))
        return ValueCounts.with_weights(both.ids, weights)


@dataclass(frozen=True)
class Source:
    """What a worker must know of a table to read a piece of it."""

    name: str
    header: list[str]
    typed: bool
    guarded: bool
    layout: ColumnRoles
    task: list[int]
    """The columns that name the task."""

    @property
    def named(self) -> list[int]:
        """The columns of ids, with the worker's last."""
        return [*self.task, self.layout.places["worker"]]


class PieceTable(Table):
    def __init__(self, source: Source, piece: Piece, *, first: bool) -> None:
        super().__init__(source.name, source.header)
        self.typed, self._source, self._piece, self._first = source.typed, source, piece, first

    def read(self) -> tuple[dict[int, Column], bool]:
        """The cleaned columns and, where the table seems to have no header, whether a cell of that row recurs."""
        layout = self._source.layout
        columns = self.columns([*layout.wanted, *self._source.task])
        again = layout.headless and recurs(self, columns)
        return self.with_first_row(columns) if layout.headless and self._first else columns, again

    def _load(self, places: Sequence[int]) -> list[Column]:
        for path, size in self._piece.files.items():
            self._check(Path(path), size)
        columns = list(map(column_of, self._piece.load(places)))
        return [column.map(unguard) for column in columns] if self._source.guarded else columns

    def _check(self, path: Path, size: int) -> None:
        try:
            path.open("rb").close()
            fault = None if path.stat().st_size == size else "it has another size there, or has changed"
        except OSError as error:
            fault = error.strerror or str(error)
        if fault:
            raise self.error(
                f"a Dask worker cannot read {path} ({fault}). Every worker needs the same files under the same path, "
                "as on a shared drive. Or pipe a file in as `-`, to have it read here and sent."
            )

    def _without_rule(self, columns: list[Column]) -> list[Column]:
        if self._first and self._starts_with_dashes(columns):
            raise UnsplittableError("dashes stand under the header")
        return columns


@dataclass(frozen=True)
class Times:
    ways: TimeFormats
    known: bool
    """Whether any row has one."""
    first: list[str]
    of_day: bool
    """Whether all are times of day, beside a column of dates."""

    @classmethod
    def of(cls, column: Column, *, dated: bool) -> "Times":
        ids = column.ids
        known = ids.values.dtype.kind == "M" or not MISSING.issuperset(ids.each())
        of_day = dated and ids.values.dtype.kind != "M" and times.since_midnight(column) is not None
        return cls(TimeFormats.of(times.readings(ids)), known, ids.head(times.SAMPLE), of_day)

    def join(self, later: "Times") -> "Times":
        first = list(dict.fromkeys(self.first + later.first))[: times.SAMPLE]
        return Times(self.ways.join(later.ways), self.known or later.known, first, self.of_day and later.of_day)


@dataclass(frozen=True)
class Profile:
    """Those of consecutive pieces join into that of both."""

    rows: int
    notes: frozenset[str]
    again: bool
    styles: list[IdStyle]
    """For `Source.named`."""
    kinds: list[frozenset[str]]
    """The types of those ids."""
    values: dict[int, ValueCounts]
    """Of the label, the question and the workflow, by place."""
    times: dict[int, Times]

    def join(self, later: "Profile") -> "Profile":
        return Profile(
            self.rows + later.rows,
            self.notes | later.notes,
            self.again or later.again,
            list(map(IdStyle.join, self.styles, later.styles)),
            list(map(frozenset.union, self.kinds, later.kinds)),
            {place: tally.join(later.values[place]) for place, tally in self.values.items()},
            {place: found.join(later.times[place]) for place, found in self.times.items()},
        )


def profile(source: Source, first: bool, piece: Piece) -> Profile:
    table, layout = PieceTable(source, piece, first=first), source.layout
    columns, again = table.read()
    named = [columns[place].ids for place in source.named]
    listed = [place for place in (layout.places["label"], layout.question, layout.workflow) if place is not None]
    timed = [place for place in (layout.time, layout.date) if place is not None]
    return Profile(
        len(columns[source.task[0]]),
        frozenset(table.notes),
        again,
        [IdStyle.of(table, ids) for ids in named],
        [frozenset(["text" if is_text(ids) else ids.values.dtype.kind] if len(ids) else []) for ids in named],
        {place: ValueCounts.with_weights(columns[place].ids, columns[place].counts()) for place in listed},
        {place: Times.of(columns[place], dated=place == layout.time and layout.date is not None) for place in timed},
    )
