"""What is believed of the tasks of one partition: at first from the votes, and then by the E-step."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, normalise, spread
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.candidates import Candidates
from smallcrowd.models.engine.likelihood import expect as expect_tasks
from smallcrowd.models.engine.prior import Prior

_LEAVE_OUT_ROUNDS = 2
"""A task's own belief is left out of its features' counts. That changes the belief, so it is done this often."""


class Belief(NamedTuple):
    shares: Floats
    """(task, state)"""
    added: Floats
    """(state,) The sum over the tasks that have labels."""
    surprise: Floats = np.zeros(2)
    """The sum, and the sum of squares, of each task's chance of being misleading less the share of such tasks."""

    @classmethod
    def of(cls, tasks: Candidates, shares: Floats) -> "Belief":
        return cls(shares, kernels.scatter(np.sign(tasks.problem.labels.per_task), shares, 2)[1])


class Likelihood(NamedTuple):
    """All that an E-step needs."""

    rate: Floats
    """(row of counts, state) The probability of each row's label."""
    prior: Prior
    kinds: Floats = np.ones(1)
    """The share of tasks of each hidden kind."""
    lure: Floats | None = None
    """As `rate`, the chance that the label is the lure of a misleading task."""
    luring: tuple[float, float] = 0.0, 0.0
    """The share of tasks that mislead, and the chance that a worker follows the lure."""


def from_votes(tasks: Candidates, n_kinds: int = 1, least: float = 0.0) -> Belief:
    """The vote shares, which tie each hidden class to its name. A task without labels is believed to be of no class.

    Several kinds start apart: kind 0 leans to tasks on which workers agree, the last to those with `least` agreement.
    """
    shares, kinds = np.empty((tasks.layout.n_tasks, tasks.listed.shape[1]), dtype=np.float32), None

    def fill(first: int, last: int) -> None:
        votes = tasks.votes(first, last)
        np.divide(votes, np.maximum(np.einsum("ts->t", votes), 1e-30)[:, None], out=shares[first:last])

    spread(fill, tasks.layout.task_chunks)
    if n_kinds > 1:
        closeness = np.exp(-8 * (shares.max(axis=1)[:, None] - np.linspace(1, np.float32(least), n_kinds)) ** 2)
        kinds = normalise(closeness).astype(np.float32)
    shares[tasks.problem.gold.tasks] = tasks.gold[1]
    return Belief.of(tasks, shares if kinds is None else _by_state(kinds, shares))


def least_agreement(tasks: Candidates) -> float:
    """The lowest share of a task's votes that its leading class has."""
    return float((tasks.votes().max(axis=1) / np.maximum(tasks.n_votes, 1e-30)).min())


def expect(tasks: Candidates, likelihood: Likelihood, out: Floats | None = None) -> Belief:
    """The E-step, written to `out` if that is given."""
    problem, layout, prior, kinds = tasks.problem, tasks.layout, likelihood.prior, likelihood.kinds
    rate, every = tasks.by_label(likelihood.rate), np.arange(layout.n_tasks * bool(problem.has_prior))
    tables = tasks.labels, rate, rate if likelihood.lure is None else tasks.by_label(likelihood.lure), likelihood.luring
    out = np.empty((layout.n_tasks, rate.shape[1]), dtype=np.float32) if out is None else out
    for number in range(1 + _LEAVE_OUT_ROUNDS * bool(prior.features)):
        own = by_slot(out, tasks) if number else None
        table = prior.of(problem, every, tasks.listed, tasks.stated, own)
        table = np.asarray(table if len(kinds) == 1 else _by_state(kinds[None], table), dtype=np.float32)
        added, surprise = np.sum(spread(expect_tasks, layout.task_chunks, *tables, table, *tasks.gold, out), axis=0)
    return Belief(out, added[: out.shape[1]], surprise[:2])


def by_slot(shares: Floats, tasks: Candidates) -> Floats:
    """From (task, state) to (task, slot)."""
    width = tasks.listed.shape[1]
    return shares if shares.shape[1] == width else shares.reshape(len(shares), -1, width).sum(axis=1)


def _by_state(kinds: Floats, classes: Floats) -> Floats:
    return (kinds[:, :, None] * classes[:, None]).reshape(len(classes), -1)
