"""All that can be given beside the labels, and the one way in which it is read into a `Problem`.

A library function takes these as keywords or as `**sides`, and calls `Inputs.among(locals())`. Then `read(labels)`
gives the table, `pose(model, table)` the problem, and `finish(fit, problem)` finishes a fit of it.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Protocol, TypedDict

import numpy as np

from smallcrowd.data import Classes, InputError, Labels, check_limits, checks, class_list, is_given, warn
from smallcrowd.data.errors import overlap_not_needed
from smallcrowd.data.side import Groups, Predictions
from smallcrowd.io.keywords import Function
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.predictions import no_labels, with_machines
from smallcrowd.io.side.scale import on_scale
from smallcrowd.io.side.tasks import with_tasks
from smallcrowd.io.side.taxonomy import with_taxonomy
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.gold.contradiction import doubt_gold, gold_and_labels
from smallcrowd.models.machines import alone
from smallcrowd.models.reference import consensus_as_gold, given_by_experts, with_crowd_heard


class Asked(Protocol):
    """An `Estimator`, as this file knows one."""

    classes: Sequence[Any] | None

    def _traits(self) -> Traits: ...


class Sides(TypedDict, total=False):
    """The `Inputs` that every function which learns takes."""

    reference: Any
    task_prior: Any
    worker_groups: Any
    predictions: Any
    prediction_task: str | None
    prediction_label: str | None
    embeddings: Any
    taxonomy: Any
    ordinal: bool
    off_scale: Any


def lists_sides(function: Function) -> Function:
    """Shows each keyword in place of `**sides`, to `help` and to a notebook's completion."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    for name, hint in Sides.__annotations__.items():
        own.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=getattr(Inputs, name), annotation=hint))
    function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    return function


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each is as `aggregate` takes it."""

    gold: Any = None
    task_prior: Any = None
    worker_groups: Any = None
    tasks: Any = None
    reference: Any = None
    predictions: Any = None
    prediction_task: str | None = None
    prediction_label: str | None = None
    embeddings: Any = None
    taxonomy: Any = None
    sure: float | None = None
    ordinal: bool = False
    off_scale: Any = ()
    whole: bool = False
    """As in `Problem`."""

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Inputs":
        """From the arguments of a library function, whose others may rule some out."""
        sides = arguments.get("sides", {})
        if unknown := sorted(sides.keys() - Sides.__annotations__.keys()):
            raise TypeError(f"There is no keyword argument {unknown[0]!r}.")
        check_limits(arguments := {**arguments, **sides})
        inputs = cls(**{each.name: arguments[each.name] for each in fields(cls) if each.name in arguments})
        if is_given(inputs.off_scale) and not inputs.ordinal:
            raise InputError("--off-scale goes with --ordinal.")
        if (inputs.prediction_task or inputs.prediction_label) and not is_given(inputs.predictions):
            raise InputError("--prediction-task and --prediction-label go with --predictions.")
        if inputs.sure is not None and checks.share("--sure", inputs.sure) <= 0.5:
            raise InputError(f"--sure must be above 0.5, not {inputs.sure:g}.")
        return inputs

    @cached_property
    def experts(self) -> Labels:
        with overlap_not_needed():
            return as_labels(self.reference)

    def read(self, labels: Any) -> Labels:
        """The labels with their taxonomy, tasks and machines, and without the reference's own. With predictions or
        tasks, they may be None."""
        if self.reference is not None and labels is not None:
            labels = as_labels(labels)
            if (own := given_by_experts(labels, self.experts)).any():
                warn("The labels include the reference's own. Those are left out, so that they do not count twice.")
                labels = labels.take(~own).compact()
        return self.with_sides(no_labels() if labels is None else as_labels(with_taxonomy(labels, self.taxonomy)))

    def with_sides(self, labels: Labels, known: Sequence[Groups] | None = None) -> Labels:
        """With the tasks and the machines. A rule gives the groups that it has `known`."""
        columns = self.prediction_task, self.prediction_label
        return with_machines(with_tasks(labels, self.tasks), self.predictions, self.embeddings, known, columns)

    def pose(self, model: Asked, table: Labels) -> Problem:
        """The problem that `model` is to solve, from what `read` gave."""
        problem = self.pose_unchecked(model, table)
        doubt_gold([gold_and_labels(problem)], problem.labels.classes)
        return problem

    def pose_unchecked(self, model: Asked, table: Labels) -> Problem:
        """Without holding the gold against the labels, which on a cluster lie elsewhere."""
        if not len(table):
            raise InputError("There are no labels to work with.")
        traits, gold = model._traits(), self.gold  # noqa: SLF001 (hidden from users only)
        check_limits({"multiple": table.multiple, "ordinal": self.ordinal, "reference": self.reference})
        if self.sure is not None and not Classes.of(table.classes).parents:
            raise InputError("--sure goes with --taxonomy.")
        if model.classes is not None:
            classes = class_list(model.classes).under(Classes.of(table.classes))
            if table.multiple:
                classes = classes.as_sets(Classes.of(table.classes).nothing)
            table = replace(table.with_classes(classes), declared=True)
        if self.reference is not None:
            gold = consensus_as_gold(self.experts, Classes.of(table.classes))
        problem = Problem.of(table, gold, self.task_prior, self.worker_groups)
        check_model(traits, problem)
        # Only now, since gold may have added a step to the scale.
        return replace(problem, labels=self.in_order(problem.labels), whole=self.whole)

    def in_order(self, labels: Labels) -> Labels:
        return replace(labels, classes=on_scale(labels, self.off_scale)) if self.ordinal else labels

    def as_predicted(self, table: Labels) -> Consensus:
        """For a table without labels."""
        check_limits(vars(self), "without_labels")
        return alone.as_predicted(table)

    def finish(self, fit: Fit, problem: Problem) -> Fit:
        """Where the gold was the consensus of a reference, it does not have the last word."""
        fit = fit if self.reference is None else with_crowd_heard(fit, problem)
        return fit if self.sure is None else replace(fit, consensus=replace(fit.consensus, sure=self.sure))


def pose(model: Asked, labels: Any, gold: Any = None, task_prior: Any = None, worker_groups: Any = None) -> Problem:
    """For what a model's own `fit` takes."""
    return Inputs(gold, task_prior, worker_groups, whole=True).pose(model, as_labels(labels, model.classes))


def seen_by(traits: Traits, problem: Problem) -> Problem:
    """Where models are compared, priors and groups go only to those that can use them."""
    bare = replace(problem, priors=Known.of(None, problem.labels), features=(), groups=None)
    return problem if traits.uses_features else bare


def check_model(traits: Traits, problem: Problem, whole_sets: bool = False) -> None:
    """Refuses what the model cannot use, however it came into the problem."""
    predicting = np.array([isinstance(each, Predictions) for each in problem.labels.machines], dtype=bool)
    used = {"predictions": bool(predicting.any()), "embeddings": not predicting.all(), "task_prior": problem.has_prior}
    taxonomy = bool(Classes.of(problem.labels.classes).parents)
    traits.check(**used, whole_sets=whole_sets, worker_groups=problem.groups, taxonomy=taxonomy)
