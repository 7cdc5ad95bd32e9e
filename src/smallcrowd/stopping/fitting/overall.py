"""Choosing the cheapest rule under which held-out gold vouches for the accuracy of all tasks, experts being right.

Each candidate is the cheapest rule at some price for a wrong acceptance. They are lined up from strict to lenient, and
face the exact binomial test up to the first failure (Learn then Test, Angelopoulos et al. 2021).

With promises by class, a candidate must pass for every class. That is an intersection-union test (Berger 1982), so the
promises hold together without a correction for their number. Each class then has its own price, which rests on whose
tasks are mistaken for it. Gold shows that, so each fold is replayed under prices from the other folds' gold alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from smallcrowd.data import Floats, Ints, normalise
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.fitting.search import OWN, SHARED, UNCOVERED, Certified, Groups, Search
from smallcrowd.stopping.kernels import TRIAGED, WATCHED
from smallcrowd.stopping.tally import Proportion, Tally, fewest_accepted, roughly

_PRIOR_MISTAKES = 2.0
_BUDGETS = np.concatenate([np.geomspace(0.02, 0.3, 8, endpoint=False), np.geomspace(0.3, 8, 56)])
"""The mistakes that the candidates expect of themselves, as multiples of the number that would probably still pass."""


class OverallSearch(Search):
    """Here the group `SHARED` stands for all tasks, of whatever class."""

    @cached_property
    def _unflagged(self) -> list[Tally]:
        return [self.tally(self._rung(self.base, rung)) for rung in range(0, len(self._bars), 8)]

    @cached_property
    def _effective_share(self) -> float:
        return float(np.median([each.effective_share for each in self._unflagged if each.accepted < 1] or [1.0]))

    @cached_property
    def groups(self) -> Groups:
        size = self._unflagged[0].n_true(np.arange(len(self.classes)))
        return self.groups_for(size * self._effective_share)

    @cached_property
    def _errors(self) -> Floats:
        """(rung,) The chance of a mistake at which an expert is just worth their cost. At the last, a mistake costs
        about as little as a label."""
        spans = (0.001, 0.02, 20), (0.02, 1, 72), (1, self.continuations.policy.expert_cost, 12)
        return np.concatenate([np.geomspace(low, high, size, endpoint=False) for low, high, size in spans])

    @cached_property
    def _bars(self) -> Floats:
        """(rung, number of labels)"""
        if not self.calibrated:
            return np.array(self.fixed_bars())
        return np.array([self.continuations.bars(1 - error, error) for error in self._errors])

    def _rung(self, base: Conditions, rung: int | Ints, error: float | None = None) -> Conditions:
        """The rule with all classes on one rung, or each on its own. `error` is as for `giving_up`."""
        own = self._bars[rung] if np.ndim(rung) else None
        return self.continuations.giving_up(self.with_bars(base, self._bars[np.min(rung)], own), error)

    def certify(self) -> Certified | None:
        best, least, allowed = None, np.inf, 1 - self.aim.confidence
        for tally, conditions in self._candidates():
            tests = list(zip(self._accuracies(tally), self.groups.target, strict=True))
            uncovered, _ = tests.pop(UNCOVERED)
            if any(each.bearable(target, allowed) < 0 for each, target in tests):
                continue  # It could not pass without a single mistake, so it need not be tested.
            if any(each.p_value(target) > allowed for each, target in tests) or not self._safe(uncovered):
                break
            cost = tally.labels + self.continuations.policy.expert_cost * (1 - tally.accepted)
            if tally.accepted and cost < least:
                best, least = (conditions, tally), cost
        return None if best is None else Certified(best[0], self.groups.of_class == UNCOVERED, best[1])

    def more_gold(self) -> int | None:
        """Roughly how many more gold tasks would let the target bear a few mistakes, in each of the common classes.
        None if there are that many already."""
        size = self._unflagged[0].n_true(np.arange(len(self.classes)) * self.aim.per_class)
        usual = size @ size / size.sum() * self._effective_share
        short = 4 * fewest_accepted(self.aim.value, self.aim.confidence) / usual - 1
        return roughly(short * size.sum()) if short > 0 else None

    def _accuracies(self, tally: Tally) -> list[Proportion]:
        """By group."""
        group = self.groups.of_class
        by_group = [*tally.overall(group), *[Proportion(np.nan, 0.0)] * UNCOVERED]
        return [*tally.overall(0 * group, self.aim.dominant), *by_group[UNCOVERED : len(self.groups.target)]]

    def _safe(self, uncovered: Proportion) -> bool:
        """Classes with too little gold are promised nothing, but what gold they have must meet the target together."""
        return not uncovered.accuracy < self.groups.target[UNCOVERED] - 1e-9

    def _candidates(self) -> Iterator[tuple[Tally, Conditions]]:
        group = self.groups.of_class
        base = replace(self.base, flags=self.base.flags | (TRIAGED | WATCHED) * (group == UNCOVERED))
        one_price = bool((group == SHARED).all()) and self.calibrated
        # All classes share the floors, so those can reckon with the price of a mistake only where it is the same.
        rules = (self._rung(base, rung, self._errors[rung] if one_price else None) for rung in range(len(self._bars)))
        ladder = ((self.tally(rule), rule) for rule in rules)
        if one_price or not self.calibrated:
            yield from ladder
            return
        believed, seen, relevant = self._mistakes(tally for tally, _ in ladder)
        budgets = _BUDGETS[:, None] * self._bearable()
        victims = [
            self._victims(seen.sum(axis=0) - left_out, relevant.sum(axis=0) - fewer)
            for left_out, fewer in [*zip(seen, relevant, strict=True), (0, 0)]
        ]
        for rungs in zip(*(balance(believed, each, budgets, self._errors) for each in victims), strict=True):
            *by_fold, rule = (self._rung(base, each) for each in rungs)
            yield self.tally_by_fold(by_fold), rule

    def _mistakes(self, ladder: Iterable[Tally]) -> tuple[Floats, Floats, Floats]:
        """The wrong acceptances that each rung believes in (rung, class). Then, as means over the rungs that come near
        the target, those that gold shows (fold, class, true group) and those believed in (fold, class)."""
        group, believed, n_near = self.groups.of_class, [], 0
        truth, each = self.gold.label[self.held_out.sequences.task], np.arange(len(group))
        seen = np.zeros((self.fold.max() + 1, len(group), len(self.groups.target)))
        expected = np.zeros(seen.shape[:2])
        for tally in ladder:
            outcomes, accepted = tally.outcomes, tally.weight * tally.outcomes.accepted
            doubt = 1 - outcomes.trace.probability[outcomes.place]
            believed.append(tally.by_label(each, doubt))
            if 0 < believed[-1].sum() <= 2 * (1 - self.aim.value) * len(truth):
                run, label = tally.groups_of(outcomes.label, each)
                place, victim = tally.groups_of(truth[run], group)
                wrong = (accepted * (outcomes.label != truth))[run]
                np.add.at(seen, (self.fold[run][place], label[place], victim), wrong[place])
                np.add.at(expected, (self.fold[run], label), (accepted * doubt)[run])
                n_near += 1
        return np.maximum.accumulate(believed), seen / max(n_near, 1), expected / max(n_near, 1)

    def _victims(self, seen: Floats, expected: Floats) -> Floats:
        """(class, group) The tasks of each group that are wrongly accepted as a class, for each that the rule believes
        in. Until gold says otherwise, they come from all the other classes alike."""
        group, n_groups = self.groups.of_class, len(self.groups.target)
        size = self._unflagged[0].n_true(np.arange(len(group))) + 0.1
        others = np.bincount(group, size, n_groups) - size[:, None] * (group[:, None] == np.arange(n_groups))
        victims = (seen + _PRIOR_MISTAKES * normalise(others + 1e-9)) / (expected[:, None] + _PRIOR_MISTAKES)
        victims[:, SHARED] = victims.sum(axis=1)
        return np.asarray(victims)

    def _bearable(self) -> Floats:
        """(group,) The expected number of mistakes at which all the groups have about an even chance of passing."""
        allowed, first = 1 - self.aim.confidence, self._unflagged[0]
        scale = self._effective_share / first.effective_share
        groups = [replace(each, n=each.n * scale) for each in self._accuracies(first)]
        sizes = np.array([each.n for each in groups])
        most = [each.bearable(target, allowed) for each, target in zip(groups, self.groups.target, strict=True)]
        fewest = fewest_accepted(self.groups.target[UNCOVERED], self.aim.confidence)
        expected = gammaincinv(np.maximum(most, 0) + 1, 0.5 / max(len(groups) - OWN, 1))
        return np.asarray(expected * np.minimum((sizes + 1) / fewest, 1))


def balance(mistakes: Floats, victims: Floats, budgets: Floats, errors: Floats) -> Ints:
    """(budget, class) The rung of each class at which every group just keeps to its budget (budget, group).

    `mistakes` (rung, class) is the expected number of tasks that are wrongly accepted as a class. Each group has a
    price for a mistake, in verdicts, which rises while the group is over its budget.
    """
    used = np.flatnonzero(mistakes[-1])
    price = np.full(budgets.shape, 10.0)

    def rungs(victims: Floats) -> Ints:
        return np.asarray(np.searchsorted(errors[1:], 1 / (price @ victims.T)))

    for step in np.geomspace(1, 0.02, 100):
        expected = mistakes[rungs(victims[used]), used] @ victims[used]
        price = np.clip(price * np.clip(expected / budgets, 0.3, 3) ** step, 1e-3, 1e4)
    # A larger budget must not make any class stricter.
    return np.minimum.accumulate(rungs(victims)[::-1])[::-1]
