"""A classifier from embeddings: ridge regression on the consensus, cross-fitted so that no task vouches for itself."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, softmax
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.predictions import Embeddings
from smallcrowd.models.machines.opinions import Opinions, blocks

SHARPNESS = 5.0
"""Turns the regression's outputs, which lie near 0 to 1, into logits. The scale that counts is learned later."""
_PENALTIES = np.geomspace(1e-3, 1e3, 13)
"""Those tried, as multiples of the number of columns."""
_SAMPLE = 5000
"""The tasks on which they are tried."""
_FOLDS = 10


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


def regress(embeddings: Embeddings, tasks: Ids, taught: Ints, targets: Floats) -> tuple[Classifier, Opinions]:
    """From the `targets` (taught task, class). The opinion of a taught task comes from the folds without it."""
    from sklearn.linear_model import Ridge, RidgeCV
    from sklearn.preprocessing import StandardScaler

    row, values = embeddings.tasks.find(tasks), embeddings.values
    order = np.argsort(mix(tasks.hashes[taught], 0), kind="stable")
    order = order[row[taught[order]] >= 0]
    taught, targets = taught[order], targets[order]
    if len(taught) < _FOLDS:
        raise InputError(f"Embeddings need at least {_FOLDS} tasks that also have labels, not {len(taught)}.")
    scaler, fold = StandardScaler(), np.arange(len(taught)) % _FOLDS
    for rows in blocks(len(taught), values.shape[1]):
        scaler.partial_fit(values[row[taught[rows]]])
    sample = scaler.transform(values[row[taught[:_SAMPLE]]].astype(float))
    penalty = RidgeCV(_PENALTIES * values.shape[1]).fit(sample, targets[:_SAMPLE]).alpha_

    def learn(kept: Bools) -> Classifier:
        ridge = Ridge(penalty, copy_X=False).fit(scaler.transform(values[row[taught[kept]]], copy=False), targets[kept])
        weights = (ridge.coef_.reshape(targets.shape[1], -1) / scaler.scale_).T
        return Classifier(embeddings.columns, weights, ridge.intercept_ - scaler.mean_ @ weights)

    table = np.empty((len(tasks), targets.shape[1]), dtype=np.float32)
    untaught, whole = np.setdiff1d(np.flatnonzero(row >= 0), taught), learn(fold >= 0)
    for own, classifier in [(untaught, whole), *((taught[fold == n], learn(fold != n)) for n in range(_FOLDS))]:
        for rows in blocks(len(own), values.shape[1]):
            table[own[rows]] = classifier.shares(values[row[own[rows]]])
    return whole, Opinions(row >= 0, lambda rows: table[rows].astype(float))
