"""Cross-fitting: each gold task is scored by a model and a calibration that never saw it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from smallcrowd.data import Bools, Floats, Ids, Ints, Labels, mix
from smallcrowd.data.side import Embeddings, Predictions
from smallcrowd.models import Fit, Problem, Scorer, Sequences, SetFit, SetScorer, TaskPriors, Trace
from smallcrowd.models.calibration.calibration import Examples
from smallcrowd.models.calibration.folds import FEWEST_GOLD, FOLDS, assign_folds, cross_fit
from smallcrowd.models.machines.space import bursts

DEPTH = 20
"""Calibration covers this many labels, or `max_labels` where that is more."""
_EXAMPLE_CELLS = 250_000
"""Examples times classes in a calibration. Few tasks are shuffled several times to fill this; many are thinned."""
_MOST_ORDERS = 8
_TASK_WEIGHT = 2.0
"""All examples from one task together count as this many independent ones."""


def plain_scorer(fit: Fit, by_margin: bool) -> Scorer:
    """With the calibration that the model has by itself, without gold."""
    panel = fit.machines.panel if fit.machines else None
    if isinstance(fit, SetFit):
        return SetScorer(fit.evidence, fit.scorer.calibration, panel=panel, rates=fit.sets, met=[fit.classes])
    return replace(fit.scorer, by_margin=by_margin, panel=panel)


@dataclass(frozen=True, eq=False)
class Fold:
    """Some tasks of a problem, with a scorer that has not seen them."""

    problem: Problem
    scorer: Scorer

    @classmethod
    def of(cls, fit: Fit, problem: Problem, kept: Bools, by_margin: bool, judged: Bools | bool = True) -> "Fold":
        """Fits the `kept` tasks, and holds out the others that are `judged`. Even their embeddings stay unseen."""
        seen = problem.only(kept)
        machines = [_without(each, problem.labels.tasks.take(~kept)) for each in seen.labels.machines]
        seen = replace(seen, labels=replace(seen.labels, machines=tuple(machines)))
        return cls(problem.only(~kept & judged), plain_scorer(fit.refit(seen), by_margin))

    @property
    def labels(self) -> Labels:
        return self.problem.labels

    @cached_property
    def priors(self) -> TaskPriors:
        return self.scorer.priors(self.problem)

    def trace(self, runs: Sequences) -> Trace:
        return self.scorer.trace(runs, self.labels.workers, self.priors)


def _without(machine: Predictions | Embeddings, tasks: Ids) -> Predictions | Embeddings:
    if isinstance(machine, Predictions):
        return machine
    kept = tasks.find(machine.tasks) < 0
    return replace(machine, tasks=machine.tasks.take(kept), values=machine.values[kept])


def replay(folds: list[Fold], seed: int, most: int) -> Trace:
    """Labels are taken in the order of their times. Without times they are shuffled, since files are often sorted."""
    runs = [Sequences.of(fold.labels, seed if fold.labels.time is None else None, most) for fold in folds]
    return Trace.joined([fold.trace(run) for fold, run in zip(folds, runs, strict=True)])


def hold_out(
    fit: Fit, scorer: Scorer, problem: Problem, tasks: Ints, depth: int, seed: int
) -> tuple[Scorer, list[Fold]]:
    """Returns `scorer` calibrated on the gold of `tasks`, and each fold with a scorer that owes nothing to its gold.

    A burst of near-identical tasks is held out whole, since new tasks will have no twin among those fitted. Gold in too
    few bursts gives no folds. The models of the first paper and its baselines stay as published, without calibration.
    """
    leader = bursts(problem.labels, tasks)
    if len(leaders := np.unique(leader[tasks])) < FEWEST_GOLD:
        return scorer, []
    fold_of = assign_folds(problem.labels.tasks, leaders, seed)[leader]
    learn = partial(Fold.of, fit, problem, by_margin=scorer.by_margin, judged=np.isin(np.arange(len(leader)), tasks))
    folds = [fold for _, fold in cross_fit(fold_of, learn, "Checking against gold")]
    if not fit.traits.calibrated:
        return scorer, folds
    parts = [_examples(fold, max(depth, DEPTH), seed) for fold in folds]
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    fold_of = np.repeat(np.arange(FOLDS), [len(each.gold) for each in parts])

    def calibrated(plain: Scorer, kept: Bools) -> Scorer:
        calibration = plain.calibration.fitted(Examples._make(each[kept] for each in examples), plain.prevalence)
        return replace(plain, calibration=calibration)

    each = cross_fit(fold_of, lambda kept: calibrated(folds[fold_of[~kept][0]].scorer, kept), "Calibrating")
    checked = [replace(fold, scorer=own) for fold, (_, own) in zip(folds, each, strict=True)]
    return calibrated(scorer, fold_of >= 0), checked


def _examples(fold: Fold, depth: int, seed: int) -> Examples:
    labels, width = fold.labels, fold.scorer.n_slots
    room = _EXAMPLE_CELLS / FOLDS / max(width, 8) / np.minimum(labels.per_task, depth).sum()
    if room < 1:
        lots = mix(labels.tasks.hashes, seed + 1)
        labels = labels.take(lots[labels.task] <= np.quantile(lots[labels.per_task > 0], room, method="higher"))
    n_orders = int(np.clip(room, 1, _MOST_ORDERS))
    runs = Sequences.joined([Sequences.of(labels, seed + 1 + order, depth) for order in range(n_orders)])
    features, listed = fold.scorer.features(runs, labels.workers, fold.priors)
    runs = runs.opened() if fold.priors.opens else runs
    # Most decisions fall on the first few labels, so those weigh most.
    weight: Floats = 1 / np.sqrt(np.maximum(runs.n_labels, 1))
    weight *= _TASK_WEIGHT / n_orders / runs.each(np.add.reduceat(weight, runs.start[:-1]))
    gold = fold.problem.gold.among(runs.each(runs.task), listed)
    return Examples(features, fold.scorer.bias_codes(listed), runs.n_labels, gold, weight)
