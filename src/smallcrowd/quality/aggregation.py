"""The library's form of `smallcrowd aggregate`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import InputError, Labels, count, some, suggest, unlike_the_whole, warn
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.side import refuse_consensus
from smallcrowd.io.keywords import OPTIONS
from smallcrowd.io.side.tasks import fields_in, with_tasks
from smallcrowd.io.side.taxonomy import read_with_taxonomy
from smallcrowd.models import DEFAULT, Consensus, Fit, Inputs, Known, Problem, Sides, lists_sides, make_model
from smallcrowd.models.calibration.folds import FEWEST_GOLD, assign_folds
from smallcrowd.models.estimator import Estimator, fit_in_place, fit_model, fit_of, traits_of
from smallcrowd.models.gold.correction import corrected, with_gold_hidden
from smallcrowd.models.inputs import seen_by
from smallcrowd.models.machines.doubts import doubt_machines
from smallcrowd.models.multiple.table import consensus_table


@dataclass(frozen=True, eq=False)
class Aggregation:
    """A fit, with the problem that it solved. On a cluster, that has stand-ins for its labels."""

    problem: Problem
    fit: Fit
    hidden: Consensus | None = None
    """Where it was asked for: the consensus of `problem.gold.tasks`, each found without its gold."""
    is_corrected: bool = False
    """Whether the gold was taken as a random sample."""

    @classmethod
    def of(
        cls, model: Estimator, labels: Any, inputs: Inputs, random_sample: bool, check: bool = False, seed: int = 0
    ) -> "Aggregation":
        """With `check`, or gold that is a `random_sample`, five more fits each hide a fifth of the gold."""
        problem, hidden = inputs.pose(model, inputs.read(labels)), None
        tasks = problem.gold.tasks
        if random_sample and len(tasks) < FEWEST_GOLD:
            raise InputError(
                f"--random-sample needs gold for at least {FEWEST_GOLD} of the labelled tasks, and a few hundred are "
                f"better. There is gold for {len(tasks)}. Give more with --gold FILE, or leave the option out."
            )
        random_sample = random_sample and may_correct(problem.labels, problem.gold)
        fit = fit_in_place(model, problem)
        if problem.labels.multiple:
            problem = problem.coded_by(fit.consensus.classes)
        doubt_machines(fit, problem)
        doubt_guesses(fit, problem, random_sample)
        if (random_sample or check) and len(tasks) >= FEWEST_GOLD:
            fold_of, refit = assign_folds(problem.labels.tasks, tasks, seed), fit.refit
            hidden = with_gold_hidden(fit.consensus, lambda blind: refit(blind).consensus, problem, fold_of)
            if random_sample:
                stated = problem.coded_by(hidden.classes) if problem.labels.multiple else problem
                if fit.machines is not None and not problem.labels.multiple:
                    stated = fit.machines.priors.stated_in(problem)
                consensus, hidden = corrected(fit.consensus, hidden, stated, fold_of)
                fit = replace(fit, consensus=consensus)
        return cls(problem, inputs.finish(fit, problem), hidden, random_sample)

    @classmethod
    def on_cluster(cls, model: Estimator, scheduler: Any, labels: Any, inputs: Inputs, **how: Any) -> "Aggregation":
        from smallcrowd.cluster.fitting import fit_on_cluster

        problem = fit_on_cluster(model, scheduler, labels, inputs, **how)
        return cls(problem, inputs.finish(fit_of(model), problem))

    def table(self, proba: bool) -> Any:
        return consensus_table(self.problem.labels, self.fit.consensus, proba)


@lists_sides
def aggregate(
    labels: Any,
    gold: Any = None,
    *,
    tasks: Any = None,
    model: str | Estimator = DEFAULT,
    sure: float | None = None,
    proba: bool = False,
    scheduler: Any = None,
    reading: Mapping[str, Any] | None = None,
    random_sample: bool = False,
    seed: int = 0,
    **sides: Unpack[Sides],
) -> Any:
    """Each task's most likely class: `task, label, probability, n_labels, tied`, and `p_<class>` with `proba`.

    The frame is of the kind given, and polars for files. A model given as an instance is fitted in place.

    Say `random_sample` if the gold tasks were drawn at random. The gold then also corrects a bias that the whole crowd
    shares, and calibrates the probabilities. Gold that is plainly not random only trains. `seed` draws the folds.

    `tasks` names all tasks: a folder, a table, or what `read_tasks` gave. Those without labels get an empty `label`.

    `reference` is experts' labels of some of the tasks, in place of `gold`. Their consensus teaches the model the
    crowd's errors, and on their own tasks it is weighed with the crowd's labels.

    `predictions` are a machine's, or a list with one source for each machine. `embeddings` are numbers for each task,
    from which a classifier is learned. Both count as far as the labels and gold bear them out. `prediction_task`
    and `prediction_label` name the predictions' columns, where those are not clear.

    `taxonomy` is a table of `class,parent`, or a dict from class to parent. A label may then name a group, which counts
    for all its members. The result gains `sure_label`, the most specific class or group with a probability of `sure`
    (0.9 by default), and `sure_probability`.

    With `ordinal` the classes are a scale, but for any that are `off_scale`, and the result gains `position`. They must
    be numbers, or have been listed in order.

    With `scheduler`, the address of a Dask scheduler or a `distributed.Client`, the labels are read and held by its
    workers. `reading` takes the options of `read_labels`, for files that are too large to read here first.
    """
    inputs, fitted = Inputs.among(locals() | {"keep": (reading or {}).get("keep")}), make_model(model)
    if reading:
        _check_reading(reading, labels)
    if scheduler is not None:
        told = (lambda _: None) if reading else None  # As read_labels, which does not warn of its summary.
        done = Aggregation.on_cluster(fitted, scheduler, labels, inputs, shares=proba, reading=reading, on_read=told)
        return done.table(proba)
    if reading:
        labels, inputs = read_for(labels, tasks, inputs.taxonomy, reading), replace(inputs, taxonomy=None, tasks=None)
    return Aggregation.of(fitted, labels, inputs, random_sample, seed=seed).table(proba)


def read_for(source: Any, tasks: Any, taxonomy: Any, reading: Mapping[str, Any]) -> Labels:
    """Each field to `keep` comes from the table of `tasks` if that has it, and else from the labels."""
    own, others = fields_in(tasks, reading.get("keep", ()), reading.get("encoding"))
    return with_tasks(read_with_taxonomy(source, taxonomy, {**reading, "keep": others}), tasks, own)


def fit_quietly(model: Estimator, problem: Problem) -> Fit:
    """The user cannot act on a warning about a fit that they never see."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit_model(model, seen_by(traits_of(model), problem))


def may_correct(labels: Labels, gold: Known) -> bool:
    """Whether gold that is said to be a random sample can be one. A model's own output is refused."""
    refuse_consensus(gold.source)
    if how := len(labels) and unlike_the_whole(labels, gold.row >= 0):
        warn(f"The gold looks like no random sample: {how}. So it only trains the model, and corrects nothing.")
    return not how


def doubt_guesses(fit: Fit, problem: Problem, random_sample: bool) -> None:
    """Lone labels that outnumber the others set the trust in workers, whatever the others show."""
    if fit.machines is None:
        return
    lone = (problem.labels.per_task == 1) & (problem.gold.row < 0)
    overruled = lone & fit.machines.priors.present & (fit.consensus.label != fit.machines.crowd_label)
    if overruled.any() and not random_sample and 2 * lone.sum() > np.count_nonzero(problem.labels.per_task):
        warn(
            f"A machine overruled the only label of {count(int(overruled.sum()), 'task')}, such as "
            f"{some(problem.labels.tasks.take(overruled).head(3))}, but little shows which of the two erred. "
            "Get second labels, or give gold for a few hundred random tasks with --random-sample."
        )
    blind = (problem.labels.per_task == 0) & (problem.gold.row < 0) & ~fit.machines.priors.present
    if n_blind := int(np.count_nonzero(blind)):
        warn(
            f"{count(n_blind, 'task')} with no label and no trusted prediction got the commonest class, as a guess. "
            "Their probabilities mean little. Label more, as `smallcrowd next` suggests."
        )
    elif fit.machines.ridge is not None and not problem.labels.per_task.all():
        named = np.concatenate([problem.labels.label, problem.gold.label[problem.gold.tasks]])
        if unnamed := fit.classes.take(np.setdiff1d(np.flatnonzero(~fit.classes.is_group), named)).text:
            warn(f"No label names {some(unnamed)}, so the machine gives such tasks other classes, and may seem sure.")


def _check_reading(reading: Mapping[str, Any], labels: Any) -> None:
    if isinstance(labels, Labels):
        raise InputError("These labels have been read already. Give the options in `reading` to read_labels instead.")
    if name := min(reading.keys() - OPTIONS.keys(), default=None):
        raise InputError(f"There is no reading option {name!r}.{suggest(name, OPTIONS)} Use {', '.join(OPTIONS)}.")
