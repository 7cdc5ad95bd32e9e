"""Machines' predictions in any shape, matched to the labels' tasks and classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from smallcrowd.data import NOTHING_HERE, Classes, Feature, Ids, InputError, Labels, class_list, count, fold, warn
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import ClassShares, Embeddings, Groups, Predictions
from smallcrowd.io.cleaning.classes import in_natural_order, rename_classes
from smallcrowd.io.columns import Column
from smallcrowd.io.fields import one_per_task
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.class_names import Below, groups_of
from smallcrowd.io.side.detectors import as_rows
from smallcrowd.io.side.embeddings import read_embeddings
from smallcrowd.io.side.prediction_tables import has_parts, read_shares, task_ids
from smallcrowd.io.side.tables import open_side_table
from smallcrowd.io.side.task_ids import match_files, near_misses, no_match
from smallcrowd.io.sources.arrays import side_frame
from smallcrowd.io.surveys import by_member


def no_labels(classes: Sequence[Any] | None = None, multiple: bool | None = None, **reading: Any) -> Labels:
    """A table for tasks that only machines have seen. `reading` takes fields of `Labels`."""
    none, listed = np.zeros(0, dtype=np.int32), class_list(classes or [])
    listed = listed.as_sets(NOTHING_HERE) if multiple else listed
    reading["may_be_sets"] = multiple is None
    return Labels(none, none, none, Ids([]), Ids([]), listed, declared=bool(classes), **reading)


def read_fields(source: Any, wanted: Sequence[str], labels: Labels, task: str | None) -> tuple[Feature, ...]:
    """`--keep`, from a table of predictions. The predictions' own reading gives the warnings."""
    with open_side_table(source, "predictions", labels.encoding) as opened:
        table, below = as_rows(opened, lambda _: False)
        ids, _ = task_ids(table, labels, task if below is None else None)
        opened.notes.clear()
        return tuple(one_per_task(name, ids, table.column(table.named(name, "--keep"))) for name in wanted)


def with_machines(
    source: Any,
    predictions: Any = None,
    embeddings: Any = None,
    known: Sequence[Groups] | None = None,
    columns: tuple[str | None, str | None] = (None, None),
) -> Labels:
    """The labels with what machines say, and with the tasks that only machines know.

    `predictions` is one source, or a list with one for each machine. A rule gives the groups that it has `known`.
    The labels' `source` may be None. `columns` are those that the user named for the predictions' tasks and classes.
    """
    sources = [] if predictions is None else predictions if isinstance(predictions, list | tuple) else [predictions]
    labels = no_labels() if source is None else as_labels(source)
    if not sources and embeddings is None:
        if not len(labels.tasks) and labels.listed is None:
            raise InputError("There are no labels to work with. Name their files, or give --predictions.")
        return labels
    read = [_read(each, labels, *columns) for each in sources]
    in_parts = any(below is not None or ";" in "".join(shares.classes.text) for _, shares, below in read)
    if labels.may_be_sets and in_parts and known is None and ";" not in "".join(labels.classes.text):
        as_sets = replace(labels, classes=Classes.of(labels.classes).as_sets(NOTHING_HERE))
        with collecting_warnings():  # They were given by the first reading.
            again = [_read(each, as_sets, *columns) for each in sources]
        if any(_names_several(shares) for _, shares, _ in again):
            warn("The predictions see several classes in some tasks, so a task is right only if its whole set is.")
            labels, read = as_sets, again
    named = [text for _, shares, _ in read for text in shares.classes.text]
    if not len(classes := Classes.of(labels.classes)) and not labels.multiple:
        for _, shares, _ in read:
            labels = replace(labels, classes=labels.classes.union(shares.classes, loosely=True))
    elif labels.multiple and not len(labels):  # The predictions are the answers, so their sets need codes.
        if not len(classes):
            classes = class_list(classes.with_sets(named).single.text[:-1]).as_sets(NOTHING_HERE)
        labels = replace(labels, classes=classes.with_sets(filter(classes.has_members, named)))
    machines: list[Predictions | Embeddings] = []
    tasks = labels.tasks.union(labels.unlabelled)
    for place, (name, shares, below) in enumerate(read):
        own, tasks = _as_tasks(name, shares.tasks, tasks, labels)
        groups = groups_of(name, shares, below, labels, known[place] if known and place < len(known) else None)
        machines.append(Predictions(name, replace(shares, tasks=own), groups))
    if embeddings is not None:
        features = read_embeddings(side_frame(embeddings, "embeddings", labels.tasks), labels.encoding)
        own, tasks = _as_tasks(features.name, features.tasks, tasks, labels)
        machines.append(replace(features, tasks=own))
    if len(labels.unlabelled):
        seen = np.any([each.tasks.find(tasks) >= 0 for each in machines], axis=0)
        tasks = tasks.take(seen | (np.arange(len(tasks)) < len(labels.tasks)))
    return replace(labels, tasks=tasks, machines=tuple(machines))


def _names_several(shares: ClassShares) -> bool:
    """Whether several classes together are more likely than not for some task."""
    return any(len(members_of_set(name)) > 1 for name in shares.classes.take(shares.label[shares.share > 0.5]).text)


def _read(source: Any, labels: Labels, task: str | None, named: str | None) -> tuple[str, ClassShares, Below | None]:
    wanted = {fold(text) for text in [*labels.classes.text, *labels.renamed]}
    source = side_frame(source, "predictions", labels.tasks, labels.classes)
    with open_side_table(source, "predictions", labels.encoding) as opened:
        table, below = as_rows(opened, lambda name: fold(name) in wanted, labels.multiple)
        task, named = (task, named) if below is None else (None, None)
        shares = read_shares(table, *task_ids(table, labels, task), wanted, named, labels.multiple)
        if n_without := len(shares.tasks) - len(np.unique(shares.task)):
            opened.note(f"There is no prediction for {count(n_without, 'task')}: the model failed, or gave no class.")
    rename = partial(rename_classes, renamed=labels.renamed, ignored=labels.ignored)
    label = in_natural_order(by_member(Column(shares.label, shares.classes), rename, Classes.of(labels.classes)))
    if not label.filled.any():
        raise table.error("every prediction has a class that --ignore-label names.")
    kept = label.filled
    shares = replace(shares, task=shares.task[kept], label=label.codes[kept], share=shares.share[kept])
    return table.name, replace(shares, classes=label.ids), {} if has_parts(table) else below


def _as_tasks(name: str, given: Ids, tasks: Ids, labels: Labels) -> tuple[Ids, Ids]:
    """The machine's ids as the tasks have them, and the tasks with any that are new."""
    codes = match_files(given, tasks, name)
    new, n_labelled = given.take(codes < 0), len(labels.tasks)
    matched = int(np.count_nonzero((codes >= 0) & (codes < n_labelled)))
    unmatched = labels.tasks.take(np.setdiff1d(np.arange(n_labelled), codes))
    if len(labels) and not matched:
        raise no_match(name, given, labels.tasks, "--task and --prediction-task choose the id columns")
    if not len(labels) and labels.listed is not None and (codes < 0).all():
        raise no_match(name, given, tasks, "Make it from the same folder or table as --tasks")
    if near := near_misses(new, unmatched, "task"):
        warn(f"{name}: {near}")
    elif matched < n_labelled / 2:
        warn(f"{name} matches only {matched:,} of the {count(n_labelled, 'task')} with labels.")
    elif not len(labels) and np.count_nonzero(codes >= 0) < len(tasks) / 2:
        warn(f"{name} matches only {np.count_nonzero(codes >= 0):,} of the {count(len(tasks), 'task')} so far.")
    codes[codes < 0] = len(tasks) + np.arange(len(new))
    tasks = tasks.union(new) if len(tasks) else new
    return tasks.take(codes), tasks
