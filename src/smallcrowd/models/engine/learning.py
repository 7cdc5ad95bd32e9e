"""A fit from end to end, for any model: weigh the labels, list the candidates, run EM, and give the consensus."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.codes import sums
from smallcrowd.data.compiled import spread
from smallcrowd.data.errors import InputError
from smallcrowd.models.calibration import kernels as calibrating
from smallcrowd.models.calibration.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import posterior
from smallcrowd.models.engine.anchor import Anchor
from smallcrowd.models.engine.candidates import Candidates
from smallcrowd.models.engine.copies import Copies, find_copies
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.groups import HiddenLabels
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.listing import FEW_CLASSES, FROM_PRIOR, Listing, list_length
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.passes import Passes, Statistics
from smallcrowd.models.engine.posterior import Likelihood
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem


class Emission(Protocol):
    """All that a model supplies: how likely each label is under each class, as learned from some counts."""

    def of_rows(self) -> Floats:
        """(row of the counts, state)"""

    def rates(self, cells: tuple[Ints, Ints] | None = None) -> Any:
        """As `Rates`, for at least these pairs of worker and label, or for all."""

    def parameters(self) -> dict[str, Any]: ...


class Steadying(NamedTuple):
    """For a model that holds to the votes, and allows for misleading tasks. Its emission has `lures` and `workers`."""

    anchor: float
    pilot: float
    pull: float
    plain_tasks: float


class Method(NamedTuple):
    """How a model is learned."""

    learn: Callable[[Counts, Classes, Emission | None], Emission]
    """The M-step, which may improve on the one before."""
    footprint: Footprint
    iterations: Iterations | None = None
    """Without any, it learns once from the votes."""
    prevalence: Callable[[Floats], Floats] = lambda tasks: normalise(tasks + 1)
    short_lists: bool = False
    copies: bool = False
    """Whether it learns the workers' skill, which copies would capture."""
    steadying: Steadying | None = None
    gold_only: bool = False


@dataclass(frozen=True, eq=False)
class Learned:
    counts: Counts
    """Of the labels that name a class, or are hidden by one that names a group."""
    tasks: Floats
    """(state,) The expected number."""
    prior: Prior
    emission: Callable[[], Emission]
    copies: Copies | None = None
    luring: tuple[float, float] = 0.0, 0.0
    """As in `Likelihood`."""

    @property
    def kinds(self) -> Floats:
        return normalise(self.tasks.reshape(self.counts.by_kind.shape[1], -1).sum(axis=1) + 1e-300)


class Learning:
    """Made by fitting. `classes` are those of the labels, with any order that the model gives them."""

    convergence: Convergence | None = None

    def __init__(self, partitions: Partitions, method: Method, classes: Classes) -> None:
        whole, self._method, self._classes = partitions.whole, method, classes
        self.given = np.sum(list(partitions.map(_given)), axis=0)
        """(label,) How often each was given."""
        if not self.given @ ~classes.is_group:
            raise InputError("Every label names a group, so no class can be learned. Leave out the lowest level.")
        self._named = whole.gold.named | whole.priors.named
        start, member = classes.members
        reached = sums(member, np.repeat(self.given, np.diff(start)), len(classes))
        # A class that nothing names must not become a home for the hard tasks.
        self._possible = (self._named | (reached > 0)) & ~classes.is_group
        copies, listing = find_copies(partitions) if method.copies else None, self._listing(partitions, reached)
        self._passes = passes = Passes(partitions, method.footprint, copies, listing)

        self._anchor, self._held = None, None
        self._pseudo_tasks: Floats = np.zeros(len(classes))
        if steadying := method.steadying:
            share = steadying.anchor + (1 - steadying.anchor) / (1 + self.given.sum() / steadying.pilot)
            self._anchor = Anchor(share)
            held = passes.count(self._anchor.held, self._anchor.votes)
            self._held, self._pseudo_tasks = held.counts.by_kind, steadying.pilot * normalise(held.tasks)
            start_from = [passes.count(self._anchor.whole, self._anchor.votes)]
        else:
            start_from = [passes.from_votes(_with_gold if method.gold_only else None)]
        self._hidden = HiddenLabels(start_from[0].counts, classes) if self.given @ classes.is_group else None
        self._emission: Emission | None = None
        self.learned = self._tallied(start_from[0], copies, (0.25, steadying.pull) if steadying else (0.0, 0.0))
        self._likelihood: Likelihood | None = None
        if method.iterations is not None:
            run = passes.run(start_from, self._expect, self._maximise, method.iterations, self._rename)
            self._likelihood, self.convergence = run

    def _listing(self, partitions: Partitions, reached: Floats) -> Listing | None:
        """None where every class is a candidate. Short lists hold only what is named, unless few classes ever are."""
        classes, size, whole = self._classes, (reached + 1) * self._possible, partitions.whole
        length = list_length(classes, size)
        if not self._method.short_lists or len(classes) <= max(FEW_CLASSES, length):
            return None
        if length >= np.count_nonzero(size):
            return Listing.of(classes, size, int(np.count_nonzero(size)))
        named = partitions.per_task.max() + FROM_PRIOR * bool(len(whole.priors.tasks)) + whole.gold.top(length).shape[1]
        return Listing.of(classes, size, length if classes.parents else min(length, int(named)), filled=False)

    def _tallied(self, statistics: Statistics, copies: Copies | None, luring: tuple[float, float]) -> Learned:
        counts = statistics.counts if self._hidden is None else self._hidden.counts(statistics.counts)
        by_class = statistics.tasks.reshape(-1, len(self._classes)).sum(axis=0)
        prevalence = self._method.prevalence(by_class[self._possible] + self._pseudo_tasks[self._possible])
        prior = Prior(sums(np.flatnonzero(self._possible), prevalence, len(by_class)), statistics.features)
        emission = partial(self._method.learn, counts, self._classes, None)
        return Learned(counts, statistics.tasks, prior, emission, copies, luring)

    def _expect(self, likelihood: Likelihood) -> Statistics:
        statistics = self._passes.expect(likelihood, self._anchor and self._anchor.free)
        if self._held is not None:
            np.add(statistics.counts.by_kind, self._held, out=statistics.counts.by_kind)
        return statistics

    def _maximise(self, statistics: Statistics) -> Likelihood:
        (misleading, pull), hidden = self.learned.luring, self._hidden
        if (steadying := self._method.steadying) and statistics.surprise.any():
            misleading = _next_share(misleading, steadying.plain_tasks, *statistics.surprise)
        learned = self._tallied(statistics, self.learned.copies, (misleading, pull))
        emission: Any = self._method.learn(learned.counts, self._classes, self._emission)
        self._emission, self.learned = emission, replace(learned, emission=partial(_same, emission))
        rate, lure = emission.of_rows(), emission.lures() if pull else None
        if hidden is not None:
            rate, lure = hidden.rate(rate), None if lure is None else hidden.summed(lure)
        return Likelihood(rate, learned.prior, learned.kinds, lure, learned.luring)

    def _rename(self) -> Ints | None:
        order = None if self._anchor else natural_names(self.learned.counts.pooled, self._named | ~self._possible)
        if order is not None:
            self._emission = None
        return order

    def consensus(self, calibration: Calibration) -> Consensus:
        """The last pass. Without iterations, it gives the votes."""
        passes, prevalence, leave_out = self._passes, self.learned.prior.prevalence, None
        if self._likelihood is None:
            return passes.partitions.consensus(_votes, prevalence)
        if self._anchor is not None:
            counts, emission = self.learned.counts, self.learned.emission()
            n_labels = sums(counts.worker, counts.expected.sum(axis=1), counts.n_workers)
            skill = counts.right / np.maximum(n_labels, 1e-9), vars(emission)["workers"].influence
            leave_out = partial(self._anchor.leave_out, accuracy=skill[0], influence=skill[1])
        scale = None if calibration.is_none else calibration.scale(calibrating.SHARES, prevalence)
        return passes.partitions.consensus(_consensus, self._likelihood, passes.buffer, leave_out, scale, prevalence)


def _same(emission: Emission) -> Emission:
    return emission


def _given(problem: Problem) -> Floats:
    return sums(problem.layout.cell_label, problem.layout.cell_size, len(problem.labels.classes))


def _with_gold(tasks: Candidates) -> Floats:
    return (tasks.problem.gold.row >= 0).astype(np.float32)


def _next_share(share: float, plain: float, slope: float, curve: float) -> float:
    """A Newton step for the share of misleading tasks, with one such pseudo-task and some `plain` ones. EM creeps."""
    step = share * (1 - share) * (slope + 1 - share - plain * share) / (curve + (1 - share) ** 2 + plain * share**2)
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
