"""The crowd's confusion matrix among many classes, smoothed from the mistakes that were seen."""

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.hierarchical.allowances import RECOGNITION
from smallcrowd.models.hierarchical.sparse import kernels
from smallcrowd.models.hierarchical.sparse.counts import Sparse, tidy
from smallcrowd.models.hierarchical.sparse.kernels import CLASS_POOLING

SLIP = 0.6
"""The least part of a mistake seen once that is taken for a slip, rather than for resemblance."""
N_ALIKE = 8
"""The classes that one label can put on a task's list, besides itself."""


def describe_crowd(
    crowd: Sparse, prevalence: Floats, unvouched: Floats
) -> tuple[Floats, tuple[Ints, Ints, Floats], float]:
    """From the crowd's counts (true, given): `Tables.of_class`, the confusions, and the share of right labels."""
    n_classes, entries = len(prevalence), crowd.tocoo()
    right, strays = crowd.diagonal()[:-1].astype(float), crowd[[n_classes]].toarray()[0, :-1].astype(float)
    kept = (entries.row != entries.col) & (entries.row < n_classes)
    mistakes = tidy(csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), crowd.shape))
    wrong = mistakes.sum(axis=1, dtype=float)[:-1]
    guess, guessed, slip = _guessing(mistakes, wrong, strays)
    either = tidy(mistakes + mistakes.T)
    true, given = np.repeat(np.arange(n_classes + 1, dtype=np.int32), np.diff(either.indptr)), either.indices
    both = either.data - _by_chance(guessed[true] * guess[given] + guessed[given] * guess[true], slip)
    count = kernels.look_up(mistakes.indptr, mistakes.indices, mistakes.data, true, given).astype(float)
    forth = count - _by_chance(guessed[true] * guess[given], slip)
    kept = (both > 0) | (forth > 0)
    true, given, forth, both, share = true[kept], given[kept], forth[kept], both[kept], (count / either.data)[kept]
    size = right + wrong
    draw = _draws(size + kernels.FEW, true, given, both, share)
    likely = kernels.all_likely(true, given, forth, both, size, draw)
    accuracy = float((right.sum() + 1) / (size.sum() + strays.sum() + 2))
    least_unseen = wrong - np.bincount(true, np.maximum(forth, 0), n_classes) + 0.05 * CLASS_POOLING * (1 - accuracy)
    # Whatever was no candidate of its task was given a wrong label, and which class it was is not known.
    wrong += strays.sum() * prevalence + CLASS_POOLING * (1 - accuracy)
    seen = np.bincount(true, likely, n_classes)
    unseen = np.maximum(wrong - seen, least_unseen)
    right, wrong, least = right + CLASS_POOLING * accuracy, seen + unseen, RECOGNITION * accuracy
    right += unvouched * np.maximum(least * (right + wrong) - right, 0) / (1 - least)
    weight = prevalence / (right + wrong)
    guessing = weight * unseen / np.maximum(1 - guess, kernels.FLOOR)
    mistaken = np.bincount(given, weight[true] * likely, n_classes) + guess * (guessing.sum() - guessing)
    of_class = np.column_stack([right, wrong, unseen, guess, prevalence, mistaken, size, draw])
    start = np.searchsorted(true, np.arange(n_classes + 2)).astype(np.int32)
    return of_class, (start, given, np.column_stack([forth, both, likely])), accuracy


def _guessing(mistakes: Sparse, wrong: Floats, strays: Floats) -> tuple[Floats, Floats, float]:
    """Parts the mistakes that owe nothing to resemblance from those that do.

    Returns each label's share of the former, their number for each true class, and the part of a single mistake that
    is taken for a slip. That part is Kneser and Ney's discount, and it rises to 1 if nothing resembles anything.
    """
    true, given = np.repeat(np.arange(len(wrong)), np.diff(mistakes.indptr[:-1])), mistakes.indices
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


def look_alikes(crowd: Sparse) -> tuple[Ints, Floats]:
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
