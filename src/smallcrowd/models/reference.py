"""The consensus of several experts, against which a crowd is marked.

It is the pooled multinomial model (Cerquides et al. 2021, section 5.3), fitted to distinct patterns of votes, and to
many resamplings at once.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Bools, Classes, Floats, InputError, Ints, Labels, distinct, normalise, softmax
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.labels import one_per_row
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.side import ClassShares
from smallcrowd.data.votes import Patterns, Sparse
from smallcrowd.models.calibration.folds import FEWEST_GOLD
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit

EXPERT_PSEUDO_LABELS = 10.0
"""Pseudo-labels per row that hold the fit to the plain count. Nothing else stops a rare class from taking over part
of a common one."""
PREVALENCE_PSEUDO_TASKS = 30.0
"""Pseudo-tasks, spread as the experts' votes are, so that a class on which they seldom agree is not explained away."""
_NEGLIGIBLE = 1e-6
"""A class with less probability is no candidate for a task."""
_ITERATIONS = Iterations("error rates", max_iter=3000, tol=1e-5)


@dataclass(frozen=True, eq=False)
class Truth:
    """What is believed of the tasks. Each task has a `row`, and each row some candidates, the likeliest first."""

    row: Ints
    owner: Ints
    """(candidate,) Its row."""
    true: Ints
    shares: Floats
    """(candidate, draw)"""
    n_classes: int

    @classmethod
    def of(cls, row: Ints, shares: Floats, kept: Bools | bool = False) -> "Truth":
        """From probabilities (row, class)."""
        owner, true = np.nonzero((shares > _NEGLIGIBLE) | kept)
        true = true[np.lexsort((-shares[owner, true], owner))]
        return cls(row, owner, true, shares[owner, true, None].astype(np.float32), shares.shape[1])

    def matrix(self) -> Floats:
        """(row, class) Under the first draw."""
        table = np.zeros((self.owner[-1] + 1, self.n_classes))
        table[self.owner, self.true] = self.shares[:, 0]
        return normalise(table)

    def tasks(self, weights: Floats) -> Floats:
        """(class, draw) The expected number of tasks, from their weights (task, draw)."""
        times = adding(self.row, self.owner[-1] + 1) @ weights
        return np.asarray(adding(self.true, self.n_classes) @ (times[self.owner] * self.shares))


class Confusions:
    """The error rates (pair, draw) behind some `votes` (unit, label), each on the tasks of a `row` of the truth.

    Only the pairs of `true` class and `given` label that can occur have a rate, so many classes cost no more than few.
    """

    def __init__(self, votes: Sparse, row: Ints, truth: Truth) -> None:
        listed, size = adding(truth.owner, truth.owner[-1] + 1)[row], truth.n_classes
        self._entry, self._unit = listed.indices, np.repeat(np.arange(len(row)), np.diff(listed.indptr))
        said, self._class = votes[self._unit].astype(np.float32), truth.true[self._entry]
        pairs, (pair,) = distinct([np.repeat(self._class, np.diff(said.indptr)) * size + said.indices], size**2)
        self.true, self.given = np.divmod(pairs, size)
        self._said, self._lone = csr_array((said.data, pair, said.indptr)), votes.sum() == len(row)
        # Likelihoods are taken against that of the leading candidate, so that many labels cannot underflow.
        self._against = self._said - self._said[listed.indptr[self._unit]]
        self._sums = adding(self._unit, len(row)), adding(self.true, size), adding(self._class, size)

    def counted(self, shares: Floats, times: Floats) -> Floats:
        """Each label is shared out by the candidates' `shares`, and its unit counts `times` (unit, draw)."""
        return self._rates(self._said.T @ (shares[self._entry] * times[self._unit]))

    def _rates(self, counts: Floats) -> Floats:
        return np.asarray(counts / np.maximum(self._sums[1] @ counts, 1e-30)[self.true])

    def fit_each(
        self, times: Floats, prior: Floats, rates: Floats, pseudo: Floats, spare: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """EM for every draw at once, from these `rates`. Returns the new ones, and the candidates' shares.

        `pseudo` is added to the counts. The candidates' `prior` is fixed, unless `spare` gives the pseudo-tasks
        (class, 1) with which to learn it.
        """
        (by_unit, _, by_class), weight = self._sums, times.astype(np.float32)[self._unit]
        prior = shares = prior[self._entry]
        rates, n_rows = np.broadcast_to(rates, (len(rates), times.shape[1])), len(set(self.true)) * times.shape[1]

        def step(_number: int) -> float:
            nonlocal prior, rates, shares
            if self._lone:
                shares = self._said @ (rates + 1e-12) * prior
            else:
                shares = np.exp(np.minimum(self._against @ np.log(rates + 1e-20), 60)) * prior
            shares /= (by_unit @ shares)[self._unit]
            before, rates = rates, self._rates(self._said.T @ (tasks := shares * weight) + pseudo)
            prior = prior if spare is None else (by_class @ tasks + spare)[self._class]
            return float(np.abs(rates - before).sum() / n_rows)

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            _ITERATIONS.run(step)
        return rates, shares


class Reference:
    """The experts' consensus and error rates under any weights on the tasks."""

    def __init__(self, experts: Labels) -> None:
        patterns, classes = Patterns.of(experts), Classes.of(experts.classes)
        votes, times = patterns.votes, patterns.times[:, None].astype(np.float32)
        named = votes.toarray() * ~classes.is_group
        if (vague := np.flatnonzero(~named.any(axis=1))).size:
            named[vague] = votes[vague] @ (classes.holds & ~classes.is_group)
        # With one label a task the plain rates are the identity, so unchecked experts are taken at their word.
        shares = normalise(named)
        prevalence, plain = normalise(patterns.times @ shares), normalise((votes.T @ (shares * times)).T + 1e-12)
        likely = softmax(votes @ np.log(plain.T) + np.log(prevalence + 1e-300))
        self.truth = truth = Truth.of(patterns.of_task, likely, shares > 0)
        self.confusions = Confusions(votes, np.arange(len(times)), truth)
        self.rates = plain[self.confusions.true, self.confusions.given, None].astype(np.float32)
        self._prevalence = prevalence[:, None].astype(np.float32)
        self._pseudo = EXPERT_PSEUDO_LABELS * self.rates, PREVALENCE_PSEUDO_TASKS * self._prevalence
        self.rates, self.truth = self.fit(ones := np.ones((len(truth.row), 1), np.float32))
        self._prevalence = self.truth.tasks(ones) + self._pseudo[1]

    def fit(self, weights: Floats) -> tuple[Floats, Truth]:
        """For each column of `weights` (task, draw), starting from the estimate."""
        times, prior = adding(self.truth.row) @ weights, self._prevalence[self.truth.true]
        rates, shares = self.confusions.fit_each(times, prior, self.rates, *self._pseudo)
        return rates, replace(self.truth, shares=shares)


def adding(codes: Ints, size: int | None = None) -> Sparse:
    """(code, place) The matrix that adds up the rows which have the same code."""
    shape = codes.max() + 1 if size is None else size, len(codes)
    return csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))), shape)


def given_by_experts(crowd: Labels, experts: Labels) -> Bools:
    """(label,) The crowd's labels that are the experts' own, where it holds practically all of those beside others.

    Workers who are known only by their place can match by chance, so a few matches show nothing.
    """
    own = np.isin(crowd.fingerprints(), experts.fingerprints())
    others = np.count_nonzero(crowd.per_worker) > np.count_nonzero(experts.per_worker)
    return own & (others and np.count_nonzero(own) >= max(0.99 * len(experts), FEWEST_GOLD))


def consensus_as_gold(experts: Labels, tree: Classes) -> ClassShares:
    """With its doubt kept. A label that names a group of the `tree` is left out, since gold must name a class."""
    is_group = np.append(tree.is_group, False)[tree.find(experts.classes, loosely=True)]
    experts = experts.take(~is_group[experts.label]).with_classes(experts.classes.take(~is_group))
    if not len(experts):
        raise InputError("The reference has no labels.")
    experts = one_per_row(experts).compact()
    needed = 24.0 * len(experts.classes) * (3 * len(experts.classes) + len(experts.tasks))
    require_bytes(needed, "The reference's consensus", "Run aggregate on it, and give the result as --gold.")
    truth = Reference(experts).truth
    gold = ClassShares.from_matrix(experts.tasks, truth.matrix()[truth.row], experts.classes)
    return replace(gold, is_renamed=bool(experts.renamed))


def with_crowd_heard(fit: Fit, problem: Problem) -> Fit:
    """Experts can err, so on their own tasks their consensus is only a prior, which the crowd's labels then move."""
    if not fit.traits.uses_features:
        return fit
    heard = fit.predict(replace(problem, gold=Known.of(None, problem.labels), priors=problem.gold))
    return replace(fit, consensus=fit.consensus.with_rows(problem.gold.tasks, heard.take(problem.gold.tasks)))
