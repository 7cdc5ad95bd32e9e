"""Gold, priors and features, cut down to the tasks of one partition."""

from dataclasses import dataclass, replace

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.data.side import ClassShares, Feature
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem

_Entries = tuple[Ints, Ints, Floats]
"""Codes of task and class, and the share."""


@dataclass(frozen=True, eq=False)
class Sides:
    """What a partition needs beside its labels, by its own task codes. Workers' groups stay with the loop."""

    classes: Ids
    gold: _Entries | None
    priors: _Entries | None
    features: list[tuple[str, Ints, Ids]]

    def problem(self, labels: Labels) -> Problem:
        labels = labels.with_classes(self.classes) if labels.classes.text != self.classes.text else labels
        labels = replace(labels, classes=self.classes)
        features = tuple(Feature(name, labels.tasks, value, values) for name, value, values in self.features)
        return Problem(labels, _known(self.gold, labels), _known(self.priors, labels), features)


def cut(whole: Problem, places: list[Ints]) -> list[Sides]:
    """`places` has, for each partition, the codes in `whole` of its tasks."""
    gold, priors = (_entries(known.source, whole.labels, places) for known in (whole.gold, whole.priors))
    features = [(each.name, each.codes_for(whole.labels.tasks), each.values) for each in whole.features]
    return [
        Sides(whole.labels.classes, gold[i], priors[i], [(name, code[place], ids) for name, code, ids in features])
        for i, place in enumerate(places)
    ]


def _entries(source: ClassShares | None, labels: Labels, places: list[Ints]) -> list[_Entries | None]:
    if source is None:
        return [None] * len(places)
    # The last place of each stands for the tasks that have no labels.
    part, own = np.full(len(labels.tasks) + 1, -1, np.int32), np.zeros(len(labels.tasks) + 1, np.int32)
    for number, place in enumerate(places):
        part[place], own[place] = number, np.arange(len(place))
    task = labels.tasks.find(source.tasks)[source.task]
    label = labels.classes.find(source.classes, loosely=True)[source.label]
    order = np.argsort(part[task], kind="stable")
    _, *pieces = np.split(order, np.searchsorted(part[task][order], np.arange(len(places))))
    return [(own[task[rows]], label[rows], source.share[rows]) if len(rows) else None for rows in pieces]


def _known(entries: _Entries | None, labels: Labels) -> Known:
    if entries is None:
        return Known.of(None, labels)
    tasks, task = np.unique(entries[0], return_inverse=True)
    return Known.of(ClassShares(task.astype(np.int32), *entries[1:], labels.tasks.take(tasks), labels.classes), labels)
