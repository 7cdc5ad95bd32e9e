"""A rule among many classes: its evidence holds only seen confusions, and a task is scored over a short list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.ids import Ids
from smallcrowd.models.consensus import unfold
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.hierarchical.allowances import SWEEPS
from smallcrowd.models.hierarchical.sparse import kernels as listing
from smallcrowd.models.hierarchical.sparse.kernels import LISTED, SLOTS
from smallcrowd.models.hierarchical.sparse.lists import Lists
from smallcrowd.models.hierarchical.sparse.rates import Rates
from smallcrowd.stopping import kernels
from smallcrowd.stopping.evidence import Evidence
from smallcrowd.stopping.scorer import Memory, Scorer, entropy, information
from smallcrowd.stopping.sequences import Sequences, Trace


@dataclass(frozen=True, eq=False)
class SparseEvidence(Evidence):
    rates: Rates

    def _members(self) -> tuple[Ints, Ints]:
        return self.rates.counts.worker, self.rates.group

    def with_gold(self, problem: Problem, model: Estimator | None) -> "SparseEvidence":
        if model is not None:
            self._require_same(model)
        lists = Lists(problem)
        lists.shortlist()
        rates = self.rates.with_more(lists.count())
        rates = rates if self.link == "votes" else rates.improved(SWEEPS)
        return replace(self, workers=problem.labels.workers, rates=rates)


@dataclass(frozen=True, eq=False)
class SparseScorer(Scorer):
    """The calibration is by slot. Of its `bias` only the last counts, and of its `spare` only the sum."""

    evidence: SparseEvidence

    @cached_property
    def _tables(self) -> listing.Tables:
        """A vote lists no look-alikes."""
        tables = self.evidence.rates.tables
        return tables._replace(alike=tables.alike[:, :0].copy()) if self.evidence.link == "votes" else tables

    def start(self) -> Memory:
        return _SparseMemory(self)

    def follow(self, start: Ints, code: Ints, given: Ints, every: bool) -> tuple[Ints, Floats]:
        size = len(given) if every else len(start) - 1
        listed, features = np.empty((size, LISTED), dtype=np.int32), np.empty((size, 3, SLOTS))
        listing.follow(self._tables, start, code, given, every, self.evidence.link == "votes", listed, features)
        return listed, features

    def score(self, listed: Ints, features: Floats, n_labels: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """By row: the leading class, its probability, its score, and the shares of all slots."""
        settings = self.link, self.calibration.weights, self.calibration.bias, self._kept_back
        return kernels.score_lists(listed, features, n_labels, len(self.evidence.classes), *settings)

    @cached_property
    def _kept_back(self) -> float:
        return float(self.calibration.spare.sum())

    def trace(self, sequences: Sequences, workers: Ids) -> Trace:
        code, n_labels = self.evidence.codes_for(workers)[sequences.worker], sequences.n_labels

        def of_runs(first: int, last: int) -> tuple[Ints, Floats, Floats]:
            start = sequences.start[first : last + 1]
            rows = slice(start[0], start[-1])
            return self.score(*self.follow(start - start[0], code[rows], sequences.given[rows], True), n_labels[rows])[
                :3
            ]

        _ = self._tables  # Made once, before the threads ask for it.
        parts = spread(of_runs, chunks(sequences.start, 4096))
        return Trace(sequences, *(np.concatenate(column) for column in zip(*parts, strict=True)))

    def features(self, sequences: Sequences, workers: Ids) -> tuple[Floats, Ints]:
        code = self.evidence.codes_for(workers)[sequences.worker]
        listed, features = self.follow(sequences.start, code, sequences.given, True)
        features[:, 0] -= features[:, 0].max(axis=1, keepdims=True)
        return features.astype(np.float32), listed

    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        """A label names a listed class or another. If the class is unlisted, a right label also tells which it is."""
        tables, listed = self._tables, np.array([memory.listed for memory in memories])
        beliefs = np.array([memory.shares for memory in memories])
        confusion = np.zeros((len(listed), SLOTS, SLOTS))
        confusion[:, :-1, :-1] = listing.rates_among(tables, code, listed, listed)
        confusion[:, -1, :-1] = np.append(tables.of_class[:, listing.MISTAKEN], 0)[listed]
        confusion[:, :, -1] = np.maximum(1 - confusion.sum(axis=2), 1e-12)
        odds = tables.accuracy / (1 - tables.accuracy) * np.exp(tables.of_worker[code, listing.SKILL])
        unlisted = beliefs[:, -1] * odds / (1 + odds) * self._bits
        return np.asarray(information(beliefs, normalise(confusion)) + unlisted)

    @cached_property
    def prior(self) -> Floats:
        """(class,) What is believed of a task without labels."""
        prevalence = self.evidence.rates.prevalence
        return np.full(len(prevalence), 1 / len(prevalence)) if self.evidence.link == "votes" else prevalence

    @cached_property
    def _bits(self) -> float:
        return float(entropy(self.prior))


_NO_LIST, _ALL_UNLISTED = np.full(LISTED, -1, dtype=np.int32), np.eye(SLOTS)[-1]


class _SparseMemory:
    """A label can change the list, so the labels are kept and weighed afresh."""

    __slots__ = ("_code", "_given", "_scorer", "listed", "shares")

    def __init__(self, scorer: SparseScorer) -> None:
        self._scorer, self._code, self._given = scorer, list[int](), list[int]()
        self.listed: Ints = _NO_LIST
        self.shares: Floats = _ALL_UNLISTED

    def add(self, code: int, given: int) -> None:
        self._code.append(code)
        self._given.append(given)

    def score(self, n_labels: int) -> tuple[int, float, float]:
        scorer = self._scorer
        if not n_labels:
            return (best := int(scorer.prior.argmax())), float(scorer.prior[best]), -np.inf
        code, given = np.array([self._code, self._given], dtype=np.int32)
        start = np.array([0, n_labels], dtype=np.int64)
        listed, features = scorer.follow(start, code, given, False)
        label, probability, score, shares = scorer.score(listed, features, start[1:])
        self.listed, self.shares = listed[0], shares[0]
        return int(label[0]), float(probability[0]), float(score[0])

    def probabilities(self) -> Floats:
        return np.asarray(unfold(self.listed[None], self.shares[None], self._scorer.prior)[0])
