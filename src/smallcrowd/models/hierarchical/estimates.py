"""What the default model has learned, in the forms that users, rules and simulations need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Array, Floats, Ints, normalise
from smallcrowd.data.codes import owners, sums
from smallcrowd.data.errors import count
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import Estimates, Stored
from smallcrowd.models.hierarchical.candidates import votes_of
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.kernels import ERRS, Tables
from smallcrowd.models.hierarchical.learning import SparseCounts
from smallcrowd.models.hierarchical.scoring import (
    PULL,
    Likelihood,
    allowing_for_errors,
    consensus_of,
    listing_of,
    rates_of,
)
from smallcrowd.simulation.crowd import Crowd, Lure
from smallcrowd.simulation.many_classes import Mistakes, SparseCrowd

DEPTH = 100
"""Past this many labels, a task's evidence counts as if it were that many."""


@dataclass(frozen=True, eq=False)
class SparseEstimates(Estimates):
    counts: SparseCounts
    prior: Prior
    tables: Tables
    tie_break: Array
    """(class,) The hashes of the names."""
    full: bool = False
    """Whether a consensus has a column for each class, rather than lists."""
    copies: Copies | None = None
    misleading: float = 0.0

    @property
    def prevalence(self) -> Floats:  # type: ignore[override]
        return self.counts.prevalence()

    @cached_property
    def likelihood(self) -> Likelihood:
        listing = listing_of(self.tables, self.prior, self.tie_break)
        return Likelihood(self.tables, listing, self.copies, self.prior)

    @cached_property
    def _pooled(self) -> Any:
        """(true class, given label) The expected counts."""
        n_classes = len(self.tie_break)
        label, true = np.divmod(self.counts.key % n_classes**2, n_classes)
        return csr_array((self.counts.expected.astype(float), (true, label)), shape=(n_classes, n_classes))

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"misleading_": self.misleading, "parameters_": parameters_of(self.tables)}

    def class_prior(self) -> Floats:
        return self.likelihood.prior.prevalence

    def marks(self, n_workers: int) -> tuple[Floats, Floats]:
        worker, pair = np.divmod(self.counts.key, len(self.tie_break) ** 2)
        right = self.counts.expected * (pair % (len(self.tie_break) + 1) == 0)
        return sums(worker, right, n_workers), sums(worker, self.counts.expected, n_workers)

    def copiers(self) -> Ints | None:
        return None if self.copies is None else self.copies.team[:-1]

    def confusion(self) -> Floats:
        newcomer = self.matrices(np.array([-1]))[0, 0]
        return normalise(self._pooled.toarray() + 1e-9 * newcomer)

    def sparse_confusion(self) -> Any:
        if len(self.tie_break) <= MANY_CLASSES:
            return super().sparse_confusion()
        return csr_array(self._pooled.multiply(1 / np.maximum(self._pooled.sum(axis=1), 1e-9)[:, None]))

    def matrices(self, worker: Ints) -> Floats:
        each = np.arange(len(self.tie_break))
        what = f"A full confusion matrix of {count(len(each), 'class', 'classes')}"
        require_bytes(48.0 * len(worker) * len(each) ** 2, what, "smallcrowd workers names the commonest mistakes.")
        return normalise(rates_of(self.tables, worker[:, None, None, None], each[:, None], each))

    def calibration(self, depth: int) -> Calibration:
        n_classes, (key, counts, *_) = len(self.tie_break), self.counts
        right = counts.sum(dtype=float, where=key % n_classes**2 % (n_classes + 1) == 0)
        wrong = 1 - (right + 1) / (counts.sum(dtype=float) + 2)
        return allowing_for_errors(self.misleading, float(wrong), self.prevalence, max(depth, DEPTH))

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        return consensus_of(problem, self.likelihood, self.calibration(DEPTH), self.full, worker)

    def posterior(self, problem: Problem) -> Consensus | None:
        nothing = np.zeros(len(self.tie_break) + 1)
        return consensus_of(problem, self.likelihood, Calibration(np.array([[1.0, 1, 0]]), nothing, nothing), self.full)

    def stored(self) -> Stored:
        likelihood, counted = self.likelihood, self.counts.expected > 0.01
        counts = self.counts._replace(key=self.counts.key[counted], expected=self.counts.expected[counted])
        parts = {"counts": counts, "tables": self.tables, "listing": likelihood.listing, "copies": self.copies}
        arrays = {
            f"hierarchical.{owner}.{name}": np.asarray(array)
            for owner, part in parts.items()
            for name, array in (part._asdict() if part else {}).items()
        }
        n_groups = int(self.tables.group.max()) + 1
        return Stored("hierarchical", arrays, {"misleading": likelihood.misleading, "pull": PULL, "n_groups": n_groups})

    def crowd(self, classes: Ids, workers: Ids, activity: Ints) -> Crowd:
        """Among many classes, workers keep their skill, and lose their habits and own confusions."""
        tables, each = self.tables, np.arange(len(classes))
        if len(classes) <= MANY_CLASSES:
            lure = Lure(self.misleading, PULL, self.matrices(np.array([-1]))[0, 0])
            return replace(super().crowd(classes, workers, activity), lure=lure)
        right, start = rates_of(tables, -1, each, each), tables.start[len(tables.mix) : len(tables.mix) + len(each) + 1]
        true, label = owners(start), tables.key[start[0] : start[-1]] % (len(each) + 1) - 1
        usual = (label >= 0) & (label != true)
        share = (tables.mix[-1, ERRS] * tables.share[start[0] : start[-1]] / (1 - right[true]))[usual]
        mistakes = Mistakes(np.searchsorted(true[usual], np.arange(len(each) + 1)), label[usual], share, tables.guess)
        odds, edge = right / (1 - right), np.exp(parameters_of(tables)["skill"])
        return SparseCrowd.of(
            (classes, workers), self.prevalence, activity, odds, edge, mistakes, self.misleading, PULL
        )


def parameters_of(tables: Tables) -> dict[str, Array]:
    """Beside the tables, `skill`: how far a worker's log odds of naming an unfamiliar class lie above a newcomer's."""
    lucky = tables.guess @ tables.guess
    right = np.minimum(tables.mix @ [1, tables.knows + (1 - tables.knows) * lucky, lucky], 1 - 1e-9)
    log_odds = np.log(right / (1 - right))
    skill = (log_odds - log_odds[-1])[: -1 - tables.group.max()]
    return {name: np.asarray(array) for name, array in tables._asdict().items()} | {"skill": skill}


def tables_of(parameters: dict[str, Array]) -> Tables:
    arrays: list[Any] = [parameters[name] for name in Tables._fields[:-1]]
    return Tables(*arrays, knows=float(parameters["knows"]))  # type: ignore[misc]


@dataclass(frozen=True, eq=False)
class VoteEstimates(Estimates):
    """The vote over short lists. Its rates are learned from the vote's leaders, and only when they are asked for."""

    counts: SparseCounts
    tie_break: Array
    n_workers: int

    @property
    def prevalence(self) -> Floats:  # type: ignore[override]
        return self.counts.prevalence()

    @cached_property
    def _learned(self) -> SparseEstimates:
        tables = self.counts.tables(np.zeros(self.n_workers, dtype=np.int32), 1)
        return SparseEstimates(self.counts, self.counts.prior({}), tables, self.tie_break)

    def confusion(self) -> Floats:
        return self._learned.confusion()

    def sparse_confusion(self) -> Any:
        return self._learned.sparse_confusion()

    def matrices(self, worker: Ints) -> Floats:
        return self._learned.matrices(worker)

    def calibration(self, depth: int) -> Calibration:
        nothing = np.zeros(len(self.tie_break) + 1)
        return Calibration(np.array([[0.0, 0.0, 1.0]]), nothing, nothing)

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        return votes_of(problem, self.prevalence)

    def marks(self, n_workers: int) -> tuple[Floats, Floats]:
        return self._learned.marks(n_workers)

    def stored(self) -> Stored:
        return self._learned.stored()

    def crowd(self, classes: Ids, workers: Ids, activity: Ints) -> Crowd:
        return self._learned.crowd(classes, workers, activity)
