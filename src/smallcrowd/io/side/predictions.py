"""Machines' predictions in any shape, matched to the labels' tasks and classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.classes import class_list
from smallcrowd.data.errors import InputError, count, some, warn
from smallcrowd.data.ids import Ids, fold
from smallcrowd.data.labels import Labels
from smallcrowd.data.predictions import Embeddings, Groups, Predictions
from smallcrowd.data.side import ClassShares, Feature
from smallcrowd.io import names
from smallcrowd.io.cleaning.classes import in_natural_order, rename_classes
from smallcrowd.io.columns import Column
from smallcrowd.io.fields import one_per_task
from smallcrowd.io.read import as_labels
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.class_names import Below, groups_of
from smallcrowd.io.side.detectors import as_rows
from smallcrowd.io.side.embeddings import read_embeddings
from smallcrowd.io.side.file_names import match_files
from smallcrowd.io.side.matching import near_misses
from smallcrowd.io.side.tables import find_column, open_side_table, split_ids
from smallcrowd.io.side.tasks import with_tasks
from smallcrowd.io.sources.arrays import side_frame
from smallcrowd.io.table import Table

_TASK = ("task", "filepath", *names.TASK)
_LABEL = ("label", "prediction", "predicted", "pred", "predictedlabel", "predictedclass", *names.LABEL)
_SHARE = (*names.SHARE, "confidence", "conf", "score", "predictionscore")


def no_labels(classes: Sequence[Any] | None = None, **reading: Any) -> Labels:
    """A table for tasks that only machines have seen. `reading` takes fields of `Labels`."""
    none, listed = np.zeros(0, dtype=np.int32), class_list(classes or [])
    return Labels(none, none, none, Ids([]), Ids([]), listed, declared=bool(classes), **reading)


def read_fields(source: Any, wanted: Sequence[str], encoding: str | None) -> tuple[Feature, ...]:
    """`--keep`, from a table of predictions."""
    with open_side_table(source, "predictions", encoding) as opened:
        table, _ = as_rows(opened, lambda _: False)
        task, _ = split_ids(table, _TASK, "task", headless=True)
        return tuple(one_per_task(name, task, table.column(table.named(name, "--keep"))) for name in wanted)


def with_machines(
    source: Any,
    predictions: Any = None,
    embeddings: Any = None,
    known: Sequence[Groups] | None = None,
    listed: Any = None,
) -> Labels:
    """The labels with what machines say, and with the tasks that only machines know.

    `predictions` is one source, or a list with one for each machine. A rule gives the groups that it has `known`.
    The labels' `source` may be None.
    """
    sources = [] if predictions is None else predictions if isinstance(predictions, list | tuple) else [predictions]
    labels = with_tasks(no_labels() if source is None else as_labels(source), listed)
    if not sources and embeddings is None:
        if not len(labels.tasks) and labels.listed is None:
            raise InputError("There are no labels to work with. Name their files, or give --predictions.")
        return labels
    read = [_read(side_frame(each, "predictions", labels.tasks, labels.classes), labels) for each in sources]
    if not len(labels.classes):
        for _, shares, _ in read:
            labels = replace(labels, classes=labels.classes.union(shares.classes, loosely=True))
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


def _read(source: Any, labels: Labels) -> tuple[str, ClassShares, Below | None]:
    wanted = {fold(text) for text in [*labels.classes.text, *labels.renamed]}
    with open_side_table(source, "predictions", labels.encoding) as opened:
        table, below = as_rows(opened, lambda name: fold(name) in wanted)
        task, columns = split_ids(table, _TASK, "task", headless=True)
        choices = _choices(table, columns, wanted)
        row = np.tile(np.arange(len(task)), len(choices))
        label, share = Column.stack([label for label, _ in choices]), np.concatenate([share for _, share in choices])
        said = np.flatnonzero(label.filled & (share > 0))
        if not len(said):
            raise table.error("it holds no predictions.")
        shares = _gathered(table, task, row[said], label.take(said), share[said])
        if n_without := len(shares.tasks) - len(np.unique(shares.task)):
            opened.note(f"There is no prediction for {count(n_without, 'task')}: the model failed, or gave no class.")
    label = in_natural_order(rename_classes(Column(shares.label, shares.classes), labels.renamed, labels.ignored))
    if not label.filled.any():
        raise table.error("every prediction has a class that --ignore-label names.")
    kept = label.filled
    shares = replace(shares, task=shares.task[kept], label=label.codes[kept], share=shares.share[kept])
    return table.name, replace(shares, classes=label.ids), below


def _choices(table: Table, columns: dict[int, Column], wanted: set[str]) -> list[tuple[Column, Floats]]:
    """A class and its probability for each row: once, or once for each rank, or once for each class."""

    def numbers(place: int) -> Floats:
        return probabilities.numbers(table, columns[place], table.header[place])

    share = find_column(table, columns, _SHARE)
    label = find_column(table, set(columns) - {share}, _LABEL)
    numeric = {table.header[at]: at for at in columns if probabilities.is_numeric(columns[at]) and at != share}
    by_class = probabilities.class_columns(table, columns, wanted)
    if not by_class and (label is None or len(wanted & set(map(fold, numeric))) > 1):
        by_class = {name: place for name, place in numeric.items() if place != label}
    if len(by_class) > 1:
        return [(Column.constant(name, len(columns[place])), numbers(place)) for name, place in by_class.items()]
    if label is None and len(others := set(columns) - {share}) == 1 and not by_class:
        (label,) = others
    if label is None:
        raise table.error(
            "predictions need the columns task and label, with probability if there is one, or else a column of "
            f"probabilities for each class. {table.listing()}"
        )
    first = probabilities.tidy_classes(table, columns[label])
    if share is None:
        if unused := [name for name, place in numeric.items() if place != label]:
            table.note(f"These columns are not used: {some(unused)}. Name a confidence 'probability'.")
        return [(first, np.ones(len(first)))]
    if (lacking := first.filled & np.isnan(numbers(share))).any():
        raise table.error("the probability is missing. Fill it in, or delete the row.", int(lacking.argmax()))
    choices = [(first, numbers(share))]
    while True:
        named, scored = (table.find(f"{table.keys[place]}{len(choices) + 1}") for place in (label, share))
        if named is None or scored is None:
            return choices
        choices.append((probabilities.tidy_classes(table, columns[named]), numbers(scored)))


def _gathered(table: Table, task: Column, row: Ints, label: Column, share: Floats) -> ClassShares:
    """Totals short of 1 stay so. Percentages and counts are scaled down. A task in no `row` is kept, without shares."""
    probabilities.check_ids(table, task, row, "task")
    owner, label = task.compact().take(row), label.compact()
    _, first, inverse = np.unique(
        owner.codes.astype(np.int64) * len(label.ids) + label.codes, return_index=True, return_inverse=True
    )
    if (differs := share != share[first[inverse]]).any():
        rows = int(row[first[inverse]][differs][0]), int(row[differs][0])
        raise probabilities.conflict(table, task, *rows, "another probability for that class")
    code, share = owner.codes[first], share[first]
    total: Floats = np.bincount(code, share).astype(float)
    if share.max() > 1.01 and (np.bincount(code).max() == 1 or 50 < total.max() <= 102):
        if total[code].min() <= 1.02 or not 10 < share.max() <= 100:
            raise table.error(
                f"the probabilities run from {share.min():g} to {share.max():g}. Give all of them from 0 to 1, or all "
                "as percentages. Divide a rating by the top of its scale."
            )
        share, total = share / 100, total / 100
    if n_over := np.count_nonzero(total > 1.02):
        table.note(f"The probabilities of {count(int(n_over), 'task')} sum to more than 1, and were scaled down.")
    return ClassShares(code, label.codes[first], share / np.maximum(total, 1)[code], owner.ids, label.ids)


def _as_tasks(name: str, given: Ids, tasks: Ids, labels: Labels) -> tuple[Ids, Ids]:
    """The machine's ids as the tasks have them, and the tasks with any that are new."""
    codes = match_files(given, tasks, name)
    new, n_labelled = given.take(codes < 0), len(labels.tasks)
    matched = int(np.count_nonzero((codes >= 0) & (codes < n_labelled)))
    unmatched = labels.tasks.take(np.setdiff1d(np.arange(n_labelled), codes))
    near = near_misses(new, unmatched, "task") if len(unmatched) else ""
    if len(labels) and not matched:
        raise InputError(
            f"{name} matches no task. Its ids look like {some(given.head(3))}, and the labels' like "
            f"{some(labels.tasks.head(3))}. --task chooses the labels' id column. {near}".strip()
        )
    if near:
        warn(f"{name}: {near}")
    elif matched < n_labelled / 2:
        warn(f"{name} matches only {matched:,} of the {count(n_labelled, 'task')} with labels.")
    elif not len(labels) and np.count_nonzero(codes >= 0) < len(tasks) / 2:
        warn(
            f"{name} matches only {np.count_nonzero(codes >= 0):,} of the {count(len(tasks), 'task')} so far."
        )
    codes[codes < 0] = len(tasks) + np.arange(len(new))
    tasks = tasks.union(new) if len(tasks) else new
    return tasks.take(codes), tasks
