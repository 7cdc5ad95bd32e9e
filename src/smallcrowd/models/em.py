"""Models that are fitted by EM. Each is a prior and an emission model (Cerquides et al. 2021, section 3.3)."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import kernels, posterior
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.passes import Passes, Statistics, consensus_of
from smallcrowd.models.engine.posterior import Likelihood, TaskPartition
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import TableEstimates, every_label
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.fit import Fit, Traits

MAX_ITER = 500
TOL = 1e-5


class Model(Estimator):
    """A probabilistic model of labelling. Write `estimate` and `emission`; fitting and simulation follow from them.

    The settings of a subclass are keywords of `__init__`, stored under their own names, with `**settings` passed on.
    Set `task_kinds = 2` for hidden kinds of task, such as easy and hard. `emission` then has the shape (pair, kind,
    class), and `Counts.by_kind` splits the counts. Kind 0 starts from the tasks with most agreement.

    Args:
        classes: every possible class, including any that nobody gave.
        max_iter: the most EM iterations. Stopping there, short of `tol`, gives a `ConvergenceWarning`.
        tol: stop once the consensus moves less than this in an iteration. That is measured on the expected counts:
            the share that changes class, averaged over the pairs of worker and label. With 0,
            exactly `max_iter` iterations run.

    Attributes:
        prevalence_: (class,) the share of tasks in each class.
        confusion_: (true class, given label) the error rates of the crowd as a whole.
        parameters_: what `estimate` last returned.
        n_iter_: the number of iterations.
        converged_: whether `tol` was met.
    """

    uses_features = True
    task_kinds: ClassVar[int] = 1
    """The number of hidden kinds of task, such as easy and hard. Their shares are learned."""
    _calibrated = True
    _renames: ClassVar[bool] = True
    """Whether hidden classes can swap their names, as they cannot if they have an order."""

    parameters_: Parameters
    n_iter_: int
    converged_: bool

    def __init__(self, *, classes: Sequence[Any] | None = None, max_iter: int = MAX_ITER, tol: float = TOL) -> None:
        super().__init__(classes=classes)
        self.max_iter = max_iter
        self.tol = tol

    @abstractmethod
    def estimate(self, counts: Counts) -> Parameters:
        """The M-step: the hidden features of workers and domain, as named arrays, that best explain `counts`."""

    @abstractmethod
    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        """(pair, true class) The probability that `worker[pair]` gives `label[pair]` to a task of each class.

        With several `task_kinds` the shape is (pair, kind, true class). Only fitted workers are asked for.
        """

    def prior(self, tasks: Floats) -> Floats:
        """(class,) The prevalence, from the expected number of tasks per class. This is the Dirichlet(1) mean."""
        return normalise(tasks + 1)

    def _iterations(self) -> Iterations:
        return Iterations(self._title(), self.max_iter, self.tol)

    def _traits(self) -> Traits:
        self._iterations()
        return super()._traits()

    def _fit(self, partitions: Partitions) -> Fit:
        passes = Passes(partitions, Footprint(task=1, cell=3, worker=7, prior=3, kinds=self.task_kinds))
        named, latest = partitions.whole.gold.named | partitions.whole.priors.named, list[ModelEstimates]()
        self.n_iter_, improve = 0, False

        def maximise(statistics: Statistics) -> Likelihood:
            nonlocal improve
            self.n_iter_ += 1
            latest[:] = [self._maximise(statistics, named, self.parameters_ if improve else None)]
            (estimates,), improve = latest, True
            return Likelihood(estimates.emission(passes.worker, passes.label), estimates.prior, estimates.kinds())

        def rename(_statistics: Statistics) -> Ints | None:
            nonlocal improve
            order = natural_names(latest[0].counts.pooled, named) if self._renames else None
            improve = order is None
            return order

        start = partial(passes.from_votes, self.task_kinds)
        likelihood, convergence = passes.run(start, maximise, self._iterations(), rename)
        estimates = replace(latest[0], model=copy.copy(self))
        return self._result(partitions, estimates, passes.consensus(likelihood), convergence)

    def _maximise(self, statistics: Statistics, named: Bools, previous: Parameters | None) -> "ModelEstimates":
        """The M-step. `named` marks the classes that gold or a prior names."""
        counts, tasks = statistics.counts, statistics.tasks
        self.parameters_ = self.estimate(replace(counts, previous=previous))
        # A class that nothing names must not become a home for the hard tasks.
        possible = named | (np.bincount(counts.label, minlength=counts.n_classes) > 0)
        open_prevalence = self.prior(tasks.reshape(self.task_kinds, -1).sum(axis=0))
        self.prevalence_ = normalise(np.where(possible, open_prevalence, 1e-12))
        prior = Prior(self.prevalence_, statistics.features)
        return ModelEstimates(counts, tasks, self.prevalence_, self, self.parameters_, prior, open_prevalence)

    def _learn(self, counts: Counts, tasks: Floats) -> "ModelEstimates":
        named = tasks.reshape(self.task_kinds, -1).sum(axis=0) > 0.5
        return self._maximise(Statistics(counts, tasks, {}), named, counts.previous)


@dataclass(frozen=True, eq=False)
class ModelEstimates(TableEstimates):
    model: Model
    parameters: Parameters
    prior: Prior
    open_prevalence: Floats
    """For new tasks, which may name a class that none of the fitted ones did."""

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"parameters_": self.parameters}

    def kinds(self) -> Floats:
        return normalise(self.tasks.reshape(self.model.task_kinds, -1).sum(axis=1))

    def log_prior(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.open_prevalence, kernels.FLOOR)))

    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.asarray(np.log(np.maximum(self.any_emission(worker, label), kernels.FLOOR), dtype=float))

    def emission(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) The model's own emission, checked, since kernels trust what they are given."""
        model = self.model
        emission = np.asarray(model.emission(self.parameters, worker, label))
        shape = (len(worker), *(() if model.task_kinds == 1 else (model.task_kinds,)), self.counts.n_classes)
        if emission.shape != shape:
            raise InputError(f"{type(model).__name__}.emission returned the shape {emission.shape}; {shape} is needed.")
        if emission.size and not 0 <= emission.min() <= emission.max() <= 1.001:
            raise InputError(f"{type(model).__name__}.emission returned values that are not probabilities.")
        return np.require(emission, np.float32, ["C", "W"]).reshape(len(worker), len(self.tasks))

    def any_emission(self, worker: Ints, label: Ints) -> Floats:
        """As `emission`, also for newcomers."""
        new, emission = worker < 0, np.empty((len(worker), len(self.tasks)), dtype=np.float32)
        emission[~new] = self.emission(worker[~new], label[~new])
        emission[new] = self.newcomers[-1 - worker[new], :, :, label[new]].reshape(-1, len(self.tasks))
        return emission

    @cached_property
    def newcomers(self) -> Floats:
        """(group, kind, true class, given label) An unseen worker labels as the group does."""
        by_kind = self.counts.by_kind
        kinds = [replace(self.counts, by_kind=by_kind[:, [kind]].copy()) for kind in range(by_kind.shape[1])]
        return np.stack([kind.confusion(1.0) for kind in kinds], axis=1)

    def matrices(self, worker: Ints) -> Floats:
        n_classes = self.counts.n_classes
        emission = self.any_emission(*every_label(worker, n_classes)).astype(float)
        return normalise(emission.reshape(len(worker), n_classes, -1, n_classes).transpose(0, 2, 3, 1) + 1e-300)

    def likelihood(self, problem: Problem, worker: Ints) -> Likelihood:
        """For new tasks."""
        emission = self.any_emission(worker[problem.layout.cell_worker], problem.layout.cell_label)
        return Likelihood(emission, replace(self.prior, prevalence=self.open_prevalence).of(problem), self.kinds())

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        return consensus_of(TaskPartition(problem), posterior.expect, self.likelihood(problem, worker))


def natural_names(pooled: Floats, named: Bools) -> Ints | None:
    """Guards against label switching: the hidden class that should bear each name, or None if all is well.

    Swapping two hidden classes leaves the likelihood unchanged, so take the naming under which most labels are right.
    Gold or a classifier's prior fixes the meaning of the classes that it names.
    """
    free = np.flatnonzero(~named)
    agreement = pooled[np.ix_(free, free)]
    if len(free) < 2 or any((agreement.max(axis=axis) <= np.diag(agreement)).all() for axis in (0, 1)):
        return None
    from scipy.optimize import linear_sum_assignment

    hidden, name = linear_sum_assignment(agreement, maximize=True)
    if agreement[hidden, name].sum() < np.trace(agreement) + 1:
        return None
    order = np.arange(len(pooled))
    order[free[name]] = free[hidden]
    return order
