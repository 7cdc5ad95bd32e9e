"""The compiled loops that read `Rates`: the rate of a label, and a task's features after each of its labels."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints, kernel, step
from smallcrowd.data.compiled import int64
from smallcrowd.models.calibration.kernels import IMPOSSIBLE, LIKELIHOOD, PRIOR, VOTES, Scale, calibrate
from smallcrowd.models.engine.likelihood import LURES, PRODUCT, RATE, absorb, log_likelihood, restart
from smallcrowd.models.engine.listing import FROM_PRIOR, Listing, nominate_afresh, nominate_by, shortlist
from smallcrowd.models.evidence.rates import ERRS, GUESSES, KNOWS, LIFT, RIGHT, SPARE, Rates

BEFORE, EACH, AFTER = range(3)
"""The rows that a run of labels gets: one before the first and one after each; one after each; or one after all."""


class Hidden(NamedTuple):
    """What the labels of a task are weighed against."""

    prevalence: Floats
    """As `Prior.by_slot`."""
    kinds: Floats
    """The log share of each kind of task."""
    misleading: float
    pull: float


@step
def _find(key: Ints, low: int, high: int, wanted: int) -> int:
    """The place of `wanted` among the rising keys from `low` to `high`, or -1."""
    if low + wanted < high and key[low + wanted] == wanted:
        return low + wanted
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if key[middle] < wanted else (low, middle)
    return low if low < end and key[low] == wanted else -1


@step
def _add_rates(rates: Rates, who: int, label: int, slots: Ints, out: Floats) -> None:
    """Adds the chance that the profile `who` gives `label` under each state to `out`."""
    _, groups, terms, of_class, guess, start, key, value, shifts = rates
    n_profiles, n_classes, group = len(groups), len(guess), groups[who]
    errs, lift, knows, guesses = terms[who, ERRS], terms[who, LIFT], terms[who, KNOWS], terms[who, GUESSES]
    cell, crowd = _find(key, start[who], start[who + 1], label), 2 * n_profiles + group * n_classes + label
    habit, shift, own = 1.0, guesses * guess[label], 2 * n_profiles + len(of_class) * n_classes + cell
    if cell >= 0:
        habit, shift = value[cell], shift + shifts[cell]
    for slot in range(len(slots)):
        k = int64(slots[slot]) if slot < len(slots) - 1 else n_classes
        if k >= 0 and errs:
            if k == label:
                base = habit * of_class[group, RIGHT, k] * (errs + lift) + knows
            else:
                place = _find(key, start[crowd], start[crowd + 1], k)
                base = habit * errs * (of_class[group, SPARE, k] * guess[label] + (value[place] if place >= 0 else 0.0))
            place = _find(key, start[n_profiles + who], start[n_profiles + who + 1], k)
            out[slot] += (base + shift) * (
                value[place] if place >= 0 else 1.0 / (1.0 + lift * of_class[group, RIGHT, k])
            )
        if 0 <= k < n_classes and cell >= 0 and start[own] < start[own + 1]:
            for kind in range(len(out) // len(slots)):
                place = _find(key, start[own], start[own + 1], kind * n_classes + k)
                out[kind * len(slots) + slot] += value[place] if place >= 0 else 0.0


@step
def _fill_rates(rates: Rates, listing: Listing, who: int, label: int, slots: Ints, out: Floats) -> None:
    """A label that names a group has the rates of its members together. Any other nominates itself first."""
    for state in range(len(out)):
        out[state] = 0.0
    first = listing.start[label]
    for place in range(first, first + 1 if listing.nominee[first] == label else listing.start[label + 1]):
        _add_rates(rates, who, int64(listing.nominee[place]), slots, out)


@kernel
def label_rates(rates: Rates, code: Ints, label: Ints, listed: Ints, out: Floats) -> None:
    """Adds the rates (pair, state) of each `code` and `label` to `out`. `listed` has a row for each, or one for all."""
    for pair in range(len(code)):
        slots = listed[pair if len(listed) > 1 else 0]
        _add_rates(rates, int64(rates.profile[code[pair]]), int64(label[pair]), slots, out[pair])


@step
def _urge(prior: Floats, listing: Listing, urged: Ints) -> None:
    """The likeliest classes of a task's own prior. One that begins with NaN stands for none."""
    for rank in range(len(urged)):
        best = -1
        for k in range(len(prior) if len(prior) and prior[0] == prior[0] else 0):
            if (best < 0 or prior[k] > prior[best]) and listing.nominee[listing.start[k]] == k:
                taken = False
                for earlier in range(rank):
                    taken = taken or urged[earlier] == k
                best = best if taken else k
        urged[rank] = best


@kernel
def follow(
    rates: Rates, listing: Listing, hidden: Hidden, start: Ints, labels: Ints, weight: Floats, prior: Floats, rows: int
) -> tuple[Floats, Ints]:
    """The features (row, feature, slot) of each run of labels, and its lists (row, slot).

    Args:
        labels: (2, label) The worker's code and the class, from each run's `start`.
        weight: (label,) An empty one stands for ones.
        prior: (run, class) Each run's own, or no columns.
        rows: `BEFORE`, `EACH` or `AFTER`.
    """
    prevalence, kinds, misleading, pull = hidden
    n_runs, width, n_classes, longest = len(start) - 1, len(listing.always), len(listing.standing), 0
    for run in range(n_runs if misleading else 0):
        longest = max(longest, min(start[run + 1] - start[run], n_classes))
    n_rows, row = n_runs * (rows != EACH) + labels.shape[1] * (rows != AFTER), 0
    features, listed = np.empty((n_rows, 3, width)), np.empty((n_rows, width), np.int32)
    room = np.zeros(n_classes), np.zeros(n_classes + 1, np.int64)
    work = np.empty((4 + 3 * longest, len(kinds) * width))
    codes = np.full(width + FROM_PRIOR + longest, -1, np.int32)
    slots, urged, lures, votes = codes[:width], codes[width : width + FROM_PRIOR], codes[width + FROM_PRIOR :], work[-1]
    for run in range(n_runs):
        first, last = start[run], start[run + 1]
        _urge(prior[run], listing, urged)
        nominate_afresh(room, listing, urged)
        heard, n_lures, n_labels = first, int64(0), 0.0
        for end in range(last if rows == AFTER else first + rows, last + 1):
            for place in range(heard, end):
                nominate_by(room, listing, int64(labels[1, place]), weight[place] if len(weight) else 1.0)
            if shortlist(room, listing.standing, slots) or heard == first:
                heard, n_lures, n_labels = first, int64(0), 0.0
                restart(work, int64(PRODUCT))
                for slot in range(width):
                    votes[slot] = 0.0

            for place in range(heard, end):
                label, worth = int64(labels[1, place]), weight[place] if len(weight) else 1.0
                slot, lure, is_group = 0, int64(-1), listing.nominee[listing.start[label]] != label
                while slot < width - 1 and slots[slot] != label:
                    slot += 1
                if misleading and (slot < width - 1 or is_group):
                    lure = int64(0)
                    while lure < n_lures and lures[lure] != label:
                        lure += 1
                    if lure == n_lures:
                        _fill_rates(rates, listing, len(rates.group) - 1, label, slots, work[LURES + 3 * lure])
                        restart(work, LURES + 3 * lure + 1)
                        lures[lure], n_lures = label, n_lures + 1
                _fill_rates(rates, listing, int64(rates.profile[labels[0, place]]), label, slots, work[RATE])
                absorb(work, worth, lure, pull)
                votes[slot], n_labels = votes[slot] + worth * (not is_group), n_labels + worth
            heard = end

            rest, own_rest, resisting = 1.0, 1.0, np.log(misleading) + n_labels * np.log(1.0 - pull)
            for slot in range(width):
                k = listed[row, slot] = slots[slot]
                chance = prevalence[0, k] if slot < width - 1 else rest * (rest >= 1e-12)
                likelihood, rest = IMPOSSIBLE, rest - prevalence[1, k]
                for kind in range(len(kinds) if chance else 0):
                    logs = kinds[kind] + log_likelihood(work, kind * width + slot, n_lures, misleading, resisting)[0]
                    likelihood = np.logaddexp(likelihood, logs) if kind else logs
                if urged[0] >= 0 and (k >= 0 or slot == width - 1):
                    chance = prior[run, k] if k >= 0 else max(own_rest, 1e-12)
                    own_rest -= chance
                features[row, LIKELIHOOD, slot], features[row, VOTES, slot] = likelihood, votes[slot]
                features[row, PRIOR, slot] = np.log(chance) if chance else IMPOSSIBLE
            row += 1
    return features, listed


@kernel
def score_task(
    rates: Rates, listing: Listing, hidden: Hidden, scale: Scale, labels: Ints, weight: Floats, prior: Floats
) -> tuple[Ints, Floats, int, float, float]:
    """A live decision in one call, since a call costs more than its sums: the list, its shares, and the leading class
    with its probability and its score."""
    start = np.array([0, labels.shape[1]])
    features, listed = follow(rates, listing, hidden, start, labels, weight, prior, int64(AFTER))
    label, probability, score, shares = calibrate(features, listed, start[1:], scale)
    return listed[0], shares[0], label[0], probability[0], score[0]
