"""A classifier from embeddings: ridge regression on the consensus, in which no task vouches for itself."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, softmax
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.predictions import Embeddings
from smallcrowd.models.machines.opinions import Opinions, blocks
from smallcrowd.models.machines.space import Space

SHARPNESS = 5.0
"""Turns the regression's outputs, which lie near 0 to 1, into logits. The scale that counts is learned later."""
FEWEST_TAUGHT = 10
_POWERS, _PENALTIES = (0.5, 1.0, 2.0, 4.0), np.geomspace(1e-2, 1e2, 9)
_SAMPLE = 2000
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


@dataclass(frozen=True, eq=False)
class Ridge:
    """A regression on some tasks, for any targets."""

    embeddings: Embeddings
    row: Ints
    """(task,) In the embeddings, or -1."""
    taught: Ints
    mean: Floats
    root: Floats
    """(column + 1, axis) Times its transpose, the covariance of the weights and intercept. A target has variance 1."""

    @classmethod
    def of(cls, embeddings: Embeddings, tasks: Ids, taught: Ints, targets: Floats) -> "Ridge":
        """The `targets` (taught task, class) choose the penalty, and how far to follow the `Space`."""
        row, space = embeddings.tasks.find(tasks), Space.of(embeddings)
        order = np.argsort(mix(tasks.hashes[taught], 0), kind="stable")
        tried, penalty, power = order[row[taught[order]] >= 0][:_SAMPLE], 1.0, 1.0
        if len(tried) >= FEWEST_TAUGHT:
            centred = embeddings.values[row[taught[tried]]] - space.mean
            _, penalty, power = min((*_best(centred @ space.stretched(each), targets[tried]), each) for each in _POWERS)
        basis = np.pad(space.stretched(power) / np.sqrt(penalty), (0, 1))
        basis[-1, -1] = 1
        blank, gram = cls(embeddings, row, taught, space.mean, basis), np.eye(basis.shape[1])
        for rows in blocks(len(taught), len(basis)):
            gram += (features := blank.features(taught[rows])).T @ features
        return cls(embeddings, row, taught, space.mean, basis @ np.linalg.inv(np.linalg.cholesky(gram)).T)

    def _design(self, tasks: Ints) -> Floats:
        """(task, column + 1) All zero for a task without an embedding."""
        design = np.ones((len(tasks), len(self.root)), dtype=np.float32)
        design[:, :-1] = self.embeddings.values[self.row[tasks]] - self.mean
        design[self.row[tasks] < 0] = 0
        return design

    def features(self, tasks: Ints) -> Floats:
        """(task, axis) The product of two rows is the covariance of what the regression says of those tasks."""
        return self._design(tasks) @ self.root.astype(np.float32)

    @cached_property
    def _leverage(self) -> Floats:
        parts = (self.features(self.taught[rows]) for rows in blocks(len(self.taught), len(self.root)))
        return np.concatenate([np.square(each).sum(axis=1) for each in parts])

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
