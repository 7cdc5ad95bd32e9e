"""The stopping rule as a way to the target: what it costs with its experts, and how `fit` makes it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.combinations import is_given
from smallcrowd.data.labels import Labels
from smallcrowd.models.inputs import Inputs
from smallcrowd.quality.plan.advice import STOPPING, Way, cheapest
from smallcrowd.quality.plan.forecast import StoppingPoint
from smallcrowd.stopping.fitting.fit import fit_rule
from smallcrowd.stopping.policy import Policy

_DEAREST_VERDICT = 1000.0
"""In labels. This stands in where labels are free, and makes a rule as patient as it can be."""


@dataclass(frozen=True)
class RulePlanner:
    crowd: str
    policy: Policy
    label_cost: float
    verdict_cost: float
    seed: int

    @classmethod
    def of(cls, crowd: str, costs: dict[str, float], expert_cost: float, most: int, seed: int) -> "RulePlanner":
        """A verdict costs `expert_cost` labels of the dearest crowd, and so more labels of a cheaper one."""
        label, dearest = costs.get(crowd, 1.0), max(costs.values(), default=1.0)
        if label < dearest:
            in_labels = min(expert_cost * dearest / label, _DEAREST_VERDICT) if label else _DEAREST_VERDICT
        else:
            in_labels = expert_cost
        policy = Policy(max_labels=most, expert_cost=float(f"{in_labels:g}"))
        return cls(crowd, policy, label, expert_cost * dearest, seed)

    def with_promise(self, labels: Labels, inputs: Inputs, target: float) -> Way | None:
        """The very rule that `fit --overall-accuracy` makes, with its own forecast from replaying the real pilot."""
        with warnings.catch_warnings(action="ignore"):  # The plan has said what there is to doubt.
            given = {name: value for name, value in vars(inputs).items() if is_given(value)}
            rule = fit_rule(labels, overall_accuracy=target, policy=self.policy, seed=self.seed, **given)
        found = rule.forecast
        if not rule.certified or found is None:
            return None
        band = np.array([found.overall, found.overall_low, found.overall_high]).tolist()
        return self._way(found.labels_per_task, found.accepted, band, f"--overall-accuracy {target!r}")

    def at_threshold(self, points: Sequence[StoppingPoint], target: float) -> Way | None:
        """Where nothing can be promised, the cheapest of the simulated rules that reach the target."""
        ways = [
            self._way(
                at.labels_per_task,
                at.accepted,
                [at.overall, at.overall_low, at.overall_high],
                f"--threshold {at.threshold:g}",
                at.threshold,
            )
            for at in points
            if at.overall >= target
        ]
        return cheapest(ways)

    def _way(
        self, n_labels: float, accepted: float, band: list[float], aim: str, threshold: float | None = None
    ) -> Way:
        expert, (accuracy, low, high) = max(1 - accepted, 0.0), band
        options = f"{aim} --expert-cost {self.policy.expert_cost:g} --max-labels {self.policy.max_labels}"
        options += f" --seed {self.seed}" * bool(self.seed)
        cost = n_labels * self.label_cost + expert * self.verdict_cost
        return Way(
            self.crowd, STOPPING, True, n_labels, cost, accuracy, low, high, threshold, expert, tuple(options.split())
        )
