"""What fitting returns. It is alike for every model, and is all that rules, reports and `quality` know of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Feature, Floats, Ids, Ints, check_limits, normalise, owners, sums
from smallcrowd.data.combinations import KINDS
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.calibration.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.evidence.evidence import Emission, Evidence
from smallcrowd.models.evidence.rates import RIGHT
from smallcrowd.models.evidence.scorer import Scorer
from smallcrowd.models.machines.panel import Machines
from smallcrowd.simulation.crowd import Crowd, Lure
from smallcrowd.simulation.many_classes import HONEST, Mistakes, SparseCrowd


@dataclass(frozen=True, eq=False)
class Traits:
    """All that sets a model apart, fitted or not: how it is learned, and so what it can take."""

    name: str
    settings: Mapping[str, bool | int | float | str]
    link: str
    """As `Estimator.link`."""
    prevalence: Callable[[Floats, Counts], Floats]
    """The prior of the classes that are possible, from their numbers of tasks."""
    footprint: Footprint
    learn: Callable[[Counts, Classes, Any], Emission] | None = None
    """The M-step, which may improve on the emission before, if there is one. The vote has none."""
    iterations: Iterations | None = None
    """Without any, it learns once from the votes."""
    needs_gold: bool = False
    many_classes: bool = False
    """Whether it keeps short lists, and so copes with thousands of classes."""
    copies: bool = False
    """Whether it learns the workers' skill, which copies would capture."""
    steady: bool = False
    """Whether it holds to the votes, and allows for misleading tasks. Its emission then has `lures` and `workers`."""

    @property
    def uses_features(self) -> bool:
        return self.iterations is not None

    @property
    def calibrated(self) -> bool:
        """Whether a rule calibrates it on gold. The vote and the models of BeeWatch stay as published."""
        return self.iterations is not None

    @property
    def kinds(self) -> list[str]:
        """What it is, in the words of `LIMITS`."""
        return [*compress(KINDS, (not self.uses_features, self.link != "shares", self.needs_gold))]

    def check(self, **options: Any) -> None:
        """Refuses the options that this model cannot take."""
        check_limits(options | dict.fromkeys(self.kinds, True), model=self.name)


@dataclass(frozen=True, eq=False)
class Fit:
    """Holds no labels. Wherever workers are given by code, -1 - g is a newcomer to group g."""

    traits: Traits
    scorer: Scorer
    """With the calibration that the model has by itself, and without machines."""
    groups: Feature | None
    activity: Ints
    """(worker,) The number of labels."""
    prevalence: Floats
    consensus: Consensus
    convergence: Convergence | None
    """None for a model without iterations."""
    refit: Callable[[Problem], "Fit"]
    """Fits the same model to other labels."""
    coarsening: Floats | None
    """Under a taxonomy, as in `Crowd`."""
    machines: Machines | None = None

    @property
    def evidence(self) -> Evidence:
        return self.scorer.evidence

    @property
    def classes(self) -> Classes:
        return self.evidence.classes

    @property
    def workers(self) -> Ids:
        return self.evidence.workers

    @cached_property
    def confusion(self) -> Floats:
        """(true class, given label) for the crowd as a whole. A class without labels has a newcomer's rates."""
        pseudo = 1.0 if self.traits.needs_gold else 1e-9 * self.confusion_of(np.array([-1]))[0]
        return normalise(self.evidence.counts.sparse_pooled().toarray() + pseudo)

    def sparse_confusion(self) -> Any:
        """`confusion` as a SciPy sparse array, which among many classes leaves out what was never seen."""
        from scipy.sparse import csr_array

        if len(self.classes) <= MANY_CLASSES:
            return csr_array(self.confusion)
        pooled = self.evidence.counts.sparse_pooled()
        return csr_array(pooled.multiply(1 / np.maximum(pooled.sum(axis=1), 1e-9)[:, None]))

    def confusion_of(self, worker: Ints) -> Floats:
        """(worker, true class, given label)"""
        return np.asarray(np.einsum("h,whkl->wkl", np.exp(self.evidence.hidden.kinds), self.evidence.matrices(worker)))

    def marks(self) -> tuple[Floats, Floats]:
        """(worker,) The expected number of right labels, and the number of labels that the model learned from."""
        counts = self.evidence.counts
        return counts.right, sums(counts.worker, counts.expected.sum(axis=1, dtype=float), counts.n_workers)

    def posterior(self, problem: Problem) -> Consensus:
        """For the fitted tasks, what the model believes before it allows for its own faults."""
        if self.scorer.calibration.is_none:
            return self.consensus
        return self.predict(problem if self.machines is None else self.machines.priors.stated_in(problem), plain=True)

    def predict(self, problem: Problem, plain: bool = False) -> Consensus:
        """The consensus of new tasks, whose labels are coded by `classes`. If `plain`, without the calibration."""
        scorer, workers, layout = self.scorer, problem.labels.workers, problem.layout
        code = scorer.codes_for(workers)
        if self.groups is not None:
            groups = problem.groups or self.groups
            group = np.append(self.groups.values.find(groups.values, loosely=True), -1)[groups.codes_for(workers)] + 1
            code = np.where(code >= 0, code, -1 - group).astype(np.int32)
        if not self.classes.parents:
            rates = self.evidence.rates_for((code[layout.cell_worker], layout.cell_label))
            scorer = replace(scorer, evidence=replace(self.evidence, emission=rates))
        if plain:
            scorer = replace(scorer, calibration=Calibration.none(len(self.classes), self.evidence.link))
        return scorer.consensus(problem, code)

    def crowd(self) -> Crowd:
        """The fitted workers, to simulate from. Among many classes they keep only their skill."""
        evidence, (_, kinds, misleading, pull) = self.evidence, self.evidence.hidden
        if self.traits.many_classes and len(self.classes) > MANY_CLASSES:
            return replace(self._sparse_crowd(), coarsening=self.coarsening)
        lure = Lure(misleading, pull, evidence.matrices(np.array([-1]))[0, 0]) if misleading else None
        crowd = Crowd(self.classes, self.workers, self.prevalence, self.activity, matrices=evidence.matrices)
        return replace(crowd, kinds=np.exp(kinds), lure=lure, coarsening=self.coarsening)

    def _sparse_crowd(self) -> SparseCrowd:
        evidence, n_classes = self.evidence, len(self.classes)
        rates = evidence.usual or evidence.rates
        start, right = rates.start[2 * len(rates.group) :][: n_classes + 1], rates.of_class[0, RIGHT, :-1]
        label, true, rate = owners(start), rates.key[start[0] : start[-1]], rates.value[start[0] : start[-1]]
        order = np.argsort(true, kind="stable")
        first = np.searchsorted(true[order], np.arange(n_classes + 1))
        share, guess = rate / (1 - right[true]), rates.guess * ~self.classes.is_group
        mistakes = Mistakes(first, label[order], share[order], guess)
        # A worker's edge is that on the commonest classes, against a newcomer's.
        common, codes = np.argsort(-self.prevalence, kind="stable")[:10], np.r_[: len(self.workers), -1]
        label = np.tile(common, len(codes))
        own = evidence.label_rates(np.repeat(codes, len(common)), label, np.column_stack([label, 0 * label - 1]))
        own = own[:, 0, 0].reshape(len(codes), -1).mean(axis=1).clip(1e-9, 1 - 1e-9)
        edge, odds = own[:-1] / (1 - own[:-1]) * (1 - own[-1]) / own[-1], right / (1 - right)
        lure, honest = Lure(evidence.hidden.misleading, evidence.hidden.pull), np.full(len(edge), HONEST)
        described = self.classes, self.workers, self.prevalence, self.activity
        return SparseCrowd(*described, odds, edge, mistakes, honest, lure=lure)
