"""Turning a model's evidence into probabilities that hold on held-out gold, for every number of labels."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.optimise import minimum

DEPTH = 20
"""Calibration covers this many labels, or `max_labels` where that is more."""
_STRENGTH = {"weight": 4.0, "votes": 8.0, "bias": 6.0, "spare": 0.5}
"""Precisions of the normal priors that hold a calibration to the model's own until gold says otherwise."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Held-out tasks, each after some number of its labels."""

    features: Floats
    """(example, log likelihood or log prior or votes, class)"""
    n_labels: Ints
    gold: Floats
    """(example, class)"""
    weight: Floats
    """(example,) The examples of one task share its weight, since they are no independent evidence."""
    spread: Floats
    """(example, class) How the probability that is kept back is shared."""
    classes: Ints
    """(example, class) The place of each one's bias. With short lists, the classes are a list's slots."""

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        names = ("features", "n_labels", "gold", "weight", "spread", "classes")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def calibrate(examples: Examples, start: Calibration) -> Calibration:
    """Maximises the penalised likelihood of the gold. The weights vary smoothly with the number of labels."""
    n_classes, depth = len(start.bias), int(examples.n_labels.max())
    labels = np.maximum(np.arange(depth + 1), 1)
    base = start.weights[np.minimum(np.arange(depth + 1), len(start.weights) - 1)]
    shape = np.stack([np.ones(depth + 1), np.log(labels / 3) / 2], axis=1)
    spare = max(float(start.spare.sum()), 0.01)
    precision = np.repeat([_STRENGTH[name] for name in ("weight", "votes", "bias", "spare")], [4, 2, n_classes, 1])

    def unpack(values: Floats) -> Calibration:
        change = np.einsum("nb,fb->nf", shape, values[:6].reshape(3, 2))
        weights = np.column_stack([base[:, :2] * np.exp(change[:, :2]), change[:, 2] / np.sqrt(labels)])
        kept = 1 / (1 + (1 - spare) / spare * np.exp(-values[-1]))
        return Calibration(weights, values[6:-1].copy(), np.full(n_classes, kept / n_classes), start.vote_weight)

    # With examples on the last axis, sums over a few classes run at the speed of long vectors.
    features, rows = np.ascontiguousarray(examples.features.transpose(1, 2, 0), dtype=float), examples.n_labels
    (example, true), classes = np.nonzero(examples.gold), np.ascontiguousarray(examples.classes.T) % n_classes
    weight, spread = examples.gold[example, true] * examples.weight[example], examples.spread[example, true]

    def loss(values: Floats) -> tuple[float, Floats]:
        trial = unpack(values)
        shares = np.einsum("fke,fe->ke", features, trial.weights.T.take(rows, axis=1))
        shares += trial.bias[classes]
        shares -= shares.max(axis=0)
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=0)
        kept, of_gold = trial.spare.sum(), shares[true, example]
        final = (1 - kept) * of_gold + kept * spread
        pull = weight * (1 - kept) * of_gold / final
        by_score = shares * -np.bincount(example, pull, len(rows))
        by_score[true, example] += pull
        by_feature = np.einsum("fke,ke->fe", features, by_score)
        by_weight = np.column_stack([np.bincount(rows, each, depth + 1) for each in by_feature])
        by_change = by_weight * np.column_stack([trial.weights[:, :2], 1 / np.sqrt(labels)])
        by_spare = kept * (1 - kept) * np.sum(weight * (spread - of_gold) / final)
        by_bias = np.bincount(classes.ravel(), by_score.ravel(), n_classes)
        slope = np.concatenate([np.einsum("nf,nb->fb", by_change, shape).ravel(), by_bias, [by_spare]])
        penalty = float(np.sum(precision * values**2)) / 2
        return penalty - float(np.sum(weight * np.log(final))), precision * values - slope

    return unpack(minimum(loss, 0 * precision, [(-6.0, 6.0)] * len(precision)))
