"""The library's form of `smallcrowd next`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.errors import InputError
from smallcrowd.data.frames import to_frame
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels
from smallcrowd.data.predictions import Embeddings
from smallcrowd.data.tasks import with_fields
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.known import Known
from smallcrowd.models.estimator import Estimator, fit_model
from smallcrowd.models.evidence.scorer import STRANGER, entropy
from smallcrowd.models.inputs import Inputs
from smallcrowd.models.machines.regression import FEWEST_TAUGHT, Ridge
from smallcrowd.models.machines.teaching import Features, by_gain
from smallcrowd.models.registry import DEFAULT, make_model

_LEAST_BITS = 1e-6
"""Where the model has no doubt, as when all labels so far name one class, tasks with fewer labels still come first."""


def next_tasks(
    labels: Any = None,
    gold: Any = None,
    *,
    budget: int,
    classes: Sequence[Any] | None = None,
    tasks: Any = None,
    reference: Any = None,
    model: str | Estimator = DEFAULT,
    task_prior: Any = None,
    worker_groups: Any = None,
    predictions: Any = None,
    embeddings: Any = None,
    taxonomy: Any = None,
    ordinal: bool = False,
    off_scale: Any = (),
    seed: int = 0,
) -> Any:
    """`task, gain` for the `budget` tasks that one more label would help most, best first. It needs no labels.

    `gain` is in bits: what a typical worker's label would tell about its own task, as in `decide`, and through a
    machine about similar ones. Each row counts on those above it being labelled, so any first few are a varied batch.
    Tasks with gold are left out. `seed` settles ties. The other arguments are as for `aggregate`.
    """
    inputs, estimator = Inputs.among(locals()), make_model(model, classes=classes)
    budget, seed = checks.whole("The budget", budget), checks.whole("The seed", seed, least=0)
    table = no_labels(None if classes is None else list(classes)) if labels is None else as_labels(labels)
    if not len(table) and all(each is None for each in (table.listed, tasks, predictions, embeddings)):
        raise InputError("There are no tasks to choose from. Give labels, or --tasks, --embeddings or --predictions.")
    table = inputs.read(table)
    table = replace(table, tasks=table.tasks.union(table.unlabelled))
    bits, features, known = _assess(estimator, inputs, table)
    free = np.flatnonzero(known.row < 0)
    bits, lots = (bits + _LEAST_BITS / (1 + table.per_task))[free], mix(table.tasks.hashes[free], seed)
    order, gain = by_gain(bits, lots, features and partial(_among, features, free), budget)
    return with_fields(to_frame({"task": table.tasks.values[free[order]], "gain": gain}, table.backend), table.fields)


def _assess(model: Estimator, inputs: Inputs, table: Labels) -> tuple[Floats, Features | None, Known]:
    """(task,) The bits that a label tells about it. Then what makes tasks alike, and the gold."""
    embedded = next((each for each in table.machines if isinstance(each, Embeddings)), None)
    taught, heard, ridge, consensus = np.flatnonzero(table.per_task), table, None, None
    # Too few labels for a classifier still leave the embeddings to say which tasks are alike.
    if embedded and np.count_nonzero(embedded.tasks.find(table.tasks)[taught] >= 0) < FEWEST_TAUGHT:
        heard, ridge = (
            replace(table, machines=table.machines[:-1]),
            Ridge.of(embedded, table.tasks, taught, np.zeros(0)),
        )
    if len(table):
        problem = inputs.pose(model, table)
        fit = fit_model(model, problem := replace(problem, labels=replace(problem.labels, machines=heard.machines)))
        if fit.machines:
            problem, ridge = fit.machines.priors.stated_in(problem), ridge or fit.machines.ridge
        consensus, known = fit.predict(problem.with_gold(np.zeros(len(table.tasks), dtype=bool))), problem.gold
        bits = fit.scorer.gains(STRANGER, consensus.shares, consensus.slots)
    else:
        # Nothing is known of the workers yet, so a label is taken to be right.
        bits = np.full(len(table.tasks), np.log2(max(len(table.classes), 2)))
        known = Known.of(*attach_gold(table, inputs.gold)[::-1])
        if heard.machines:
            consensus = inputs.as_predicted(heard)
            bits = np.where(consensus.shares[:, :-1].any(axis=1), entropy(consensus.shares), bits)
    by_class = _by_class(consensus, table.label) if consensus and heard.machines else None
    return bits, ridge.features if ridge else by_class, known


def _among(features: Features, tasks: Ints, places: Ints) -> Floats:
    return features(tasks[places])


def _by_class(consensus: Consensus, given: Ints) -> Features:
    """Without embeddings, tasks are alike if their likely classes are. A class with many labels has little to teach."""
    n_labels = np.bincount(given, minlength=len(consensus.classes))
    return lambda tasks: np.sqrt(consensus.take(tasks).matrix() / (1 + n_labels)).astype(np.float32)
