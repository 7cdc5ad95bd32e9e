"""Version 1's default model with a number for every class.

A worker's confusion matrix is the `typical` one of their group, tilted by a `skill` and a `habit` for each label, and
then moved by their own counts, against which the tilted matrix weighs `pooling` labels a row. A user's subclass of the
model has a table in place of these.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.engine.counts import find_rows
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.scores import absorb
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.stopping.file.v1 import kernels
from smallcrowd.stopping.file.v1.skill import refit_skill
from smallcrowd.stopping.scoring.scorer import STRANGER, Memory
from smallcrowd.stopping.scoring.table import TableMemory, TableScorer, count_arrays

FLOOR = 1e-9
"""The least probability of a label."""
_READY = 1 << 22
"""The most numbers kept ready for live tasks."""


class FullScorer(TableScorer):
    @cached_property
    def luring(self) -> tuple[Floats, float, float]:
        """The last arguments of `kernels.mislead`."""
        numbers = self.evidence.numbers
        return self.evidence.arrays["evidence.lure"], float(numbers["misleading"]), float(numbers["pull"])

    @cached_property
    def _tabulated(self) -> bool:
        return "evidence.table" in self.evidence.arrays

    def _parameter(self, name: str) -> Floats:
        return self.evidence.arrays[f"parameters.{name}"]

    @cached_property
    def _tilted(self) -> tuple[Floats, Floats]:
        """(worker, true) The weights of the right label and of all the wrong ones, before skill."""
        typical, habit, group = self._parameter("typical"), self._parameter("habit"), self.counts.group
        right, whole = np.einsum("gkk->gk", typical)[group] * habit, np.empty(habit.shape)
        for code, matrix in enumerate(typical):
            whole[group == code] = habit[group == code] @ matrix
        return right, whole - right

    def of_labels(self, code: Ints, given: Ints) -> Floats:
        if self._tabulated:
            return super().of_labels(code, given)
        counts, known, pooling = self.counts, code >= 0, self._parameter("pooling")
        rates = self._parameter("typical")[np.where(known, counts.group[np.maximum(code, 0)], -1 - code), given]
        who, label, (right, wrong) = code[known], given[known], self._tilted
        edge, row = np.exp(self._parameter("skill")[who]), find_rows(counts.worker, counts.label, who, label)
        tilted = rates[known] * self._parameter("habit")[who, label, None]
        tilted[np.arange(len(who)), label] *= edge
        tilted *= pooling / (right[who] * edge[:, None] + wrong[who])
        tilted += counts.expected[row] * (row >= 0)[:, None]
        rates[known] = tilted.astype(np.float32) / (counts.seen[who] + pooling)
        return np.asarray(np.log(np.maximum(rates, FLOOR)))

    def of_worker(self, code: int) -> Floats:
        if self._tabulated:
            return super().of_worker(code)
        ready = self._ready.get(code)
        return self._matrices(np.array([code])).squeeze(0) if ready is None else ready

    @cached_property
    def _ready(self) -> dict[int, Floats]:
        """The most active workers' matrices, computed together, which is far quicker than one at a time."""
        activity = np.bincount(self.counts.worker, self.counts.times, self.counts.n_workers)
        codes = np.append(STRANGER, self._codes[np.argsort(-activity)[: _READY // self.counts.n_classes**2]])
        return dict(zip(codes.tolist(), self._matrices(codes), strict=True))

    def _matrices(self, codes: Ints) -> Floats:
        n_classes = self.counts.n_classes
        evidence = self.of_labels(np.repeat(codes, n_classes), np.tile(np.arange(n_classes), len(codes)))
        return evidence.reshape(len(codes), n_classes, n_classes)

    def start(self) -> Memory:
        return _LureMemory(self)

    def added_up(self, start: Ints, given: Ints, log_evidence: Floats) -> Floats:
        features = super().added_up(start, given, log_evidence)
        kernels.mislead_runs(features, start, log_evidence, given, *self.luring)
        return features

    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        """Counts, prevalence and skill move. The crowd's matrix, the habits and the lures stay."""
        old = self.evidence
        if self._tabulated:
            new = super().with_gold(problem, model)
            arrays = {**new.arrays, "evidence.lure": self.luring[0]}
            return replace(old, workers=new.workers, arrays=arrays) if "evidence.table" in arrays else new
        counts, tasks = self.counts_with(problem)
        more = counts.n_workers - self.counts.n_workers
        skill = np.pad(self._parameter("skill"), (0, more))
        arrays = {
            **old.arrays,
            **count_arrays(counts),
            "evidence.tasks": tasks,
            "evidence.log_prior": np.log(normalise(tasks + 1)),
            "parameters.skill": skill,
            "parameters.habit": np.pad(self._parameter("habit"), ((0, more), (0, 0)), constant_values=1),
        }
        grown = replace(self, evidence=replace(old, workers=problem.labels.workers, arrays=arrays))
        refitted = np.where(
            problem.labels.per_worker > 0, refit_skill(skill, 0 * skill, counts.right, grown.hits), skill
        )
        return replace(grown.evidence, arrays=arrays | {"parameters.skill": refitted})

    def hits(self, skill: Floats) -> tuple[Floats, Floats]:
        """(worker,) The mean and variance of the number of right labels at this skill."""
        right, wrong = self._tilted
        chance = 1 / (1 + wrong / (right * np.exp(skill)[:, None]))
        return np.sum(self.counts.seen * chance, axis=1), np.sum(self.counts.seen * chance * (1 - chance), axis=1)


class _LureMemory(TableMemory):
    __slots__ = ("_gains", "_luring")

    def __init__(self, scorer: FullScorer) -> None:
        super().__init__(scorer)
        self._luring, self._gains = scorer.luring, np.zeros((len(self._shares) + 2, len(self._shares)))

    def add(self, code: int, given: int) -> None:
        evidence = self._scorer.of_worker(code)[given]
        absorb(self.rows, evidence, given, self._scorer.log_kinds)
        kernels.mislead(self.rows, self._gains, evidence, given, *self._luring)
