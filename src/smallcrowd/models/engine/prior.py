"""What is expected of a task before any label: prevalence, stated probabilities, and features such as season.

Wherever classes are `listed` (task, slot), -1 in the last slot stands for all others, and elsewhere for none.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from smallcrowd.data import Feature, Floats, Ids, InputError, Ints, normalise, some, sums
from smallcrowd.data.arrays import blocks
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.consensus import with_rest
from smallcrowd.models.engine.problem import Problem

LEAST_PRIOR = 1e-6
"""A stated probability of zero is read as this, so that a large, unanimous crowd can still overrule it."""
BEYOND_PRIOR = 0.1
"""The least that a stated prior leaves to the classes that it does not name, where classes are many."""
FEATURE_POOLING = 10.0
"""Pseudo-tasks by which each value of a feature leans on the overall prevalence."""
_TASKS_AT_ONCE = 1 << 12

FeatureCounts = dict[str, tuple[Ids, Floats]]
"""By feature: its values, and the expected number of tasks (value, class)."""


def count_features(problem: Problem, belief: Floats, listed: Ints) -> FeatureCounts:
    features, size = {}, len(problem.labels.classes) + 1
    for feature, codes in zip(problem.features, problem.feature_codes, strict=True):
        what, n_cells = f"The task feature {feature.name!r}", (len(feature.values) + 1) * size
        require_bytes(24.0 * n_cells, what, "Merge some of its values.")
        value = np.where(problem.labels.per_task > 0, codes, -1).astype(np.int64) + 1
        counts = sums((value[:, None] * size + listed % size).ravel(), belief.ravel(), n_cells)
        features[feature.name] = feature.values, counts.reshape(-1, size)[1:, :-1]
    return features


def stated_among(problem: Problem, tasks: Ints, listed: Ints) -> Floats:
    """(task, slot) The stated prior of these tasks, which may sum to less than 1. It is empty if none has any."""
    given, listed = problem.priors, np.broadcast_to(listed, (len(tasks), listed.shape[1]))
    stated = np.zeros((len(tasks) * bool(len(given.tasks)), listed.shape[1]), dtype=np.float32)
    for block in blocks(len(stated), _TASKS_AT_ONCE):
        rows = block.start + np.flatnonzero(given.row[tasks[block]] >= 0)
        stated[rows] = given.among(tasks[rows], listed[rows])
    return stated


def filled_in(stated: Floats, base: Floats, n_classes: int) -> Floats:
    """What a task's stated prior leaves goes to the classes that it does not name, by their prevalence in `base`."""
    total = stated.sum(axis=1, keepdims=True, dtype=float)
    rest = np.maximum(1 - total, BEYOND_PRIOR * (n_classes > MANY_CLASSES))
    prior = stated * ((1 - rest) / np.maximum(total, 1e-300)) + rest * normalise(base * (stated == 0) + 1e-300)
    return np.where(total > 0, np.maximum(prior, LEAST_PRIOR) * (base > 0), base)


@dataclass(frozen=True, eq=False)
class Prior:
    prevalence: Floats
    """(class,) It is 0 for a class that nothing named."""
    features: FeatureCounts = field(default_factory=dict)

    @cached_property
    def by_slot(self) -> Floats:
        """(2, class + 1) Each class's prior where it is listed, and what that takes from the unlisted classes. They
        differ for a class that nothing named, which is taken to be rarer than any that was."""
        least = self.prevalence[self.prevalence > 0].min() / 2
        return np.pad([np.maximum(self.prevalence, least), self.prevalence], ((0, 0), (0, 1)))

    def of(self, problem: Problem, tasks: Ints, listed: Ints, stated: Floats, own: Floats | None = None) -> Floats:
        """(task, slot), or a single row where `listed` has one and all tasks are alike.

        Features and a stated prior count as independent given the class. `own` (task, slot) is what was counted of
        these tasks, which is left out again so that a task does not vouch for itself.
        """
        base = with_rest(self.by_slot[1, listed], listed, 1.0)
        if not problem.features and not len(stated):
            return base.astype(np.float32)
        priors = np.empty((len(tasks), listed.shape[1]), dtype=np.float32)
        base, listed = np.broadcast_to(base, priors.shape), np.broadcast_to(listed, priors.shape)
        features = [*map(self._matched, problem.features, problem.feature_codes)]
        for rows in blocks(len(tasks), _TASKS_AT_ONCE):
            prior = filled_in(stated[rows], base[rows], len(self.prevalence)) if len(stated) else base[rows].copy()
            for value, counts, total in features:
                value = value[tasks[rows]]
                seen = with_rest(counts[value[:, None], listed[rows]], listed[rows], total[value])
                seen = seen if own is None else np.maximum(seen - own[rows], 0)
                prior *= normalise(seen + FEATURE_POOLING * base[rows]) / np.maximum(base[rows], 1e-300)
            priors[rows] = normalise(prior)
        return priors

    def _matched(self, feature: Feature, codes: Ints) -> tuple[Ints, Floats, Floats]:
        """Each task's row of the feature's counts, those counts, and their sums. The last row and column are empty."""
        if feature.name not in self.features:
            known = some(list(self.features)) or "no features"
            raise InputError(f"The task feature {feature.name!r} is new; the model was fitted with {known}.")
        values, counts = self.features[feature.name]
        counts = np.pad(counts, (0, 1))
        return np.append(values.find(feature.values, loosely=True), -1)[codes], counts, counts.sum(axis=1)
