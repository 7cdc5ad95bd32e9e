"""From a pilot study to the crowds that might have produced it, one for each resampling of its tasks."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import ConvergenceWarning, InputError
from smallcrowd.data.labels import Labels
from smallcrowd.data.votes import agreeing_pairs, count_votes, unlike_the_whole
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, fit_model
from smallcrowd.models.fit import Fit
from smallcrowd.models.reference import Reference, Truth
from smallcrowd.models.registry import DEFAULT, make_model
from smallcrowd.quality.assumptions import GUESSING, UNCHECKED, agree_by_chance, depth_of_checking
from smallcrowd.quality.compare.crowds import beside_reference, stack
from smallcrowd.quality.compare.rates import Marker, require_room, resample
from smallcrowd.quality.plan.difficulty import UnevenCrowd, rake
from smallcrowd.quality.wording import the_crowd

FEW_PAIRS = 10
"""With fewer tasks of two labels than this, difficulty cannot be measured."""
USUAL_CORRELATION = (2.0, 8.0)
"""The beta distribution from which the correlation is then drawn."""
_MOST_CELLS = 500_000
"""Workers times classes squared. A larger crowd is represented by fewer, busier workers."""


@dataclass(frozen=True, eq=False)
class Draw:
    prevalence: Floats
    confusion: Floats
    agreement: float
    mix: Floats
    """(class,) Among the tasks on which `agreement` was measured."""


@dataclass(frozen=True, eq=False)
class Pilot:
    """One crowd's pilot. Draw 0 is the estimate."""

    problem: Problem
    """The crowd's labels. Its gold is whatever the truth rests on: gold, or a consensus as probabilities."""
    typical: UnevenCrowd
    worker_codes: Ints
    """The code in `problem` of each simulated worker."""
    draws: list[Draw]
    support: Floats
    """(class,) The expected number of labels behind each row."""
    independent: bool
    is_reference: bool

    @property
    def measures_difficulty(self) -> bool:
        return bool(np.count_nonzero(self.problem.labels.per_task[self.problem.gold.tasks] > 1) >= FEW_PAIRS)

    def crowd(self, draw: int, random: np.random.Generator) -> UnevenCrowd:
        found, vague = self.draws[draw], vague_confusion(len(self.support))
        # One random pseudo-label per row, so that an error which the pilot happened to miss is still possible.
        pooled = normalise(self.support[:, None] * found.confusion + (random.gamma(vague) if draw else vague) + 1e-9)
        tables = rake(self.typical.tables, np.asarray(self.typical.activity, dtype=float), pooled)
        crowd = replace(self.typical, prevalence=found.prevalence, tables=tables, matrices=lambda w: tables[w, None])
        if self.independent:
            return crowd
        if self.measures_difficulty:
            return crowd.agreeing(found.agreement, found.mix)
        alike, unlike = USUAL_CORRELATION
        return replace(crowd, correlation=random.beta(alike, unlike) if draw else alike / (alike + unlike))


@dataclass(frozen=True, eq=False)
class Study:
    basis: str
    """What the truth rests on: `gold`, `experts` or `labels`."""
    pilots: dict[str, Pilot]
    guessing: bool
    """Those who supply the truth agree no more often than chance could explain."""
    doubts: list[str]


def study(crowds: Mapping[str, Labels], gold: Any, reference: Any, independent: bool, n_draws: int, seed: int) -> Study:
    """Each crowd's pilot. All share one prevalence."""
    experts = None
    if reference is None:
        basis, pooled, labels, known = _without_experts(crowds, gold)
        whole = next(iter(labels.values()))
        guessing = basis == "labels" and agree_by_chance(pooled)
        truth = Truth(np.where(known.row >= 0, known.row, 0), known.shares)
    elif gold is not None:
        raise InputError("Give either --gold or --reference, not both. Gold is the surer of the two.")
    else:
        whole, labels = beside_reference(reference, crowds)
        require_room(whole, 1)
        basis, experts = "experts", Reference(whole)
        truth = experts.truth
        known = Known(truth.row.astype(np.int32), truth.shares)
        guessing = depth_of_checking(whole) > 1 and agree_by_chance(whole)
    if basis != "labels" and np.count_nonzero((present := known.values.sum(axis=0)) > 1e-3) < 2:
        source = "gold" if experts is None else "the reference"
        raise InputError(
            f"By {source}, every task is {whole.classes.text[present.argmax()]!r}, so nothing shows how well the "
            f"classes are told apart. Extend {source} to a random sample of the tasks that has each class."
        )
    require_room(whole, len(crowds) * (n_draws + 1))
    markers = {name: Marker(each.take(known.row[each.task] >= 0), truth.row) for name, each in labels.items()}
    if unmarked := [name for name, marker in markers.items() if not len(marker.crowd)]:
        raise InputError(
            f"The crowd {unmarked[0]!r} labelled no task that has gold. Leave it out, or leave out --gold."
        )
    pairs = {name: agreeing_pairs(count_votes(marker.crowd)).sum(axis=1) for name, marker in markers.items()}
    draws: dict[str, list[Draw]] = {name: [] for name in crowds}
    others = [None if experts and labels[name] is whole else marker for name, marker in markers.items()]
    for weight, drawn, rates in resample(whole, experts or truth, others, n_draws, seed, bool(experts), known.row >= 0):
        for (name, marker), confusion in zip(markers.items(), rates, strict=True):
            paired = weight * (marker.crowd.per_task > 1) + 1e-300
            agreement = float(np.average(pairs[name], weights=paired))
            draws[name].append(
                Draw(normalise(drawn.tasks(weight)), confusion, agreement, normalise(drawn.tasks(paired)))
            )
    pilots = {}
    for name, each in labels.items():
        problem = Problem(each, known.only(each.per_task > 0), Known.of(None, each))
        support, itself = markers[name].support(truth)[1], experts is not None and each is whole
        pilots[name] = Pilot(problem, *_workers(problem), draws[name], support, independent, itself)
    doubts = [
        f"The {'workers' if experts is None else 'experts'} {GUESSING}, so their consensus may be noise. "
        "Do not rely on this forecast: get gold for a random sample of the tasks."
    ] * guessing
    doubts += [UNCHECKED] * (experts is not None and depth_of_checking(whole) == 1)
    for name, crowd in crowds.items():
        if how := unlike_the_whole(crowd, whole.tasks.take(known.tasks).find(crowd.tasks) >= 0):
            which = {"gold": "with gold", "experts": "that the experts saw", "labels": "with a second label"}[basis]
            doubts.append(
                f"The tasks {which} are no random sample of those of {the_crowd(name)}: {how}. "
                "The forecast is for tasks like them, and may be far off for the rest."
            )
    return Study(basis, pilots, guessing, doubts)


def _without_experts(crowds: Mapping[str, Labels], gold: Any) -> tuple[str, Labels, dict[str, Labels], Known]:
    whole, groups = stack(crowds)
    problem = Problem.of(whole, gold)
    whole, basis, known = problem.labels, "gold", problem.gold
    require_room(whole, 1)
    if len(whole.classes) < 2:
        raise InputError(f"Every label is {whole.classes.text[0]!r}, so there is nothing to plan. Check --label.")
    if not len(known.tasks):
        if np.count_nonzero(whole.per_task > 1) < FEW_PAIRS:
            raise InputError(
                f"Fewer than {FEW_PAIRS} tasks have a second label, so the labels alone say too little about accuracy. "
                "Give --gold FILE or --reference EXPERTS, or collect three labels for each task of a pilot."
            )
        fitted = fit_quietly(make_model(DEFAULT), replace(problem, groups=groups if len(crowds) > 1 else None))
        # A lone label says nothing about how often labels are wrong.
        row = np.where(whole.per_task > 1, np.arange(len(whole.tasks)), -1).astype(np.int32)
        basis, known = "labels", Known(row, fitted.consensus.matrix())
    parts = {name: whole.take(groups.value[whole.worker] == place) for place, name in enumerate(crowds)}
    if basis == "labels" and (lone := [name for name, part in parts.items() if (known.row[part.task] < 0).all()]):
        raise InputError(f"Nobody else labelled the tasks of the crowd {lone[0]!r}. Give --gold or --reference.")
    return basis, whole, parts, known


def fit_quietly(model: Estimator, problem: Problem) -> Fit:
    """The user cannot act on a warning about a fit that they never see."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit_model(model, problem)


def _workers(problem: Problem) -> tuple[UnevenCrowd, Ints]:
    """The default model's view of how the workers differ."""
    fitted, labels = fit_quietly(make_model(DEFAULT), problem), problem.labels
    by_name = labels.workers.natural_order()
    active = by_name[labels.per_worker[by_name] > 0]
    most = max(_MOST_CELLS // len(labels.classes) ** 2, 50)
    if len(active) > most:
        # Evenly spaced in order of activity, so that the few who give most labels are there in proportion.
        active = active[np.argsort(-labels.per_worker[active], kind="stable")]
        marks = np.cumsum(labels.per_worker[active]) * most // len(labels)
        _, first = np.unique(marks, return_index=True)
        active, activity = active[first], np.add.reduceat(labels.per_worker[active], first)
    else:
        activity = labels.per_worker[active]
    tables = fitted.confusion_of(active) + 1e-9
    rates = fitted.prevalence, normalise(activity * 1.0), lambda worker: tables[worker, None]
    return UnevenCrowd(labels.classes, labels.workers.take(active), *rates, tables=tables), active
