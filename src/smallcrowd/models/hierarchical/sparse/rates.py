"""The default model's parameters among many classes, and their M-step. docs/scale.md states the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Array, Floats, Ints, normalise
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.models.hierarchical.allowances import HABIT_POOLING, MISLEADING, PULL, ROW_POOLING, SKILL_POOLING, VOICE
from smallcrowd.models.hierarchical.sparse import kernels
from smallcrowd.models.hierarchical.sparse.confusions import describe_crowd, look_alikes
from smallcrowd.models.hierarchical.sparse.counts import SparseCounts, tidy
from smallcrowd.models.hierarchical.sparse.kernels import Tables
from smallcrowd.models.hierarchical.sparse.tilt import tilt

VOICE_PER_CLASS = 20.0
"""Among many classes, a worker's labels may count for this many per class in the crowd's matrix."""
_FITTED = ("group", "level", "skill", "habit", "unvouched", "pooling")


@dataclass(frozen=True, eq=False)
class Rates:
    """The counts, and what is fitted to them. Everything else follows from these."""

    counts: SparseCounts
    group: Ints
    """(worker,)"""
    level: Floats
    """(group,) The skill of a newcomer."""
    skill: Floats
    """(worker,)"""
    habit: Floats
    """(cell,)"""
    unvouched: Floats
    """(class,) From 1, falling towards 0 as gold shows the class."""
    pooling: float = ROW_POOLING[1]
    misleading: float = MISLEADING

    @classmethod
    def at_first(cls, counts: SparseCounts, group: Ints, n_groups: int, unvouched: Floats) -> "Rates":
        habit = np.ones(len(counts.label), dtype=np.float32)
        return cls(counts, group, np.zeros(n_groups), np.zeros(counts.n_workers), habit, unvouched)

    def arrays(self) -> dict[str, Any]:
        """All that a rule stores, but for `misleading`."""
        counts, table = self.counts, self.counts.expected
        own = {name: getattr(self, name) for name in _FITTED}
        cells = {"worker": counts.worker, "label": counts.label, "tasks": counts.tasks}
        return own | cells | {"start": table.indptr, "true": table.indices, "count": table.data}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], misleading: float) -> "Rates":
        """Shapes and codes have been checked. A `ValueError` names what else is wrong."""
        shape = len(arrays["label"]), len(arrays["tasks"])
        table = csr_array((arrays["count"], arrays["true"], arrays["start"]), shape=shape)
        table.check_format(full_check=True)
        counts = SparseCounts(arrays["worker"], arrays["label"], tidy(table), arrays["tasks"], len(arrays["skill"]))
        if (np.diff(counts.cells) <= 0).any():
            raise ValueError("its counts are out of order")
        if min(arrays[name].min() for name in ("count", "habit", "pooling")) <= 0 or counts.tasks.min() < 0:
            raise ValueError("it has counts below zero")
        fitted: dict[str, Any] = {name: arrays[name] for name in _FITTED} | {"pooling": float(arrays["pooling"])}
        return cls(counts, **fitted, misleading=misleading)

    def with_more(self, more: SparseCounts) -> "Rates":
        """With further counts, whose workers begin with these. New workers and cells start as typical ones."""
        counts, new = SparseCounts.added([self.counts, more]), more.n_workers - self.counts.n_workers
        habit = np.ones(len(counts.label), dtype=np.float32)
        habit[np.searchsorted(counts.cells, self.counts.cells)] = self.habit
        skill = np.pad(self.skill, (0, new), constant_values=self.level[0])
        return replace(self, counts=counts, group=np.pad(self.group, (0, new)), skill=skill, habit=habit)

    def improved(self, sweeps: int) -> "Rates":
        tables, (excess, room) = self._tilted(sweeps)
        n_workers, n_groups = len(self.skill), len(self.level)
        skill, sway = tables.of_worker[:n_workers, kernels.SKILL], tables.of_worker[:n_workers, kernels.SWAY]
        # A Newton step in which each worker's skill follows the level as far as their labels allow.
        slope = np.bincount(self.group, skill - self.level[self.group], n_groups) - self.level
        level = self.level + slope / (np.bincount(self.group, 1 - SKILL_POOLING * sway, n_groups) + 1)
        pooling = float(np.clip(room / max(excess, 1e-9) - 1 if room > 1 else np.inf, *ROW_POOLING))
        skill += (level - self.level)[self.group] * SKILL_POOLING * sway
        tables.of_worker[n_workers:, kernels.SKILL] = level[::-1]
        fitted = replace(self, level=level, skill=skill.copy(), habit=tables.habit, pooling=pooling)
        vars(fitted).update(tables=tables._replace(pooling=pooling))
        return fitted

    @cached_property
    def tables(self) -> Tables:
        return self._tilted(0)[0]

    @property
    def prevalence(self) -> Floats:
        return normalise(self.counts.tasks[:-1] + 1)

    def _tilted(self, sweeps: int) -> tuple[Tables, Floats]:
        counts, seen, expected = self.counts, self.counts.seen, self.counts.expected
        true, given = expected.indices, counts.each_entry(counts.label)
        most = max(VOICE, VOICE_PER_CLASS * counts.n_classes)
        voice = most / (most + seen.sum(axis=1, dtype=float))
        weighted = expected.data * counts.each_entry(voice[counts.worker].astype(np.float32))
        crowd = tidy(csr_array((weighted, (true, given)), (len(counts.tasks),) * 2))
        of_class, (start, column, of_confusion), accuracy = describe_crowd(crowd, self.prevalence, self.unvouched)
        right, wrong, unseen, guess = of_class.T[:4]
        share = kernels.look_up(start, column, of_confusion[:, kernels.LIKELY].astype(np.float32), true, given)
        share /= np.append(wrong, 1).astype(np.float32)[true]
        of_worker = np.ones((len(self.skill) + len(self.level), 4))
        of_worker[:, kernels.SKILL] = np.append(self.skill, self.level[::-1])
        of_worker[: len(voice), kernels.VOICE] = voice
        of_pair, habit = np.repeat(seen.data[:, None], 4, axis=1), self.habit.copy()
        cell_start = np.searchsorted(counts.worker, np.arange(counts.n_workers + 1))
        moments = spread(
            tilt,
            chunks(cell_start),
            *((cell_start, counts.label), (expected.indptr, true, expected.data, share), (seen.indptr, seen.indices)),
            np.append(right / wrong, accuracy / (1 - accuracy)),
            np.append(unseen / wrong / np.maximum(1 - guess, kernels.FLOOR), 1.0),
            *(guess.copy(), self.level[self.group], SKILL_POOLING, HABIT_POOLING, sweeps, habit, of_worker, of_pair),
        )
        by_class = of_class, start, column, of_confusion, *look_alikes(crowd)
        by_worker = of_worker, cell_start, counts.label, habit, expected.indptr, true, expected.data
        arrays = *by_class, *by_worker, seen.indptr, seen.indices, of_pair
        tables = Tables(*arrays, accuracy, self.pooling, self.misleading, PULL)
        return tables, np.sum(moments, axis=0)
