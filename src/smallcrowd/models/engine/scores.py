"""The compiled steps that add up a task's evidence and read it through a calibration.

A task's `features` have the rows log likelihood, log prior and votes, and a column for each slot. A slot is a class,
or with short lists a place on the task's list.
"""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import int64, kernel, step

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
    for k in range(n_slots):
        shares[k] = kept * shares[k] / summed + spare[k]
    for k in range(n_eligible):
        best = k if shares[k] > shares[best] * (1.0 + 1e-9) else best
    rest = 0.0
    for k in range(n_slots):
        rest += shares[k] if k != best else 0.0
    if top - second <= 1e-9:
        return best, shares[best], -np.inf
    if link == VOTE_MARGIN:
        return best, shares[best], top - max(second, 0.0)
    return best, shares[best], np.log(shares[best] / max(rest, 1e-300))


@kernel
def score_rows(features: Floats, n_labels: Ints, scale: Scale) -> tuple[Ints, Floats, Floats, Floats]:
    """`score` for `features` (row, feature, class), and last the shares."""
    link, weights, bias, spare = scale
    n_rows, shares = len(features), np.empty((len(features), len(bias)))
    label, probability, value = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)
    for row in range(n_rows):
        best, chance, odds = score(features[row], n_labels[row], link, weights, bias, spare, len(bias), shares[row])
        label[row], probability[row], value[row] = best, chance, odds
    return label, probability, value, shares


@step
def impose_prior(prior: Floats, run: Ints, listed: Ints, features: Floats) -> None:
    """Gives each row of short lists the `prior` (run, class) of its `run`, unless that is -1."""
    width = listed.shape[1]
    for row in range(len(run)):
        rest = 1.0
        for slot in range(width * (run[row] >= 0)):
            if listed[row, slot] >= 0:
                features[row, PRIOR, slot] = np.log(prior[run[row], listed[row, slot]])
                rest -= prior[run[row], listed[row, slot]]
        if run[row] >= 0:
            features[row, PRIOR, width] = np.log(rest if rest > 1e-12 else 1e-12)


class ListScale(NamedTuple):
    """As `Scale`, for short lists. `Calibration` explains the fields."""

    link: int
    weights: Floats
    bias: Floats
    kept: float
    vote_weight: float
    n_classes: int
    """Those among which probability is kept back."""


@step
def score_lists(listed: Ints, features: Floats, n_labels: Ints, scale: ListScale, room: Floats, out: Floats) -> None:
    """`score` for rows of short lists. Each row of `out` gets the shares, and then the leading class, its probability
    and its score. `room` has two rows of slots.

    The last slot holds all unlisted classes, so it cannot lead.
    """
    n_slots, bias, spare = features.shape[2], room[0], room[1]
    for row in range(len(listed)):
        n_listed, n_votes = int64(0), 0.0
        for slot in range(n_slots):
            n_listed += slot < n_slots - 1 and listed[row, slot] >= 0
            n_votes += features[row, VOTES, slot]
        even = 1.0 / (scale.n_classes if scale.n_classes > n_listed else n_listed)
        for slot in range(n_slots):
            bias[slot] = scale.bias[listed[row, slot] if slot < n_listed else -1]
            share = even * (slot < n_listed) if slot < n_slots - 1 else 1.0 - even * n_listed
            share += scale.vote_weight * features[row, VOTES, slot]
            spare[slot] = scale.kept * share / (1.0 + scale.vote_weight * n_votes)
        shares = out[row, :n_slots]
        best, chance, odds = score(
            features[row], n_labels[row], scale.link, scale.weights, bias, spare, n_listed, shares
        )
        out[row, n_slots], out[row, n_slots + 1], out[row, n_slots + 2] = listed[row, best], chance, odds


def of_lists(listed: Ints, features: Floats, n_labels: Ints, scale: ListScale) -> tuple[Ints, Floats, Floats, Floats]:
    """For each row: the leading class, its probability, its score, and the shares of the slots."""
    n_slots = features.shape[2]
    score_lists(listed, features, n_labels, scale, np.empty((2, n_slots)), out := np.empty((len(listed), n_slots + 3)))
    return out[:, -3].astype(np.int32), out[:, -2], out[:, -1], out[:, :-3]
