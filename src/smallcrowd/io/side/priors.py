"""What is known beforehand: task priors, as probabilities or as features, and groups of workers or of tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Feature, Ids, InputError, Labels, count, fold, some, warn
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.side import ClassShares, TaskPrior
from smallcrowd.io import compound, names
from smallcrowd.io.columns import Column
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.tables import feature_of, find_column, open_side_table, split_ids, value_column
from smallcrowd.io.sources.arrays import side_frame
from smallcrowd.io.table import Table

_MOST_CATEGORIES = 30
"""A numeric feature with more values than this, most of them rare, is a measurement."""


def read_task_prior(
    source: Any, classes: Ids, renamed: Mapping[str, Any] | None = None, encoding: str | None = None
) -> TaskPrior:
    """Probabilities, coded by `classes`, if the columns are classes or `p_<class>`; otherwise a feature per column."""
    if isinstance(source, ClassShares):
        return _with_classes(probabilities.renamed(source, renamed or {}), classes, "the task prior")
    if isinstance(source, tuple) and source and all(isinstance(part, Feature) for part in source):
        return source
    with open_side_table(source, "task prior", encoding) as table:
        task, columns = split_ids(table, names.TASK, "task")
        if not columns:
            raise table.error(
                "a task prior needs a probability per class, or features such as season, beside the task."
            )
        known = {fold(text) for text in [*classes.text, *(renamed or {})]}
        soft = probabilities.class_columns(table, columns, classes.text)
        named = {place for place in columns if fold(table.header[place]) in known}
        if named and not soft:
            soft = {table.header[at]: at for at in columns if at in named or probabilities.is_numeric(columns[at])}
        n_classes = int(np.count_nonzero(~Classes.of(classes).is_group))
        label, share = find_column(table, columns, names.LABEL), find_column(table, columns, names.SHARE)
        if soft:
            prior = probabilities.from_matrix(table, task, columns, soft)
            beside = {label, share, table.find("nlabels"), table.find("tied")}  # As `aggregate` writes them.
            if unused := [table.header[place] for place in columns if place not in {*soft.values(), *beside}]:
                table.note(f"A prior is either probabilities or features, so these are not used: {some(unused)}.")
        elif (
            label is not None
            and share is not None
            and (task.counts().max(initial=0) > 1 or probabilities.holds_shares(columns[share]))
        ):
            weights = probabilities.numbers(table, columns, share)
            entries = task, probabilities.tidy_classes(table, columns[label]), weights
            prior = probabilities.from_entries(table, *entries, partial=bool(task.counts().min() < n_classes))
        else:
            return tuple(_task_feature(table, task, columns, place, classes) for place in columns)
        if not len(prior):
            raise table.error("it holds no probabilities.")
        prior = _with_classes(probabilities.renamed(prior, renamed or {}), classes, table.name, listed=not soft)
        return prior if soft else probabilities.as_stated(prior, *entries, n_classes)


def _with_classes(prior: ClassShares, classes: Ids, name: str, listed: bool = False) -> ClassShares:
    """A prior that is `listed`, with a row per task and class, need not name every class."""
    if prior.classes is classes:
        return prior
    codes = classes.find(prior.classes, loosely=True)
    if (codes < 0).any():
        unknown = (
            f"{name}: there are probabilities for {some(prior.classes.take(codes < 0).text)}, which no label names."
        )
        if np.count_nonzero(codes >= 0) <= MANY_CLASSES:
            raise InputError(
                f"{unknown} The classes are {some(classes.text, 30)}. "
                "Correct the names, or list every class with --classes."
            )
        # A classifier of thousands of species knows more of them than the crowd has named so far.
        if np.mean(codes[prior.label] < 0) > 0.5:
            warn(f"{unknown} They count as further classes. If they are other spellings, use --rename.")
    if len(classes) > MANY_CLASSES:
        return prior
    if not listed and (absent := np.setdiff1d(np.flatnonzero(~Classes.of(classes).is_group), codes)).size:
        raise InputError(f"{name}: it has no column for {some(classes.take(absent).text)}. Add one, even of zeros.")
    return probabilities.sum_shares(Column(prior.task, prior.tasks), Column(codes[prior.label], classes), prior.share)


def _task_feature(table: Table, task: Column, columns: dict[int, Column], place: int, classes: Ids) -> Feature:
    column, name = columns[place], table.header[place]
    if probabilities.is_numeric(column):
        values = np.extract(np.isfinite(values := probabilities.values_of(column)), values)
        fractions = (values != np.round(values)).any()
        if probabilities.holds_shares(column):
            raise table.error(
                f"the column {name!r} looks like probabilities, but names no class. Give a column for each of "
                f"{some(classes.text, 30)}, named after it."
            )
        rare = len(values) > column.filled.sum() / 3
        if (fractions and (rare or len(values) > _MOST_CATEGORIES)) or (rare and len(values) > _MOST_CATEGORIES):
            raise table.error(
                f"the column {name!r} looks like a measurement, with {count(len(values), 'different number')}. "
                "Features are categories: group the numbers into a few bands, or delete the column."
            )
    feature = feature_of(table, task, column, name, "task")
    if len(feature.values) > max(_MOST_CATEGORIES, 0.9 * len(feature.owners)):
        table.note(f"Nearly every task has its own {name!r}, so little can be learned from it.")
    return feature


def read_worker_groups(source: Any, encoding: str | None = None) -> Feature:
    """From a file or frame of `worker,group`, or a dict or pandas Series from worker to group."""
    if isinstance(source, Feature):
        return source
    with open_side_table(source, "worker groups", encoding) as table:
        worker, columns = split_ids(table, names.WORKER + names.ROW_ID, "worker", headless=True)
        group = value_column(table, columns, names.GROUP, "worker groups need the columns worker and group")
        return feature_of(table, worker, columns[group], "group", "worker")


def read_task_groups(source: Any, labels: Labels) -> tuple[Feature, ...]:
    """From a table of `task` and columns such as site or month, or a dict or pandas Series from task to group."""
    with open_side_table(side_frame(source, "task groups", labels.tasks), "task groups", labels.encoding) as opened:
        table = compound.keyed(opened, labels.headings.get("task"))
        task, columns = split_ids(table, names.TASK, "task")
        if not columns:
            raise table.error("it needs a column such as site or month beside the task.")
        return tuple(feature_of(table, task, column, table.header[place], "task") for place, column in columns.items())
