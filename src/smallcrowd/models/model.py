"""Models that are a prior and an emission (Cerquides et al. 2021, section 3.3), fitted by EM or from gold alone."""

from abc import abstractmethod
from dataclasses import InitVar, dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from smallcrowd.data import Classes, Floats, InputError, Ints, normalise
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import MAX_ITER, Estimator
from smallcrowd.models.evidence.rates import Formula
from smallcrowd.models.fit import Traits


@dataclass(kw_only=True, eq=False, repr=False)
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
        n_iter: crowd-kit's name for `max_iter`.

    Attributes:
        prevalence_: (class,) the share of tasks in each class.
        confusion_: (true class, given label) the error rates of the crowd as a whole.
        parameters_: what `estimate` last returned.
        n_iter_: the number of iterations.
        converged_: whether `tol` was met.
    """

    max_iter: int = MAX_ITER
    tol: float = 1e-5
    n_iter: InitVar[int | None] = None

    task_kinds: ClassVar[int] = 1
    """The number of hidden kinds of task, such as easy and hard. Their shares are learned."""
    _learns_skill: ClassVar[bool] = True

    def __post_init__(self, n_iter: int | None) -> None:
        self.max_iter = self.max_iter if n_iter is None else n_iter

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

    def _prevalence(self, tasks: Floats, counts: Counts) -> Floats:
        return self.prior(tasks)

    def _traits(self) -> Traits:
        footprint = Footprint(task=1, cell=3, worker=7, prior=4, kinds=self.task_kinds)
        traits, copies = super()._traits(), self._learns_skill
        iterations = Iterations(traits.name, self.max_iter, self.tol)
        return replace(traits, footprint=footprint, learn=self._learn, iterations=iterations, copies=copies)

    def _learn(self, counts: Counts, classes: Classes, previous: Formula | None) -> Formula:
        self._classes = classes
        self.parameters_ = self.estimate(replace(counts, previous=previous.parameters if previous else None))
        return Formula(counts, partial(self._chance, counts, self.parameters_), self.parameters_)

    def _chance(self, counts: Counts, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        """(pair, state) An unseen worker labels as the group does."""
        if not (new := worker < 0).any():
            return self._checked_emission(parameters, worker, label)
        chance = np.empty((len(worker), self.task_kinds * counts.n_classes), np.float32)
        chance[~new] = self._checked_emission(parameters, worker[~new], label[~new])
        kinds = [replace(counts, by_kind=counts.by_kind[:, [kind]].copy()) for kind in range(self.task_kinds)]
        chance[new] = np.hstack([kind.confusion(1.0)[-1 - worker[new], :, label[new]] for kind in kinds])
        return chance

    def _checked_emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        """Kernels trust what they are given."""
        emission, name = np.asarray(self.emission(parameters, worker, label)), type(self).__name__
        shape = (len(worker), *(() if self.task_kinds == 1 else (self.task_kinds,)), self.n_classes_)
        if emission.shape != shape:
            raise InputError(f"{name}.emission returned the shape {emission.shape}; {shape} is needed.")
        if emission.size and not 0 <= emission.min() <= emission.max() <= 1.001:
            raise InputError(f"{name}.emission returned values that are not probabilities.")
        return np.require(emission, np.float32, ["C", "W"]).reshape(len(worker), self.task_kinds * self.n_classes_)


class Supervised(Estimator):
    @abstractmethod
    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        """(pair, class) The factor by which each label multiplies the score of each class."""

    def _traits(self) -> Traits:
        footprint = Footprint(task=8, cell=20, worker=2)
        return replace(super()._traits(), footprint=footprint, learn=self._learn, needs_gold=True)

    def _learn(self, counts: Counts, _classes: Classes, _previous: Formula | None) -> Formula:
        return Formula(counts, partial(self._ratios, counts), {})
