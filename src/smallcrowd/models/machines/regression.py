"""A classifier from embeddings: ridge regression on the consensus, which can leave each task out exactly."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, softmax
from smallcrowd.data.ids import Ids
from smallcrowd.data.predictions import Embeddings
from smallcrowd.models.machines.opinions import Opinions, blocks

SHARPNESS = 5.0
"""Turns the regression's outputs, which lie near 0 to 1, into logits. The scale that counts is learned later."""
_PENALTIES = np.geomspace(1e-3, 1e3, 13)
"""Those tried, as multiples of the number of columns."""
_SAMPLE = 5000
"""The tasks on which they are tried."""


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


class Regression:
    """The decomposition for the `taught` tasks, which serves any targets."""

    def __init__(self, embeddings: Embeddings, tasks: Ids, taught: Ints) -> None:
        self._embeddings, self._row = embeddings, embeddings.tasks.find(tasks)
        self.taught, width = taught[self._row[taught] >= 0], len(embeddings.columns)
        parts, size = [self.taught[rows] for rows in blocks(len(self.taught), width)], max(len(self.taught), 1)
        self._mean, gram = np.zeros(width), np.zeros((width, width))
        self._mean = sum((self._centred(part).sum(axis=0) / size for part in parts), self._mean)
        for centred in map(self._centred, parts):
            gram += centred.T @ centred
        deviation = np.sqrt(np.diag(gram) / size)
        scale = np.divide(1, deviation, out=np.zeros(width), where=deviation > 1e-9 * np.abs(self._mean))
        variance, axes = np.linalg.eigh(gram * scale * scale[:, None])
        self._variance, self._axes = np.maximum(variance, 0), axes * scale[:, None]
        self._sample = np.argsort(tasks.hashes[self.taught], kind="stable")[:_SAMPLE]

    def _centred(self, tasks: Ints) -> Floats:
        return np.asarray(self._embeddings.values[self._row[tasks]] - self._mean)

    def fit(self, targets: Floats) -> tuple[Classifier, Opinions]:
        """From (taught task, class). The opinion of a taught task is that of the regression on all the others."""
        size, width = max(len(targets), 2), len(self._mean)
        mean, moments = targets.sum(axis=0, dtype=float) / size, np.zeros((width, targets.shape[1]))
        for rows in blocks(len(targets), width):
            moments += self._centred(self.taught[rows]).T @ (targets[rows] - mean)
        moments = self._axes.T @ moments

        def left_out(rotated: Floats, own: Floats, penalty: float) -> Floats:
            shrunk = rotated / (self._variance + penalty)
            leverage = np.sum(shrunk * rotated, axis=1, keepdims=True) + 1 / size
            return np.asarray((shrunk @ moments + mean - leverage * own) / np.maximum(1 - leverage, 1e-9))

        rotated, own = self._centred(self.taught[self._sample]) @ self._axes, targets[self._sample]
        penalty = min(_PENALTIES * width, key=lambda each: float(np.sum((left_out(rotated, own, each) - own) ** 2)))
        weights = self._axes @ (moments / (self._variance + penalty)[:, None])
        classifier = Classifier(self._embeddings.columns, weights, mean - self._mean @ weights)
        table = np.empty((len(self._row), targets.shape[1]), dtype=np.float32)
        for rows in blocks(len(table), width):
            table[rows] = classifier.shares(self._embeddings.values[self._row[rows]])
        for rows in blocks(len(targets), width):
            rotated = self._centred(self.taught[rows]) @ self._axes
            table[self.taught[rows]] = softmax(SHARPNESS * left_out(rotated, targets[rows], penalty))
        return classifier, Opinions(self._row >= 0, lambda rows: table[rows].astype(float))
