"""All that a collection knows, as the library takes it, and the consensus that follows."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from smallcrowd.data import Bools, Classes, Ids, Ints, Labels
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.data.side import ClassShares, Embeddings
from smallcrowd.io.side.predictions import with_machines
from smallcrowd.models import DEFAULT, Consensus, Fit, Inputs, Ordinal, Problem, make_model
from smallcrowd.models.machines.alone import as_predicted
from smallcrowd.quality.aggregation import fit_quietly
from smallcrowd.web.api.models import Source
from smallcrowd.web.collecting.models import Collection
from smallcrowd.web.consensus import Label, Project
from smallcrowd.web.consensus.store import load_embeddings


def classes_of(project: Project) -> Classes:
    """Read after any rows that name them, since a label can add a set."""
    project.refresh_from_db(fields=["classes"])
    return Classes(project.classes, project.scale, multiple=project.multiple)


def labels_of(project: Project, ids: Ints) -> Labels:
    """For the tasks with these rising row ids, in that order, whether or not they have labels."""
    keys = dict(project.tasks.values_list("pk", "key"))
    counted = Label.objects.filter(task__project=project, counted=True).order_by("pk")
    rows = counted.values_list("task", "worker", "label")
    workers: dict[str, int] = {}
    coded = [(task, workers.setdefault(worker, len(workers)), label) for task, worker, label in rows.iterator()]
    task, worker, label = np.array(coded, dtype=np.int64).reshape(-1, 3).T
    kept, tasks = np.isin(task, ids), Ids([keys[each] for each in ids.tolist()])
    codes = np.searchsorted(ids, task[kept]), worker[kept], label[kept]
    return Labels(*codes, tasks, Ids(list(workers)), classes_of(project), declared=True)


@dataclass(frozen=True, eq=False)
class Learned:
    """Arrays are by task, for all that can be shown."""

    ids: Ints
    judged: Bools
    labels: Labels
    consensus: Consensus | None
    """None while nothing is known. It and the labels may go on to tasks that only a file of predictions has."""
    known: Bools
    """Whether a person or a trusted machine has an opinion of it. Otherwise its consensus is a mere guess."""
    fitted: tuple[Fit, Problem] | None = None


def learn(collection: Collection) -> Learned:
    project = collection.project
    rows = list(project.tasks.filter(paused=False).order_by("pk").values_list("pk", "gold", "verdict_status"))
    ids, judged = np.array([row[0] for row in rows], dtype=np.int64), np.array([row[2] != "" for row in rows], bool)
    verdict = np.array([-1 if row[1] is None else row[1] for row in rows], dtype=np.int64)
    with collecting_warnings():  # Whatever is amiss with the files was said when they were taken in.
        labels = _with_predictions(collection, labels_of(project, ids))
        if not len(labels):
            predicted = as_predicted(labels) if labels.machines else None
            known = np.zeros(len(ids), bool) if predicted is None else predicted.shares[: len(ids), :-1].any(axis=1)
            return Learned(ids, judged, labels, predicted, np.asarray(known))
        gold = ClassShares.certain(labels.tasks, verdict, labels.classes) if (verdict >= 0).any() else None
        model = Ordinal() if project.scale else make_model(DEFAULT)
        problem = Inputs(gold).pose_unchecked(model, _with_embeddings(labels, ids))
        fit = fit_quietly(model, problem)
    known = (labels.per_task > 0) | (fit.machines.priors.present if fit.machines else False)
    return Learned(ids, judged, problem.labels, fit.consensus, known[: len(ids)] | (verdict >= 0), (fit, problem))


def _with_predictions(collection: Collection, labels: Labels) -> Labels:
    """Those from files, and then those that came through the API."""
    labels, machines = replace(labels, renamed=Source.objects.get(pk=collection.pk).renames), labels.machines
    for stored in collection.predictions.order_by("pk"):
        with TemporaryDirectory() as folder:
            (path := Path(folder, stored.name)).write_bytes(stored.content)
            labels = with_machines(labels, path, columns=stored.columns)
        machines += labels.machines
    if posted := dict(collection.project.tasks.exclude(prediction="").values_list("key", "prediction")):
        labels = with_machines(labels, {key: json.loads(text) for key, text in posted.items()})
        machines += labels.machines
    return replace(labels, machines=machines)


def _with_embeddings(labels: Labels, ids: Ints) -> Labels:
    if not (found := load_embeddings(ids.tolist())):
        return labels
    values, tasks = np.stack(list(found.values())), labels.tasks.take(np.searchsorted(ids, list(found)))
    embeddings = Embeddings("embeddings", tasks, tuple(map(str, range(values.shape[1]))), values)
    return replace(labels, machines=(*labels.machines, embeddings))
