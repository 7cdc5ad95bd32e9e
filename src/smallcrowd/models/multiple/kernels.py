"""The E-step: how likely each set of classes is for a task, and the counts that follow from it."""

import math
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Bools, Floats, Ints, kernel
from smallcrowd.data.compiled import int64

MISSED, MISS_EXPOSURE, CONFUSED, CONFUSION_EXPOSURE, FALSE, PRESENT = range(6)
"""Counts for each worker and class. An exposure is the expected count if the owner's rate were 1. `PRESENT` is the
exposure to false alarms that is lost because a class is there."""
PAIRED = 12
"""Two classes change at once only among this many of a task's candidates, which come with the most votes first."""
CLIMBS = 8
NEGLIGIBLE = 1e-4


class Answers(NamedTuple):
    """A task's candidates are the classes that its answers or its gold name. A last one stands for all others."""

    first_answer: Ints
    """(task + 1,)"""
    worker: Ints
    """(answer,)"""
    first_name: Ints
    """(answer + 1,)"""
    slot: Ints
    """(name,) The place of the named class among its task's candidates."""
    first_candidate: Ints
    """(task + 1,)"""
    label: Ints
    """(candidate,)"""
    first_pair: Ints
    """(task + 1,)"""
    pair: Ints
    """For each task, (true candidate, named candidate): a code for that pair of classes."""
    known: Bools
    """(task,) Whether it has gold."""
    sighted: Bools
    """(task,) Whether it has answers, of which none is empty."""


class Rates(NamedTuple):
    worker: Floats
    """(worker, 3) Their factors on misses, confusions and false alarms."""
    label: Floats
    """(class + 1, 3) The odds of a miss and of any confusion, and the chance of a false alarm."""
    pair: Floats
    """The odds of each confusion."""
    crowded: float
    """The factor on misses where a task has several classes."""
    log_prevalence: Floats
    """(candidate,)"""
    log_size: Floats
    """(task, size of a set) What makes the product of its prevalences into its prior. One row may serve all tasks."""


class Tallies(NamedTuple):
    worker: Floats
    """(worker, 6)"""
    label: Floats
    """(class + 1, 6)"""
    pair: Floats
    crowded: Floats
    """(alone or in company, missed or expected)"""
    size: Floats
    probability: Floats
    """(candidate,)"""
    empty: Floats
    """(task,) The probability that no class is there."""
    in_company: Floats
    """(candidate,) The probability that it is there with some other class."""
    simple: Floats
    """(task,) The probability that at most one class is there."""
    share: Floats
    """(task, place) The probabilities of its likeliest sets."""
    log_prior: Floats
    changes: Ints
    """(task, place, 2) What makes each of the set in `present`, as `_change` takes it."""


class Room(NamedTuple):
    members: Ints
    """The candidates in the set that is being weighed."""
    named: Bools
    """(candidate,) By the answer at hand."""
    unused: Floats
    """(member,) The chance that none of the answer's wrong names so far stands for it."""
    rivals: Floats
    """(member,) The odds of all the wrong names standing for it, against their being false alarms."""
    score: Floats


@kernel
def _alarm(worker: int, label: int, rates: Rates) -> float:
    """The odds that a worker names a class for no reason."""
    chance = min(rates.worker[worker, 2] * rates.label[label, 2], 0.5)
    return float(chance / (1 - chance))


@kernel
def _miss(worker: int, label: int, size: int, rates: Rates) -> float:
    return float(rates.worker[worker, 0] * rates.label[label, 0] * (rates.crowded if size > 1 else 1.0))


@kernel
def _pair(task: int, member: int, slot: int, at: Answers) -> int:
    width = at.first_candidate[task + 1] - at.first_candidate[task]
    return int(at.pair[at.first_pair[task] + member * width + slot])


@kernel
def _instead(task: int, worker: int, member: int, slot: int, size: int, at: Answers, rates: Rates, room: Room) -> float:
    """The odds that a wrong name stands for a member, against the member being missed."""
    if room.named[member]:
        return 0.0
    miss = _miss(worker, at.label[at.first_candidate[task] + member], size, rates)
    return float(rates.worker[worker, 1] * rates.pair[_pair(task, member, slot, at)] / miss)


@kernel
def _mark(answer: int, named: bool, at: Answers, room: Room) -> None:
    for name in range(at.first_name[answer], at.first_name[answer + 1]):
        room.named[at.slot[name]] = named


@kernel
def _likelihood(task: int, size: int, present: Bools, at: Answers, rates: Rates, room: Room) -> float:
    """The log likelihood of the set in `room.members`, against nothing being there or named.

    A wrong name is a false alarm, or stands for a member that the worker left out. A member takes only one such name.
    The sum over these matchings is exact where there is one wrong name, or one member left out.
    """
    first, members, total, product = at.first_candidate[task], room.members, 0.0, 1.0
    for answer in range(at.first_answer[task], at.first_answer[task + 1]):
        worker = int64(at.worker[answer])
        _mark(answer, True, at, room)
        for place in range(size):
            label = at.label[first + members[place]]
            miss = _miss(worker, label, size, rates)
            whole = 1 + miss + rates.worker[worker, 1] * rates.label[label, 1]
            product *= (1.0 if room.named[members[place]] else miss) * (1 + _alarm(worker, label, rates)) / whole
            room.unused[place] = 1.0
            if not 1e-100 < product < 1e100:
                total, product = total + math.log(product), 1.0
        for name in range(at.first_name[answer], at.first_name[answer + 1]):
            slot = at.slot[name]
            if present[first + slot]:
                continue
            odds = _alarm(worker, at.label[first + slot], rates)
            for place in range(size):
                instead = _instead(task, worker, members[place], slot, size, at, rates, room)
                room.rivals[place] = room.unused[place] * instead
                odds += room.rivals[place]
            for place in range(size):
                room.unused[place] *= max(1 - room.rivals[place] / odds, 0.0)
            product *= odds
            if not 1e-100 < product < 1e100:
                total, product = total + math.log(product), 1.0
        _mark(answer, False, at, room)
    return total + math.log(product)


@kernel
def _count(
    task: int, size: int, present: Bools, weight: float, at: Answers, rates: Rates, into: Tallies, room: Room
) -> None:
    """Adds the mistakes that the set in `room.members` implies. `MISSED` includes the confusions."""
    first, members, company = at.first_candidate[task], room.members, int(size > 1)
    for answer in range(at.first_answer[task], at.first_answer[task + 1]):
        worker, names = int64(at.worker[answer]), at.slot[at.first_name[answer] : at.first_name[answer + 1]]
        _mark(answer, True, at, room)
        for place in range(size):
            label, missed = at.label[first + members[place]], 0.0 if room.named[members[place]] else weight
            miss = _miss(worker, label, size, rates)
            each = weight / (1 + miss + rates.worker[worker, 1] * rates.label[label, 1])
            _expose(into.worker[worker], missed, each, miss / rates.worker[worker, 0], weight, rates.label[label])
            _expose(into.label[label], missed, each, miss / rates.label[label, 0], weight, rates.worker[worker])
            into.crowded[company, 0] += missed
            into.crowded[company, 1] += each * miss
            room.rivals[place] = 0.0
            for slot in names:
                if not present[first + slot]:
                    alarm = _alarm(worker, at.label[first + slot], rates)
                    room.rivals[place] += _instead(task, worker, members[place], slot, size, at, rates, room) / alarm
        for slot in names:
            if present[first + slot]:
                continue
            alarm, every, false = _alarm(worker, at.label[first + slot], rates), 0.0, weight
            for place in range(size):
                every += _instead(task, worker, members[place], slot, size, at, rates, room) / alarm
            for place in range(size):
                own = _instead(task, worker, members[place], slot, size, at, rates, room) / alarm
                share = weight * own / (1 + every + room.rivals[place] - own)
                into.pair[_pair(task, members[place], slot, at)] += share
                into.worker[worker, CONFUSED] += share
                into.label[at.label[first + members[place]], CONFUSED] += share
                into.crowded[company, 0] -= share
                false -= share
            into.worker[worker, FALSE] += false
            into.label[at.label[first + slot], FALSE] += false
        _mark(answer, False, at, room)


@kernel
def _expose(counts: Floats, missed: float, each: float, miss: float, weight: float, partner: Floats) -> None:
    """For a worker, whose `partner` is the class's rates, or the reverse."""
    counts[MISSED] += missed
    counts[MISS_EXPOSURE] += each * miss
    counts[CONFUSION_EXPOSURE] += each * partner[1]
    counts[PRESENT] += weight * partner[2]


@kernel
def _change(present: Bools, first: int, one: int, other: int) -> None:
    """Adds or removes two candidates, one if they are the same, or none if they are -1."""
    if one >= 0:
        present[first + one] = not present[first + one]
    if other != one:
        present[first + other] = not present[first + other]


@kernel
def _list(task: int, weight: float, log_prior: float, one: int, other: int, into: Tallies) -> None:
    """In place of the least likely set so far, if this one is likelier."""
    least = 0
    for place in range(into.share.shape[1]):
        least = place if into.share[task, place] < into.share[task, least] else least
    if weight > into.share[task, least]:
        into.share[task, least], into.log_prior[task, least] = weight, log_prior
        into.changes[task, least, 0], into.changes[task, least, 1] = one, other if other != one else -1


@kernel
def expect(
    present: Bools, power: Floats, teaches: Bools, others: bool, at: Answers, rates: Rates, into: Tallies, room: Room
) -> None:
    """Moves each task's set in `present` towards its likeliest, and weighs the sets within two changes of it.

    Args:
        power: (task,) on the probability of a set.
        teaches: (task,) whether its answers are counted.
        others: whether a task can have a class that nobody named. Its likeliest sets are then listed.
    """
    for task in range(len(at.known)):
        first, last = at.first_candidate[task], at.first_candidate[task + 1]
        free = 0 if at.known[task] else last - first - (0 if others else 1)
        climbs, total, best, counting = 0, 0.0, 0.0, False
        while True:
            number, best_one, best_other = 0, -1, -1
            for one in range(-1, free):
                for other in range(0 if one >= 0 and (one < PAIRED or one == last - first - 1) else one, one + 1):
                    number += 1
                    weight = math.exp(room.score[number] - best) / total if counting else 0.0
                    _change(present, first, one, other)
                    size, prior = int64(0), 0.0
                    for slot in range(last - first):
                        if present[first + slot]:
                            room.members[size], size = slot, size + 1
                            prior += rates.log_prevalence[first + slot]
                            into.probability[first + slot] += weight
                    for place in range(size if size > 1 else 0):
                        into.in_company[first + room.members[place]] += weight
                    prior += rates.log_size[min(task, len(rates.log_size) - 1), size]
                    into.size[size] += weight
                    into.simple[task] += weight if size <= 1 else 0.0
                    into.empty[task] += weight if size == 0 else 0.0
                    if not counting:
                        fit = _likelihood(task, size, present, at, rates, room)
                        room.score[number] = power[task] * (prior + fit)
                        if number == 1 or room.score[number] > best + 1e-9:
                            best, best_one, best_other = room.score[number], one, other
                    elif others and not present[last - 1] and (size > 0 or not at.sighted[task]):
                        _list(task, weight, prior, one, other, into)
                    elif teaches[task] and weight > NEGLIGIBLE:
                        _count(task, size, present, weight, at, rates, into, room)
                    _change(present, first, one, other)
            if counting:
                break
            climbs += 1
            if best_one >= 0 and climbs < CLIMBS:
                _change(present, first, best_one, best_other)
                continue
            counting = True
            for place in range(1, number + 1):
                total += math.exp(room.score[place] - best)


def room_for(width: int) -> Room:
    """For tasks of up to `width` candidates."""
    return Room(
        np.zeros(width, np.int64),
        np.zeros(width, bool),
        np.zeros(width),
        np.zeros(width),
        np.zeros(2 * width + PAIRED**2 + 2),
    )
