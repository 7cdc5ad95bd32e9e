"""Version 1's short lists. Axes are (row, label, slot), where a row is a task after some number of its labels."""

import numpy as np
from scipy.special import logsumexp

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.codes import owners
from smallcrowd.stopping.file.older.short_list_tables import FLOOR, Tables, at, table_of

LISTED, PULL = 10, 0.3
EVERY_LABEL = 100
"""A short list is weighed after each of this many labels, and then after every 20th and the last."""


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
