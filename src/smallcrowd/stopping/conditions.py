"""When a scored task is accepted, asked about again, or sent to an expert."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from smallcrowd.data.arrays import Array, Bools, Floats, Ints
from smallcrowd.data.ids import Ids
from smallcrowd.stopping import kernels
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.sequences import Trace

ROUNDING = 1e-9
STATUS = np.array(["ask"] * 2 + ["accepted"] * 2 + ["expert"] * 5, dtype=object)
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
        return np.asarray((self.reason == kernels.SURE) | (self.reason == kernels.AT_ONCE))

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
        trace = Trace(fewer, self.trace.label[rows], self.trace.probability[rows], self.trace.score[rows])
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
        floor = np.full(policy.max_labels, np.inf if policy.give_up and not possible else -np.inf)
        bars = np.full(policy.max_labels + 1, bar, dtype=float)
        return cls(bars, floor, np.array(own).reshape(-1, 1), np.array(flags, dtype=np.int64), policy.min_labels)

    @cached_property
    def limits(self) -> kernels.Limits:
        return kernels.Limits(self.bar, self.floor, self.own, self.flags, self.least)

    @cached_property
    def accepts_nothing(self) -> bool:
        return not np.isfinite(self.bar).any()

    def bar_of(self, label: int, n_labels: int) -> float:
        own = self.own.item(label, min(n_labels, self.own.shape[1] - 1))
        return float(self.bar.item(min(n_labels, len(self.floor))) if math.isnan(own) else own)

    def settle(self, trace: Trace, early: bool = True) -> Outcomes:
        runs = trace.sequences
        settled = kernels.settle(runs.start, runs.given, runs.opens, trace.label, trace.score, self.limits, early)
        return Outcomes(trace, *settled)
