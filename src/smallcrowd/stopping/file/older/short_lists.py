"""The compiled loops of version 1's short lists. A share of tasks is `misleading`: each has a lure, a label that
every worker follows with the chance `pull`, and otherwise labels as usual."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import kernel, step

LISTED = 10
"""The candidates on a short list, which is padded with -1. One more slot stands for all other classes."""
FLOOR = 1e-12
"""The least probability of a label over short lists."""
NOTHING = -1e4
"""The log likelihood of an empty slot, for each label."""
EVERY_LABEL = 100
"""A short list is weighed after each of this many labels, and then after every 20th and the last."""


@step
def _misleading(gain: Floats, lure: Floats, n_given: int, n_labels: float, misleading: float, pull: float) -> float:
    """What misleading tasks add to one class's log likelihood. For each of `n_given` distinct labels, `lure` is the
    chance that it is the lure, and `gain` the log of how much likelier the labels then are."""
    top, unnamed, drawn = 0.0, 1.0, 0.0
    for each in range(n_given):
        top = max(top, gain[each])
    for each in range(n_given):
        unnamed -= lure[each]
        drawn += lure[each] * np.exp(gain[each] - top)
    lured = max(drawn + unnamed * np.exp(-top), 1e-300)
    misled = np.log(misleading) + n_labels * np.log1p(-pull) + top + np.log(lured)
    return float(np.logaddexp(np.log1p(-misleading), misled))


@step
def _gain(rate: float, pull: float) -> float:
    return float(np.log1p(pull / (1.0 - pull) / rate))


RIGHT, WRONG, UNSEEN, GUESS, PREVALENCE, MISTAKEN = range(6)
SEEN, LIKING, SPREAD, SLIPS = range(4)


class Tables(NamedTuple):
    """All that weighs a short list. Each `_start` marks runs in the arrays after it, which are sorted within a run."""

    of_class: Floats
    """(class, 6) With pseudo-labels: right labels, wrong labels, and those of the wrong that stand for unseen
    confusions. Then the class's share of guesses, its prevalence, and the chance that a label names it wrongly."""
    crowd_start: Ints
    crowd_given: Ints
    likely: Floats
    """(pair of true class and given label,) The crowd's smoothed count of that mistake."""
    alike: Ints
    """(given, few) The classes that are most often given this label, padded with -1."""
    alike_share: Floats
    edge: Floats
    """(worker,) The factor on the odds of a right label. Newcomers come last."""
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


_HABIT, _CELL, _RATE, _USUAL, _GAIN, _LURE, _SHARE = range(7)
"""Rows of the working table (row, label). `_SHARE` begins one for each listed class."""


@step
def _find(values: Ints, low: int, high: int, wanted: int) -> int:
    """The last place of `wanted` among sorted values, or -1."""
    size = high - low
    while size > 1:
        half = size >> 1
        low, size = low + half * (values[low + half] <= wanted), size - half
    return low if size > 0 and values[low] == wanted else -1


@step
def _choose(t: Tables, label: Ints, points: Floats, named: Ints, listed: Ints) -> None:
    """Lists the classes of most `points`, and clears those. A vote outweighs all resemblance."""
    n_named = 0
    for given in label:
        for other in range(-1, t.alike.shape[1]):
            k = given if other < 0 else t.alike[given, other]
            if k < 0:
                break
            if points[k] == 0.0:
                named[n_named] = k
                n_named += 1
            points[k] += 1.0 if other < 0 else t.alike_share[given, other] / 2.0**20
    for slot in range(LISTED):
        best = -1
        for k in named[:n_named]:
            if points[k] > 0 and (best < 0 or points[k] > points[best] or (points[k] == points[best] and k < best)):
                best = k
        listed[slot] = best
        if best >= 0:
            points[best] = 0.0
    for k in named[:n_named]:
        points[k] = 0.0


@step
def _look_up(t: Tables, worker: Ints, label: Ints, listed: Ints, work: Floats) -> None:
    """Each label's cell and habit, and its share of the seen mistakes of each listed class."""
    for place in range(len(label)):
        who, given = worker[place], label[place]
        cell = -1 if who < 0 else _find(t.cell_label, t.cell_start[who], t.cell_start[who + 1], given)
        work[_CELL, place], work[_HABIT, place] = cell, t.habit[cell] if cell >= 0 else 1.0
        for slot in range(LISTED):
            true = listed[slot]
            at = -1 if true < 0 else _find(t.crowd_given, t.crowd_start[true], t.crowd_start[true + 1], given)
            work[_SHARE + slot, place] = t.likely[at] / t.of_class[true, WRONG] if at >= 0 else 0.0


@step
def _rate(t: Tables, worker: Ints, label: Ints, true: int, slot: int, work: Floats) -> None:
    """Each label's probability if the class is `true`, from its worker and from the crowd."""
    right, wrong, unseen = t.of_class[true, RIGHT], t.of_class[true, WRONG], t.of_class[true, UNSEEN]
    guessed, named = 1.0 / max(1.0 - t.of_class[true, GUESS], FLOOR), _find(label, 0, len(label), true)
    for place in range(len(label)):
        who, given, cell, habit = worker[place], label[place], int(work[_CELL, place]), work[_HABIT, place]
        seen, liking, spread, slips, count = 0.0, habit if given == true else 1.0, 1.0, 0.0, 0.0
        pair = -1 if who < 0 else _find(t.pair_true, t.pair_start[who], t.pair_start[who + 1], true)
        if pair >= 0:
            seen, liking, spread = t.of_pair[pair, SEEN], t.of_pair[pair, LIKING], t.of_pair[pair, SPREAD]
            at = -1 if cell < 0 else _find(t.entry_true, t.entry_start[cell], t.entry_start[cell + 1], true)
            count, slips = t.entry_count[at] if at >= 0 else 0.0, t.of_pair[pair, SLIPS]
        usual, guess = right, guessed * t.of_class[given, GUESS]
        if given != true:
            # Two labels that one class is often given are likely to be mistaken for each other too.
            for other in range(LISTED if named >= 0 else 0):
                guess += work[_SHARE + other, named] * work[_SHARE + other, place]
            usual = wrong * work[_SHARE + slot, place] + unseen * guess
            # A worker's own mistake counts from its second time. Each first one stands for the crowd's mistakes.
            count = max(count - 1.0, 0.0) + slips * min(usual * habit / (wrong * spread), 1.0)
        hit = right * t.edge[who] * liking
        tilted = min((hit if given == true else usual * habit) / (hit + wrong * spread), 1.0)
        work[_RATE, place] = max((count + t.pooling * tilted) / (seen + t.pooling), FLOOR)
        work[_USUAL, place] = usual / (right + wrong)


@step
def _rate_of_others(t: Tables, worker: Ints, label: Ints, listed: Ints, prevalence: float, work: Floats) -> None:
    """The same for the unlisted classes as one, by what the listed leave of each label's chance of being wrong."""
    for place in range(len(label)):
        given = label[place]
        left = t.of_class[given, MISTAKEN]
        for slot in range(LISTED):
            true = listed[slot]
            if true >= 0 and true != given:
                of_true = t.of_class[true]
                guesses = of_true[UNSEEN] / max(1.0 - of_true[GUESS], FLOOR) * t.of_class[given, GUESS]
                mistakes = guesses + work[_SHARE + slot, place] * of_true[WRONG]
                left -= of_true[PREVALENCE] * mistakes / (of_true[RIGHT] + of_true[WRONG])
        usual = work[_USUAL, place] = min(max(left, 0.0) / max(prevalence, FLOOR), 1.0)
        tilted = usual * work[_HABIT, place] / (t.accuracy * t.edge[worker[place]] + 1.0 - t.accuracy)
        work[_RATE, place] = min(max(tilted, FLOOR), 1.0)


@step
def _likelihood(t: Tables, label: Ints, work: Floats) -> float:
    """The log likelihood of sorted labels, from their rates."""
    plain, gain, n_given = 0.0, 0.0, 0
    for place in range(len(label)):
        plain, gain = plain + np.log(work[_RATE, place]), gain + _gain(work[_RATE, place], t.pull)
        if place + 1 == len(label) or label[place + 1] != label[place]:
            work[_GAIN, n_given], work[_LURE, n_given] = gain, work[_USUAL, place]
            gain, n_given = 0.0, n_given + 1
    return plain + _misleading(work[_GAIN], work[_LURE], n_given, float(len(label)), t.misleading, t.pull)


@step
def _weigh(t: Tables, worker: Ints, label: Ints, listed: Ints, work: Floats, features: Floats) -> None:
    """Fills the log likelihood and log prior of `features` (feature, slot), from labels that are sorted."""
    _look_up(t, worker, label, listed, work)
    others, n_listed = 1.0, 0
    for slot in range(LISTED):
        true = listed[slot]
        if true >= 0:
            _rate(t, worker, label, true, slot, work)
            features[0, slot], features[1, slot] = _likelihood(t, label, work), np.log(t.of_class[true, PREVALENCE])
            others, n_listed = others - t.of_class[true, PREVALENCE], n_listed + 1
    for slot in range(n_listed, LISTED + 1):
        features[0, slot], features[1, slot] = NOTHING * (1 + len(label)), np.log(max(others, FLOOR))
    if n_listed < len(t.of_class):
        _rate_of_others(t, worker, label, listed, others, work)
        features[0, LISTED] = _likelihood(t, label, work)


@kernel
def follow(t: Tables, start: Ints, worker: Ints, given: Ints, by_vote: bool) -> tuple[Floats, Ints]:
    """The features and the list after each label. `by_vote` counts the votes alone."""
    size, most = len(given), 1
    for run in range(len(start) - 1):
        most = max(most, start[run + 1] - start[run])
    listed, features = np.empty((size, LISTED), np.int32), np.zeros((size, 3, LISTED + 1))
    who, label, work = np.empty(most, np.int32), np.empty(most, np.int32), np.empty((_SHARE + LISTED, most))
    points, named = np.zeros(len(t.alike)), np.empty(len(t.alike), np.int32)
    for run in range(len(start) - 1):
        length = start[run + 1] - start[run]
        for n_labels in range(1, length + 1):
            place, at = start[run] + n_labels - 1, n_labels - 1
            while at > 0 and label[at - 1] > given[place]:
                who[at], label[at], at = who[at - 1], label[at - 1], at - 1
            who[at], label[at] = worker[place], given[place]
            if EVERY_LABEL < n_labels < length and n_labels % 20:
                for slot in range(LISTED + 1):
                    listed[place, slot % LISTED] = listed[place - 1, slot % LISTED]
                    for feature in range(3):
                        features[place, feature, slot] = features[place - 1, feature, slot]
                continue
            _choose(t, label[:n_labels], points, named, listed[place])
            for vote in label[:n_labels]:
                slot = 0
                while slot < LISTED and listed[place, slot] != vote:
                    slot += 1
                features[place, 2, slot] += 1.0
            if not by_vote:
                _weigh(t, who[:n_labels], label[:n_labels], listed[place], work, features[place])
    return features, listed
