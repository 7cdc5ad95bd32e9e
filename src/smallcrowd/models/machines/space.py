"""What embeddings show without any label: the directions in which neighbours are alike, and bursts."""

import numpy as np

from smallcrowd.data import Floats, Ints, Labels, mix
from smallcrowd.data.side import Embeddings
from smallcrowd.models.machines.opinions import blocks

_SAMPLE, _AXES = 3000, 512
"""The most tasks that are looked at together, and the most directions that are kept."""
_NEIGHBOURS, _PASSES = 10, 3
_LEAST_ALIKE = 0.01
"""So that enough labels can still teach any direction."""
_BURST, _LONGEST = 0.1, 50
"""Tasks are near-identical within this part of the mean squared distance between tasks. More of them than a burst can
hold, or a tenth of all, are a kind of task, which will come again."""


def shared_axes(embeddings: Embeddings) -> tuple[Floats, Floats, Floats, Floats]:
    """The mean and the axes (column, axis). Then, along each, how alike neighbours are from 0 to 1, and the variance.

    Neighbours mostly share their class. So a direction in which they agree is likely to tell classes apart, and one in
    which they differ is likely to be pose or light. This is a locality preserving projection.
    """
    values, mean, scale = _sample(embeddings)
    # The neighbours in a burst share everything, and so show nothing.
    near = ((values[np.unique(_leaders(values, np.arange(len(values)), mean, scale))] - mean) / scale).astype("f4")
    lengths, axes = (each[:_AXES] for each in np.linalg.svd(near, full_matrices=False)[1:])
    white = near @ (axes := axes.T / np.sqrt(lengths**2 + np.mean(lengths**2) + 1e-12))
    for _ in range(_PASSES):
        near = near / np.maximum(np.linalg.norm(near, axis=1, keepdims=True), 1e-30)
        np.fill_diagonal(apart := -near @ near.T, np.inf)
        nearest = np.argpartition(apart, min(_NEIGHBOURS, len(near)) - 1)[:, :_NEIGHBOURS]
        shared = white.T @ white[nearest].mean(axis=1)
        alike, turn = np.linalg.eigh((shared + shared.T) / 2)
        near = white @ turn * np.sqrt(alike := np.maximum(alike, _LEAST_ALIKE))
    return mean, axes @ turn / scale[:, None], alike.astype(float), np.square(white @ turn).mean(axis=0)


def bursts(labels: Labels, among: Ints) -> Ints:
    """(task,) Which of the tasks `among` leads its burst of near-identical embeddings. Any other task leads itself."""
    leader, last = np.arange(len(labels.tasks)), labels.machines[-1] if labels.machines else None
    if isinstance(last, Embeddings):
        row = last.tasks.find(labels.tasks)[among[np.argsort(labels.tasks.hashes[among], kind="stable")]]
        if len(row := row[row >= 0]):
            task = labels.tasks.find(last.tasks)
            leader[task] = task[_leaders(last.values, row, *_sample(last)[1:])]
    return leader


def _sample(embeddings: Embeddings) -> tuple[Floats, Floats, Floats]:
    """Some rows by lot, and each column's mean and scale."""
    values = embeddings.values[np.argsort(mix(embeddings.tasks.hashes, 0), kind="stable")[:_SAMPLE]]
    mean, scale = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    return values, mean, np.where(scale > 1e-9 * np.abs(mean), scale, np.inf)


def _leaders(values: Floats, among: Ints, mean: Floats, scale: Floats) -> Ints:
    """(row,) The first of the rows `among` that is near-identical to it, or that one's leader, or else itself."""
    firsts, leader = ((values[among] - mean) / scale).astype(np.float32), np.arange(len(values))
    reach = _BURST * np.isfinite(scale).sum() - np.square(firsts).sum(axis=1) / 2
    for rows in blocks(len(values), max(len(among), len(mean)) // 8 + 1):
        own = ((values[rows] - mean) / scale).astype(np.float32)
        close = own @ firsts.T + reach >= np.square(own).sum(axis=1, keepdims=True) / 2
        leader[rows] = np.where(close.any(axis=1), among[close.argmax(axis=1)], leader[rows])
    for _ in range(_LONGEST.bit_length()):
        leader = leader[leader]
    return np.where(np.bincount(leader)[leader] <= min(_LONGEST, len(values) / 10), leader, np.arange(len(values)))
