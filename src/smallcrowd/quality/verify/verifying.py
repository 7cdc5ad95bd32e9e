"""One round of `verify`."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from filelock import FileLock

from smallcrowd.data import Classes, Floats, Ids, InputError, Ints, Labels, checks, class_list, count, mix, some, warn
from smallcrowd.data.combinations import flag
from smallcrowd.data.ids import PACKED
from smallcrowd.data.side import ClassShares, Embeddings, Predictions
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.io.side.verdicts import read_verdicts
from smallcrowd.models import DEFAULT, Inputs, Ordinal, Sides, lists_sides, make_model
from smallcrowd.models.calibration.folds import FEWEST_GOLD
from smallcrowd.models.estimator import Estimator, fit_model, traits_of
from smallcrowd.models.gold.contradiction import count_pairs, doubt_gold
from smallcrowd.models.machines import alone
from smallcrowd.quality.verify.result import Verification
from smallcrowd.quality.verify.state import DISPUTED, SKIPPED, UNSEEN, Settings, State


@lists_sides
def verify(
    labels: Any = None,
    gold: Any = None,
    *,
    state: str | os.PathLike[str],
    target_accuracy: float | None = None,
    confidence: float | None = None,
    pooled: bool = False,
    corrections: Any = None,
    new_classes: Sequence[Any] | None = None,
    batch: int | None = None,
    tasks: Any = None,
    model: str | Estimator | None = None,
    seed: int | None = None,
    **sides: Unpack[Sides],
) -> Verification:
    """Takes an expert's verdicts, and names the tasks to check next, until `target_accuracy` is certified.

    The first call works out the consensus and makes the file `state`, which keeps it, the settings and the verdicts.

    Args:
        gold: verdicts, as `task,verdict`, with `a;b` or a row for each where a task has several classes. Each is a
            known class, or `?` where the expert cannot tell; an empty one is still to come. Several sheets can be given
            as a list. Where two disagree, the task is asked about again.
        target_accuracy: the share of all final labels that must be right.
        confidence: how sure that must be; 0.9 by default.
        pooled: count every task. Otherwise, where one class has over three quarters of the tasks, only those count that
            are of another class or are given one.
        corrections: verdicts that replace whatever was said before. A file in `gold` can also just be edited.
        new_classes: classes that verdicts may name, although the crowd never did.
        predictions, embeddings: as for `aggregate`. Without labels, the predictions themselves are certified.
        tasks: as for `aggregate`. The certificate does not cover those that have no label or prediction.
        taxonomy: as for `aggregate`. What is certified is still the class, never a group.
        reference, ordinal, off_scale: as for `aggregate`. A reference only helps the model, and is no verdict.
        batch: the most tasks to name at once.
    """
    inputs = Inputs.among(locals() | {"gold": None})
    path, estimator = Path(state), make_model(DEFAULT if model is None else model)
    name = None if model is None else traits_of(estimator).name
    given: dict[str, Any] = {
        "target_accuracy": None if target_accuracy is None else checks.share("target_accuracy", target_accuracy),
        "confidence": None if confidence is None else checks.share("confidence", confidence),
        "seed": None if seed is None else checks.whole("seed", seed, least=0),
        "model": Ordinal.name if inputs.ordinal and name in (None, DEFAULT) else name,
        "pooled": bool(pooled) or None,
    }
    given = {name: value for name, value in given.items() if value is not None}
    batch = None if batch is None else checks.whole("batch", batch)
    if target_accuracy is None and not path.exists():
        raise InputError(f"There is no state file {path}. To start one, give --target-accuracy.")
    labels = no_labels() if labels is None else labels
    if getattr(labels, "may_be_sets", False) and path.exists():  # What the predictions meant was settled at the start.
        labels = replace(labels, may_be_sets=";" in "".join(State.load(path).classes.text))
    table = inputs.read(labels)
    order = np.argsort(table.tasks.values if table.tasks.packed else np.array(table.tasks.text, PACKED), kind="stable")

    with _locked(path):
        kept = State.load(path) if path.exists() else _start(table, order, given, estimator, inputs)
        _check_unchanged(kept, path, given, fingerprint_of(table))
        added = Ids(kept.added).union(class_list(new_classes or ()), loosely=True)
        known = Classes.of(table.classes).union(added, loosely=True)
        if known.multiple:  # The empty set is always known.
            known = known.with_sets([known.nothing])
            known = known.with_sets(filter(known.has_members, kept.classes.text))
        # The first release took any text for a class. Such verdicts are kept, and count once the class is added.
        stray = np.isin(kept.verdict, np.flatnonzero(known.find(kept.classes, loosely=True) < 0))
        now = replace(kept, added=added.text, classes=kept.classes.union(known, loosely=True))
        now = replace(now, verdict=np.where(stray, UNSEEN, kept.verdict))
        now = _with_verdicts(now, _sheets(gold), _sheets(corrections), table, known, order)
        stray &= now.verdict == UNSEEN
        replace(now, verdict=np.where(stray, kept.verdict, now.verdict)).save(path)
    if stray.any():
        texts = some(kept.classes.take(np.unique(kept.verdict[stray])).text)
        warn(f"{path}: the verdicts {texts} do not count. If one is a real class, give it as --new-class NAME.")
    return Verification(table, order, now, batch)


def _sheets(given: Any) -> list[Any]:
    """A list may also be the rows of one sheet."""
    several = isinstance(given, list | tuple) and not any(isinstance(each, dict | list | tuple) for each in given)
    return [*given] if several else [given] * (given is not None)


def _locked(path: Path) -> AbstractContextManager[Any]:
    """Waits for any other run on this state, whose verdicts would otherwise be lost."""
    try:
        path.parent.stat()  # The lock would make a mistyped folder.
        return FileLock(f"{path.resolve()}.lock").acquire()
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror}).") from error


def _start(labels: Labels, order: Ints, given: dict[str, Any], model: Estimator, inputs: Inputs) -> State:
    beside = []
    if len(labels):
        problem = inputs.pose(model, labels)
        consensus = inputs.finish(fit_model(model, problem), problem).consensus
        beside = [_checksum(each.source) for each in (problem.gold, problem.priors) if each.source is not None]
        beside += [mix(labels.tasks.hashes, codes).sum() for codes in problem.feature_codes]
        beside.append(mix(labels.workers.hashes, problem.group).sum())
    else:
        consensus, given["model"] = inputs.as_predicted(labels), alone.NAME
    settings, fingerprint = Settings(**given), fingerprint_of(labels)
    label, classes = consensus.label, consensus.classes
    measures = np.column_stack([consensus.probability, vote_share(labels, label, classes)])
    # A sample flatters the answers or doubts that it has shaped. So all that they rest on sets the draw.
    answers = mix(labels.tasks.hashes, classes.hashes[label]).sum()
    draw = _digest(f"{settings.seed} {settings.model} {fingerprint} {[*map(int, [answers, *beside])]}".encode())
    unseen = np.full(len(order), UNSEEN, dtype=np.int32)
    return State(settings, fingerprint, classes, label[order], measures[order], unseen, draw)


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def vote_share(labels: Labels, label: Ints, classes: Ids) -> Floats:
    """(task,) The share of the votes that `label` has, with half a vote for it and half against."""
    agrees = classes.find(labels.classes, loosely=True)[labels.label] == label[labels.task]
    votes = np.bincount(labels.task, agrees if labels.weight is None else agrees * labels.weight, len(label))
    return (votes + 0.5) / (labels.per_task + 1)


def fingerprint_of(labels: Labels) -> str:
    """The same for any order of the rows."""
    pairs = mix(labels.tasks.hashes[labels.task], labels.workers.hashes[labels.worker])
    rows = mix(pairs, labels.classes.hashes[labels.label])
    total = (rows if labels.weight is None else rows * labels.weight.astype(np.uint64)).sum()
    total = np.sum([total, *map(_checksum, labels.machines)], dtype=np.uint64)
    size = f"{count(int(labels.per_task.sum()), 'label')} of {count(len(labels.tasks), 'task')}"
    return f"{size}{' with a taxonomy' * bool(Classes.of(labels.classes).parents)}, checksum {total:016x}"


def _checksum(machine: Predictions | Embeddings | ClassShares) -> np.uint64:
    if isinstance(machine, Embeddings):
        return np.uint64(mix(machine.tasks.hashes, machine.values.view(np.uint32).sum(axis=1, dtype=np.uint64)).sum())
    own = machine if isinstance(machine, ClassShares) else machine.shares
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
            how = "without --pooled" if name == "pooled" else f"with {flag(name)} {kept}, not {given[name]}"
            raise InputError(
                f"{path} was made {how}. To change that, start again with another state file. The verdicts so far can "
                "be given to it."
            )


def _with_verdicts(
    state: State, sheets: list[Any], corrections: list[Any], labels: Labels, known: Classes, order: Ints
) -> State:
    before, disputed = state.verdict, np.zeros(len(order), dtype=bool)
    for source in sheets:
        state, task, given = _read(source, state, labels, known, order)
        is_file = isinstance(source, str | os.PathLike)
        name = Path(source).resolve() if is_file else _digest(np.array([task, given]).tobytes())
        earlier, state = state.verdict, state.with_sheet(str(name), task, given)
        disputed |= (state.verdict == DISPUTED) & (earlier != DISPUTED)
    # A sheet that comes with two that disagree is a third opinion, and no answer to the dispute.
    verdict = np.where(disputed, DISPUTED, state.verdict)
    for source in corrections:
        state, task, given = _read(source, state, labels, known, order)
        verdict[task] = given
    if (changed := (before >= 0) & (verdict != before) & (verdict != DISPUTED)).any():
        warn(f"These verdicts replace earlier ones, on the tasks {some(labels.tasks.take(order[changed]).text)}.")
    return replace(state, verdict=verdict)


def _read(source: Any, state: State, labels: Labels, known: Classes, order: Ints) -> tuple[State, Ints, Ints]:
    """Tasks and verdicts, coded as in the state, which gains any new sets."""
    task, given, known = read_verdicts(source, labels, known)
    state, single = replace(state, classes=state.classes.union(known, loosely=True)), known.single
    named = known.members_in(given[given >= 0])[1]
    if len(groups := np.intersect1d(np.flatnonzero(single.is_group), named)):
        raise InputError(
            f"A verdict names the group {some(single.take(groups).text)}, and must name a class. "
            "Write ? where the expert cannot tell its members apart."
        )
    if len(task) >= FEWEST_GOLD:
        truth = np.full(len(order), -1)
        truth[task] = given
        doubt_gold([count_pairs(labels, truth)], known)
    return state, np.argsort(order)[task], np.append(state.classes.find(known, loosely=True), SKIPPED)[given]
