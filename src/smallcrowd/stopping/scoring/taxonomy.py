"""Scoring under a taxonomy: the model's own scorer follows the fine labels, and coarse ones are weighed on top."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, log_odds, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.compiled import chunks
from smallcrowd.data.ids import Ids
from smallcrowd.models.consensus import TIE, unfold
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.machines.panel import Priors
from smallcrowd.models.taxonomy.learning import fine_problem
from smallcrowd.models.taxonomy.rates import CoarseRates
from smallcrowd.stopping.scoring.scorer import STRANGER, Belief, Memory, Scorer, information
from smallcrowd.stopping.sequences import Sequences, Trace

_CHUNK = 1 << 20
"""Labels times classes at a time."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TaxonomyScorer(Scorer):
    kind: type[Scorer]

    @cached_property
    def fine(self) -> Scorer:
        return self.kind(self.evidence, self.calibration, self.by_margin, self.panel)

    @cached_property
    def classes(self) -> Classes:
        return Classes.of(self.evidence.classes)

    @property
    def rates(self) -> CoarseRates:
        assert self.evidence.coarse is not None
        return self.evidence.coarse

    def members(self) -> tuple[Ints, Ints]:
        """Every worker keeps a code, since one who gave no fine label may have given coarse ones."""
        return np.arange(len(self.evidence.workers)), self.fine.members()[1]

    @cached_property
    def fine_code(self) -> Ints:
        """For each worker's code, and last for a stranger."""
        return np.append(self.fine.codes_for(self.evidence.workers), STRANGER)

    def prevalence(self) -> Floats:
        return self.rates.prevalence

    def start(self) -> Memory:
        return TaxonomyMemory(self, self.fine.start())

    def start_from(self, prior: Floats) -> Memory:
        return TaxonomyMemory(self, self.fine.start_from(prior))

    def follow(self, start: Ints, code: Ints, given: Ints) -> tuple[Floats, Ints | None]:
        raise NotImplementedError("Only the fine labels have features.")

    def leaders(self, features: Floats, listed: Ints | None, n_labels: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        raise NotImplementedError("Only the fine labels have features.")

    def trace(self, sequences: Sequences, workers: Ids, priors: Priors | None = None) -> Trace:
        parts = []
        for runs in self._chunks(sequences):
            shares, rows = self._shares(runs, workers, priors), runs if priors is None else runs.opened()
            label, probability, score = leaders_of(shares)
            if priors is not None:
                score[rows.start[:-1][~priors.present[rows.task]]] = -np.inf
            parts.append(Trace(rows, label, probability, score, self.classes.likely(shares)))
        return Trace.joined(parts)

    def beliefs(self, sequences: Sequences, workers: Ids, priors: Priors | None, places: Ints) -> Belief:
        first, parts = 0, []
        for runs in self._chunks(sequences):
            shares = self._shares(runs, workers, priors)
            parts.append(shares[places[(places >= first) & (places < first + len(shares))] - first])
            first += len(shares)
        return Belief(np.concatenate(parts), None)

    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        named = np.flatnonzero(~self.classes.is_group)
        confusion = normalise(self.rates.of(np.full(len(named), code), named).T)
        return information(np.array([memory.probabilities() for memory in memories]), confusion)

    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        """The trust in coarse labels stays as it was fitted."""
        fine = fine_problem(problem)
        evidence = self.fine.with_gold(fine.with_gold(fine.labels.per_task > 0), model)
        return replace(evidence, coarse=self.rates.with_newcomers(len(evidence.workers)))

    def _chunks(self, sequences: Sequences) -> list[Sequences]:
        return [sequences.between(*span) for span in chunks(sequences.start, _CHUNK // len(self.classes))]

    def _shares(self, runs: Sequences, workers: Ids, priors: Priors | None) -> Floats:
        """(row of the trace, class)"""
        rows = runs if priors is None else runs.opened()
        coarse = (rows.n_labels > 0) & self.classes.is_group[rows.given]
        fine = np.empty((len(coarse), len(self.classes)))
        if not coarse.all():
            places = np.arange(np.count_nonzero(~coarse))
            shares, listed = self.fine.beliefs(
                runs.with_labels(~self.classes.is_group[runs.given]), workers, priors, places
            )
            fine[~coarse] = shares if listed is None else unfold(listed, shares, self.fine.prevalence())
        # A coarse label leaves the fine scorer where it stood, which may be before any label.
        latest = np.maximum.accumulate(np.where(coarse, -1, np.arange(len(coarse))))
        fine = np.where((latest >= rows.each(rows.start[:-1]))[:, None], fine[latest], self._before_any_label)
        evidence = np.zeros_like(fine)
        worker = self.codes_for(workers)[rows.worker[coarse]]
        evidence[coarse] = np.log(self.rates.of(worker, rows.given[coarse]))
        return self.rates.combine(fine, rows.so_far(evidence), rows.n_labels, rows.so_far(coarse), self.calibration)

    @cached_property
    def _before_any_label(self) -> Floats:
        (memory := self.fine.start()).score(0)
        return memory.probabilities()


class TaxonomyMemory:
    __slots__ = ("_evidence", "_fine", "_n_coarse", "_scorer", "_shares")

    def __init__(self, scorer: TaxonomyScorer, fine: Memory) -> None:
        self._scorer, self._fine, self._n_coarse = scorer, fine, 0
        self._evidence, self._shares = np.zeros((1, len(scorer.classes))), scorer.prevalence()[None]

    def add(self, code: int, given: int) -> None:
        scorer = self._scorer
        if scorer.classes.is_group[given]:
            self._evidence += np.log(scorer.rates.of(np.array([code]), np.array([given])))
            self._n_coarse += 1
        else:
            self._fine.add(int(scorer.fine_code[code]), given)

    def score(self, n_labels: int) -> tuple[int, float, float]:
        self._fine.score(n_labels - self._n_coarse)
        heard = self._evidence, np.array([n_labels]), np.array([self._n_coarse])
        self._shares = self._scorer.rates.combine(self._fine.probabilities()[None], *heard, self._scorer.calibration)
        label, probability, score = leaders_of(self._shares)
        return int(label[0]), float(probability[0]), float(score[0])

    def probabilities(self) -> Floats:
        return np.asarray(self._shares[0])


def leaders_of(shares: Floats) -> tuple[Ints, Floats, Floats]:
    """For each row: the leading class, its probability, and its log odds, which are minus infinity in a tie."""
    top = shares.max(axis=1)
    close = shares >= top[:, None] * (1 - TIE)
    return close.argmax(axis=1).astype(np.int32), top, np.where(close.sum(axis=1) > 1, -np.inf, log_odds(top))
