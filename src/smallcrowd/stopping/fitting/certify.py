"""Choosing the most lenient rule that held-out gold can vouch for: Learn then Test (Angelopoulos et al. 2021).

Candidates are lined up from strict to lenient. Each has the null hypothesis that its accuracy is below the target, and
is tested with the exact binomial tail. They are tested in an order fixed without looking at which labels were right,
up to the first failure, so the chance of certifying any bad candidate is at most one minus the confidence.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.ids import Ids
from smallcrowd.models.engine.known import Known
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.fitting.giving_up import SimulatedContinuations
from smallcrowd.stopping.fitting.tally import Tally
from smallcrowd.stopping.sequences import Trace

USEFUL_SHARE = 0.05
"""Advice is given only about rules that would accept at least this share of tasks."""


@dataclass(frozen=True, eq=False)
class Search:
    held_out: Trace
    gold: Known
    continuations: SimulatedContinuations
    classes: Ids
    calibrated: bool
    confidence: float

    def line_up(self, target: float) -> list[tuple[Conditions, Tally]]:
        policy = self.continuations.policy
        rules = [self.continuations.giving_up(Conditions.of(policy, self.classes, bar)) for bar in self._bars(target)]
        return [(rule, Tally.of(rule.settle(self.held_out), self.gold)) for rule in rules]

    def _bars(self, target: float) -> list[float | Floats]:
        if not self.calibrated:
            scores = self.continuations.trace.score
            steps = np.quantile(np.append(scores[scores > 0], 1e-6), np.linspace(0.99, 0, 60), method="lower")
            return [*(np.unique(steps)[::-1] - 1e-9).tolist()]
        # The first candidates ask for more than the target, and wait for it. The last accept any leader at once.
        errors = np.geomspace(0.4 * min(1 - target, 0.5), 0.5, 40)
        bars = [self.continuations.bars(1 - error, max(target - 1 + error, 0.3 * (1 - target))) for error in errors]
        return [*bars, *(bars[-1] * part for part in np.linspace(0.95, 0, 20))]

    def choose(self, tallies: list[Tally], target: float) -> int | None:
        """The most lenient candidate that passes. The sequences share the allowed error."""
        sequences, passed = self._sequences(tallies, target), []
        for sequence in sequences:
            for place in sequence:
                if tallies[place].p_value(target) > (1 - self.confidence) / len(sequences):
                    break
                passed.append(place)
        return max(passed, default=None)

    def _sequences(self, tallies: list[Tally], target: float) -> list[list[int]]:
        """The orders of testing. They rest on what each candidate accepted and believed, never on what was right."""
        if not self.calibrated:  # Its own probabilities say little about where a test has power, so spread the bet.
            accepted = np.array([each.accepted for each in tallies])
            starts = {int(np.argmax(accepted >= share * accepted.max())) for share in (0.15, 0.4, 0.7)}
            return [list(range(start, len(tallies))) for start in starts]
        order = np.argsort([each.chance_of_failing(target, 1 - self.confidence) for each in tallies], kind="stable")
        # Once a candidate has passed, a stricter one has nothing to add.
        return [np.unique(np.maximum.accumulate(order)).tolist()]

    def best_target(self, tallies: list[Tally], below: float) -> tuple[float, Tally] | None:
        """A lower target, in whole percent, that this same procedure does certify."""
        bounds = [each.bounds(self.confidence)[0] for each in tallies if each.accepted >= USEFUL_SHARE]
        top = min(math.floor(100 * max(bounds, default=0)), math.ceil(100 * below - 1e-9) - 1)
        for percent in (top - step for step in (0, 1, 2, 3, 5, 8, 12, 20) if top - step >= 50):
            lower = [tally for _, tally in self.line_up(percent / 100)]
            chosen = self.choose(lower, percent / 100)
            if chosen is not None:
                return percent / 100, lower[chosen]
        return None

    def more_gold(self, tallies: list[Tally], target: float) -> int | None:
        """Roughly how many more gold tasks give three chances in four of passing, or None if no number would.

        The best of many observed accuracies flatters, so each is averaged with what the rule itself believed.
        """
        normal, n_gold, needed = NormalDist(), len(self.held_out.sequences), []
        for each in (each for each in tallies if each.accepted >= USEFUL_SHARE):
            believed = each.believed if self.calibrated else each.accuracy
            trust = each.n_accepted / (each.n_accepted + 50)
            accuracy = trust * each.accuracy + (1 - trust) * believed
            if accuracy > target + 0.1 * (1 - target):
                spread = normal.inv_cdf(self.confidence) * math.sqrt(target * (1 - target))
                spread += normal.inv_cdf(0.75) * math.sqrt(accuracy * (1 - accuracy))
                accepted = max((spread / (accuracy - target)) ** 2, fewest_accepted(target, self.confidence))
                needed.append(accepted * n_gold / each.n_accepted)
        return roughly(max(min(needed) - n_gold, n_gold / 4)) if needed else None


def fewest_accepted(target: float, confidence: float) -> int:
    """No fewer accepted gold tasks can certify the target, even if all are right."""
    return math.ceil(math.log(1 - confidence) / math.log(target))


def roughly(number: float) -> int:
    """Rounded up to two digits, and to at least a multiple of ten."""
    unit = 10 ** max(1, math.floor(math.log10(max(number, 1))) - 1)
    return int(math.ceil(number / unit) * unit)


def first_guess_at_gold(target: float, confidence: float) -> int:
    """Before any can be held out. Typically a third of the tasks is accepted, at half the target's error rate."""
    return roughly(12 * fewest_accepted(target, confidence))
