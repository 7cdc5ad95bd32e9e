"""Columns of a wide table that were worked out from the workers' columns, or that only describe the task.

A good worker can look like a majority, so values alone never drop a column. They stop the read, and the user decides.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from smallcrowd.data import Ints
from smallcrowd.io.guessing.columns import kappa, support

MOST_COLUMNS = 60
"""Wider tables were written by a program, a column per worker, and only their headings are checked."""


def derived_columns(grid: Ints, suspects: Mapping[int, bool]) -> dict[int, str]:
    """The `suspects` that do not behave as workers do, each with a clause that says how.

    Each suspect comes with whether its name is the odd one out, as beside `rater 1` and `rater 2`. Less evidence is
    then enough.
    """
    found: dict[int, str] = {}
    while len(left := [column for column in range(grid.shape[1]) if column not in found]) > 2:
        rest = grid[:, left]
        tested = (at for at in reversed(range(len(left))) if left[at] in suspects)  # Such columns tend to come last.
        causes = ((left[at], _cause(rest, at, suspects[left[at]])) for at in tested)
        column, cause = next((pair for pair in causes if pair[1]), (0, None))
        if cause is None:
            break
        found[column] = cause
    return found


def _cause(grid: Ints, column: int, odd_name: bool) -> str | None:
    own, others = grid[:, column], np.delete(grid, column, axis=1)
    rows = (own >= 0) & ((others >= 0).sum(axis=1) >= 2)
    missing = own[(others >= 0).any(axis=1)] < 0
    has_gaps = missing.sum() > 0.1 * len(missing)  # As a worker's column has, and a formula's has not.
    if rows.sum() < 4 or (has_gaps and not odd_name):
        return None
    grid, own, others = grid[rows], own[rows], others[rows]
    if _follows_the_votes(own, others) >= (2 if odd_name else 8) or _compares_two(own, others):
        return "follows from the other columns, as a count or a flag of agreement would"
    at_edge = column in (0, grid.shape[1] - 1)
    if _chance_never_outvoted(grid, column) < (0.5 if odd_name else 0.01 if at_edge else 1e-6):
        return "never goes against the other columns' majority, as a final label would not"
    if kappa(grid)[column] < kappa(others).mean() / 3:
        private = [np.isin(given, np.delete(grid, at, axis=1), invert=True).sum() for at, given in enumerate(grid.T)]
        if private.pop(column) >= max(3, len(own) / 4, 3 * np.median(private)):
            return "has values that no other column has"
        if odd_name and len(own) >= 8:
            return "seldom agrees with the other columns"
    if column == 0 and len(own) >= 20 and 4 * (each := kappa(grid))[0] < each[-3:].min() > 0.25:
        return "stands before the others and seldom agrees with them, as a field of the task would"
    return None


def _follows_the_votes(own: Ints, others: Ints) -> int:
    """If equal votes always give the same value, the number of times that this held where it was not the majority's."""
    _, first, pattern = np.unique(np.sort(others, axis=1), axis=0, return_index=True, return_inverse=True)
    earlier = first[pattern.ravel()]
    if (own != own[earlier]).any() or (own == own[0]).all():
        return 0
    minority = 2 * (others == own[:, None]).sum(axis=1) <= (others >= 0).sum(axis=1)
    return int(np.count_nonzero(minority & (earlier != np.arange(len(own)))))


def _compares_two(own: Ints, others: Ints) -> bool:
    """Whether it has one value wherever two of the others agree, on whatever class, and another where they differ."""
    if len(own) < 16 or others.shape[1] > 15 or len(np.unique(own)) != 2:
        return False
    for one, other in combinations(others.T, 2):
        same = one == other
        if len(np.unique((own == own[0]) == same)) == 1 and min(len(set(one[same])), len(set(one[~same]))) > 1:
            return True
    return False


def _chance_never_outvoted(grid: Ints, column: int) -> float:
    """The chance, were all columns alike, that this one is never against a majority of the rest. 1 if it ever is."""
    votes, given = support(grid), grid >= 0
    top = votes.max(axis=1, keepdims=True)
    tied = (votes == top).sum(axis=1, keepdims=True) > top
    strongest_rival = np.where((votes < top) | tied, top, 0)
    outvoted = given & (2 * strongest_rival >= given.sum(axis=1, keepdims=True))
    if outvoted[:, column].any():
        return 1.0
    return float(np.prod(1 - outvoted.sum(axis=1) / given.sum(axis=1)))
