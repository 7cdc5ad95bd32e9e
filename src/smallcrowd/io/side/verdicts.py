"""An expert's sheet of verdicts, which may be half filled."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Ints, Labels, count, fold, some, suggest, warn
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import ClassShares
from smallcrowd.io import compound, names
from smallcrowd.io.columns import Column
from smallcrowd.io.side import matching, probabilities
from smallcrowd.io.side.matching import CANNOT_TELL
from smallcrowd.io.side.tables import find_column, open_side_table, split_ids, value_column
from smallcrowd.io.side.task_ids import near_misses
from smallcrowd.io.values import drop_missing_words, note_missing_words


def read_verdicts(source: Any, labels: Labels, known: Classes) -> tuple[Ints, Ints, Classes]:
    """The codes of the tasks that have a verdict, and of its class among those that are `known`, which gain any
    new sets of them.

    The class is -1 where the expert cannot tell, or names one that is ignored.
    """
    tasks, verdict = filled_rows(source, known.text, labels.headings, labels.encoding, known)
    where = f"{source}: " if isinstance(source, str | os.PathLike) else ""
    if not len(tasks):
        warn(f"{where}no verdict is filled in. They belong in the column verdict; check too that the sheet was saved.")
    task = labels.tasks.find(tasks)
    if (absent := task < 0).any():
        lost = f"{count(int(absent.sum()), 'verdict')} cannot be used, for tasks without labels"
        lost += f": {some(tasks.take(absent).head(6))}. {near_misses(tasks, labels.tasks, 'task')}"
        if absent.all():
            raise InputError(lost.strip())
        warn(lost.strip())
    task, verdict = task[~absent], verdict.take(~absent).compact()
    unclear = {CANNOT_TELL} - set(labels.classes.text) | labels.ignored
    held = [set(map(fold, members_of_set(text) if known.multiple else [text])) for text in verdict.ids.text]
    named = np.flatnonzero([not (each <= unclear or CANNOT_TELL in each & unclear) for each in held])
    code = np.full(len(verdict.ids), -1, dtype=np.int32)
    # One task stands for each class, since matching the ids of them all again is slow.
    examples = ClassShares.certain(labels.tasks.take(task[verdict.first_rows()[named]]), named, verdict.ids)
    matched = matching.in_the_labels_words(examples, labels)
    if known.multiple:
        known = known.with_sets(filter(known.has_members, matched.classes.text))
    code[named] = known.find(matched.classes, loosely=True)[matched.label]
    if len(unknown := named[code[named] < 0]):
        texts, tasks = verdict.ids.take(unknown).text, labels.tasks.take(task[np.isin(verdict.codes, unknown)])
        if known.multiple:
            texts = [each for text in texts for each in members_of_set(text) if not known.has_members(each)]
        classes, how = known.take(~known.is_set).text, " Put ; between several." * known.multiple
        raise InputError(
            f"{where}no class is called {some(texts)} (see the tasks {some(tasks.text)})."
            f"{suggest(texts[0], classes)} Nothing was taken in. Write {CANNOT_TELL} where the expert cannot tell, "
            f"or one of {some(classes, 30)}.{how} To add a class that the crowd never named, give --new-class NAME."
        )
    return task, code[verdict.codes], known


def filled_rows(
    source: Any,
    classes: Collection[str] = (),
    headings: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sets: Classes | None = None,
) -> tuple[Ids, Column]:
    """The tasks that have a verdict, and that verdict."""
    if isinstance(source, ClassShares):
        source = dict(zip(source.tasks.take(source.task).text, source.classes.take(source.label).text, strict=True))
    with open_side_table(source, "verdicts", encoding) as opened:
        table = compound.keyed(opened, (headings or {}).get("task"))
        task, columns = split_ids(table, names.TASK, "task", headless=True)
        place = find_column(table, columns, ("verdict", *names.GOLD))
        if place is None and (find_column(table, columns, names.SHARE) is not None or table.prefixed("p_")):
            raise table.error("these are a model's labels, not an expert's. Put verdicts in a column named verdict.")
        if place is None:
            place = value_column(table, columns, names.LABEL, "verdicts need the columns task and verdict")
        verdict = drop_missing_words(table, columns[place], set(map(fold, classes)))
        verdict = note_missing_words(table, verdict, f"Write {CANNOT_TELL} where the expert cannot tell.")
        if not verdict.filled.any():
            return Ids([]), verdict.take(np.arange(0))
        if sets is not None and sets.multiple:
            task, verdict = probabilities.as_sets(table, task, verdict, sets)
        return probabilities.one_each(table, task, probabilities.tidy_classes(table, verdict), "task", "verdict")
