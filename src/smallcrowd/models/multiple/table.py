"""Result tables. Where tasks have sets, they have a row for each class of a task."""

from typing import Any

import numpy as np

from smallcrowd.data import Array, Classes, Ids, InputError, Ints, Labels, some
from smallcrowd.data.frames import Coded, Columns, to_frame
from smallcrowd.data.sets import members_of_set
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.multiple.follow_ups import summarise


def row_per_class(columns: Columns) -> dict[str, Array | Coded]:
    """With a row for each class of the set in `label`, which is `Coded`."""
    label = columns["label"]
    assert isinstance(label, Coded)
    if not (classes := Classes.of(label.ids)).multiple:
        return dict(columns)
    row, member = classes.members_in(label.codes)
    split = {
        name: Coded(own.codes[row], own.ids) if isinstance(own, Coded) else own[row] for name, own in columns.items()
    }
    return split | {"label": Coded(member, as_given(classes))}


def as_given(classes: Classes) -> Ids:
    """The plain classes, as the user spells them."""
    if not classes.multiple:
        return classes
    return Ids([members_of_set(each)[0] if isinstance(each, str) else each for each in classes.single.tolist()[:-1]])


def result_table(labels: Labels, columns: Columns, **cells: Any) -> Any:
    """With follow-up answers, and as `for_all_tasks` gives it. `task` and `label` are `Coded`."""
    columns = row_per_class(columns)
    task, label = columns["task"], columns["label"]
    if (said := labels.mentions) is not None and isinstance(task, Coded) and isinstance(label, Coded):
        width = len(label.ids) + 1
        keys = task.codes.astype(np.int64) * width + label.codes
        own = label.ids.find(said.classes, loosely=True) % width
        wanted = task.ids.find(said.tasks).astype(np.int64)[said.task] * width + own[said.label]
        order = np.argsort(keys)
        row = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        for question in said.follow_ups:
            more = summarise(question, np.where(keys[row] == wanted, row, -1), len(keys))
            if taken := sorted(more.keys() & columns.keys()):
                raise InputError(f"The follow-up question {question.name!r} would give a second column {some(taken)}.")
            columns |= more
    return labels.for_all_tasks(to_frame(columns, labels.backend), **cells)


def entries(labels: Labels, consensus: Consensus, named: bool = False) -> tuple[Ints, Ints, Array]:
    """The task, single class and probability for each class of the likeliest sets, and with `named`, for each that an
    answer named. A task's likeliest come first."""
    classes = Classes.of(consensus.classes)
    task, label = classes.members_in(consensus.label)
    if named:
        answer, given = Classes.of(labels.classes).members_in(labels.label)
        fine = ~classes.single.is_group[given]
        task, label = np.unique([np.append(task, labels.task[answer[fine]]), np.append(label, given[fine])], axis=1)
    probability = consensus.presence()[task, label].clip(0, 1).astype(float)
    order = np.lexsort((label, -probability.round(9), task))
    return task[order], label[order], probability[order]


def consensus_table(labels: Labels, consensus: Consensus, proba: bool) -> Any:
    """As `aggregate` gives it. For sets, `probability` is that the class is there."""
    if not labels.multiple:
        return labels.for_all_tasks(consensus.table(proba))
    classes, (task, label, probability) = Classes.of(consensus.classes), entries(labels, consensus, proba)
    columns: dict[str, Array | Coded] = {"task": Coded(task, labels.tasks), "label": Coded(label, as_given(classes))}
    columns |= {"probability": probability, "n_labels": consensus.n_labels[task]}
    if proba:
        (row, member), width = classes.members_in(consensus.label), len(classes.single)
        columns["present"] = np.isin(task * np.int64(width) + label, row * np.int64(width) + member)
    if classes.parents:
        single = classes.single
        name, member = classes.members_in(np.arange(len(classes)))
        within = np.zeros((len(classes) + 1, len(single)), dtype=bool)
        np.logical_or.at(within, name, single.holds.T[member])
        sure, chance = np.full(len(task), -1), np.full(len(task), np.nan)
        for above in np.argsort(single.holds.sum(axis=0), kind="stable"):  # The most specific name comes last.
            rows = np.flatnonzero(single.holds[above, label])
            there = (consensus.shares[task[rows]] * within[consensus.slots[task[rows]], above]).sum(axis=1)
            there = np.maximum(there, probability[rows])
            enough = there >= consensus.sure
            sure[rows[enough]], chance[rows[enough]] = above, there[enough]
        names = np.array([*as_given(classes).tolist(), None], dtype=object)
        columns |= {"sure_label": names[sure], "sure_probability": chance}
    return result_table(labels, columns)
