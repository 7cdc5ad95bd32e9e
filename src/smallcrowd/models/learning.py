"""A fit from end to end, for any model: weigh the labels, list the candidates, run EM, and give the consensus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Ids, InputError, Ints, normalise, spread, sums
from smallcrowd.models.calibration import kernels as calibrating
from smallcrowd.models.calibration.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import posterior
from smallcrowd.models.engine.anchor import Anchor
from smallcrowd.models.engine.candidates import Candidates
from smallcrowd.models.engine.copies import find_copies
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.groups import HiddenLabels, check_known, coarsening
from smallcrowd.models.engine.listing import FEW_CLASSES, FROM_PRIOR, Listing, list_length
from smallcrowd.models.engine.passes import Passes
from smallcrowd.models.engine.posterior import Likelihood
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Partitions, Problem
from smallcrowd.models.evidence.evidence import Evidence
from smallcrowd.models.evidence.kernels import Hidden
from smallcrowd.models.evidence.scorer import Scorer
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.tilted.rates import usual_rates

ANCHOR = 0.1
"""The part that the votes keep in what is counted, however many labels there are."""
PILOT = 400.0
"""Data of this size holds too little to overrule the vote. So many labels bring the votes' part halfway down from
all, and so many pseudo-tasks hold the prevalence to theirs."""
PULL = 0.35
"""The chance that a worker follows the lure of a misleading task. With few labels a task, it cannot be told from the
share of such tasks, which is learned."""
PLAIN_TASKS = 30.0
"""Pseudo-tasks that mislead nobody. Without them, a small crowd's agreement can pass for shared mistakes."""


class Learning:
    """Made by fitting. `classes` are those of the labels, with any order that the model gives them."""

    _emission: Any = None
    _likelihood: Likelihood | None = None
    _order: Ints | None = None
    """The hidden class that is to bear each name after the next pass."""

    def __init__(self, partitions: Partitions, traits: Traits, classes: Classes) -> None:
        whole, self._traits, self._classes = partitions.whole, traits, classes
        if traits.needs_gold and not len(whole.gold.tasks):
            raise InputError(f"The model {traits.name} learns from gold alone. Give --gold FILE, or use the default.")
        traits.check(taxonomy=bool(classes.parents))
        if classes.parents:
            check_known(whole)
        self._given = given = np.sum(list(partitions.map(_given)), axis=0)
        if not given @ ~classes.is_group:
            raise InputError("Every label names a group, so no class can be learned. Leave out the lowest level.")
        (start, member), self._named = classes.members, whole.gold.named | whole.priors.named
        reached = sums(member, np.repeat(given, np.diff(start)), len(classes))
        # A class that nothing names must not become a home for the hard tasks.
        self._possible = (self._named | (reached > 0) | traits.needs_gold) & ~classes.is_group
        copies = find_copies(partitions) if traits.copies else None
        self._passes = passes = Passes(partitions, traits.footprint, copies, self._listing(partitions, reached))

        self._anchor = Anchor(ANCHOR + (1 - ANCHOR) / (1 + given.sum() / PILOT)) if traits.steady else None
        if self._anchor:
            self._held, self._luring = passes.count(self._anchor.held, self._anchor.votes), (0.25, PULL)
            self._statistics = passes.count(self._anchor.whole, self._anchor.votes)
        else:
            self._statistics, self._luring = passes.from_votes(_with_gold if traits.needs_gold else None), (0.0, 0.0)
        if traits.needs_gold:
            self._statistics = replace(self._statistics, tasks=whole.gold.values.sum(axis=0))
        self._hidden = HiddenLabels(self._statistics.counts, classes) if given @ classes.is_group else None
        self._convergence = traits.iterations.run(self._step, self._rename) if traits.iterations else None
        if traits.iterations is None:
            self._maximise()

        learned = self._counts, self._statistics.tasks, self._prior
        weighed = _weighed_against(traits, classes, *learned, self._luring)
        named = traits.name, traits.settings, traits.link, classes, whole.labels.workers
        calibration = Calibration.none(len(classes), traits.link)
        if traits.steady:
            wrong = 1 - (self._counts.right.sum() + 1) / (self._counts.by_kind.sum(dtype=float) + 2)
            calibration = Calibration.without_gold(self._prior.prevalence, self._luring[0], float(wrong))
        self.scorer = Scorer(Evidence(*named, *learned, *weighed, self._emission, usual_rates, copies), calibration)

    def _listing(self, partitions: Partitions, reached: Floats) -> Listing | None:
        """None where every class is a candidate. Short lists hold only what is named, unless few classes ever are."""
        classes, size, whole = self._classes, (reached + 1) * self._possible, partitions.whole
        length = list_length(classes, size)
        if not self._traits.many_classes or len(classes) <= max(FEW_CLASSES, length):
            return None
        if length >= np.count_nonzero(size):
            return Listing.of(classes, size, int(np.count_nonzero(size)))
        named = partitions.per_task.max() + FROM_PRIOR * bool(len(whole.priors.tasks)) + whole.gold.top(length).shape[1]
        return Listing.of(classes, size, length if classes.parents else min(length, int(named)), filled=False)

    def _step(self, number: int) -> float:
        """One iteration of EM, of which the first starts from the votes. Returns how far the fit moved."""
        moved, (misleading, pull), hidden = np.inf if number == 1 else self._expect(), self._luring, self._hidden
        if pull and self._statistics.surprise.any():
            self._luring = _next_share(misleading, *self._statistics.surprise), pull
        self._maximise()
        rate, lure = self._emission.of_rows(), self._emission.lures() if pull else None
        if hidden is not None:
            rate, lure = hidden.rate(rate), None if lure is None else hidden.summed(lure)
        kinds = _kinds(self._statistics.tasks, self._counts)
        self._likelihood = Likelihood(rate, self._prior, kinds, lure, self._luring)
        # The counts hardly feel the share of misleading tasks, but the probabilities do.
        return max(moved, abs(self._luring[0] - misleading) / 100)

    def _expect(self) -> float:
        """Returns how far the expected counts moved, where that can end the fit."""
        passes, before = self._passes, self._statistics.counts
        now = passes.count(self._anchor and self._anchor.free, posterior.expect, self._likelihood, passes.buffer)
        order, self._order, self._likelihood = self._order, None, None  # Its rates need not stay in memory.
        if self._anchor:
            np.add(now.counts.by_kind, self._held.counts.by_kind, out=now.counts.by_kind)
        self._statistics = now if order is None else now.reordered(order)
        may_end = order is None and self._traits.iterations and self._traits.iterations.tol
        return passes.distance(before, now.counts) if may_end else np.inf

    def _maximise(self) -> None:
        traits, statistics = self._traits, self._statistics
        self._counts = statistics.counts if self._hidden is None else self._hidden.counts(statistics.counts)
        self._emission = traits.learn and traits.learn(self._counts, self._classes, self._emission)
        tasks = _by_class(statistics.tasks, self._counts) + (PILOT * normalise(self._held.tasks) if self._anchor else 0)
        self._prior = Prior(_prevalence(traits, tasks, self._counts, self._possible), statistics.features)

    def _rename(self) -> bool:
        self._order = None if self._anchor else natural_names(self._counts.pooled, self._named | ~self._possible)
        if self._order is not None:
            self._emission = None
        return self._order is not None

    def fit(self, refit: Callable[[Problem], Fit]) -> Fit:
        traits, classes, partitions = self._traits, self._classes, self._passes.partitions
        prevalence, tasks = self._prior.prevalence, _by_class(self._statistics.tasks, self._counts)
        if traits.needs_gold:
            prevalence = normalise((tasks + 1) * self._possible)
        elif traits.many_classes:  # The pseudo-tasks of a prior would swamp a long tail of classes.
            prevalence = normalise(tasks)
        consensus, whole = replace(self._consensus(), classes=classes), partitions.whole
        learned = self.scorer, whole.groups, partitions.per_worker, prevalence, consensus, self._convergence
        fit = Fit(traits, *learned, refit, coarsening(classes, self._given) if classes.parents else None)
        return replace(fit, consensus=fit.predict(whole)) if traits.needs_gold else fit

    def _consensus(self) -> Consensus:
        """The last pass. Without iterations, it gives the votes."""
        passes, prevalence, counts, leave_out = self._passes, self._prior.prevalence, self._counts, None
        if self._likelihood is None:
            return passes.partitions.consensus(_votes, prevalence)
        if self._anchor:
            n_labels = sums(counts.worker, counts.expected.sum(axis=1), counts.n_workers)
            accuracy, influence = counts.right / np.maximum(n_labels, 1e-9), self._emission.workers.influence
            leave_out = partial(self._anchor.leave_out, accuracy=accuracy, influence=influence)
        scale = None if self.scorer.calibration.is_none else self.scorer.scale
        return passes.partitions.consensus(_consensus, self._likelihood, passes.buffer, leave_out, scale, prevalence)


def relearned(traits: Traits, old: Evidence, workers: Ids, counts: Counts, tasks: Floats) -> Evidence:
    """What a model learns from these counts of labels, and of tasks (state,). All else is as in the `old` evidence."""
    classes, by_class = old.classes, _by_class(tasks, counts)
    emission = traits.learn(counts, classes, None) if traits.learn else None
    possible = ((old.prior.prevalence > 0) | (by_class > 0) | traits.needs_gold) & ~classes.is_group
    prior = replace(old.prior, prevalence=_prevalence(traits, by_class, counts, possible))
    copies = old.copies and old.copies.with_more(len(workers))
    luring = (old.hidden.misleading, old.hidden.pull) if traits.steady else (0.0, 0.0)
    weighed = _weighed_against(traits, classes, counts, tasks, prior, luring)
    named = old.model, old.settings, traits.link, classes, workers
    return Evidence(*named, counts, tasks, prior, *weighed, emission, usual_rates, copies)


def _weighed_against(
    traits: Traits, classes: Classes, counts: Counts, tasks: Floats, prior: Prior, luring: tuple[float, float]
) -> tuple[Listing, Hidden]:
    """For new tasks."""
    width = list_length(classes, prior.prevalence) if traits.many_classes else len(classes)
    by_slot = prior.by_slot.copy()
    if traits.link == "odds":
        by_slot[0] /= np.maximum(1 - by_slot[0], 1e-9)
    return Listing.of(classes, prior.prevalence, width), Hidden(by_slot, np.log(_kinds(tasks, counts)), *luring)


def _by_class(tasks: Floats, counts: Counts) -> Floats:
    return np.asarray(tasks.reshape(-1, counts.n_classes).sum(axis=0))


def _kinds(tasks: Floats, counts: Counts) -> Floats:
    return normalise(tasks.reshape(-1, counts.n_classes).sum(axis=1) + 1e-300)


def _prevalence(traits: Traits, tasks: Floats, counts: Counts, possible: Bools) -> Floats:
    return sums(np.flatnonzero(possible), traits.prevalence(tasks[possible], counts), len(tasks))


def _given(problem: Problem) -> Floats:
    return sums(problem.layout.cell_label, problem.layout.cell_size, len(problem.labels.classes))


def _with_gold(tasks: Candidates) -> Floats:
    return (tasks.problem.gold.row >= 0).astype(np.float32)


def _next_share(share: float, slope: float, curve: float) -> float:
    """A Newton step for the share of misleading tasks, with one such pseudo-task and some plain ones. EM creeps."""
    slope, curve = slope + 1 - share - PLAIN_TASKS * share, curve + (1 - share) ** 2 + PLAIN_TASKS * share**2
    step = share * (1 - share) * slope / curve
    return float(share + np.clip(step, -share / 2, (1 - share) / 2))


def _votes(tasks: Candidates, prevalence: Floats) -> Consensus:
    shares, blank = posterior.from_votes(tasks).shares, np.flatnonzero(tasks.n_votes == 0)
    blank = blank[tasks.problem.gold.row[blank] < 0]
    shares[blank] = Prior(prevalence).of(replace(tasks.problem, features=()), blank, tasks.of(blank), np.zeros(0))
    return Consensus.of(tasks.problem.labels, shares, tasks.listed, prevalence)


def _consensus(
    tasks: Candidates,
    likelihood: Likelihood,
    out: Floats | None,
    leave_out: Callable[[Candidates, Floats], None] | None,
    scale: calibrating.Scale | None,
    prevalence: Floats,
) -> Consensus:
    labels, shares = tasks.problem.labels, posterior.by_slot(posterior.expect(tasks, likelihood, out).shares, tasks)
    if leave_out is not None:
        leave_out(tasks, shares)

    def calibrate(first: int, last: int) -> None:
        """The model's own calibration weighs the likelihood and the prior alike, so the posterior serves for both."""
        rows, listed = slice(first, last), np.ascontiguousarray(tasks.of(slice(first, last)))
        possible = np.append(prevalence > 0, False)[listed] | (shares[rows] > 0)
        logs = np.where(possible, np.log(np.maximum(shares[rows], 1e-30)), np.float32(calibrating.IMPOSSIBLE * 2))
        features = np.stack([logs, np.zeros_like(logs), tasks.votes(first, last, False)], axis=1, dtype=float)
        assert scale is not None
        # A class that nothing names takes no share of what is kept back, so it is passed as padding.
        listed = np.where(possible, listed, np.int32(-1))
        shares[rows] = calibrating.calibrate(features, listed, labels.per_task[rows], scale)[3]

    if scale is not None:
        spread(calibrate, tasks.layout.task_chunks)
        shares[tasks.problem.gold.tasks] = tasks.gold[1]
    return Consensus.of(labels, shares, tasks.listed, prevalence)


def natural_names(pooled: Floats, named: Bools) -> Ints | None:
    """Guards against label switching: the hidden class that should bear each name, or None if all is well.

    Swapping two hidden classes leaves the likelihood unchanged, so take the naming under which most labels are right.
    Gold or a classifier's prior fixes the meaning of the classes that it names.
    """
    free = np.flatnonzero(~named)
    agreement = pooled[np.ix_(free, free)]
    if len(free) < 2 or any((agreement.max(axis=axis) <= np.diag(agreement)).all() for axis in (0, 1)):
        return None
    from scipy.optimize import linear_sum_assignment

    hidden, name = linear_sum_assignment(agreement, maximize=True)
    if agreement[hidden, name].sum() < np.trace(agreement) + 1:
        return None
    order = np.arange(len(pooled))
    order[free[name]] = free[hidden]
    return order
