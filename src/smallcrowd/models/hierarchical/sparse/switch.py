"""The switch between full tables and short lists. The sparse code, and SciPy with it, is imported only when used."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError, count
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.simulation.crowd import Crowd

if TYPE_CHECKING:
    from smallcrowd.cluster.job import Job
    from smallcrowd.models.hierarchical.sparse.fit import Parts, SparseFit

FEW_CLASSES, MANY_LABELS = 30, 5_000_000
"""Above this many classes, short lists are the more accurate. Full tables are far quicker, so they keep this many
labels for as long as they have room."""
BYTES_PER_LABEL, BYTES_PER_RIVAL, BYTES_PER_TASK, BYTES_PER_WORKER = 150, 45, 400, 220
"""What a fit over short lists was measured to need. A label is counted for each candidate that its task believes in."""


class Switching(Estimator):
    """A model that has a sparse form, and takes it among many classes."""

    sparse: bool | None = None
    _sparse: "SparseFit | None" = None
    _plain: Consensus
    """The consensus over short lists as the model itself believes it."""

    def _is_sparse(self, n_classes: int, n_labels: int) -> bool:
        if self.sparse not in (None, True, False):
            raise InputError(f"sparse must be True, False or None, not {self.sparse!r}.")
        # A subclass may have changed the mathematics of the full tables, which the short lists would pass over.
        if self.sparse is None and type(self).__module__.startswith("smallcrowd."):
            return n_classes > (FEW_CLASSES if n_labels <= MANY_LABELS else MANY_CLASSES)
        return bool(self.sparse)

    def _in_same_form(self) -> Self:
        return (
            self._fresh().set_params(sparse=self._sparse is not None) if "sparse" in self._settings() else self._fresh()
        )

    def _meet(self, problem: Problem, activity: Ints) -> None:
        self._sparse = None
        vars(self).pop("confusion_", None)
        super()._meet(problem, activity)

    def _fit_problem(self, problem: Problem) -> Self:
        labels = problem.labels
        if not self._is_sparse(len(labels.classes), len(labels)):
            return super()._fit_problem(problem)
        from smallcrowd.models.hierarchical.sparse.fit import OnePart

        self._meet(problem, labels.per_worker)
        lists = _lists_of(problem, self.link == "votes")
        self._consensus = lists.consensus(self._adopt(self._fit_lists(OnePart(lists), problem, labels.per_task)))
        self._plain = Consensus.of(labels, lists.plain, lists.listed)
        return self

    def _fit_job(self, job: "Job") -> Consensus:
        if not self._is_sparse(len(job.whole.labels.classes), job.n_labels):
            return super()._fit_job(job)
        from smallcrowd.models.hierarchical.sparse.lists import Lists

        held = job.hold(_lists_of, self.link == "votes")
        return job.consensus(held, Lists.consensus, self._adopt(self._fit_lists(held, job.whole, job.per_task)))

    def _fit_lists(self, parts: "Parts", whole: Problem, per_task: Ints) -> "SparseFit":
        """Leaves the consensus in the parts. `per_task` counts the labels of all parts."""
        from smallcrowd.models.hierarchical.sparse.fit import fit_votes

        return fit_votes(parts, whole)

    def _adopt(self, fit: "SparseFit") -> Floats:
        """Returns the proportions in which unlisted classes share what is left."""
        self._sparse, self.prevalence_ = fit, fit.prevalence
        return fit.rates.prevalence

    def _consensus_of(self, problem: Problem) -> Consensus:
        if self._sparse is None:
            return super()._consensus_of(problem)
        return self._sparse.predict(problem, self._worker_codes(problem))

    @cached_property
    def confusion_(self) -> Floats:  # type: ignore[override]
        """A fit with full tables sets this. After a sparse one it is filled in when asked for."""
        self._require_fit()
        assert self._sparse is not None
        self._require_square()
        table = self._sparse.pooled[: self.n_classes_].toarray().astype(float)
        table += 1e-9 / self.n_classes_
        table[np.diag_indices_from(table)] += 1e-9
        return normalise(table)

    def _matrices(self, worker: Ints) -> Floats:
        if self._sparse is None:
            return super()._matrices(worker)  # type: ignore[safe-super]
        return np.stack([self._confusion_of(code) for code in worker.tolist()])[:, None]

    def _kinds(self) -> Floats:
        return super()._kinds() if self._sparse is None else np.ones(1)

    def _confusion_of(self, code: int) -> Floats:
        assert self._sparse is not None
        from smallcrowd.models.hierarchical.sparse.kernels import rates_among

        self._require_square()
        each = np.arange(self.n_classes_, dtype=np.int32)[None]
        return normalise(rates_among(self._sparse.rates.tables, code, each, each)[0])

    def _require_square(self) -> None:
        what = f"A full confusion matrix of {count(self.n_classes_, 'class', 'classes')}"
        require_bytes(24.0 * self.n_classes_**2, what, "smallcrowd workers names the commonest mistakes.")

    def _crowd(self) -> Crowd:
        if self._sparse is None:
            return super()._crowd()
        from smallcrowd.models.hierarchical.sparse.fit import fitted_crowd

        return fitted_crowd(self._sparse, self._classes, self._workers, self._activity)


def sparse_fit_of(model: Estimator) -> "SparseFit | None":
    return model._sparse if isinstance(model, Switching) else None


def _lists_of(problem: Problem, for_votes: bool) -> Any:
    from smallcrowd.models.hierarchical.sparse.kernels import LISTED
    from smallcrowd.models.hierarchical.sparse.lists import Lists

    labels = problem.labels
    rivals = int(np.sum(labels.per_task * np.minimum(labels.per_task, LISTED)))
    by_owner = BYTES_PER_TASK * (len(labels.tasks) + len(problem.priors.tasks)) + BYTES_PER_WORKER * len(labels.workers)
    needed = (BYTES_PER_LABEL * len(labels) + BYTES_PER_RIVAL * rivals + by_owner) / (1 + for_votes)
    what = f"A fit of {count(len(labels), 'label')} in {count(len(labels.classes), 'class', 'classes')}"
    require_bytes(needed, what, "Use --model majority, which needs half of that." * (not for_votes))
    return Lists(problem)
