"""Scoring with the default model's tables, which a rule holds whole."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.engine.partitions import LocalPartitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.estimates import SparseEstimates, tables_of
from smallcrowd.models.hierarchical.kernels import Listing, Runs
from smallcrowd.models.hierarchical.learning import SparseCounts, count_leaders
from smallcrowd.models.hierarchical.scoring import Likelihood, rates_of
from smallcrowd.stopping.scoring.short_list import ShortListScorer

_NONE_URGED = np.zeros((0, 0), dtype=np.int32)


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

    def follow(self, start: Ints, code: Ints, given: Ints, every: bool = True) -> tuple[Floats, Ints]:
        likelihood = self._likelihood
        weight = (
            np.ones(len(code)) if likelihood.copies is None else likelihood.copies.weights(start, code, given, True)
        )
        return likelihood.follow(Runs(start, code, given, weight, _NONE_URGED), every)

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
