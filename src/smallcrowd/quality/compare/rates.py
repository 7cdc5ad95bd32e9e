"""Error rates against a consensus that is itself uncertain, refitted for each resampling of the tasks.

The reference is the pooled multinomial model (Cerquides et al. 2021, section 5.3). It is fitted to distinct patterns
of votes, and to many resamplings at once.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.errors import ConvergenceWarning, InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.progress import steps
from smallcrowd.data.side import Feature
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.kernels import scatter
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.partitions import LocalPartitions
from smallcrowd.models.engine.passes import Passes, Statistics
from smallcrowd.models.engine.posterior import Likelihood
from smallcrowd.models.engine.problem import Problem
from smallcrowd.quality.votes import Patterns, task_weights

EXPERT_PSEUDO_LABELS, CROWD_PSEUDO_LABELS = 10.0, 1.0
"""Pseudo-labels per row that hold a fit to the plain count, which decides where the data cannot.

The experts need more: nothing else stops a rare class from taking over part of a common one.
"""
PREVALENCE_PSEUDO_TASKS = 30.0
"""Pseudo-tasks, spread as the experts' votes are, so that a class on which they seldom agree is not explained away."""
MOST_CLASSES = 500
_ITERATIONS = Iterations("error rates", max_iter=3000, tol=1e-7)
_BATCH = 1 << 20
"""Tasks times classes, over all the resamplings that are fitted together."""


@dataclass(frozen=True, eq=False)
class Truth:
    """What is believed of the tasks: `shares[row[task]]` is a task's probability for each class."""

    row: Ints
    shares: Floats

    def tasks(self, weight: Floats) -> Floats:
        """(class,) The expected number of tasks."""
        return np.asarray(np.bincount(self.row, weight, len(self.shares)) @ self.shares)


@dataclass(frozen=True, eq=False)
class ResampledRates:
    """Draw 0 is the estimate, and the others are its resamplings."""

    confusion: Floats
    """(draw, true class, given label)"""
    tasks: Floats
    """(true class,) The expected number of this crowd's tasks."""
    labels: Floats
    """(true class,) The expected number of its labels."""


class Resampling(NamedTuple):
    weight: Floats
    """(task,)"""
    truth: Truth
    confusions: Sequence[Floats]
    """(true class, given label) for each crowd."""


class Reference:
    """The experts' consensus and error rates under any weights on the tasks."""

    def __init__(self, experts: Labels) -> None:
        self.patterns = Patterns.of(experts)
        votes, row = self.patterns.votes.tocoo(), self.patterns.of_task
        self.votes = np.repeat(votes.row, votes.data.astype(int)), np.repeat(votes.col, votes.data.astype(int))
        shares = normalise(votes.toarray())
        # With one label a task this is the identity, so experts who were never checked are taken at their word.
        self.confusion = _plain_rates(votes.T @ (shares * self.patterns.times[:, None]))
        self.pseudo, self.prevalence = EXPERT_PSEUDO_LABELS * self.confusion, normalise(self.patterns.times @ shares)
        self.spare = PREVALENCE_PSEUDO_TASKS * self.prevalence
        (self.confusion,), (self.truth,) = self.fit(np.ones((1, len(row))))
        self.prevalence = normalise(self.patterns.times @ self.truth.shares + self.spare)

    def fit(self, weights: Floats) -> tuple[Floats, list[Truth]]:
        """For each row of `weights` (draw, task), starting from the estimate."""
        row = self.patterns.of_task
        times = np.array([np.bincount(row, weight) for weight in weights], dtype=float)
        prior, start = np.tile(self.prevalence, (*times.shape, 1)), np.tile(self.confusion, (len(times), 1, 1))
        confusion, shares = _fit_each(*self.votes, times, prior, start, self.pseudo, self.spare)
        return confusion, [Truth(row, each) for each in shares]


class Marker:
    """Marks one crowd's labels against a truth."""

    def __init__(self, crowd: Labels, row: Ints) -> None:
        self.crowd, n_classes = crowd, len(crowd.classes)
        cells, self.cell = np.unique(row[crowd.task].astype(np.int64) * n_classes + crowd.label, return_inverse=True)
        self.row, self.label = np.divmod(cells, n_classes)

    def rates(self, truths: Sequence[Truth], weights: Floats, corrected: bool) -> Floats:
        """(draw, true class, given label) Uncorrected, each label is shared out by the task's probabilities.

        That is the paper's way, and charges the crowd for the reference's doubt. The correction maximises the
        likelihood of each label, taken alone, given those probabilities; so the crowd's labels never vouch for one
        another, however much they agree.
        """
        times = np.array([np.bincount(self.cell, weight[self.crowd.task]) for weight in weights], dtype=float)
        prior = np.array([truth.shares[self.row] for truth in truths])
        counts = [scatter(self.label, own, prior.shape[2], None, n) for own, n in zip(prior, times, strict=True)]
        plain = np.array([_plain_rates(each) for each in counts])
        if not corrected:
            return plain
        return _fit_each(np.arange(len(self.label)), self.label, times, prior, plain, CROWD_PSEUDO_LABELS * plain)[0]

    def support(self, truth: Truth) -> tuple[Floats, Floats]:
        return truth.tasks((self.crowd.per_task > 0) * 1.0), truth.tasks(self.crowd.per_task * 1.0)


def resample(
    labels: Labels,
    basis: Reference | Truth,
    markers: Sequence[Marker | None],
    n_draws: int,
    seed: int,
    corrected: bool,
    counted: Bools | bool = True,
) -> Iterator[Resampling]:
    """The estimate, then `n_draws` resamplings of the `counted` tasks. A marker of None stands for the reference."""
    n_classes = len(labels.classes)
    n_rows = max(len(labels.tasks), n_classes, *(len(marker.row) for marker in markers if marker))
    size = max(_BATCH // (n_rows * n_classes), 1)
    with steps("Resampling tasks", n_draws + 1) as advance:
        for first in range(0, n_draws + 1, size):
            draws = range(n_draws + 1)[first : first + size]
            weights = np.array([task_weights(labels, seed, draw) * counted for draw in draws])
            own, truths = basis.fit(weights) if isinstance(basis, Reference) else (np.empty(0), [basis] * len(draws))
            rates = [marker.rates(truths, weights, corrected) if marker else own for marker in markers]
            for weight, truth, *confusions in zip(weights, truths, *rates, strict=True):
                yield Resampling(weight, truth, confusions)
                advance()


def against_reference(
    experts: Labels, crowds: Mapping[str, Labels], n_draws: int, seed: int, corrected: bool = True
) -> tuple[Floats, ResampledRates, dict[str, ResampledRates]]:
    """The prevalence (draw, class), the experts' own rates, and each crowd's. All share the experts' task codes."""
    require_room(experts, (len(crowds) + 1) * (n_draws + 1))
    reference = Reference(experts)
    markers = [Marker(crowd, reference.patterns.of_task) for crowd in (experts, *crowds.values())]
    supports = [marker.support(reference.truth) for marker in markers]
    others = [None if marker.crowd is experts else marker for marker in markers]
    prevalence, confusions = [], []
    for drawn in resample(experts, reference, others, n_draws, seed, corrected):
        prevalence.append(normalise(drawn.truth.tasks(drawn.weight)))
        confusions.append(drawn.confusions)
    first, *rates = (
        ResampledRates(each, *more) for each, more in zip(np.swapaxes(confusions, 0, 1), supports, strict=True)
    )
    return np.array(prevalence), first, dict(zip(crowds, rates, strict=True))


def require_room(labels: Labels, n_tables: int) -> None:
    n_classes = len(labels.classes)
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"compare and plan estimate a rate for every pair of classes, and take up to {MOST_CLASSES} classes, not "
            f"{n_classes:,}. Merge classes with --rename, such as species into families, or use evaluate or workers."
        )
    needed = 8.0 * n_classes * (3 * n_tables * n_classes + 3 * len(labels.tasks))
    require_bytes(needed, f"Resampling the error rates of {n_classes:,} classes", "Merge classes with --rename.")


def _plain_rates(by_label: Floats) -> Floats:
    """From counts (given, true). A class without any gets the rates of a worker who half knows it."""
    return np.ascontiguousarray(normalise(by_label.T + 1e-9 * vague_confusion(len(by_label))))


def _fit_each(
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
        return Likelihood(confusion[passes.worker, :, passes.label].astype(np.float32), by_task)

    def maximise(statistics: Statistics) -> Likelihood:
        nonlocal confusion
        counts = np.zeros_like(start) + pseudo
        counts[passes.worker, :, passes.label] += statistics.counts.expected
        confusion = normalise(counts)
        if spare is not None:
            by_task.reshape(prior.shape)[:] = normalise(statistics.features["draw"][1] + spare)[:, None]
        return likelihood()

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        last, _ = passes.run(lambda: passes.expect(likelihood()), maximise, _ITERATIONS)
    return confusion, normalise(passes.consensus(last).shares.astype(float)).reshape(prior.shape)
