"""What is believed of the tasks of one partition: at first from the votes, and then by the E-step."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import spread
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.layout import cell_numbers
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem

_LEAVE_OUT_ROUNDS = 2
"""A task's own belief is left out of its features' counts. That changes the belief, so it is done this often."""


class TaskPartition:
    """A problem, arranged for many passes.

    Args:
        cells: the `cell_numbers` of all partitions, or None if this is the only one.
    """

    def __init__(self, problem: Problem, cells: Ints | None = None) -> None:
        self.problem, self._rows, layout = problem, None, problem.layout
        if cells is not None:
            self._rows = np.searchsorted(cells, cell_numbers(layout.cell_worker, layout.cell_label, layout.n_classes))

    def own(self, by_cell: Floats) -> Floats:
        """This partition's rows of a table over the cells of all."""
        return by_cell if self._rows is None else by_cell[self._rows]


class Belief(NamedTuple):
    shares: Floats
    """(task, state)"""
    tasks: Floats
    """(state,) The sum over the tasks that have labels."""

    @classmethod
    def of(cls, problem: Problem, shares: Floats) -> "Belief":
        return cls(shares, kernels.scatter(np.sign(problem.labels.per_task), shares, 2)[1])


class Likelihood(NamedTuple):
    """All that an E-step needs."""

    emission: Floats
    """(cell, state) The probability of each cell's label."""
    prior: Prior | Floats
    """Or one that is fixed: (task, class), or a single row for all tasks."""
    kinds: Floats = np.ones(1)
    """The share of tasks of each hidden kind."""


def from_votes(partition: TaskPartition, n_kinds: int = 1, least: float = 0.0) -> Belief:
    """The vote shares, which tie each hidden class to its name.

    Several kinds start apart: kind 0 leans to tasks on which workers agree, the last to those with `least` agreement.
    """
    problem, kinds = partition.problem, None
    shares = problem.layout.vote_shares()
    if n_kinds > 1:
        closeness = np.exp(-8 * (shares.max(axis=1)[:, None] - np.linspace(1, np.float32(least), n_kinds)) ** 2)
        kinds = normalise(closeness).astype(np.float32)
    shares[problem.gold.tasks] = problem.gold.values
    return Belief.of(problem, shares if kinds is None else _by_state(kinds, shares))


def least_agreement(partition: TaskPartition) -> float:
    """The lowest share of a task's votes that its leading class has."""
    return float(partition.problem.layout.vote_shares().max(axis=1).min())


def expect(partition: TaskPartition, likelihood: Likelihood, out: Floats | None = None) -> Belief:
    """The E-step, written to `out` if that is given."""
    problem, (emission, prior, kinds) = partition.problem, likelihood
    emission = partition.own(emission)
    if not isinstance(prior, Prior):
        return _posterior(problem, emission, prior, kinds, out)
    belief = _posterior(problem, emission, prior.of(problem), kinds, out)
    for _ in range(_LEAVE_OUT_ROUNDS if prior.features else 0):
        without_own = prior.of(problem, by_class(belief.shares, problem))
        belief = _posterior(problem, emission, without_own, kinds, belief.shares)
    return belief


def by_class(shares: Floats, problem: Problem) -> Floats:
    """From (task, state) to (task, class)."""
    n_classes = len(problem.labels.classes)
    return shares if shares.shape[1] == n_classes else shares.reshape(len(shares), -1, n_classes).sum(axis=1)


def _posterior(problem: Problem, emission: Floats, prior: Floats, kinds: Floats, out: Floats | None) -> Belief:
    layout, gold = problem.layout, problem.gold
    start, cell = layout.task_start, layout.cell
    if layout.weight is not None:
        # A weight is a power, so each task's labels are first combined in logarithms, and then count as one label.
        logs = layout.add_up(np.log(np.maximum(emission, kernels.FLOOR), dtype=float))
        logs -= logs.max(axis=1, keepdims=True)
        emission, labelled = np.exp(logs, out=logs).astype(np.float32), problem.labels.per_task > 0
        start, cell = np.append(0, np.cumsum(labelled)), np.flatnonzero(labelled).astype(np.int32)
    prior = np.asarray(prior if len(kinds) == 1 else _by_state(kinds[None], prior), dtype=np.float32)
    out = np.empty((layout.n_tasks, emission.shape[1]), dtype=np.float32) if out is None else out
    sums = spread(kernels.expect, layout.task_chunks, start, cell, emission, prior, gold.row, gold.shares, out)
    return Belief(out, np.concatenate(sums).sum(axis=0))


def _by_state(kinds: Floats, classes: Floats) -> Floats:
    return (kinds[:, :, None] * classes[:, None]).reshape(len(classes), -1)
