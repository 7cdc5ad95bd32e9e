"""A rule: a fitted model plus the conditions for stopping."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data.arrays import Bools, Ints
from smallcrowd.data.classes import class_list
from smallcrowd.data.errors import InputError, count, overlap_not_needed, warn
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, one_per_row
from smallcrowd.io.read import as_labels
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, fit_model
from smallcrowd.models.majority import MajorityVote
from smallcrowd.stopping import routing
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.forecast import Aim, Forecast, describe
from smallcrowd.stopping.heldout import plain_scorer
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.scorer import Scorer
from smallcrowd.stopping.task import Task

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """Made by `fit_rule` or `load_rule`. A rule never changes, so threads can share it."""

    _scorer: Scorer
    _conditions: Conditions
    _policy: Policy
    _aim: Aim
    forecast: Forecast | None
    _n_added: int = 0
    _counted: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Fingerprints of the labels that were counted with gold."""

    @classmethod
    def blank(cls, classes: Sequence[Any], policy: Any = None) -> "Rule":
        """For a project without gold yet: it tallies votes and accepts nothing.

        Unless the policy says `give_up`, it collects `max_labels` for each task, from which a real rule can learn.
        """
        names = class_list(classes)
        if not len(names):
            raise InputError("A rule needs at least one class.")
        own = Policy.read(policy, defaults={"give_up": False})
        each, nobody = np.arange(len(names)), np.zeros(len(names), dtype=np.int32)
        even = Labels(each, nobody, each, Ids(each), Ids([""]), names)
        scorer = plain_scorer(fit_model(MajorityVote(), Problem.of(even)), own.max_labels, by_margin=False)
        return cls(scorer, Conditions.of(own, names, np.inf), own, Aim("blank", 0.0), None)

    def __repr__(self) -> str:
        return f"<Rule: {self.model}, {self._aim.kind} {self._aim.value:g}, {'' if self.certified else 'un'}certified>"

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        return tuple(self._scorer.evidence.classes.tolist())

    @property
    def model(self) -> str:
        return self._scorer.evidence.model

    @property
    def policy(self) -> dict[str, Any]:
        """The policy in force, in the shape of a policy file."""
        return self._policy.as_mapping()

    @property
    def target_accuracy(self) -> float | None:
        return self._aim.value if self._aim.kind == "target" else None

    @property
    def certified(self) -> bool:
        """Whether held-out gold vouches for the target accuracy."""
        return self._aim.kind == "target" and not self._conditions.accepts_nothing and not self._n_added

    @property
    def accepts_nothing(self) -> bool:
        """True for a blank rule, and for one whose target is out of reach."""
        return bool(self._conditions.accepts_nothing)

    def describe(self) -> str:
        """The promise, the rule, and what to expect, in plain words."""
        return describe(
            self._aim, self._conditions, self.forecast, self.model, self._scorer.evidence.link, self._n_added
        )

    def start(self) -> Task:
        """A task without labels."""
        return Task(self)

    def rank(self, worker: Any, tasks: Mapping[Key, Task]) -> list[tuple[Key, float]]:
        """The open tasks that this worker has not labelled, with the bits their label would add, the most first.

        A task that is nearly settled gains little, so where new tasks keep arriving, offer only the oldest few hundred.
        """
        if not isinstance(tasks, Mapping) or not all(self._is_like(task._rule) for task in tasks.values()):
            raise InputError("rank needs a dict of tasks, each from the start of a rule with the same classes.")
        return routing.rank(self._scorer, worker, tasks)

    def _is_like(self, other: "Rule") -> bool:
        return other is self or (other.classes == self.classes and type(other._scorer) is type(self._scorer))

    def update(self, labels: Any, gold: Any = None, *, model: Estimator | None = None) -> "Rule":
        """A rule whose counts include the labels of these tasks with gold, less those that it has counted with gold.

        The calibration and the bar stay as they were, so the result is no longer certified. `model` is needed only for
        a model of your own.
        """
        evidence, table = self._scorer.evidence, self._coded(labels)
        workers = evidence.workers.union(table.workers)
        table = replace(table, worker=workers.find(table.workers)[table.worker], workers=workers, declared=True)
        problem = Problem.of(table, gold)
        if not len(problem.gold.tasks):
            raise InputError("A rule is updated from tasks with gold. Give --gold FILE.")
        known = problem.only(problem.gold.row >= 0).labels
        again = self._has_counted(known)
        if again.any():
            warn(f"The rule has already counted {again.sum():,} of these {count(len(known), 'label')} with gold.")
        if again.all():
            return self
        new = problem.with_labels(known.take(~again))
        return replace(
            self,
            _scorer=replace(self._scorer, evidence=evidence.with_gold(new, model)),
            _n_added=self._n_added + len(new.gold.tasks),
            _counted=np.union1d(self._counted, known.fingerprints()),
        )

    def _has_counted(self, labels: Labels) -> Bools:
        return np.isin(labels.fingerprints(), self._counted)

    def save(self, path: str | os.PathLike[str]) -> None:
        from smallcrowd.stopping.storage import save_rule

        save_rule(self, path)

    def to_bytes(self) -> bytes:
        """The content of the rule's file, which `load_rule` also takes."""
        from smallcrowd.stopping.storage import rule_bytes

        return rule_bytes(self)

    def _coded(self, labels: Any) -> Labels:
        with overlap_not_needed():
            advice = " If they are real classes, fit the rule again with every class listed in --classes."
            return one_per_row(as_labels(labels)).with_classes(
                self._scorer.evidence.classes, "the rule's classes", advice
            )

    @cached_property
    def _usable(self) -> list[bool]:
        return [not each.unusable for each in self._policy.by_code(self._scorer.evidence.classes)]


def known_workers(rule: Rule) -> list[str]:
    """The ids of the workers that the rule was fitted on."""
    return rule._scorer.evidence.workers.text
