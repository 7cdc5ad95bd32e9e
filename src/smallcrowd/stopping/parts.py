"""What a rule is made of. Tasks, reasons and the rule file work on this, and `Rule` is its public face."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data import Bools, Classes, Ids, InputError, Ints, Labels, as_text, some, suggest
from smallcrowd.data.errors import overlap_not_needed
from smallcrowd.data.labels import one_per_row
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.io.read import as_labels
from smallcrowd.models import Scorer
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.policy import Policy


@dataclass(frozen=True, eq=False)
class RuleParts:
    scorer: Scorer
    conditions: Conditions
    policy: Policy
    aim: Aim
    forecast: Forecast | None
    n_added: int = 0
    """The gold tasks that `update` has added since the fit."""
    counted: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Fingerprints of the labels that were counted with gold."""
    stated: float = 0.0
    """The share of the fitted tasks that had a task prior."""

    @cached_property
    def prior_needed(self) -> str:
        """The kind of task prior that the rule was fitted with, in words, if any."""
        features = sorted(self.scorer.evidence.prior.features)
        return f"the features {some(features, 30)}" if features else "class probabilities" * bool(self.stated)

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        return tuple(self.tree.tolist())

    @cached_property
    def tree(self) -> Classes:
        """The classes, with their order and their groups."""
        return self.scorer.classes

    @cached_property
    def usable(self) -> list[bool]:
        unusable = np.array([each.unusable for each in self.policy.by_code(self.tree.plain)])
        name, member = self.tree.members_in(np.arange(len(self.tree)))
        return list((np.bincount(name, unusable[member]) == 0).tolist())

    def over(self, classes: Classes) -> "RuleParts":
        """Where tasks have sets, a copy for one use, which also has those that follow its own `classes`."""
        if not self.tree.multiple:
            return self
        parts = replace(self, scorer=self.scorer.over(classes), conditions=self.conditions.over(classes))
        vars(parts)["tree"] = classes
        return parts

    def meeting(self, labels: Iterable[Any]) -> tuple["RuleParts", list[int]]:
        """The rule `over` these labels, and their codes. Where tasks have sets, a label may be a list or `a;b`."""
        tree, codes = self.tree, []
        for label in labels:
            listed = isinstance(label, list | tuple | set | frozenset)
            unknown = tree.multiple and tree.code_of(label, loosely=True) < 0
            if unknown and (listed or members_of_set(as_text(label))):
                label = set_name(label if listed else members_of_set(as_text(label)), tree.nothing)
                tree = tree.with_sets([label]) if tree.has_members(label) else tree
            if (code := tree.code_of(label, loosely=True)) < 0:
                raise no_class(label, tree.plain)
            codes.append(code)
        return self.over(tree), codes

    def read(self, labels: Any) -> Labels:
        """Where tasks have sets, a worker's rows for a task are one answer, however few of them there are."""
        with overlap_not_needed():
            return as_labels(labels, self.classes, self.tree.multiple or None)

    def coded(self, labels: Any) -> Labels:
        """The labels, read and coded by the rule's classes."""
        advice = " If they are real classes, fit the rule again with every class listed in --classes."
        return one_per_row(self.read(labels)).with_classes(self.tree, "the rule's classes", advice)

    def has_counted(self, labels: Labels) -> Bools:
        return np.isin(labels.fingerprints(), self.counted)


def no_class(name: Any, classes: Ids) -> InputError:
    close = suggest(as_text(name), classes.text)
    return InputError(f"{name!r} is not a class of this rule.{close} It has {some(classes.text, 30)}.")
