"""The part of a fitted model that a rule needs: what each worker's label says about each class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, evidence_from_counts, traits_of
from smallcrowd.models.hierarchical.model import log_evidence
from smallcrowd.models.registry import MODELS

_BLOCK = 1 << 22
"""Numbers computed at a time, and the most kept ready for single labels."""


@dataclass(frozen=True, eq=False)
class Evidence(ABC):
    """Worker code -1 - g is a newcomer to group g."""

    model: str
    settings: dict[str, Any]
    link: str
    classes: Ids
    workers: Ids

    @abstractmethod
    def with_gold(self, problem: Problem, model: Estimator | None) -> "Evidence":
        """Adds a problem whose labels all have gold, and whose workers begin with `workers`, to the counts."""

    @abstractmethod
    def _members(self) -> tuple[Ints, Ints]:
        """The workers who have labels, and each worker's group."""

    @cached_property
    def code(self) -> Ints:
        """The code to use for each of `workers`, and then for a stranger. One without labels is a newcomer."""
        labelled, group = self._members()
        active = np.bincount(labelled, minlength=len(self.workers)) > 0
        return np.append(np.where(active, np.arange(len(active)), -1 - group), -1).astype(np.int32)

    def code_of(self, worker: str) -> int:
        return int(self.code[self.workers.codes.get(worker, -1)])

    def codes_for(self, workers: Ids) -> Ints:
        return self.code[self.workers.find(workers)]

    def _require_same(self, model: Estimator) -> None:
        if traits_of(model).name != self.model:
            raise InputError(f"The rule's model is {self.model}. To change it, fit again on all labels.")


@dataclass(frozen=True, eq=False)
class FullEvidence(Evidence):
    """The default model keeps its own `parameters`. Any other becomes a `table`, so a rule needs no model's code."""

    counts: Counts
    tasks: Floats
    """(state,) The expected number of tasks counted."""
    log_prior: Floats
    log_kinds: Floats
    lure: Floats
    """(given, true), or empty where the model has no misleading tasks."""
    misleading: float = 0.0
    pull: float = 0.0
    parameters: Parameters | None = None
    table: Floats | None = None
    """(distinct worker, given, state) Log evidence."""
    row: Ints | None = None
    """Each worker code's row of `table`. Newcomers come last, so that their negative codes find them."""

    @classmethod
    def of(cls, given: Any) -> "FullEvidence":
        parts: dict[str, dict[str, Any]] = {"counts": {}, "evidence": {}, "parameters": {}}
        for name, array in given.arrays.items():
            parts[name.partition(".")[0]][name.partition(".")[2]] = array
        counts = Counts(**parts["counts"], n_groups=given.numbers["n_groups"])
        counted = {name: getattr(counts, name) for name in ("worker", "label", "seen", "group")}
        return cls(
            *(given.model, given.settings, given.link, given.classes, given.workers, counts),
            **parts["evidence"],
            misleading=given.numbers["misleading"],
            pull=given.numbers["pull"],
            parameters=parts["parameters"] | counted | {"counts": counts.expected} if parts["parameters"] else None,
        )

    def _members(self) -> tuple[Ints, Ints]:
        return self.counts.worker, self.counts.group

    def of_labels(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) Log evidence."""
        if self.table is not None and self.row is not None:
            return self.table[self.row[worker], label]
        assert self.parameters is not None
        return log_evidence(self.parameters, worker, label)

    def of_worker(self, code: int) -> Floats:
        """(given, state) Log evidence."""
        if self.table is not None and self.row is not None:
            return self.table[int(self.row[code]), :]
        ready = self._ready.get(code)
        return _matrices(self.of_labels, np.array([code]), len(self.classes)).squeeze(0) if ready is None else ready

    def confusion_of(self, code: int) -> Floats:
        """(true, given) The labels to expect from a worker. Odds and votes are no model of that, so counts serve."""
        if self.link == "shares":
            by_kind = np.exp(self.of_worker(code).reshape(len(self.classes), len(self.log_kinds), -1))
            return normalise(np.einsum("h,lhk->kl", np.exp(self.log_kinds), by_kind))
        own, rows = self.counts.crowd(1.0).copy(), slice(*np.searchsorted(self.counts.worker, [code, code + 1]))
        own[:, self.counts.label[rows]] += self.counts.expected[rows].T / len(self.classes)
        return normalise(own)

    @cached_property
    def _ready(self) -> dict[int, Floats]:
        """The most active workers' matrices, computed together, which is far quicker than one at a time."""
        activity = np.bincount(self.counts.worker, self.counts.times, len(self.workers))
        codes = np.append(-1, self.code[np.argsort(-activity)[: _BLOCK // len(self.classes) ** 2]])
        return dict(zip(codes.tolist(), _matrices(self.of_labels, codes, len(self.classes)), strict=True))

    def with_gold(self, problem: Problem, model: Estimator | None) -> "FullEvidence":
        if model is None and self.model not in MODELS:
            raise InputError(f"The rule was fitted with your own model, {self.model}. Give that model to update it.")
        if model is not None:
            self._require_same(model)
        labels, workers = problem.labels, problem.labels.workers
        known = np.zeros((len(labels.tasks), len(self.log_kinds), len(self.classes)), dtype=np.float32)
        known[problem.gold.tasks] = np.exp(self.log_kinds)[:, None] * problem.gold.values[:, None]
        counts = _add(self.counts, problem.count(known.reshape(len(known), -1)))
        model = MODELS[self.model](**self.settings) if model is None else model
        if self.parameters is not None:
            more, own = len(workers) - len(self.workers), self.parameters
            habit = np.pad(own["habit"], ((0, more), (0, 0)), constant_values=1)
            counts = replace(counts, previous=own | {"skill": np.pad(own["skill"], (0, more)), "habit": habit})
        learned = evidence_from_counts(model, self.classes, workers, counts, self.tasks + known.sum(axis=0).ravel())
        return replace(FullEvidence.of(learned), misleading=self.misleading)


def _matrices(of_labels: Any, codes: Ints, n_classes: int) -> Floats:
    label = np.tile(np.arange(n_classes, dtype=np.int32), len(codes))
    evidence = of_labels(np.repeat(codes.astype(np.int32), n_classes), label)
    return np.ascontiguousarray(evidence, dtype=float).reshape(len(codes), n_classes, -1)


def _add(old: Counts, new: Counts) -> Counts:
    n_classes = old.n_classes
    keys = np.concatenate([counts.worker.astype(np.int64) * n_classes + counts.label for counts in (old, new)])
    cells, place = np.unique(keys, return_inverse=True)
    by_state = np.concatenate([old.by_kind, new.by_kind]).reshape(len(keys), -1)
    return Counts(
        (cells // n_classes).astype(np.int32),
        (cells % n_classes).astype(np.int32),
        np.bincount(place, np.concatenate([old.times, new.times])).astype(np.int64),
        kernels.scatter(place.astype(np.int32), by_state, len(cells))
        .astype(np.float32)
        .reshape(len(cells), -1, n_classes),
        np.pad(old.group, (0, new.n_workers - old.n_workers)),
        old.n_groups,
    )
