"""The distinct values of a column, kept as they were given and matched by their text."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat
from operator import eq
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Ints

MANY = 2**19
"""From this many on, text ids are packed into one array, and none is kept as a Python string."""
BATCH = 2**15
PACKED = np.dtypes.StringDType()

_WHOLE_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0{1,2}")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")


def as_text(value: object) -> str:
    """The text by which a value is matched: `7`, `7.0` and `"7"` are one id, and `"007"` is another."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def fold(text: str) -> str:
    """The text without the differences that never set two classes apart: case, spacing, and `3.0` for `3`."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    whole = _WHOLE_DECIMAL.fullmatch(plain)
    return whole[1] if whole else plain


def natural_key(text: str) -> tuple[Any, ...]:
    """Sorts numbers by value, before words; digits inside words count as numbers too."""
    if _NUMBER.fullmatch(text):
        return (0, float(text), text)
    parts = re.split(r"(\d{1,15})", text.casefold())
    return (1, [int(part) if place % 2 else part for place, part in enumerate(parts)], text)


class Ids:
    """Distinct ids of tasks, workers or classes. An id's position is its integer code.

    `text` and `codes` cost over 100 bytes per id, and stay. Where there may be millions, as of tasks, use `text_of`,
    `head`, `batches` and `find`.
    """

    def __init__(self, values: Array | Sequence[Any]) -> None:
        self.values: Array = values if isinstance(values, np.ndarray) else _array_of(values)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Ids({self.values!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values}

    def __sizeof__(self) -> int:
        sample = self.values[:: len(self) // 100 + 1].tolist() if self.may_be_text else []
        beside = sum(len(str(value)) if self.packed else value.__sizeof__() for value in sample)
        return self.values.nbytes + beside * len(self) // max(len(sample), 1)

    @property
    def packed(self) -> bool:
        return self.values.dtype.kind == "T"

    @property
    def may_be_text(self) -> bool:
        return self.values.dtype.kind in "OUT"

    @cached_property
    def text(self) -> list[str]:
        values = self.tolist()
        return values if self.packed or set(map(type, values)) == {str} else list(map(as_text, values))

    def text_of(self, code: int) -> str:
        return Ids(self.values[[code]]).text[0]

    def head(self, number: int) -> list[str]:
        """The text of the first few."""
        return Ids(self.values[:number]).text

    def batches(self) -> Iterator[list[str]]:
        """The text, a part at a time."""
        if len(self) < MANY and not self.packed:
            yield self.text
        else:
            yield from (Ids(self.values[start : start + BATCH]).text for start in range(0, len(self), BATCH))

    def each(self) -> Iterator[str]:
        return chain.from_iterable(self.batches())

    @cached_property
    def codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.text)}

    @cached_property
    def _folded_codes(self) -> dict[str, int]:
        return {fold(text): code for text, code in reversed(self.codes.items())}

    @cached_property
    def hashes(self) -> Array:
        """A number for each id that depends on its text alone, for lots that must not depend on row order."""
        encoded = map(str.encode, self.each(), repeat("utf-8"), repeat("replace"))
        return np.fromiter(map(zlib.crc32, encoded), dtype=np.uint64, count=len(self))

    def tolist(self) -> list[Any]:
        """The ids as plain Python values."""
        values = self.values.astype("datetime64[us]") if self.values.dtype == "datetime64[ns]" else self.values
        return list(values.tolist())

    def code_of(self, value: object, *, loosely: bool = False) -> int:
        """The code of one id, or -1. Classes are matched `loosely`, by their folded text."""
        text = as_text(value)
        code = self.codes.get(text, -1)
        return self._folded_codes.get(fold(text), -1) if code < 0 and loosely else code

    def find(self, others: "Ids", *, loosely: bool = False) -> Ints:
        """The code here of each of `others`, or -1."""
        if others is self:
            return np.arange(len(self), dtype=np.int32)
        if loosely:
            return np.array([self.code_of(text, loosely=True) for text in others.text], dtype=np.int32)
        if len(self) >= MANY:
            return self._find_by_hash(others)
        return np.fromiter(map(self.codes.get, others.each(), repeat(-1)), dtype=np.int32, count=len(others))

    def _find_by_hash(self, others: "Ids") -> Ints:
        """Each of `others` is compared with the ids that have its hash, one after another."""
        near = np.flatnonzero(_sieve(self.hashes, others.hashes))
        near = near[np.argsort(self.hashes[near])]
        known = np.append(self.hashes[near], np.uint64(2**64 - 1))
        codes = np.full(len(others), -1, dtype=np.int32)
        for start in range(0, len(others), BATCH):
            sought = np.arange(start, min(start + BATCH, len(others)))
            place = np.searchsorted(known, others.hashes[sought])
            while (alike := known[place] == others.hashes[sought]).any():
                sought, place = sought[alike], place[alike]
                same = np.fromiter(map(eq, self.take(near[place]).text, others.take(sought).text), dtype=bool)
                codes[sought[same]] = near[place[same]]
                sought, place = sought[~same], place[~same] + 1
        return codes

    def take(self, codes: Array) -> "Ids":
        return Ids(self.values[codes])

    def union(self, others: "Ids", *, loosely: bool = False) -> "Ids":
        """These ids with their codes unchanged, followed by those of `others` that are new."""
        new = others.take(self.find(others, loosely=loosely) < 0)
        if len(new) and self.packed and (new.packed or new.tolist() == new.text):
            return Ids(np.concatenate([self.values, new.values.astype(PACKED)]))
        return Ids([*self.tolist(), *new.tolist()]) if len(new) else self

    def natural_order(self) -> Ints:
        return np.array(sorted(range(len(self)), key=lambda code: natural_key(self.text[code])), dtype=np.int32)


def _sieve(hashes: Array, wanted: Array) -> Array:
    """Marks those of `hashes` that are wanted, and few others."""
    last = np.uint32(2 ** min(len(wanted).bit_length() + 8, 26) - 1)
    seen = np.zeros(int(last) + 1, dtype=bool)
    seen[wanted.astype(np.uint32) & last] = True
    return np.asarray(seen[hashes.astype(np.uint32) & last])


def mix(one: Array, other: Array | int) -> Array:
    """Scrambles two hashes, or a hash and a seed, into one."""
    other = np.asarray(other % 2**64 if isinstance(other, int) else other, np.uint64)
    lot = one * np.uint64(0xD6E8FEB86659FD93) + other
    for _ in range(3):
        lot = (lot ^ (lot >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(lot)


def encode_values(values: Iterable[Any]) -> tuple[Ints, Ids]:
    """Codes for plain Python values, in order of first appearance. `None` and NaN get -1."""
    codes: dict[str, int] = {}
    distinct: list[Any] = []
    coded = []
    for value in values:
        if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
            coded.append(-1)
            continue
        code = codes.setdefault(as_text(value), len(distinct))
        if code == len(distinct):
            distinct.append(value)
        coded.append(code)
    return np.array(coded, dtype=np.int32), Ids(distinct)


def _array_of(values: Sequence[Any]) -> Array:
    """A typed array where all values are of one numeric kind; numpy must not turn a mixture into text."""
    plain = [value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in values]
    if {type(value) for value in plain} in ({int}, {float}, {bool}):
        return np.array(plain)
    return np.fromiter(plain, dtype=object, count=len(plain))
