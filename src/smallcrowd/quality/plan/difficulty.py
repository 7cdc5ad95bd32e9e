"""A simulated crowd whose tasks vary in difficulty, and whose workers vary in skill."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints, normalise, softmax
from smallcrowd.simulation.crowd import draw, pick

MOST_CORRELATION = 0.98
SLOTS = 12


class Slots(NamedTuple):
    """Each class has a slot for its right label, and for each of its commonest wrong ones. The last slot holds all
    other labels, in proportions that are the same for every worker."""

    label: Ints
    """(true class, slot) Its commonest label."""
    slot: Ints
    """(true class, given label)"""
    rest: Floats
    """(true class, given label) The proportions within the last slot."""

    @classmethod
    def of(cls, confusion: Floats) -> "Slots":
        order = np.argsort(-normalise(confusion) - np.eye(len(confusion)), axis=1, kind="stable")
        slot = np.minimum(np.argsort(order, axis=1), SLOTS - 1)
        return cls(order[:, :SLOTS], slot, normalise(confusion * (slot == slot.max())))

    def of_table(self, table: Floats) -> Floats:
        """From (true class, given label) to (true class, slot)."""
        place = np.arange(0, self.label.size, self.label.shape[1])[:, None] + self.slot
        return np.bincount(place.ravel(), table.ravel()).reshape(self.label.shape).astype(float)

    def table(self, by_slot: Floats) -> Floats:
        return np.take_along_axis(by_slot, self.slot, axis=1) * np.where(self.slot == self.slot.max(), self.rest, 1)

    def draw(self, truth: Ints, shares: Floats, row: Ints, random: np.random.Generator) -> Ints:
        """A label for each `truth`, from its `row` of the `shares` of the slots."""
        label = self.label[truth, slot := draw(shares, row, random)]
        others = slot == shares.shape[1] - 1
        label[others] = draw(self.rest, truth[others], random)
        return label


@dataclass(frozen=True, eq=False)
class UnevenCrowd:
    """Each task has its own shares of impressions, drawn from a Dirichlet around its class's row of `pooled`.

    A worker draws an impression from them, and departs from it as seldom as their own confusion matrix allows (a
    maximal coupling). So every worker keeps their error rates exactly, whatever the `correlation`.
    """

    slots: Slots
    prevalence: Floats
    activity: Floats
    tables: Floats
    """(true class, worker, slot)"""
    correlation: float = 0.0
    """Between two impressions of one task: 1 / (1 + the Dirichlet's weight). With 0, labels are independent."""

    @cached_property
    def pooled(self) -> Floats:
        return self.activity @ self.tables

    @cached_property
    def _passage(self) -> tuple[Floats, Floats]:
        """For the crowd as a whole, the chance of keeping an impression (true class, slot), and that of departing
        from it (true class, slot, slot given)."""
        surplus = np.maximum(gap := self.tables - self.pooled[:, None], 0)
        weight = self.activity[:, None] / (surplus @ np.ones((surplus.shape[2], 1)) + 1e-300)
        departing = ((surplus - gap) * weight).mT @ surplus / self.pooled[:, :, None]
        return 1 - departing.sum(axis=2), departing

    @cached_property
    def _alike(self) -> Floats:
        """(true class, slot) The chance that two labels of one slot are the same."""
        alike = np.ones(self.pooled.shape)
        alike[:, -1] = np.einsum("kl,kl->k", self.slots.rest, self.slots.rest)
        return alike

    def agreeing(self, agreement: float, mix: Floats) -> "UnevenCrowd":
        """With the correlation at which two workers agree this often, on tasks of this `mix` of classes."""
        (staying, departing), alike = self._passage, np.sum(self.pooled**2 * self._alike, axis=1)
        room = np.sum(self.pooled * (staying**2 + np.einsum("kxs,ks->kx", departing**2, self._alike)), axis=1) - alike
        correlation = (agreement - mix @ alike) / max(mix @ room, 1e-12)
        return replace(self, correlation=float(np.clip(correlation, 0, MOST_CORRELATION)))

    @property
    def _weight(self) -> float:
        return 1 / max(self.correlation, 1e-9) - 1

    def draw(self, n_tasks: int, depth: int, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
        """The truth, then the workers and their labels (task, turn). Workers are drawn with replacement, so that
        their mix is the pilot's at every number of labels."""
        tasks, true = np.arange(n_tasks), np.repeat(truth := pick(self.prevalence, n_tasks, random), depth)
        worker, label = pick(self.activity, len(true), random), self.slots.draw(true, self.pooled, true, random)
        # Polya's urn gives the Dirichlet's impressions without drawing a share for every class.
        by_turn = label.reshape(n_tasks, depth)
        for turn in range(1, depth):
            earlier = np.minimum(random.random(n_tasks) * (turn + self._weight), turn).astype(int)
            by_turn[:, turn] = by_turn[tasks, earlier]
        slot = self.slots.slot[true, label]
        departs = random.random(len(true)) * self.pooled[true, slot] >= self.tables[true, worker, slot]
        surplus = np.maximum(self.tables[true[departs], worker[departs]] - self.pooled[true[departs]], 0) + 1e-300
        label[departs] = self.slots.draw(true[departs], surplus, np.arange(len(surplus)), random)
        return truth, worker.reshape(n_tasks, depth), by_turn

    def endless_vote(self, n_tasks: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """The truth, and the share of the vote (task, slot) that each slot's leading label would get in the end."""
        weight = self.pooled[truth := pick(self.prevalence, n_tasks, random)] * self._weight
        # In logarithms, since gamma draws of a small shape underflow to zero.
        shares = softmax(np.log(random.gamma(weight + 1)) - random.exponential(size=weight.shape) / weight)
        (staying, departing), alike = self._passage, self._alike[truth]
        leading = alike + (1 - alike) * random.beta(1, weight[:, -1:])
        return truth, shares * staying[truth] * leading + (shares[:, None] @ departing[truth])[:, 0] * alike


def rake(tables: Floats, activity: Floats, pooled: Floats) -> Floats:
    """Scales workers' tables until their mean is `pooled`, keeping the odds ratios between workers."""
    totals = np.ones(tables.shape[:2])
    for _ in range(12):
        scale = pooled[:, None] / ((activity / totals)[:, None] @ tables)
        totals = (tables @ scale.mT)[:, :, 0]
    return np.asarray(tables * scale / totals[:, :, None])
