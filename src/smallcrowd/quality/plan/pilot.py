"""From a pilot study to the crowds that might have produced it, one for each resampling of its tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, InputError, Ints, Labels, count_votes, normalise, unlike_the_whole
from smallcrowd.data.votes import agreeing_pairs
from smallcrowd.models import DEFAULT, Fit, Inputs, Known, Problem, make_model
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.models.engine.prior import stated_among
from smallcrowd.models.reference import Reference, Truth, adding
from smallcrowd.quality.aggregation import fit_quietly
from smallcrowd.quality.assumptions import agree_by_chance, depth_of_checking
from smallcrowd.quality.compare.crowds import beside_reference, stack
from smallcrowd.quality.compare.rates import require_room, resample
from smallcrowd.quality.plan.difficulty import Slots, UnevenCrowd, rake

FEW_PAIRS = 10
"""With fewer tasks of two labels than this, difficulty cannot be measured."""
USUAL_CORRELATION = (2.0, 8.0)
"""The beta distribution from which the correlation is then drawn."""
_MOST_CELLS = 200_000
"""Workers times classes times slots. A larger crowd is represented by fewer, busier workers."""


class Draw(NamedTuple):
    prevalence: Floats
    confusion: Floats
    """(true class, slot)"""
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

    @cached_property
    def _vague(self) -> Floats:
        return self.typical.slots.of_table(vague_confusion(len(self.support)))

    def crowd(self, draw: int, random: np.random.Generator) -> UnevenCrowd:
        found, typical = self.draws[draw], self.typical
        # One random pseudo-label per row, so that an error which the pilot happened to miss is still possible.
        pseudo = random.gamma(self._vague) if draw else self._vague
        pooled = normalise(self.support[:, None] * found.confusion + pseudo + 1e-9)
        crowd = replace(typical, prevalence=found.prevalence, tables=rake(typical.tables, typical.activity, pooled))
        if self.independent:
            return crowd
        if self.measures_difficulty:
            return crowd.agreeing(found.agreement, found.mix)
        alike, unlike = USUAL_CORRELATION
        return replace(crowd, correlation=random.beta(alike, unlike) if draw else alike / (alike + unlike))


class Study(NamedTuple):
    basis: str
    """What the truth rests on: `gold`, `experts` or `labels`."""
    pilots: dict[str, Pilot]
    guessing: bool
    """Those who supply the truth agree no more often than chance could explain."""
    unchecked: bool
    """The experts seldom or never checked one another."""
    unlike: dict[str, str | None]
    """By crowd, how its tasks with a truth differ from all of its tasks."""


def study(crowds: Mapping[str, Labels], inputs: Inputs, independent: bool, n_draws: int, seed: int) -> Study:
    """Each crowd's pilot. All share one prevalence."""
    # Priors and machines may add classes, so they are read first. They find their tasks again by name.
    sides, experts = replace(inputs, gold=None, reference=None, taxonomy=None, ordinal=False), None
    read = {name: sides.read(replace(each, gold=None)) for name, each in crowds.items()}
    posed = {name: sides.pose_unchecked(make_model(DEFAULT), each) for name, each in read.items()}
    crowds = {name: replace(each.labels, gold=crowds[name].gold, machines=()).compact() for name, each in posed.items()}
    if inputs.reference is None:
        basis, pooled, labels, known = _without_experts(crowds, inputs)
        whole = next(iter(labels.values()))
        guessing = basis == "labels" and agree_by_chance(pooled)
        truth = Truth.of(np.where(known.row >= 0, known.row, 0), known.shares)
    else:
        whole, labels = beside_reference(crowds, inputs)
        require_room(whole)
        basis, experts = "experts", Reference(whole)
        truth = experts.truth
        known = Known(truth.row.astype(np.int32), truth.matrix())
        guessing = depth_of_checking(whole) > 1 and agree_by_chance(whole)
    if basis != "labels" and np.count_nonzero((present := known.values.sum(axis=0)) > 1e-3) < 2:
        source = "gold" if experts is None else "the reference"
        raise InputError(
            f"By {source}, every task is {whole.classes.text[present.argmax()]!r}, so nothing shows how well the "
            f"classes are told apart. Extend {source} to a random sample of the tasks that has each class."
        )
    marked = {name: each.take(known.row[each.task] >= 0) for name, each in labels.items()}
    if unmarked := [name for name, each in marked.items() if not len(each)]:
        raise InputError(
            f"The crowd {unmarked[0]!r} labelled no task that has gold. Leave it out, or leave out --gold."
        )
    # By crowd and task: whether it has a pair of labels, and the share of its pairs that agree.
    paired = np.array([each.per_task > 1 for each in marked.values()]) + 1e-30
    agreeing = paired * [agreeing_pairs(count_votes(each)).sum(axis=1) for each in marked.values()]
    own = [whole if experts and labels[name] is whole else each for name, each in marked.items()]
    parts = []
    for weights, drawn, found in resample(whole, experts or truth, own, n_draws, seed, bool(experts), known.row >= 0):  # noqa: B007
        by_crowd = [drawn.tasks(weights * each[:, None]) for each in paired]
        parts.append((drawn.tasks(weights), agreeing @ weights / (paired @ weights), by_crowd))
    n_tasks, agreements, mixes = (np.concatenate(each, axis=-1, dtype=float) for each in zip(*parts, strict=True))
    pilots = {}
    for (name, each), rates, agreement, mix in zip(labels.items(), found, agreements, mixes, strict=True):
        given = posed[name]
        beside = Known.of(given.priors.source, each), given.features, given.groups
        problem = Problem(replace(each, machines=given.labels.machines), known.only(each.per_task > 0), *beside)
        fitted = fit_quietly(make_model(DEFAULT), problem)
        slots = Slots.of(rates.labels[:, None] * rates.confusion() + vague_confusion(len(rates.labels)))
        place = adding(rates.true * slots.label.shape[1] + slots.slot[rates.true, rates.given], slots.label.size)
        confusions = (rates.rates @ place.T).reshape(-1, *slots.label.shape)
        draws = [*map(Draw, normalise(n_tasks.T), confusions, agreement.tolist(), normalise(mix.T))]
        itself, workers = experts is not None and each is whole, _workers(fitted, each, slots)
        pilots[name] = Pilot(_with_stated_prior(problem, fitted), *workers, draws, rates.labels, independent, itself)
    with_truth = whole.tasks.take(known.tasks)
    unlike = {name: unlike_the_whole(crowd, with_truth.find(crowd.tasks) >= 0) for name, crowd in crowds.items()}
    return Study(basis, pilots, guessing, experts is not None and depth_of_checking(whole) == 1, unlike)


def _without_experts(crowds: Mapping[str, Labels], inputs: Inputs) -> tuple[str, Labels, dict[str, Labels], Known]:
    whole, groups = stack(crowds)
    problem = Problem.of(whole, inputs.gold)
    problem = replace(problem, labels=inputs.in_order(problem.labels))
    whole, basis, known = problem.labels, "gold", problem.gold
    require_room(whole)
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
    parts = {
        name: replace(whole.take(groups.value[whole.worker] == place), worker=own.worker, workers=own.workers)
        for place, (name, own) in enumerate(crowds.items())
    }
    if basis == "labels" and (lone := [name for name, part in parts.items() if (known.row[part.task] < 0).all()]):
        raise InputError(f"Nobody else labelled the tasks of the crowd {lone[0]!r}. Give --gold or --reference.")
    return basis, whole, parts, known


def _with_stated_prior(problem: Problem, fitted: Fit) -> Problem:
    """With its priors, features and machines as one prior for each task, which owes nothing to that task's class."""
    problem = problem if fitted.machines is None else fitted.machines.priors.stated_in(problem)
    if problem.features:
        tasks, every = np.arange(len(problem.labels.tasks), dtype=np.int32), np.arange(len(fitted.classes))[None]
        stated, own = stated_among(problem, tasks, every), fitted.consensus.matrix()
        problem = replace(problem, priors=Known(tasks, fitted.evidence.prior.of(problem, tasks, every, stated, own)))
    return replace(problem, labels=replace(problem.labels, machines=()), features=())


def _workers(fitted: Fit, labels: Labels, slots: Slots) -> tuple[UnevenCrowd, Ints]:
    """The default model's view of how the workers differ."""
    by_name = labels.workers.natural_order()
    active = by_name[labels.per_worker[by_name] > 0]
    most = max(_MOST_CELLS // slots.label.size, 50)
    if len(active) > most:
        # Evenly spaced in order of activity, so that the few who give most labels are there in proportion.
        active = active[np.argsort(-labels.per_worker[active], kind="stable")]
        marks = np.cumsum(labels.per_worker[active]) * most // len(labels)
        _, first = np.unique(marks, return_index=True)
        active, activity = active[first], np.add.reduceat(labels.per_worker[active], first)
    else:
        activity = labels.per_worker[active]
    tables: list[Floats] = []
    for some in np.array_split(active, min(len(active) * slots.slot.size // _MOST_CELLS + 1, len(active))):
        own = fitted.confusion_of(some)
        tables += map(slots.of_table, own if fitted.coarsening is None else own @ fitted.coarsening)
    return UnevenCrowd(slots, fitted.prevalence, normalise(activity * 1.0), np.stack(tables, axis=1) + 1e-9), active
