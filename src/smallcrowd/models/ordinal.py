"""Classes in order, where near mistakes are likelier than far ones (Cerquides et al. 2021, section 6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise, softmax
from smallcrowd.data.classes import Classes
from smallcrowd.data.codes import sums
from smallcrowd.data.errors import InputError, some, suggest
from smallcrowd.data.ids import as_text
from smallcrowd.data.labels import Labels
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration import Calibration, correlated_power
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.em import MAX_ITER, Model, ModelEstimates
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.partitions import LocalPartitions, Partitions
from smallcrowd.models.engine.passes import Statistics
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit
from smallcrowd.models.hierarchical.rates import CROWD_DISCOUNT, MOST_PER_ROW

MOST_CLASSES = 25
WORKER_SPREAD, HABIT_SPREAD = (0.5, 0.7, 0.3, 0.5), 0.5
"""Prior standard deviations of a worker's weights: on being exact, distance, its square and lean; and on each label."""
CROWD_SPREAD, CELL_SPREAD = 2.0, 0.15
"""The same for the crowd's weights, and for the departure of one confusion from them."""
OWN_POOLING = 100.0
"""Pseudo-labels that hold a worker's own row to the formula."""
MOST_GROWTH = 1.5
"""A class's prevalence is at most this many times its share of the labels, so that it cannot absorb hard tasks."""
_FIRST_STEPS, _BLOCK = 8, 1 << 22


class Ordinal(Model):
    """For classes in order. A worker is more or less precise, and leans up or down the scale.

    Results gain `position`, the expected place on the scale: in the classes' own units if they are numbers, and else
    counted from 0.

    Args:
        classes: from the lowest to the highest. They can be left out if they are numbers, or were given in reading.
        off_scale: a class, or several, that has no place in the order.
    """

    name = "ordinal"
    _renames = False

    def __init__(
        self, *, classes: Sequence[Any] | None = None, off_scale: Any = (), max_iter: int = MAX_ITER, tol: float = 1e-4
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)
        self.off_scale = off_scale

    def estimate(self, counts: Counts) -> Parameters:
        """One step of Newton's method at each level: the crowd, its groups, and their workers."""
        n_classes, terms = counts.n_classes, _terms(self._scale().ranks())
        cells = np.dstack([terms, np.eye(n_classes**2).reshape(n_classes, n_classes, -1)])
        spread = np.append(WORKER_SPREAD, np.full(n_classes, HABIT_SPREAD))
        wide = np.append(np.full(len(spread), CROWD_SPREAD), np.full(n_classes**2, CELL_SPREAD))
        require_bytes(50.0 * counts.n_workers * n_classes**2, "The ordinal model", "Leave out --ordinal.")
        own = np.zeros((counts.n_workers, n_classes, n_classes))
        own[counts.worker, :, counts.label] = counts.expected
        grouped = np.zeros((counts.n_groups, n_classes, n_classes))
        weight = CROWD_DISCOUNT * MOST_PER_ROW / np.maximum(counts.seen, MOST_PER_ROW)
        np.add.at(grouped, counts.group, own * weight[..., None])

        shapes = {"crowd": (1, len(wide)), "group": (len(grouped), len(wide)), "worker": (len(own), len(spread))}
        start: Parameters = {name: np.zeros(shape) for name, shape in shapes.items()}
        n_steps = _FIRST_STEPS
        if counts.previous is not None and len(counts.previous["worker"]) == len(own):
            start, n_steps = counts.previous, 1
        crowd, group, worker = (start[name] for name in shapes)
        for _ in range(n_steps):
            crowd = _improved(crowd, np.zeros_like(grouped[:1]), cells, grouped.sum(axis=0, keepdims=True), wide)
            usual = np.repeat(_logits(crowd, cells), len(grouped), axis=0)
            if len(grouped) > 1:
                group = _improved(group, usual, cells, grouped, wide)
                usual += _logits(group, cells)
            worker = _improved(worker, usual[counts.group], terms, own, spread)
        formula = softmax(usual[counts.group] + _logits(worker, terms))
        return {"crowd": crowd, "group": group, "worker": worker, "confusion": normalise(own + OWN_POOLING * formula)}

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        return np.asarray(parameters["confusion"][worker, :, label])

    def prior(self, tasks: Floats) -> Floats:
        return normalise(np.minimum(tasks, self._most_tasks) + 1)

    def _scale(self) -> Classes:
        classes, given = self._classes, self.off_scale
        names = list(map(as_text, given if isinstance(given, list | tuple | set) else [given]))
        for name in names:
            if classes.code_of(name, loosely=True) < 0:
                raise InputError(f"--off-scale names {name!r}, which is no class.{suggest(name, classes.text)}")
        off = {classes.code_of(name, loosely=True) for name in names}
        off |= set(np.flatnonzero(Classes.of(classes).is_group).tolist())
        scale = Classes.of(classes).scale or classes.text
        scale = [name for name in scale if classes.code_of(name, loosely=True) not in off]
        return check_scale(Classes(classes.values, scale, Classes.of(classes).parents))

    def _fit(self, partitions: Partitions) -> Fit:
        if not isinstance(partitions, LocalPartitions):
            raise InputError("--ordinal needs all labels in one process, so it cannot go with --scheduler.")
        problem, classes = partitions.whole, self._scale()
        _check_order(problem.labels, classes)
        # A task with one label and no gold would only confirm what is believed of its worker.
        checked = problem.gold.checks(problem.labels.per_task)
        fit = super()._fit(LocalPartitions(problem.only(checked)) if checked.any() else partitions)
        consensus = fit.estimates.predict(problem, np.arange(len(problem.labels.workers), dtype=np.int32))
        return self._result(partitions, fit.estimates, replace(consensus, classes=classes), fit.convergence)

    def _maximise(self, statistics: Statistics, named: Bools, previous: Parameters | None) -> ModelEstimates:
        counts = statistics.counts
        frequency = normalise(sums(counts.label, counts.times, counts.n_classes) + 1e-9)
        self._most_tasks = MOST_GROWTH * frequency * statistics.tasks.sum()
        return _Estimates(**vars(super()._maximise(statistics, named, previous)))


@dataclass(frozen=True, eq=False)
class _Estimates(ModelEstimates):
    def calibration(self, depth: int) -> Calibration:
        power, nothing = correlated_power(np.arange(depth + 1)), np.zeros(self.counts.n_classes)
        return Calibration(np.column_stack([power, power, 0 * power]), nothing, nothing)

    def posterior(self, problem: Problem) -> Consensus:
        return super().predict(problem, np.arange(len(problem.labels.workers), dtype=np.int32))

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        return _modest(super().predict(problem, worker), problem)


def _modest(consensus: Consensus, problem: Problem) -> Consensus:
    shares = normalise(consensus.shares ** correlated_power(consensus.n_labels)[:, None]).astype(np.float32)
    shares[problem.gold.tasks] = problem.gold.values
    return replace(consensus, shares=shares)


def check_scale(classes: Classes) -> Classes:
    if len(classes.scale) < 2 or len(classes) > MOST_CLASSES:
        raise InputError(
            f"A scale needs 2 classes or more, of up to {MOST_CLASSES} in all. There are {len(classes):,}, and these "
            f"are on the scale: {some(classes.scale) or 'none'}."
        )
    return classes


def _check_order(labels: Labels, classes: Classes) -> None:
    """Reading sorts numbers by their value, but words by the alphabet, which is no scale."""
    if labels.declared or Classes.of(labels.classes).scale:
        return
    try:
        in_order = bool((np.diff([float(name) for name in classes.scale]) > 0).all())
    except ValueError:
        in_order = False
    if not in_order:
        raise InputError(
            f"--ordinal needs --classes with {some(classes.text)} in order, from the lowest to the highest."
        )


def _terms(ranks: Ints) -> Floats:
    """(true class, given label, term) A mistake to or from a class off the scale counts as one of the mean distance."""
    size, on = len(ranks), ranks >= 0
    both, exact = on[:, None] & on, np.eye(size)
    # Steps are scaled as on a scale of five, so that the priors suit longer scales too.
    place = (ranks - ranks[on].mean()) * min(1, 4 / ranks.max())
    distance = np.abs(place[:, None] - place)
    away = np.where(both, distance, (1 - exact) * distance[both].mean())
    return np.dstack([exact, -away, both * -(distance**2) / 2, both * place, np.broadcast_to(exact, (size,) * 3)])


def _logits(weights: Floats, terms: Floats) -> Floats:
    """(owner, true class, given label)"""
    return np.tensordot(weights, terms, (1, 2))


def _improved(weights: Floats, offset: Floats, terms: Floats, counts: Floats, spread: Floats) -> Floats:
    """(owner, term) After a Newton step, of at most 1 in any term, on each owner's multinomial regression."""
    steps, flat, size = np.empty_like(weights), terms.reshape(-1, len(spread)), _BLOCK // terms.size + 1
    for rows in (slice(first, first + size) for first in range(0, len(weights), size)):
        rates = softmax(offset[rows] + _logits(weights[rows], terms))
        seen = counts[rows].sum(axis=2, keepdims=True)
        expected, mean = (seen * rates).reshape(len(rates), 1, -1), np.einsum("wkl,klf->wkf", rates, terms)
        slope = (counts[rows].reshape(expected.shape) - expected)[:, 0] @ flat - weights[rows] / spread**2
        curvature = (expected * flat.T) @ flat - (seen * mean).transpose(0, 2, 1) @ mean + np.diag(spread**-2.0)
        steps[rows] = np.linalg.solve(curvature, slope[..., None])[..., 0]
    return np.asarray(weights + steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True)))
