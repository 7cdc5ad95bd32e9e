"""The default model's fit where a task has a set of classes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Classes, Floats, Ints, Labels, sums
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration.calibration import Calibration
from smallcrowd.models.calibration.kernels import LIKELIHOOD
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit
from smallcrowd.models.multiple.model import LISTED, SetRates, learn

LEAST = 1e-3
"""Less likely sets get no name of their own."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SetFit(Fit):
    single: Fit
    """Of the same answers, with every set of several as one class. It learns the priors and the trust in machines."""
    sets: SetRates
    confusions: Counter[tuple[int, int]]
    """Expected, by the true and the named class of `single`."""

    @property
    def classes(self) -> Classes:
        return Classes.of(self.consensus.classes)

    def posterior(self, problem: Problem) -> Consensus:
        return self.predict(problem, plain=True) if self.machines is None else self.consensus

    def predict(self, problem: Problem, plain: bool = False) -> Consensus:
        merged = problem.coded_by(Classes.of(problem.labels.classes).single)
        return _consensus(self.single, self.sets, problem, merged, self.single.predict(merged, plain), plain)


def fit_sets(fit_single: Callable[[Problem], Fit], problem: Problem) -> SetFit:
    labels, classes = problem.labels, Classes.of(problem.labels.classes)
    single = fit_single(merged := problem.coded_by(classes.single))
    assert single.traits.iterations is not None
    # Tasks that only machines have seen would slow the learning, and teach nothing.
    (start, worker, label), seen = _by_task(labels), (labels.per_task > 0) | (problem.gold.row >= 0)
    answers = start[np.append(seen, True)], worker, label, problem.gold.label[seen]
    sets, convergence, confusions = learn(classes, *answers, len(labels.workers), single.traits.iterations)
    stated = merged if single.machines is None else single.machines.priors.stated_in(merged)
    consensus = _consensus(single, sets, problem, stated, single.consensus)
    own: dict[str, Any] = {"consensus": consensus, "convergence": convergence, "refit": partial(fit_sets, fit_single)}
    shared = {name: getattr(single, name) for name in Fit.__dataclass_fields__}
    fit = SetFit(**shared | own, single=single, sets=sets, confusions=confusions)
    if single.machines is None:
        return fit
    crowd = fit.predict(problem)
    return replace(fit, machines=replace(single.machines, crowd_label=fit.classes.find(crowd.classes)[crowd.label]))


def _by_task(labels: Labels) -> tuple[Ints, Ints, Ints]:
    order = np.argsort(labels.task, kind="stable")
    return np.append(0, np.cumsum(labels.per_task)), labels.worker[order], labels.label[order]


def _consensus(
    single: Fit, sets: SetRates, problem: Problem, merged: Problem, alone: Consensus, plain: bool = False
) -> Consensus:
    """Where no answer names several classes, `alone` says which class it is, if there is only one."""
    labels, classes, n_tasks = problem.labels, Classes.of(problem.labels.classes), len(problem.labels.tasks)
    require_bytes(50.0 * n_tasks * len(classes.single) * merged.has_prior, "Priors for sets", "Give --no-multiple.")
    weights = Calibration.without_gold(np.ones(2), 0.0, 0.0).weights  # Each class is a question of yes or no.
    power = None if plain else weights[np.minimum(labels.per_task, len(weights) - 1), LIKELIHOOD]
    (start, worker, label), prior = _by_task(labels), single.scorer.priors(merged).of(np.arange(n_tasks))
    found = sets.follow(classes, start, single.workers.find(labels.workers)[worker], label, prior, power, LEAST)
    counts, at, task, classes = found.counts, found.candidates.layout, found.candidates.task, found.classes
    simple = sums(labels.task, classes.is_set[labels.label], n_tasks) == 0

    width, blank = len(classes.single), classes.single.blank
    one = alone.shares * (alone.slots != width - 1)
    one = one * (simple * counts.simple / np.maximum(one.sum(axis=1), 1e-30))[:, None]
    presence = replace(alone, shares=one).presence()
    present = np.where(simple[task], counts.in_company, counts.probability) * (at.label < width - 1)
    presence += csr_array((present, (task, at.label)), presence.shape)
    if blank >= 0:
        presence += csr_array((counts.empty * ~simple, (np.arange(n_tasks), np.full(n_tasks, blank))), presence.shape)

    # A sighting that nobody contradicts is never a blank. That doubt goes to the last slot.
    one[(alone.slots < 0) | ((alone.slots == blank) & at.sighted[:, None])] = 0
    shares = np.hstack([found.shares[:, :-1] * (classes.is_set[found.listed[:, :-1]] | ~simple[:, None]), one])
    listed = np.hstack([found.listed[:, :-1], classes.find(classes.single)[alone.slots]])
    top = np.argsort(-shares, axis=1, kind="stable")[:, :LISTED]
    shares, listed = np.take_along_axis(shares, top, axis=1), np.take_along_axis(listed, top, axis=1)
    listed = np.pad(np.where(shares > 0, listed, -1).astype(np.int32), ((0, 0), (0, 1)), constant_values=-1)
    rest: Floats = np.maximum(1 - shares.sum(axis=1, keepdims=True), 1e-12)
    shares = np.hstack([shares, rest])
    consensus = Consensus.of(replace(labels, classes=classes), shares, listed, np.zeros(len(classes)))
    unlisted = csr_array((presence - consensus.presence()).multiply(1 / rest))
    unlisted.data = unlisted.data.clip(0, 1)
    return problem.gold.laid_over(replace(consensus, unlisted=unlisted))
