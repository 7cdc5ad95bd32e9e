"""A classifier from embeddings: ridge regression on the consensus, cross-fitted so that no task vouches for itself."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags_array

from smallcrowd.data.arrays import Bools, Floats, Ints, softmax
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.predictions import Embeddings
from smallcrowd.models.calibration.folds import assign_folds, cross_fit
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
    row, values = embeddings.tasks.find(tasks), embeddings.values
    order = np.argsort(mix(tasks.hashes[taught], 0), kind="stable")
    order = order[row[taught[order]] >= 0]
    own, targets, size = row[taught[order]], targets[order], values.shape[1]
    if len(own) < _FOLDS:
        raise InputError(f"Embeddings need at least {_FOLDS} tasks that also have labels, not {len(own)}.")
    mean = sum(values[own[rows]].sum(axis=0, dtype=float) for rows in blocks(len(own), size)) / len(own)
    scale = np.sqrt(sum(np.square(values[own[rows]] - mean).sum(axis=0) for rows in blocks(len(own), size)) / len(own))
    scale[scale <= 1e-9 * np.abs(mean)] = 1
    penalty, axes = _penalty((values[own[:_SAMPLE]] - mean) / scale, targets[:_SAMPLE])
    # With more columns than tasks, the tasks' own axes hold all that can be learned.
    basis = axes.T / scale[:, None] if len(axes) < size else diags_array(1 / scale)

    def moments(places: Ints) -> Floats:
        total = np.zeros((len(axes) + 1, len(axes) + 1 + targets.shape[1]))
        for some in (places[rows] for rows in blocks(len(places), size)):
            design = np.column_stack([(values[own[some]] - mean) @ basis, np.ones(len(some))])
            total += np.hstack([design.T @ design, design.T @ targets[some]])
        return total

    def learn(kept: Bools) -> Classifier:
        gram, wanted = np.hsplit(whole - moments(np.flatnonzero(~kept[taught[order]])), [len(axes) + 1])
        solved = np.linalg.solve(gram + np.diag([*[penalty] * len(axes), 0]), wanted)
        return Classifier(embeddings.columns, weights := basis @ solved[:-1], solved[-1] - mean @ weights)

    whole, fold_of = moments(np.arange(len(own))), assign_folds(tasks, taught[order], 0, _FOLDS)
    table, final = np.empty((len(tasks), targets.shape[1]), dtype=np.float32), learn(np.ones(len(tasks), dtype=bool))
    for held, classifier in [((fold_of < 0) & (row >= 0), final), *cross_fit(fold_of, learn, "Learning embeddings")]:
        for rows in blocks(len(places := np.flatnonzero(held)), size):
            table[places[rows]] = classifier.shares(values[row[places[rows]]])
    return final, Opinions(row >= 0, lambda rows: table[rows].astype(float))


def _penalty(values: Floats, targets: Floats) -> tuple[float, Floats]:
    """That with the least error when each task in turn is left out, and the principal axes (axis, column)."""
    scores, lengths, axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    wanted = targets - targets.mean(axis=0, dtype=float)
    along, squares = scores.T @ wanted, scores**2

    def error(penalty: float) -> float:
        kept = lengths**2 / (lengths**2 + penalty)
        return float(np.square((wanted - scores @ (kept * along.T).T).T / (1 - 1 / len(wanted) - squares @ kept)).sum())

    return min(_PENALTIES * values.shape[1], key=error), axes
