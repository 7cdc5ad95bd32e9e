"""What is expected of a task before any label: prevalence, a classifier's output, or features such as season."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.side import Feature
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.problem import Problem

LEAST_PRIOR = 1e-6
"""A stated probability of zero is read as this, so that a large, unanimous crowd can still overrule it."""
BEYOND_PRIOR = 0.1
"""The least that a stated prior leaves to the classes that it does not name, where classes are many."""
FEATURE_POOLING = 10.0
"""Pseudo-tasks by which each value of a feature leans on the overall prevalence."""
_TASKS_AT_ONCE = 1 << 10

FeatureCounts = dict[str, tuple[Ids, Any]]
"""By feature: its values, and the expected number of tasks (value, class) as a NumPy or SciPy array."""


def count_features(problem: Problem, consensus: Floats) -> FeatureCounts:
    features = {}
    for feature, codes in zip(problem.features, problem.feature_codes, strict=True):
        value = np.where(problem.labels.per_task > 0, codes, -1)
        counts = kernels.scatter(value + 1, consensus, len(feature.values) + 1)
        features[feature.name] = (feature.values, counts[1:])
    return features


@dataclass(frozen=True, eq=False)
class Prior:
    prevalence: Floats
    features: FeatureCounts

    def of(self, problem: Problem, own: Floats | None = None) -> Floats:
        """(task, class), or a single row where all tasks are alike."""
        if not problem.features and not len(problem.priors.tasks):
            return self.prevalence[None].astype(np.float32)
        priors = np.empty((len(problem.labels.tasks), len(self.prevalence)), dtype=np.float32)
        for first in range(0, len(priors), _TASKS_AT_ONCE):
            tasks = slice(first, first + _TASKS_AT_ONCE)
            every = np.broadcast_to(np.arange(priors.shape[1]), priors[tasks].shape)
            priors[tasks] = self.among(problem, tasks, every, None if own is None else own[tasks])[:, :-1]
        return priors

    def overall(self, listed: Ints) -> Floats:
        """(row, slot) The prevalence of the `listed` classes, and last of all others. Padding has none."""
        return _with_rest(self.by_slot[0, listed], self.by_slot[1, listed].sum(axis=1), 1.0)

    @cached_property
    def by_slot(self) -> Floats:
        """(2, class + 1) Each class's prior where it is listed, and what that takes from the unlisted classes. They
        differ for a class that nothing named, which is taken to be rarer than any that was."""
        least = self.prevalence[self.prevalence > 0].min() / 2
        return np.pad([np.maximum(self.prevalence, least), self.prevalence], ((0, 0), (0, 1)))

    def among(self, problem: Problem, tasks: slice, listed: Ints, own: Floats | None = None) -> Floats:
        """As `overall`, for these tasks of a problem.

        Features count as independent given the class. `own` is what was counted of the listed classes, which is left
        out again so that a task does not vouch for itself.
        """
        prior = self.overall(listed)
        if not problem.features and not len(problem.priors.tasks):
            return prior
        base = prior.copy()
        for feature, codes in zip(problem.features, problem.feature_codes, strict=True):
            value, counts = self._matched(feature, codes[tasks])
            rows = np.flatnonzero(value >= 0)
            places = np.repeat(value[rows], listed.shape[1]), listed[rows].ravel()
            seen = (counts[places] if len(rows) else np.zeros(0)).reshape(-1, listed.shape[1]) * (listed[rows] >= 0)
            seen = _with_rest(seen, seen.sum(axis=1), counts.sum(axis=1)[value[rows]])
            seen[:, :-1] = seen[:, :-1] if own is None else np.maximum(seen[:, :-1] - own[rows], 0)
            prior[rows] *= normalise(seen + FEATURE_POOLING * base[rows]) / np.maximum(base[rows], 1e-300)
        given = problem.priors
        rows = np.flatnonzero(given.row[tasks] >= 0)
        stated = given.share_of(tasks.start + rows[:, None], listed[rows])
        total = given.entries.totals[given.row[tasks][rows]]
        unnamed = normalise(np.where(np.pad(stated, ((0, 0), (0, 1))) > 0, 0, base[rows]) + 1e-300)
        rest = np.maximum(1 - total, BEYOND_PRIOR * (len(self.prevalence) > MANY_CLASSES))[:, None]
        stated = (1 - rest) * normalise(_with_rest(stated, stated.sum(axis=1), total)) + rest * unnamed
        prior[rows] = np.maximum(stated, LEAST_PRIOR) * (base[rows] > 0)
        return normalise(prior)

    def _matched(self, feature: Feature, codes: Ints) -> tuple[Ints, Any]:
        """Each task's row of the feature's counts, or -1; and those counts."""
        if feature.name not in self.features:
            known = some(list(self.features)) or "no features"
            raise InputError(f"The task feature {feature.name!r} is new; the model was fitted with {known}.")
        values, counts = self.features[feature.name]
        return np.append(values.find(feature.values, loosely=True), -1)[codes], counts


def _with_rest(listed: Floats, taken: Floats, total: Floats | float) -> Floats:
    return np.column_stack([listed, np.where(total - taken > 1e-12 * total, total - taken, 0)])
