"""When a scored task is accepted, asked about again, or sent to an expert."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from smallcrowd.data import Array, Bools, Classes, Floats, Ids, Ints, Likely, log_odds
from smallcrowd.models import Trace
from smallcrowd.stopping import kernels
from smallcrowd.stopping.policy import Policy

ROUNDING = 1e-9
STATUS = np.array(["ask"] * 2 + ["accepted"] * 2 + ["expert"] * 5 + ["accepted"], dtype=object)
"""By reason."""


def bar_for(probability: float) -> float:
    """The score that a task with exactly this probability just exceeds."""
    return float(np.log(probability / (1 - probability))) - ROUNDING


def probability_of(score: ArrayLike) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -np.asarray(score))))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """For each run of a trace: the place of the label at which it was decided or ran out, and the reason."""

    trace: Trace
    place: Ints
    reason: Ints

    @cached_property
    def accepted(self) -> Bools:
        return np.asarray((self.reason == kernels.SURE) | (self.reason == kernels.AT_ONCE) | self.coarse)

    @property
    def coarse(self) -> Bools:
        """Whether a group was accepted."""
        return np.asarray(self.reason == kernels.COARSE)

    @property
    def open(self) -> Bools:
        return self.reason < kernels.SURE

    @property
    def label(self) -> Ints:
        return self.trace.label[self.place]

    @cached_property
    def n_labels(self) -> Ints:
        return self.place - self.trace.sequences.start[:-1] + 1 - self.trace.sequences.opens

    def only(self, kept: Bools) -> "Outcomes":
        """Of the `kept` runs alone."""
        runs = self.trace.sequences
        rows, fewer = runs.each(kept), runs.only(kept)
        standing = self.trace.label[rows], self.trace.probability[rows], self.trace.score[rows]
        trace = Trace(fewer, *standing, sets=self.trace.sets)
        return Outcomes(trace, fewer.start[:-1] + (self.place - runs.start[:-1])[kept], self.reason[kept])


@dataclass(frozen=True, eq=False)
class Conditions:
    bar: Floats
    """(number of labels,) The score to exceed, from no labels to the most allowed."""
    floor: Floats
    """(number of labels,) The score below which a task is given up. Its length is the most labels allowed."""
    own: Floats
    """(class, number of labels) The bar that a class has of its own, or NaN. The last column serves all more labels."""
    flags: Ints
    """(class,)"""
    least: int

    @classmethod
    def of(cls, policy: Policy, classes: Ids, bar: float | Floats) -> "Conditions":
        """The policy around a `bar`, without giving up. An infinite bar accepts nothing, of any class."""
        by_class, possible = policy.by_code(classes), bool(np.isfinite(bar).any())
        own = [bar_for(each.threshold) if each.threshold and possible else np.nan for each in by_class]
        flags = [
            kernels.STOPS_AT_ONCE * (each.stop_at_once and possible)
            + kernels.TRIAGED * (each.expert is not None)
            + kernels.WATCHED * (each.expert == "named")
            for each in by_class
        ]
        flags = np.add(flags, kernels.ACCEPTABLE_GROUP * policy.acceptable_groups(classes) * possible).tolist()
        floor = np.full(policy.max_labels, np.inf if policy.give_up and not possible else -np.inf)
        bars = np.full(policy.max_labels + 1, bar, dtype=float)
        return cls(bars, floor, np.array(own).reshape(-1, 1), np.array(flags, dtype=np.int64), policy.min_labels)

    @cached_property
    def limits(self) -> kernels.Limits:
        return self.bar, self.floor, self.own, self.flags, self.least

    @cached_property
    def accepts_nothing(self) -> bool:
        return not np.isfinite(self.bar).any()

    def bar_of(self, label: int, n_labels: int) -> float:
        own = self.own.item(label, min(n_labels, self.own.shape[1] - 1))
        return float(self.bar.item(min(n_labels, len(self.floor))) if math.isnan(own) else own)

    def over(self, sets: Classes) -> "Conditions":
        """For sets of the classes. Each has the flags of all its members, and the strictest of their bars."""
        start, member = sets.sets
        own = self.own[:, np.minimum(np.arange(len(self.bar)), self.own.shape[1] - 1)]
        own = np.maximum.reduceat(np.where(np.isnan(own), self.bar, own)[member], start[:-1])
        return replace(self, own=own, flags=np.bitwise_or.reduceat(self.flags[member], start[:-1]))

    def settle(self, trace: Trace, early: bool = True) -> Outcomes:
        runs, limits = trace.sequences, (self if trace.sets is None else self.over(trace.sets)).limits
        settled = kernels.settle(runs.start, runs.given, runs.opens, trace.label, trace.score, limits, early)
        outcomes = Outcomes(trace, *settled)
        return self._with_groups(outcomes, trace.likely) if self.accepts_groups and trace.likely else outcomes

    @cached_property
    def accepts_groups(self) -> bool:
        return bool((self.flags & kernels.ACCEPTABLE_GROUP).any())

    def group_for(self, reason: Ints, n_labels: Ints, label: Ints, likely: Likely) -> tuple[Ints, Floats]:
        """Where no class could be settled, the most specific group that clears the bar, or -1; and its probability.

        A group must not hide a leading class that an expert always checks.
        """
        unsettled = np.isin(reason, (kernels.LIMIT, kernels.HOPELESS)) & (self.flags[label] & kernels.TRIAGED == 0)
        allowed = self.flags[likely.label] & (kernels.ACCEPTABLE_GROUP | kernels.TRIAGED) == kernels.ACCEPTABLE_GROUP
        own = self.own[likely.label, np.minimum(n_labels, self.own.shape[1] - 1)[:, None]]
        bar = np.where(np.isnan(own), self.bar[np.minimum(n_labels, len(self.floor)), None], own)
        return likely.first((unsettled & (n_labels > 0))[:, None] & allowed & (log_odds(likely.probability) > bar))

    def _with_groups(self, outcomes: Outcomes, likely: Likely) -> Outcomes:
        """The trace of the result has each accepted group in the place of the leading class."""
        at_end = Likely(likely.label[outcomes.place], likely.probability[outcomes.place])
        group, chance = self.group_for(outcomes.reason, outcomes.n_labels, outcomes.label, at_end)
        trace, found = outcomes.trace, group >= 0
        label, probability, score = trace.label.copy(), trace.probability.copy(), trace.score.copy()
        places = outcomes.place[found]
        label[places], probability[places], score[places] = group[found], chance[found], log_odds(chance[found])
        trace = replace(trace, label=label, probability=probability, score=score)
        return Outcomes(trace, outcomes.place, np.where(found, kernels.COARSE, outcomes.reason))
