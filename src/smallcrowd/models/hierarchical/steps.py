"""What the default model has done to each part of its tasks. `hierarchical.py` states the model."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.compiled import spread
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.steps import prior_of
from smallcrowd.models.engine.tasks import Part
from smallcrowd.models.hierarchical import kernels as compiled


@dataclass(frozen=True, eq=False)
class Scoring:
    """All that scores a task. `hierarchical_kernels.expect` explains each. `blended` covers the cells of all parts."""

    blended: Floats
    totals: Floats
    lure: Floats
    pull: float
    misleading: float
    leave_out: bool = True
    anchor: float = 0.0
    inertia: float = 0.0


def gold_tasks(part: Part) -> Floats:
    """(class,)"""
    return np.asarray(part.problem.gold.values.sum(axis=0))


def n_checked(part: Part) -> int:
    """The number of labels that meet gold or another label."""
    per_task = part.problem.labels.per_task
    return int(per_task.sum(where=part.problem.gold.checks(per_task)))


def expect(part: Part, scoring: Scoring, prior: Prior) -> Floats:
    return score(part, scoring, prior_of(part, prior), part.belief)


def finish(part: Part, scoring: Scoring, prior: Prior, power: Floats) -> None:
    """Scores the tasks twice: as the model believes, and tempered by `power`."""
    of_tasks, part.plain = prior_of(part, prior), part.belief.copy()
    score(part, scoring, of_tasks, part.plain)
    score(part, scoring, of_tasks, part.belief, power)


def allow_for_unseen(part: Part, error: float) -> None:
    part.belief *= np.float32(1 - error)
    part.belief += np.float32(error / part.belief.shape[1])
    part.belief[part.problem.gold.tasks] = part.problem.gold.values


def score(part: Part, scoring: Scoring, prior: Floats, belief: Floats, power: Floats | None = None) -> Floats:
    """Overwrites `belief`, and returns the sums of `hierarchical_kernels.expect`."""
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
