"""What is expected of a task before any label: prevalence, a classifier's output, or features such as season."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids
from smallcrowd.data.side import Feature
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.problem import Problem

LEAST_PRIOR = 1e-6
"""A stated probability of zero is read as this, so that a large, unanimous crowd can still overrule it."""
FEATURE_POOLING = 10.0
"""Pseudo-tasks by which each value of a feature leans on the overall prevalence."""
_TASKS_AT_ONCE = 1 << 12

FeatureCounts = dict[str, tuple[Ids, Floats]]
"""By feature: its values, and the expected number of tasks (value, class)."""


def count_features(problem: Problem, consensus: Floats) -> FeatureCounts:
    features = {}
    for feature in problem.features:
        value = np.where(problem.labels.per_task > 0, feature.codes_for(problem.labels.tasks), -1)
        counts = kernels.scatter(value + 1, consensus, len(feature.values) + 1)
        features[feature.name] = (feature.values, counts[1:])
    return features


@dataclass(frozen=True, eq=False)
class Prior:
    prevalence: Floats
    features: FeatureCounts

    def of(self, problem: Problem, own: Floats | None = None) -> Floats:
        """(task, class), or a single row where all tasks are alike.

        Features count as independent given the class. `own` is the consensus that was counted, which is left out
        again so that a task does not vouch for itself.
        """
        if not problem.features and not len(problem.priors.tasks):
            return self.prevalence[None].astype(np.float32)
        base, given = np.maximum(self.prevalence, kernels.FLOOR), problem.priors
        features = [self._matched(feature, problem.labels.tasks) for feature in problem.features]
        priors = np.empty((len(problem.labels.tasks), len(base)), dtype=np.float32)
        for first in range(0, len(priors), _TASKS_AT_ONCE):
            block = slice(first, first + _TASKS_AT_ONCE)
            prior = np.tile(base, (len(priors[block]), 1))
            for value, counts in features:
                tasks = np.flatnonzero(value[block] >= 0)
                seen = counts[value[block][tasks]]
                seen = seen if own is None else np.maximum(seen - own[block][tasks], 0)
                prior[tasks] *= normalise(seen + FEATURE_POOLING * base) / base
            row = given.row[block]
            stated = given.shares[row[row >= 0]]
            unnamed = normalise(np.where(stated > 0, 1e-300, base))
            prior[row >= 0] = np.maximum(stated + (1 - stated.sum(axis=1, keepdims=True)) * unnamed, LEAST_PRIOR)
            priors[block] = normalise(prior)
        return priors

    def _matched(self, feature: Feature, tasks: Ids) -> tuple[Ints, Floats]:
        """Each task's row of the feature's counts, or -1; and those counts."""
        if feature.name not in self.features:
            known = some(list(self.features)) or "no features"
            raise InputError(f"The task feature {feature.name!r} is new; the model was fitted with {known}.")
        values, counts = self.features[feature.name]
        return np.append(values.find(feature.values, loosely=True), -1)[feature.codes_for(tasks)], counts
