"""The default model, as its users see it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.codes import sums
from smallcrowd.models.em import MAX_ITER, Model
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.memory import require_room
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.hierarchical.copies import find_copies
from smallcrowd.models.hierarchical.estimates import DEPTH, SparseEstimates, parameters_of, tables_of
from smallcrowd.models.hierarchical.learning import SparseCounts, learn, sample_of
from smallcrowd.models.hierarchical.rates import entry_keys
from smallcrowd.models.hierarchical.scoring import consensus_of, rates_of

COLUMNS = 30
"""Up to this many classes, the consensus is stored with a column for each."""
MISLEADING_SAMPLE = 3000
"""The tasks from which the share of misleading ones is learned."""


class Hierarchical(Model):
    """The default. A worker knows the class, errs as the crowd does, or guesses by habit, and a long record can show
    more. Some tasks mislead everyone, and some workers copy each other. It has no settings to tune.

    A subclass that changes `estimate`, `emission` or `prior` is fitted by plain EM, as any `Model` is.

    `predict` on the fitted tasks differs a little from `fit_predict`, which scores each task with counts that leave it
    out. `predict_proba`, `probas_` and `confusion_` are whole tables even among thousands of classes, made when asked
    for.

    Args:
        sparse: whether the consensus is stored as a short list per task. The result is the same either way.
            By default it is, above 30 classes.

    Attributes:
        misleading_: the estimated share of tasks on which workers err together.
    """

    name = "hierarchical"
    _many_classes = True
    sparse: bool | None = None
    misleading_: float

    def __init__(
        self,
        *,
        classes: Sequence[Any] | None = None,
        max_iter: int = MAX_ITER,
        tol: float = 1e-4,
        sparse: bool | None = None,
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)
        self.sparse = sparse

    def estimate(self, counts: Counts) -> Parameters:
        cell, true = np.nonzero(counts.expected)
        keys = entry_keys(counts.worker[cell], counts.label[cell], true, counts.n_classes)
        labels = sums(counts.label, counts.times, counts.n_classes)
        sparse = SparseCounts(keys, counts.expected[cell, true], counts.seen.sum(axis=0), labels)
        return parameters_of(sparse.tables(counts.group, counts.n_groups))

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        tables = tables_of(parameters)
        return rates_of(tables, worker[:, None], np.arange(len(tables.guess)), label[:, None])

    def _traits(self) -> Traits:
        checks.switch("sparse", self.sparse)
        return super()._traits()

    def _fit(self, partitions: Partitions) -> Fit:
        if any(getattr(type(self), name) is not getattr(Hierarchical, name) for name in _MATHEMATICS):
            self.misleading_ = 0.0
            return super()._fit(partitions)
        classes, sample = partitions.whole.labels.classes, sample_of(partitions)
        copies = find_copies(sample)
        counts, prior, tables, convergence = learn(partitions, copies, self._iterations())
        full = len(classes) <= COLUMNS if self.sparse is None else not self.sparse
        if full:
            require_room(4.0 * len(classes) * len(partitions.per_task), partitions.whole)
        estimates = SparseEstimates(counts, prior, tables, classes.hashes, full, copies)
        few = sample.take(sample.task < MISLEADING_SAMPLE)
        few = replace(few, tasks=few.tasks.take(np.arange(min(len(few.tasks), MISLEADING_SAMPLE))))
        estimates = replace(estimates, misleading=estimates.likelihood.misleading_share(Problem.of(few)))
        consensus = partitions.consensus(consensus_of, estimates.likelihood, estimates.calibration(DEPTH), full)
        return self._result(partitions, estimates, consensus, convergence)


_MATHEMATICS = ("estimate", "emission", "prior", "task_kinds")
