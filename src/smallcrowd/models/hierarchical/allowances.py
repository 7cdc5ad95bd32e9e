"""The default model's constants, and what it allows for beyond its likelihood, in both of its forms.

docs/models.md gives the reason for each constant.
"""

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.models.calibration import Calibration

SKILL_POOLING = 1.0
"""The precision of the normal prior on a worker's log-odds of being right, relative to the group."""
HABIT_POOLING = 3.0
"""Pseudo-labels that hold a worker's liking for each label to the group's."""
ROW_POOLING = (2.0, 50.0)
"""The range of pseudo-labels that hold a worker's own row to the tilted one. The data chooses within it."""
VOICE = 200.0
"""However many labels a worker gave, they count for at most this many in the group's matrix."""
GROUP_POOLING = 3.0
"""Pseudo-labels per row by which a group leans on the crowd."""
VOUCHING = 2.0
"""Skill and habits are judged half by the votes when a worker has this many labels, and less so with more."""
PREVALENCE_POOLING = 50.0
"""Pseudo-tasks that hold the prevalence to the votes'."""
RECOGNITION, RECOGNITION_POOLING = 0.6, 3.0
"""Any class is taken to be named rightly at this part of the crowd's rate or more, until this much gold disagrees."""
PULL = 0.3
"""The chance that a worker follows the lure of a misleading task."""
SWEEPS = 8
"""Steps of the M-step when it does not start from the answer of a moment ago."""
ANCHOR, ANCHOR_AT_FIRST, ANCHOR_LABELS = 0.1, 0.9, 200.0
"""The part of the raw vote shares in what is counted: on much data, on none, and the labels that lead halfway. It keeps
hidden classes from drifting off their names."""
MISLEADING, MISLEADING_POOLING = 0.25, 20.0
"""The prior share of misleading tasks, and its weight in tasks."""
DISCOUNT, DISCOUNT_MISLEADING, DISCOUNT_LABELS = 0.12, 0.4, 10
"""Errors that all workers share cannot be seen without gold, so reported probabilities are tempered."""
UNSEEN_ERROR = 0.12
"""The probability kept back for other classes, as a part of the crowd's error rate."""
UNCHECKED_ERROR, UNCHECKED_LABELS = 0.4, 3.0
"""What is kept back too when no label meets gold or another label, and the number of such meetings that halves it."""


def anchor(n_labels: int) -> float:
    return ANCHOR + (ANCHOR_AT_FIRST - ANCHOR) * ANCHOR_LABELS / (ANCHOR_LABELS + n_labels)


def next_misleading(share: float, slope: float, curve: float) -> float:
    """A Newton step from the sums of an E-step. Plain EM creeps here, since a few labels say little about a task."""
    slope += MISLEADING_POOLING * (MISLEADING - share)
    curve += MISLEADING_POOLING * (MISLEADING * (1 - share) ** 2 + (1 - MISLEADING) * share**2)
    step = share * (1 - share) * slope / curve
    return float(np.clip(share + np.clip(step, -share / 2, (1 - share) / 2), 1e-3, 0.99))


def powers(misleading: float, n_classes: int) -> Floats:
    """The power to which the posterior is raised, by number of labels."""
    further = np.maximum(np.arange(DISCOUNT_LABELS + 1) - 1, 0)
    # Among many classes, agreement on a wrong one is rarer, so agreement needs less discounting.
    discount = (DISCOUNT + DISCOUNT_MISLEADING * misleading) / np.log2(max(n_classes, 2)) ** 0.5
    return np.asarray(1 / (1 + discount * further))


def unseen_error(accuracy: float, n_checked: int) -> float:
    """The probability to spread over all classes. `n_checked` labels meet gold or another label."""
    return UNSEEN_ERROR * (1 - accuracy) + UNCHECKED_ERROR / (1 + (n_checked / UNCHECKED_LABELS) ** 2)


def calibration(power: Floats, kept_back: float, width: int, depth: int) -> Calibration:
    weights = power[np.minimum(np.arange(depth + 1), len(power) - 1), None] * [1.0, 1.0, 0.0]
    return Calibration(weights, np.zeros(width), np.full(width, kept_back / width))
