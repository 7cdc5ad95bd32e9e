"""The stopping rule as a way to the target: what it costs with its experts, and how `fit` makes it."""

import warnings
from collections.abc import Sequence

import numpy as np

from smallcrowd.data.combinations import is_given
from smallcrowd.data.labels import Labels
from smallcrowd.models.inputs import Inputs
from smallcrowd.quality.plan.advice import STOPPING, Way, cheapest
from smallcrowd.quality.plan.forecast import StoppingPoint
from smallcrowd.stopping.fitting.fit import fit_rule
from smallcrowd.stopping.forecast import Forecast
from smallcrowd.stopping.policy import Policy

_DEAREST_VERDICT = 1000.0
"""In labels. This stands in where labels are free, and makes a rule as patient as it can be."""


class RulePlanner:
    def __init__(self, crowd: str, costs: dict[str, float], expert_cost: float, most: int, seed: int) -> None:
        """A verdict costs `expert_cost` labels of the dearest crowd, and so more labels of a cheaper one."""
        self.crowd, self.seed, dearest = crowd, seed, max(costs.values(), default=1.0)
        self.label_cost, self.verdict_cost = costs.get(crowd, 1.0), expert_cost * dearest
        if self.label_cost < dearest:
            in_own_labels = self.verdict_cost / self.label_cost if self.label_cost else np.inf
            expert_cost = min(in_own_labels, _DEAREST_VERDICT)
        self.policy = Policy(max_labels=most, expert_cost=float(f"{expert_cost:g}"))

    def with_promise(self, labels: Labels, inputs: Inputs, target: float) -> Way | None:
        """The very rule that `fit --overall-accuracy` makes, with its own forecast from replaying the real pilot."""
        with warnings.catch_warnings(action="ignore"):  # The plan has said what there is to doubt.
            given = {name: value for name, value in vars(inputs).items() if is_given(value)}
            rule = fit_rule(labels, overall_accuracy=target, policy=self.policy, seed=self.seed, **given)
        return self._way(rule.forecast, f"--overall-accuracy {target!r}") if rule.certified and rule.forecast else None

    def at_threshold(self, points: Sequence[StoppingPoint], target: float) -> Way | None:
        """Where nothing can be promised, the cheapest of the simulated rules that reach the target."""
        enough = [at for at in points if at.overall >= target]
        return cheapest([self._way(at, f"--threshold {at.threshold:g}", at.threshold) for at in enough])

    def _way(self, found: Forecast | StoppingPoint, aim: str, threshold: float | None = None) -> Way:
        n_labels, expert = found.labels_per_task, max(1 - found.accepted, 0.0)
        accuracy, low, high = np.array([found.overall, found.overall_low, found.overall_high]).tolist()
        options = f"{aim} --expert-cost {self.policy.expert_cost:g} --max-labels {self.policy.max_labels}".split()
        options += ["--seed", str(self.seed)] * bool(self.seed)
        cost = n_labels * self.label_cost + expert * self.verdict_cost
        return Way(self.crowd, STOPPING, True, n_labels, cost, accuracy, low, high, threshold, expert, tuple(options))
