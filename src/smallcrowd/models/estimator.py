"""What every model offers its users, in the manner of scikit-learn. The mathematics is in the subclasses."""

import inspect
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from smallcrowd.data import Array, Classes, Floats, Ids, InputError, Labels, TextTable, count, normalise, suggest
from smallcrowd.data.display import MOST_ROWS, Displayed, Part
from smallcrowd.data.errors import overlap_not_needed
from smallcrowd.data.frames import to_frame
from smallcrowd.io.read import as_labels
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.problem import Partitions, Problem
from smallcrowd.models.evidence.rates import Rates
from smallcrowd.models.evidence.scorer import Scorer
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.inputs import Inputs, check_model, pose
from smallcrowd.models.learning import Learning
from smallcrowd.models.machines.learning import fit_with_machines
from smallcrowd.models.multiple.fitting import fit_sets
from smallcrowd.simulation.crowd import Simulation

MAX_ITER = 500


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Displayed):
    """Constructors only store settings. Learned values end in `_`.

    Attributes:
        prevalence_: (class,) the share of tasks in each class.
        confusion_: (true class, given label) the error rates of the crowd as a whole.
    """

    name: ClassVar[str] = ""
    link: ClassVar[str] = "shares"
    """How summed evidence becomes a probability in a rule: `shares`, `odds` against the rest, or `votes`."""

    classes: Sequence[Any] | None = None

    prevalence_: Floats = field(init=False)
    parameters_: Parameters = field(init=False)
    n_iter_: int = field(init=False)
    converged_: bool = field(init=False)

    def _arranged(self, labels: Labels) -> Classes:
        """The classes of the labels, as the model takes them."""
        return Classes.of(labels.classes)

    def fit(
        self,
        labels: Any,
        gold: Any = None,
        *,
        task_prior: Any = None,
        worker_groups: Any = None,
        scheduler: Any = None,
        true_labels: Any = None,
    ) -> Self:
        """Learns from `labels`: a frame of `task, worker, label`, or anything that `read_labels` takes or gives.

        `gold` gives the class of some tasks, hard or as probabilities. `task_prior` gives class probabilities or
        features for tasks, and `worker_groups` a group for workers. With `scheduler`, the address of a Dask scheduler
        or a `distributed.Client`, the labels are read and held by its workers. `true_labels` is crowd-kit's name for
        `gold`.
        """
        gold = _either(gold, true_labels)
        if scheduler is not None:
            from smallcrowd.cluster.fitting import fit_on_cluster

            fit_on_cluster(self, scheduler, labels, Inputs(gold, task_prior, worker_groups))
        else:
            fit_in_place(self, pose(self, labels, gold, task_prior, worker_groups))
        return self

    def fit_predict(self, labels: Any, gold: Any = None, **observed: Any) -> Any:
        """Each task's most likely class: a Series by task for pandas, an array for NumPy, else `task, label`."""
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

    def score(
        self,
        labels: Any,
        gold: Any = None,
        *,
        true_labels: Any = None,
        task_prior: Any = None,
        worker_groups: Any = None,
    ) -> float:
        """The share of the tasks with gold that `predict` gets right. Use gold that `fit` was not given."""
        with overlap_not_needed():
            table = as_labels(labels)
        consensus = self._predict(table, task_prior, worker_groups)
        known = Problem.of(table, _either(gold, true_labels))
        if not len(tasks := known.gold.tasks):
            raise InputError("score needs gold for some of these tasks.")
        label = known.labels.classes.find(consensus.classes, loosely=True)[consensus.label]
        return float(known.gold.share_of(tasks, label[tasks]).mean(dtype=float))

    def confusion(self, worker: Any = None, *, group: Any = None) -> Floats:
        """(true class, given label) for one worker, for a newcomer to one group, or for the whole crowd."""
        fit = fit_of(self)
        if worker is None and group is None:
            return self.confusion_
        if worker is not None:
            code = _code_of(worker, fit.workers, "worker")
        else:
            code = -2 - _code_of(group, fit.groups.values if fit.groups else Ids([]), "group")
        return np.asarray(fit.confusion_of(np.array([code], dtype=np.int32))[0])

    def simulate(self, tasks: int, labels_per_task: int, *, seed: int = 0) -> Simulation:
        """Simulated labels for new tasks, from the fitted workers at their fitted rates of activity."""
        fit = fit_of(self)
        return fit.crowd().simulate(tasks, labels_per_task, seed, fit.consensus.backend)

    @cached_property
    def confusion_(self) -> Floats:
        return fit_of(self).confusion

    @property
    def classes_(self) -> Array:
        """The classes, in the order of every class axis."""
        return fit_of(self).classes.values

    @property
    def n_classes_(self) -> int:
        """Known from the start of a fit, so that `emission` can use it."""
        return len(self._classes)

    @property
    def labels_(self) -> Any:
        """The most likely class of each fitted task, as `fit_predict` returns it."""
        return self._consensus().predictions()

    @property
    def probas_(self) -> Any:
        """The class probabilities of the fitted tasks, as `fit_predict_proba` returns them."""
        return self._consensus().probabilities()

    @cached_property
    def skills_(self) -> Any:
        """Each worker's expected share of right labels, among those that the model learned from.

        A Series by worker for pandas, an array by column for NumPy, else a frame of `worker, skill`.
        """
        fit = fit_of(self)
        right, marked = fit.marks()
        skill = np.minimum(np.divide(right, marked, out=np.full(len(right), np.nan), where=marked > 0), 1)
        if (backend := fit.consensus.backend) == "numpy":
            return np.append(skill, np.nan)[fit.workers.find(Ids(np.arange(max(map(int, fit.workers.text)) + 1)))]
        frame = to_frame({"worker": fit.workers.values, "skill": skill}, backend)
        return frame.set_index("worker")["skill"] if backend == "pandas" else frame

    def _consensus(self) -> Consensus:
        if not len((consensus := fit_of(self).consensus).tasks):
            raise NotFittedError("A loaded model does not hold the tasks that it was fitted on. Use predict.")
        return consensus

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The model's settings, by name."""
        return {name: getattr(self, name) for name in self._settings()}

    def set_params(self, **settings: Any) -> Self:
        """Changes these settings for the next fit, and returns the model."""
        for name, value in settings.items():
            if name not in self._settings():
                raise InputError(f"The model {self._title()} has no setting {name!r}.{suggest(name, self._settings())}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._settings()
        changed = {name: value for name, value in self.get_params().items() if repr(value) != repr(defaults[name])}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    def _display(self) -> Iterator[Part]:
        fit: Fit | None = vars(self).get("_fitted")
        if fit is None:
            yield f"{self!r}, not fitted yet."
            return
        size = f"{count(int(fit.activity.sum()), 'label')} by {count(len(fit.workers), 'worker')}"
        yield f"{self!r}, fitted to {size}."
        if fit.convergence and not fit.convergence.converged:
            yield f"It was still moving after {count(fit.convergence.n_iter, 'iteration')}."
        right, shown = fit.sparse_confusion().diagonal(), np.argsort(-fit.prevalence)[:MOST_ROWS]
        rows = [(fit.classes.text_of(code), f"{fit.prevalence[code]:.1%}", f"{right[code]:.0%}") for code in shown]
        header = "Class", "Share of tasks", "Labels right"
        yield TextTable("What the model believes", header, rows, n_more=len(right) - len(rows))

    @classmethod
    def _settings(cls) -> dict[str, Any]:
        """Each keyword of the constructor with its default, following `**settings` up to the base classes."""
        settings: dict[str, Any] = {}
        for base in (base for base in cls.__mro__[:-1] if "__init__" in vars(base)):
            _, *keywords = inspect.signature(vars(base)["__init__"]).parameters.values()
            settings = {each.name: each.default for each in keywords if each.kind != each.VAR_KEYWORD} | settings
            if all(each.kind != each.VAR_KEYWORD for each in keywords):
                break
        return {name: default for name, default in settings.items() if name != "n_iter"}  # It sets `max_iter`.

    @classmethod
    def _title(cls) -> str:
        return vars(cls).get("name") or cls.__name__

    def _traits(self) -> Traits:
        """A subclass checks its settings here, and adds how it is learned."""
        values = {name: getattr(self, name, None) for name in self._settings()}
        settings = {name: value for name, value in values.items() if isinstance(value, bool | int | float | str)}
        return Traits(self._title(), settings, self.link, self._prevalence, Footprint(task=1, cell=1, worker=1))

    def _prevalence(self, tasks: Floats, counts: Counts) -> Floats:
        return normalise(tasks + 1)

    def _learning(self, partitions: Partitions) -> Learning:
        for name in ("_fitted", "confusion_", "skills_"):  # A fit that breaks off must not pass for the one before.
            vars(self).pop(name, None)
        self._classes = self._arranged(partitions.whole.labels)
        # The copy keeps the settings and classes of this fit, whatever becomes of the model.
        return Learning(partitions, traits_of(copy(self)), self._classes)

    def _fit(self, partitions: Partitions) -> Fit:
        return adopt(self, self._learning(partitions).fit(partial(fit_model, fresh(self))))

    def _predict(self, labels: Any, task_prior: Any, worker_groups: Any) -> Consensus:
        fit = fit_of(self)
        with overlap_not_needed():
            table = as_labels(labels, fit.classes.tolist())
        table = table.with_classes(fit.classes, "the classes that the model was fitted on")
        problem = Problem.of(replace(table, gold=None, declared=True), None, task_prior, worker_groups)
        check_model(fit.traits, problem)
        return fit.predict(problem)


class NotFittedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "classes_")` tells whether a model is fitted."""


# The rest of the package reaches a model through these functions, so that a user's model shows none of the pipeline.


def traits_of(model: Estimator) -> Traits:
    """Also refuses bad settings, before any work is done."""
    return model._traits()  # noqa: SLF001


def fit_model(model: Estimator, problem: Problem | Partitions) -> Fit:
    """Leaves `model` as it is."""
    return fit_in_place(fresh(model), problem)


def fit_scorer(model: Estimator, problem: Problem) -> Scorer:
    """Without the consensus, which can take longer than the learning. Machines are not heard."""
    return fresh(model)._learning(Partitions(problem)).scorer  # noqa: SLF001


def fit_in_place(model: Estimator, problem: Problem | Partitions) -> Fit:
    """Also leaves `model` fitted, for its user to look at."""

    def fit(given: Problem | Partitions) -> Fit:
        return model._fit(Partitions(given) if isinstance(given, Problem) else given)  # noqa: SLF001

    if isinstance(problem, Problem) and problem.labels.multiple:
        if traits_of(model).steady and not problem.whole:
            return adopt(model, fit_sets(partial(fit_model, fresh(model)), problem))
        check_model(traits_of(model), problem, whole_sets=True)
    if not isinstance(problem, Problem) or not problem.labels.machines:
        return fit(problem)
    fitted, machines = fit_with_machines(fit, problem)
    return adopt(model, replace(fitted, machines=machines))


def adopt(model: Estimator, fit: Fit) -> Fit:
    """Makes `model` show this fit to its user."""
    vars(model).update(prevalence_=fit.prevalence, _fitted=fit, _classes=fit.classes)
    if fit.convergence is not None:
        model.n_iter_, model.converged_ = fit.convergence
        if not isinstance(emission := fit.evidence.emission, Rates | None):
            model.parameters_ = emission.parameters
    if fit.evidence.hidden.pull:
        vars(model).update(misleading_=fit.evidence.hidden.misleading)
    return fit


def fit_of(model: Estimator) -> Fit:
    fit: Fit | None = vars(model).get("_fitted")
    if fit is None:
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    return fit


def fresh(model: Estimator) -> Estimator:
    """An unfitted model with the same settings."""
    return type(model)(**model.get_params())


def _either(gold: Any, true_labels: Any) -> Any:
    if gold is not None and true_labels is not None:
        raise InputError("true_labels is another name for gold. Give only one of them.")
    return true_labels if gold is None else gold


def _code_of(value: Any, ids: Ids, noun: str) -> int:
    code = ids.code_of(value)
    if code < 0:
        raise InputError(f"The model was fitted without the {noun} {value!r}.{suggest(str(value), ids.text)}")
    return code
