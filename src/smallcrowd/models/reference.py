"""The consensus of several experts, against which a crowd is marked.

It is the pooled multinomial model (Cerquides et al. 2021, section 5.3), fitted to distinct patterns of votes, and to
many resamplings at once.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import ConvergenceWarning, InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, one_per_row
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.side import ClassShares, Feature
from smallcrowd.data.votes import Patterns
from smallcrowd.models.calibration.folds import FEWEST_GOLD
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.partitions import LocalPartitions
from smallcrowd.models.engine.passes import Passes, Statistics
from smallcrowd.models.engine.posterior import Likelihood, expect
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit

EXPERT_PSEUDO_LABELS = 10.0
"""Pseudo-labels per row that hold the fit to the plain count. Nothing else stops a rare class from taking over part
of a common one."""
PREVALENCE_PSEUDO_TASKS = 30.0
"""Pseudo-tasks, spread as the experts' votes are, so that a class on which they seldom agree is not explained away."""
_ITERATIONS = Iterations("error rates", max_iter=3000, tol=1e-7)


@dataclass(frozen=True, eq=False)
class Truth:
    """What is believed of the tasks: `shares[row[task]]` is a task's probability for each class."""

    row: Ints
    shares: Floats

    def tasks(self, weight: Floats) -> Floats:
        """(class,) The expected number of tasks."""
        return np.asarray(np.bincount(self.row, weight, len(self.shares)) @ self.shares)


class Reference:
    """The experts' consensus and error rates under any weights on the tasks."""

    def __init__(self, experts: Labels) -> None:
        self.patterns = Patterns.of(experts)
        votes, row = self.patterns.votes.tocoo(), self.patterns.of_task
        self.votes = np.repeat(votes.row, votes.data.astype(int)), np.repeat(votes.col, votes.data.astype(int))
        shares = normalise(votes.toarray())
        # With one label a task this is the identity, so experts who were never checked are taken at their word.
        self.confusion = plain_rates(votes.T @ (shares * self.patterns.times[:, None]))
        self.pseudo, self.prevalence = EXPERT_PSEUDO_LABELS * self.confusion, normalise(self.patterns.times @ shares)
        self.spare = PREVALENCE_PSEUDO_TASKS * self.prevalence
        (self.confusion,), (self.truth,) = self.fit(np.ones((1, len(row))))
        self.prevalence = normalise(self.patterns.times @ self.truth.shares + self.spare)

    def fit(self, weights: Floats) -> tuple[Floats, list[Truth]]:
        """For each row of `weights` (draw, task), starting from the estimate."""
        row = self.patterns.of_task
        times = np.array([np.bincount(row, weight) for weight in weights], dtype=float)
        prior, start = np.tile(self.prevalence, (*times.shape, 1)), np.tile(self.confusion, (len(times), 1, 1))
        confusion, shares = fit_each(*self.votes, times, prior, start, self.pseudo, self.spare)
        return confusion, [Truth(row, each) for each in shares]


def given_by_experts(crowd: Labels, experts: Labels) -> Bools:
    """(label,) The crowd's labels that are the experts' own, where it holds practically all of those beside others.

    Workers who are known only by their place can match by chance, so a few matches show nothing.
    """
    own = np.isin(crowd.fingerprints(), experts.fingerprints())
    others = np.count_nonzero(crowd.per_worker) > np.count_nonzero(experts.per_worker)
    return own & (others and np.count_nonzero(own) >= max(0.99 * len(experts), FEWEST_GOLD))


def consensus_as_gold(experts: Labels, tree: Classes) -> ClassShares:
    """With its doubt kept. A label that names a group of the `tree` is left out, since gold must name a class."""
    is_group = np.append(tree.is_group, False)[tree.find(experts.classes, loosely=True)]
    experts = experts.take(~is_group[experts.label]).with_classes(experts.classes.take(~is_group))
    if not len(experts):
        raise InputError("The reference has no labels.")
    experts = one_per_row(experts).compact()
    needed = 24.0 * len(experts.classes) * (3 * len(experts.classes) + len(experts.tasks))
    require_bytes(needed, "The reference's consensus", "Run aggregate on it, and give the result as --gold.")
    truth = Reference(experts).truth
    return ClassShares.from_matrix(experts.tasks, truth.shares[truth.row], experts.classes)


def with_crowd_heard(fit: Fit, problem: Problem) -> Fit:
    """Experts can err, so on their own tasks their consensus is only a prior, which the crowd's labels then move."""
    if not fit.traits.uses_features:
        return fit
    heard = fit.predict(replace(problem, gold=Known.of(None, problem.labels), priors=problem.gold))
    return replace(fit, consensus=fit.consensus.with_rows(problem.gold.tasks, heard.take(problem.gold.tasks)))


def plain_rates(by_label: Floats) -> Floats:
    """From counts (given, true). A class without any gets the rates of a worker who half knows it."""
    return np.ascontiguousarray(normalise(by_label.T + 1e-9 * vague_confusion(len(by_label))))


def fit_each(
    task: Ints, label: Ints, weight: Floats, prior: Floats, start: Floats, pseudo: Floats, spare: Floats | None = None
) -> tuple[Floats, Floats]:
    """Fits error rates (draw, true, given) and a consensus (draw, task, class) for each row of `weight` (draw, task).

    EM sees one problem, in which each draw is a worker with a copy of the tasks. `pseudo` is added to the counts.
    `prior` (draw, task, class) is fixed, unless `spare` gives the pseudo-tasks (class,) with which to learn it.
    """
    n_draws, n_tasks, n_classes = prior.shape
    tasks, draws, classes = (Ids(np.arange(size)) for size in (weight.size, n_draws, n_classes))
    draw = np.repeat(draws.values, len(task))
    labels = Labels(np.tile(task, n_draws) + n_tasks * draw, draw, np.tile(label, n_draws), tasks, draws, classes)
    features = () if spare is None else (Feature("draw", tasks, tasks.values // n_tasks, draws),)
    problem = Problem(labels, Known.of(None, labels), Known.of(None, labels), features, weight=weight.ravel())
    passes, confusion = Passes(LocalPartitions(problem), Footprint(task=3, cell=3, worker=2 * n_classes)), start
    by_task = prior.reshape(-1, n_classes).astype(np.float32)

    def likelihood() -> Likelihood:
        return Likelihood(confusion[passes.rows.worker, :, passes.rows.label].astype(np.float32), by_task)

    def maximise(statistics: Statistics) -> Likelihood:
        nonlocal confusion
        counts = np.zeros_like(start) + pseudo
        counts[passes.rows.worker, :, passes.rows.label] += statistics.counts.expected
        confusion = normalise(counts)
        if spare is not None:
            by_task.reshape(prior.shape)[:] = normalise(statistics.features["draw"][1] + spare)[:, None]
        return likelihood()

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        last, _ = passes.run([passes.expect(likelihood())], passes.expect, maximise, _ITERATIONS)
    (belief,) = passes.partitions.map(expect, last)
    return confusion, normalise(belief.shares.astype(float)).reshape(prior.shape)
