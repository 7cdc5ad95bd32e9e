"""Learning how far to trust coarse labels, beside a model that was fitted without them."""

from dataclasses import replace

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.codes import sums
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.labels import Labels
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.taxonomy.rates import NEVER_NAMED, CoarseRates

ROUNDS, CARE_STEPS = 2, 15
CROWD_POOLING, CARE_POOLING = 10.0, 3.0
"""Pseudo-labels that hold the crowd's rates to those of one accuracy, and a worker's care to the crowd's."""
DEPTH = 100
"""The most labels for which the model is asked how far to temper them."""


def fine_labels(labels: Labels) -> Labels:
    """Without those that name a group."""
    coarse = Classes.of(labels.classes).is_group[labels.label]
    return labels.take(~coarse) if coarse.any() else labels


def fine_problem(problem: Problem) -> Problem:
    if not Classes.of(problem.labels.classes).parents:
        return problem
    labels = fine_labels(problem.labels)
    return problem if labels is problem.labels else replace(problem.with_labels(labels), gold=problem.gold)


def check_known(problem: Problem) -> None:
    classes = Classes.of(problem.labels.classes)
    for what, known in (("Gold", problem.gold), ("The task prior", problem.priors)):
        if (groups := known.named & classes.is_group).any():
            raise InputError(
                f"{what} names the group {some(classes.take(np.flatnonzero(groups)).text)}, and must name a class. "
                "If not even experts tell its members apart, merge them with --rename, and drop them from the taxonomy."
            )


def check_groups(problem: Problem, model: str, link: str) -> None:
    """Refuses what cannot be fitted under a taxonomy."""
    labels, classes = problem.labels, Classes.of(problem.labels.classes)
    if link != "shares":
        raise InputError(
            f"The model {model} gives no probabilities that add up, so it cannot use a taxonomy. The default can."
        )
    check_known(problem)
    if classes.is_group[labels.label].all():
        raise InputError(
            "Every label names a group, so no class can be learned. Leave out the taxonomy's lowest level."
        )
    needed = 48.0 * (len(labels.tasks) + len(problem.layout.cell_worker)) * len(classes)
    require_bytes(needed, "A taxonomy for these labels", "Merge rare classes with --rename, or take fewer tasks.")


def learn(problem: Problem, fine: Consensus, fine_prevalence: Floats, calibration: Calibration) -> CoarseRates:
    """A few rounds of EM. At first, all workers are taken to be as accurate as the crowd is in its `fine` labels."""
    labels, classes, base = problem.labels, Classes.of(problem.labels.classes), fine.matrix()
    prevalence = _prevalence(labels, fine.n_labels > 0, fine_prevalence)
    # Only gold or another label can check a worker.
    checked, care = problem.gold.checks(labels.per_task), np.full(len(labels.workers) + 1, 0.9)
    own = fine_labels(labels.take(problem.gold.checks(fine.n_labels)[labels.task]))
    right = (base[own.task, own.label].sum() + 1) / (len(own) + 2)
    plain = (right * np.eye(len(classes)) + (1 - right) * normalise(1.0 * ~classes.is_group)) @ coarsening(labels)

    def rates_from(given: Floats) -> CoarseRates:
        crowd = _within(given, classes, prevalence)
        return CoarseRates(care, crowd, np.maximum(given @ ~classes.is_group, 1e-9), prevalence, fine_prevalence)

    rates = rates_from(plain)
    for _ in range(ROUNDS):
        shares = weighed(rates, problem, base, np.arange(len(labels.workers)), calibration)
        counts = problem.count((shares * checked[:, None]).astype(np.float32))
        rates = rates_from(normalise(counts.pooled + CROWD_POOLING * plain))
        rates = rates._replace(care=(care := _care(rates, counts)))
    return rates


def _prevalence(labels: Labels, has_fine: Bools, fine_prevalence: Floats) -> Floats:
    """Tasks with coarse labels alone add to their groups, but cannot shift prevalence from one member to another."""
    classes = Classes.of(labels.classes)
    reached = classes.holds[classes.is_group & (np.bincount(labels.label, minlength=len(classes)) > 0)].any(axis=0)
    n_tasks = np.maximum(has_fine.sum() * fine_prevalence, np.where(reached, 1, NEVER_NAMED)) * ~classes.is_group
    rest = labels.take(~has_fine[labels.task])
    more = sums(rest.label, (1 if rest.weight is None else rest.weight) / rest.per_task[rest.task], len(classes))
    return normalise(n_tasks + more @ normalise(classes.holds * n_tasks))


def consensus_of(
    rates: CoarseRates, problem: Problem, fine: Consensus, worker: Ints, calibration: Calibration
) -> Consensus:
    """`worker` is the fitted code of each of the problem's workers, or -1."""
    shares = weighed(rates, problem, fine.matrix(), worker, calibration).astype(np.float32)
    return replace(fine, shares=shares, n_labels=problem.labels.per_task, listed=None, spread=None)


def weighed(rates: CoarseRates, problem: Problem, fine: Floats, worker: Ints, calibration: Calibration) -> Floats:
    """(task, class)"""
    labels, layout, classes = problem.labels, problem.layout, Classes.of(problem.labels.classes)
    coarse = classes.is_group[layout.cell_label]
    by_cell = np.zeros((len(coarse), len(classes)))
    by_cell[coarse] = np.log(rates.of(worker[layout.cell_worker[coarse]], layout.cell_label[coarse]))
    n_coarse = labels.per_task - fine_labels(labels).per_task
    shares = rates.combine(fine, layout.add_up(by_cell), labels.per_task, n_coarse, calibration)
    shares[problem.gold.tasks] = problem.gold.values
    return shares


def coarsening(labels: Labels) -> Floats:
    """(label, label given) How often a label is replaced by each group that holds it, for simulations."""
    classes = Classes.of(labels.classes)
    given = np.bincount(labels.label, labels.weight, len(classes))
    use = np.where(classes.is_group, given / np.maximum(classes.holds @ given, 1), 1)
    # A group is named only if none above it is.
    passed = np.exp(np.log(np.maximum(1 - use, 1e-9)) @ _above(classes))
    return normalise(classes.holds.T * use * passed + 1e-12 * np.eye(len(classes)))


def _above(classes: Classes) -> Floats:
    """(group, class or group) 1 where the first holds the second."""
    return np.asarray(classes.holds - np.eye(len(classes)))


def _within(given: Floats, classes: Classes, prevalence: Floats) -> Floats:
    """(label, true class) From the crowd's rates (true class, label given), the chance of a label or of one within it.

    A group's members share one rate, so that naming the group favours none of them.
    """
    # A label that is coarser still may or may not lie within a group.
    rates = (classes.holds @ given.T) / (1 - _above(classes).T @ given.T)
    inside = classes.holds * prevalence
    usual = (rates * inside).sum(axis=1) / inside.sum(axis=1)
    return np.clip(np.where(classes.holds, usual[:, None], rates), 1e-9, 1)


def _care(rates: CoarseRates, counts: Counts) -> Floats:
    """Some steps of EM for `CoarseRates.care`. Every label shows how careful its worker is, coarse or not."""
    care, crowd, prevalence = rates.care, rates.crowd, rates.prevalence
    row, true = np.nonzero(counts.expected > 1e-4)
    worker, label, times = counts.worker[row], counts.label[row], counts.expected[row, true]
    followed, guessed, seen = crowd[label, true], (crowd @ prevalence)[label], sums(worker, times, len(care))
    for _ in range(CARE_STEPS):
        own = care[worker] * followed
        careful = sums(worker, times * own / (own + (1 - care[worker]) * guessed), len(care))
        care = (careful + CARE_POOLING * (careful.sum() + 1) / (seen.sum() + 2)) / (seen + CARE_POOLING)
    return care
