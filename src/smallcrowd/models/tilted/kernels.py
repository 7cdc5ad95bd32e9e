"""The default model's compiled loops over workers. `rates.py` states the model."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints, kernel, step
from smallcrowd.data.compiled import int64

SEEN, FIRSTS, WRONG, GIVEN, HABIT, SCALED, MET = range(7)
"""Rows of the working table, by class. `FIRSTS` is what the first time of each label adds to `SEEN`, and `WRONG` the
weight of a class's mistakes under the worker's habits."""


class Rows(NamedTuple):
    """The rows of `Counts`, from where each worker's start."""

    start: Ints
    label: Ints
    true: Ints
    pair: Ints
    """(row,) Its row of the crowd's `rate`."""
    group: Ints
    """(worker,)"""


class Crowd(NamedTuple):
    """Each group's rates. A mistake's is `spare` times the label's `guess`, plus what is `alike` about the two."""

    right: Floats
    """(group, class + 1)"""
    spare: Floats
    guess: Floats
    """(label + 1,)"""
    start: Ints
    """(label + 1,) Where the classes that are like each label begin."""
    true: Ints
    alike: Floats
    """(group, such a pair)"""
    rate: Floats
    """(group, row of pairs, column)"""


class Workers(NamedTuple):
    skill: Floats
    """(worker,) What is added to the log odds of a right label."""
    influence: Floats
    """(worker, 2) How far one unexpected label moves the skill, and on average the logarithm of its habit."""
    habit: Floats
    """(row,) The factor on the label, which stands in the first row of each worker and label."""


@step
def _opens(rows: Rows, worker: int, row: int) -> bool:
    return bool(row == rows.start[worker] or rows.label[row] != rows.label[row - 1])


@step
def _gather(worker: int, rows: Rows, counts: Floats, habit: Floats, work: Floats, met: Ints) -> tuple[int, float]:
    """Adds up one worker's counts. Returns the number of classes that they `met`, and of right labels."""
    n_met, right, n_classes = 0, 0.0, work.shape[1] - 1
    for row in range(rows.start[worker], rows.start[worker + 1]):
        label, given = rows.label[row], 0.0
        if _opens(rows, worker, row):
            work[HABIT, label] = habit[row]
        for column in range(counts.shape[1]):
            k = rows.true[row] + column
            count = counts[row, column] if k < n_classes else 0.0
            if not work[MET, k]:
                work[MET, k], met[n_met], n_met = 1.0, k, n_met + 1
            work[SEEN, k], work[FIRSTS, k] = work[SEEN, k] + count, work[FIRSTS, k] + min(count, 1.0)
            given, right = given + count, right + (count if k == label else 0.0)
        work[GIVEN, label] += given
    return n_met, right


@step
def _weigh_mistakes(worker: int, rows: Rows, crowd: Crowd, work: Floats, met: Ints) -> None:
    group, liked = rows.group[worker], 0.0
    for k in met:
        work[WRONG, k] = 1.0 - crowd.right[group, k]
    for row in range(rows.start[worker], rows.start[worker + 1]):
        if _opens(rows, worker, row):
            label = rows.label[row]
            more = work[HABIT, label] - 1.0
            liked += crowd.guess[label] * more
            for place in range(crowd.start[label], crowd.start[label + 1]):
                work[WRONG, crowd.true[place]] += crowd.alike[group, place] * more
    for k in met:
        guessed = crowd.spare[group, k] * (liked - crowd.guess[k] * (work[HABIT, k] - 1.0))
        work[WRONG, k] = max(work[WRONG, k] + guessed, 1e-12)


@step
def _forget(worker: int, rows: Rows, work: Floats, met: Ints) -> None:
    for k in met:
        work[SEEN, k], work[FIRSTS, k], work[SCALED, k], work[MET, k] = 0.0, 0.0, 0.0, 0.0
    for row in range(rows.start[worker], rows.start[worker + 1]):
        work[GIVEN, rows.label[row]], work[HABIT, rows.label[row]] = 0.0, 1.0


@kernel
def _room(n_classes: int) -> tuple[Floats, Ints]:
    work = np.zeros((MET + 1, n_classes + 1))
    for k in range(n_classes + 1):
        work[HABIT, k] = 1.0
    return work, np.empty(n_classes + 1, np.int64)


@kernel
def improve(
    first: int, last: int, rows: Rows, counts: Floats, crowd: Crowd, workers: Workers, pooling: tuple[float, float]
) -> Floats:
    """A Newton step for each worker's skill, and a scaling step for their habits, under the `pooling` of each.

    Returns the right labels (group, class + 1) that the rates then predict.
    """
    (work, room), predicted = _room(len(crowd.guess) - 1), np.zeros(crowd.right.shape)
    for worker in range(first, last):
        n_met, right = _gather(int64(worker), rows, counts, workers.habit, work, room)
        met, group, edge = room[:n_met], rows.group[worker], np.exp(workers.skill[worker])
        _weigh_mistakes(int64(worker), rows, crowd, work, met)
        slope, curve, n_labels, guessed = right, 0.0, 0.0, 0.0
        for k in met:
            chance = 1.0 - work[WRONG, k] / (work[WRONG, k] + crowd.right[group, k] * work[HABIT, k] * edge)
            slope, curve = slope - work[SEEN, k] * chance, curve + work[SEEN, k] * chance * (1.0 - chance)
            n_labels += work[SEEN, k]
        # A record counts for one label less than it has, so a worker with one label is judged as a newcomer is.
        part = 1.0 - 1.0 / max(n_labels, 1.0)
        slope, curve = part * slope - pooling[0] * workers.skill[worker], part * curve + pooling[0]
        workers.skill[worker] += min(max(slope / curve, -1.0), 1.0)
        workers.influence[worker, 0], edge, swayed = part / curve, np.exp(workers.skill[worker]), 0.0

        for k in met:
            work[SCALED, k] = work[SEEN, k] / (work[WRONG, k] + crowd.right[group, k] * work[HABIT, k] * edge)
            guessed += work[SCALED, k] * crowd.spare[group, k]
        for row in range(rows.start[worker], rows.start[worker + 1]):
            if _opens(rows, int64(worker), row):
                label = rows.label[row]
                expected = crowd.guess[label] * (guessed - work[SCALED, label] * crowd.spare[group, label])
                expected += work[SCALED, label] * crowd.right[group, label] * edge
                for place in range(crowd.start[label], crowd.start[label + 1]):
                    expected += work[SCALED, crowd.true[place]] * crowd.alike[group, place]
                habit = (part * work[GIVEN, label] + pooling[1]) / (part * expected + pooling[1])
                work[HABIT, label] = workers.habit[row] = habit
                swayed += part * work[GIVEN, label] / (part * work[GIVEN, label] + pooling[1])
        workers.influence[worker, 1] = swayed / max(n_labels, 1.0)

        _weigh_mistakes(int64(worker), rows, crowd, work, met)
        for k in met:
            hit = crowd.right[group, k] * work[HABIT, k] * edge
            predicted[group, k] += work[SEEN, k] * hit / (hit + work[WRONG, k])
        _forget(int64(worker), rows, work, met)
    return predicted


@kernel
def fill_rates(
    first: int,
    last: int,
    rows: Rows,
    counts: Floats,
    crowd: Crowd,
    workers: Workers,
    pooling: float,
    rate: Floats,
    factor: Floats,
) -> None:
    """Each count's `rate`. With room for a `factor`, it gets the two terms `own` and `factor` of `Rates` instead."""
    work, room = _room(len(crowd.guess) - 1)
    for worker in range(first, last):
        met = room[: _gather(int64(worker), rows, counts, workers.habit, work, room)[0]]
        group, edge = rows.group[worker], np.exp(workers.skill[worker])
        _weigh_mistakes(int64(worker), rows, crowd, work, met)
        for k in met:
            pseudo, whole = pooling / (1.0 - crowd.right[group, k]), crowd.right[group, k] * work[HABIT, k] * edge
            work[SEEN, k] = 1.0 / (work[SEEN, k] + pseudo)
            work[SCALED, k] = (work[FIRSTS, k] + pseudo) * work[SEEN, k] / (whole + work[WRONG, k])
        for row in range(rows.start[worker], rows.start[worker + 1]):
            label = rows.label[row]
            for column in range(counts.shape[1]):
                k = rows.true[row] + column
                own = max(counts[row, column] - 1.0, 0.0) * work[SEEN, k] * (k < len(crowd.guess) - 1)
                if len(factor):
                    rate[row, column], factor[row, column] = own, work[SCALED, k]
                else:
                    usual = crowd.rate[group, rows.pair[row], column] * work[HABIT, label]
                    rate[row, column] = own + work[SCALED, k] * usual * (edge if k == label else 1.0)
        _forget(int64(worker), rows, work, met)
