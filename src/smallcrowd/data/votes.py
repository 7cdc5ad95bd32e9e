"""Labels as counts by task and class, and whether some tasks look like a random sample of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.errors import some
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels

Sparse = Any
_LEAST_GAP, _SURE = 0.1, 4.0
"""A sample is called unlike the whole at a gap of ten points and four standard errors, since many gaps are tried."""


def count_votes(labels: Labels) -> Sparse:
    """(task, class), sparse."""
    shape = len(labels.tasks), len(labels.classes)
    weight = np.ones(len(labels)) * (1 if labels.weight is None else labels.weight)
    return csr_array((weight, (labels.task, labels.label)), shape=shape)


def agreeing_pairs(votes: Sparse) -> Sparse:
    """(task, class) The share of a task's pairs of labels in which both give the class. Zero for a lone label."""
    size = votes.sum(axis=1)
    return csr_array((votes.multiply(votes) - votes).multiply(1 / np.maximum(size * (size - 1), 1)[:, None]))


@dataclass(frozen=True, eq=False)
class Patterns:
    """Tasks with the same votes are alike to any pooled statistic, so each distinct row is computed once."""

    votes: Sparse
    """(pattern, class)"""
    of_task: Ints
    times: Ints

    @classmethod
    def of(cls, labels: Labels) -> "Patterns":
        """The order of the patterns does not depend on that of the rows."""
        key = np.zeros(len(labels.tasks), dtype=np.uint64)
        np.add.at(key, labels.task, mix(np.arange(1, len(labels.classes) + 1, dtype=np.uint64), 0)[labels.label])
        _, first, of_task, times = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
        return cls(count_votes(labels)[first], of_task, times)


def unlike_the_whole(labels: Labels, sample: Bools) -> str | None:
    """How the tasks in `sample` (task,) differ from all tasks, in words; None if they could be a random sample."""
    used = np.flatnonzero(labels.per_task)
    votes, size, sample = count_votes(labels)[used], labels.per_task[used], sample[used]
    shares = votes.multiply(1 / size[:, None]).tocsr()
    if sample.any():
        among, overall = shares[np.flatnonzero(sample)].mean(axis=0), shares.mean(axis=0)
        gaps = _gaps(among, overall, shares.multiply(shares).mean(axis=0) - overall**2, sample)
        if gaps[code := int(gaps.argmax())]:
            name = some([labels.classes.text[code]])
            return f"{name} is {among[code]:.0%} of their labels, against {overall[code]:.0%} overall"
    pairs, sample = agreeing_pairs(votes).sum(axis=1)[size > 1], sample[size > 1]
    if sample.any() and _gaps(pairs[sample].mean(), pairs.mean(), pairs.var(), sample):
        return f"two labels agree {pairs[sample].mean():.0%} of the time on them, against {pairs.mean():.0%} overall"
    return None


def _gaps(among: Floats, overall: Floats, variance: Floats, sample: Bools) -> Floats:
    """Zero where a gap is small, or could be the luck of drawing without replacement."""
    gap, error = np.abs(among - overall), np.sqrt(np.maximum(variance, 0) * (1 / sample.sum() - 1 / len(sample)))
    return np.where((gap >= _LEAST_GAP) & (gap > _SURE * error), gap, 0.0)
