"""What a rule did to a set of replayed tasks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrc, betainc, betaincinv

from smallcrowd.data.arrays import Floats
from smallcrowd.models.engine.known import Known
from smallcrowd.stopping.conditions import Outcomes


@dataclass(frozen=True)
class Tally:
    accepted: float
    expert: float
    labels: float
    accuracy: float
    """Among accepted tasks; NaN without gold or without any."""
    believed: float
    """The mean probability that the rule gave to the accepted labels, which needs no gold."""
    n_accepted: float
    """The effective number of accepted tasks: their number, unless some tasks ran out of labels."""

    @classmethod
    def of(cls, outcomes: Outcomes, gold: Known | None) -> "Tally":
        weight = _weights(outcomes)
        kept = weight * outcomes.accepted
        labels = float(np.average(outcomes.n_labels, weights=weight))
        expert = float(np.average(~outcomes.accepted & ~outcomes.open, weights=weight))
        if not kept.any():
            return cls(0.0, expert, labels, np.nan, np.nan, 0.0)
        right = np.nan if gold is None else np.average(rightness(outcomes, gold), weights=kept)
        believed = np.average(outcomes.trace.probability[outcomes.place], weights=kept)
        effective = kept.sum() ** 2 / np.square(kept).sum()
        return cls(float(kept.sum() / weight.sum()), expert, labels, float(right), float(believed), float(effective))

    def p_value(self, target: float) -> float:
        """The binomial chance of this many right labels or more, were accuracy only `target`."""
        right = self.accuracy * self.n_accepted
        return float(betainc(right, self.n_accepted - right + 1, target)) if right > 0 else 1.0

    def chance_of_failing(self, target: float, allowed: float) -> float:
        """The chance that `p_value` exceeds `allowed`, if the rule is as accurate as it believes."""
        trials = int(self.n_accepted)
        chances = bdtr(np.arange(int(trials * (1 - target)) + 1), trials, 1 - target)
        bearable = int(np.count_nonzero(chances <= allowed)) - 1
        return float(bdtrc(bearable, trials, 1 - self.believed)) if bearable >= 0 else 1.0

    def bounds(self, confidence: float) -> tuple[float, float]:
        """Clopper and Pearson's lower and upper bound, each one-sided at `confidence`."""
        right = self.accuracy * self.n_accepted
        wrong = self.n_accepted - right
        low = betaincinv(right, wrong + 1, 1 - confidence) if right > 1e-9 else 0.0
        return float(low), float(betaincinv(right + 1, wrong, confidence)) if wrong > 1e-9 else 1.0


def rightness(outcomes: Outcomes, gold: Known) -> Floats:
    """(run,) 1 where the label is the gold class, or the gold's probability for it."""
    return gold.share_of(outcomes.trace.sequences.task, outcomes.label)


def _weights(outcomes: Outcomes) -> Floats:
    """A task that ran out of labels undecided would have gone on in real use, and such tasks are the harder ones.

    As in Kaplan and Meier's estimate, it hands its weight to the tasks that were undecided there and did go on.
    """
    n_labels, size = outcomes.n_labels, int(outcomes.n_labels.max()) + 1
    ran_out = np.bincount(n_labels[outcomes.open], minlength=size)
    went_on = len(n_labels) - np.cumsum(np.bincount(n_labels, minlength=size))
    growth = np.cumprod(1 + ran_out / np.maximum(went_on, 1))
    return np.where(outcomes.open & (went_on[n_labels] > 0), 0.0, growth[n_labels - 1])
