"""Cross-fitting: each gold task is scored by a model and a calibration that never saw it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels
from smallcrowd.models.consensus import with_remainder
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.scores import VOTES
from smallcrowd.models.fit import Fit
from smallcrowd.models.gold.folds import FOLDS, assign_folds
from smallcrowd.models.machines.panel import Priors
from smallcrowd.models.taxonomy.learning import fine_labels
from smallcrowd.stopping.file.kinds import scorer_for
from smallcrowd.stopping.fitting.calibration import DEPTH, Examples, calibrate
from smallcrowd.stopping.scoring.scorer import Scorer
from smallcrowd.stopping.sequences import Sequences, Trace

_EXAMPLE_CELLS = 250_000
"""Examples times classes in a calibration. Few tasks are shuffled several times to fill this; many are thinned."""
_MOST_ORDERS = 8
_TASK_WEIGHT = 2.0
"""All examples from one task together count as this many independent ones."""


def plain_scorer(fit: Fit, depth: int, by_margin: bool) -> Scorer:
    """With the calibration that the model has by itself, without gold."""
    panel = None if fit.machines is None else fit.machines.panel
    return scorer_for(fit.evidence, fit.calibration(max(depth, DEPTH)), by_margin, panel)


@dataclass(frozen=True, eq=False)
class Fold:
    labels: Labels
    scorer: Scorer

    @cached_property
    def priors(self) -> Priors | None:
        return self.scorer.priors(self.labels)

    def trace(self, runs: Sequences) -> Trace:
        return self.scorer.trace(runs, self.labels.workers, self.priors)


def replay(folds: list[Fold], seed: int, most: int) -> Trace:
    """Labels are taken in the order of their times. Without times they are shuffled, since files are often sorted."""
    runs = [Sequences.of(fold.labels, seed if fold.labels.time is None else None, most) for fold in folds]
    return Trace.joined([fold.trace(run) for fold, run in zip(folds, runs, strict=True)])


def hold_out(fit: Fit, problem: Problem, held: Bools, depth: int, by_margin: bool) -> Fold:
    """The `held` tasks, with an uncalibrated scorer from all the others."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = fit.refit(problem.only(~held))
    return Fold(problem.labels.take(held[problem.labels.task]), plain_scorer(fitted, depth, by_margin))


def cross_fit(
    fit: Fit, scorer: Scorer, problem: Problem, tasks: Ints, depth: int, seed: int, advance: Callable[[], None]
) -> tuple[Scorer, list[Fold]]:
    """Returns `scorer` calibrated on the gold of `tasks`, and each fold with a scorer that owes nothing to its gold.

    The models of the first paper and its baselines stay as published, without calibration.
    """
    fold_of = assign_folds(problem.labels, tasks, FOLDS, seed)
    folds = []
    for fold in range(FOLDS):
        folds.append(hold_out(fit, problem, fold_of == fold, depth, scorer.by_margin))
        advance()
    if not fit.traits.calibrated:
        return scorer, folds
    fine = [Fold(fine_labels(fold.labels), fold.scorer.fine) for fold in folds]
    if not all(len(fold.labels) for fold in fine):
        return scorer, folds
    examples = [_examples(fold, problem, max(depth, DEPTH), seed) for fold in fine]

    def calibrated(plain: Scorer, parts: list[Examples]) -> Scorer:
        return replace(plain, calibration=calibrate(Examples.joined(parts), plain.calibration))

    for place, plain in enumerate(folds):
        folds[place] = replace(plain, scorer=calibrated(plain.scorer, examples[:place] + examples[place + 1 :]))
        advance()
    return calibrated(scorer, examples), folds


def _examples(fold: Fold, problem: Problem, depth: int, seed: int) -> Examples:
    labels, width = fold.labels, fold.scorer.n_slots
    room = _EXAMPLE_CELLS / FOLDS / max(width, 8) / np.minimum(labels.per_task, depth).sum()
    if room < 1:
        lots = mix(labels.tasks.hashes, seed + 1)
        labels = labels.take(lots[labels.task] <= np.quantile(lots[labels.per_task > 0], room, method="higher"))
    n_orders = int(np.clip(room, 1, _MOST_ORDERS))
    runs = Sequences.joined([Sequences.of(labels, seed + 1 + order, depth) for order in range(n_orders)])
    features, listed = fold.scorer.features(runs, labels.workers, fold.priors)
    runs = runs if fold.priors is None else runs.opened()
    np.maximum(features, np.array([-200, -30, 0], dtype=np.float32)[:, None], out=features)
    # Most decisions fall on the first few labels, so those weigh most.
    weight: Floats = 1 / np.sqrt(np.maximum(runs.n_labels, 1))
    weight *= _TASK_WEIGHT / n_orders / runs.each(np.add.reduceat(weight, runs.start[:-1]))
    task = runs.each(runs.task)
    if listed is None:
        gold = problem.gold.shares[problem.gold.row[task]]
        classes = np.broadcast_to(np.arange(width), gold.shape)
        return Examples(features, runs.n_labels, gold, weight, np.full(gold.shape, 1 / width), classes)
    gold = with_remainder(problem.gold.share_of(task[:, None], listed))
    even = with_remainder((listed >= 0) / np.count_nonzero(fold.scorer.prevalence()))
    spread = normalise(even + fold.scorer.calibration.vote_weight * features[:, VOTES])
    return Examples(features, runs.n_labels, gold, weight, spread, np.pad(listed, ((0, 0), (0, 1)), constant_values=-1))
