"""The one loop over folds: whatever judges a task has learned without it."""

import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from smallcrowd.data import Bools, Ids, Ints, mix
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.progress import steps

FOLDS = 5
FEWEST_GOLD = 2 * FOLDS
"""Fewer gold tasks than this still train the model, but are too few to hold any out."""

Learned = TypeVar("Learned")


def assign_folds(names: Ids, tasks: Ints, seed: int, n_folds: int = FOLDS) -> Ints:
    """(task,) Folds of equal size for `tasks` and -1 for the others, whatever the order of the rows."""
    fold = np.full(len(names), -1)
    fold[tasks[np.argsort(mix(names.hashes[tasks], seed), kind="stable")]] = np.arange(len(tasks)) % n_folds
    return fold


def cross_fit(fold_of: Ints, learn: Callable[[Bools], Learned], title: str) -> Iterator[tuple[Bools, Learned]]:
    """Marks each fold in turn, with what is learned from all else. The fit to everything warns of itself."""
    with steps(f"{title}, fold", n_folds := int(fold_of.max()) + 1) as advance:
        for fold in range(n_folds):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                learned = learn(fold_of != fold)
            yield fold_of == fold, learned
            advance()
