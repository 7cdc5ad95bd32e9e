"""Scoring with the default model's tables, which a rule holds whole."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.codes import owners
from smallcrowd.data.compiled import kernel
from smallcrowd.models.engine.partitions import LocalPartitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.scores import ListScale, impose_prior, score_lists
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.hierarchical.candidates import FROM_PRIOR
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.estimates import SparseEstimates, tables_of
from smallcrowd.models.hierarchical.kernels import Listing, Runs, Tables, follow, make_room
from smallcrowd.models.hierarchical.learning import SparseCounts, count_leaders
from smallcrowd.models.hierarchical.scoring import Likelihood, rates_of
from smallcrowd.stopping.scoring.scorer import Memory
from smallcrowd.stopping.scoring.short_list import ListMemory, Scored, ShortListScorer

_NONE_URGED = np.zeros((0, 0), dtype=np.int32)
_EMPTY: Floats = np.zeros(0)


class HierarchicalScorer(ShortListScorer):
    """Also serves the vote among many classes, which uses the lists and ignores the likelihood."""

    def _stored(self, owner: str) -> dict[str, Any]:
        prefix, arrays = f"hierarchical.{owner}.", self.evidence.arrays
        return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}

    @cached_property
    def _counts(self) -> SparseCounts:
        return SparseCounts(**self._stored("counts"))

    @cached_property
    def _likelihood(self) -> Likelihood:
        tables, listing, copies = tables_of(self._stored("tables")), self._stored("listing"), self._stored("copies")
        chances = (float(self.evidence.numbers[name]) for name in ("misleading", "pull"))
        return Likelihood(
            tables, Listing(**listing), Copies(**copies) if copies else None, self._counts.prior({}), *chances
        )

    @property
    def n_slots(self) -> int:
        return len(self._likelihood.listing.commonest) + 1

    def members(self) -> tuple[Ints, Ints]:
        tables, n_workers = self._likelihood.tables, len(self.evidence.workers)
        return np.flatnonzero(np.diff(tables.start[: n_workers + 1])), tables.group[:n_workers]

    def prevalence(self) -> Floats:
        return self._likelihood.prior.prevalence

    def follow(
        self, start: Ints, code: Ints, given: Ints, every: bool = True, urged: Ints = _NONE_URGED
    ) -> tuple[Floats, Ints]:
        likelihood, copies = self._likelihood, self._likelihood.copies
        weight = np.ones(len(code)) if copies is None or not len(code) else copies.weights(start, code, given, True)
        return likelihood.follow(Runs(start, code, given, weight, urged, np.zeros(0, np.bool_)), every)

    def start_from(self, prior: Floats) -> Memory:
        return ListMemory(self, prior)

    @cached_property
    def _constants(self) -> tuple[Any, ...]:
        likelihood = self._likelihood
        return likelihood.tables, likelihood.listing, likelihood.misleading, likelihood.pull, self.list_scale

    def score_task(self, labels: Ints, prior: Floats | None) -> Scored:
        copies, weight = self._likelihood.copies, _EMPTY
        if copies is not None and labels.shape[1] > 1:
            weight = copies.weights(np.array([0, labels.shape[1]]), labels[0], labels[1], True)
        if prior is None:
            return _score_task(labels, weight, _EMPTY, _NONE_URGED, *self._constants)
        return _score_task(labels, weight, prior, _urged(prior[None]), *self._constants)

    def follow_from(self, prior: Floats, present: Bools, start: Ints, code: Ints, given: Ints) -> tuple[Floats, Ints]:
        urged = np.where(present[:, None], _urged(prior), np.int32(-1))
        before = self.follow(0 * start, code[:0], given[:0], False, urged)
        after = self.follow(start, code, given, True, urged)
        features = np.insert(after[0], start[:-1], before[0], axis=0)
        listed = np.insert(after[1], start[:-1], before[1], axis=0)
        run = owners(start + np.arange(len(start))).astype(np.int64)
        impose_prior(prior, np.where(present[run], run, -1), listed, features)
        return features, listed

    def label_rates(self, code: int, listed: Ints) -> Floats:
        n_classes = len(self.evidence.classes)
        true = np.pad(np.where(listed < 0, n_classes, listed), ((0, 0), (0, 1)), constant_values=n_classes)
        rates = rates_of(self._likelihood.tables, code, true[:, :, None], np.maximum(listed, 0)[:, None])
        return np.asarray(rates * (listed >= 0)[:, None])

    def accuracy_of(self, code: int) -> float:
        each = np.arange(len(self.evidence.classes))
        return float(self.prevalence() @ rates_of(self._likelihood.tables, code, each, each))

    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        old, labels, (_, group) = self._likelihood, problem.labels, self.members()
        new = len(labels.workers) - len(group)
        copies = old.copies and old.copies.with_more(new)
        counts = self._counts.plus(count_leaders(LocalPartitions(problem), copies)[0])
        tables = counts.tables(np.pad(group, (0, new)), int(self.evidence.numbers["n_groups"]))
        estimates = SparseEstimates(counts, counts.prior({}), tables, labels.classes.hashes, copies=copies)
        return replace(self.evidence, workers=labels.workers, arrays=estimates.stored().arrays)


def _urged(prior: Floats) -> Ints:
    """(run, rank) The classes that a prior puts on the list."""
    return (-prior).argsort(axis=1, kind="stable")[:, :FROM_PRIOR].astype(np.int32, order="C")


@kernel
def _score_task(
    labels: Ints,
    weight: Floats,
    prior: Floats,
    urged: Ints,
    tables: Tables,
    listing: Listing,
    misleading: float,
    pull: float,
    scale: ListScale,
) -> Scored:
    """A live decision in one call, since a call costs more than its sums. `weight` and `prior` may be empty."""
    n_labels, width = labels.shape[1], len(listing.commonest)
    start, listed = np.array([0, n_labels]), np.empty((1, width), np.int32)
    features, out = np.empty((1, 3, width + 1)), np.empty((1, width + 4))
    runs = Runs(start, labels[0], labels[1], weight if len(weight) else np.ones(n_labels), urged, np.zeros(0, np.bool_))
    every = n_labels < 0  # Never. A constant would have `follow` compiled again.
    follow(tables, listing, runs, misleading, pull, every, make_room(len(tables.guess), width), listed, features)
    if len(prior):
        impose_prior(prior.reshape(1, -1), start[:1], listed, features)
    score_lists(listed, features, start[1:], scale, np.empty((2, width + 1)), out)
    return listed[0], out[0, :-3], int(out[0, -3]), out[0, -2], out[0, -1]
