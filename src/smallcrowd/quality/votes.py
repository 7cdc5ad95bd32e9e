"""Labels as counts by task and class, and the resampling of tasks on which every interval here rests."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels

Sparse = Any


def count_votes(labels: Labels) -> Sparse:
    """(task, class), sparse."""
    shape = len(labels.tasks), len(labels.classes)
    return csr_array(
        (np.ones(len(labels)) * (1 if labels.weight is None else labels.weight), (labels.task, labels.label)),
        shape=shape,
    )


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


def task_weights(labels: Labels, seed: int, draw: int) -> Floats:
    """(task,) One draw of Rubin's Bayesian bootstrap; draw 0 is the data as it is.

    A task's weight depends on its name alone, so crowds that share tasks are resampled together, and no rare class
    ever drops out.
    """
    if not draw:
        return np.ones(len(labels.tasks))
    lots = mix(mix(labels.tasks.hashes, seed), draw) >> np.uint64(11)
    return np.asarray(-np.log((lots + 0.5) / 2.0**53))


def middle(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    return low, high
