"""What fitting returns. It is alike for every model, and is all that rules, reports and `quality` know of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.side import Feature
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.iterations import Convergence
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import Estimates
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.machines.panel import Panel, Priors
from smallcrowd.models.records import WorkerRecords
from smallcrowd.models.taxonomy import learning
from smallcrowd.models.taxonomy.rates import CoarseRates
from smallcrowd.simulation.crowd import Crowd


@dataclass(frozen=True)
class Traits:
    """What callers may need to know of a model, fitted or not."""

    name: str
    settings: Mapping[str, bool | int | float | str]
    link: str
    """How summed evidence becomes a probability in a rule: `shares`, `odds` against the rest, or `votes`."""
    needs_gold: bool
    uses_features: bool
    calibrated: bool
    """Whether a rule calibrates it on gold. The vote and the models of BeeWatch stay as published."""
    many_classes: bool
    """Whether it copes with thousands of classes."""

    def check_features(self, given: bool) -> None:
        if given and not self.uses_features:
            raise InputError(f"The model {self.name} cannot use a task prior or worker groups. The default can.")

    def evidence(self, classes: Ids, workers: Ids, estimates: Estimates) -> Evidence:
        return Evidence(self.name, self.settings, self.link, classes, workers, *estimates.stored())


@dataclass(frozen=True, eq=False)
class Machines:
    """What machines added to a fit."""

    panel: Panel
    priors: Priors
    """For the fitted tasks. None of them has vouched for itself."""
    crowd_label: Ints
    """(task,) By the labels alone."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Holds no labels. Wherever workers are given by code, -1 - g is a newcomer to group g."""

    traits: Traits
    workers: Ids
    groups: Feature | None
    activity: Ints
    """(worker,) The number of labels."""
    estimates: Estimates
    consensus: Consensus
    convergence: Convergence | None
    """None for a model without iterations."""
    refit: Callable[[Problem], "Fit"]
    """Fits the same model to other labels."""
    machines: Machines | None = None
    coarse: CoarseRates | None = None
    """Under a taxonomy. `activity` and `estimates` then leave out the labels that name a group."""
    coarsening: Floats | None = None
    """As in `Crowd`."""

    @property
    def classes(self) -> Classes:
        return Classes.of(self.consensus.classes)

    @property
    def prevalence(self) -> Floats:
        return self.estimates.prevalence

    @cached_property
    def confusion(self) -> Floats:
        """(true class, given label) for the crowd as a whole."""
        return self.estimates.confusion()

    def confusion_of(self, worker: Ints) -> Floats:
        """(worker, true class, given label)"""
        return np.asarray(np.einsum("h,whkl->wkl", self.estimates.kinds(), self.estimates.matrices(worker)))

    @cached_property
    def evidence(self) -> Evidence:
        return replace(self.traits.evidence(self.classes, self.workers, self.estimates), coarse=self.coarse)

    def calibration(self, depth: int) -> Calibration:
        """What the model reports by itself, without gold, for up to `depth` labels."""
        nothing, votes = np.zeros(len(self.classes)), self.traits.link == "votes"
        plain = Calibration(np.array([[0.0, 0.0, 1.0] if votes else [1.0, 1.0, 0.0]]), nothing, nothing)
        return self.estimates.calibration(depth) or plain

    def posterior(self, problem: Problem) -> Consensus | None:
        """As `Estimates.posterior`, with the labels that name a group."""
        fine = self.estimates.posterior(learning.fine_problem(problem))
        if fine is None or self.coarse is None:
            return fine
        nothing, worker = np.zeros(len(self.classes)), self.workers.find(problem.labels.workers)
        plain = Calibration(np.array([[1.0, 1.0, 0.0]]), nothing, nothing)
        return learning.consensus_of(self.coarse, problem, fine, worker, plain)

    def records(self, problem: Problem, tasks: Bools) -> WorkerRecords:
        """How the workers did on these `tasks` of the problem that was fitted."""
        posterior = self.estimates.posterior(problem) if learning.fine_problem(problem) is problem else None
        return WorkerRecords.of(problem, posterior or self.consensus, tasks)

    def crowd(self) -> Crowd:
        """The fitted workers, to simulate from."""
        return replace(self.estimates.crowd(self.classes, self.workers, self.activity), coarsening=self.coarsening)

    def predict(self, problem: Problem) -> Consensus:
        """The consensus of new tasks, whose labels are coded by `classes`."""
        workers = problem.labels.workers
        code = self.workers.find(workers)
        code[(code >= 0) & (self.activity[code] == 0)] = -1
        if self.groups is not None:
            groups = problem.groups or self.groups
            group = np.append(self.groups.values.find(groups.values, loosely=True), -1)[groups.codes_for(workers)] + 1
            code = np.where(code >= 0, code, -1 - group).astype(np.int32)
        fine = self.estimates.predict(learning.fine_problem(problem), code)
        return self.with_coarse_labels(problem, fine)

    def under_taxonomy(self, problem: Problem) -> "Fit":
        """From a fit to the problem's fine labels alone."""
        rates = learning.learn(problem, self.consensus, self.estimates.class_prior(), self.calibration(learning.DEPTH))
        fit = replace(self, coarse=rates, coarsening=learning.coarsening(problem.labels))
        return replace(fit, consensus=fit.with_coarse_labels(problem, self.consensus))

    def with_coarse_labels(self, problem: Problem, fine: Consensus) -> Consensus:
        if self.coarse is None:
            return fine
        worker = self.workers.find(problem.labels.workers)
        return learning.consensus_of(self.coarse, problem, fine, worker, self.calibration(learning.DEPTH))
