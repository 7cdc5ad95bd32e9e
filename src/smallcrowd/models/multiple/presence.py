"""The library's form of `smallcrowd aggregate --multiple`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Floats, Ints
from smallcrowd.data.display import Displayed, Part, TextTable
from smallcrowd.data.errors import InputError, count, some, warn
from smallcrowd.data.frames import Coded, to_frame
from smallcrowd.io.answers import Surveys
from smallcrowd.io.options import Options
from smallcrowd.io.read import describe_aside
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.tasks import fields_in, with_tasks
from smallcrowd.io.surveys import read_gold_lists, read_surveys
from smallcrowd.models.multiple.follow_ups import summarise
from smallcrowd.models.multiple.model import Candidates, Learned, learn

SURE = 0.9


def aggregate_multiple(source: Any, gold: Any = None, *, tasks: Any = None, **reading: Any) -> "Presence":
    """Finds all the classes in each task, where an answer can name several.

    Args:
        source: Files or frames, as `read_labels` takes them.
        gold: All the classes of some tasks: `task,label`, with a row for each class or with `a;b` in the cell.
        tasks: As for `aggregate`.
        reading: The options of `read_labels`.
    """
    own, others = fields_in(tasks, reading.pop("keep", ()), reading.get("encoding"))
    surveys = read_surveys(source, Options.of(keep=others, **reading))
    summary = surveys.labels.summary
    if told := " ".join([describe_aside(summary.set_aside), *summary.notes]).strip():
        warn(told)
    return find_classes(replace(surveys, labels=with_tasks(surveys.labels, tasks, own)), gold)


def find_classes(surveys: Surveys, gold: Any = None) -> "Presence":
    labels, known = attach_gold(surveys.labels, None if gold is None else read_gold_lists(gold, surveys.labels))
    surveys = replace(surveys, labels=labels)
    candidates = Candidates.of(surveys, known)
    return Presence(surveys, candidates, learn(surveys, candidates, known))


class Entries(NamedTuple):
    """One for each class that was named for a task, by task and with the likeliest first."""

    task: Ints
    label: Ints
    probability: Floats
    present: Bools
    """Whether it is more likely than not, or else the likeliest that its task has."""
    of_label: Ints
    """(label,) Its entry."""


@dataclass(frozen=True, eq=False, repr=False)
class Presence(Displayed):
    """The result of `aggregate_multiple`. Users need only `table` and `findings`."""

    surveys: Surveys
    candidates: Candidates
    learned: Learned

    @cached_property
    def entries(self) -> Entries:
        labels, candidates, learned = self.surveys.labels, self.candidates, self.learned
        named, blank = np.flatnonzero(candidates.layout.label < len(labels.classes)), candidates.of_label < 0
        empty = np.union1d(labels.task[blank], np.flatnonzero(learned.empty > 0.5))
        task = np.append(candidates.task[named], empty)
        label = np.append(candidates.layout.label[named], np.full(len(empty), candidates.nothing))
        probability = np.append(learned.probability[named], learned.empty[empty])
        order = np.lexsort((label, -probability.round(9), task))
        entry = np.where(
            blank, len(named) + np.searchsorted(empty, labels.task), np.searchsorted(named, candidates.of_label)
        )
        task, label, probability = task[order], label[order], probability[order]
        present = (probability > 0.5) | (np.diff(task, prepend=-1) > 0)
        return Entries(task, label, probability, present, np.argsort(order)[entry])

    def _display(self) -> Iterator[Part]:
        entries, classes = self.entries, self.surveys.labels.classes
        sizes = np.bincount(entries.label[entries.present])
        found = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        rows = [(classes.text[code], f"{sizes[code]:,}") for code in found]
        yield TextTable("Classes found", ("Class", "Tasks"), rows)
        yield from self.findings()

    def findings(self) -> list[str]:
        entries, n_tasks = self.entries, len(self.surveys.per_task)
        found = entries.present & (entries.label != self.candidates.nothing)
        sizes = np.bincount(entries.task[found], minlength=n_tasks)
        doubtful = np.unique(
            entries.task[np.where(entries.present, entries.probability, 1 - entries.probability) < SURE]
        )
        lone = int((self.surveys.per_task == 1).sum())
        return [
            f"Of {count(n_tasks, 'task')}, {(sizes == 0).sum():,} have no class, {(sizes == 1).sum():,} have one and "
            f"{(sizes > 1).sum():,} have several.",
            f"In {count(len(doubtful), 'task')}, some class is less than {SURE:.0%} sure to be there or not.",
            *[f"{count(lone, 'task')} got only one answer, which nobody checked."] * bool(lone),
        ]

    def table(self, proba: bool = False) -> Any:
        """`task, label, probability, n_labels` for each class present, then follow-up answers and kept fields.

        With `proba`, the classes that were named and are probably absent have rows too.
        """
        surveys, entries = self.surveys, self.entries
        labels, shown = surveys.labels, entries.present | proba
        columns: dict[str, Array | Coded] = {
            "task": Coded(entries.task[shown], labels.tasks),
            "label": Coded(entries.label[shown], labels.classes),
            "probability": entries.probability[shown],
            "n_labels": surveys.per_task[entries.task[shown]],
        }
        row = np.where(shown, np.cumsum(shown) - 1, -1)[entries.of_label]
        for question in surveys.follow_ups:
            more = summarise(question, row, int(shown.sum()))
            if taken := sorted(more.keys() & columns.keys()):
                raise InputError(f"The follow-up question {question.name!r} would give a second column {some(taken)}.")
            columns |= more
        return labels.for_all_tasks(to_frame(columns, labels.backend))
