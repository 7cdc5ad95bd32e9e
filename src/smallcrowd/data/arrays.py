"""The array types that pass between layers, and work on long arrays of codes without 8-byte copies of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
BLOCK = 2**20


def normalise(weights: Floats) -> Floats:
    """Scales the last axis to sum to 1."""
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def softmax(logs: Floats) -> Floats:
    """From logarithms of weights to probabilities, along the last axis."""
    return normalise(np.exp(logs - logs.max(axis=-1, keepdims=True)))


def log_odds(probability: Floats) -> Floats:
    """Minus infinity for 0, and finite for 1."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probability / np.maximum(1 - probability, 1e-16)))


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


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


def owners(start: Ints) -> Ints:
    """The key of each row, from where each key's run starts."""
    return np.repeat(np.arange(len(start) - 1, dtype=np.int32), np.diff(start))


def distinct(parts: Sequence[Ints], size: int) -> tuple[Ints, list[Ints]]:
    """The distinct codes in all `parts`, sorted, and for each part the place of its codes among them.

    Codes lie below `size`. Unless they are sparse there, marking them is far quicker than sorting.
    """
    if size > 8 * sum(map(len, parts)):
        codes, place = np.unique(np.concatenate(parts), return_inverse=True)
        return codes.astype(np.int64), np.split(place.astype(np.int32), np.cumsum([len(part) for part in parts[:-1]]))
    occurs = np.zeros(size, dtype=bool)
    for part in parts:
        occurs[part] = True
    codes, place = np.flatnonzero(occurs), np.empty(size, dtype=np.int32)
    place[codes] = np.arange(len(codes), dtype=np.int32)
    return codes, [look_up(place, part) for part in parts]


def sums(codes: Ints, weight: Array, size: int) -> Floats:
    """The sum of `weight` for each code below `size`."""
    return np.asarray(np.bincount(codes, weight, size), dtype=float)
