"""The compiled loops of the default model. `hierarchical.py` states the model."""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import kernel
from smallcrowd.models.engine.kernels import AHEAD, TINY
from smallcrowd.models.engine.lanes import WIDTH, larger, load, prefetch, repeated, store, total, zero_below

FLOOR = 1e-9
"""The least probability of any label. A block of such factors still fits a double."""
BLOCK = 24


@kernel
def _row_sums(
    typical: Floats, diagonal: Floats, among: int, habit: Floats, who: int, edge: float, sums: Floats
) -> None:
    """What each row of a worker's tilted matrix sums to before it is normalised, into `sums[0]`."""
    n_classes = habit.shape[1]
    for k in range(0, n_classes, WIDTH):
        part = load(diagonal, among, k) * load(habit, who, k) * (edge - 1.0)
        for given in range(n_classes):
            part = part + load(typical, among * n_classes + given, k) * habit[who, given]
        store(sums, 0, k, part)


@kernel
def tilt(
    first: int,
    last: int,
    seen: Floats,
    right: Floats,
    given: Floats,
    counted: Floats,
    group: Ints,
    typical: Floats,
    diagonal: Floats,
    skill_pooling: float,
    habit_pooling: float,
    skill: Floats,
    habit: Floats,
) -> Floats:
    """Improves each worker's `skill` by a Newton step and `habit` by a scaling step, in place.

    `seen` is (worker, true) and `given` is (worker, label). `typical` is (group * n_classes + given, true), with its
    `diagonal` (group, class). Returns the labels that the tilted matrices then predict for the `counted` tasks
    (worker, true), shaped as `typical`.
    """
    n_classes = seen.shape[1]
    predicted = np.zeros(typical.shape)
    sums, scaled = np.empty((1, n_classes)), np.empty((1, n_classes))
    for who in range(first, last):
        among, edge = group[who], np.exp(skill[who])
        _row_sums(typical, diagonal, among, habit, who, edge, sums)
        slope, curve = right[who] - skill_pooling * skill[who], skill_pooling
        for k in range(n_classes):
            chance = diagonal[among, k] * habit[who, k] * edge / sums[0, k]
            slope -= seen[who, k] * chance
            curve += seen[who, k] * chance * (1.0 - chance)
        skill[who] += min(max(slope / curve, -1.0), 1.0)
        former, edge = edge, np.exp(skill[who])
        for k in range(n_classes):
            scaled[0, k] = seen[who, k] / (sums[0, k] + diagonal[among, k] * habit[who, k] * (edge - former))
        for label in range(n_classes):
            part = repeated(0.0)
            for k in range(0, n_classes, WIDTH):
                part = part + load(scaled, 0, k) * load(typical, among * n_classes + label, k)
            rate = total(part) + scaled[0, label] * diagonal[among, label] * (edge - 1.0)
            habit[who, label] = (given[who, label] + habit_pooling) / (rate + habit_pooling)
        _row_sums(typical, diagonal, among, habit, who, edge, sums)
        for k in range(n_classes):
            scaled[0, k] = counted[who, k] / sums[0, k]
        for label in range(n_classes):
            row = among * n_classes + label
            for k in range(0, n_classes, WIDTH):
                added = load(scaled, 0, k) * load(typical, row, k) * habit[who, label]
                store(predicted, row, k, load(predicted, row, k) + added)
            predicted[row, label] += scaled[0, label] * diagonal[among, label] * habit[who, label] * (edge - 1.0)
    return predicted


@kernel
def pseudo_counts(
    first: int,
    last: int,
    worker: Ints,
    label: Ints,
    pair: Ints,
    counts: Floats,
    seen: Floats,
    group: Ints,
    typical: Floats,
    diagonal: Floats,
    skill: Floats,
    habit: Floats,
    pooling: float,
    blended: Floats,
) -> tuple[float, float]:
    """Writes count + `pooling` * tilted rate into `blended` (pair, true). `pair` is a row of `counts`, or -1.

    Returns two sums whose ratio is the correlation of labels within a worker's row, beyond what the tilt explains.
    """
    n_classes = seen.shape[1]
    sums, boost = np.empty((1, n_classes)), np.ones((1, n_classes))
    excess, room = repeated(0.0), repeated(0.0)
    current, edge = -1, 1.0
    for row in range(first, last):
        who, given = worker[row], label[row]
        if who != current:
            current, edge = who, np.exp(skill[who])
            _row_sums(typical, diagonal, group[who], habit, current, edge, sums)
        boost[0, given] = edge
        for k in range(0, n_classes, WIDTH):
            tilted = load(typical, group[who] * n_classes + given, k) * load(boost, 0, k) * habit[who, given]
            rate, size = tilted / larger(load(sums, 0, k), TINY), load(seen, who, k)
            count = load(counts, pair[row], k) if pair[row] >= 0 else repeated(0.0)
            store(blended, row, k, count + pooling * rate)
            gap, spread, trust = count - size * rate, size * rate * (1.0 - rate), 1.0 / (size + 10.0)
            excess = excess + (gap * gap - spread) * trust
            room = room + spread * larger(size - 1.0, 0.0) * trust
        boost[0, given] = 1.0
    return total(excess), total(room)


@kernel
def _long_task(
    begin: int,
    end: int,
    cell: Ints,
    label: Ints,
    worker: Ints,
    blended: Floats,
    totals: Floats,
    belief: Floats,
    task: int,
    leave_out: float,
    lure: Floats,
    pull: float,
    both: Floats,
) -> None:
    """The likelihoods that `expect` forms as products, for a task with too many labels for that."""
    n_classes = belief.shape[1]
    odds = pull / (1.0 - pull)
    logs, gain, total_gain = np.zeros(n_classes), np.zeros(n_classes), np.zeros(n_classes)
    alone, drawn = np.ones(n_classes), np.ones(n_classes)
    for place in range(begin, end):
        row = cell[place]
        for k in range(n_classes):
            own = leave_out * belief[task, k]
            rate = max((blended[row, k] - own) / (totals[worker[place], k] - own), FLOOR)
            alone[k] *= rate
            drawn[k] *= rate + odds
        closes = place == end - 1 or label[place + 1] != label[place]
        if closes or (place - begin) % BLOCK == BLOCK - 1:
            for k in range(n_classes):
                logs[k] += np.log(alone[k])
                gain[k] += np.log(drawn[k] / alone[k])
                alone[k], drawn[k] = 1.0, 1.0
        if closes:
            for k in range(n_classes):
                top = max(total_gain[k], gain[k])
                added = lure[label[place], k] * (np.exp(gain[k] - top) - np.exp(-top))
                total_gain[k], gain[k] = top + np.log(np.exp(total_gain[k] - top) + added), 0.0
    top = -np.inf
    for k in range(n_classes):
        total_gain[k] += logs[k] + (end - begin) * np.log(1.0 - pull)
        top = max(top, logs[k], total_gain[k])
    for k in range(n_classes):
        both[0, k], both[1, k] = np.exp(max(logs[k] - top, -600.0)), np.exp(max(total_gain[k] - top, -600.0))


@kernel
def expect(
    first: int,
    last: int,
    start: Ints,
    cell: Ints,
    label: Ints,
    worker: Ints,
    blended: Floats,
    totals: Floats,
    leave_out: float,
    lure: Floats,
    pull: float,
    misleading: float,
    prior: Floats,
    gold_row: Ints,
    gold: Floats,
    anchor: float,
    inertia: float,
    power: Floats,
    belief: Floats,
) -> Floats:
    """Overwrites `belief` (task, class) with the posterior, mixed with the vote shares by `anchor` and with its
    former self by `inertia`.

    A label's probability is `blended` (cell, true) over `totals` (worker, true), with `leave_out` times the task's
    present belief taken from both. Each task's labels are sorted by label. `lure` is (given, true). The posterior of a
    task with n labels is raised to `power[n]`, the last of which serves all larger n.

    Returns the sum of the posteriors; how far the belief moved; and the sums of r - `misleading` and of its square,
    where r is the probability that a task is misleading.
    """
    n_classes = belief.shape[1]
    sums, moved, slope, curve = np.zeros((1, n_classes + 3)), repeated(0.0), 0.0, 0.0
    both, votes = np.empty((2, n_classes)), np.zeros((1, n_classes))
    odds = pull / (1.0 - pull)
    for task in range(first, last):
        begin, end = start[task], start[task + 1]
        own_prior, known = task if len(prior) > 1 else 0, gold_row[task]
        for place in range(begin + AHEAD, min(end + AHEAD, len(cell))):
            prefetch(blended, cell[place])
            prefetch(totals, worker[place])
        prefetch(belief, min(task + AHEAD, last - 1))
        voted, resist = anchor if known < 0 and end > begin else 0.0, 1.0
        for place in range(begin, end):
            votes[0, label[place]] += voted / (end - begin)
            resist *= 1.0 - pull
        if end - begin > BLOCK:
            _long_task(begin, end, cell, label, worker, blended, totals, belief, task, leave_out, lure, pull, both)
        mass, suspect = repeated(0.0), repeated(0.0)
        for k in range(0, n_classes, WIDTH):
            if end - begin > BLOCK:
                plain, misled = load(both, 0, k), load(both, 1, k)
            else:
                own = load(belief, task, k) * leave_out
                plain, misled, gain = repeated(1.0), repeated(1.0), repeated(1.0)
                for place in range(begin, end):
                    rate = (load(blended, cell[place], k) - own) / (load(totals, worker[place], k) - own)
                    rate = larger(rate, FLOOR)
                    plain, gain = plain * rate, gain * (1.0 + odds / rate)
                    if place == end - 1 or label[place + 1] != label[place]:
                        misled, gain = misled + load(lure, label[place], k) * (gain - 1.0), repeated(1.0)
                misled = misled * plain * resist
            either = misled * misleading + plain * (1.0 - misleading)
            weight = load(prior, own_prior, k) if known < 0 else load(gold, known, k) / larger(either, 1e-300)
            store(both, 0, k, weight * either)
            mass, suspect = mass + weight * either, suspect + weight * misled * misleading
        scale = 1.0 / total(mass)
        surprise = total(suspect) * scale - misleading
        slope, curve = slope + surprise, curve + surprise * surprise
        exponent = power[min(end - begin, len(power) - 1)]
        if exponent != 1.0 and known < 0:
            summed = 0.0
            for k in range(n_classes):
                both[0, k] = np.exp(exponent * np.log(both[0, k] * scale + 1e-300))
                summed += both[0, k]
            scale = 1.0 / summed
        for k in range(0, n_classes, WIDTH):
            posterior, before = load(both, 0, k) * scale, load(belief, task, k)
            value = posterior * (1.0 - voted) + load(votes, 0, k)
            value = zero_below(value + (before - value) * inertia, TINY)
            if end > begin:
                moved = moved + larger(value - before, 0.0)
                store(sums, 0, k, load(sums, 0, k) + posterior)
            store(belief, task, k, value)
            store(votes, 0, k, 0.0)
    sums[0, n_classes], sums[0, n_classes + 1], sums[0, n_classes + 2] = total(moved), slope, curve
    return sums.ravel()
