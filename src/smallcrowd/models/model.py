"""Models that are fitted by EM. Each is a prior and an emission model (Cerquides et al. 2021, section 3.3)."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.learning import Emission, Learned, Method
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import Iterative
from smallcrowd.models.evidence.rates import Cells, Rates, worker_codes

TOL = 1e-5


class Model(Iterative):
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
        n_iter: crowd-kit's name for `max_iter`.

    Attributes:
        prevalence_: (class,) the share of tasks in each class.
        confusion_: (true class, given label) the error rates of the crowd as a whole.
        parameters_: what `estimate` last returned.
        n_iter_: the number of iterations.
        converged_: whether `tol` was met.
    """

    task_kinds: ClassVar[int] = 1
    """The number of hidden kinds of task, such as easy and hard. Their shares are learned."""
    _learns_skill: ClassVar[bool] = True

    parameters_: Parameters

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

    def _method(self) -> Method:
        footprint = Footprint(task=1, cell=3, worker=7, prior=4, kinds=self.task_kinds)
        # The copy keeps the settings and classes of this fit, whatever becomes of the model.
        learn, iterations = copy.copy(self)._learn, self._iterations()  # noqa: SLF001 (of its own class)
        return Method(learn, footprint, iterations, self.prior, copies=self._learns_skill)

    def _learn(self, counts: Counts, _classes: Classes, previous: Emission | None) -> Emission:
        self.parameters_ = self.estimate(replace(counts, previous=previous.parameters() if previous else None))
        return _Estimated(self, counts, self.parameters_)

    def _prevalence(self, learned: Learned, tasks: Floats) -> Floats:
        return learned.prior.prevalence


@dataclass(frozen=True, eq=False)
class _Estimated:
    model: Model
    counts: Counts
    estimated: Parameters

    def parameters(self) -> Parameters:
        return self.estimated

    def of_rows(self) -> Floats:
        return self._emission(self.counts.worker, self.counts.label)

    def rates(self, cells: Cells | None = None) -> Rates:
        counts = self.counts
        return Rates.tabulated(
            self._of_anyone, worker_codes(counts.n_workers, counts.n_groups), counts.n_classes, cells
        )

    def _emission(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) The model's own emission, checked, since kernels trust what they are given."""
        model, n_classes = self.model, self.counts.n_classes
        emission = np.asarray(model.emission(self.estimated, worker, label))
        shape = (len(worker), *(() if model.task_kinds == 1 else (model.task_kinds,)), n_classes)
        if emission.shape != shape:
            raise InputError(f"{type(model).__name__}.emission returned the shape {emission.shape}; {shape} is needed.")
        if emission.size and not 0 <= emission.min() <= emission.max() <= 1.001:
            raise InputError(f"{type(model).__name__}.emission returned values that are not probabilities.")
        return np.require(emission, np.float32, ["C", "W"]).reshape(len(worker), model.task_kinds * n_classes)

    def _of_anyone(self, worker: Ints, label: Ints) -> Floats:
        new, emission = worker < 0, np.empty((len(worker), self.model.task_kinds * self.counts.n_classes), np.float32)
        emission[~new] = self._emission(worker[~new], label[~new])
        emission[new] = self._newcomers[-1 - worker[new], :, :, label[new]].reshape(-1, emission.shape[1])
        return emission

    @cached_property
    def _newcomers(self) -> Floats:
        """(group, kind, true class, given label) An unseen worker labels as the group does."""
        by_kind = self.counts.by_kind
        kinds = [replace(self.counts, by_kind=by_kind[:, [kind]].copy()) for kind in range(by_kind.shape[1])]
        return np.stack([kind.confusion(1.0) for kind in kinds], axis=1)
