"""What the searches for a rule share: held-out gold to replay, and the groups of classes that have a promise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Ids, Ints
from smallcrowd.models import Known, Trace
from smallcrowd.stopping.conditions import Conditions, Outcomes
from smallcrowd.stopping.fitting.giving_up import SimulatedContinuations
from smallcrowd.stopping.forecast import Aim
from smallcrowd.stopping.tally import Tally

SHARED, UNCOVERED, OWN = range(3)
"""Groups: the classes without a target of their own, those with too little gold for theirs, and one for each other."""


class Groups(NamedTuple):
    of_class: Ints
    target: Floats
    """(group,)"""


class Certified(NamedTuple):
    conditions: Conditions
    uncovered: Bools
    """(class,)"""
    tally: Tally


@dataclass(frozen=True, eq=False)
class Search:
    aim: Aim
    held_out: Trace
    fold: Ints
    """(run,)"""
    gold: Known
    continuations: SimulatedContinuations
    classes: Ids
    calibrated: bool

    @cached_property
    def base(self) -> Conditions:
        """The policy, around a bar that each candidate replaces."""
        return Conditions.of(self.continuations.policy, self.classes, 0.0)

    def with_bars(self, base: Conditions, bar: Floats, own: Floats | None = None) -> Conditions:
        """`own` is (class, number of labels), with NaN where `bar` serves. The policy's thresholds come first."""
        return replace(base, bar=bar, own=base.own if own is None else np.where(np.isnan(base.own), own, base.own))

    def tally(self, conditions: Conditions) -> Tally:
        return Tally.of(conditions.settle(self.held_out), self.gold, self.classes)

    def tally_by_fold(self, conditions: list[Conditions]) -> Tally:
        """With each fold under conditions of its own."""
        settled, own = [each.settle(self.held_out) for each in conditions], (self.fold, np.arange(len(self.fold)))
        place, reason = np.array([each.place for each in settled]), np.array([each.reason for each in settled])
        return Tally.of(Outcomes(self.held_out, place[own], reason[own]), self.gold, self.classes)

    def fixed_bars(self) -> list[Floats]:
        """From strict to lenient, for a model whose scores are no probabilities."""
        scores = self.continuations.trace.score
        steps = np.quantile(np.append(scores[scores > 0], 1e-6), np.linspace(0.99, 0, 60), method="lower")
        return [np.full(len(self.base.bar), step - 1e-9) for step in np.unique(steps)[::-1]]

    def groups_for(self, size: Floats) -> Groups:
        """`size` (class,) is the most gold tasks on which each class's promise could rest."""
        aim = self.aim
        usual = aim.value if aim.per_class else np.nan
        own = np.array([each.target_accuracy or usual for each in self.continuations.policy.by_code(self.classes)])
        own[Classes.of(self.classes).is_group] = np.nan
        covered = size >= np.log(1 - aim.confidence) / np.log(own)
        uncovered = ~covered & ~np.isnan(own)
        of_class = np.where(covered, OWN + np.cumsum(covered) - 1, np.where(uncovered, UNCOVERED, SHARED))
        return Groups(of_class, np.array([aim.value, max(own[uncovered], default=aim.value), *own[covered]]))
