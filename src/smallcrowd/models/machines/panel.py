"""The machines of a fit: all that turns their outputs for any task into its prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, Protocol

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, InputError, Ints, Labels, count, normalise, some
from smallcrowd.data.side import Embeddings, Groups
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.known import Entries, Known
from smallcrowd.models.engine.prior import filled_in
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.machines.opinions import Opinions, blocks, likeliest
from smallcrowd.models.machines.regression import Classifier, Ridge
from smallcrowd.models.machines.trust import Trust, stacked


@dataclass(frozen=True)
class Machine:
    """How one machine did where it was fitted."""

    name: str
    groups: Groups
    coverage: float
    """The share of the tasks with labels that it predicted."""
    n_tasks: int
    confidence: float
    deviation: float
    """The mean and standard deviation of its highest share, over those tasks."""
    agreement: float | None
    """How often its first choice held the crowd's own label, on the tasks without gold."""
    accuracy: float | None
    """The same for gold."""

    def describe(self, heeded: bool) -> str:
        checks = (("gold", self.accuracy), ("the crowd", self.agreement))
        agrees = " and with ".join(f"{what} on {share:.0%}" for what, share in checks if share is not None)
        verdict = "" if heeded else " That shows no skill, so it gets no weight."
        return f"{self.name}: its first choice agrees with {agrees or 'nothing known'} of tasks.{verdict}"


@dataclass(frozen=True, eq=False)
class Priors:
    """The machines' prior for the tasks of one table."""

    trust: Trust
    opinions: Sequence[Opinions]
    floors: Any = None
    """(task, class) Sparse. A learned classifier cannot rule out a label whose class it has hardly seen elsewhere."""

    @cached_property
    def present(self) -> Bools:
        """(task,) Whether a machine with any weight has seen it."""
        return np.asarray((np.array([each.present for each in self.opinions]) & self.trust.heeded[:, None]).any(axis=0))

    def of(self, tasks: Ints) -> Floats:
        """(task, class)"""
        return self.trust.prior(*stacked(self.opinions, tasks))

    def stated_in(self, problem: Problem) -> Problem:
        """The problem with this prior as its stated one. Any that it had counts too, as independent evidence."""
        given, is_class = problem.priors, ~Classes.of(problem.labels.classes).is_group
        present, n_classes, base = self.present | (given.row >= 0), len(is_class), np.exp(self.trust.base)
        tasks, keys, shares = np.flatnonzero(present), [np.zeros(0, dtype=np.int64)], [np.zeros(0)]
        for rows in blocks(len(tasks), n_classes):
            prior, own = self.of(tasks[rows]) * is_class, given.row[tasks[rows]] >= 0
            prior = prior if self.floors is None else normalise(np.maximum(prior, self.floors[tasks[rows]].toarray()))
            stated = given.share_of(tasks[rows][own, None], np.arange(n_classes)[None])
            prior[own] = normalise(prior[own] * filled_in(stated, base, n_classes) / base)
            top, prior = likeliest(prior)
            keys.append(((rows.start + np.arange(len(top)))[:, None] * n_classes + top)[prior > 0])
            shares.append((prior / np.maximum(prior.sum(axis=1, keepdims=True), 1))[prior > 0])
        row = np.where(present, np.cumsum(present) - 1, -1).astype(np.int32)
        entries = Entries(np.concatenate(keys), np.concatenate(shares), len(tasks), n_classes)
        return replace(problem, priors=Known(row, entries))


@dataclass(frozen=True, eq=False)
class Panel:
    machines: tuple[Machine, ...]
    trust: Trust
    classifier: Classifier | None
    """That of the last machine, if it gave embeddings."""

    @property
    def n_predicting(self) -> int:
        return len(self.machines) - (self.classifier is not None)

    def priors(self, labels: Labels) -> Priors:
        """For tasks that the fit has not seen, with the same machines in the same order."""
        kinds = [isinstance(each, Embeddings) for each in labels.machines]
        if kinds != [place >= self.n_predicting for place in range(len(self.machines))]:
            needed = [f"--predictions for {count(self.n_predicting, 'machine')}"] * bool(self.n_predicting)
            needed += ["--embeddings"] * (self.classifier is not None)
            names = some([each.name for each in self.machines])
            raise InputError(f"The rule was fitted with {names}. Give {' and '.join(needed)}, in the same order.")
        fitted, now = [each.name for each in self.machines], [PurePath(each.name).name for each in labels.machines]
        if any(name != own and name in fitted for name, own in zip(now, fitted, strict=True)):
            raise InputError(f"The rule was fitted with {some(fitted)}, not {some(now)}. Give them in that order.")
        opinions, classes = [], Classes.of(labels.classes).single
        for given, machine in zip(labels.machines, self.machines, strict=True):
            if not isinstance(given, Embeddings):
                opinions.append(Opinions.of(given, labels.tasks, classes, {**given.groups, **machine.groups}))
                continue
            assert self.classifier is not None
            own, learned = set(given.columns), set(self.classifier.columns)
            if own != learned:
                raise InputError(
                    f"{given.name}: the encoder or columns are not those fitted. It has {min(own - learned or own)}, "
                    f"and the rule has {min(learned - own or learned)}. Embed with the rule's encoder, or fit again."
                )
            opinions.append(self.classifier.opinions(given, labels.tasks))
        return Priors(self.trust, opinions)

    def describe(self) -> list[str]:
        return [each.describe(heeded) for each, heeded in zip(self.machines, self.trust.heeded.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class Machines:
    """What machines added to a fit."""

    panel: Panel
    priors: Priors
    """For the fitted tasks. None of them has vouched for itself."""
    crowd_label: Ints
    """(task,) By the labels alone."""
    ridge: Ridge | None


class Fitted(Protocol):
    """A `Fit`, as this folder knows one."""

    @property
    def consensus(self) -> Consensus: ...

    @property
    def machines(self) -> Machines | None: ...

    def predict(self, problem: Problem, plain: bool = False) -> Consensus: ...
