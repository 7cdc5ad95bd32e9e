"""Fitting the vote and the default model over short lists, which lie on this machine or in parts on a cluster."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.ids import Ids
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.hierarchical import allowances
from smallcrowd.models.hierarchical.model import RECOGNITION_POOLING, SWEEPS
from smallcrowd.models.hierarchical.sparse import kernels
from smallcrowd.models.hierarchical.sparse.counts import Sparse, SparseCounts
from smallcrowd.models.hierarchical.sparse.lists import Expecting, Lists
from smallcrowd.models.hierarchical.sparse.rates import Rates
from smallcrowd.simulation.many_classes import Mistakes, SparseCrowd

Result = TypeVar("Result")

_NARROW_AFTER, _DAMP_AFTER = 2, 4
"""Iterations."""


class Parts(Protocol):
    """Calls `function(lists, *arguments)` on the `Lists` of each part, as a cluster's `Held` does."""

    def stream(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]: ...

    def change(self, function: Callable[..., Result], *arguments: Any) -> list[Result]: ...


@dataclass(frozen=True, eq=False)
class OnePart:
    lists: Lists

    def stream(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        yield function(self.lists, *arguments)

    def change(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [function(self.lists, *arguments)]


@dataclass(frozen=True, eq=False)
class SparseFit:
    rates: Rates
    pooled: Sparse
    """(true class, given label) The crowd's expected counts."""
    features: Mapping[str, Ids]
    """Each task feature's values."""
    power: Floats | None = None
    """The tempering of the default model, and None for a vote."""
    kept_back: float = 0.0

    @property
    def prevalence(self) -> Floats:
        """Without the pseudo-task per class that the prior has, which would swamp a long list of declared classes."""
        return normalise(self.rates.counts.tasks[:-1])

    def expecting(self, **settings: Any) -> Expecting:
        counts = self.rates.counts
        features = {name: (values, counts.features[name]) for name, values in self.features.items()}
        return Expecting(self.rates.tables, counts.tasks[:-1], features, **settings)

    def predict(self, problem: Problem, worker_codes: Ints) -> Consensus:
        lists = Lists(problem)
        if self.power is None:
            lists.shortlist()
        else:
            lists.shortlist((self.rates.tables.alike, self.rates.tables.alike_share))
            lists.expect(self.expecting(), worker_codes)
            lists.temper(self.power)
            lists.keep_back(self.kept_back)
        return lists.consensus(self.rates.prevalence)


def fit_votes(parts: Parts, whole: Problem) -> SparseFit:
    parts.change(Lists.shortlist)
    return _at_first(parts, whole)


def _at_first(parts: Parts, whole: Problem) -> SparseFit:
    counts, gold = _count(parts), whole.gold
    vouched = np.bincount(gold.label[gold.tasks], minlength=counts.n_classes)
    rates = Rates.at_first(counts, whole.group, whole.n_groups, RECOGNITION_POOLING / (RECOGNITION_POOLING + vouched))
    return SparseFit(rates, counts.pooled, {feature.name: feature.values for feature in whole.features})


def fit_hierarchy(parts: Parts, whole: Problem, per_task: Ints, iterations: Iterations) -> tuple[SparseFit, int, bool]:
    """Returns the fit, the number of iterations and whether it settled, and leaves the consensus in the parts."""
    parts.change(Lists.begin)
    fit = _at_first(parts, whole)
    fit = replace(fit, rates=fit.rates.improved(SWEEPS))
    parts.change(Lists.begin, (fit.rates.tables.alike, fit.rates.tables.alike_share))
    anchor = allowances.anchor(int(per_task.sum()))

    def step(number: int) -> float:
        nonlocal fit
        # Tasks that are scored by each other's counts can swap beliefs for ever, unless steps are damped.
        how = fit.expecting(leave_out=True, anchor=anchor, inertia=0.3 * (number > _DAMP_AFTER), fading=True)
        moved, slope, curve = np.sum(parts.change(Lists.expect, how), axis=0)
        before = fit.rates.misleading
        misleading = before + 0.7 * (allowances.next_misleading(before, slope, curve) - before)
        rates = replace(fit.rates, counts=_count(parts), misleading=misleading)
        del how
        fit = replace(fit, rates=rates)  # Lets the former tables go before the next are made.
        fit = replace(fit, rates=rates.improved(1))
        if number == _NARROW_AFTER:
            parts.change(Lists.narrow)
        return float(moved / np.count_nonzero(per_task))

    n_iter, converged = iterations.run(step)
    power = allowances.powers(fit.rates.misleading, fit.rates.counts.n_classes)
    parts.change(Lists.finish, fit.expecting(leave_out=True), power)
    pooled = _count(parts, plain=True).pooled
    n_checked = int(per_task.sum(where=whole.gold.checks(per_task)))
    kept_back = allowances.unseen_error(float(pooled.diagonal().sum() / pooled.sum()), n_checked)
    parts.change(Lists.keep_back, kept_back)
    return replace(fit, pooled=pooled, power=power, kept_back=kept_back), n_iter, converged


def _count(parts: Parts, plain: bool = False) -> SparseCounts:
    return SparseCounts.added(list(parts.stream(Lists.count, plain)))


def fitted_crowd(fit: SparseFit, classes: Ids, workers: Ids, activity: Ints) -> SparseCrowd:
    """Workers keep their skill. Their habits and own confusions are left out."""
    tables, start = fit.rates.tables, fit.rates.tables.crowd_start[:-1]
    right, wrong, _, guess = tables.of_class.T[:4]
    share = tables.of_confusion[:, kernels.LIKELY] / np.repeat(wrong, np.diff(start))
    mistakes, edge = Mistakes(start, tables.crowd_given, share, guess), np.exp(fit.rates.skill)
    lure = (0.0, 0.0) if fit.power is None else (tables.misleading, tables.pull)
    return SparseCrowd.of((classes, workers), fit.prevalence, activity, right / wrong, edge, mistakes, *lure)
