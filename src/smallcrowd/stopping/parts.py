"""What a rule is made of. Tasks, reasons and the rule file work on this, and `Rule` is its public face."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import overlap_not_needed, some
from smallcrowd.data.labels import Labels, one_per_row
from smallcrowd.io.read import as_labels
from smallcrowd.models.evidence.scorer import Scorer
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
        return self.scorer.evidence.classes

    @cached_property
    def usable(self) -> list[bool]:
        return [not each.unusable for each in self.policy.by_code(self.tree)]

    def coded(self, labels: Any) -> Labels:
        """The labels, read and coded by the rule's classes."""
        advice = " If they are real classes, fit the rule again with every class listed in --classes."
        with overlap_not_needed():
            return one_per_row(as_labels(labels, self.classes)).with_classes(self.tree, "the rule's classes", advice)

    def has_counted(self, labels: Labels) -> Bools:
        return np.isin(labels.fingerprints(), self.counted)
