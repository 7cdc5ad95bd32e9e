"""Can a machine replace one worker? The alternative annotator test of Calderon, Reichart and Dror (2025)."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import scipy
from scipy.sparse import csr_array, eye_array

from smallcrowd.data import Classes, Ids, Ints, Labels, count_votes, mix
from smallcrowd.data.side import Predictions
from smallcrowd.data.votes import Sparse
from smallcrowd.models.machines.opinions import Opinions, blocks
from smallcrowd.quality.wording import paragraphs

FEWEST_TASKS, FALSE_DISCOVERIES = 30, 0.05
COLUMNS = ("replaces", "n_compared", "winning_rate", "advantage")


def with_machines_as_workers(labels: Labels) -> tuple[Labels, list[Ints]]:
    """They come last, and their first choices are their labels. Also each one's choices (task,), with -1 for none."""
    choices, own = [], np.flatnonzero(~Classes.of(labels.classes).is_group)
    for machine in (each for each in labels.machines if isinstance(each, Predictions)):
        opinions, name = Opinions.of(machine, labels.tasks, labels.classes, machine.groups), PurePath(machine.name).name
        choices.append(choice := np.full(len(labels.tasks), -1))
        tasks = np.flatnonzero(opinions.present)
        for block in blocks(len(tasks), len(labels.classes)):
            # Like a worker it must name one class, so a lot settles a tie, as among the members of a group.
            shares = opinions.shares(tasks[block])[:, own]
            lots = mix(labels.tasks.hashes[tasks[block], None], labels.classes.hashes[own])
            choice[tasks[block]] = own[(lots * (shares == shares.max(axis=1, keepdims=True))).argmax(axis=1)]
        while labels.workers.code_of(name) >= 0:
            name += "'"
        more = {"task": tasks, "worker": np.full(len(tasks), len(labels.workers)), "label": choice[tasks]}
        more |= {} if labels.weight is None else {"weight": np.ones_like(tasks)}
        rows: dict[str, Any] = {column: np.append(getattr(labels, column), each) for column, each in more.items()}
        labels = replace(labels, workers=labels.workers.union(Ids([name])), time=None, **rows)
    return labels, choices


def alt_test(labels: Labels, choice: Ints, margin: float) -> tuple[str, int, float, float]:
    """The `COLUMNS`. Each worker is left out in turn, and the others' labels judge between worker and machine."""
    # One label from each worker, or those who repeat themselves would be their own judges.
    labels = replace(labels, weight=None).take(np.argsort(labels.fingerprints()))
    labels = labels.take(np.unique(labels.task * np.int64(len(labels.workers)) + labels.worker, return_index=True)[1])
    labels = labels.take(((labels.per_task > 1) & (choice >= 0))[labels.task])
    if len(n := labels.per_worker[tested := labels.per_worker >= FEWEST_TASKS]) < 2:
        return "too few labels", len(n), np.nan, np.nan
    support = count_votes(labels) @ (likeness := _likeness(Classes.of(labels.classes)))

    given, outvoted = labels.label, 2 * support[labels.task, labels.label] < labels.per_task[labels.task]
    alike, mistakes = (
        np.bincount(labels.worker, each, len(tested))[tested] for each in (given == choice[labels.task], outvoted)
    )
    if not Classes.of(labels.classes).scale and ((alike == n) & (mistakes >= 0.1 * n)).any():
        return "copy", len(n), np.nan, np.nan

    def contest(answer: Ints) -> tuple[float, float]:
        own, rival = (support[labels.task, each] - likeness[labels.label, each] for each in (labels.label, answer))
        lead = np.sign(np.round(own - rival, 9))
        ahead, behind = (np.bincount(labels.worker, lead == side, len(tested))[tested] / n for side in (1, -1))
        error = np.sqrt(np.maximum(ahead + behind - (ahead - behind) ** 2, 1e-24) / (n - 1))
        p_values = scipy.stats.t.cdf((ahead - behind - margin) / error, n - 1)
        p_values = scipy.stats.false_discovery_control(p_values, method="by")
        return float(np.mean(p_values <= FALSE_DISCOVERIES)), float(np.mean(1 - ahead))

    rate, advantage = contest(choice[labels.task])
    # Where one class dominates, or the workers guess, the margin lets a machine pass that never looked at a task.
    is_easy = contest(np.full(len(labels), np.bincount(labels.label).argmax()))[0] >= 0.5
    return "no" if rate < 0.5 else "undecided" if is_easy else "yes", len(n), rate, advantage


def _likeness(classes: Classes) -> Sparse:
    """(label, answer) How far a label bears out an answer. A group bears out its members, and not the other way."""
    if not classes.scale:
        return csr_array(1.0 * classes.holds) if classes.parents else eye_array(len(classes), format="csr")
    squares = np.subtract.outer(classes.places(), classes.places()) ** 2
    return csr_array(-np.nan_to_num(squares, nan=np.nanmax(squares)) * (1 - np.eye(len(classes))))


def on_replacing(table: Any) -> list[str]:
    """A sentence for each machine among the columns of `rate_workers`."""
    rows = zip(*(table[name] for name in ("worker", *COLUMNS)), strict=True) if "replaces" in table else ()
    return paragraphs("replacing.txt", machines=rows, fewest_tasks=FEWEST_TASKS)
