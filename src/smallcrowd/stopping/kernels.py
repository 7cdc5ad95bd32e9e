"""The compiled steps of a rule: take one label in, score the task, and judge it.

One task in a live program and a million in a replay go through the same three functions.

A task's `memory` has the rows: summed log evidence by state; votes by class; log likelihood by class; and, where
tasks can mislead, one row for each label given, of the log gain if that label is the lure.
"""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import kernel, step

EVIDENCE, VOTES, LIKELIHOOD, GAINS = range(4)
SHARES, ODDS, VOTE_SHARE, VOTE_MARGIN = range(4)
"""Links: how a task's memory becomes a probability and a score."""

UNSURE, TOO_FEW, SURE, AT_ONCE, RARE, NAMED, LIMIT, HOPELESS = range(8)
"""Reasons. The first two mean `ask`, the next two `accepted`, and the rest `expert`."""
STOPS_AT_ONCE, TRIAGED, WATCHED = 1, 2, 4
"""Flags of a class."""


@step
def absorb(
    memory: Floats, evidence: Floats, given: int, kinds: Floats, lure: Floats, misleading: float, pull: float
) -> None:
    """Equation 8 of Siddharthan et al., in logs. `kinds` holds log shares, and `lure` is (given, true) or empty."""
    n_classes = len(evidence) // len(kinds)
    for state in range(len(evidence)):
        memory[EVIDENCE, state] += evidence[state]
    memory[VOTES, given] += 1.0
    for k in range(n_classes):
        either = kinds[0] + memory[EVIDENCE, k]
        for kind in range(1, len(kinds)):
            either = np.logaddexp(either, kinds[kind] + memory[EVIDENCE, kind * n_classes + k])
        memory[LIKELIHOOD, k] = either
    if not len(lure):
        return
    n_labels = 0.0
    for k in range(n_classes):
        n_labels += memory[VOTES, k]
        memory[GAINS + given, k] += np.log1p(pull / (1.0 - pull) * np.exp(-evidence[k]))
    resist = np.log(misleading) + n_labels * np.log1p(-pull)
    for k in range(n_classes):
        top = 0.0
        for label in range(n_classes):
            top = max(top, memory[GAINS + label, k])
        unnamed, drawn = 1.0, 0.0
        for label in range(n_classes):
            if memory[VOTES, label] > 0:
                unnamed -= lure[label, k]
                drawn += lure[label, k] * np.exp(memory[GAINS + label, k] - top)
        misled = resist + top + np.log(drawn + max(unnamed, 0.0) * np.exp(-top))
        memory[LIKELIHOOD, k] += np.logaddexp(np.log1p(-misleading), misled)


@step
def score(
    memory: Floats,
    n_labels: int,
    link: int,
    prior: Floats,
    weights: Floats,
    bias: Floats,
    spare: Floats,
    n_eligible: int,
    shares: Floats,
) -> tuple[int, float, float]:
    """Fills `shares` and returns the leading class, its probability, and the score that is held against the bar.

    The score is the leader's log odds, or its lead in votes, and is minus infinity in a tie. `weights` has a row per
    number of labels, for likelihood, prior and votes; past its last row the evidence counts as if it were that many.
    `spare` is the probability kept back for each class. Only the first `n_eligible` classes can lead.
    """
    n_classes = len(shares)
    row = min(n_labels, len(weights) - 1)
    scale = row / n_labels if n_labels > row > 0 else 1.0
    best, top, second = 0, -np.inf, -np.inf
    for k in range(n_classes):
        said = weights[row, 0] * memory[LIKELIHOOD, k] + weights[row, 2] * memory[VOTES, k]
        shares[k] = scale * said + weights[row, 1] * prior[k] + bias[k]
        if k >= n_eligible:
            continue
        if shares[k] > top:
            best, top, second = k, shares[k], top
        else:
            second = max(second, shares[k])
    if link == ODDS:
        for k in range(n_classes):
            shares[k] = 1.0 / (1.0 + np.exp(-shares[k]))
        return best, shares[best], top if top - second > 1e-9 else -np.inf
    summed, kept = 0.0, 1.0
    for k in range(n_classes):
        if link == SHARES:
            shares[k] = np.exp(min(shares[k] - top, 600.0))
        else:
            shares[k] = memory[VOTES, k] if n_labels else 1.0
        summed += shares[k]
        kept -= spare[k]
    rest = 0.0
    for k in range(n_classes):
        shares[k] = kept * shares[k] / summed + spare[k]
        rest += shares[k] if k != best else 0.0
    if top - second <= 1e-9:
        return best, shares[best], -np.inf
    if link == VOTE_MARGIN:
        return best, shares[best], top - max(second, 0.0)
    return best, shares[best], np.log(shares[best] / max(rest, 1e-300))


@step
def judge(
    n_labels: int,
    label: int,
    value: float,
    named: bool,
    bar: Floats,
    floor: Floats,
    own: Floats,
    flags: Ints,
    least: int,
) -> int:
    """The reason for a decision; `Conditions` describes the arrays. `named` says that someone gave a watched class."""
    if named:
        return NAMED
    at_once = flags[label] & STOPS_AT_ONCE and n_labels > 0 and value > -np.inf
    if n_labels < least and not at_once:
        return TOO_FEW
    if at_once or value > (bar[min(n_labels, len(floor))] if np.isnan(own[label]) else own[label]):
        return RARE if flags[label] & TRIAGED else AT_ONCE if at_once else SURE
    if n_labels >= len(floor):
        return LIMIT
    return HOPELESS if value < floor[n_labels] else UNSURE


@kernel
def follow(
    first: int,
    last: int,
    start: Ints,
    given: Ints,
    pair: Ints,
    evidence: Floats,
    kinds: Floats,
    lure: Floats,
    misleading: float,
    pull: float,
    link: int,
    prior: Floats,
    weights: Floats,
    bias: Floats,
    spare: Floats,
    label: Ints,
    probability: Floats,
    value: Floats,
    features: Floats,
) -> None:
    """Scores each task after each of its labels. `pair` is a label's row of `evidence`.

    `features` (label, votes or likelihood, class) is filled too unless it is empty.
    """
    memory, shares = np.empty((GAINS + len(lure), evidence.shape[1])), np.empty(len(prior))
    for task in range(first, last):
        memory.fill(0.0)
        for place in range(start[task], start[task + 1]):
            absorb(memory, evidence[pair[place]], given[place], kinds, lure, misleading, pull)
            n_labels = place - start[task] + 1
            best, chance, odds = score(memory, n_labels, link, prior, weights, bias, spare, len(prior), shares)
            label[place], probability[place], value[place] = best, chance, odds
            if len(features):
                for k in range(len(prior)):
                    features[place, 0, k] = memory[LIKELIHOOD, k] - memory[LIKELIHOOD, best]
                    features[place, 1, k] = memory[VOTES, k]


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
    """`score` for rows of short lists, with `features` (row, log likelihood or log prior or votes, slot).

    The last slot holds all unlisted classes, so it cannot lead, and has their part of what is `kept` back.
    """
    n_rows, n_slots = len(listed), features.shape[2]
    label, probability, value = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)
    memory, spare, shares = np.empty((GAINS, n_slots)), np.empty(n_slots), np.empty((n_rows, n_slots))
    for row in range(n_rows):
        n_listed = 0
        for slot in range(n_slots):
            memory[LIKELIHOOD, slot], memory[VOTES, slot] = features[row, 0, slot], features[row, 2, slot]
            n_listed += slot < n_slots - 1 and listed[row, slot] >= 0
            spare[slot] = kept / n_classes if slot < n_listed else 0.0
        spare[-1] = kept * (n_classes - n_listed) / n_classes
        prior = features[row, 1]
        best, chance, odds = score(memory, n_labels[row], link, prior, weights, bias, spare, n_listed, shares[row])
        label[row], probability[row], value[row] = listed[row, best], chance, odds
    return label, probability, value, shares


@kernel
def settle(
    start: Ints,
    given: Ints,
    label: Ints,
    value: Floats,
    bar: Floats,
    floor: Floats,
    own: Floats,
    flags: Ints,
    least: int,
    early: bool,
) -> tuple[Ints, Ints]:
    """For each task, the place of the label at which it is decided, and the reason. Each task has a label."""
    places, reasons = np.empty(len(start) - 1, np.int64), np.empty(len(start) - 1, np.int8)
    for task in range(len(start) - 1):
        named = False
        for place in range(start[task], start[task + 1]):
            named = named or flags[given[place]] & WATCHED > 0
            n_labels = place - start[task] + 1
            reason = judge(n_labels, label[place], value[place], named, bar, floor, own, flags, least)
            places[task], reasons[task] = place, reason
            if early and reason >= SURE:
                break
    return places, reasons
