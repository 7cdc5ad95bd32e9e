"""The library's form of `smallcrowd next`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import Bools, Floats, InputError, Labels, checks, mix, with_fields
from smallcrowd.data.errors import overlap_not_needed
from smallcrowd.data.frames import to_frame
from smallcrowd.data.side import Embeddings
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.models import DEFAULT, STRANGER, Fit, Inputs, Known, Problem, Sides, lists_sides, make_model
from smallcrowd.models.estimator import Estimator, fit_model
from smallcrowd.models.evidence.scorer import entropy
from smallcrowd.models.machines.regression import Ridge
from smallcrowd.models.machines.teaching import Features, by_class, by_gain
from smallcrowd.stopping.fitting.heldout import plain_scorer


@lists_sides
def next_tasks(
    labels: Any = None,
    gold: Any = None,
    *,
    budget: int,
    classes: Sequence[Any] | None = None,
    tasks: Any = None,
    model: str | Estimator = DEFAULT,
    seed: int = 0,
    **sides: Unpack[Sides],
) -> Any:
    """`task, gain` for the `budget` tasks that one more label would help most, best first. It needs no labels.

    `gain` is in bits: what a typical worker's label would tell about its own task, as in `decide`, and through a
    machine about similar ones. Each row counts on those above it being labelled, so any first few are a varied batch.
    Tasks with gold are left out. `seed` settles ties. The other arguments are as for `aggregate`.
    """
    inputs, estimator = Inputs.among(locals()), make_model(model, classes=classes)
    budget, seed = checks.whole("The budget", budget), checks.whole("The seed", seed, least=0)
    with overlap_not_needed():
        table = no_labels(None if classes is None else list(classes)) if labels is None else as_labels(labels)
    if not len(table) and all(each is None for each in (table.listed, tasks, inputs.predictions, inputs.embeddings)):
        raise InputError("There are no tasks to choose from. Give labels, or --tasks, --embeddings or --predictions.")
    table = inputs.read(table)
    table = replace(table, tasks=table.tasks.union(table.unlabelled))
    problem = inputs.pose(estimator, table) if len(table) else None
    bits, features = (
        _before_labels(inputs, table) if problem is None else label_gains(fit_model(estimator, problem), problem)
    )
    known = Known.of(*attach_gold(table, gold)[::-1]) if problem is None else problem.gold
    # Where the model has no doubt, as when all labels so far name one class, tasks with fewer labels still come first.
    bits, lots = bits + 1e-6 / (1 + table.per_task), mix(table.tasks.hashes, seed)
    order, gain = by_gain(np.flatnonzero(known.row < 0), bits, lots, features, budget)
    return with_fields(to_frame({"task": table.tasks.values[order], "gain": gain}, table.backend), table.fields)


def label_gains(fit: Fit, problem: Problem) -> tuple[Floats, Features | None]:
    """(task,) The bits that a label tells about it, and what makes tasks alike."""
    consensus, ridge = fit.consensus, fit.machines.ridge if fit.machines else None
    features = ridge.features if ridge else by_class(consensus, problem.labels) if fit.machines else None
    bits = plain_scorer(fit, by_margin=False).gains(STRANGER, consensus.shares, consensus.slots)
    lone = lone_labels(fit, problem)
    return np.where(lone, bits[lone].sum() / max(lone.sum(), 1), bits), features


def lone_labels(fit: Fit, problem: Problem) -> Bools:
    """(task,) The default model learns nothing from a lone label without a prior. If what such a label says decided
    whether it is checked, the checked tasks would be no fair sample, and some classes would seem to get all mistakes.
    """
    lone = (problem.labels.per_task == 1) & (problem.priors.row < 0) & (problem.gold.row < 0)
    return np.asarray(lone & (~fit.machines.priors.present if fit.machines else True))


def _before_labels(inputs: Inputs, table: Labels) -> tuple[Floats, Features | None]:
    """Nothing is known of the workers yet, so a label is taken to be right."""
    bits, features = np.full(len(table.tasks), np.log2(max(len(table.classes), 2))), None
    if predicting := tuple(each for each in table.machines if not isinstance(each, Embeddings)):
        shares = (consensus := inputs.as_predicted(replace(table, machines=predicting))).shares
        bits, features = np.where(shares[:, :-1].any(axis=1), entropy(shares), bits), by_class(consensus, table)
    if table.machines and isinstance(last := table.machines[-1], Embeddings):
        features = Ridge(last, table.tasks, table.task, np.zeros(0)).features
    return bits, features
