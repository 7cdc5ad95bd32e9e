"""What an organiser takes away. A task's `source` is as in `verify`'s result."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from smallcrowd.data import Ids, Tasks, count
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.data.sets import members_of_set
from smallcrowd.models.multiple.table import consensus_table
from smallcrowd.quality.verify.result import Verification
from smallcrowd.web.api.exports import table_of
from smallcrowd.web.collecting.checking import frozen_answers, state_of
from smallcrowd.web.collecting.gathering import labels_of, learn
from smallcrowd.web.collecting.models import Collection
from smallcrowd.web.consensus import Project, changing

_COLUMNS = {"task": str, "label": str, "probability": float, "source": str, "n_labels": int, "certified": bool}


def final_labels(collection: Collection) -> pl.DataFrame:
    """Read under the lock, so that `certified` is true of these very rows."""
    with changing(collection.project) as change:
        project, frozen, rows = change.project, frozen_answers(change.project), []
        stored = sorted(project.tasks.values_list("key", "pk", "label", "probability", "n_labels", "gold", "priority"))
        covered = set(state_of(project)[0].tolist()) if project.finished else None
    for key, task, label, probability, n_labels, gold, priority in stored:
        if gold is not None:
            label, probability, source = gold, 1.0, "expert"
        elif label is None or (covered is not None and task not in covered):
            label, source = None, "unlabelled"
        else:
            source = "check" if priority is not None and frozen and frozen.begun else "consensus"
        name = None if label is None else project.class_at(label)
        for each in members_of_set(name) if name and project.multiple else [name]:
            rows.append((key, each, name and probability, source, n_labels, project.finished and label is not None))
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def soft_labels(collection: Collection) -> pl.DataFrame:
    """The model's belief from all that is known now, verdicts included."""
    learned = learn(collection)
    if learned.consensus is None or not learned.known.any():
        return pl.DataFrame(schema={"task": str})
    table: pl.DataFrame = consensus_table(learned.labels, learned.consensus, proba=True)
    known = learned.labels.tasks.take(np.flatnonzero(learned.known)).text
    return table.filter(pl.col("task").is_in(known)).sort("task", maintain_order=True)


TABLES: dict[str, Callable[[Collection], pl.DataFrame]] = {
    "labels": final_labels,
    "soft-labels": soft_labels,
    "raw-labels": lambda collection: table_of(collection.project, "labels"),
    "verdicts": lambda collection: table_of(collection.project, "gold"),
}


def _verification(project: Project) -> tuple[Verification, int]:
    """And how many tasks experts judged beside the frozen ones."""
    with changing(project):
        ids, state = state_of(project)
        rows = list(project.tasks.values_list("pk", "key", "gold"))
    frozen = set(ids.tolist())
    lacking = Ids([key for pk, key, gold in rows if pk not in frozen and gold is None])
    labels = replace(labels_of(project, ids), listed=Tasks("", lacking, None, []))
    return Verification(labels, np.arange(len(ids)), state, None), len(rows) - len(ids) - len(lacking)


def findings(project: Project) -> list[str]:
    verification, n_beside = _verification(project)
    return verification.findings() + [_beside(n_beside)] * bool(n_beside)


def _beside(n_tasks: int) -> str:
    return f"Experts also judged all of {count(n_tasks, 'further task')}, so the same holds with those counted."


def certificate(collection: Collection) -> bytes:
    from smallcrowd.report.writing import write_report

    verification, n_beside = _verification(collection.project)
    about = {"collection": collection.project.slug} | ({"later tasks": _beside(n_beside)} if n_beside else {})
    with TemporaryDirectory() as folder, collecting_warnings():
        simulated = any(Path(collection.folder, up, "SIMULATED.txt").exists() for up in (".", ".."))
        write_report(verification, path := Path(folder, "certificate.html"), settings=about, simulated=simulated)
        return path.read_bytes()
