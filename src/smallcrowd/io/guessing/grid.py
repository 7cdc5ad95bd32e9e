"""A sample of a wide table's cells as one matrix, for comparing its columns with each other."""

from collections.abc import Sequence

import numpy as np

from smallcrowd.data import Array, Floats, Ints, as_text, fold
from smallcrowd.io.columns import Column
from smallcrowd.io.guessing.gaps import SUSPECTS
from smallcrowd.io.values import MISSING, whole

_SAMPLE_ROWS = 2_000


def _sample(column: Column) -> Column:
    return column.take(np.arange(0, len(column), len(column) // _SAMPLE_ROWS + 1)).compact()


def class_grid(columns: Sequence[Column]) -> Ints:
    """Shape (row, column). Equal classes have equal codes, and a gap is negative."""
    cells = Column.stack(list(map(_sample, columns)), across=True)
    cells = cells.map(lambda value: None if value in SUSPECTS else fold(whole(as_text(value))))
    return cells.codes.reshape(-1, len(columns))


def whole_numbers(column: Column) -> Floats | None:
    """A number for each row, and NaN for a gap, if all are counts."""
    numbers = []
    for text in map(whole, column.ids.each()):
        if text not in MISSING and not (text.isascii() and text.isdecimal() and len(text) < 13):
            return None
        numbers.append(np.nan if text in MISSING else int(text))
    return column.spread(np.array(numbers, dtype=float), np.nan) if numbers else None


def support(grid: Array) -> Ints:
    """For each cell, how many cells of its row hold its class, itself included. 0 for a gap."""
    _, codes = np.unique(grid, return_inverse=True)
    cells = np.arange(len(grid))[:, None] * grid.size + codes.reshape(grid.shape)
    _, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.where(grid >= 0, counts[inverse].reshape(grid.shape), 0)


def kappa(grid: Array) -> Floats:
    """For each column, how much more often than by chance it agrees with the others: 1 for always, 0 for no more."""
    given = grid >= 0
    pairs = (given * (given.sum(axis=1, keepdims=True) - 1)).sum(axis=0)
    observed = np.maximum(support(grid) - 1, 0).sum(axis=0) / np.maximum(pairs, 1)
    chance = (np.unique(grid[given], return_counts=True)[1] ** 2).sum() / max(given.sum(), 1) ** 2
    return np.asarray((observed - chance) / max(1 - chance, 1e-9))
