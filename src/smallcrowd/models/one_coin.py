"""The one-coin model: a single accuracy for each worker."""

import numpy as np

from smallcrowd.data import Floats, Ints
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.model import Model

POOLING = 2.0
"""Pseudo-labels by which a worker's accuracy leans on the group's, and the group's on the crowd's."""


class OneCoin(Model):
    """A worker is right with a probability of their own, and otherwise picks any wrong class with equal chance.

    With worker groups, each accuracy leans on the group's by two pseudo-labels.
    """

    name = "one-coin"

    def estimate(self, counts: Counts) -> Parameters:
        given = counts.seen.sum(axis=1)
        crowd = (counts.right.sum() + POOLING * 0.75) / (given.sum() + POOLING)
        right_in_group, given_in_group = np.bincount(counts.group, counts.right), np.bincount(counts.group, given)
        group = (right_in_group + POOLING * crowd) / (given_in_group + POOLING)
        return {"accuracy": (counts.right + POOLING * group[counts.group]) / (given + POOLING)}

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        accuracy, n_classes = parameters["accuracy"][worker].astype(np.float32), self.n_classes_
        emission = np.repeat((1 - accuracy[:, None]) / max(n_classes - 1, 1), n_classes, axis=1)
        emission[np.arange(len(label)), label] = accuracy
        return emission
