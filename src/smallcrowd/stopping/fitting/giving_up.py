"""How long to go on asking, found by working back from the last label through simulated tasks. No gold is involved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data import Floats, Ints, Labels, normalise
from smallcrowd.models import Fit, Scorer, Sequences, TaskPriors, Trace
from smallcrowd.simulation.crowd import draw, generator
from smallcrowd.stopping.conditions import ROUNDING, Conditions, bar_for, probability_of
from smallcrowd.stopping.policy import Policy

_LABELS, _TASKS = 40_000, (500, 4000)


@dataclass(frozen=True, eq=False)
class SimulatedContinuations:
    """Simulated tasks, each with the most labels that the policy allows."""

    trace: Trace
    policy: Policy

    @classmethod
    def of(cls, fit: Fit, scorer: Scorer, real: TaskPriors, policy: Policy, seed: int) -> "SimulatedContinuations":
        crowd, random = fit.crowd().in_name_order(), generator(seed)
        tasks = crowd.draw_tasks(int(np.clip(_LABELS // policy.max_labels, *_TASKS)), random)
        priors = None
        if real.opens or real.problem.has_prior:
            # Each takes a real task's prior, and its class is drawn from that.
            each = np.arange(len(tasks.truth), dtype=np.int32)
            priors = real.take(random.choice(np.argsort(fit.consensus.tasks.hashes, kind="stable"), len(each)))
            shares = np.where(np.isnan(own := priors.of(each)), fit.prevalence, own)
            tasks = crowd.tasks_of(draw(normalise(shares * ~fit.classes.is_group), each, random), random)
        labels = crowd.label_tasks(tasks, policy.max_labels, random)
        return cls(scorer.trace(Sequences.of(labels), labels.workers, priors), policy)

    @classmethod
    def resampled(
        cls, labels: Labels, consensus: Ints, scorer: Scorer, real: TaskPriors, policy: Policy, seed: int
    ) -> "SimulatedContinuations":
        """For sets: real tasks, whose answers are topped up from the tasks with the same `consensus` (task,)."""
        random, most = generator(seed), policy.max_labels
        runs = Sequences.of(labels, seed)
        pool = np.lexsort((runs.each(labels.tasks.hashes[runs.task]), given := runs.each(consensus[runs.task])))
        run = random.choice(np.argsort(labels.tasks.hashes[runs.task]), int(np.clip(_LABELS // most, *_TASKS)))
        low, high = (np.searchsorted(given[pool], consensus[runs.task[run], None], side) for side in ("left", "right"))
        drawn, place = pool[random.integers(low, high, (len(run), most))], np.arange(most)
        rows = np.where(place < runs.length[run, None], runs.start[run, None] + place, drawn).ravel()
        full = Sequences(runs.task[run], np.arange(len(run) + 1) * most, runs.worker[rows], runs.given[rows])
        return cls(scorer.trace(full, labels.workers, real), policy)

    @cached_property
    def _ranked(self) -> dict[int, tuple[Ints, Floats, Floats]]:
        """After each number of labels, the tasks from least to most sure, their scores and their probabilities."""
        runs = self.trace.sequences
        scores = self.trace.score.reshape(len(runs), -1).T
        ranked = zip(runs.n_labels[: len(scores)].tolist(), scores, np.argsort(scores, kind="stable"), strict=True)
        return {n_labels: (order, row[order], probability_of(row[order])) for n_labels, row, order in ranked}

    def bars(self, last: float, scale: float, rising: bool = True) -> Floats:
        """The bar after each number of labels that earns most, when accepting at probability p earns
        (p - `last`) / `scale` verdicts of an expert, and each label costs what the policy says.

        The probability of a simulated task creeps up with each label that agrees, which at a small `scale` pays for
        every label. Without `rising` that earns nothing, and a task waits only for the chance of being refused.
        """
        most = self.policy.max_labels
        bars, worth = np.full(most + 1, bar_for(max(last, 1e-3))), np.empty(len(self.trace.sequences))
        for n_labels in reversed(self._ranked):
            order, score, probability = self._ranked[n_labels]
            now = (probability - last) / scale
            start = 0.0 if rising else now
            later = np.zeros(len(order)) if n_labels == most else worth[order] + start - 1 / self.policy.expert_cost
            kept = int(np.searchsorted(score, bars[most]))
            later[: _best_cut(later[:kept], score[:kept])] = 0.0
            if n_labels < most and kept < len(score):
                waiting = _best_cut((now - later)[kept:], score[kept:])
                kept += waiting
                bars[n_labels] = score[kept - 1] + ROUNDING if waiting else bars[most]
            worth[order] = np.concatenate([later[:kept], now[kept:]]) - start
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
        for n_labels in range(len(floor) - 1, max(conditions.least, 1) - 1, -1):
            order, score, _ = self._ranked[n_labels]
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
