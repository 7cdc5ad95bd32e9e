"""A column as integer codes and distinct values, so that cleaning costs time per value and not per row."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from smallcrowd.data import Array, Bools, Ids, Ints, as_text, fold, look_up
from smallcrowd.data.arrays import blocks, tally
from smallcrowd.data.ids import encode_values
from smallcrowd.io.dictionary import DictionaryEncoder


class Aside(IntEnum):
    """Why a row gives no label. These stand among a column's codes; the names, in lower case, reach the summary."""

    EMPTY = -1
    MULTIPLE_ANSWERS = -2
    NOT_A_CLASS = -3
    NOT_ASKED = -4
    SKIPPED = -5
    REJECTED = -6
    USED_AS_GOLD = -7
    IGNORED = -8
    OTHER_WORKFLOW = -9
    DRAFT = -10
    NO_TASK = -11
    NO_WORKER = -12
    BLANK_ROW = -13
    MISSING_WORD = -14
    TAINTED = -15
    WITHDRAWN = -16
    NO_CHOICE = -17

    @property
    def cause(self) -> str:
        return self.name.lower().replace("_", " ")


# At the end of a lookup table, these make every negative code look up itself.
_NEGATIVES = np.arange(-len(Aside), 0, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class Column:
    codes: Ints
    ids: Ids

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Column":
        """From plain values, among which an `Aside` marks a row without one."""
        plain = list(values)
        if Aside not in set(map(type, plain)):
            return cls(*encode_values(plain))
        codes, ids = encode_values(None if type(value) is Aside else value for value in plain)
        causes = np.array([value if type(value) is Aside else 0 for value in plain], dtype=np.int32)
        return cls(np.where(causes < 0, causes, codes), ids)

    @classmethod
    def constant(cls, value: Any, length: int) -> "Column":
        return cls(np.zeros(length, dtype=np.int32), Ids([value]))

    @classmethod
    def blank(cls, length: int) -> "Column":
        return cls(np.full(length, Aside.EMPTY, dtype=np.int32), Ids([]))

    @classmethod
    def stack(cls, columns: Sequence["Column"], *, across: bool = False) -> "Column":
        """The columns end to end or, `across`, row by row, under one list of values."""
        if len(columns) == 1:
            return columns[0]
        lookups, ids = _merged(list({id(column.ids): column.ids for column in columns}.values()))
        parts = [column.recode(lookups[id(column.ids)], ids).codes if lookups else column.codes for column in columns]
        return cls(np.stack(parts, axis=1).ravel() if across else np.concatenate(parts), ids)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def filled(self) -> Bools:
        return self.codes >= 0

    def counts(self) -> Ints:
        """The number of rows that hold each value."""
        return tally(self.codes, len(self.ids) + len(Aside))[: len(self.ids)]

    @property
    def n_used(self) -> int:
        """How many different values the rows hold."""
        return int(np.count_nonzero(self.counts()))

    def differs_within(self, owner: "Column") -> bool:
        """Whether any two rows with one value of `owner`, such as those of one task, have different values here."""
        return owner.n_pairs(self) > owner.take(self.filled).n_used

    def n_pairs(self, other: "Column") -> int:
        """How many different pairs of values the rows hold."""
        known = self.filled & other.filled
        pairs = np.multiply(self.codes[known], len(other.ids), dtype=np.int64)
        pairs += other.codes[known]
        pairs.sort()
        return int(np.count_nonzero(pairs[1:] != pairs[:-1])) + bool(len(pairs))

    def recode(self, lookup: Ints, ids: Ids) -> "Column":
        return Column(look_up(np.concatenate([lookup, _NEGATIVES], dtype=np.int32), self.codes), ids)

    def map(self, change: Callable[[Any], Any]) -> "Column":
        """With each distinct value changed into another, `None` or an `Aside`. Values that become equal merge."""
        if self.ids.values.dtype.kind == "M":
            return self
        if self.ids.packed and (changed := self._map_packed(change)) is not None:
            return changed
        old = self.ids.tolist()
        return self.with_values(old, list(map(change, old)))

    def _map_packed(self, change: Callable[[Any], Any]) -> "Column | None":
        """A batch at a time; `None` if a value becomes something other than text."""
        if all(list(map(change, old)) == old for old in self.ids.batches()):
            return self
        encoder, lookups = DictionaryEncoder(), []
        for old in self.ids.batches():
            new = Column.of(map(change, old))
            if not is_text(new.ids):
                return None
            lookups.append(new.recode(encoder.add_ids(new.ids), new.ids).codes)
        return self.recode(np.concatenate(lookups), encoder.finish())

    def with_values(self, old: list[Any], new: list[Any]) -> "Column":
        if new == old and Aside not in set(map(type, new)) and set(map(type, new)) == set(map(type, old)):
            return self
        changed = Column.of(new)
        return self.recode(changed.codes, changed.ids)

    def stripped(self) -> "Column":
        """Without the spaces around text. Text of spaces alone is empty."""
        if not self.ids.may_be_text:
            return self
        batches = self.ids.batches() if self.ids.packed else [self.ids.values.tolist()]
        with suppress(TypeError):
            if all(list(map(str.strip, old)) == old and all(old) for old in batches):
                return self
        return self.map(lambda value: value.strip() or None if isinstance(value, str) else value)

    def where(self, test: Callable[[str], object]) -> Bools:
        """The rows whose text passes the test."""
        return self.spread(np.fromiter(map(bool, map(test, self.ids.each())), bool, len(self.ids)), False)

    def among(self, *words: str) -> Bools:
        """The rows that hold one of these folded words."""
        return self.where(lambda text: fold(text) in words)

    def spread(self, values: Array, missing: Any) -> Array:
        """One entry per row, from one per distinct value."""
        padded: Array = np.concatenate([values, np.full(len(Aside), missing, dtype=values.dtype)])[self.codes]
        return padded

    def mark(self, rows: Bools, cause: Aside) -> "Column":
        return Column(np.where(rows, np.int32(cause), self.codes), self.ids) if rows.any() else self

    def otherwise(self, other: "Column") -> "Column":
        """With the gaps filled from another column."""
        if self.filled.all():
            return self
        both = Column.stack([self, other])
        return Column(np.where(self.filled, both.codes[: len(self)], both.codes[len(self) :]), both.ids)

    def take(self, rows: Ints | Bools) -> "Column":
        return Column(self.codes[rows], self.ids)

    def first_rows(self) -> Ints:
        """Where each value first appears, or the length of the column."""
        first = np.full(len(self.ids) + len(Aside), len(self), dtype=np.int32)
        for block in blocks(len(self)):
            np.minimum.at(first, self.codes[block], np.arange(block.start, block.stop, dtype=np.int32))
        return first[: len(self.ids)]

    def compact(self) -> "Column":
        """Coded in order of first appearance, without unused values."""
        highest = np.maximum.accumulate(self.codes)
        # The highest code so far rises once per value only if each new code is the next.
        if len(self) and highest[0] == 0 and np.count_nonzero(highest[1:] != highest[:-1]) == len(self.ids) - 1:
            return self
        del highest
        first = self.first_rows()
        used = np.count_nonzero(first < len(self))
        return self.reorder(np.argsort(first)[:used])

    def reorder(self, order: Ints) -> "Column":
        lookup = np.full(len(self.ids), -1, dtype=np.int32)
        lookup[order] = np.arange(len(order))
        return self.recode(lookup, self.ids.take(order))

    def value(self, row: int) -> str:
        return as_text(self.ids.values[self.codes[row]]) if self.codes[row] >= 0 else ""


def melt(columns: Sequence[Column]) -> tuple[Ints, Ints, Column]:
    """The cells that are not empty, row by row: each one's row, its place among the columns, and its value."""
    cells = Column.stack(columns, across=True)
    row, place = np.nonzero(cells.filled.reshape(-1, len(columns)))
    return row, place, cells.take(cells.filled)


def is_text(ids: Ids) -> bool:
    return ids.packed or (ids.may_be_text and set(map(type, ids.values.tolist())) <= {str})


def _merged(lists: list[Ids]) -> tuple[dict[int, Ints], Ids]:
    """One list of values, and by the `id` of each given list the new codes of its own, unless there is only one."""
    if len(lists) == 1:
        return {}, lists[0]
    if any(ids.packed for ids in lists) and all(map(is_text, lists)):
        encoder = DictionaryEncoder()
        return {id(ids): encoder.add_ids(ids) for ids in lists}, encoder.finish()
    lookup, merged = encode_values(value for ids in lists for value in ids.tolist())
    lookups = np.split(lookup, np.cumsum([len(ids) for ids in lists[:-1]]))
    return dict(zip(map(id, lists), lookups, strict=True)), merged
