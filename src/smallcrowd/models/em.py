"""The one EM loop. A model is a prior and an emission model (Cerquides et al. 2021, section 3.3)."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.models.engine import kernels, steps
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.memory import Tables, require_memory
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.tasks import LocalTasks, Part, Tasks, added
from smallcrowd.models.estimator import Estimator

if TYPE_CHECKING:
    from smallcrowd.cluster.job import Job
    from smallcrowd.models.consensus import Consensus

MAX_ITER = 500
TOL = 1e-5


class Model(Estimator):
    """A probabilistic model of labelling. Write `estimate` and `emission`; fitting and simulation follow from them.

    Args:
        classes: every possible class, including any that nobody gave.
        max_iter: the most EM iterations. Stopping there, short of `tol`, gives a `ConvergenceWarning`.
        tol: stop once the consensus moves less than this in an iteration, as mean total variation per task.
            With 0, exactly `max_iter` iterations run.

    Attributes:
        parameters_: what `estimate` last returned.
        n_iter_, converged_: the number of iterations, and whether `tol` was met.
    """

    uses_features = True
    task_kinds: ClassVar[int] = 1
    """The number of hidden kinds of task, such as easy and hard. Their shares are learned."""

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

    def _tables(self) -> Tables:
        return Tables(task=1, cell=3, worker=11, prior=3, kinds=self.task_kinds)

    def _fit(self, problem: Problem) -> Floats:
        iterations = self._iterations()
        require_memory(problem, self._tables())
        tasks = LocalTasks(problem)
        self._fit_tasks(tasks, iterations)
        return self._keep(tasks.part)

    def _check_for_cluster(self) -> None:
        self._iterations()

    def _fit_job(self, job: "Job") -> "Consensus":
        from smallcrowd.cluster.dense import ClusterTasks

        tasks = ClusterTasks(job, self._tables())
        self._fit_tasks(tasks, self._iterations())
        return tasks.consensus()

    def _fit_tasks(self, tasks: Tasks, iterations: Iterations) -> None:
        """Learns the parameters, and leaves the consensus in the parts."""
        sums, previous = self._begin(tasks), None
        n_tasks, named = sum(tasks.ask(steps.n_labelled)), added(tasks.ask(steps.named_classes)) > 0
        features = True

        def step(number: int) -> float:
            nonlocal sums, previous, features
            self.n_iter_ = number
            self._maximise(replace(tasks.count(), previous=previous), sums, named)
            previous = self.parameters_
            self._prior = Prior.from_parts(self.prevalence_, tasks.ask(steps.feature_counts) if features else [])
            features = bool(self._prior.features)
            sums, moved = self._expect(tasks)
            return moved / n_tasks

        def rename() -> bool:
            nonlocal sums, previous
            order = _natural_names(self._counts.pooled, named)
            if order is not None:
                tasks.change(steps.rename, order)
                sums, previous = steps.reordered(sums, order), None
            return order is not None

        self.n_iter_, self.converged_ = iterations.run(step, rename)
        self._describe_crowd()
        self._finish(tasks)

    def _maximise(self, counts: Counts, tasks: Floats, named: Bools) -> None:
        """The M-step. `named` marks the classes that gold or a prior names."""
        self._counts, self._tasks, self.parameters_ = counts, tasks, self.estimate(counts)
        by_kind = tasks.reshape(self.task_kinds, -1)
        self._kind_shares = normalise(by_kind.sum(axis=1))
        # A class that nothing names must not become a home for the hard tasks.
        possible = named | (np.bincount(counts.label, minlength=counts.n_classes) > 0)
        self._open_prevalence = self.prior(by_kind.sum(axis=0))
        self.prevalence_ = normalise(np.where(possible, self._open_prevalence, 1e-12))

    def _prior_of_new(self, problem: Problem) -> Floats:
        """New tasks may name a class that none of the fitted ones did."""
        return replace(self._prior, prevalence=self._open_prevalence).of(problem)

    def _log_prior(self) -> Floats:
        return np.asarray(np.log(np.maximum(self._open_prevalence, kernels.FLOOR)))

    def _describe_crowd(self) -> None:
        self._newcomers, self.confusion_ = self._newcomer_confusion(self._counts), self._counts.crowd()

    def _learn(self, counts: Counts, tasks: Floats) -> None:
        self._maximise(counts, tasks, tasks.reshape(self.task_kinds, -1).sum(axis=0) > 0.5)
        self._describe_crowd()

    def _log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.asarray(np.log(np.maximum(self._any_emission(worker, label), kernels.FLOOR), dtype=float))

    def _begin(self, tasks: Tasks) -> Floats:
        """Starts from the vote shares, which tie each hidden class to its name. Returns the tasks per state."""
        least = min(tasks.ask(steps.least_agreement)) if self.task_kinds > 1 else 0.0
        return added(tasks.change(steps.begin, self.task_kinds, least))

    def _expect(self, tasks: Tasks) -> tuple[Floats, float]:
        """The E-step. Returns the expected number of tasks per state, and how far the belief moved."""
        emission = self._emission(tasks.outline.cell_worker, tasks.outline.cell_label)
        afresh = not self._prior.features  # Features' counts leave out the task's last belief.
        sums = added(tasks.change(steps.expect, emission, self._kind_shares, self._prior, afresh=afresh))
        return sums[:-1], float(sums[-1])

    def _finish(self, tasks: Tasks) -> None:
        """Turns the last belief into the one to report."""

    def _keep(self, part: Part) -> Floats:
        """The consensus (task, class) of a fit on this machine."""
        return steps.by_class(part.belief, part.problem)

    def _infer(self, problem: Problem) -> Floats:
        layout = problem.layout
        emission = self._any_emission(self._worker_codes(problem)[layout.cell_worker], layout.cell_label)
        belief = np.zeros((layout.n_tasks, emission.shape[1]), dtype=np.float32)
        steps.posterior(problem, emission, self._kind_shares, self._prior_of_new(problem), belief)
        return steps.by_class(belief, problem)

    def _emission(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) The model's own emission, checked, since kernels trust what they are given."""
        emission = np.asarray(self.emission(self.parameters_, worker, label))
        kinds = () if self.task_kinds == 1 else (self.task_kinds,)
        shape = (len(worker), *kinds, len(self._classes))
        if emission.shape != shape:
            raise InputError(f"{type(self).__name__}.emission returned the shape {emission.shape}; {shape} is needed.")
        if emission.size and not 0 <= emission.min() <= emission.max() <= 1.001:
            raise InputError(f"{type(self).__name__}.emission returned values that are not probabilities.")
        return np.require(emission, np.float32, ["C", "W"]).reshape(len(worker), self.task_kinds * shape[-1])

    def _any_emission(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state), where a worker code of -1 - g is a newcomer to group g."""
        new = worker < 0
        emission = np.empty((len(worker), self.task_kinds * len(self._classes)), dtype=np.float32)
        emission[~new] = self._emission(worker[~new], label[~new])
        emission[new] = self._newcomers[-1 - worker[new], :, :, label[new]].reshape(-1, emission.shape[1])
        return emission

    def _newcomer_confusion(self, counts: Counts) -> Floats:
        """(group, kind, true class, given label) An unseen worker labels as the group does."""
        kinds = [replace(counts, by_kind=counts.by_kind[:, [kind]].copy()) for kind in range(self.task_kinds)]
        return np.stack([kind.confusion(1.0) for kind in kinds], axis=1)

    def _matrices(self, worker: Ints) -> Floats:
        n_classes = len(self._classes)
        label = np.tile(np.arange(n_classes, dtype=np.int32), len(worker))
        emission = self._any_emission(np.repeat(worker, n_classes), label).astype(float)
        return normalise(emission.reshape(len(worker), n_classes, -1, n_classes).transpose(0, 2, 3, 1) + 1e-300)

    def _kinds(self) -> Floats:
        return self._kind_shares


def _natural_names(pooled: Floats, named: Bools) -> Ints | None:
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
