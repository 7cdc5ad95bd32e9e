"""Gold that contradicts nearly every label, as when its codes are shifted, would silently spoil a fit."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from smallcrowd.data import Ids, Ints, Labels, warn
from smallcrowd.models.engine.groups import fine_labels
from smallcrowd.models.engine.problem import Problem

FEWEST_LABELS = 20
POOR = 0.3
"""A higher share of matching labels is never doubted, since hard tasks that were picked for checking can have it."""

Pairs = Counter[tuple[int, int]]
"""The number of labels by their task's gold, and by the class that they name."""


def gold_and_labels(problem: Problem) -> Pairs:
    return count_pairs(fine_labels(problem.labels), problem.gold.label) if len(problem.gold.tasks) else Counter()


def count_pairs(labels: Labels, gold: Ints) -> Pairs:
    """`gold` (task,) has a class, or -1."""
    labels = labels.take(gold[labels.task] >= 0)
    pairs, place = np.unique([gold[labels.task], labels.label], axis=1, return_inverse=True)
    return Counter(dict(zip(map(tuple, pairs.T.tolist()), np.bincount(place.ravel(), labels.weight), strict=True)))


def doubt_gold(parts: Iterable[Pairs], classes: Ids) -> None:
    """Warns where labels match the gold hardly more often than by chance."""
    pairs = sum(parts, Pairs())
    if pairs.total() < FEWEST_LABELS:
        return
    (gold, given), share = np.array(list(pairs)).T, np.array(list(pairs.values())) / pairs.total()
    matching = share[gold == given].sum()
    chance = np.bincount(gold, share, len(classes)) @ np.bincount(given, share, len(classes))
    if matching < min(POOR, chance + 0.03):
        worst, names = np.where(gold == given, 0, share).argmax(), classes.text
        warn(
            f"The gold contradicts nearly every vote: only {matching:.0%} of the labels on its tasks match it. Where "
            f"it says {names[gold[worst]]!r}, workers mostly say {names[given[worst]]!r}. Check that the gold has the "
            "same class codes and task ids as the labels, since the result follows it."
        )
