"""A classifier from embeddings: ridge regression on the consensus, in which no task vouches for itself."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data import Floats, Ids, Ints, mix, softmax
from smallcrowd.data.side import Embeddings
from smallcrowd.models.machines.opinions import Opinions, blocks
from smallcrowd.models.machines.space import shared_axes

SHARPNESS = 5.0
"""Turns the regression's outputs, which lie near 0 to 1, into logits. The scale that counts is learned later."""
_POWERS, _PENALTIES = (0.5, 1.0, 2.0, 4.0), np.geomspace(1e-2, 1e2, 9)
_FEWEST, _SAMPLE = 10, 2000
"""The tasks on which those are tried."""


@dataclass(frozen=True, eq=False)
class Classifier:
    columns: tuple[str, ...]
    weights: Floats
    """(column, class)"""
    intercept: Floats

    def shares(self, values: Floats) -> Floats:
        return softmax(SHARPNESS * (values @ self.weights + self.intercept))

    def opinions(self, embeddings: Embeddings, tasks: Ids) -> Opinions:
        row, order = embeddings.tasks.find(tasks), [embeddings.columns.index(name) for name in self.columns]
        return Opinions(row >= 0, lambda rows: self.shares(embeddings.values[row[rows]][:, order]))


class Ridge:
    """A regression on the `taught` tasks. Their first `targets` choose its penalty, and how far neighbours count."""

    def __init__(self, embeddings: Embeddings, tasks: Ids, taught: Ints, targets: Floats) -> None:
        self.embeddings, self.row, self.taught = embeddings, embeddings.tasks.find(tasks), taught
        self.mean, axes, alike, variance = shared_axes(embeddings)
        bases = [axes * alike**power / np.sqrt(alike ** (2 * power) @ variance or 1) for power in _POWERS]
        order = np.argsort(mix(tasks.hashes[taught], 0), kind="stable")
        tried, penalty, place = order[self.row[taught[order]] >= 0][:_SAMPLE], 1.0, 1
        if len(tried) >= _FEWEST:
            centred = embeddings.values[self.row[taught[tried]]] - self.mean
            _, penalty, place = min((*_best(centred @ each, targets[tried]), at) for at, each in enumerate(bases))
        # Times its transpose, this is the covariance of the weights and the intercept: first the prior's.
        self.root = np.pad(bases[place] / np.sqrt(penalty), (0, 1))
        self.root[-1, -1], parts = 1, [taught[rows] for rows in blocks(len(taught), len(self.root))]
        gram = sum((each.T @ each for each in map(self.features, parts)), np.eye(self.root.shape[1]))
        self.root = self.root @ np.linalg.inv(np.linalg.cholesky(gram)).T
        self._leverage = np.concatenate([[], *(np.square(self.features(each)).sum(axis=1) for each in parts)])

    def _design(self, tasks: Ints) -> Floats:
        """(task, column + 1) All zero for a task without an embedding."""
        design = np.ones((len(tasks), len(self.root)), dtype=np.float32)
        design[:, :-1] = self.embeddings.values[self.row[tasks]] - self.mean
        design[self.row[tasks] < 0] = 0
        return design

    def features(self, tasks: Ints) -> Floats:
        """(task, axis) The product of two rows is the covariance of what is said of them. A target has variance 1."""
        return self._design(tasks) @ self.root.astype(np.float32)

    def learn(self, targets: Floats) -> tuple[Classifier, Opinions]:
        """The opinion of a taught task is that of the regression without it."""
        taught, size, leverage = self.taught, len(self.root), self._leverage[:, None]
        moments = sum(self._design(taught[rows]).T @ targets[rows].astype(float) for rows in blocks(len(taught), size))
        solved = self.root @ (self.root.T @ moments)
        table = np.empty((len(self.row), targets.shape[1]), dtype=np.float32)
        for rows in blocks(len(table), size):
            table[rows] = self._design(np.arange(*rows.indices(len(table)))) @ solved
        table[taught] = (table[taught] - leverage * targets) / (1 - leverage)
        classifier = Classifier(self.embeddings.columns, solved[:-1], solved[-1] - self.mean @ solved[:-1])
        return classifier, Opinions(self.row >= 0, lambda rows: softmax(SHARPNESS * table[rows].astype(float)))


def _best(values: Floats, targets: Floats) -> tuple[float, float]:
    """The least error when each task in turn is left out, and the penalty that gives it."""
    values, wanted = values - values.mean(axis=0), targets - targets.mean(axis=0, dtype=float)
    scores, lengths, _ = np.linalg.svd(values, full_matrices=False)
    along, squares = scores.T @ wanted, scores**2

    def error(penalty: float) -> float:
        kept = lengths**2 / (lengths**2 + penalty)
        return float(np.square((wanted - scores @ (kept * along.T).T).T / (1 - 1 / len(wanted) - squares @ kept)).sum())

    return min((error(each), each) for each in _PENALTIES)
