"""What every model offers its users, in the manner of scikit-learn. The mathematics is in the subclasses."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints
from smallcrowd.data.classes import class_list
from smallcrowd.data.errors import InputError, overlap_not_needed, suggest
from smallcrowd.data.ids import Ids
from smallcrowd.io.read import as_labels
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import steps
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.tasks import added
from smallcrowd.simulation.crowd import Crowd, Lure, Simulation

if TYPE_CHECKING:
    from smallcrowd.cluster.job import Job


class Estimator(ABC):
    """Constructors only store settings. Learned values end in `_`.

    Members that begin with `_` serve the layers above within this package, and may change between releases.

    Attributes:
        classes_: the classes, in the order of every class axis.
        prevalence_: (class,) the share of tasks in each class.
        confusion_: (true class, given label) the error rates of the crowd as a whole.
        labels_, probas_: the consensus of the fitted tasks, as `fit_predict` and `fit_predict_proba` return it.
    """

    name: ClassVar[str] = ""
    uses_features: ClassVar[bool] = False
    needs_gold: ClassVar[bool] = False
    link: ClassVar[str] = "shares"
    """How summed evidence becomes a probability in a rule: `shares`, `odds` against the rest, or `votes`."""

    prevalence_: Floats
    confusion_: Floats
    _counts: Counts
    _tasks: Floats

    def __init__(self, *, classes: Sequence[Any] | None = None) -> None:
        self.classes = classes

    @abstractmethod
    def _fit(self, problem: Problem) -> Floats:
        """Learns the parameters and returns the consensus (task, class)."""

    @abstractmethod
    def _infer(self, problem: Problem) -> Floats:
        """The consensus (task, class) under the parameters learned."""

    @abstractmethod
    def _learn(self, counts: Counts, tasks: Floats) -> None:
        """Sets the parameters from counts of labels and of tasks (state,), which it keeps as `_counts` and `_tasks`."""

    @abstractmethod
    def _log_evidence(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) What each label adds to a task's log score. Code -1 - g is a newcomer to group g."""

    @abstractmethod
    def _matrices(self, worker: Ints) -> Floats:
        """(worker, kind of task, true class, given label) for worker codes. Code -1 - g is a newcomer to group g."""

    def fit(
        self, labels: Any, gold: Any = None, *, task_prior: Any = None, worker_groups: Any = None, scheduler: Any = None
    ) -> Self:
        """Learns from `labels`: a frame of `task, worker, label`, a path, or the result of `read_labels`.

        `gold` gives the class of some tasks, hard or as probabilities. `task_prior` gives class probabilities or
        features for tasks, and `worker_groups` a group for workers. With `scheduler`, the address of a Dask scheduler
        or a `distributed.Client`, the labels are read and held by its workers.
        """
        if scheduler is not None:
            from smallcrowd.cluster.fitting import fit_on_cluster

            fit_on_cluster(self, scheduler, labels, gold, task_prior, worker_groups)
            return self
        return self._fit_problem(self._pose(labels, gold, task_prior, worker_groups))

    def fit_parameters(self, labels: Any, consensus: Any, *, task_prior: Any = None, worker_groups: Any = None) -> Self:
        """Learns the parameters from a known consensus, hard or as probabilities. Tasks outside it are left out."""
        problem = self._pose(labels, consensus, task_prior, worker_groups)
        if not len(problem.gold.tasks):
            raise InputError("fit_parameters needs a known consensus; without one, use fit.")
        known = problem.only(problem.gold.row >= 0).labels.compact()
        return self.fit(known, consensus, task_prior=task_prior, worker_groups=worker_groups)

    def fit_predict(self, labels: Any, gold: Any = None, **observed: Any) -> Any:
        """Each task's most likely class: a Series by task for pandas, else a frame of `task, label`."""
        return self.fit(labels, gold, **observed).labels_

    def fit_predict_proba(self, labels: Any, gold: Any = None, **observed: Any) -> Any:
        """Each task's class probabilities: by task with a column per class for pandas, else `task, p_<class>...`."""
        return self.fit(labels, gold, **observed).probas_

    def predict(self, labels: Any, *, task_prior: Any = None, worker_groups: Any = None) -> Any:
        """The most likely class of new tasks, without refitting. An unseen worker counts as a typical one."""
        return self._predict(labels, task_prior, worker_groups).predictions()

    def predict_proba(self, labels: Any, *, task_prior: Any = None, worker_groups: Any = None) -> Any:
        """The class probabilities of new tasks, without refitting."""
        return self._predict(labels, task_prior, worker_groups).probabilities()

    def confusion(self, worker: Any = None, *, group: Any = None) -> Floats:
        """(true class, given label) for one worker, for a newcomer to one group, or for the whole crowd."""
        self._require_fit()
        if worker is None and group is None:
            return self.confusion_
        if worker is not None:
            code = _code_of(worker, self._workers, "worker")
        else:
            code = -2 - _code_of(group, self._groups.values if self._groups else Ids([]), "group")
        return np.asarray(np.einsum("h,hkl->kl", self._kinds(), self._matrices(np.array([code], dtype=np.int32))[0]))

    def simulate(self, tasks: int, labels_per_task: int, *, seed: int = 0) -> Simulation:
        """Simulated labels for new tasks, from the fitted workers at their fitted rates of activity."""
        self._require_fit()
        return self._crowd().simulate(tasks, labels_per_task, seed, self._consensus.backend)

    @property
    def classes_(self) -> Array:
        self._require_fit()
        return self._classes.values

    @property
    def n_classes_(self) -> int:
        """Known from the start of a fit, so that `emission` can use it."""
        return len(self._classes)

    @property
    def labels_(self) -> Any:
        self._require_fit()
        return self._consensus.predictions()

    @property
    def probas_(self) -> Any:
        self._require_fit()
        return self._consensus.probabilities()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings()}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name not in self._settings():
                raise InputError(f"The model {self._title()} has no setting {name!r}.{suggest(name, self._settings())}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._settings()
        changed = {name: value for name, value in self.get_params().items() if repr(value) != repr(defaults[name])}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    @classmethod
    def _settings(cls) -> dict[str, Any]:
        """Each keyword of the constructor with its default, following `**settings` up to the base classes."""
        settings: dict[str, Any] = {}
        for base in (base for base in cls.__mro__[:-1] if "__init__" in vars(base)):
            _, *keywords = inspect.signature(vars(base)["__init__"]).parameters.values()
            settings = {each.name: each.default for each in keywords if each.kind != each.VAR_KEYWORD} | settings
            if all(each.kind != each.VAR_KEYWORD for each in keywords):
                break
        return settings

    @classmethod
    def _title(cls) -> str:
        return vars(cls).get("name") or cls.__name__

    def _fresh(self) -> Self:
        """An unfitted model with the same settings."""
        return type(self)(**self.get_params())

    def _in_same_form(self) -> Self:
        """As `_fresh`, but a fit of fewer labels has the form that this fit has."""
        return self._fresh()

    def _posterior_of_fit(self) -> Floats:
        """(task, class) The fitted consensus as the model itself believes it, before any allowance for its faults."""
        return self._consensus.shares

    def _log_prior(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.prevalence_, 1e-300)))

    def _kinds(self) -> Floats:
        """The share of tasks of each hidden kind."""
        return np.ones(1)

    def _lure(self) -> Lure | None:
        """How workers err together, where the model knows of that."""
        return None

    def _crowd(self) -> Crowd:
        rates = self.prevalence_, self._activity, self._matrices
        return Crowd(self._classes, self._workers, *rates, self._kinds(), self._lure())

    def _pose(self, labels: Any, gold: Any, task_prior: Any, worker_groups: Any) -> Problem:
        table = as_labels(labels)
        if self.classes is not None:
            table = replace(table.with_classes(class_list(self.classes)), declared=True)
        return self._checked(Problem.of(table, gold, task_prior, worker_groups))

    def _checked(self, problem: Problem) -> Problem:
        self._check_features(bool(problem.features or problem.groups or len(problem.priors.tasks)))
        return problem

    def _check_features(self, given: bool) -> None:
        if given and not self.uses_features:
            raise InputError(f"The model {self._title()} cannot use a task prior or worker groups. The default can.")

    def _meet(self, problem: Problem, activity: Ints) -> None:
        """Notes who and what a fit is about. `activity` is each worker's number of labels."""
        self._classes, self._workers, self._groups = problem.labels.classes, problem.labels.workers, problem.groups
        self._activity = activity

    def _fit_problem(self, problem: Problem) -> Self:
        self._meet(problem, problem.labels.per_worker)
        self._consensus = Consensus.of(problem.labels, self._fit(problem))
        return self

    def _check_for_cluster(self) -> None:
        """Refuses, before any work, a model or a setting that cannot be fitted on a cluster."""
        if self.link != "votes":
            raise InputError(
                f"The model {self._title()} cannot run on a cluster. Leave out --scheduler, or use the default model."
            )

    def _fit_job(self, job: "Job") -> Consensus:
        """As `_fit`, for labels that lie on a cluster. A model without iterations only counts the votes there."""
        from smallcrowd.cluster.dense import ClusterTasks

        tasks = ClusterTasks(job)
        sums = added(tasks.change(steps.begin))
        self._learn(tasks.count(), sums)
        return tasks.consensus()

    def _predict(self, labels: Any, task_prior: Any, worker_groups: Any) -> Consensus:
        self._require_fit()
        with overlap_not_needed():
            table = as_labels(labels).with_classes(self._classes, "the classes that the model was fitted on")
        problem = self._checked(Problem.of(replace(table, gold=None, declared=True), None, task_prior, worker_groups))
        return self._consensus_of(problem)

    def _consensus_of(self, problem: Problem) -> Consensus:
        return Consensus.of(problem.labels, self._infer(problem))

    def _worker_codes(self, problem: Problem) -> Ints:
        """The fitted code of each of the problem's workers, or -1 - g for a newcomer to group g."""
        workers = problem.labels.workers
        code = self._workers.find(workers)
        code[(code >= 0) & (self._activity[code] == 0)] = -1
        groups = problem.groups or self._groups
        if groups is None or self._groups is None:
            return code
        group = np.append(self._groups.values.find(groups.values, loosely=True), -1)[groups.codes_for(workers)] + 1
        return np.where(code >= 0, code, -1 - group).astype(np.int32)

    def _require_fit(self) -> None:
        if "_consensus" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


class NotFittedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "classes_")` tells whether a model is fitted."""


def count_labels(problem: Problem, consensus: Floats) -> Counts:
    """The counts that a consensus (task, state) implies."""
    layout = problem.layout
    by_kind = layout.count(consensus).reshape(len(layout.cell_worker), -1, layout.n_classes)
    return Counts(layout.cell_worker, layout.cell_label, layout.cell_size, by_kind, problem.group, problem.n_groups)


def _code_of(value: Any, ids: Ids, noun: str) -> int:
    code = ids.code_of(value)
    if code < 0:
        raise InputError(f"The model was fitted without the {noun} {value!r}.{suggest(str(value), ids.text)}")
    return code
