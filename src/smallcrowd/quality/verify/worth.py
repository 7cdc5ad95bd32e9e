"""What one more label is worth, in the experts' checks that it would save. It goes by the model's own doubt.

The audit can leave only so many errors, so each error that a label removes spares some checks: that is its price. A
task then costs its chance of error times the price, or one check if that is less. A label is worth the fall in that.
"""

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.quality.verify.sizing import allowed_errors, cheapest_sampling
from smallcrowd.stopping.dominance import DOMINANT

_LIKELIEST = 8
"""Only so many of a task's classes are followed."""


def forecast_checks(probability: Floats, commonest: int, target: float, confidence: float) -> tuple[int, float]:
    """The checks that certifying would take, and the price of an error. `probability` (task,) is that of each answer.

    `commonest` is how many tasks have the commonest answer, or 0 where all tasks count whatever their answer.
    """
    n_tasks = len(probability)
    allowed = allowed_errors(n_tasks - commonest * (commonest > DOMINANT * n_tasks), target)
    more = max(allowed / 4, 0.5)
    now, worse = (cheapest_sampling(1 - probability, allowed, 1 - confidence, 0, extra).checks for extra in (0, more))
    return min(now + round(np.sqrt(n_tasks)), n_tasks), max((worse - now) / more, 1.0)


def checks_saved(shares: Floats, n_classes: int, accuracy: float, price: float) -> Floats:
    """(task,) By a label that is right with this `accuracy`, and otherwise any class. `shares` is (task, class)."""
    top = -np.sort(-shares.astype(float), axis=1)[:, :_LIKELIEST]
    wrong = (1 - accuracy) / max(n_classes - 1, 1)
    # (task, label given) Its chance, and the part of that in which the class that then leads is right.
    chance = top * accuracy + (1 - top) * wrong
    right = np.maximum(top * accuracy, np.where(np.arange(top.shape[1]), top[:, :1], top[:, 1:2]) * wrong)
    other = np.maximum(1 - chance.sum(axis=1), 0)
    other_right = np.minimum(top[:, 0] * wrong * max(n_classes - top.shape[1], 0), other)
    after = np.minimum(chance, price * (chance - right)).sum(axis=1) + np.minimum(other, price * (other - other_right))
    return np.asarray(np.maximum(np.minimum(1, price * (1 - top[:, 0])) - after, 0))
