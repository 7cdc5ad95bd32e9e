"""The library's form of `smallcrowd aggregate`."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from smallcrowd.data import checks
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError, suggest
from smallcrowd.data.labels import Labels
from smallcrowd.data.side import with_fields
from smallcrowd.io.read import read_labels
from smallcrowd.io.side.predictions import with_machines
from smallcrowd.io.side.taxonomy import read_with_taxonomy, with_taxonomy
from smallcrowd.models.calibration.folds import FEWEST_GOLD, assign_folds
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, fit_in_place, fit_of, pose
from smallcrowd.models.fit import Fit
from smallcrowd.models.gold.correction import corrected, with_gold_hidden
from smallcrowd.models.machines.doubts import doubt_guesses, doubt_machines
from smallcrowd.models.reference import gold_or_reference, with_crowd_heard
from smallcrowd.models.registry import DEFAULT, make_model


@dataclass(frozen=True, eq=False)
class Aggregation:
    """A fit on this machine, with the labels that it was fitted on."""

    problem: Problem
    fit: Fit
    hidden: Consensus | None = None
    """Where it was asked for: the consensus of `problem.gold.tasks`, each found without its gold."""

    @classmethod
    def of(
        cls, model: Estimator, problem: Problem, random_sample: bool, check: bool, seed: int, sure: float | None = None
    ) -> "Aggregation":
        """With `check`, or gold that is a `random_sample`, five more fits each hide a fifth of the gold."""
        tasks = problem.gold.tasks
        if random_sample and len(tasks) < FEWEST_GOLD:
            raise InputError(
                f"--random-sample needs gold for at least {FEWEST_GOLD} of the labelled tasks, and a few hundred are "
                f"better. There is gold for {len(tasks)}. Give more with --gold FILE, or leave the option out."
            )
        if sure is not None and not Classes.of(problem.labels.classes).parents:
            raise InputError("--sure goes with --taxonomy.")
        if sure is not None and checks.share("--sure", sure) <= 0.5:
            raise InputError(f"--sure must be above 0.5, not {sure:g}.")
        fit = fit_in_place(model, problem)
        if sure is not None:
            fit = replace(fit, consensus=replace(fit.consensus, sure=sure))
        doubt_machines(fit, problem)
        doubt_guesses(fit, problem, random_sample)
        if not (random_sample or check) or len(tasks) < FEWEST_GOLD:
            return cls(problem, fit)
        fold_of = assign_folds(problem.labels.tasks, tasks, seed)
        hidden = with_gold_hidden(fit.consensus, lambda blind: fit.refit(blind).consensus, problem, fold_of)
        if random_sample:
            stated = problem if fit.machines is None else fit.machines.priors.stated_in(problem)
            consensus, hidden = corrected(fit.consensus, hidden, stated, fold_of)
            fit = replace(fit, consensus=consensus)
        return cls(problem, fit, hidden)

    def under(self, reference: Any) -> "Aggregation":
        """Where the gold was the consensus of a `reference`, it does not have the last word."""
        return self if reference is None else replace(self, fit=with_crowd_heard(self.fit, self.problem))


def aggregate(
    labels: Any,
    gold: Any = None,
    *,
    reference: Any = None,
    model: str | Estimator = DEFAULT,
    task_prior: Any = None,
    worker_groups: Any = None,
    predictions: Any = None,
    embeddings: Any = None,
    taxonomy: Any = None,
    sure: float | None = None,
    proba: bool = False,
    scheduler: Any = None,
    reading: Mapping[str, Any] | None = None,
    random_sample: bool = False,
    seed: int = 0,
) -> Any:
    """Each task's most likely class: `task, label, probability, n_labels, tied`, and `p_<class>` with `proba`.

    The frame is of the kind given, and polars for files. A model given as an instance is fitted in place.

    Say `random_sample` if the gold tasks were drawn at random. The gold then also corrects a bias that the whole crowd
    shares, and calibrates the probabilities. `seed` draws the folds in which that is checked.

    `reference` is experts' labels of some of the tasks, in place of `gold`. Their consensus teaches the model the
    crowd's errors, and on their own tasks it is weighed with the crowd's labels.

    `predictions` are a machine's, or a list with one source for each machine. `embeddings` are numbers for each task,
    from which a classifier is learned. Both count as far as the labels and gold bear them out.

    `taxonomy` is a table of `class,parent`, or a dict from class to parent. A label may then name a group, which counts
    for all its members. The result gains `sure_label`, the most specific class or group with a probability of `sure`
    (0.9 by default), and `sure_probability`.

    With `scheduler`, the address of a Dask scheduler or a `distributed.Client`, the labels are read and held by its
    workers. `reading` takes the options of `read_labels`, for files that are too large to read here first.
    """
    fitted, gold = make_model(model), gold_or_reference(gold, reference)
    if reading:
        _check_reading(reading, labels)
    if scheduler is None:
        table = read_with_taxonomy(labels, taxonomy, reading) if reading else with_taxonomy(labels, taxonomy)
        problem = pose(fitted, with_machines(table, predictions, embeddings), gold, task_prior, worker_groups)
        consensus = Aggregation.of(fitted, problem, random_sample, False, seed, sure).under(reference).fit.consensus
        return with_fields(consensus.table(proba), problem.labels.fields)
    from smallcrowd.cluster.fitting import fit_on_cluster

    machine = predictions is not None or embeddings is not None
    local = {"random_sample": random_sample, "A machine": machine, "keep": (reading or {}).get("keep")}
    local |= {"A taxonomy": taxonomy is not None or sure is not None, "A reference": reference is not None}
    if option := next(filter(local.get, local), None):
        raise InputError(f"{option} needs all labels in one process, so it cannot go with a scheduler.")
    told = (lambda _: None) if reading else None  # As read_labels, which does not warn of its summary.
    sides = gold, task_prior, worker_groups
    fit_on_cluster(fitted, scheduler, labels, *sides, shares=proba, reading=reading, on_read=told)
    return fit_of(fitted).consensus.table(proba)


def _check_reading(reading: Mapping[str, Any], labels: Any) -> None:
    if isinstance(labels, Labels):
        raise InputError("These labels have been read already. Give the options in `reading` to read_labels instead.")
    options = [
        name for name, each in inspect.signature(read_labels).parameters.items() if each.kind == each.KEYWORD_ONLY
    ]
    for name in reading:
        if name not in options:
            raise InputError(f"There is no reading option {name!r}.{suggest(name, options)} Use {', '.join(options)}.")
