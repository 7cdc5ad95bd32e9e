"""What a label teaches a machine, and the order of tasks that follows from it."""

from collections.abc import Callable

import numpy as np

from smallcrowd.data import Array, Floats, Ints, Labels
from smallcrowd.models.consensus import Consensus

_POOL, _PICKS = 4000, 1000
"""So many tasks are weighed against each other, for so many places. The others go by their own bits."""

Features = Callable[[Ints], Floats]
"""As `Ridge.features`."""


def by_gain(tasks: Ints, bits: Floats, lots: Array, features: Features | None, budget: int) -> tuple[Ints, Floats]:
    """The `budget` best of `tasks` in order, and what a label of each gains once those before it have theirs.

    A label tells `bits` about its own task, and a part of that about each task that a machine takes to be like it: the
    squared correlation of the two. `lots` settle ties.
    """
    order, gain = tasks[np.lexsort((lots[tasks], -bits[tasks]))], bits.astype(float)
    if features is not None and len(order):
        # Half of the pool is drawn by lot and stands for the rest, since the most doubtful may all be of one kind.
        doubtful, rest = np.split(order, [_POOL // 2])
        pool = np.append(doubtful, drawn := rest[np.argsort(lots[rest], kind="stable")[: _POOL // 2]])
        weight = np.repeat([1, len(rest) / max(len(drawn), 1)], [len(doubtful), len(drawn)])
        picks, gains = _greedily(bits[pool], features(pool), weight, min(budget, _PICKS, len(pool)))
        order, gain[pool[picks]] = np.append(pool[picks], order[~np.isin(order, pool[picks])]), gains
    return order[:budget], np.minimum.accumulate(gain[order[:budget]])


def by_class(consensus: Consensus, labels: Labels) -> Features:
    """Without embeddings, tasks are alike if their likely classes are. A class with many labels has little to teach."""
    if labels.multiple:
        presence, n_answers = consensus.presence(), consensus.n_labels
        return lambda tasks: np.sqrt(presence[tasks].toarray() / (1 + n_answers @ presence)).astype(np.float32)
    n_labels = np.bincount(labels.label, labels.weight, len(consensus.classes))
    return lambda tasks: np.sqrt(consensus.take(tasks).matrix() / (1 + n_labels)).astype(np.float32)


def _greedily(bits: Floats, features: Floats, weight: Floats, n_picks: int) -> tuple[Ints, Floats]:
    """Each pick shrinks the covariance as its label will, whatever that says. So tasks like it fall back."""
    variance = np.square(features).sum(axis=1, dtype=float)
    weight = weight / (1 + variance)
    moments = features.T @ (features * weight[:, None].astype(features.dtype))
    shared = np.sum((features @ moments) * features, axis=1, dtype=float)
    left, own = np.eye(features.shape[1], dtype=features.dtype), bits.astype(float)
    picks, gains = np.empty(n_picks, dtype=int), np.empty(n_picks)
    for place in range(n_picks):
        gain = own * (1 + np.maximum(shared - weight * variance**2, 0) / (1 + variance))
        picks[place], gains[place] = (best := gain.argmax()), gain.max()
        step = left @ features[best] / float(np.sqrt(1 + variance[best]))
        along, pulled = features @ step, moments @ step
        shared += along * (along * (step @ pulled) - features @ (2 * left @ pulled))
        variance -= along**2
        left -= np.outer(step, step)
        own[best] = -1
    return picks, gains
