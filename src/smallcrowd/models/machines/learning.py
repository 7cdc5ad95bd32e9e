"""Fitting a model and the trust in machines in turn.

At first the votes stand for the truth, which blames the machines for every disagreement. The model is then fitted with
their prior, which shows how good the workers are, and the trust is learned again from the workers' likelihood. That
needs gold, or tasks with several labels. Without either, nothing shows who erred, and the machines keep the blame.
Only a classifier that is learned from embeddings can pass some on, to workers who differ from it more than others do.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Bools, Classes, Floats, Ints, Labels, count_votes, mix, normalise, softmax, sums
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.side import Embeddings, Predictions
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
_SEEMING, _BLAME = np.linspace(0.01, 0.97, 49), 0.9
"""What a worker may seem to guess, and the classifier's part of the least. With all, no label is in doubt."""

Fit = TypeVar("Fit", bound=Fitted)


def fit_with_machines(fit_model: Callable[[Problem], Fit], problem: Problem) -> tuple[Fit, Machines]:
    labels, n_classes = problem.labels, len(problem.labels.classes)
    labelled, last = np.flatnonzero((labels.per_task > 0) | (problem.gold.row >= 0)), labels.machines[-1]
    predicting = [each for each in labels.machines if isinstance(each, Predictions)]
    opinions = [Opinions.of(each, labels.tasks, labels.classes, each.groups) for each in predicting]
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
    likelihood, heeded, checked = _rows(believed, sample, problem), None, _checked(problem).sum() >= _FEWEST_CHECKED
    floors = None if ridge is None else csr_array((votes > 0) * (prevalence * 0.5 ** np.maximum(given - 1, 0)))
    for _ in range(ROUNDS):
        if ridge is not None:
            classifier, own = ridge.learn(_rows(believed, labelled, problem))
            opinions[len(labels.machines) - 1 :] = [own]
        trial = Trial(np.log(prevalence), *stacked(opinions, sample), learned, checked)
        if heeded is None:
            heeded = trial.worth_heeding(likelihood)
            if (heeded & learned).any() and ((labels.per_task == 1) & (problem.gold.row < 0)).any():
                edge, likelihood = _share_blame(trial, heeded & learned, problem, sample)
                problem = replace(problem, edge=edge)
            elif heeded.any() and np.isin(trial.shares[heeded], (0, 1)).all():
                problem = replace(problem, voice=_BARE_VOICE)
        # Once the blame is settled, the higher floors can keep the classifier from being too sure.
        priors = Priors(replace(trial, checked=True).learn(likelihood, heeded)[0], opinions, floors)
        fit = fit_model(priors.stated_in(problem))
        believed, alone = partial(_halfway, votes, fit.consensus), fit.predict(problem, plain=True)
        if heeded.any() and trial.checked:
            likelihood = _rows(partial(_shares, alone), sample, problem) / np.maximum(alone.spread, 1e-9)
        elif not (heeded & learned).any():
            break
    pairs = zip(labels.machines, opinions, strict=True)
    records = (_record(given, own, problem, alone, sample) for given, own in pairs)
    return fit, Machines(Panel(tuple(records), priors.trust, classifier), priors, alone.label, ridge)


def _share_blame(trial: Trial, heeded: Bools, problem: Problem, sample: Ints) -> tuple[Floats, Floats]:
    """`Problem.edge` and the likelihood of the `sample`'s labels, if a worker knows the class or else guesses.

    The classifier's sure mistakes make lone labels look like guesses. So where others are checked, those alone count.
    """
    labels, base, members = problem.labels, np.exp(trial.base), _among_members(Classes.of(problem.labels.classes))
    own, kept = labels.take(np.isin(labels.task, sample)), _checked(problem)[sample]
    task, kept = labels.tasks.take(sample).find(labels.tasks)[own.task], kept | (kept.sum() < _FEWEST_CHECKED)
    weight = np.ones(len(own)) if own.weight is None else own.weight.astype(float)
    votes = csr_array((weight, (task, np.arange(len(own)))), shape=(len(sample), len(own)))
    gold = np.log(_rows(lambda tasks: np.ones((len(tasks), len(base))), sample, problem) + 1e-30)
    shown = replace(trial, shares=trial.shares[:, kept], present=trial.present[:, kept])

    def supposing(guessing: Floats) -> tuple[Floats, float]:
        edges = np.log1p((1 / guessing[own.worker] - 1) / (members @ base)[own.label])
        top = (logs := (votes.multiply(edges) @ members[own.label]).toarray() + gold).max(axis=1)
        return np.exp(logs - top[:, None]), (top + votes @ np.log(guessing[own.worker]))[kept].sum()

    tried = (supposing(np.full(len(labels.workers), each)) for each in _GUESSING)
    fits = np.array([shown.learn(likelihood[kept], heeded)[1] + rest for likelihood, rest in tried])
    guessing = np.full(len(labels.workers), softmax(fits + np.log(_GUESSING) / 2) @ _GUESSING)
    if not trial.checked:
        prior = trial.learn(supposing(guessing)[0], heeded)[0].prior(trial.shares, trial.present)
        guessing = _own_guessing(own, weight, (members @ (prior / base).T)[own.label, task])
    edge = np.ones(len(labels.tasks))
    edge[labels.task] = 1 + (1 / guessing - 1)[labels.worker] / (members @ base)[labels.label]
    return edge, supposing(guessing)[0]


def _own_guessing(labels: Labels, weight: Floats, support: Floats) -> Floats:
    """(worker,) The classifier errs alike whoever labels, so it takes the blame for what all workers seem to guess.

    Each one's excess is exponential, with no scale favoured. `support` is a label's prior over its prevalence.
    """
    logs = np.log(_SEEMING + np.outer(support, 1 - _SEEMING)).T * weight
    records = softmax(np.array([sums(labels.worker, each, len(labels.workers)) for each in logs]).T)
    shared, scale = (each.reshape(-1, 1) for each in np.meshgrid(_SEEMING[:-1], _GUESSING))
    crowds = normalise(np.exp(-abs(_SEEMING - shared) / scale) * (shared <= _SEEMING))
    belief = softmax(np.array([np.log(records @ each + 1e-300).sum() for each in crowds]) - np.log(scale[:, 0]) / 2)
    others = records ** (1 - 1 / np.maximum(labels.per_worker, 1))[:, None]  # No label is evidence against itself.
    seeming, blame = normalise(others * (belief @ crowds) + 1e-300) @ _SEEMING, _BLAME * belief @ shared
    return np.asarray(np.maximum((seeming - blame) / (1 - blame), _GUESSING[0]))


def _among_members(classes: Classes) -> Any:
    """(label, class) A vote for a group is shared by its members."""
    start, member = classes.members
    return csr_array((np.repeat(1 / np.diff(start), np.diff(start)), member, start), shape=(len(classes),) * 2)


def _checked(problem: Problem) -> Bools:
    """(task,) Whether its labels can be checked without the machines: against gold, or against each other."""
    return np.asarray(problem.labels.per_task + (problem.gold.row >= 0) > 1)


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
