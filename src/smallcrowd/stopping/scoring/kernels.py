"""The compiled steps that add up a task's evidence and read it through a calibration.

A task's `features` have the rows log likelihood, log prior and votes, and a column for each slot. A slot is a class,
or with short lists a place on the task's list.
"""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import kernel, step

LIKELIHOOD, PRIOR, VOTES, EVIDENCE = range(4)
"""Rows. The last is no feature: it is where `absorb` sums the log evidence of each state."""
SHARES, ODDS, VOTE_SHARE, VOTE_MARGIN = range(4)
"""Links: how a task's features become a probability and a score."""


class Scale(NamedTuple):
    """A link, and the arrays of a `Calibration`. `score` takes them one by one, which makes a live call quicker."""

    link: int
    weights: Floats
    bias: Floats
    spare: Floats


@step
def absorb(memory: Floats, evidence: Floats, given: int, kinds: Floats) -> None:
    """Equation 8 of Siddharthan et al., in logs. `kinds` holds the log share of each kind of task."""
    n_classes = len(evidence) // len(kinds)
    for state in range(len(evidence)):
        memory[EVIDENCE, state] += evidence[state]
    memory[VOTES, given] += 1.0
    for k in range(n_classes):
        either = kinds[0] + memory[EVIDENCE, k]
        for kind in range(1, len(kinds)):
            either = np.logaddexp(either, kinds[kind] + memory[EVIDENCE, kind * n_classes + k])
        memory[LIKELIHOOD, k] = either


@kernel
def follow(start: Ints, given: Ints, evidence: Floats, kinds: Floats, prior: Floats) -> Floats:
    """(label, feature, class) The features of each run after each of its labels. `evidence` is (label, state)."""
    memory, features = np.empty((EVIDENCE + 1, evidence.shape[1])), np.empty((len(given), EVIDENCE, len(prior)))
    for run in range(len(start) - 1):
        memory.fill(0.0)
        for place in range(start[run], start[run + 1]):
            absorb(memory, evidence[place], given[place], kinds)
            for k in range(len(prior)):
                features[place, LIKELIHOOD, k], features[place, VOTES, k] = memory[LIKELIHOOD, k], memory[VOTES, k]
                features[place, PRIOR, k] = prior[k]
    return features


@step
def score(
    features: Floats,
    n_labels: int,
    link: int,
    weights: Floats,
    bias: Floats,
    spare: Floats,
    n_eligible: int,
    shares: Floats,
) -> tuple[int, float, float]:
    """Fills `shares` and returns the leading slot, its probability, and the score that is held against the bar.

    The score is the leader's log odds, or its lead in votes, and is minus infinity in a tie. `weights` has a row per
    number of labels and a column per feature; past its last row the evidence counts as if it were that many.
    `spare` is the probability kept back for each slot. Only the first `n_eligible` slots can lead.
    """
    n_slots = len(shares)
    row = min(n_labels, len(weights) - 1)
    scale = row / n_labels if n_labels > row > 0 else 1.0
    best, top, second = 0, -np.inf, -np.inf
    for k in range(n_slots):
        said = weights[row, LIKELIHOOD] * features[LIKELIHOOD, k] + weights[row, VOTES] * features[VOTES, k]
        shares[k] = scale * said + weights[row, PRIOR] * features[PRIOR, k] + bias[k]
        if k >= n_eligible:
            continue
        if shares[k] > top:
            best, top, second = k, shares[k], top
        else:
            second = max(second, shares[k])
    if link == ODDS:
        for k in range(n_slots):
            shares[k] = 1.0 / (1.0 + np.exp(-shares[k]))
        return best, shares[best], top if top - second > 1e-9 else -np.inf
    summed, kept = 0.0, 1.0
    for k in range(n_slots):
        if link == SHARES:
            shares[k] = np.exp(min(shares[k] - top, 600.0))
        else:
            shares[k] = features[VOTES, k] if n_labels else 1.0
        summed += shares[k]
        kept -= spare[k]
    rest = 0.0
    for k in range(n_slots):
        shares[k] = kept * shares[k] / summed + spare[k]
        rest += shares[k] if k != best else 0.0
    if top - second <= 1e-9:
        return best, shares[best], -np.inf
    if link == VOTE_MARGIN:
        return best, shares[best], top - max(second, 0.0)
    return best, shares[best], np.log(shares[best] / max(rest, 1e-300))


@kernel
def score_rows(features: Floats, n_labels: Ints, scale: Scale) -> tuple[Ints, Floats, Floats]:
    """`score` for `features` (row, feature, class)."""
    link, weights, bias, spare = scale
    n_rows, shares = len(features), np.empty(len(bias))
    label, probability, value = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)
    for row in range(n_rows):
        best, chance, odds = score(features[row], n_labels[row], link, weights, bias, spare, len(bias), shares)
        label[row], probability[row], value[row] = best, chance, odds
    return label, probability, value


@kernel
def score_lists(
    listed: Ints,
    features: Floats,
    n_labels: Ints,
    n_classes: int,
    link: int,
    weights: Floats,
    bias: Floats,
    kept: float,
) -> tuple[Ints, Floats, Floats, Floats]:
    """`score` for rows of short lists. Also returns the shares (row, slot).

    The last slot holds all unlisted classes, so it cannot lead, and has their part of what is `kept` back.
    """
    n_rows, n_slots = len(listed), features.shape[2]
    label, probability, value = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)
    spare, shares = np.empty(n_slots), np.empty((n_rows, n_slots))
    for row in range(n_rows):
        n_listed = 0
        for slot in range(n_slots - 1):
            n_listed += listed[row, slot] >= 0
            spare[slot] = kept / n_classes if slot < n_listed else 0.0
        spare[-1] = kept * (n_classes - n_listed) / n_classes
        best, chance, odds = score(features[row], n_labels[row], link, weights, bias, spare, n_listed, shares[row])
        label[row], probability[row], value[row] = listed[row, best], chance, odds
    return label, probability, value, shares
