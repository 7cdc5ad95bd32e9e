"""Gold, read as forgivingly as labels are."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Labels, as_text, count, fold, some, warn
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import ClassShares
from smallcrowd.io import compound, names
from smallcrowd.io.cleaning.classes import in_natural_order, merge_spellings
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import appen
from smallcrowd.io.guessing.columns import class_grid
from smallcrowd.io.rows import Request
from smallcrowd.io.side import matching, probabilities
from smallcrowd.io.side.tables import find_column, open_side_table, split_ids
from smallcrowd.io.sources.arrays import side_frame
from smallcrowd.io.sources.encoding import check_encoding
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import answers, drop_missing_words, note_missing_words, tidy_ids


def read_gold(source: Any, *, encoding: str | None = None) -> ClassShares:
    """Reads the known classes of some tasks.

    The source is a file or frame of `task,label`; or of probabilities, as `task,p_<class>...`, a column per class, or
    `task,label,probability` with a row per class; or a dict or pandas Series from task to class.
    In a NumPy array, row 0 is task 0.
    """
    return _read_gold(side_frame(source, "gold", None, Ids([])), (), {}, encoding and check_encoding(encoding), None)


def _read_gold(
    source: Any, classes: Collection[str], headings: Mapping[str, str], encoding: str | None, sets: Classes | None
) -> ClassShares:
    if isinstance(source, ClassShares):
        return source
    with open_side_table(source, "gold", encoding) as opened:
        if appen.matches(opened, Request()):
            return _test_questions(opened, headings)
        table = compound.keyed(opened, headings.get("task"))
        task_name, label_name = (_as_named(table, headings.get(role)) for role in ("task", "label"))
        task, columns = split_ids(table, task_name + names.TASK, "task", headless=True)
        columns = _only_accepted(table, columns)
        soft = probabilities.class_columns(table, columns, classes)
        known = set(map(fold, classes))
        label = find_column(table, columns, names.GOLD + label_name + names.LABEL)
        if not soft and len(columns) > 1 and _are_classes(table, columns, known):
            label = None
        elif label is None and len(columns) == 1:
            label = next(iter(columns))
        if not soft and label is None:
            if not columns or not all(map(probabilities.is_numeric, columns.values())):
                raise table.error(
                    f"gold needs the columns task and label, or task and a column per class. It has {table.listing()}."
                )
            soft = {table.header[place]: place for place in columns}
        if sets is not None:
            if soft or label is None:
                raise table.error("for tasks with several classes, gold needs the columns task and label.")
            gold = _from_lists(table, task, columns, label, known, sets)
        elif soft or label is None:
            gold = probabilities.from_matrix(table, task, columns, soft)
        else:
            _refuse_flag(table, columns, label)
            gold = _from_label_column(table, task, columns, label, known)
        if not len(gold):
            raise table.error("it holds no gold. Give rows of task,label.")
        return replace(gold, from_consensus=_is_consensus(table))


def _test_questions(table: Table, headings: Mapping[str, str]) -> ClassShares:
    """An Appen report's gold, which may be none. Its column `_golden` is no class."""
    rows = appen.read(table, Request(task=headings.get("task"), label=headings.get("label")))
    label = Column.blank(len(rows.task)) if rows.gold is None else rows.gold
    if not label.filled.any():
        table.note("It gives no test question's answer, so it holds no gold.")
    return _certain(table, tidy_ids(table, rows.task, "task"), probabilities.tidy_classes(table, label))


def _certain(table: Table, task: Column, label: Column) -> ClassShares:
    tasks, label = probabilities.one_each(table, task, label, "task", "class")
    label = in_natural_order(label)
    return ClassShares.certain(tasks, label.codes, label.ids)


def _refuse_flag(table: Table, columns: dict[int, Column], place: int) -> None:
    """In a file of labels, a yes or no named `gold` may only mark the control tasks."""
    given = find_column(table, columns, names.LABEL)
    if given is None or given == place or table.find(*names.WORKER) is None:
        return
    grid = class_grid([columns[place], columns[given]])
    grid = grid[(grid >= 0).all(axis=1)]
    is_flag = set(map(fold, columns[place].ids.text)) <= {"true", "false", "0", "1", "yes", "no"}
    if is_flag and len(grid) >= 4 and np.mean(grid[:, 0] == grid[:, 1]) <= 0.5:
        raise table.error(
            f"{table.header[place]!r} agrees with {table.header[given]!r} in no more than half of the rows, so it may "
            "mark the control tasks and not hold their class. If it does hold it, give only the task and that column."
        )


def _as_named(table: Table, wanted: str | None) -> tuple[str, ...]:
    """The key of the column that has the name given for the labels. A column's number says nothing of other files."""
    name = None if wanted is None or wanted.isdecimal() else match(wanted, table.header)
    return () if name is None else (names.key(name),)


def _only_accepted(table: Table, columns: dict[int, Column]) -> dict[int, Column]:
    """Of the output of `decide`. The label of a task that is still open, or left for an expert, is only a guess."""
    status = find_column(table, columns, ("status",))
    if status is None or not _is_consensus(table):
        return columns
    unsettled = columns[status].among("ask", "expert")
    if not unsettled.any():
        return columns
    if unsettled.all():
        raise table.error("none of these decisions is accepted, so it holds no gold. Give rows of task,label.")
    table.note(f"Left out {count(int(unsettled.sum()), 'decision')} with the status 'ask' or 'expert'.")
    return {place: column.mark(unsettled, Aside.EMPTY) for place, column in columns.items()}


def _is_consensus(table: Table) -> bool:
    """By the columns that `aggregate`, `decide` and `verify` write. An added `truth` column is real gold."""
    ours = table.has("label", "probability") and table.find("nlabels", "tied", "status", "source") is not None
    return ours and (table.find(*names.GOLD) is None or bool(table.prefixed("p_")))


def _are_classes(table: Table, columns: dict[int, Column], known: Collection[str]) -> bool:
    """A class can have a name, such as `true` or `correct`, that would otherwise mark the column of labels."""
    if not all(map(probabilities.is_numeric, columns.values())):
        return False
    if all(fold(table.header[place]) in known for place in columns):
        return True
    if find_column(table, columns, ("label",)) is not None:
        return False
    totals = sum(column.spread(probabilities.values_of(column), 1) for column in columns.values())
    return bool(np.mean(np.abs(totals - 1) < 0.02) > 0.9)


def _from_label_column(
    table: Table, task: Column, columns: dict[int, Column], place: int, known: Collection[str]
) -> ClassShares:
    label = drop_missing_words(table, columns[place], known)
    label = note_missing_words(table, label, "It is kept as a class if the labels have that class.")
    label = probabilities.tidy_classes(table, answers(table, label))
    if (several := label.codes < Aside.EMPTY).any():
        raise table.error(
            "this is not one class. Give several as rows of task,label,probability, or give --multiple.",
            int(np.argmax(several)),
        )
    share = find_column(table, columns, names.SHARE)
    # With one row per task, the probability is that of a consensus, and the rest of it belongs to no named class.
    if share is not None and task.counts().max(initial=0) > 1:
        return probabilities.from_entries(table, task, label, probabilities.numbers(table, columns, share))
    if share is not None and table.keys[place] not in names.GOLD:
        _note_doubt(table, columns[share].take(label.filled), table.header[share])
    return _certain(table, task, label)


def _from_lists(
    table: Table, task: Column, columns: dict[int, Column], place: int, known: Collection[str], sets: Classes
) -> ClassShares:
    """All of a task's classes. Of a consensus, those count that are likelier than not."""
    cells = drop_missing_words(table, columns[place], known)
    if (share := find_column(table, columns, ("probability",))) is not None:
        cells = cells.mark(probabilities.numbers(table, columns, share) < 0.5, Aside.EMPTY)
    return _certain(table, *probabilities.as_sets(table, task, cells, sets))


def _note_doubt(table: Table, share: Column, name: str) -> None:
    values = share.spread(probabilities.values_of(share), np.nan)
    doubtful = values[values < (100 if np.nanmax(values, initial=0) > 1 and name.lower() != "weight" else 1)]
    if len(doubtful):
        table.note(
            f"Each task's one label counts as certain gold, although {name!r} is lower for "
            f"{count(len(doubtful), 'task')}, down to {doubtful.min():.3g}. To keep the doubt, give a probability for "
            "every class, as `aggregate --proba` does."
        )


def attach_gold(labels: Labels, gold: Any = None) -> tuple[Labels, ClassShares | None]:
    """Gold for these labels' tasks, coded by the returned labels' classes, to which gold may have added some.

    Gold that came with the labels fills in for tasks that `gold` lacks. What this function returned before is only
    cut down to the tasks present, so that folds of it can be passed back.
    """
    if isinstance(gold, ClassShares) and gold.classes is labels.classes:
        return labels, matching.on_tasks(gold, labels)
    found = None if labels.gold is None else matching.on_tasks(labels.gold, labels)
    whole, sets = None, Classes.of(labels.classes)
    if gold is not None:
        gold = side_frame(gold, "gold", labels.tasks, labels.classes)
        names = [*labels.classes.text, *labels.renamed, *labels.ignored]
        whole = _read_gold(gold, names, labels.headings, labels.encoding, sets if sets.multiple else None)
    if whole is not None and len(whole):
        given = matching.check_tasks(matching.in_the_labels_words(whole, labels), labels)
        matching.check_classes(given, labels)
        found = given if found is None else matching.overlay(given, found)
    if found is None:
        return labels, None
    label, _ = merge_spellings(Column(found.label, found.classes))
    label = in_natural_order(label)
    if labels.classes.values.dtype.kind in "iu":
        label = label.map(lambda value: int(value) if re.fullmatch(r"-?(0|[1-9]\d{0,17})", as_text(value)) else value)
    classes = sets.with_sets(label.ids.text) if sets.multiple else labels.classes.union(label.ids, loosely=True)
    new = classes.text[len(labels.classes) :]
    if sets.multiple:
        labels, new = replace(labels, classes=classes), [text for text in new if len(members_of_set(text)) == 1]
    if new:
        if labels.declared:
            raise InputError(
                f"Gold names {some(new)}, not among the declared classes ({some(labels.classes.text, 30)}). "
                "Add them to --classes, or map them with --rename OLD=NEW."
            )
        warn(
            f"Gold names {count(len(new), 'class', 'classes')} that no worker gave: {some(new)}. "
            "If misspelt, use --rename OLD=NEW."
        )
        sorted_before = (np.diff(labels.classes.natural_order()) > 0).all()
        labels = labels.with_classes(classes.take(classes.natural_order()) if sorted_before else classes)
    label = label.recode(labels.classes.find(label.ids, loosely=True), labels.classes)
    return labels, probabilities.relabelled(found, label)
