"""What the default model has done to each part of its tasks. `model.py` states the model."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.codes import blocks
from smallcrowd.data.compiled import spread
from smallcrowd.models.engine.posterior import Belief, TaskPartition, from_votes
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.hierarchical import kernels as compiled


@dataclass(frozen=True, eq=False)
class Scoring:
    """All that scores a task. `kernels.expect` explains each. `blended` covers the cells of all parts."""

    blended: Floats
    totals: Floats
    lure: Floats
    pull: float
    misleading: float
    leave_out: bool = True
    anchor: float = 0.0
    inertia: float = 0.0


class Beliefs(TaskPartition):
    """A partition that keeps what is believed of its tasks from one pass to the next."""

    belief: Floats
    """(task, class)"""
    tasks: Floats
    """(class,) Its sum."""
    plain: Floats
    """The belief before any allowance for the model's faults."""


def begin(part: Beliefs) -> None:
    part.belief, part.tasks = from_votes(part)


def held(part: Beliefs) -> Belief:
    return Belief(part.belief, part.tasks)


def plain(part: Beliefs) -> Belief:
    return Belief(part.plain, part.tasks)


def rename(part: Beliefs, order: Ints) -> None:
    part.tasks = part.tasks[order]
    for block in blocks(len(part.belief)):
        part.belief[block] = part.belief[block].take(order, axis=1)


def prior_of(part: Beliefs, prior: Prior) -> Floats:
    """(task, class) or one row, without each task's own belief."""
    return prior.of(part.problem, part.belief if prior.features else None)


def expect(part: Beliefs, scoring: Scoring, prior: Prior) -> Floats:
    """Returns how far the belief moved, and the slope and curve for the share of misleading tasks."""
    sums = score(part, scoring, prior_of(part, prior), part.belief)
    part.tasks = sums[:-3]
    return sums[-3:]


def finish(part: Beliefs, scoring: Scoring, prior: Prior, power: Floats) -> None:
    """Scores the tasks twice: as the model believes, and tempered by `power`."""
    of_tasks, part.plain = prior_of(part, prior), part.belief.copy()
    score(part, scoring, of_tasks, part.plain)
    score(part, scoring, of_tasks, part.belief, power)


def allow_for_unseen(part: Beliefs, error: float) -> None:
    part.belief *= np.float32(1 - error)
    part.belief += np.float32(error / part.belief.shape[1])
    part.belief[part.problem.gold.tasks] = part.problem.gold.values


def score(part: Beliefs, scoring: Scoring, prior: Floats, belief: Floats, power: Floats | None = None) -> Floats:
    """Overwrites `belief`, and returns the sums of `kernels.expect`."""
    layout, gold = part.problem.layout, part.problem.gold
    sums = spread(
        compiled.expect,
        layout.task_chunks,
        *(layout.task_start, layout.cell, layout.label, layout.worker),
        *(part.own(scoring.blended), scoring.totals, float(scoring.leave_out)),
        *(scoring.lure, scoring.pull, scoring.misleading, prior, gold.row, gold.shares),
        *(scoring.anchor, scoring.inertia, np.ones(1) if power is None else power, belief),
    )
    return np.asarray(np.sum(sums, axis=0))
