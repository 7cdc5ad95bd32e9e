"""Correcting a consensus with a random sample of gold, which can show a bias that the whole crowd shares.

The gold is regressed on each task's consensus and vote shares. The regression is penalised towards the consensus as
it stands. It is then trusted by the odds that it, and not the consensus, predicted the gold that it had not seen.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from smallcrowd.data import Bools, Classes, Ints, softmax
from smallcrowd.data.compiled import even_chunks
from smallcrowd.models.calibration.folds import cross_fit
from smallcrowd.models.calibration.kernels import IMPOSSIBLE
from smallcrowd.models.calibration.regression import Design, Regression, regress
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem

N_DISTINCT = 30
"""The commonest classes, which each get coefficients of their own. All others share one set."""
PRECISIONS = 4.0, 0.25, 1.0
"""Of the normal priors on the weight of the log probability, on that of the vote share, and on each coefficient."""
LEAST = 1e-4
"""No probability is taken to be lower, so that gold can overrule a model that is too sure."""


class _Designer:
    """Its arrays by class have a last place for the unlisted classes."""

    def __init__(self, problem: Problem) -> None:
        from scipy.sparse import csr_array

        labels = problem.labels
        share = (1 if labels.weight is None else labels.weight) / labels.per_task[labels.task]
        shape = len(labels.tasks), len(labels.classes) + 1
        self.votes = csr_array((share, (labels.task, labels.label)), shape=shape)
        size = np.round(self.votes.sum(axis=0)[:-1], 6) + problem.gold.named + problem.priors.named
        common = np.lexsort((labels.classes.hashes, -size))[: min(np.count_nonzero(size), N_DISTINCT)]
        self.rank = np.full(len(size) + 1, len(common))
        self.rank[common] = np.arange(len(common))
        self.named = np.append(((size > 0) | labels.multiple) & ~Classes.of(labels.classes).is_group, True)

    def design(self, consensus: Consensus, tasks: Ints) -> Design:
        """`consensus` has a row for each of `tasks`. The terms are a slot's log probability and vote share, and the
        context is a constant and those two for each of the commonest classes."""
        classes, shares, n_common = consensus.slots, consensus.shares.astype(float), self.rank[-1]
        votes = self.votes[np.repeat(tasks, classes.shape[1]), classes.ravel()].reshape(classes.shape)
        rank, by_rank = self.rank[classes], np.zeros((2, len(tasks), n_common + 1))
        by_rank[:, np.arange(len(tasks))[:, None], rank] = shares, votes
        context = np.hstack([np.ones((len(tasks), 1)), *by_rank[:, :, :-1]])
        possible = self.named[classes] & ((classes >= 0) | (shares > 0))
        logs = np.log(np.maximum(shares, LEAST))
        return Design(np.where(possible, logs, IMPOSSIBLE), np.dstack([logs, votes]), context, rank, n_common + 1)


def with_gold_hidden(
    consensus: Consensus, refit: Callable[[Problem], Consensus], problem: Problem, fold_of: Ints
) -> Consensus:
    """Has a row for each of `problem.gold.tasks`, from a fit that did not see its gold."""
    tasks = problem.gold.tasks
    hidden = consensus.take(tasks)
    for held, blind in cross_fit(fold_of, lambda kept: refit(problem.with_gold(kept)), "Checking against hidden gold"):
        hidden = hidden.with_rows(np.flatnonzero(held[tasks]), blind.take(np.flatnonzero(held)))
    return hidden


def corrected(consensus: Consensus, hidden: Consensus, problem: Problem, fold_of: Ints) -> tuple[Consensus, Consensus]:
    """Corrects the `consensus` of all tasks, from the `hidden` one of the gold tasks.

    Also returns the latter, with each fold corrected from the others alone.
    """
    from scipy.special import expit

    designer, tasks = _Designer(problem), problem.gold.tasks
    design = designer.design(hidden, tasks)
    gold = problem.gold.among(tasks, hidden.slots) * (design.offset > IMPOSSIBLE)
    precision = np.repeat(PRECISIONS, [1, 1, design.context.shape[1] * design.n_ranks])

    def learn(kept: Bools) -> Regression:
        return regress(design.take(kept), gold[kept], precision)

    checked = np.empty(gold.shape)
    for held, regression in cross_fit(fold_of[tasks], learn, "Correcting by the gold"):
        checked[held] = regression.shares(design.take(held))
    plain = softmax(design.offset)
    trust = expit(np.sum(gold * np.log(np.maximum(checked, LEAST) / np.maximum(plain, LEAST))))
    regression, shares = learn(np.ones(len(tasks), dtype=bool)), np.empty_like(consensus.shares)
    for first, last in even_chunks(len(shares)):
        rows = np.arange(first, last)
        moved = regression.shares(designer.design(consensus.take(rows), rows))
        shares[rows] = trust * moved + (1 - trust) * consensus.shares[rows]
    shares[tasks] = consensus.shares[tasks]
    return replace(consensus, shares=shares), replace(hidden, shares=trust * checked + (1 - trust) * plain)
