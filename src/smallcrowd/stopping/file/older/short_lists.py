"""Version 1's short lists: from the sparse counts that such a rule stores to tables, and from those to features.

Class axes have one more place than there are classes, for whatever a task's list left out. In weighing, axes are
(row, label, slot), where a row is a task after some number of its labels.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import logsumexp

from smallcrowd.data import Array, Floats, Ints, normalise, owners

FLOOR = 1e-12
MAX_WORKER_WEIGHT, MAX_WORKER_WEIGHT_PER_CLASS = 200.0, 20.0
"""A worker's labels count for at most the larger of these in the crowd's matrix."""
CLASS_POOLING = 50.0
"""Pseudo-labels that hold a class's accuracy to the crowd's, and each of its mistakes to the opposite one."""
FEW = 3.0
"""Labels added to the size of a class, so that no rate rests on none."""
RECOGNITION = 0.6
"""Until gold disagrees, any class is taken to be named rightly at this part of the crowd's rate or more."""
SLIP = 0.6
"""The least part of a mistake seen once that is taken for a slip, rather than for resemblance."""
N_ALIKE = 8
"""The classes that one label can put on a task's list, besides itself."""
LISTED, PULL = 10, 0.3
EVERY_LABEL = 100
"""A short list is weighed after each of this many labels, and then after every 20th and the last."""

Sparse = Any


class Tables(NamedTuple):
    """Each array by cell or by pair has a last row for one that was never seen."""

    of_class: Floats
    """(class, 6) With pseudo-labels: right labels, wrong labels, and those of the wrong that stand for unseen
    confusions. Then the class's share of guesses, its prevalence, and the chance that a label names it wrongly."""
    likely: Sparse
    """(true, given) The crowd's smoothed count of each mistake."""
    alike: Ints
    alike_share: Floats
    edge: Floats
    """(worker,) The factor on the odds of a right label. Newcomers come last."""
    cell: Sparse
    """(worker + 1, given) Numbered from 1, as is each `pair` of worker and true class."""
    pair: Sparse
    habit: Floats
    count: Sparse
    """(cell, true)"""
    of_pair: Floats
    """(pair, 4) Tasks seen; the habit of giving that class, and its mistakes; and mistakes that were a first."""
    accuracy: float
    pooling: float
    misleading: float


def table_of(values: Array, row: Ints, column: Ints, shape: tuple[int, int]) -> Sparse:
    """Entries in one place add up."""
    return coo_array((values, (row, column)), shape=shape).tocsr()


def at(table: Sparse, row: Ints, column: Ints) -> Array:
    row, column = np.broadcast_arrays(row, column)
    return np.asarray(table[row.ravel(), column.ravel()] if row.size else [], table.dtype).reshape(row.shape)


def make_tables(stored: Mapping[str, Array], misleading: float) -> Tables:
    """`stored` has the arrays of the file, without `sparse.` before their names."""
    worker, label, habit, true, count = (stored[name] for name in ("worker", "label", "habit", "true", "count"))
    n_workers, size, cell = len(stored["skill"]), len(stored["tasks"]), owners(stored["start"])
    who, given = worker[cell], label[cell]
    seen = table_of(count, who, true, (n_workers, size))
    most = max(MAX_WORKER_WEIGHT, MAX_WORKER_WEIGHT_PER_CLASS * (size - 1))
    weight = (most / (most + seen.sum(axis=1, dtype=float))).astype(np.float32)
    crowd = table_of(count * weight[who], true, given, (size, size))
    of_class, likely, accuracy = _describe_crowd(crowd, normalise(stored["tasks"][:-1] + 1), stored["unvouched"])

    # A worker's habits scale the weight of a class's right label (liking), and that of all its mistakes (spread).
    _, wrong, unseen, guess = of_class.T[:4]
    guessing = np.append(unseen / wrong / np.maximum(1 - guess, FLOOR), 1.0)
    share, owner, more = at(likely, true, given) / np.append(wrong, 1)[true], owners(seen.indptr), habit - 1.0
    cells, pairs = (
        table_of(np.arange(len(row)) + 1, row, column, (n_workers + 1, size))
        for row, column in ((worker, label), (owner, seen.indices))
    )
    pair, own = at(pairs, who, true) - 1, at(cells, owner, seen.indices) - 1
    liking, liked = np.append(habit, 1)[own], np.bincount(worker, guess[label] * more, n_workers)[owner]
    liked = liked - np.append(guess, 0)[seen.indices] * (liking - 1)
    spread = 1 + guessing[seen.indices] * liked + np.bincount(pair, share * more[cell], len(owner))
    slips = np.bincount(pair, np.minimum(count, 1) * (true != given), len(owner))
    of_pair = np.vstack([np.column_stack([seen.data, liking, np.maximum(spread, 1e-3), slips]), [0, 1, 1, 0]])
    edge = np.exp(np.append(stored["skill"], stored["level"][::-1]))
    by_worker = edge, cells, pairs, np.append(habit, 1), table_of(count, cell, true, (len(habit) + 1, size)), of_pair
    return Tables(of_class, likely, *_look_alikes(crowd), *by_worker, accuracy, float(stored["pooling"]), misleading)


def _describe_crowd(crowd: Sparse, prevalence: Floats, unvouched: Floats) -> tuple[Floats, Sparse, float]:
    """From the crowd's counts (true, given): `of_class`, `likely` and `accuracy`."""
    n_classes, entries = len(prevalence), crowd.tocoo()
    right, strays = crowd.diagonal()[:-1].astype(float), crowd[[n_classes]].toarray()[0, :-1].astype(float)
    kept = (entries.row != entries.col) & (entries.row < n_classes)
    mistakes = table_of(entries.data[kept], entries.row[kept], entries.col[kept], crowd.shape)
    wrong = mistakes.sum(axis=1, dtype=float)[:-1]
    guess, guessed, slip = _guessing(mistakes, wrong, strays)
    either = (mistakes + mistakes.T).sorted_indices()
    true, given = owners(either.indptr), either.indices
    both = either.data - _by_chance(guessed[true] * guess[given] + guessed[given] * guess[true], slip)
    count = at(mistakes, true, given).astype(float)
    forth = count - _by_chance(guessed[true] * guess[given], slip)
    kept = (both > 0) | (forth > 0)
    true, given, share = true[kept], given[kept], (count / either.data)[kept]
    forth, both, size = np.maximum(forth[kept], 0), np.maximum(both[kept], 0), right + wrong + FEW
    draw = _draws(size, true, given, both, share)
    likely = forth + CLASS_POOLING * both / (size[true] + size[given] * draw[true] / draw[given])
    accuracy = float((right.sum() + 1) / (right.sum() + wrong.sum() + strays.sum() + 2))
    least_unseen = wrong - np.bincount(true, forth, n_classes) + 0.05 * CLASS_POOLING * (1 - accuracy)
    # Whatever was no candidate of its task was given a wrong label, and which class it was is not known.
    wrong += strays.sum() * prevalence + CLASS_POOLING * (1 - accuracy)
    seen = np.bincount(true, likely, n_classes)
    unseen = np.maximum(wrong - seen, least_unseen)
    right, wrong, least = right + CLASS_POOLING * accuracy, seen + unseen, RECOGNITION * accuracy
    right += unvouched * np.maximum(least * (right + wrong) - right, 0) / (1 - least)
    weight = prevalence / (right + wrong)
    guessing = weight * unseen / np.maximum(1 - guess, FLOOR)
    mistaken = np.bincount(given, weight[true] * likely, n_classes) + guess * (guessing.sum() - guessing)
    of_class = np.column_stack([right, wrong, unseen, guess, prevalence, mistaken])
    return of_class, table_of(likely, true, given, crowd.shape), accuracy


def _guessing(mistakes: Sparse, wrong: Floats, strays: Floats) -> tuple[Floats, Floats, float]:
    """Parts the mistakes that owe nothing to resemblance from those that do.

    Returns each label's share of the former, their number for each true class, and the part of a single mistake that
    is taken for a slip. That part is Kneser and Ney's discount, and it rises to 1 if nothing resembles anything.
    """
    true, given = owners(mistakes.indptr), mistakes.indices
    expected, slip = np.zeros(len(true)), SLIP
    for _ in range(5):
        by_label = np.bincount(given, np.minimum(mistakes.data, _by_chance(expected, slip)), len(wrong))
        share = float(by_label.sum() / max(wrong.sum(), 1e-9))
        guess = normalise(by_label + strays + 0.1 * (by_label + strays).mean() + 1)
        expected, slip = share * wrong[true] * guess[given], SLIP + (1 - SLIP) * share
    return guess, share * wrong, slip


def _by_chance(expected: Floats, slip: float) -> Floats:
    """The count of a mistake that guessing could well explain."""
    return np.asarray(slip + expected + np.sqrt(expected))


def _draws(size: Floats, true: Ints, given: Ints, both: Floats, share: Floats) -> Floats:
    """(class,) Its size to one power for all: 0 if look-alikes are mistaken for each other at one rate, and 1 if the
    commoner is given as much more often as it is commoner. The power is a logistic regression of the `share` of a
    pair's mistakes that go one way."""
    gap, weight, power = np.log(size[true] / size[given]), np.clip(both, 0, 10) / 2, 0.5
    for _ in range(3):
        chance = 1 / (1 + np.exp((power - 1) * gap))
        slope, curve = np.sum(weight * gap * (share - chance)), np.sum(weight * gap**2 * chance * (1 - chance))
        power = min(max(power - (slope + power - 0.5) / (curve + 1), 0.0), 1.0)
    return np.asarray(size**power)


def _look_alikes(crowd: Sparse) -> tuple[Ints, Floats]:
    """(given, few) The classes most often mistaken for each label, and their shares in 1,024ths.

    Shares are rounded, and limits are no simple fractions, so that the order of adding up cannot break a tie.
    """
    n_classes, entries = crowd.shape[0] - 1, crowd.tocoo()
    kept = (entries.data > 0.7623) & (entries.row != entries.col) & (entries.row < n_classes)
    true, given, count = entries.row[kept], entries.col[kept], entries.data[kept].astype(float)
    points = np.ceil(1024 * count / (np.bincount(given, count)[given] + 0.987))
    order = np.lexsort((true, -points, given))
    rank = np.arange(len(order)) - np.searchsorted(given[order], given[order])
    order, rank = order[rank < N_ALIKE], rank[rank < N_ALIKE]
    alike, share = np.full((n_classes, N_ALIKE), -1, dtype=np.int32), np.zeros((n_classes, N_ALIKE))
    alike[given[order], rank], share[given[order], rank] = true[order], points[order] / 1024
    return alike, share


def follow(t: Tables, start: Ints, worker: Ints, given: Ints, by_vote: bool) -> tuple[Floats, Ints]:
    """The features and the list after each label. `by_vote` counts the votes alone."""
    place, run = np.arange(len(given)), owners(start)
    n_labels = place + 1 - start[run]
    weighed = (n_labels <= EVERY_LABEL) | (n_labels % 20 == 0) | (place + 1 == start[run + 1])
    listed, features = np.full((len(given), LISTED + 1), -1, np.int32), np.zeros((len(given), 3, LISTED + 1))
    for size in np.unique(n_labels[weighed]):
        rows = np.flatnonzero(weighed & (n_labels == size))
        who, label = (each[rows[:, None] - np.arange(size), None] for each in (worker, given))
        listed[rows, :-1] = true = _choose(t, label, 0 if by_vote else t.alike.shape[1])
        features[rows, 2, :-1] = np.sum(label == true[:, None], axis=1)
        features[rows, 2, -1] = size - features[rows, 2].sum(axis=1)
        if not by_vote:
            features[rows, 0], features[rows, 1] = _weigh(t, who, label, true[:, None])
    latest = np.maximum.accumulate(place * weighed)
    return features[latest], listed[latest]


def _choose(t: Tables, label: Ints, n_alike: int) -> Ints:
    """The classes of most points, padded with -1. A vote outweighs all resemblance."""
    named = np.dstack([label, t.alike[label[..., 0], :n_alike]])
    points = np.dstack([0 * label + 2.0**20, t.alike_share[label[..., 0], :n_alike]])
    table = table_of(points[named >= 0], np.nonzero(named >= 0)[0], named[named >= 0], (len(label), len(t.alike)))
    row, listed = owners(table.indptr), np.full((len(label), LISTED + named[0].size), -1)
    listed[row, np.arange(len(row)) - table.indptr[row]] = table.indices[np.lexsort((-table.data, row))]
    return listed[:, :LISTED]


def _weigh(t: Tables, who: Ints, label: Ints, true: Ints) -> tuple[Floats, Floats]:
    """The log likelihood and the log prior (row, slot). The last slot is for all unlisted classes."""
    right, wrong, unseen, guess, prevalence, _ = t.of_class.T[:, true]
    (*_, guessing, _, mistaken), is_right, edge = t.of_class.T[:, label], label == true, t.edge[who]
    cell, pair = (at(table, np.maximum(who, -1), each) - 1 for table, each in ((t.cell, label), (t.pair, true)))
    habit, share, count = t.habit[cell], at(t.likely, true, label) / wrong, at(t.count, cell, true)
    seen, liking, spread, slips = t.of_pair.T[:, pair]
    guessing, prevalence = guessing / np.maximum(1 - guess, FLOOR), prevalence * (true >= 0)

    # Two labels that one class is often given are likely to be mistaken for each other too.
    of_true = at(t.likely, true, true.transpose(0, 2, 1)) / wrong * is_right.any(axis=1)[..., None]
    usual = np.where(is_right, right, wrong * share + unseen * (guessing + share @ of_true.transpose(0, 2, 1)))
    # A worker's own mistake counts from its second time. Each first one stands for the crowd's mistakes.
    count = np.where(is_right, count, np.maximum(count - 1, 0) + slips * np.minimum(usual * habit / wrong / spread, 1))
    hit = right * edge * np.where(is_right & (pair < 0), habit, liking)
    tilted = np.minimum(np.where(is_right, hit, usual * habit) / (hit + wrong * spread), 1)

    # The unlisted classes have what the listed leave of each label's chance of being wrong.
    others = np.maximum(1 - prevalence.sum(axis=2, keepdims=True), FLOOR)
    named = prevalence * ~is_right * (unseen * guessing + share * wrong) / (right + wrong)
    left = np.clip((mistaken - named.sum(axis=2, keepdims=True)) / others, 0, 1)
    rest = np.minimum(left * habit / (t.accuracy * edge + 1 - t.accuracy), 1)
    rate = np.dstack([(count + t.pooling * tilted) / (seen + t.pooling), rest]).clip(FLOOR)
    logs = _log_likelihood(label, rate, np.dstack([usual / (right + wrong), left]), t.misleading)
    used = np.column_stack([true[:, 0] >= 0, (true[:, 0] >= 0).sum(axis=1) < len(t.of_class)])
    prior = np.dstack([np.where(true >= 0, prevalence, others), others])[:, 0]
    return np.where(used, logs, -1e4 * (1 + label.shape[1])), np.log(prior)


def _log_likelihood(label: Ints, rate: Floats, lure: Floats, misleading: float) -> Floats:
    """As `models/engine/likelihood.py` states it."""
    same = label == label.transpose(0, 2, 1)
    gain, lure = same @ np.log1p(PULL / (1 - PULL) / rate), lure / same.sum(axis=2, keepdims=True)
    lured = np.logaddexp(logsumexp(gain + np.log(np.maximum(-lure * np.expm1(-gain), 1e-300)), axis=1), 0)
    misled = np.log(misleading) + label.shape[1] * np.log1p(-PULL) + lured
    return np.asarray(np.log(rate).sum(axis=1) + np.logaddexp(np.log1p(-misleading), misled))
