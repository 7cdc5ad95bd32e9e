"""Fitting the vote and the default model over short lists, which lie on this machine or in parts on a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError, count
from smallcrowd.data.ids import Ids
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import Estimates, Stored
from smallcrowd.models.hierarchical import allowances
from smallcrowd.models.hierarchical.allowances import RECOGNITION_POOLING, SWEEPS
from smallcrowd.models.hierarchical.sparse import kernels
from smallcrowd.models.hierarchical.sparse.counts import Sparse, SparseCounts
from smallcrowd.models.hierarchical.sparse.lists import Expecting, Lists
from smallcrowd.models.hierarchical.sparse.rates import Rates
from smallcrowd.simulation.many_classes import Mistakes, SparseCrowd

_NARROW_AFTER, _DAMP_AFTER = 2, 4
"""Iterations."""


@dataclass(frozen=True, eq=False)
class SparseFit(Estimates):
    rates: Rates
    pooled: Sparse
    """(true class, given label) The crowd's expected counts."""
    features: Mapping[str, Ids]
    """Each task feature's values."""
    power: Floats | None = None
    """The tempering of the default model, and None for a vote."""
    kept_back: float = 0.0

    @property
    def prevalence(self) -> Floats:  # type: ignore[override]
        """Without the pseudo-task per class that the prior has, which would swamp a long list of declared classes."""
        return normalise(self.rates.counts.tasks[:-1])

    def attributes(self) -> dict[str, Any]:
        own = {"misleading_": self.rates.misleading, "parameters_": {"skill": self.rates.skill}}
        return super().attributes() | ({} if self.power is None else own)

    def confusion(self) -> Floats:
        n_classes = self._require_square()
        table = self.pooled[:n_classes].toarray().astype(float)
        table += 1e-9 / n_classes
        table[np.diag_indices_from(table)] += 1e-9
        return normalise(table)

    def sparse_confusion(self) -> Sparse:
        pooled = self.pooled[: self.rates.counts.n_classes]
        return csr_array(pooled.multiply(1 / np.maximum(pooled.sum(axis=1), 1e-9)[:, None]))

    def matrices(self, worker: Ints) -> Floats:
        each = np.arange(self._require_square(), dtype=np.int32)[None]
        return normalise(
            np.stack([kernels.rates_among(self.rates.tables, code, each, each) for code in worker.tolist()])
        )

    def _require_square(self) -> int:
        n_classes = self.rates.counts.n_classes
        what = f"A full confusion matrix of {count(n_classes, 'class', 'classes')}"
        require_bytes(24.0 * n_classes**2, what, "smallcrowd workers names the commonest mistakes.")
        return n_classes

    def calibration(self, depth: int) -> Calibration | None:
        return None if self.power is None else allowances.calibration(self.power, self.kept_back, kernels.SLOTS, depth)

    def stored(self) -> Stored:
        arrays = {f"sparse.{name}": np.asarray(array) for name, array in self.rates.arrays().items()}
        return Stored("v1-short-list", arrays, {"misleading": self.rates.misleading, "n_groups": len(self.rates.level)})

    def crowd(self, classes: Ids, workers: Ids, activity: Ints) -> SparseCrowd:
        """Workers keep their skill. Their habits and own confusions are left out."""
        tables, start = self.rates.tables, self.rates.tables.crowd_start[:-1]
        right, wrong, _, guess = tables.of_class.T[:4]
        share = tables.of_confusion[:, kernels.LIKELY] / np.repeat(wrong, np.diff(start))
        mistakes, edge = Mistakes(start, tables.crowd_given, share, guess), np.exp(self.rates.skill)
        lure = (0.0, 0.0) if self.power is None else (tables.misleading, tables.pull)
        return SparseCrowd.of((classes, workers), self.prevalence, activity, right / wrong, edge, mistakes, *lure)

    def expecting(self, **settings: Any) -> Expecting:
        counts = self.rates.counts
        features = {name: (values, counts.features[name]) for name, values in self.features.items()}
        return Expecting(self.rates.tables, counts.tasks[:-1], features, **settings)

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        if problem.labels.weight is not None:
            raise InputError("A fit over short lists cannot take counts of votes.")
        lists = Lists(problem)
        if self.power is None:
            lists.shortlist()
        else:
            lists.shortlist((self.rates.tables.alike, self.rates.tables.alike_share))
            lists.expect(self.expecting(), worker)
            lists.temper(self.power)
            lists.keep_back(self.kept_back)
        return lists.consensus(self.rates.prevalence)


def fit_votes(parts: Partitions) -> SparseFit:
    parts.change(Lists.shortlist)
    return _at_first(parts)


def _at_first(parts: Partitions) -> SparseFit:
    counts, whole, gold = _count(parts), parts.whole, parts.whole.gold
    vouched = np.bincount(gold.label[gold.tasks], minlength=counts.n_classes)
    rates = Rates.at_first(counts, whole.group, whole.n_groups, RECOGNITION_POOLING / (RECOGNITION_POOLING + vouched))
    return SparseFit(rates, counts.pooled, {feature.name: feature.values for feature in whole.features})


def fit_hierarchy(parts: Partitions, iterations: Iterations) -> tuple[SparseFit, Convergence]:
    """Leaves the consensus in the parts."""
    whole, per_task = parts.whole, parts.per_task
    parts.change(Lists.begin)
    fit = _at_first(parts)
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

    convergence = iterations.run(step)
    power = allowances.powers(fit.rates.misleading, fit.rates.counts.n_classes)
    parts.change(Lists.finish, fit.expecting(leave_out=True), power)
    pooled = _count(parts, plain=True).pooled
    n_checked = int(per_task.sum(where=whole.gold.checks(per_task)))
    kept_back = allowances.unseen_error(float(pooled.diagonal().sum() / pooled.sum()), n_checked)
    parts.change(Lists.keep_back, kept_back)
    return replace(fit, pooled=pooled, power=power, kept_back=kept_back), convergence


def _count(parts: Partitions, plain: bool = False) -> SparseCounts:
    return SparseCounts.added(list(parts.map(Lists.count, plain)))


def plain_consensus(lists: Lists) -> Consensus:
    return Consensus.of(lists.problem.labels, lists.plain, lists.listed)
