"""The likelihood of a task's labels under each candidate class. Learning and scoring both use it.

Labels are independent given the class, except on a share of tasks that is misleading. Such a task has a lure, a label
that each worker gives with the chance `pull`, and otherwise labels as usual. With m for that share:

    (1 - m) * product of rates + m * sum over lures of chance(lure) * product of (pull * followed + (1 - pull) * rate)

A slot is a place among a task's candidates. A state is a slot, or where a model has several kinds of task, the
number `kind * n_slots + slot`.
"""

import numpy as np

from smallcrowd.data import Floats, Ints, kernel, step
from smallcrowd.data.compiled import int64
from smallcrowd.models.engine.kernels import AHEAD
from smallcrowd.models.engine.lanes import WIDTH, larger, load, prefetch, repeated, store, total, zero_below

FLOOR = 1e-15
"""The least probability of any label."""
TINY = 1e-30
"""Single precision turns slow below about 1e-38, so smaller probabilities are stored as zero."""
RATE, PRODUCT, LURES = 0, 1, 3
"""Rows of the working table (row, state). A running product takes two: a factor, and the logarithm of the rest.
From `LURES` on, each distinct label has three: its chance of being the lure, and the product by which that helps."""


@step
def restart(work: Floats, row: int) -> None:
    for state in range(work.shape[1]):
        work[row, state], work[row + 1, state] = 1.0, 0.0


@step
def _multiply(work: Floats, row: int, state: int, factor: float, weight: float) -> None:
    product = work[row, state] * factor
    if weight != 1.0:
        work[row + 1, state] += weight * np.log(factor)
    elif 1e-100 < product < 1e100:
        work[row, state] = product
    else:
        work[row, state], work[row + 1, state] = 1.0, work[row + 1, state] + np.log(product)


@step
def absorb(work: Floats, weight: float, lure: int, pull: float) -> None:
    """Takes in one label from its rates in `work[RATE]`. `lure` is its number among the distinct labels, or -1."""
    for state in range(work.shape[1]):
        rate = max(work[RATE, state], FLOOR)
        _multiply(work, PRODUCT, state, rate, weight)
        if lure >= 0:
            _multiply(work, LURES + 3 * lure + 1, state, 1.0 + pull / ((1.0 - pull) * rate), weight)


@step
def log_likelihood(work: Floats, state: int, n_lures: int, misleading: float, resisting: float) -> tuple[float, float]:
    """Of the labels taken in, and the part of it that is owed to plain tasks.

    `resisting` is the log chance that a task is misleading and that no worker is drawn by it.
    """
    top, either, unnamed, resisted = 0.0, 1.0 - misleading, 1.0, np.exp(resisting)
    for row in range(LURES, LURES + 3 * n_lures, 3):
        drawn, power = work[row, state] * work[row + 1, state], resisting + work[row + 2, state]
        unnamed -= work[row, state]
        if power > top:
            top, either = power, either * np.exp(top - power) + drawn
        else:
            # Nearly always the product fits a double, and one exponential serves all lures and states.
            either += drawn * (np.exp(power - top) if top or work[row + 2, state] else resisted)
    if misleading:
        either += max(unnamed, 0.0) * (np.exp(resisting - top) if top else resisted)
    logs = work[PRODUCT + 1, state] + top + np.log(work[PRODUCT, state] * either)
    return logs, (1.0 - misleading) * (np.exp(-top) if top else 1.0) / either


@kernel
def expect(
    first: int,
    last: int,
    labels: tuple[Ints, Ints, Ints, Floats],
    rate: Floats,
    lure: Floats,
    luring: tuple[float, float],
    prior: Floats,
    gold_row: Ints,
    gold: Floats,
    belief: Floats,
) -> Floats:
    """Dawid and Skene's equation 2.5: overwrites `belief` (task, state) with the posterior.

    Args:
        labels: where each task's start, and each one's row of `rate` and `lure`, its class, and its weight, if any
            have one. A task's labels are sorted by class.
        prior: (task, state), or one row for all tasks.
        gold: a task with a `gold_row` keeps the probabilities (slot,) in that row.

    Returns the sum of the posteriors of tasks with labels. A second row begins with the sum, and the sum of squares, of
    each task's chance of being misleading less the share of such tasks.
    """
    (start, row, label, weight), (misleading, pull) = labels, luring
    n_states, n_slots, odds, longest = belief.shape[1], gold.shape[1], pull / (1.0 - pull), 0
    for task in range(first, last if misleading else first):
        longest = max(longest, start[task + 1] - start[task])
    sums, both = np.zeros((2, max(n_states, 2))), np.empty((2, n_states))
    work = np.empty((LURES + 3 * longest, n_states))
    for task in range(first, last):
        begin, end, own_prior = start[task], start[task + 1], task if len(prior) > 1 else 0
        for place in range(begin + AHEAD, min(end + AHEAD, len(row))):
            prefetch(rate, row[place])
        plain, resisting = True, misleading
        for place in range(begin, end if len(weight) or misleading else begin):
            plain, resisting = plain and (not len(weight) or weight[place] == 1.0), resisting * (1.0 - pull)

        # Nearly always the products fit a double as they are, and eight states go at a time.
        mass, helped = repeated(0.0), repeated(0.0)
        for k in range(0, n_states if plain else 0, WIDTH):
            product, lured, gain = load(prior, own_prior, k), repeated(1.0), repeated(1.0)
            for place in range(begin, end):
                chance = larger(load(rate, row[place], k), FLOOR)
                product = product * chance
                if misleading:
                    gain = gain * (1.0 + odds / chance)
                    if place == end - 1 or label[place + 1] != label[place]:
                        lured, gain = lured + load(lure, row[place], k) * (gain - 1.0), repeated(1.0)
            either = 1.0 - misleading + resisting * lured
            store(both, 0, k, product * either)
            if misleading:
                store(both, 1, k, (1.0 - misleading) / either)
            mass, helped = mass + product * either, helped + lured
        scale = 1.0 / total(mass)
        if not (scale < 1e140 and total(helped) < 1e150):
            restart(work, PRODUCT)
            n_lures, n_labels, top, summed = int64(0), 0.0, -np.inf, 0.0
            for place in range(begin, end):
                if misleading and (place == begin or label[place] != label[place - 1]):
                    for k in range(n_states):
                        work[LURES + 3 * n_lures, k] = lure[row[place], k]
                    restart(work, LURES + 3 * n_lures + 1)
                    n_lures += 1
                for k in range(n_states):
                    work[RATE, k] = rate[row[place], k]
                absorb(work, weight[place] if len(weight) else 1.0, n_lures - 1, pull)
                n_labels += weight[place] if len(weight) else 1.0
            resisting = np.log(misleading) + n_labels * np.log(1.0 - pull)
            for k in range(n_states):
                logs, both[1, k] = log_likelihood(work, k, n_lures, misleading, resisting)
                both[0, k] = logs + np.log(np.float64(prior[own_prior, k]))
                top = max(top, both[0, k])
            for k in range(n_states):
                both[0, k] = np.exp(both[0, k] - top)
                summed += both[0, k]
            scale = 1.0 / summed

        if gold_row[task] >= 0:
            for slot in range(n_slots):
                summed = 0.0
                for state in range(slot, n_states, n_slots):
                    summed += both[0, state] + 1e-300
                for state in range(slot, n_states, n_slots):
                    both[0, state] = (both[0, state] + 1e-300) / summed * gold[gold_row[task], slot]
            scale = 1.0
        trusted = repeated(0.0)
        for k in range(0, n_states, WIDTH):
            value = zero_below(load(both, 0, k) * scale, TINY)
            if end > begin:
                store(sums, 0, k, load(sums, 0, k) + value)
            if misleading:
                trusted = trusted + value * load(both, 1, k)
            store(belief, task, k, value)
        if misleading and end > begin:
            surprise = 1.0 - total(trusted) - misleading
            sums[1, 0], sums[1, 1] = sums[1, 0] + surprise, sums[1, 1] + surprise * surprise
    return sums
