"""The compiled loops that list a task's candidates and weigh them. `rates.py` states the model.

A task has `SLOTS` slots: `LISTED` candidate classes, padded with -1, and a last one for all other classes together.
"""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.compiled import kernel, step

LISTED = 10
SLOTS = LISTED + 1
CLASS_POOLING = 50.0
"""Pseudo-labels that hold a class's accuracy to the crowd's, and each of its mistakes to the opposite one."""
FEW = 3.0
"""Labels added to the size of a class, so that no rate rests on none."""
FLOOR = 1e-12
"""The least probability of any label. `_BLOCK` such factors still fit a double."""
_BLOCK = 20
NOTHING = -1e4
"""The log likelihood of an empty slot."""
FAINT = 5e-4
"""A belief below this is not counted. It fades in up to twice this, so that rounding cannot tip it."""
EVERY_LABEL = 100
"""A task is scored after each of this many labels, and then after every 20th and the last."""

RIGHT, WRONG, UNSEEN, GUESS, PREVALENCE, MISTAKEN, SIZE, DRAW = range(8)
FORTH, BOTH, LIKELY = range(3)
SKILL, SWAY, USUAL, VOICE = range(4)
SEEN, LIKING, SPREAD, SLIPS = range(4)


class Tables(NamedTuple):
    """All that the kernels read. Each `_start` marks runs in the arrays after it, which are sorted within a run."""

    of_class: Floats
    """(class, 8) With pseudo-labels: right labels, wrong labels, and those of the wrong that stand for unseen
    confusions. Then the class's share of guesses, its prevalence, the chance that a label names it wrongly, its
    labels without pseudo-labels, and how strongly it draws the mistakes of its look-alikes."""
    crowd_start: Ints
    crowd_given: Ints
    of_confusion: Floats
    """(pair of true class and given label, 3) What its count has beyond guessing, the same for the mistake in both
    directions, and `likely` of the two."""
    alike: Ints
    """(given, few) The classes that are most often given this label, padded with -1."""
    alike_share: Floats
    of_worker: Floats
    """(worker, 4) Skill, how far one label sways it, the accuracy that it predicts, and the weight of one label in
    the crowd's counts. Newcomers come last."""
    cell_start: Ints
    cell_label: Ints
    habit: Floats
    entry_start: Ints
    entry_true: Ints
    entry_count: Floats
    pair_start: Ints
    pair_true: Ints
    of_pair: Floats
    """(pair of worker and true class, 4) Tasks seen; the habit of giving that class, and of giving its mistakes; and
    the mistakes that were the first of their kind."""
    accuracy: float
    pooling: float
    misleading: float
    pull: float


@step
def _find(values: Ints, low: int, high: int, wanted: int) -> int:
    """Bisection without a branch on the values, which the processor could not predict."""
    size = high - low
    while size > 1:
        half = size >> 1
        low, size = low + half * (values[low + half] <= wanted), size - half
    return low if size > 0 and values[low] == wanted else -1


@kernel
def look_up(start: Ints, column: Ints, value: Floats, row: Ints, wanted: Ints) -> Floats:
    """Entries of a sparse table, or zero."""
    found = np.zeros(len(row), np.float32)
    for place in range(len(row)):
        at = _find(column, start[row[place]], start[row[place] + 1], wanted[place])
        if at >= 0:
            found[place] = value[at]
    return found


@step
def _nominate(candidate: int, points: float, score: Floats, named: Ints, n_named: int) -> int:
    if score[candidate] == 0.0:
        named[n_named] = candidate
        n_named += 1
    score[candidate] += points
    return n_named


@step
def _choose(
    label: Ints,
    begin: int,
    end: int,
    alike: Ints,
    share: Floats,
    score: Floats,
    named: Ints,
    n_named: int,
    listed: Ints,
) -> None:
    """Fills `listed` with the classes of most points, and clears `score`. A vote outweighs all resemblance."""
    for place in range(begin, end):
        n_named = _nominate(label[place], 1.0, score, named, n_named)
        for other in range(alike.shape[1]):
            if alike[label[place], other] >= 0:
                points = share[label[place], other] / 2.0**20
                n_named = _nominate(alike[label[place], other], points, score, named, n_named)
    for slot in range(LISTED):
        best = -1
        for place in range(n_named):
            k = named[place]
            if score[k] > 0 and (best < 0 or score[k] > score[best] or (score[k] == score[best] and k < best)):
                best = k
        listed[slot] = best
        if best >= 0:
            score[best] = 0.0
    for place in range(n_named):
        score[named[place]] = 0.0


@kernel
def shortlist(
    first: int,
    last: int,
    start: Ints,
    label: Ints,
    alike: Ints,
    share: Floats,
    urged_start: Ints,
    urged: Ints,
    urging: Floats,
    listed: Ints,
    votes: Floats,
) -> None:
    """Fills `listed` (task, slot) and the shares of `votes`. Gold and priors have `urged` classes by so many votes."""
    score, named = np.zeros(len(alike)), np.empty(len(alike), np.int32)
    for task in range(first, last):
        begin, end, n_named = start[task], start[task + 1], 0
        for place in range(urged_start[task], urged_start[task + 1]):
            n_named = _nominate(urged[place], urging[place], score, named, n_named)
        _choose(label, begin, end, alike, share, score, named, n_named, listed[task])
        _count_votes(label, begin, end, listed[task], votes[task])
        for slot in range(SLOTS):
            votes[task, slot] /= max(end - begin, 1)


@step
def _count_votes(label: Ints, begin: int, end: int, listed: Ints, votes: Floats) -> None:
    for slot in range(SLOTS):
        votes[slot] = 0.0
    for place in range(begin, end):
        slot = 0
        while slot < LISTED and listed[slot] != label[place]:
            slot += 1
        votes[slot] += 1.0


@step
def likely(forth: float, both: float, size: float, other_size: float, lean: float) -> float:
    """The labels of a row that stand for one seen mistake: its own, and pseudo-labels from both of its directions.

    The sizes are those of the true class and of the other. `lean` is the true class's draw over the other's.
    """
    rate = max(both, 0.0) / (max(size, 0.0) + FEW + (max(other_size, 0.0) + FEW) * lean)
    return max(forth, 0.0) + CLASS_POOLING * rate


@kernel
def all_likely(true: Ints, given: Ints, forth: Floats, both: Floats, size: Floats, draw: Floats) -> Floats:
    found = np.empty(len(true))
    for each in range(len(true)):
        k, other = true[each], given[each]
        found[each] = likely(forth[each], both[each], size[k], size[other], draw[k] / draw[other])
    return found


_EDGE, _HABIT, _RATE, _LURE, _ELSEWHERE, _CELL, _VOICES, _OWN, _SEEN_SHARE = range(9)
_ROWS = _SEEN_SHARE + LISTED
"""Rows of the working table (row, label). The last are one for each slot."""
_LIKELIHOOD, _MISLED, _RIGHT, _WRONG, _UNSEEN, _FOUND = range(6)
"""Rows of what is found (row, slot)."""


@step
def _meet(t: Tables, worker: Ints, label: Ints, listed: Ints, own: Floats, work: Floats) -> None:
    """What holds for each label whatever the true class. The last of equal labels gets the sum of their voices."""
    for place in range(len(label)):
        who, given = worker[place], label[place]
        cell = -1 if who < 0 else _find(t.cell_label, t.cell_start[who], t.cell_start[who + 1], given)
        believed, right = own[LISTED], 0.0
        for slot in range(LISTED):
            believed, right = believed + own[slot], right + own[slot] * (listed[slot] == given)
        swayed = (right - believed * t.of_worker[who, USUAL]) * t.of_worker[who, SWAY]
        work[_EDGE, place], work[_CELL, place] = np.exp(t.of_worker[who, SKILL] - swayed), cell
        work[_HABIT, place] = t.habit[cell] if cell >= 0 else 1.0
        work[_ELSEWHERE, place], work[_OWN, place] = t.of_class[given, MISTAKEN], right
        earlier = work[_VOICES, place - 1] if place and label[place - 1] == given else 0.0
        work[_VOICES, place] = earlier + t.of_worker[who, VOICE]


@step
def _recall(
    t: Tables, worker: Ints, label: Ints, true: int, slot: int, own: float, work: Floats, found: Floats
) -> None:
    """The crowd's row for the class `true`, less the task's `own` part in the counts."""
    right, wrong, unseen = t.of_class[true, RIGHT], t.of_class[true, WRONG], t.of_class[true, UNSEEN]
    weight, row = t.of_class[true, PREVALENCE] / (right + wrong), _SEEN_SHARE + slot
    guessed, voices, for_true = unseen / max(1.0 - t.of_class[true, GUESS], FLOOR), 0.0, 0.0
    for place in range(len(label)):
        voices += t.of_worker[worker[place], VOICE]
        for_true += t.of_worker[worker[place], VOICE] * (label[place] == true)
    for place in range(len(label) - 1, -1, -1):
        given = label[place]
        if place + 1 < len(label) and label[place + 1] == given:
            work[row, place] = work[row, place + 1]
            continue
        work[row, place] = 0.0
        if given == true:
            continue
        work[_ELSEWHERE, place] -= weight * guessed * t.of_class[given, GUESS]
        at, mine = _find(t.crowd_given, t.crowd_start[true], t.crowd_start[true + 1], given), own * work[_VOICES, place]
        wrong, unseen = wrong - mine, unseen - mine
        if at >= 0:
            both = t.of_confusion[at, BOTH] - mine - work[_OWN, place] * for_true
            size, other = t.of_class[true, SIZE] - own * voices, t.of_class[given, SIZE] - work[_OWN, place] * voices
            lean = t.of_class[true, DRAW] / t.of_class[given, DRAW]
            work[row, place] = likely(t.of_confusion[at, FORTH] - mine, both, size, other, lean)
            unseen += t.of_confusion[at, LIKELY] - work[row, place]
            work[_ELSEWHERE, place] -= weight * t.of_confusion[at, LIKELY]
    wrong = max(wrong, 0.1 * t.of_class[true, WRONG])
    for place in range(len(label)):
        work[row, place] /= wrong
    found[_RIGHT, slot], found[_WRONG, slot] = right - own * for_true, wrong
    found[_UNSEEN, slot] = max(unseen, 0.1 * t.of_class[true, UNSEEN])


@step
def _rate(
    t: Tables, worker: Ints, label: Ints, listed: Ints, slot: int, own: float, work: Floats, found: Floats
) -> None:
    """Each label's probability if the class is the one in `slot`, once all the listed have been recalled."""
    true, right, wrong, unseen = listed[slot], found[_RIGHT, slot], found[_WRONG, slot], found[_UNSEEN, slot]
    guessed, named = 1.0 / max(1.0 - t.of_class[true, GUESS], FLOOR), _find(label, 0, len(label), true)
    for place in range(len(label)):
        who, given, cell = worker[place], label[place], int(work[_CELL, place])
        seen, liking, spread, slips, count = 0.0, work[_HABIT, place] if given == true else 1.0, 1.0, 0.0, 0.0
        pair = -1 if who < 0 else _find(t.pair_true, t.pair_start[who], t.pair_start[who + 1], true)
        if pair >= 0:
            seen, liking, spread = t.of_pair[pair, SEEN], t.of_pair[pair, LIKING], t.of_pair[pair, SPREAD]
            at = -1 if cell < 0 else _find(t.entry_true, t.entry_start[cell], t.entry_start[cell + 1], true)
            whole = t.entry_count[at] if at >= 0 else 0.0
            count = max(whole - own, 0.0)
            slips = max(t.of_pair[pair, SLIPS] - min(whole, 1.0) + min(count, 1.0), 0.0)
        usual, guess = right, guessed * t.of_class[given, GUESS]
        if given != true:
            # Two labels that one class is often given are likely to be mistaken for each other too.
            for other in range(LISTED if named >= 0 else 0):
                if listed[other] >= 0:
                    guess += work[_SEEN_SHARE + other, named] * work[_SEEN_SHARE + other, place]
            usual = wrong * work[_SEEN_SHARE + slot, place] + unseen * guess
            # A worker's own mistake counts from its second time. Each first one stands for the crowd's mistakes.
            count = max(count - 1.0, 0.0) + slips * min(usual * work[_HABIT, place] / (wrong * spread), 1.0)
        hit = right * work[_EDGE, place] * liking
        tilted = min((hit if given == true else usual * work[_HABIT, place]) / (hit + wrong * spread), 1.0)
        work[_RATE, place] = max((count + t.pooling * tilted) / (max(seen - own, 0.0) + t.pooling), FLOOR)
        work[_LURE, place] = usual / (right + wrong)


@step
def _rate_of_others(t: Tables, label: Ints, prevalence: float, work: Floats) -> None:
    """The same for the unlisted classes as one, by what the listed leave of each label's chance of being wrong."""
    for place in range(len(label) - 1, -1, -1):
        if place + 1 < len(label) and label[place + 1] == label[place]:
            work[_LURE, place] = work[_LURE, place + 1]
        else:
            work[_LURE, place] = min(max(work[_ELSEWHERE, place], 0.0) / max(prevalence, FLOOR), 1.0)
        tilted = work[_LURE, place] * work[_HABIT, place] / (t.accuracy * work[_EDGE, place] + 1.0 - t.accuracy)
        work[_RATE, place] = min(max(tilted, FLOOR), 1.0)


@step
def _combine(label: Ints, work: Floats, misleading: float, pull: float) -> tuple[float, float]:
    """The log likelihood of the labels, and the probability that the task is a misleading one."""
    odds, plain, alone, drawn, gain = pull / (1.0 - pull), 0.0, 1.0, 1.0, 0.0
    top, lured = 0.0, 1.0
    if len(label) <= _BLOCK:
        resist = misleading
        for place in range(len(label)):
            alone, resist = alone * work[_RATE, place], resist * (1.0 - pull)
            drawn *= 1.0 + odds / work[_RATE, place]
            if place + 1 == len(label) or label[place + 1] != label[place]:
                lured, drawn = lured + work[_LURE, place] * (drawn - 1.0), 1.0
        either = resist * lured + 1.0 - misleading
        return np.log(alone * either), resist * lured / either
    for place in range(len(label)):
        alone, drawn = alone * work[_RATE, place], drawn * (work[_RATE, place] + odds)
        closes = place + 1 == len(label) or label[place + 1] != label[place]
        if closes or place % _BLOCK == 0:
            plain, gain, alone, drawn = plain + np.log(alone), gain + np.log(drawn / alone), 1.0, 1.0
        if closes:
            if gain > top:
                top, lured = gain, lured * np.exp(top - gain)
            lured, gain = lured + work[_LURE, place] * (np.exp(gain - top) - np.exp(-top)), 0.0
    misled = np.log(misleading * max(lured, 1e-300)) + top + len(label) * np.log1p(-pull)
    either = np.logaddexp(misled, np.log1p(-misleading))
    return plain + either, np.exp(misled - either)


@step
def _weigh(t: Tables, worker: Ints, label: Ints, listed: Ints, own: Floats, work: Floats, found: Floats) -> float:
    """Fills `found` from labels that are sorted by label. Returns the prevalence of the unlisted classes."""
    _meet(t, worker, label, listed, own, work)
    others, n_listed = 1.0, 0
    for slot in range(LISTED):
        if listed[slot] >= 0:
            _recall(t, worker, label, listed[slot], slot, own[slot], work, found)
            others, n_listed = others - t.of_class[listed[slot], PREVALENCE], n_listed + 1
    for slot in range(SLOTS):
        found[_LIKELIHOOD, slot], found[_MISLED, slot] = NOTHING * (1 + len(label)), 0.0
        if slot < LISTED and listed[slot] >= 0:
            _rate(t, worker, label, listed, slot, own[slot], work, found)
        elif slot == LISTED and n_listed < len(t.of_class):
            _rate_of_others(t, label, others, work)
        else:
            continue
        found[_LIKELIHOOD, slot], found[_MISLED, slot] = _combine(label, work, t.misleading, t.pull)
    return max(others, FLOOR)


@step
def _lead(votes: Floats) -> None:
    """Turns votes into equal shares for the listed classes that have most."""
    top, n_leading = FLOOR, 0
    for slot in range(LISTED):
        top = max(top, votes[slot])
    for slot in range(LISTED):
        n_leading += votes[slot] == top
    for slot in range(SLOTS):
        votes[slot] = 1.0 / n_leading if slot < LISTED and votes[slot] == top else 0.0


@step
def faded(share: float) -> float:
    return max(min(share, 2.0 * (share - FAINT)), 0.0)


@kernel
def fade(belief: Floats) -> None:
    for task in range(len(belief)):
        for slot in range(SLOTS):
            belief[task, slot] = faded(belief[task, slot])


@kernel
def keep_leaders(votes: Floats) -> None:
    for task in range(len(votes)):
        _lead(votes[task])


@kernel
def expect(
    first: int,
    last: int,
    t: Tables,
    start: Ints,
    worker: Ints,
    label: Ints,
    listed: Ints,
    prior: Floats,
    known: Bools,
    leave_out: float,
    anchor: float,
    inertia: float,
    fading: bool,
    belief: Floats,
) -> Floats:
    """Overwrites `belief` (task, slot) as `hierarchical_kernels.expect` does, but anchored to the vote's leaders.

    A `known` task keeps its `prior`. `fading` is for a belief that will be counted.

    Returns how far the belief moved, and the sums of r - misleading and of its square.
    """
    sums, most = np.zeros(3), 1
    for task in range(first, last):
        most = max(most, start[task + 1] - start[task])
    work, found, own, votes = np.empty((_ROWS, most)), np.empty((_FOUND, SLOTS)), np.empty(SLOTS), np.empty(SLOTS)
    for task in range(first, last):
        begin, end = start[task], start[task + 1]
        for slot in range(SLOTS):
            own[slot] = leave_out * belief[task, slot]
        _weigh(t, worker[begin:end], label[begin:end], listed[task], own, work, found)
        _count_votes(label, begin, end, listed[task], votes)
        _lead(votes)
        top, mass, suspect, shares = -np.inf, 0.0, 0.0, found[_LIKELIHOOD]
        for slot in range(SLOTS):
            top = max(top, shares[slot]) if prior[task, slot] > 0 else top
        for slot in range(SLOTS):
            likely_enough = prior[task, slot] > 0 and shares[slot] - top > -600.0
            shares[slot] = prior[task, slot] * (
                1.0 if known[task] else np.exp(shares[slot] - top) if likely_enough else 0.0
            )
            mass, suspect = mass + shares[slot], suspect + shares[slot] * found[_MISLED, slot]
        voted = 0.0 if known[task] or end == begin else anchor
        for slot in range(SLOTS):
            value = shares[slot] / mass * (1.0 - voted) + voted * votes[slot]
            value += (belief[task, slot] - value) * inertia
            value = faded(value) if fading else value * (value > 1e-30)
            sums[0] += max(value - belief[task, slot], 0.0) if end > begin else 0.0
            belief[task, slot] = value
        if end > begin:
            surprise = suspect / mass - t.misleading
            sums[1], sums[2] = sums[1] + surprise, sums[2] + surprise * surprise
    return sums


@kernel
def follow(
    t: Tables, start: Ints, worker: Ints, given: Ints, every: bool, by_vote: bool, listed: Ints, features: Floats
) -> None:
    """Lists and weighs the candidates of each run after `every` label, or after the last alone.

    Fills a row of `listed` and of `features` (row, log likelihood or log prior or votes, slot) each time.
    """
    most = 1
    for run in range(len(start) - 1):
        most = max(most, start[run + 1] - start[run])
    who, label = np.empty(most, np.int32), np.empty(most, np.int32)
    work, found, own = np.empty((_ROWS, most)), np.zeros((_FOUND, SLOTS)), np.zeros(SLOTS)
    score, named = np.zeros(len(t.alike)), np.empty(len(t.alike), np.int32)
    for run in range(len(start) - 1):
        size = start[run + 1] - start[run]
        for n_labels in range(1, size + 1):
            place, at = start[run] + n_labels - 1, n_labels - 1
            while at > 0 and label[at - 1] > given[place]:
                who[at], label[at], at = who[at - 1], label[at - 1], at - 1
            who[at], label[at] = worker[place], given[place]
            if n_labels < size and not every:
                continue
            row = place if every else run
            if EVERY_LABEL < n_labels < size and n_labels % 20:
                listed[row], features[row] = listed[row - 1], features[row - 1]
                continue
            _choose(label, 0, n_labels, t.alike, t.alike_share, score, named, 0, listed[row])
            _count_votes(label, 0, n_labels, listed[row], features[row, 2])
            others = 1.0 if by_vote else _weigh(t, who[:n_labels], label[:n_labels], listed[row], own, work, found)
            for slot in range(SLOTS):
                k = listed[row, slot] if slot < LISTED else -1
                features[row, 0, slot] = found[_LIKELIHOOD, slot]
                features[row, 1, slot] = np.log(t.of_class[k, PREVALENCE] if k >= 0 else others)


@kernel
def rates_among(t: Tables, who: int, true: Ints, given: Ints) -> Floats:
    """(row, true, given) One worker's rates between the classes of each row. A class of -1 has none."""
    rates = np.zeros((len(true), true.shape[1], given.shape[1]))
    worker, label = np.full(1, who, np.int32), np.empty(1, np.int32)
    work, own, listed = np.empty((_ROWS, 1)), np.zeros(SLOTS), np.full(LISTED, -1, np.int32)
    found = np.empty((_FOUND, SLOTS))
    for row in range(len(true)):
        for column in range(given.shape[1]):
            label[0] = given[row, column]
            if label[0] < 0:
                continue
            _meet(t, worker, label, listed, own, work)
            for slot in range(true.shape[1]):
                if true[row, slot] >= 0:
                    listed[0] = true[row, slot]
                    _recall(t, worker, label, listed[0], 0, 0.0, work, found)
                    _rate(t, worker, label, listed, 0, 0.0, work, found)
                    rates[row, slot, column] = work[_RATE, 0]
    return rates
