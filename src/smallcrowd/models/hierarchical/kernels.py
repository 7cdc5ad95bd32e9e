"""The default model's compiled loops: the workers' M-step, and the likelihood of a task's labels."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.compiled import int64, step
from smallcrowd.models.engine.scores import LIKELIHOOD, PRIOR, VOTES

KNOWS, ERRS, GUESSES = range(3)
"""The ways in which a label arises: the worker knows the class, errs as the crowd does, or guesses by habit."""
IMPOSSIBLE = -1e30
"""The logarithm of zero, kept finite so that it can be weighted."""
SPARE = -1
"""In place of a label, the record of what a row leaves to the level below."""
MIX_POOLING, HABIT_POOLING = 3.0, 10.0
"""Pseudo-labels that hold a worker's mix to their group's, and their guesses to the crowd's."""


class Tables(NamedTuple):
    """All that gives a rate. The class after the last stands for any class without a record.

    The records are those of `rates.Rows`. Their owners are the workers, a newcomer to each group, and then each class
    of the crowd and of each group. A worker has a row for each class and, two places on, one for their guesses.
    """

    start: Ints
    """(owner + 1,)"""
    key: Ints
    """(record,) `row * (n_classes + 1) + label + 1`, rising within an owner."""
    share: Floats
    mix: Floats
    """(worker or newcomer, way)"""
    group: Ints
    """(worker or newcomer,)"""
    guess: Floats
    """(label,) The crowd's guesses."""
    knows: float
    """How often the crowd names a class of which there is no record."""


class Entries(NamedTuple):
    """The triples of worker, label and true class that EM counts, in that order. A cell is a worker's label."""

    first_cell: Ints
    """(worker + 1,)"""
    label: Ints
    """(cell,)"""
    first_entry: Ints
    """(cell + 1,)"""
    true: Ints
    pair: Ints
    """(entry,) The number of its triple of group, true class and label."""


class Workers(NamedTuple):
    """What `update_workers` overwrites."""

    mix: Floats
    """(worker, way)"""
    habit: Floats
    """(cell,) The chance of the label when the worker guesses."""
    rate: Floats
    """(entry,)"""
    ways: Floats
    """(worker, way) The expected number of labels that arose in each way."""
    guessed: Floats
    """(cell,) The expected number of guesses."""
    erred: Floats
    """(entry,) The expected number of labels that followed the crowd."""


class Shared(NamedTuple):
    """What all workers lean on."""

    crowd: Floats
    """(pair,) The rate of the worker's group."""
    accuracy: Floats
    """(group, class) The same for a right label."""
    guess: Floats
    group: Ints
    """(worker,)"""
    prior: Floats
    """(group, way) Pseudo-labels."""
    row_pooling: float
    most_per_row: float


@step
def update_workers(
    first: int, last: int, entries: Entries, counts: Floats, shared: Shared, workers: Workers, by_class: Floats
) -> float:
    """One EM step for each worker's mix and habit, and then their rates. Returns how far those moved, by `counts`.

    `by_class` is room for four rows of zeros. The rates are those of `rates.Rows`.
    """
    first_cell, label, first_entry, true, pair = entries
    mix, habit, rate, ways, guessed, erred = workers
    seen, right, repeated, guessed_as, moved = by_class[0], by_class[1], by_class[2], by_class[3], 0.0
    for worker in range(first, last):
        cells, group = range(first_cell[worker], first_cell[worker + 1]), shared.group[worker]
        for cell in cells:
            for entry in range(first_entry[cell], first_entry[cell + 1]):
                k, count = true[entry], counts[entry]
                seen[k] += count
                right[k] += count * (k == label[cell])
                repeated[k] += (count - 1.0) * (k != label[cell] and count > 1.0)

        knows, errs, guesses = mix[worker, KNOWS], mix[worker, ERRS], mix[worker, GUESSES]
        n_known, n_erred, n_guessed = 0.0, 0.0, 0.0
        for cell in cells:
            own_guesses, by_habit = 0.0, guesses * habit[cell]
            for entry in range(first_entry[cell], first_entry[cell + 1]):
                k = true[entry]
                known, followed = knows * (k == label[cell]), errs * shared.crowd[pair[entry]]
                scale = counts[entry] / ((1.0 + seen[k] / shared.most_per_row) * (known + followed + by_habit))
                erred[entry] = scale * followed
                n_known += scale * known
                n_erred += scale * followed
                own_guesses += scale * by_habit
            guessed[cell], guessed_as[label[cell]] = own_guesses, own_guesses
            n_guessed += own_guesses
        ways[worker, KNOWS], ways[worker, ERRS], ways[worker, GUESSES] = n_known, n_erred, n_guessed
        knows, errs = n_known + shared.prior[group, KNOWS], n_erred + shared.prior[group, ERRS]
        guesses = n_guessed + shared.prior[group, GUESSES]
        total, per_guess = knows + errs + guesses, 1.0 / (n_guessed + HABIT_POOLING)
        knows, errs, guesses = knows / total, errs / total, guesses / total
        mix[worker, KNOWS], mix[worker, ERRS], mix[worker, GUESSES] = knows, errs, guesses

        for cell in cells:
            habit[cell] = (guessed[cell] + HABIT_POOLING * shared.guess[label[cell]]) * per_guess
            for entry in range(first_entry[cell], first_entry[cell + 1]):
                k, count = true[entry], counts[entry]
                lucky = (guessed_as[k] + HABIT_POOLING * shared.guess[k]) * per_guess
                usual = knows + errs * shared.accuracy[group, k] + guesses * lucky
                own = seen[k] if seen[k] > 1.0 else 1.0
                new, whole = right[k] - right[k] / own + shared.row_pooling * usual, own - 1.0 + shared.row_pooling
                if k != label[cell]:
                    below = errs * shared.crowd[pair[entry]] + guesses * habit[cell]
                    new = (count - 1.0) * (count > 1.0) + below * (whole - new - repeated[k]) / (1.0 + 1e-12 - usual)
                new /= whole
                moved += count * abs(new - rate[entry])
                rate[entry] = new
        for cell in cells:
            guessed_as[label[cell]] = 0.0
            for entry in range(first_entry[cell], first_entry[cell + 1]):
                seen[true[entry]], right[true[entry]], repeated[true[entry]] = 0.0, 0.0, 0.0
    return moved


@step
def _back_off(tables: Tables, owner: int, row: int, label: int, below: float) -> float:
    """The owner's rate of `label` in a row, from that of the level `below`."""
    n_keys, low, end = len(tables.guess) + 1, tables.start[owner], tables.start[owner + 1]
    wanted, rate = row * n_keys + (label + 1) * (row == label), below
    while True:
        high = end
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if tables.key[middle] < wanted else (low, middle)
        if low == end or tables.key[low] != wanted:
            return rate
        if wanted > row * n_keys:
            return float(tables.share[low] + rate * (row != label))
        wanted, rate, end = wanted + label + 1, tables.share[low] * below, end if end < low + n_keys else low + n_keys


@step
def _of_crowd(tables: Tables, true: int, label: int) -> float:
    below = tables.knows * (true == label) + (1.0 - tables.knows) * tables.guess[label]
    return _back_off(tables, len(tables.mix) + true, true, label, below)


@step
def _of_group(tables: Tables, worker: int, true: int, label: int, crowd: float) -> float:
    owner = len(tables.mix) + (1 + tables.group[worker]) * (len(tables.guess) + 1) + true
    return _back_off(tables, owner, true, label, crowd)


Ways = tuple[float, float, float]
"""The chances that a worker knows, that they err as the crowd does, and that they guess a certain label."""


@step
def _habit(tables: Tables, worker: int, label: int, below: float) -> float:
    return _back_off(tables, worker, len(tables.guess) + 1, label, below)


@step
def _ways(tables: Tables, worker: int, label: int) -> Ways:
    habit = _habit(tables, worker, label, tables.guess[label])
    return tables.mix[worker, KNOWS], tables.mix[worker, ERRS], tables.mix[worker, GUESSES] * habit


@step
def _ways_without(tables: Tables, worker: int, label: int, other: int, right: float) -> Ways:
    """Had one `label` not been counted: as right with the share `right`, and else as a mistake for the `other`."""
    mix, usual = tables.mix, len(tables.mix) - 1 - tables.group[worker]
    knows, errs, guesses = _ways(tables, worker, label)
    if_right = errs * _of_group(tables, worker, label, label, _of_crowd(tables, label, label))
    if_wrong = errs * _of_group(tables, worker, other, label, _of_crowd(tables, other, label))
    right, wrong = right / (knows + if_right + guesses), (1.0 - right) / (if_wrong + guesses)
    # The counts behind the rates follow from the weight that the pseudo-labels have in them.
    own = _habit(tables, worker, label, 0.0)
    n_habit = HABIT_POOLING / (_habit(tables, worker, label, 1.0) - own)
    n_ways = (n_habit - HABIT_POOLING + MIX_POOLING * mix[usual, GUESSES]) / mix[worker, GUESSES]
    guessed = min((right + wrong) * guesses, own * n_habit)
    knows = max(knows * (n_ways - right), MIX_POOLING * mix[usual, KNOWS])
    errs = max(errs * n_ways - right * if_right - wrong * if_wrong, MIX_POOLING * mix[usual, ERRS])
    guesses = mix[worker, GUESSES] * n_ways - guessed
    habit = (own * n_habit - guessed + HABIT_POOLING * tables.guess[label]) / (n_habit - guessed)
    total = knows + errs + guesses
    return knows / total, errs / total, guesses * habit / total


@step
def _rate(tables: Tables, worker: int, true: int, label: int, crowd: float, ways: Ways) -> float:
    """The chance that `worker` gives `label` to a plain task of the class `true`."""
    mixed = ways[KNOWS] * (true == label) + ways[ERRS] * _of_group(tables, worker, true, label, crowd) + ways[GUESSES]
    return _back_off(tables, worker, true, label, mixed)


@step
def fill_rates(tables: Tables, worker: Ints, true: Ints, label: Ints, rates: Floats) -> None:
    for place in range(len(worker)):
        w, k, given = worker[place], true[place], label[place]
        rates[place] = _rate(tables, w, k, given, _of_crowd(tables, k, given), _ways(tables, w, given))


class Listing(NamedTuple):
    """What puts a class on a task's list, beside a label."""

    commonest: Ints
    """(slot,) The list of a task without labels, padded with -1."""
    prevalence: Floats
    """(2, class + 1) As `Prior.by_slot`."""
    standing: Floats
    """(class,) Far below 1. It is higher for commoner classes, and breaks ties."""
    alike: Ints
    """(label, rank) The classes that are most often given that label by mistake, padded with -1."""
    likeness: Floats


class Runs(NamedTuple):
    """The labels of each task, from its `start`."""

    start: Ints
    worker: Ints
    label: Ints
    weight: Floats
    urged: Ints
    """(task, rank) Classes that must be listed, padded with -1."""
    disputed: Bools
    """(task,) Whether its two labels differ, and were counted in the tables. Empty if none were."""


@step
def _nominate(points: Floats, nominees: Ints, n_nominees: int, k: int, worth: float) -> int:
    if k < 0:
        return n_nominees
    if points[k] == 0.0:
        points[k], nominees[n_nominees] = 1.0, k
        n_nominees += 1
    points[k] += worth
    return n_nominees


@step
def _shortlist(points: Floats, standing: Floats, nominees: Ints, n_nominees: int, slots: Ints) -> bool:
    """Lists the nominees with most points, in the order of nomination. Returns whether the list changed."""
    width, n_listed, changed = len(slots) - 1, 0, False
    for place in range(n_nominees):
        k, better = nominees[place], 0
        for other in range(n_nominees if n_nominees > width else 0):
            better += points[nominees[other]] - points[k] > standing[k] - standing[nominees[other]]
        if better < width and n_listed < width:
            changed, slots[n_listed] = changed or slots[n_listed] != k, k
            n_listed += 1
    for slot in range(n_listed, width):
        slots[slot] = -1
    return changed


@step
def follow(
    tables: Tables,
    listing: Listing,
    runs: Runs,
    misleading: float,
    pull: float,
    every: bool,
    room: tuple[Floats, Ints, Floats, Ints],
    listed: Ints,
    features: Floats,
) -> None:
    """Lists each task's likeliest classes, and fills in their features (row, feature, slot).

    There is a row for each task, or with `every` for each label. The last slot stands for all unlisted classes.
    A share `misleading` of tasks looks like a class drawn from a newcomer's rates, and each worker then gives that
    class with the chance `pull`. `room` is from `make_room`.
    """
    points, nominees, by_lure, slots = room
    width, newcomer = len(slots) - 1, int64(len(tables.mix) - 1)
    # By a label's slot and the true slot: the crowd's rate, the chance of that lure, and the log of what it adds.
    crowd, luring, lured, plain, votes = by_lure[0], by_lure[1], by_lure[2], by_lure[3, 0], by_lure[3, 1]
    slots[width] = len(points)
    for run in range(len(runs.start) - 1):
        n_nominees, first, last = int64(0), runs.start[run], runs.start[run + 1]
        for slot in range(width):
            n_nominees = _nominate(points, nominees, n_nominees, int64(listing.commonest[slot]), 0.0)
        for rank in range(runs.urged.shape[1]):
            n_nominees = _nominate(points, nominees, n_nominees, int64(runs.urged[run, rank]), 1e15)
        heard, n_labels = first, 0.0
        for end in range(first + 1 if every else last, last + 1):
            for place in range(heard, end):
                given, weight = int64(runs.label[place]), runs.weight[place]
                n_nominees = _nominate(points, nominees, n_nominees, given, weight)
                for rank in range(listing.alike.shape[1]):
                    worth = weight * listing.likeness[given, rank]
                    n_nominees = _nominate(points, nominees, n_nominees, int64(listing.alike[given, rank]), worth)
            if _shortlist(points, listing.standing, nominees, n_nominees, slots) or heard == first:
                heard, n_labels = first, 0.0
                for slot in range(width + 1):
                    plain[slot], votes[slot] = 0.0, 0.0

            for place in range(heard, end):
                worker, given, weight = int64(runs.worker[place]), int64(runs.label[place]), runs.weight[place]
                worker, lure = worker + len(tables.mix) * (worker < 0), width
                for slot in range(width):
                    lure = slot if slots[slot] == given else lure
                ways, new = _ways(tables, worker, given), lure == width or not votes[lure]
                if len(runs.disputed) and runs.disputed[run]:
                    other = int64(runs.label[first + last - 1 - place])
                    right = 1.0 / (1.0 + listing.prevalence[0, other] / listing.prevalence[0, given])
                    ways = _ways_without(tables, worker, given, other, right)
                usual = tables.mix[-1, KNOWS], tables.mix[-1, ERRS], tables.mix[-1, GUESSES] * tables.guess[given]
                for slot in range(width + 1):
                    k = slots[slot]
                    if k < 0:
                        continue
                    if new:
                        crowd[lure, slot], lured[lure, slot] = _of_crowd(tables, k, given), 0.0
                        luring[lure, slot] = _rate(tables, newcomer, k, given, crowd[lure, slot], usual)
                    chance = _rate(tables, worker, k, given, crowd[lure, slot], ways)
                    plain[slot] += weight * np.log(chance)
                    lured[lure, slot] += weight * np.log(1.0 + pull / ((1.0 - pull) * chance))
                votes[lure] += weight
                n_labels += weight
            heard = end

            row, resisting = end - 1 if every else run, np.log(misleading) + n_labels * np.log(1.0 - pull)
            rest = 1.0
            for slot in range(width + 1):
                k = slots[slot]
                prior, rest = listing.prevalence[0, k] if slot < width else rest, rest - listing.prevalence[1, k]
                if slot < width:
                    listed[row, slot] = k
                features[row, VOTES, slot] = votes[slot]
                features[row, LIKELIHOOD, slot], features[row, PRIOR, slot] = IMPOSSIBLE, IMPOSSIBLE
                if prior < 1e-12:
                    continue
                # The sum over lures is kept as `total` times the exponential of `top`, which cannot overflow.
                top, total, unnamed = 0.0, 1.0 - misleading, 1.0
                for lure in range(width):
                    if votes[lure]:
                        chance, power = luring[lure, slot], resisting + lured[lure, slot]
                        unnamed -= chance
                        if power > top:
                            top, total = power, total * np.exp(top - power) + chance
                        else:
                            total += chance * np.exp(power - top)
                total += unnamed * (unnamed > 0.0) * np.exp(resisting - top)
                features[row, LIKELIHOOD, slot] = plain[slot] + top + np.log(total)
                features[row, PRIOR, slot] = np.log(prior)
        for place in range(n_nominees):
            points[nominees[place]] = 0.0


@register_jitable  # type: ignore[untyped-decorator]
def make_room(n_classes: int, width: int) -> tuple[Floats, Ints, Floats, Ints]:
    """Each class's points for a place, the classes that have any, sums by slot, and each slot's class."""
    sums, slots = np.empty((4, width + 1, width + 1)), np.empty(width + 1, np.int64)
    return np.zeros(n_classes), np.empty(n_classes, np.int64), sums, slots
