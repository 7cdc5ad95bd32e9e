"""How long to go on asking, found by working back from the last label through simulated tasks. No gold is involved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.fit import Fit
from smallcrowd.simulation.crowd import generator
from smallcrowd.stopping.conditions import ROUNDING, Conditions, bar_for, probability_of
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.scoring.scorer import Scorer
from smallcrowd.stopping.sequences import Sequences, Trace

_LABELS, _TASKS = 40_000, (500, 4000)


@dataclass(frozen=True, eq=False)
class SimulatedContinuations:
    """Simulated tasks, each with the most labels that the policy allows."""

    trace: Trace
    policy: Policy

    @classmethod
    def of(cls, fit: Fit, scorer: Scorer, policy: Policy, seed: int) -> "SimulatedContinuations":
        crowd, random = fit.crowd().in_name_order(), generator(seed)
        tasks = crowd.draw_tasks(int(np.clip(_LABELS // policy.max_labels, *_TASKS)), random)
        labels = crowd.label_tasks(tasks, policy.max_labels, random)
        return cls(scorer.trace(Sequences.of(labels), labels.workers), policy)

    @cached_property
    def _ranked(self) -> list[tuple[Ints, Floats]]:
        """After each number of labels, the tasks from least to most sure, and their scores."""
        scores = self.trace.score.reshape(-1, self.policy.max_labels).T
        return [(order, row[order]) for row, order in zip(scores, np.argsort(scores, kind="stable"), strict=True)]

    @cached_property
    def _probabilities(self) -> list[Floats]:
        return [probability_of(score) for _, score in self._ranked]

    def bars(self, last: float, scale: float) -> Floats:
        """The bar after each number of labels that earns most, when accepting at probability p earns
        (p - `last`) / `scale` verdicts of an expert, and each label costs what the policy says."""
        most = self.policy.max_labels
        bars, worth = np.full(most + 1, bar_for(max(last, 1e-3))), np.empty(len(self.trace.sequences))
        for n_labels in range(most, 0, -1):
            order, score = self._ranked[n_labels - 1]
            now = (self._probabilities[n_labels - 1] - last) / scale
            later = np.zeros(len(order)) if n_labels == most else worth[order] - 1 / self.policy.expert_cost
            kept = int(np.searchsorted(score, bars[most]))
            later[: _best_cut(later[:kept], score[:kept])] = 0.0
            if n_labels < most and kept < len(score):
                waiting = _best_cut((now - later)[kept:], score[kept:])
                kept += waiting
                bars[n_labels] = score[kept - 1] + ROUNDING if waiting else bars[most]
            worth[order] = np.concatenate([later[:kept], now[kept:]])
        # Simulation noise must not make the bar rise with more labels.
        return np.maximum.accumulate(bars[::-1])[::-1].copy()

    def giving_up(self, conditions: Conditions, error: float | None = None) -> Conditions:
        """Adds the floors under which further labels cost more than the verdict that they may save.

        With `error`, an acceptance saves less the likelier it is wrong, and nothing at that chance.
        """
        if not self.policy.give_up:
            return conditions
        patient, floor = conditions.settle(self.trace), conditions.floor.copy()
        worth = patient.accepted.astype(float)
        if error is not None:
            worth *= 1 - (1 - self.trace.probability[patient.place]) / error
        for n_labels in range(len(floor) - 1, conditions.least - 1, -1):
            order, score = self._ranked[n_labels - 1]
            waiting = patient.n_labels[order] > n_labels
            order, score = order[waiting], score[waiting]
            worth[order] -= 1 / self.policy.expert_cost
            if dropped := _best_cut(worth[order], score):
                # A tie scores minus infinity, so the floor that gives up only ties is the lowest finite one.
                floor[n_labels] = max(score[dropped - 1] + ROUNDING, -1e300)
                worth[order[:dropped]] = 0.0
        return replace(conditions, floor=floor)


def _best_cut(gain: Floats, score: Floats) -> int:
    """How many of the lowest scores to leave out so that the rest gain most. Equal scores stay together."""
    cuts = np.flatnonzero(np.concatenate([[True], score[1:] > score[:-1] + ROUNDING, [True]])[: len(score) + 1])
    return int(cuts[np.concatenate([[0.0], np.cumsum(gain)])[cuts].argmin()])
