"""How a model's evidence becomes the probabilities that are reported."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints

CORRELATION, MOST_CORRELATED = 0.1, 10


def correlated_power(n_labels: Ints) -> Floats:
    """The power on a task's probabilities that allows for shared mistakes. It is one over a design effect."""
    return np.asarray(1 / (1 + CORRELATION * (np.clip(n_labels, 1, MOST_CORRELATED) - 1)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """After n labels, the log score of a class is `weights[n]` times (log likelihood, log prior, votes), plus `bias`.

    After normalising, the sum of `spare` is kept back, since some tasks fool everyone. It is shared as if each class
    had an equal part of one vote, and each label were worth `vote_weight` votes.
    """

    weights: Floats
    """(number of labels, 3) The last row holds for any more labels."""
    bias: Floats
    """(class,) With short lists, one more for the unlisted classes."""
    spare: Floats
    vote_weight: float = 0.0
