"""How far the labels of a reading agree, and how much of that could be luck."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data import Array, Ints


@dataclass(frozen=True)
class Alpha:
    """Krippendorff's nominal alpha: 0 for chance, and 1 for labels that never differ within a task."""

    value: float = 0.0
    error: float = 0.0
    """Its standard error if the labels were shuffled. Both are 0 where there is nothing to compare."""

    def above_chance(self, errors: float = 2.0) -> bool:
        return self.value > errors * self.error

    def exceeds(self, other: "Alpha", times: float, errors: float = 2.0) -> bool:
        return self.above_chance(errors) and self.value > times * other.value


def alpha(task: Array, label: Array, weight: Ints | None = None) -> Alpha:
    """From a code for each row's task and class. A row with a negative one does not count."""
    votes = ((task >= 0) & (label >= 0)) * (1.0 if weight is None else weight)
    task, label = np.maximum(task, 0).astype(np.int64), np.maximum(label, 0).astype(np.int64)
    sizes = np.bincount(task, votes)
    votes = votes * (sizes[task] > 1)
    total, others = votes.sum(), np.maximum(sizes - 1, 1)
    shares = np.bincount(label, votes) / max(total, 1)
    if np.count_nonzero(shares) < 2:
        return Alpha()
    cells, cell = np.unique(task * len(shares) + label, return_inverse=True)
    alike = np.bincount(cell, votes)
    observed = (alike * (alike - 1) / others[cells // len(shares)]).sum() / total
    two, three = (shares**2).sum(), (shares**3).sum()
    chance = (two * total - 1) / (total - 1)
    variance = (two - 2 * three + two**2) * 2 * (sizes / others)[sizes > 1].sum() / total**2
    return Alpha(float((observed - chance) / (1 - chance)), float(np.sqrt(max(variance, 0)) / (1 - chance)))


def alpha_of_rows(grid: Ints) -> Alpha:
    """For a grid of shape (task, worker)."""
    return alpha(np.arange(grid.size) // grid.shape[1], grid.ravel())
