"""The compiled step that reads a task's features through a calibration.

A task's `features` have the rows log likelihood, log prior and votes, and a column for each slot of its list.
"""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints, kernel

LIKELIHOOD, PRIOR, VOTES = range(3)
SHARES, ODDS, VOTE_SHARE, VOTE_MARGIN = range(4)
"""Links: how a task's features become a probability and a score."""
IMPOSSIBLE = -1e30
"""The logarithm of zero, kept finite so that it can be weighted."""


class Scale(NamedTuple):
    """A link, and the fields of a `Calibration`."""

    link: int
    weights: Floats
    bias: Floats
    kept: float
    vote_weight: float
    n_classes: int
    """Those among which probability is kept back."""


@kernel
def calibrate(features: Floats, listed: Ints, n_labels: Ints, scale: Scale) -> tuple[Ints, Floats, Floats, Floats]:
    """For each row: the leading class, its probability, the score that is held against a bar, and the slots' shares.

    The score is the leader's log odds, or its lead in votes, and is minus infinity in a tie. Only a class can lead.
    """
    link, weights, bias, kept, vote_weight, n_classes = scale
    n_rows, width = listed.shape
    label, probability, score = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)
    shares = np.empty((n_rows, width))
    for row in range(n_rows):
        depth = min(n_labels[row], len(weights) - 1)
        shrunk = depth / n_labels[row] if n_labels[row] > depth > 0 else 1.0
        best, top, second, highest, n_listed, n_votes = 0, -np.inf, -np.inf, -np.inf, 0, 0.0
        for slot in range(width):
            said = weights[depth, LIKELIHOOD] * features[row, LIKELIHOOD, slot]
            said += weights[depth, VOTES] * features[row, VOTES, slot]
            logs = shrunk * said + weights[depth, PRIOR] * features[row, PRIOR, slot] + bias[listed[row, slot]]
            if min(features[row, LIKELIHOOD, slot], features[row, PRIOR, slot]) <= IMPOSSIBLE:
                logs = IMPOSSIBLE
            shares[row, slot], highest, n_votes = logs, max(highest, logs), n_votes + features[row, VOTES, slot]
            if listed[row, slot] >= 0:
                n_listed += 1
                best, top, second = (slot, logs, top) if logs > top else (best, top, max(second, logs))

        summed, rest, even = 0.0, 0.0, 1.0 / max(n_classes, n_listed)
        for slot in range(width):
            if link == ODDS:
                shares[row, slot] = 1.0 / (1.0 + np.exp(-shares[row, slot]))
            elif link == SHARES:
                shares[row, slot] = np.exp(shares[row, slot] - highest)
            else:
                shares[row, slot] = features[row, VOTES, slot] if n_votes else np.exp(features[row, PRIOR, slot])
            summed += shares[row, slot]
        for slot in range(width if link != ODDS else 0):
            part = even if listed[row, slot] >= 0 else max(1.0 - even * n_listed, 0.0) * (slot == width - 1)
            part = (part + vote_weight * features[row, VOTES, slot]) / (1.0 + vote_weight * n_votes)
            shares[row, slot] = (1.0 - kept) * shares[row, slot] / summed + kept * part
        for slot in range(width):
            best = slot if listed[row, slot] >= 0 and shares[row, slot] > shares[row, best] * (1.0 + 1e-9) else best
        for slot in range(width):
            rest += shares[row, slot] if slot != best else 0.0
        label[row], probability[row] = listed[row, best], shares[row, best]
        if top - second <= 1e-9:
            score[row] = -np.inf
        elif link in (ODDS, VOTE_MARGIN):
            score[row] = top - (max(second, 0.0) if link == VOTE_MARGIN else 0.0)
        else:
            score[row] = np.log(shares[row, best] / max(rest, 1e-300))
    return label, probability, score, shares
