"""Work on long arrays of codes without the 8-byte copy that numpy makes of an index."""

from collections.abc import Iterator

import numpy as np

from smallcrowd.data.arrays import Array, Ints

BLOCK = 2**20


def blocks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def tally(codes: Ints, size: int, weight: Ints | None = None) -> Ints:
    """How often each code below `size` occurs. Negative codes count from the end."""
    counts = np.zeros(size, dtype=np.intp)
    for block in blocks(len(codes)):
        np.add.at(counts, codes[block].astype(np.intp), 1 if weight is None else weight[block])
    return counts


def look_up(table: Array, codes: Ints) -> Array:
    """`table[codes]`, for codes that are known to be in range."""
    found = np.empty(len(codes), dtype=table.dtype)
    for block in blocks(len(codes)):
        found[block] = table.take(codes[block])
    return found
