"""From a task's labels to the probabilities that are reported."""

from dataclasses import dataclass, replace

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints, normalise
from smallcrowd.data.codes import owners
from smallcrowd.data.compiled import spread
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus, unfold
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.scores import LIKELIHOOD, PRIOR, SHARES, VOTES, ListScale, of_lists
from smallcrowd.models.hierarchical import kernels
from smallcrowd.models.hierarchical.candidates import (
    FROM_PRIOR,
    LISTED,
    Block,
    block_of,
    impose_gold,
    leaders,
    task_blocks,
)
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.kernels import IMPOSSIBLE, Listing, Runs, Tables

MISLEADING, PULL = 0.4, 0.4
"""The chance that is given to a task's being misleading, and that of a worker's following its lure."""
CORRELATION, CORRELATED_LABELS = 6.0, 8
"""Errors that all workers share cannot be seen, so labels are taken to be correlated, by this times the shares of
misleading tasks and of wrong labels. Among many classes wrong labels seldom agree, so that is divided by the root of
the prevalence's entropy in bits. The posterior is tempered accordingly, for up to this many labels."""
VOTE_LOG_ODDS = 1 / 3
"""What a lead of one standard deviation in votes adds to the log odds. A lone label has none."""
KEPT_BACK, VOTE_WEIGHT = 0.1, 0.1
"""The most probability that goes by the vote alone, and a label's weight in that."""
N_ALIKE = 6
"""The classes that one label can put on a task's list, besides itself."""


def allowing_for_errors(misleading: float, wrong: float, prevalence: Floats, depth: int) -> Calibration:
    """For up to `depth` labels, from the shares of misleading tasks and of wrong labels."""
    n_labels, n_classes = np.maximum(np.arange(depth + 1), 1), len(prevalence)
    bits = max(float(-prevalence @ np.log2(np.maximum(prevalence, 1e-300))), 1.0)
    power = 1 / (1 + CORRELATION * misleading * wrong / np.sqrt(bits) * (np.minimum(n_labels, CORRELATED_LABELS) - 1))
    weights = np.column_stack([power, power, VOTE_LOG_ODDS * np.sqrt(n_labels - 1) / n_labels])
    spare = np.full(n_classes + 1, min(wrong, KEPT_BACK) / (n_classes + 1))
    return Calibration(weights, 0 * spare, spare, VOTE_WEIGHT)


def listing_of(tables: Tables, prior: Prior, tie_break: Array) -> Listing:
    """A class without prevalence is listed only for a task that names it."""
    prevalence, n_classes, used = prior.prevalence, len(prior.prevalence), np.flatnonzero(prior.prevalence)
    width = min(n_classes, LISTED)
    order = used[np.lexsort((tie_break[used], -prevalence[used].astype(np.float32)))]
    standing, commonest = np.zeros(n_classes), np.full(width, -1, dtype=np.int32)
    standing[order], commonest[: len(order)] = np.linspace(1e-7, 1e-8, len(order)), order[:width]
    start = tables.start[len(tables.mix) : len(tables.mix) + n_classes + 1]
    true, label = owners(start), tables.key[start[0] : start[-1]] % (n_classes + 1) - 1
    mistaken = (label >= 0) & (label != true) & (len(used) > width)
    share = (prevalence[true] * tables.share[start[0] : start[-1]])[mistaken]
    true, label = true[mistaken], label[mistaken]
    # In coarse steps, so that rounding cannot change a list; and far below the point that a label earns.
    share = np.ceil(100 * share / (share + prevalence[label])) / 1e5
    order = np.lexsort((-standing[true], -share, label))
    rank = np.arange(len(order)) - np.searchsorted(label[order], label[order])
    order, rank = order[rank < N_ALIKE], rank[rank < N_ALIKE]
    alike = np.full((n_classes, rank.max(initial=-1) + 1), -1, dtype=np.int32)
    likeness = np.zeros(alike.shape)
    alike[label[order], rank], likeness[label[order], rank] = true[order], share[order]
    return Listing(commonest, prior.by_slot, standing, alike, likeness)


def rates_of(tables: Tables, worker: Array | int, true: Array, label: Array) -> Floats:
    """The rates on a plain task, for arrays that broadcast."""
    triples = np.broadcast_arrays(np.asarray(worker) % len(tables.mix), true, label)
    rates = np.empty(triples[0].shape)
    worker, true, label = (np.array(each, dtype=np.int64).ravel() for each in triples)
    kernels.fill_rates(tables, worker, true, label, rates.ravel())
    return rates


@dataclass(frozen=True, eq=False)
class Likelihood:
    """All that scores a task. Wherever workers are given by code, -1 - g is a newcomer to group g."""

    tables: Tables
    listing: Listing
    copies: Copies | None
    prior: Prior
    misleading: float = MISLEADING
    pull: float = PULL

    def follow(self, runs: Runs, every: bool) -> tuple[Floats, Ints]:
        """The features (row, feature, slot) and the lists, as `kernels.follow` gives them."""
        n_rows, width = len(runs.label) if every else len(runs.start) - 1, len(self.listing.commonest)
        features, listed = np.empty((n_rows, 3, width + 1)), np.empty((n_rows, width), dtype=np.int32)
        room = kernels.make_room(len(self.tables.guess), width)
        kernels.follow(self.tables, self.listing, runs, self.misleading, self.pull, every, room, listed, features)
        return features, listed

    def features(self, problem: Problem, block: Block, counted: bool) -> tuple[Floats, Ints]:
        """For a block's tasks after all their labels. If the fit `counted` them, they are left out of their prior.

        Two labels that differ are also left out of their workers' rates. They lower the rates of an occasional worker
        far more than a busy one's, who would otherwise win every such tie.
        """
        urged, _ = problem.priors.top(block.tasks, FROM_PRIOR)
        disputed = counted & (np.diff(block.start) == 2) & (problem.priors.row[block.tasks] < 0)
        first = block.start[:-1][disputed]
        disputed[disputed] = block.label[first] != block.label[first + 1]
        runs = Runs(block.start, block.worker, block.label, block.weight, urged, disputed)
        features, listed = self.follow(runs, False)
        if problem.features or urged.size:
            own = leaders(features[:, VOTES, :-1], np.zeros(len(listed), dtype=bool)) if counted else None
            prior = self.prior.among(problem, block.tasks, listed, own)
            features[:, PRIOR] = np.log(prior, out=np.full(prior.shape, IMPOSSIBLE), where=prior > 0)
        return features, listed

    def misleading_share(self, sample: Problem) -> float:
        """The posterior mean of the share of misleading tasks, from a beta prior with a mean of a quarter."""
        block, shares = block_of(0, len(sample.labels.tasks), sample, self.copies), np.linspace(0.005, 0.995, 100)
        both = (replace(self, misleading=share).features(sample, block, False)[0] for share in (1 - 1e-9, 1e-9))
        misled, plain = (np.logaddexp.reduce(each[:, LIKELIHOOD] + each[:, PRIOR], axis=1) for each in both)
        ratio = np.exp(np.clip(misled - plain, -50, 50))[:, None]
        posterior = np.log(1 + shares * (ratio - 1)).sum(axis=0) + 4 * np.log(shares) + 14 * np.log(1 - shares)
        return float(normalise(np.exp(posterior - posterior.max())) @ shares)


def consensus_of(
    problem: Problem, likelihood: Likelihood, calibration: Calibration, full: bool, code: Ints | None = None
) -> Consensus:
    """`full` asks for a column per class rather than lists. New tasks come with the fitted `code` of each worker."""
    labels, width, prevalence = problem.labels, len(likelihood.listing.commonest), likelihood.prior.prevalence
    lists = np.empty((0 if full else len(labels.tasks), width), dtype=np.int32)
    shares = np.empty((len(labels.tasks), len(labels.classes) if full else width + 1), dtype=np.float32)
    kept, n_used = float(calibration.spare.sum()), int(np.count_nonzero(prevalence))
    scale = ListScale(SHARES, calibration.weights, calibration.bias, kept, calibration.vote_weight, n_used)

    def fill(first: int, last: int) -> None:
        block = block_of(first, last, problem, likelihood.copies, code)
        features, listed = likelihood.features(problem, block, code is None)
        own = of_lists(listed, features, labels.per_task[block.tasks], scale)[3]
        if full:
            shares[block.tasks] = unfold(listed, own, prevalence)
        else:
            impose_gold(problem, block.tasks, listed, own)
            shares[block.tasks], lists[block.tasks] = own, listed

    spread(fill, task_blocks(problem))
    if not full:
        return Consensus.of(labels, shares, lists, prevalence)
    shares[problem.gold.tasks] = problem.gold.values
    return Consensus.of(labels, shares)
