"""Correcting a consensus with a random sample of gold, which can show a bias that the whole crowd shares.

The gold is regressed on each task's consensus and vote shares. The regression is penalised towards the consensus as
it stands, so a little gold changes little.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Bools, Floats, Ints, softmax
from smallcrowd.data.classes import Classes
from smallcrowd.data.compiled import even_chunks
from smallcrowd.models.consensus import Consensus, with_remainder
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.gold.folds import FOLDS
from smallcrowd.models.optimise import minimum

N_DISTINCT = 30
"""The commonest classes, which each get coefficients of their own. All others share one set."""
PRECISIONS = 4.0, 0.25, 1.0
"""Of the normal priors on the weight of the log probability, on that of the vote share, and on each coefficient."""
LEAST = 1e-4
"""No probability is taken to be lower, so that gold can overrule a model that is too sure."""


class _Design(NamedTuple):
    """Some tasks, as the regression sees them."""

    own: Floats
    """(2, task, slot) The log probability and the vote share of each slot."""
    context: Floats
    """(task, term) A constant, and the probability and vote share of each of the commonest classes."""
    rank: Ints
    """(task, slot) The slot's class among the commonest."""
    possible: Bools
    """(task, slot) False for padding, and for a class that nothing names."""

    def take(self, rows: Any) -> "_Design":
        return _Design(self.own[:, rows], self.context[rows], self.rank[rows], self.possible[rows])

    def shares(self, values: Floats) -> Floats:
        """`values` are the weights of `own`, less 1 and 0, and then the coefficients (term, rank)."""
        by_rank = np.einsum("tf,fr->tr", self.context, values[2:].reshape(self.context.shape[1], -1))
        logs = (1 + values[0]) * self.own[0] + values[1] * self.own[1] + np.take_along_axis(by_rank, self.rank, axis=1)
        return softmax(np.where(self.possible, logs, -np.inf))

    def fitted(self, gold: Floats) -> Floats:
        n_terms = self.context.shape[1]
        n_ranks = n_terms // 2 + 1
        precision = np.repeat(PRECISIONS, [1, 1, n_terms * n_ranks])
        cell = (np.arange(len(gold))[:, None] * n_ranks + self.rank).ravel()

        def loss(values: Floats) -> tuple[float, Floats]:
            shares = self.shares(values)
            excess = shares * gold.sum(axis=1, keepdims=True) - gold
            by_rank = np.bincount(cell, excess.ravel(), len(gold) * n_ranks).reshape(-1, n_ranks)
            slope = np.append(np.einsum("fts,ts->f", self.own, excess), np.einsum("tf,tr->fr", self.context, by_rank))
            misfit = -np.sum(gold * np.log(shares + 1e-300))
            return float(misfit + precision @ values**2 / 2), slope + precision * values

        return minimum(loss, np.zeros(len(precision)))


@dataclass(frozen=True, eq=False)
class _Designer:
    votes: Any
    """(task, class) Shares, as a SciPy array."""
    rank: Ints
    """(class + 1,) The last is for the unlisted classes."""
    used: Bools
    """(class + 1,) Whether anything names it."""

    @classmethod
    def of(cls, problem: Problem) -> "_Designer":
        labels = problem.labels
        share = (1 if labels.weight is None else labels.weight) / labels.per_task[labels.task]
        votes = csr_array((share, (labels.task, labels.label)), shape=(len(labels.tasks), len(labels.classes) + 1))
        size = np.round(votes.sum(axis=0)[:-1], 6) + problem.gold.named + problem.priors.named
        common = np.lexsort((labels.classes.hashes, -size))[: min(np.count_nonzero(size), N_DISTINCT)]
        rank = np.full(len(size) + 1, len(common))
        rank[common] = np.arange(len(common))
        return cls(votes, rank, np.append((size > 0) & ~Classes.of(labels.classes).is_group, True))

    def design(self, consensus: Consensus, tasks: Ints) -> _Design:
        """`consensus` has a row for each of `tasks`."""
        classes, shares, n_common = consensus.slots(), consensus.shares.astype(float), self.rank[-1]
        votes = self.votes[np.repeat(tasks, classes.shape[1]), classes.ravel()].reshape(classes.shape)
        rank, by_rank = self.rank[classes], np.zeros((2, len(tasks), n_common + 1))
        by_rank[:, np.arange(len(tasks))[:, None], rank] = shares, votes
        context = np.hstack([np.ones((len(tasks), 1)), *by_rank[:, :, :-1]])
        possible = self.used[classes] & ((classes >= 0) | (shares > 0))
        return _Design(np.array([np.log(np.maximum(shares, LEAST)), votes]), context, rank, possible)


def corrected(consensus: Consensus, hidden: Consensus, problem: Problem, fold_of: Ints) -> tuple[Consensus, Consensus]:
    """Corrects the `consensus` of all tasks, from the `hidden` one of the gold tasks.

    Also returns the latter, with each fold corrected from the others alone.
    """
    designer, tasks = _Designer.of(problem), problem.gold.tasks
    design, fold_of = designer.design(hidden, tasks), fold_of[tasks]
    gold = problem.gold.share_of(tasks[:, None], hidden.slots())
    gold = (gold if hidden.listed is None else with_remainder(gold[:, :-1])) * design.possible
    checked = np.empty(gold.shape)
    for own in (fold_of == fold for fold in range(FOLDS)):
        checked[own] = design.take(own).shares(design.take(~own).fitted(gold[~own]))
    values, shares = design.fitted(gold), np.empty_like(consensus.shares)
    for first, last in even_chunks(len(shares)):
        rows = np.arange(first, last)
        shares[rows] = designer.design(consensus.take(rows), rows).shares(values)
    shares[tasks] = consensus.shares[tasks]
    return replace(consensus, shares=shares), replace(hidden, shares=checked)
