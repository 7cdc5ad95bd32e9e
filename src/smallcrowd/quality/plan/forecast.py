"""Simulating a pilot's crowd on new tasks, and scoring what a user would make of those labels."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Ids, Ints, Labels, mix
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.memory import require_bytes
from smallcrowd.models import DEFAULT, Known, Problem, Sequences, make_model
from smallcrowd.models.consensus import TIE
from smallcrowd.models.estimator import Estimator, traits_of
from smallcrowd.quality.aggregation import fit_quietly
from smallcrowd.quality.intervals import middle
from smallcrowd.quality.plan.pilot import Pilot
from smallcrowd.simulation.crowd import draw as draw_from
from smallcrowd.stopping.fitting.fit import Fitting
from smallcrowd.stopping.forecast import Aim
from smallcrowd.stopping.policy import Policy

DRAWS = 200
"""Resamplings of the pilot. Each is simulated once, and large simulations use fewer of them."""
THRESHOLDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.875, 0.9, 0.925, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995)
_VOTED_LABELS, _FITTED_LABELS, _REPLAYED_LABELS = 4_000_000, 120_000, 600_000
"""The simulated labels spent on a curve. Votes are cheap and fits are dear."""
_ANCHOR_LABELS = 20_000


@dataclass(frozen=True)
class ForecastPoint:
    """The share of tasks labelled rightly. The band holds 95% of what the pilot and chance allow."""

    crowd: str
    model: str
    tasks: int
    labels_per_task: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class StoppingPoint:
    """The rule that `fit --threshold` makes. `accuracy` is over all tasks, each given its leading class at the stop,
    and `overall` is the same once experts have decided the tasks that were not accepted."""

    crowd: str
    threshold: float
    max_labels: int
    labels_per_task: float
    accuracy: float
    low: float
    high: float
    accepted: float
    accepted_accuracy: float | None
    overall: float
    overall_low: float
    overall_high: float


@dataclass(frozen=True, eq=False)
class _Batch:
    truth: Ints
    worker: Ints
    """(task, turn), in the pilot's codes."""
    label: Ints
    like: Ints
    """(task,) A pilot task of the same class, whose prior it has."""


@dataclass(frozen=True, eq=False)
class Forecaster:
    name: str
    pilot: Pilot
    seed: int
    has_truth: bool
    """Whether the pilot came with gold or experts. Fits get no more than a user could give them."""

    def curves(
        self, models: Sequence[Estimator], n_tasks: int, counts: Sequence[int], advance: Callable[[], None]
    ) -> list[ForecastPoint]:
        """Majority vote and each model, at each of `counts` labels per task.

        A model is fitted on the first few draws only. On every draw, the pilot's own error rates classify the tasks,
        which is quick and moves with the model's accuracy; the fits then need only measure the model's lead over that.
        """
        n_draws, n_fits = self.effort(n_tasks, max(counts))
        voted, quick = np.empty((2, n_draws, len(counts)))
        fitted = np.empty((len(models), n_fits, len(counts)))
        typical = self.pilot.crowd(0, np.random.default_rng(0))
        log_rates = np.log(typical.slots.table(typical.pooled).T).astype(np.float32, order="C")
        log_prior = np.log(typical.prevalence + 1e-300).astype(np.float32)
        for draw, batch in enumerate(self._batches(n_draws, n_tasks, max(counts))):
            logs = np.tile(log_prior, (n_tasks, 1))
            for place, (first, last) in enumerate(pairwise([0, *counts])):
                for turn in range(first, last):
                    logs += log_rates[batch.label[:, turn]]
                voted[draw, place] = _vote_right(batch.label[:, :last], batch.truth, self._is_class)
                quick[draw, place] = np.mean(logs.argmax(axis=1) == batch.truth)
                if draw < n_fits and models:
                    problem = self._with_pilot(batch, counts[place])
                    for which, model in enumerate(models):
                        shares = fit_quietly(model, problem).consensus.matrix()[:n_tasks]
                        fitted[which, draw, place] = share_right(shares, batch.truth)
            if draw < n_fits:
                advance()
        names = ["majority", *(traits_of(model).name for model in models)]
        bands = [_band(voted), *(_band_by_lead(each, quick) for each in fitted)]
        return [
            ForecastPoint(self.name, model, n_tasks, n_labels, *values)
            for model, band in zip(names, bands, strict=True)
            for n_labels, values in zip(counts, band.T.tolist(), strict=True)
        ]

    @staticmethod
    def effort(n_tasks: int, depth: int) -> tuple[int, int]:
        """The number of draws, and how many of them are fitted."""
        size = n_tasks * depth
        return min(max(_VOTED_LABELS // size, 40), DRAWS), min(max(_FITTED_LABELS // size, 3), 8)

    def ceiling(self) -> float:
        """The accuracy of majority vote with no end to the labels."""
        n_tasks, right = 2000, []
        for draw in range(1, 61):
            random = np.random.default_rng([self.seed, draw])
            truth, shares = self.pilot.crowd(draw, random).endless_vote(n_tasks, random)
            right.append(share_right(shares * self._is_class[self.pilot.typical.slots.label[truth]], 0 * truth))
        return float(np.mean(right))

    def stopping(self, n_tasks: int, policy: Policy) -> list[StoppingPoint]:
        """The rule that `fit --threshold` makes from the real pilot, replayed on simulated tasks."""
        problem, labels = self.pilot.problem, self.pilot.problem.labels
        if not self.has_truth:
            problem = problem.with_gold(np.zeros(len(labels.tasks), dtype=bool))
        most, aim = policy.max_labels, Aim("threshold", THRESHOLDS[0])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitting = Fitting(make_model(DEFAULT), problem, problem.gold.tasks, aim, policy, self.seed)
        rules = fitting.uncertified([Aim("threshold", threshold) for threshold in THRESHOLDS], policy)
        found = []
        for batch in self._batches(min(max(_REPLAYED_LABELS // (n_tasks * most), 40), DRAWS), n_tasks, most):
            starts = np.arange(n_tasks + 1) * most
            runs = Sequences(np.arange(n_tasks), starts, batch.worker.ravel(), batch.label.ravel())
            trace = fitting.scorer.trace(runs, labels.workers, fitting.scorer.priors(problem).take(batch.like))
            for rule in rules:
                outcomes = rule.settle(trace)
                right, taken = outcomes.label == batch.truth, outcomes.accepted
                found.append(np.mean([right, right | ~taken, outcomes.n_labels, taken, right & taken], axis=1))
        right, overall, *others = np.reshape(found, (-1, len(rules), 5)).transpose(2, 0, 1)
        used, accepted, kept = np.mean(others, axis=1).tolist()
        precision = [each / taken if taken > 0.01 else None for each, taken in zip(kept, accepted, strict=True)]
        columns = used, *_band(right).tolist(), accepted, precision, *_band(overall).tolist()
        return [StoppingPoint(self.name, at, most, *row) for at, *row in zip(THRESHOLDS, *columns, strict=True)]

    def _batches(self, n_draws: int, n_tasks: int, depth: int) -> Iterator[_Batch]:
        size = n_tasks * (100.0 * depth + 40.0 * len(self.pilot.support))
        require_bytes(size, "The simulation", "Ask for fewer tasks or labels.")
        gold, has_prior = self.pilot.problem.gold, self.pilot.problem.has_prior
        for draw in range(1, n_draws + 1):
            random = np.random.default_rng([self.seed, draw])
            truth, worker, label = self.pilot.crowd(draw, random).draw(n_tasks, depth, random)
            like = gold.tasks[draw_from(gold.values.T + 1e-9, truth, random)] if has_prior else 0 * truth
            yield _Batch(truth, self.pilot.worker_codes[worker], label.astype(np.int32), like)

    @cached_property
    def _is_class(self) -> Bools:
        return ~Classes.of(self.pilot.problem.labels.classes).is_group

    @cached_property
    def _anchor(self) -> tuple[Labels, Ints]:
        """The pilot's tasks with a truth, or a sample: labels under new task codes, and their old codes."""
        labels, gold = self.pilot.problem.labels, self.pilot.problem.gold
        tasks = gold.tasks[np.argsort(mix(labels.tasks.hashes[gold.tasks], self.seed), kind="stable")]
        tasks = tasks[: np.searchsorted(np.cumsum(labels.per_task[tasks]), _ANCHOR_LABELS) + 1]
        code = np.full(len(labels.tasks), -1)
        code[tasks] = np.arange(len(tasks))
        kept = labels.take(code[labels.task] >= 0)
        anchor = Labels(code[kept.task], kept.worker, kept.label, labels.tasks.take(tasks), kept.workers, kept.classes)
        return anchor, tasks

    def _with_pilot(self, batch: _Batch, n_labels: int) -> Problem:
        """The simulated labels, followed by the real pilot with its gold. The simulated truth is never shown.

        Alone, a weak crowd's labels let EM settle with a rare class holding part of a common one. The pilot ties each
        class to its name, and a user has it to hand.
        """
        (anchor, tasks), n_tasks, real = self._anchor, len(batch.truth), self.pilot.problem
        labels = Labels(
            np.concatenate([np.repeat(np.arange(n_tasks), n_labels), anchor.task + n_tasks]),
            np.concatenate([batch.worker[:, :n_labels].ravel(), anchor.worker]),
            np.concatenate([batch.label[:, :n_labels].ravel(), anchor.label]),
            Ids(np.arange(n_tasks + len(tasks))),
            anchor.workers,
            anchor.classes,
        )
        known = np.maximum(np.arange(-n_tasks, len(tasks), dtype=np.int32), -1)
        gold = Known(known, real.gold.shares[real.gold.row[tasks]]) if self.has_truth else Known.of(None, labels)
        priors = Known(real.priors.row[np.append(batch.like, tasks)], real.priors.entries)
        return Problem(labels, gold, priors, groups=real.groups)


def share_right(shares: Floats, truth: Ints) -> float:
    """The accuracy of the highest of `shares` (task, class), with a tie counted as a fair draw."""
    top = shares >= shares.max(axis=1, keepdims=True) * (1 - TIE)
    return float(np.mean(top[np.arange(len(truth)), truth] / top.sum(axis=1)))


def _vote_right(label: Ints, truth: Ints, is_class: Bools) -> float:
    """As `share_right`, for the vote on these labels (task, turn). One that names a group is a vote for no class."""
    key = np.ascontiguousarray(label.T) + np.arange(len(truth)) * len(is_class)
    votes = np.zeros(len(truth) * len(is_class), np.int16)
    for turn, counts in zip(key, is_class[label.T], strict=True):
        votes[turn] += counts
    own, most = votes.reshape(len(truth), -1)[np.arange(len(truth)), truth], (given := votes[key]).max(axis=0)
    n_leaders = np.where(most > 0, (given == most).sum(axis=0) / np.maximum(most, 1), is_class.sum())
    return float(np.mean((own == most) / n_leaders))


def _band(draws: Floats) -> Floats:
    """(mean, low, high), each over the first axis."""
    mean, (low, high) = draws.mean(axis=0), middle(draws)
    return np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])


def _band_by_lead(fitted: Floats, quick: Floats) -> Floats:
    """On the arcsine scale, where a share's noise does not depend on its size and no band passes 100%."""
    fitted, quick = np.arcsin(np.sqrt(fitted)), np.arcsin(np.sqrt(quick))
    lead = fitted - quick[: len(fitted)]
    centre = quick.mean(axis=0) + lead.mean(axis=0)
    half = 1.96 * np.sqrt(quick.var(axis=0, ddof=1) + lead.var(axis=0, ddof=1) * (1 + 1 / len(lead)))
    return np.asarray(np.sin(np.clip([centre, centre - half, centre + half], 0, np.pi / 2)) ** 2)
