"""Signs that the data break an assumption, in which case a figure can be wrong by far more than its interval."""

import numpy as np

from smallcrowd.data import Labels, count_votes
from smallcrowd.data.votes import agreeing_pairs

FEW_TASKS = 30
"""Below this many tasks, a figure is marked as resting on few."""
GUESSING = "agree no more often than chance could explain"


def depth_of_checking(experts: Labels) -> int:
    """The most labels that a fair number of tasks have, up to three."""
    enough = min(FEW_TASKS, len(experts.tasks) / 2)
    return max(size for size in (1, 2, 3) if np.count_nonzero(experts.per_task >= size) >= enough)


def agree_by_chance(labels: Labels) -> bool:
    """Whether kappa is within two standard errors of zero, or below it. A model finds classes even in such noise."""
    votes = count_votes(labels)[np.flatnonzero(labels.per_task > 1)]
    if votes.shape[0] < 2 or np.count_nonzero(votes.sum(axis=0)) < 2:
        return False
    size, pairs = votes.sum(axis=1), agreeing_pairs(votes).sum(axis=1)
    shares = votes.T @ (1 / size) / len(size)
    # Chance is estimated from the same tasks, so its first-order term belongs in the standard error.
    error = np.std(pairs - 2 * (votes @ shares) / size, ddof=1) / np.sqrt(len(size))
    return bool(pairs.mean() - shares @ shares <= 2 * error)
