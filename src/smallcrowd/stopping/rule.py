"""A rule: a fitted model plus the conditions for stopping."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data import Floats, Ids, InputError, Labels, as_lines, class_list, count, sums, warn
from smallcrowd.data.display import Displayed, Part
from smallcrowd.io.write import atomic_path
from smallcrowd.models import STORED, Counts, Evidence, Problem, Scorer, SetScorer, check_known, fine_labels
from smallcrowd.models.estimator import Estimator, fit_model, fresh, traits_of
from smallcrowd.models.learning import relearned
from smallcrowd.models.majority import MajorityVote
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.description import describe
from smallcrowd.stopping.file.rule import read_rule, rule_bytes
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.task import Task, rank_tasks
from smallcrowd.stopping.task_prior import live_prior, predicted_prior

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False, repr=False)
class Rule(Displayed):
    """Made by `fit_rule` or `load_rule`. A rule never changes, so threads can share it."""

    parts: RuleParts

    @classmethod
    def blank(cls, classes: Sequence[Any], policy: Any = None) -> "Rule":
        """For a project without gold yet: it tallies votes and accepts nothing.

        Unless the policy says `give_up`, it collects `max_labels` for each task, from which a real rule can learn.
        """
        names = class_list(classes)
        if not len(names):
            raise InputError("A rule needs at least one class.")
        own = Policy.read(policy, defaults={"give_up": False})
        own.check_voices(machines=False)
        each, nobody = np.arange(len(names)), np.zeros(len(names), dtype=np.int32)
        even = Labels(each, nobody, each, Ids(each), Ids([""]), names)
        scorer = fit_model(MajorityVote(), Problem.of(even)).scorer
        return cls(RuleParts(scorer, Conditions.of(own, names, np.inf), own, Aim("blank", 0.0), None))

    def __repr__(self) -> str:
        aim = self.parts.aim
        return f"<Rule: {self.model}, {aim.kind} {aim.value:g}, {'' if self.certified else 'un'}certified>"

    def _display(self) -> Iterator[Part]:
        yield from describe(self.parts)

    @property
    def classes(self) -> tuple[Any, ...]:
        """The classes that it knows. It refuses any other label."""
        return self.parts.classes

    @property
    def multiple(self) -> bool:
        """Whether it decides on sets of the classes."""
        return self.parts.tree.multiple

    @property
    def forecast(self) -> Forecast | None:
        """What to expect of the rule. A blank rule has none."""
        return self.parts.forecast

    @property
    def machines(self) -> tuple[str, ...]:
        """The names of the predictions that the rule was fitted with, and last of any embeddings."""
        panel = self.parts.scorer.panel
        return () if panel is None else tuple(each.name for each in panel.machines)

    @property
    def model(self) -> str:
        """The name of the model that it was fitted with."""
        return self.parts.scorer.evidence.model

    @property
    def policy(self) -> dict[str, Any]:
        """The policy in force, in the shape of a policy file."""
        return self.parts.policy.as_mapping()

    @property
    def target_accuracy(self) -> float | None:
        """The share of accepted labels that is to be right, if that is its promise."""
        return self.parts.aim.value if self.parts.aim.kind == "target" else None

    @property
    def overall_accuracy(self) -> float | None:
        """The share of all tasks that is to end up right, if that is its promise."""
        return self.parts.aim.value if self.parts.aim.kind == "overall" else None

    @property
    def per_class(self) -> bool:
        """Whether the promise is for each class."""
        return self.parts.aim.per_class

    @property
    def dominant_class(self) -> Any:
        """The class whose right answers the promise does not count, as it has most tasks. None if all count."""
        name = self.parts.aim.dominant
        return None if name is None else self.classes[self.parts.tree.codes[name]]

    @property
    def certified(self) -> bool:
        """Whether held-out gold vouches for the target accuracy, or for the overall one."""
        parts = self.parts
        void = self.accepts_nothing or parts.n_added or (parts.forecast and parts.forecast.unfounded)
        return parts.aim.promises and not void

    @property
    def accepts_nothing(self) -> bool:
        """True for a blank rule, and for one whose target is out of reach."""
        return bool(self.parts.conditions.accepts_nothing)

    def describe(self) -> str:
        """The promise, the rule, and what to expect, in plain words."""
        return "\n".join(line for part in describe(self.parts) for line in as_lines(part))

    def start(self, prediction: Any = None, embedding: Any = None, *, task_prior: Any = None) -> Task:
        """A task without labels. A rule that was fitted with machines takes what they say of it.

        Args:
            prediction: a class, or a mapping from classes to probabilities. For several machines, a list of those in
                the fitted order, with None for one that is missing. A rule on sets also takes `a;b` as a class.
            embedding: the task's numbers, in the order of the fitted columns.
            task_prior: needed if the rule was fitted with one. A dict from classes to probabilities, or from each
                feature to its value, or an empty one where nothing is known.
        """
        predicted = predicted_prior(self.parts, prediction, embedding)
        return Task(self.parts, live_prior(self.parts, predicted, task_prior), predicted is not None)

    def rank(self, worker: Any, tasks: Mapping[Key, Task]) -> list[tuple[Key, float]]:
        """The open tasks that this worker has not labelled, with the bits their label would add, the most first.

        A task that is nearly settled gains little, so where new tasks keep arriving, offer only the oldest few hundred.
        """
        return rank_tasks(self.parts, worker, tasks)

    def update(self, labels: Any, gold: Any = None, *, model: Estimator | None = None) -> "Rule":
        """A rule whose counts include the labels of these tasks with gold, less those that it has counted with gold.

        The calibration and the bar stay as they were, so the result is no longer certified. `model` is needed only for
        a model of your own.
        """
        parts = self.parts
        evidence, table = parts.scorer.evidence, parts.coded(labels)
        if model is not None and traits_of(model).name != evidence.model:
            raise InputError(f"The rule's model is {evidence.model}. To change it, fit again on all labels.")
        workers = evidence.workers.union(table.workers)
        table = replace(table, worker=workers.find(table.workers)[table.worker], workers=workers, declared=True)
        problem = Problem.of(table, gold)
        if not len(problem.gold.tasks):
            raise InputError("A rule is updated from tasks with gold. Give --gold FILE.")
        check_known(problem)
        known = problem.only(problem.gold.row >= 0).labels
        again = parts.has_counted(known)
        if again.any():
            warn(f"The rule has already counted {again.sum():,} of these {count(len(known), 'label')} with gold.")
        if again.all():
            return self
        if model is None and evidence.model not in STORED:
            raise InputError(
                f"The rule was fitted with your own model, {evidence.model}. Give that model to update it."
            )
        settings = {name: value for name, value in evidence.settings.items() if name != "sparse"}
        new, model = problem.with_labels(known.take(~again)), model or STORED[evidence.model](**settings)
        counts = _with_gold(evidence, new.coded_by(evidence.classes))
        old, evidence = parts.scorer, relearned(traits_of(fresh(model)), evidence, workers, *counts)
        scorer = Scorer(evidence, old.calibration, old.by_margin, old.panel)
        if isinstance(old, SetScorer):
            scorer = replace(old, evidence=evidence, rates=old.taught(new.labels, new.gold.label))
        counted = np.union1d(parts.counted, known.fingerprints())
        return Rule(replace(parts, scorer=scorer, n_added=parts.n_added + len(new.gold.tasks), counted=counted))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the rule's file, whole or not at all. `load_rule` opens it."""
        with atomic_path(Path(path)) as temporary:
            temporary.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of the rule's file, which `load_rule` also takes."""
        return rule_bytes(self.parts)


def _with_gold(evidence: Evidence, problem: Problem) -> tuple[Counts, Floats]:
    """The evidence's counts of labels and of tasks, with those of a problem whose tasks all have gold."""
    labels, gold, kinds = fine_labels(problem.labels), problem.gold, np.exp(evidence.hidden.kinds)
    labels, listed = labels.take(np.argsort(labels.task, kind="stable")), gold.top(len(labels.classes))
    weight: Floats = np.ones(len(labels))
    if evidence.copies is not None:
        start = np.append(0, np.cumsum(labels.per_task))
        weight = evidence.copies.with_more(len(labels.workers)).weights(start, labels.worker, labels.label)
    row, rank = np.nonzero(listed[labels.task] >= 0)
    task, true = labels.task[row], listed[labels.task[row], rank]
    by_kind = np.outer(weight[row] * gold.share_of(task, true), kinds)
    counts = evidence.counts.plus(labels.worker[row], labels.label[row], true, by_kind, len(labels.workers))
    task, rank = np.nonzero(listed >= 0)
    tasks = sums(listed[task, rank], gold.share_of(task, listed[task, rank]), len(labels.classes))
    return counts, evidence.tasks + np.outer(kinds, tasks).ravel()


def load_rule(source: str | os.PathLike[str] | bytes) -> Rule:
    """Opens a rule from its file, or from the file's content. Files of every earlier release open too."""
    return Rule(read_rule(bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source)))


def known_workers(rule: Rule) -> list[str]:
    """The ids of the workers that the rule was fitted on."""
    return rule.parts.scorer.evidence.workers.text
