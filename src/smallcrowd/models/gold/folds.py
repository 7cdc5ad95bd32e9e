"""The consensus of the gold tasks, each from a fit that did not see its gold."""

import warnings

import numpy as np

from smallcrowd.data.arrays import Ints
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels
from smallcrowd.data.progress import steps
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit

FOLDS = 5
FEWEST_GOLD = 2 * FOLDS
"""Fewer gold tasks than this still train the model, but are too few to hold any out."""


def assign_folds(labels: Labels, tasks: Ints, n_folds: int, seed: int) -> Ints:
    """(task,) Folds of equal size for `tasks` and -1 for the others, whatever the order of the rows."""
    fold = np.full(len(labels.tasks), -1)
    fold[tasks[np.argsort(mix(labels.tasks.hashes[tasks], seed), kind="stable")]] = np.arange(len(tasks)) % n_folds
    return fold


def with_gold_hidden(fit: Fit, problem: Problem, fold_of: Ints) -> Consensus:
    """Has a row for each of `problem.gold.tasks`."""
    tasks = problem.gold.tasks
    hidden = fit.consensus.take(tasks)
    with steps("Checking against hidden gold, fold", FOLDS) as advance:
        for fold in range(FOLDS):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                blind, own = fit.refit(problem.with_gold(fold_of != fold)).consensus, fold_of[tasks] == fold
            hidden.shares[own] = blind.shares[tasks[own]]
            if hidden.listed is not None and blind.listed is not None:
                hidden.listed[own] = blind.listed[tasks[own]]
            advance()
    return hidden
