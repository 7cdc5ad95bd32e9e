"""Scoring every class of a task from a table of log evidence, so that a rule needs no model's code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.models.engine import scores
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.kernels import scatter
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, evidence_from_counts
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.ordinal import Ordinal
from smallcrowd.models.registry import MODELS
from smallcrowd.stopping.scoring.scorer import Memory, Scorer, information

_COUNTS = ("worker", "label", "times", "by_kind", "group")


class TableScorer(Scorer):
    """`evidence.table` is (distinct worker, given, state), and `evidence.row` has each worker code's row of it.
    Newcomers come last there, so that their negative codes find them. A state is a kind of task and a class."""

    @cached_property
    def counts(self) -> Counts:
        arrays: list[Any] = [self.evidence.arrays[f"counts.{name}"] for name in _COUNTS]
        return Counts(*arrays, n_groups=int(self.evidence.numbers["n_groups"]))  # type: ignore[misc]

    @cached_property
    def log_kinds(self) -> Floats:
        return self.evidence.arrays["evidence.log_kinds"]

    @cached_property
    def blank_memory(self) -> Floats:
        """(row of `scores`, state) For a task without labels."""
        prior = self.evidence.arrays["evidence.log_prior"]
        memory = np.zeros((scores.EVIDENCE + 1, len(self.log_kinds) * len(prior)))
        memory[scores.PRIOR, : len(prior)] = prior
        return memory

    @cached_property
    def _table(self) -> tuple[Floats, Ints]:
        return self.evidence.arrays["evidence.table"], self.evidence.arrays["evidence.row"]

    def members(self) -> tuple[Ints, Ints]:
        return self.counts.worker, self.counts.group

    def prevalence(self) -> Floats:
        return normalise(np.exp(self.evidence.arrays["evidence.log_prior"]))

    def of_labels(self, code: Ints, given: Ints) -> Floats:
        """(pair, state) Log evidence."""
        table, row = self._table
        return table[row[code], given]

    def of_worker(self, code: int) -> Floats:
        """(given, state) Log evidence."""
        table, row = self._table
        return table[int(row[code]), :]

    def start(self) -> Memory:
        return TableMemory(self)

    def follow(self, start: Ints, code: Ints, given: Ints) -> tuple[Floats, None]:
        return self.added_up(start, given, self.of_labels(code, given)), None

    def start_from(self, prior: Floats) -> Memory:
        memory = TableMemory(self)
        memory.rows[scores.PRIOR, : len(prior)] = np.log(prior)
        return memory

    def follow_from(self, prior: Floats, present: Bools, start: Ints, code: Ints, given: Ints) -> tuple[Floats, None]:
        blank, n_rows = self.blank_memory[: scores.EVIDENCE, : prior.shape[1]], np.diff(start) + 1
        features = np.insert(self.follow(start, code, given)[0], start[:-1], blank, axis=0)
        features[:, scores.PRIOR] = np.where(present[:, None], np.log(prior), blank[scores.PRIOR]).repeat(n_rows, 0)
        return features, None

    def added_up(self, start: Ints, given: Ints, log_evidence: Floats) -> Floats:
        """The features after each label, from each label's log evidence (label, state)."""
        return scores.follow(start, given, log_evidence, self.log_kinds, self.evidence.arrays["evidence.log_prior"])

    def leaders(self, features: Floats, listed: Ints | None, n_labels: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        return scores.score_rows(features, n_labels, self.scale)

    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        beliefs = normalise(np.array([memory.probabilities() for memory in memories]) + 1e-300)
        return information(beliefs, self._confusion_of(code))

    def _confusion_of(self, code: int) -> Floats:
        """(true, given) The labels to expect from a worker. Odds and votes are no model of that, so counts serve."""
        counts = self.counts
        if self.evidence.link == "shares":
            by_kind = np.exp(self.of_worker(code).reshape(counts.n_classes, len(self.log_kinds), -1))
            return normalise(np.einsum("h,lhk->kl", np.exp(self.log_kinds), by_kind))
        own, rows = counts.crowd(1.0).copy(), slice(*np.searchsorted(counts.worker, [code, code + 1]))
        own[:, counts.label[rows]] += counts.expected[rows].T / counts.n_classes
        return normalise(own)

    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        old, models = self.evidence, MODELS | {Ordinal.name: Ordinal}
        if model is None and old.model not in models:
            raise InputError(f"The rule was fitted with your own model, {old.model}. Give that model to update it.")
        model = models[old.model](**old.settings) if model is None else model
        new = evidence_from_counts(model, old.classes, problem.labels.workers, *self.counts_with(problem))
        return replace(new, settings=old.settings)

    def counts_with(self, problem: Problem) -> tuple[Counts, Floats]:
        """The counts of labels and of tasks (state,), with those of a problem whose tasks all have gold."""
        known = np.zeros((len(problem.labels.tasks), len(self.log_kinds), self.counts.n_classes), dtype=np.float32)
        known[problem.gold.tasks] = np.exp(self.log_kinds)[:, None] * problem.gold.values[:, None]
        counts = _add(self.counts, problem.count(known.reshape(len(known), -1)))
        return counts, self.evidence.arrays["evidence.tasks"] + known.sum(axis=0).ravel()


class TableMemory:
    __slots__ = ("_scorer", "_shares", "rows")

    def __init__(self, scorer: TableScorer) -> None:
        self._scorer, self.rows = scorer, scorer.blank_memory.copy()
        self._shares = np.empty(len(scorer.calibration.bias))

    def add(self, code: int, given: int) -> None:
        scores.absorb(self.rows, self._scorer.of_worker(code)[given], given, self._scorer.log_kinds)

    def score(self, n_labels: int) -> tuple[int, float, float]:
        return scores.score(self.rows, n_labels, *self._scorer.scale, len(self._shares), self._shares)

    def probabilities(self) -> Floats:
        return self._shares


def count_arrays(counts: Counts) -> dict[str, Array]:
    """Under the names that `TableScorer` reads."""
    return {f"counts.{name}": getattr(counts, name) for name in _COUNTS}


def _add(old: Counts, new: Counts) -> Counts:
    n_classes = old.n_classes
    keys = np.concatenate([counts.worker.astype(np.int64) * n_classes + counts.label for counts in (old, new)])
    cells, place = np.unique(keys, return_inverse=True)
    by_state = np.concatenate([old.by_kind, new.by_kind]).reshape(len(keys), -1)
    return Counts(
        (cells // n_classes).astype(np.int32),
        (cells % n_classes).astype(np.int32),
        np.bincount(place, np.concatenate([old.times, new.times])).astype(np.int64),
        scatter(place.astype(np.int32), by_state, len(cells)).astype(np.float32).reshape(len(cells), -1, n_classes),
        np.pad(old.group, (0, new.n_workers - old.n_workers)),
        old.n_groups,
    )
