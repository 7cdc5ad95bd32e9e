"""One round of `verify`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError, count, some, warn
from smallcrowd.data.ids import PACKED, Ids, mix
from smallcrowd.data.labels import Labels
from smallcrowd.data.predictions import Embeddings, Predictions
from smallcrowd.io.side.predictions import with_machines
from smallcrowd.io.side.taxonomy import with_taxonomy
from smallcrowd.io.side.verdicts import read_verdicts
from smallcrowd.models.estimator import Estimator, fit_model, pose, traits_of
from smallcrowd.models.gold.contradiction import count_pairs, doubt_gold
from smallcrowd.models.gold.folds import FEWEST_GOLD
from smallcrowd.models.machines import alone
from smallcrowd.models.registry import DEFAULT, make_model
from smallcrowd.quality.verify.result import Verification
from smallcrowd.quality.verify.state import UNSEEN, Settings, State


def verify(
    labels: Any = None,
    gold: Any = None,
    *,
    state: str | os.PathLike[str],
    target_accuracy: float | None = None,
    confidence: float | None = None,
    batch: int | None = None,
    model: str | Estimator | None = None,
    task_prior: Any = None,
    worker_groups: Any = None,
    predictions: Any = None,
    embeddings: Any = None,
    taxonomy: Any = None,
    seed: int | None = None,
) -> Verification:
    """Takes an expert's verdicts, and names the tasks to check next, until `target_accuracy` is certified.

    The first call works out the consensus and makes the file `state`, which keeps it, the settings and the verdicts.

    Args:
        gold: verdicts, as `task,verdict`. An empty one is still to come, and `?` means that the expert cannot tell.
            Several files can be given as a list, the latest last.
        target_accuracy: the share of all final labels that must be right.
        confidence: how sure that must be; 0.9 by default.
        predictions, embeddings: as for `aggregate`. Without labels, the predictions themselves are certified.
        taxonomy: as for `aggregate`. What is certified is still the class, never a group.
        batch: the most tasks to name at once.
    """
    path, estimator = Path(state), make_model(DEFAULT if model is None else model)
    given: dict[str, Any] = {
        "target_accuracy": None if target_accuracy is None else checks.share("target_accuracy", target_accuracy),
        "confidence": None if confidence is None else checks.share("confidence", confidence),
        "seed": None if seed is None else checks.whole("seed", seed, least=0),
        "model": None if model is None else traits_of(estimator).name,
    }
    given = {name: value for name, value in given.items() if value is not None}
    batch = None if batch is None else checks.whole("batch", batch)
    if target_accuracy is None and not path.exists():
        raise InputError(f"There is no state file {path}. To start one, give --target-accuracy.")
    table = with_machines(with_taxonomy(labels, taxonomy), predictions, embeddings)
    order = np.argsort(table.tasks.values if table.tasks.packed else np.array(table.tasks.text, PACKED), kind="stable")

    if path.exists():
        kept = State.load(path)
        _check_unchanged(kept, path, given, _fingerprint(table))
    else:
        if len(table):
            consensus = fit_model(estimator, pose(estimator, table, None, task_prior, worker_groups)).consensus
        else:
            consensus, given["model"] = alone.as_predicted(table), alone.NAME
        settings = Settings(**given)
        label, classes = consensus.label, consensus.classes
        measures = np.column_stack([consensus.probability, _vote_share(table, label, classes)])
        unseen = np.full(len(order), UNSEEN, dtype=np.int32)
        kept = State(settings, _fingerprint(table), classes, label[order], measures[order], unseen)
    several = isinstance(gold, list | tuple) and all(isinstance(each, str | os.PathLike) for each in gold)
    for source in gold if several else [gold] * (gold is not None):
        kept = _with_verdicts(kept, source, table, order)
    audit = kept.audit()
    kept.save(path)
    return Verification(table, order, kept, audit, batch)


def _vote_share(labels: Labels, label: Ints, classes: Ids) -> Floats:
    """(task,) The share of the votes that `label` has, with half a vote for it and half against."""
    agrees = classes.find(labels.classes, loosely=True)[labels.label] == label[labels.task]
    votes = np.bincount(labels.task, agrees if labels.weight is None else agrees * labels.weight, len(label))
    return (votes + 0.5) / (labels.per_task + 1)


def _fingerprint(labels: Labels) -> str:
    """The same for any order of the rows."""
    rows = mix(
        mix(labels.tasks.hashes[labels.task], labels.workers.hashes[labels.worker]), labels.classes.hashes[labels.label]
    )
    total = (rows if labels.weight is None else rows * labels.weight.astype(np.uint64)).sum()
    total = np.sum([total, *map(_checksum, labels.machines)], dtype=np.uint64)
    size = f"{count(int(labels.per_task.sum()), 'label')} of {count(len(labels.tasks), 'task')}"
    return f"{size}{' with a taxonomy' * bool(Classes.of(labels.classes).parents)}, checksum {total:016x}"


def _checksum(machine: Predictions | Embeddings) -> np.uint64:
    if isinstance(machine, Embeddings):
        return np.uint64(mix(machine.tasks.hashes, machine.values.view(np.uint32).sum(axis=1, dtype=np.uint64)).sum())
    own = machine.shares
    named = mix(own.tasks.hashes[own.task], own.classes.hashes[own.label])
    return np.uint64(mix(named, np.rint(own.share * 1e6).astype(np.uint64)).sum())


def _check_unchanged(state: State, path: Path, given: dict[str, Any], fingerprint: str) -> None:
    if fingerprint != state.fingerprint:
        raise InputError(
            f"The labels or predictions have changed since {path} was made: then {state.fingerprint}; now "
            f"{fingerprint}. Give the same files and reading options as then, or start again with another "
            "state file."
        )
    for name, kept in asdict(state.settings).items():
        if given.get(name, kept) != kept:
            raise InputError(
                f"{path} was made with --{name.replace('_', '-')} {kept}, not {given[name]}. To change that, start "
                "again with another state file. The verdicts so far can be given to it."
            )


def _with_verdicts(state: State, source: Any, labels: Labels, order: Ints) -> State:
    task, given = read_verdicts(source, labels)
    tree, named = Classes.of(labels.classes), given.compact().ids
    if len(groups := np.flatnonzero(tree.is_group & (named.find(tree, loosely=True) >= 0))):
        raise InputError(
            f"A verdict names the group {some(tree.take(groups).text)}, and must name a class. "
            "Write ? where the expert cannot tell its members apart."
        )
    if len(task) >= FEWEST_GOLD:
        classes, truth = labels.classes.union(given.ids, loosely=True), np.full(len(order), -1)
        truth[task] = given.spread(classes.find(given.ids, loosely=True), -1)
        doubt_gold([count_pairs(labels, truth)], classes)
    updated = state.with_verdicts(np.argsort(order)[task], given)
    if (changed := (state.verdict >= 0) & (updated.verdict != state.verdict)).any():
        warn(f"These verdicts replace earlier ones, on the tasks {some(labels.tasks.take(order[changed]).text)}.")
    return updated
