"""Fitting a model and the trust in machines in turn.

At first the votes stand for the truth, which blames the machines for every disagreement. The model is then fitted with
their prior, which shows how good the workers are, and the trust is learned again from the workers' likelihood. That
needs gold, or tasks with several labels. Without either, nothing shows who erred, and the machines keep the blame.
Only a classifier that is learned from embeddings can share it out.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise, softmax
from smallcrowd.data.classes import Classes
from smallcrowd.data.ids import mix
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.predictions import Embeddings, Predictions
from smallcrowd.data.votes import count_votes
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.machines.opinions import Opinions, blocks
from smallcrowd.models.machines.panel import Fitted, Machine, Machines, Panel, Priors
from smallcrowd.models.machines.regression import Ridge
from smallcrowd.models.machines.trust import Trial, stacked

ROUNDS = 2
_CELLS, _FEWEST = 200_000, 1000
"""The trust is learned from this many tasks times classes, but from no fewer tasks than this."""
_FEWEST_CHECKED = 30
_BARE_VOICE = 1 / 3
"""Bare classes never show where a machine is sure. With a whole vote, chance would decide who wins a dispute."""
_GUESSING = np.linspace(0.1, 0.87, 12) ** 2
"""The shares of guessed labels that are tried. Each stands for a range in proportion to its root."""

Fit = TypeVar("Fit", bound=Fitted)


def fit_with_machines(fit_model: Callable[[Problem], Fit], problem: Problem) -> tuple[Fit, Machines]:
    labels, n_classes = problem.labels, len(problem.labels.classes)
    labelled, last = np.flatnonzero((labels.per_task > 0) | (problem.gold.row >= 0)), labels.machines[-1]
    opinions = [
        Opinions.of(each, labels.tasks, labels.classes, each.groups)
        for each in labels.machines
        if isinstance(each, Predictions)
    ]
    seen = np.any([each.tasks.find(labels.tasks)[labelled] >= 0 for each in labels.machines], axis=0)
    order = np.lexsort((mix(labels.tasks.hashes[labelled[seen]], 0), problem.gold.row[labelled[seen]] < 0))
    sample = labelled[seen][order[: max(_CELLS // n_classes, _FEWEST)]]
    classes = Classes.of(labels.classes)
    votes = count_votes(labels) @ _among_members(classes)
    given = np.bincount(labels.label, labels.weight, n_classes) @ _among_members(classes)
    prevalence = normalise(given + np.where(classes.is_group, 1e-9, 1.0))
    believed, classifier, ridge = partial(_vote_shares, votes), None, None
    if isinstance(last, Embeddings):
        require_bytes(12.0 * len(labels.tasks) * n_classes, "A classifier for these embeddings", "Merge some classes.")
        ridge = Ridge(last, labels.tasks, labelled, _rows(believed, labelled, problem))
    learned = np.array([isinstance(each, Embeddings) for each in labels.machines])
    likelihood, heeded = _rows(believed, sample, problem), None
    for _ in range(ROUNDS):
        if ridge is not None:
            classifier, own = ridge.learn(_rows(believed, labelled, problem))
            opinions[len(labels.machines) - 1 :] = [own]
        trial = Trial(np.log(prevalence), *stacked(opinions, sample), learned, _shows_who_errs(problem))
        if heeded is None:
            heeded = trial.worth_heeding(likelihood)
            if (heeded & learned).any() and ((labels.per_task == 1) & (problem.gold.row < 0)).any():
                gold = np.where(problem.gold.row[sample, None] >= 0, likelihood, 1)
                edge, likelihood = _share_blame(trial, heeded & learned, votes[sample].toarray(), gold)
                problem = replace(problem, edge=np.append(edge, 0))
            elif heeded.any() and np.isin(trial.shares[heeded], (0, 1)).all():
                problem = replace(problem, voice=_BARE_VOICE)
        priors = Priors(trial.learn(likelihood, heeded)[0], opinions)
        fit = fit_model(priors.stated_in(problem))
        believed, alone = partial(_halfway, votes, fit.consensus), fit.predict(problem, plain=True)
        if heeded.any() and trial.checked:
            likelihood = _rows(partial(_shares, alone), sample, problem) / np.maximum(alone.spread, 1e-9)
        elif not (heeded & learned).any():
            break
    records = (
        _record(given, own, problem, alone, sample) for given, own in zip(labels.machines, opinions, strict=True)
    )
    return fit, Machines(Panel(tuple(records), priors.trust, classifier), priors, alone.label, ridge)


def _share_blame(trial: Trial, heeded: Bools, votes: Floats, gold: Floats) -> tuple[Floats, Floats]:
    """`Problem.edge` and the likelihood of the `votes` (task, class), if a worker knows the class or else guesses.

    Workers guess even where the classifier is far from any doubt, and that tells their mistakes from its own. Other
    machines cannot show this, since they may be sure and wrong.
    """

    def supposing(guessing: float) -> tuple[Floats, Floats, float]:
        edge = 1 + (1 - guessing) / guessing / np.exp(trial.base)
        logs = votes * np.log(edge) + np.log(gold + 1e-30)
        top = logs.max(axis=1, keepdims=True)
        return edge, np.exp(logs - top), top.sum() + votes.sum() * np.log(guessing)

    fits = np.array([trial.learn(likelihood, heeded)[1] + rest for _, likelihood, rest in map(supposing, _GUESSING)])
    return supposing(float(softmax(fits + np.log(_GUESSING) / 2) @ _GUESSING))[:2]


def _among_members(classes: Classes) -> Any:
    """(label, class) A vote for a group is shared by its members."""
    from scipy.sparse import csr_array

    start, member = classes.members
    return csr_array((np.repeat(1 / np.diff(start), np.diff(start)), member, start), shape=(len(classes),) * 2)


def _shows_who_errs(problem: Problem) -> bool:
    """Whether enough labels can be checked without the machines: against gold, or against each other."""
    per_task = problem.labels.per_task
    return int(np.count_nonzero(per_task + (problem.gold.row >= 0) > 1)) >= _FEWEST_CHECKED


def _vote_shares(votes: Any, tasks: Ints) -> Floats:
    return normalise(votes[tasks].toarray() + 1e-12)


def _shares(consensus: Consensus, tasks: Ints) -> Floats:
    return consensus.take(tasks).matrix()


def _halfway(votes: Any, consensus: Consensus, tasks: Ints) -> Floats:
    """The consensus alone would unlearn a rare class, whose only labels it takes for mistakes."""
    return (_vote_shares(votes, tasks) + _shares(consensus, tasks)) / 2


def _rows(believed: Callable[[Ints], Floats], tasks: Ints, problem: Problem) -> Floats:
    """(task, class) With gold where there is any."""
    table = np.empty((len(tasks), len(problem.labels.classes)), dtype=np.float32)
    for rows in blocks(*table.shape):
        table[rows] = believed(tasks[rows])
    known = np.flatnonzero(problem.gold.row[tasks] >= 0)
    table[known] = problem.gold.share_of(tasks[known, None], np.arange(table.shape[1])[None])
    return table


def _record(
    given: Predictions | Embeddings, own: Opinions, problem: Problem, alone: Consensus, sample: Ints
) -> Machine:
    tasks = sample[own.present[sample]]
    shares, known = own.shares(tasks), problem.gold.row[tasks] >= 0
    top, label = shares.max(axis=1), np.where(known, problem.gold.label[tasks], alone.label[tasks])
    right = shares[np.arange(len(tasks)), label] >= top
    agreement, accuracy = (float(right[kept].mean()) if kept.any() else None for kept in (~known, known))
    spread = (float(top.mean()), float(top.std())) if len(top) else (0.0, 0.0)
    coverage = float(own.present[problem.labels.per_task > 0].mean())
    groups = given.groups if isinstance(given, Predictions) else {}
    return Machine(PurePath(given.name).name, groups, coverage, len(tasks), *spread, agreement, accuracy)
