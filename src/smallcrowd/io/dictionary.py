"""Dictionary encoding of a column that arrives in pieces.

The categoricals of polars could do this, but with 3 million distinct values the read takes twice as long, in the
same memory.
"""

import numpy as np

from smallcrowd.data import Array, Ids, Ints, ids
from smallcrowd.data.arrays import blocks
from smallcrowd.data.frames import plain_series, to_array, to_series
from smallcrowd.io.deferred import pl


def extend(array: Array, more: Array) -> None:
    """Appends in place, which spares a copy of a large array. There must be no view of it.

    For packed text this takes numpy 2.1.
    """
    start = len(array)
    array.resize((start + len(more), *array.shape[1:]), refcheck=False)
    array[start:] = more


class DictionaryEncoder:
    """Numbers values of one type in order of first appearance.

    Values count as equal if 128 bits of hash are: among a billion, the odds of a false match are below 1e-20.
    """

    def __init__(self) -> None:
        self._keys = np.empty((0, 2), dtype=np.uint64)
        self._slots = np.empty(0, dtype=np.int32)
        self._values: Array | None = None

    def add(self, series: "pl.Series") -> Ints:
        """The code of each row, or -1 for a null."""
        series = plain_series(series)
        if self._values is None:
            self._values = to_array(series.clear(), pack=True).copy()
        if series.has_nulls():
            codes = np.full(len(series), -1, dtype=np.int32)
            codes[series.is_not_null().to_numpy()] = self.add(series.drop_nulls())
            return codes
        codes, new = self._number(np.stack([series.hash(seed).to_numpy() for seed in (1, 2)], axis=1))
        extend(self._values, to_array(series.gather(new), pack=True))
        return codes

    def add_ids(self, more: Ids) -> Ints:
        parts = [self.add(to_series(more.values[block])) for block in blocks(len(more))]
        return np.concatenate([np.empty(0, dtype=np.int32), *parts])

    def finish(self) -> Ids:
        """The values by code. The encoder is empty afterwards."""
        values = np.empty(0, dtype=object) if self._values is None else self._values
        DictionaryEncoder.__init__(self)
        return Ids(values.astype(object) if values.dtype.kind == "T" and len(values) < ids.MANY else values)

    def _number(self, keys: Array) -> tuple[Ints, Ints]:
        """The codes, and the rows that brought a new value. Each row is first entered as if it did."""
        known = len(self._keys)
        self._make_room(known + len(keys))
        extend(self._keys, keys)
        codes, slots = self._probe(keys, known)
        new = np.flatnonzero(codes == np.arange(known, known + len(keys), dtype=np.int32))
        final = np.empty(len(keys), dtype=np.int32)
        final[new] = self._slots[slots[new]] = np.arange(known, known + len(new))
        fresh = np.flatnonzero(codes >= known)
        codes[fresh] = final[codes[fresh] - known]
        self._keys[known : known + len(new)] = keys[new]
        self._keys.resize((known + len(new), 2), refcheck=False)
        return codes, new

    def _make_room(self, entries: int) -> None:
        if 2 * entries > len(self._slots):
            self._slots = np.full(2 ** (2 * entries).bit_length(), -1, dtype=np.int32)
            for block in blocks(len(self._keys)):
                self._probe(self._keys[block], block.start)

    def _probe(self, keys: Array, first: int) -> tuple[Ints, Ints]:
        """Linear probing, all rows in step: each one's code and slot. A row that takes a free slot is `first + row`."""
        last = len(self._slots) - 1
        codes, slots = np.empty(len(keys), dtype=np.int32), np.empty(len(keys), dtype=np.intp)
        rows, slot = np.arange(len(keys)), keys[:, 0].view(np.int64) & last
        while len(rows):
            found = self._slots.take(slot)
            free = np.flatnonzero(found < 0)[::-1]  # Of several writes the last stays, and the first row must win.
            self._slots[slot[free]] = first + rows[free]
            found[free] = self._slots.take(slot[free])
            codes[rows], slots[rows] = found, slot
            held = self._keys.take(found, axis=0)
            other = np.flatnonzero((held[:, 0] != keys[:, 0]) | (held[:, 1] != keys[:, 1]))
            rows, slot, keys = rows[other], (slot[other] + 1) & last, keys[other]
        return codes, slots
