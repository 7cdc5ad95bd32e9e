"""One fit, looked at from every side: what the reports of `aggregate` and `workers` show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.frames import to_frame
from smallcrowd.data.progress import steps
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, fit_in_place, pose, traits_of
from smallcrowd.models.fit import Fit
from smallcrowd.models.registry import DEFAULT, make_model
from smallcrowd.quality.evaluate.result import Curve
from smallcrowd.quality.evaluate.scores import curve_of
from smallcrowd.quality.plan.pilot import fit_quietly
from smallcrowd.quality.workers import worker_columns
from smallcrowd.stopping.fitting.fit import FEWEST_GOLD
from smallcrowd.stopping.fitting.heldout import FOLDS, assign_folds
from smallcrowd.stopping.sequences import Sequences, Trace

N_DOUBTFUL = 12


@dataclass(frozen=True)
class Doubt:
    task: str
    label: str
    probability: float
    votes: Mapping[str, int]
    """The commonest first."""


@dataclass(frozen=True, eq=False)
class Details:
    """What a report needs of a review, beyond what its user sees."""

    problem: Problem
    fit: Fit
    workers: Mapping[str, Array]
    seed: int


@dataclass(frozen=True, eq=False)
class Review:
    """What `review` returns. `model` is the fitted model."""

    model: Estimator
    doubtful: tuple[Doubt, ...]
    held_out: Curve | None
    """How the consensus fares on gold that was hidden from the fit; None without enough gold."""
    _details: Details

    def consensus(self, proba: bool = False) -> Any:
        """The table that `aggregate` gives."""
        return self._details.fit.consensus.table(proba)

    def workers(self) -> Any:
        """The table that `rate_workers` gives."""
        return to_frame(self._details.workers, self._details.fit.consensus.backend)


def review(
    labels: Any,
    gold: Any = None,
    *,
    model: str | Estimator = DEFAULT,
    task_prior: Any = None,
    worker_groups: Any = None,
    seed: int = 0,
) -> Review:
    """Fits a model once for its consensus, its workers and its most doubtful tasks, ready for `write_report`.

    With gold, five more fits each hide a fifth of it, to measure accuracy and calibration. `seed` draws those fifths.
    """
    estimator = make_model(model)
    problem = pose(estimator, labels, gold, task_prior, worker_groups)
    fit = fit_in_place(estimator, problem)
    held_out = _held_out(estimator, problem, seed) if len(problem.gold.tasks) >= FEWEST_GOLD else None
    details = Details(problem, fit, worker_columns(fit, problem), seed)
    return Review(estimator, _doubtful(fit.consensus, problem), held_out, details)


def details_of(review: Review) -> Details:
    return review._details  # noqa: SLF001 (public members are promised for ever)


def _doubtful(consensus: Consensus, problem: Problem) -> tuple[Doubt, ...]:
    labels, names = problem.labels, problem.labels.classes.text
    unsure = np.flatnonzero((problem.gold.row < 0) & (labels.per_task > 0) & (consensus.probability < 0.9))
    doubts = []
    for task in unsure[np.argsort(consensus.probability[unsure], kind="stable")[:N_DOUBTFUL]]:
        own = labels.take(labels.task == task)
        votes = np.bincount(own.label, own.weight)
        tally = {names[code]: int(votes[code]) for code in np.argsort(-votes, kind="stable") if votes[code]}
        doubts.append(
            Doubt(labels.tasks.text_of(task), names[consensus.label[task]], consensus.probability[task], tally)
        )
    return tuple(doubts)


def _held_out(model: Estimator, problem: Problem, seed: int) -> Curve:
    labels, tasks = problem.labels, problem.gold.tasks
    fold_of = assign_folds(labels, tasks, FOLDS, seed)
    label, stated = np.empty(len(tasks), dtype=np.int32), np.empty(len(tasks))
    with steps("Checking against hidden gold, fold", FOLDS) as advance:
        for fold in range(FOLDS):
            blind, hidden = fit_quietly(model, problem.with_gold(fold_of != fold)).consensus, fold_of[tasks] == fold
            label[hidden], stated[hidden] = blind.label[tasks[hidden]], blind.probability[tasks[hidden]]
            advance()
    stated = np.clip(stated, 1e-9, 1 - 1e-9)
    # Each task is a run of one step: its verdict on all its labels.
    runs = Sequences(tasks, np.arange(len(tasks) + 1), np.zeros_like(label), label)
    trace = Trace(runs, label, stated, np.log(stated / (1 - stated)))
    return curve_of(traits_of(model).name, trace, problem.gold.label, labels.classes, "probability", False)
