"""What the EM loop has done to each part of its tasks. Nothing here knows the model, which stays with the loop."""

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.codes import blocks
from smallcrowd.data.compiled import spread
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.prior import FeatureCounts, Prior, count_features
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.tasks import Part


def n_labelled(part: Part) -> int:
    """The number of tasks that have a label."""
    return int(np.count_nonzero(part.problem.labels.per_task))


def named_classes(part: Part) -> Bools:
    """(class,) Whether gold or a prior names it."""
    named = np.zeros(len(part.problem.labels.classes), dtype=bool)
    for known in (part.problem.gold, part.problem.priors):
        used = np.bincount(known.row[known.tasks], minlength=len(known.shares)) > 0
        named |= known.shares.any(axis=0, where=used[:, None])
    return named


def least_agreement(part: Part) -> float:
    """The lowest share of a task's votes that its leading class has."""
    return float(part.problem.layout.vote_shares().max(axis=1).min())


def begin(part: Part, n_kinds: int = 1, least: float = 0.0) -> Floats:
    """Sets the belief to the vote shares, and returns the expected number of tasks per state.

    Several kinds start apart: kind 0 leans to tasks on which workers agree, the last to those with `least` agreement.
    """
    problem, kinds = part.problem, None
    shares = problem.layout.vote_shares()
    if n_kinds > 1:
        closeness = np.exp(-8 * (shares.max(axis=1)[:, None] - np.linspace(1, np.float32(least), n_kinds)) ** 2)
        kinds = normalise(closeness).astype(np.float32)
    shares[problem.gold.tasks] = problem.gold.values
    part.belief = shares if kinds is None else (kinds[:, :, None] * shares[:, None]).reshape(len(shares), -1)
    return np.asarray(part.belief.sum(axis=0, where=(problem.labels.per_task > 0)[:, None], dtype=float))


def feature_counts(part: Part) -> FeatureCounts:
    return count_features(part.problem, by_class(part.belief, part.problem))


def prior_of(part: Part, prior: Prior) -> Floats:
    """(task, class) or one row, without each task's own belief."""
    return prior.of(part.problem, by_class(part.belief, part.problem) if prior.features else None)


def expect(part: Part, emission: Floats, kind_shares: Floats, prior: Prior) -> Floats:
    """The E-step. `emission` has a row for each cell of all parts."""
    return posterior(part.problem, part.own(emission), kind_shares, prior_of(part, prior), part.belief)


def posterior(problem: Problem, emission: Floats, kind_shares: Floats, prior: Floats, belief: Floats) -> Floats:
    """Overwrites `belief`. Returns the expected number of tasks per state, and then how far the belief moved."""
    layout, gold = problem.layout, problem.gold
    by_state = (kind_shares[:, None] * prior[:, None]).reshape(len(prior), -1)
    np.maximum(by_state, kernels.FLOOR, out=by_state)
    arguments = layout.task_start, layout.cell, emission, by_state, gold.row, gold.shares, belief
    return np.asarray(np.sum(spread(kernels.expect, layout.task_chunks, *arguments), axis=0))


def rename(part: Part, order: Ints) -> None:
    for block in blocks(len(part.belief)):
        part.belief[block] = reordered(part.belief[block], order)


def reordered(by_state: Floats, order: Ints) -> Floats:
    return by_state.reshape(-1, len(order)).take(order, axis=1).reshape(by_state.shape)


def by_class(belief: Floats, problem: Problem) -> Floats:
    """From (task, state) to (task, class)."""
    n_classes = len(problem.labels.classes)
    return belief if belief.shape[1] == n_classes else belief.reshape(len(belief), -1, n_classes).sum(axis=1)
