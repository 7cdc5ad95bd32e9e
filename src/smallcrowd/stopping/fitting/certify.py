"""Choosing the most lenient rule whose accepted labels held-out gold vouches for: Learn then Test (Angelopoulos et al.
2021).

Candidates are lined up from strict to lenient. Each has the null hypothesis that its accuracy is below the target, and
is tested with the exact binomial tail. They are tested in an order fixed without looking at which labels were right,
up to the first failure, so the chance of certifying any bad candidate is at most one minus the confidence.

Where classes have promises of their own, each group of classes tests the candidates in this way, on an equal part of
the allowed error. A group that did not pass under the chosen candidate goes to experts at the moment when it would have
been accepted, which changes nothing for the other groups. A dominant class passes only if the promise also holds
for all groups together, since its mistakes are the tasks that the other classes lose.
"""

import math
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Bools, Floats
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.fitting.search import UNCOVERED, Certified, Groups, Search
from smallcrowd.stopping.kernels import TRIAGED
from smallcrowd.stopping.tally import Proportion, fewest_accepted, roughly

N_CANDIDATES = 60
USEFUL_SHARE = 0.05
"""Advice is given only about rules that would accept at least this share of tasks."""


class Candidate(NamedTuple):
    conditions: Conditions
    labels: float
    accepted: Floats
    """(group,) The share of all tasks."""
    precision: list[Proportion]
    believed: list[Proportion]
    """By group, as gold shows it and as the rule's own probabilities claim."""


class TargetSearch(Search):
    @cached_property
    def groups(self) -> Groups:
        trace, runs = self.held_out, self.held_out.sequences
        n_classes = len(trace.sets or self.classes)
        leads = np.unique(runs.each(np.arange(len(runs))) * n_classes + trace.label) % n_classes
        size = np.bincount(leads, minlength=n_classes) * 1.0
        return self.groups_for(size if trace.sets is None else size[~trace.sets.is_set])

    @cached_property
    def candidates(self) -> list[Candidate]:
        group, found = self.groups.of_class, []
        targets, of_class = np.unique(self.groups.target[group], return_inverse=True)
        base = replace(self.base, flags=self.base.flags | TRIAGED * (group == UNCOVERED))
        dominant = None if group.any() else self.aim.dominant
        paths = [*map(self._bars, targets)]
        if self.aim.dominant is not None and self.calibrated:
            # The few counted tasks bear its mistakes too, so it starts far stricter than the other classes.
            of_class[self.classes.codes[self.aim.dominant]] = len(paths)
            paths.append([self.continuations.bars(1 - each, each) for each in np.geomspace(0.002, 1, N_CANDIDATES)])
        for bars in zip(*paths, strict=True):
            own = np.array(bars)[of_class] if len(bars) > 1 and self.calibrated else None
            conditions = self.continuations.giving_up(self.with_bars(base, bars[0], own))
            tally = self.tally(conditions)
            precision = (tally.precision(group, dominant, believed, apart=True) for believed in (False, True))
            found.append(Candidate(conditions, tally.labels, tally.by_label(group) / len(tally.weight), *precision))
        return found

    def _bars(self, target: float) -> list[Floats]:
        if not self.calibrated:
            return self.fixed_bars()
        # The first candidates ask for more than the target, and wait for it. The last accept any leader at once.
        errors, bars_for = np.geomspace(0.4 * min(1 - target, 0.5), 0.5, 40), self.continuations.bars
        bars = [bars_for(1 - error, max(target - 1 + error, 0.3 * (1 - target)), rising=False) for error in errors]
        return evenly_along(np.array([*bars, 0 * bars[-1]]), N_CANDIDATES)

    def certify(self) -> Certified | None:
        passed, candidates = self._passed(), self.candidates
        if not passed.any():
            return None
        places = np.flatnonzero(passed.any(axis=1)).tolist()
        price = self.continuations.policy.expert_cost
        chosen = places[-1]
        if np.count_nonzero(passed.any(axis=0)) > 1:
            chosen = min(places, key=lambda at: candidates[at].labels - price * candidates[at].accepted @ passed[at])
        conditions = self._accepting(candidates[chosen], passed[chosen])
        uncovered = ~passed[chosen][self.groups.of_class] & (self.base.flags & TRIAGED == 0)
        return Certified(conditions, uncovered, self.tally(conditions))

    def _accepting(self, candidate: Candidate, groups: Bools) -> Conditions:
        flags = candidate.conditions.flags | TRIAGED * ~groups[self.groups.of_class]
        return replace(candidate.conditions, flags=flags)

    def _passed(self) -> Bools:
        """(candidate, group) A group that no candidate accepts often enough takes no part of the allowed error."""
        by_group = list(zip(*(each.precision for each in self.candidates), strict=True))
        allowed = 1 - self.aim.confidence
        tested = [
            (code, own, target)
            for code, (own, target) in enumerate(zip(by_group, self.groups.target, strict=False))
            if max(own, key=lambda each: each.n).bearable(target, allowed) >= 0
        ]
        passed = np.zeros((len(self.candidates), len(by_group)), dtype=bool)
        for code, own, target in tested:
            share = np.array([each.accepted[code] for each in self.candidates])
            if self.calibrated:
                believed = [each.believed[code] for each in self.candidates]
                orders = [by_chance_of_passing(believed, target, allowed / len(tested), alone=len(tested) == 1)]
            else:
                orders = from_three_starts(share)
            passed[passed_in_order(list(own), orders, target, allowed / len(tested)), code] = True
        if self.aim.dominant is not None and self.groups.of_class.any():
            self._test_together(self.aim.dominant, passed, allowed / max(len(tested), 1))
        return passed

    def _test_together(self, dominant: str, passed: Bools, allowed: float) -> None:
        """Takes back the dominant class's passes, but for those under which the promise holds for all counted tasks."""
        group, target = self.groups.of_class, self.aim.value
        tallies = [*map(self.tally, map(self._accepting, self.candidates, passed))]
        found, believed = ([each.precision(0 * group, dominant, own)[0] for each in tallies] for own in (False, True))
        order = by_chance_of_passing(believed, target, allowed, alone=False)
        kept = np.isin(np.arange(len(passed)), passed_in_order(found, [order], target, allowed))
        passed[:, group[self.classes.codes[dominant]]] &= kept

    def _useful(self) -> list[tuple[Proportion, Proportion, float]]:
        """Each group's precision, belief and target, under the candidates that accept a fair share as it."""
        return [
            (each.precision[code], each.believed[code], self.groups.target[code])
            for each in self.candidates
            for code in np.flatnonzero(each.accepted >= USEFUL_SHARE)
        ]

    def best_target(self) -> tuple[float, float] | None:
        """A lower target, in whole percent, that this same procedure does certify, and the share that it accepts."""
        bounds = [each.bounds(self.aim.confidence)[0] for each, *_ in self._useful()]
        top = min(math.floor(100 * max(bounds, default=0)), math.ceil(100 * self.aim.value - 1e-9) - 1)
        for percent in (top - step for step in (0, 1, 2, 3, 5, 8, 12, 20) if top - step >= 50):
            if lower := replace(self, aim=replace(self.aim, value=percent / 100)).certify():
                return percent / 100, lower.tally.accepted
        return None

    def more_gold(self) -> int | None:
        """Roughly how many more gold tasks give three chances in four of passing, or None if no number would.

        The best of many observed accuracies flatters, so each is averaged with what the rule itself believed.
        """
        normal, n_gold, needed = NormalDist(), len(self.held_out.sequences), []
        if (self.groups.of_class == UNCOVERED).all():
            return first_guess_at_gold(self.aim.value, self.aim.confidence)
        for each, claimed, target in self._useful():
            believed = claimed.accuracy if self.calibrated else each.accuracy
            trust = each.n / (each.n + 50)
            accuracy = trust * each.accuracy + (1 - trust) * believed
            if accuracy > target + 0.1 * (1 - target):
                spread = normal.inv_cdf(self.aim.confidence) * math.sqrt(target * (1 - target))
                spread += normal.inv_cdf(0.75) * math.sqrt(accuracy * (1 - accuracy))
                accepted = max((spread / (accuracy - target)) ** 2, fewest_accepted(target, self.aim.confidence))
                needed.append(accepted * n_gold / each.n)
        return roughly(max(min(needed) - n_gold, n_gold / 4)) if needed else None


def evenly_along(path: Floats, n_points: int) -> list[Floats]:
    """Points at equal steps from the first row to the last. The best bars move in jumps, which may leap the target."""
    distance = np.append(0, np.abs(np.diff(path, axis=0)).max(axis=1).cumsum())
    steps = np.linspace(0, distance[-1], n_points)
    return list(np.column_stack([np.interp(steps, distance, each) for each in path.T]))


def by_chance_of_passing(candidates: list[Proportion], target: float, allowed: float, alone: bool) -> list[int]:
    """An order of testing that rests on what each candidate accepted and believed, never on what was right."""
    order = np.argsort([each.chance_of_failing(target, allowed) for each in candidates], kind="stable")
    # Once a candidate has passed, a stricter one has nothing to add, unless another group needs it.
    return [*(np.unique(np.maximum.accumulate(order)) if alone else order).tolist()]


def from_three_starts(accepted: Floats) -> list[list[int]]:
    """An uncalibrated model's probabilities say little about where a test has power, so spread the bet."""
    starts = {int(np.argmax(accepted >= share * accepted.max())) for share in (0.15, 0.4, 0.7)}
    return [list(range(start, len(accepted))) for start in starts]


def passed_in_order(candidates: list[Proportion], orders: list[list[int]], target: float, allowed: float) -> list[int]:
    """The candidates that pass before each order's first failure. The orders share the allowed error."""
    passed = []
    for order in orders:
        for place in order:
            if candidates[place].p_value(target) > allowed / len(orders):
                break
            passed.append(place)
    return passed


def first_guess_at_gold(target: float, confidence: float) -> int:
    """Before any can be held out. Typically a third of the tasks is accepted, at half the target's error rate."""
    return roughly(12 * fewest_accepted(target, confidence))
