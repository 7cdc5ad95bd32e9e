"""`read_labels`: from whatever holds labels to the clean, coded table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Unpack

import numpy as np

from smallcrowd.data.errors import InputError, NoOverlapWarning, count, some, warn
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, Summary
from smallcrowd.data.memory import release_freed_memory
from smallcrowd.data.side import Feature
from smallcrowd.io.cleaning import crowds, steps, workers
from smallcrowd.io.cleaning.classes import (
    check_class_count,
    in_natural_order,
    merge_spellings,
    note_shortened,
    split_joined,
)
from smallcrowd.io.detection import read_each
from smallcrowd.io.fields import as_features, fields_of_rows
from smallcrowd.io.formats import PLAIN
from smallcrowd.io.guessing import gaps
from smallcrowd.io.guessing.agreement import alpha
from smallcrowd.io.keywords import Keywords, spelt_out
from smallcrowd.io.options import Format, Options
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.sources.arrays import label_frame
from smallcrowd.io.sources.opening import open_tables
from smallcrowd.io.table import Table
from smallcrowd.io.values import note_missing_words, split_list, tidy_ids

_USE_MULTIPLE = "If a task can have several classes, use aggregate --multiple."
_LONG_READ = 2**21


@spelt_out
def read_labels(source: Any, *more: Any, **options: Unpack[Keywords]) -> Labels:
    """Reads labels from files, platform exports or data frames. The result's `summary` says what was found.

    Args:
        source, more: Paths of files or folders, `-` for standard input, pandas, polars or Arrow frames, or lists
            of these. Or one NumPy array with a row for each task and a column for each worker, and NaN for no label.
        options: The keywords below.

    Raises:
        InputError: With the file, the cause and what to try.
    """
    by_row, guessed = False, options.get("format") is None
    if isinstance(source, np.ndarray) and not more:
        source, by_row = label_frame(source, options.get("format"))
        options["format"] = "long"
    checked = Options.of(**options)
    with open_labels(source, *more, options=checked) as tables:
        labels = read_tables(tables, checked)
    few_rows = by_row and guessed and len(labels.tasks) < len(labels.workers)
    if few_rows and alpha(labels.worker, labels.label).exceeds(alpha(labels.task, labels.label), 1.5):
        raise InputError(
            "The labels of this array agree more within its columns than within its rows. If its rows are workers, "
            "give array.T. If they are tasks, use read_labels(array, format='wide')."
        )
    return replace(labels, backend="numpy") if by_row else labels


@contextmanager
def open_labels(*sources: Any, options: Options | None = None) -> Iterator[list[Table]]:
    options = options or Options.of()
    with open_tables(_flat(*sources), "frame", options.encoding, options.sheets) as tables:
        if not tables:
            raise InputError("No file was given to read labels from.")
        _name_owners(tables)
        yield tables


@dataclass(frozen=True, eq=False)
class Gathered:
    """The rows of all tables, and the steps of cleaning that answers with one class and with several share."""

    tables: Sequence[Table]
    rows: Rows
    sources: tuple[str, ...]
    notes: list[str]
    exports: frozenset[str]
    """The formats of the tables that are a platform's."""
    fields: tuple[Feature, ...]
    aside: Counter[str] = field(default_factory=Counter)

    @property
    def in_memory(self) -> bool:
        return all(table.in_memory for table in self.tables)

    def usable_rows(self) -> Rows:
        """Those with a task, a worker and a label, in time order, and with each worker standing for one person."""
        rows = steps.in_time_order(steps.usable(self.rows, self.aside), self.notes)
        if self.aside["no worker"]:
            self.notes.append(
                f"To keep the {count(self.aside['no worker'], 'label')} without a worker, write 'anonymous' in those "
                "cells, or choose a fuller column with --worker."
            )
        self.check_usable(len(rows.task))
        if self.exports or not self.in_memory:
            rows.worker = steps.hide_addresses(rows, self.notes)
        if rows.weight is None:
            rows.worker = workers.part_anonymous(rows.task, rows.worker, self.notes)
        return rows

    def check_usable(self, labels: int) -> None:
        if not labels:
            told = [describe_aside(self.aside), *self.notes, *[_USE_MULTIPLE] * bool(self.aside["multiple answers"])]
            raise InputError(" ".join([f"{name_of(self.tables)}: there are no labels to read.", *told]).strip())

    def labels(self, rows: Rows, options: Options, n_answers: int, **known: Any) -> Labels:
        """From the rows once they are clean. `known` takes fields of `Labels`."""
        task, worker, label, name = rows.task, rows.worker, rows.label, name_of(self.tables)
        known |= {"fields": self.fields, "weight": rows.weight, "backend": self.tables[0].backend}
        known |= options.remembered | {"summary": Summary(self.sources, dict(self.aside), tuple(self.notes))}
        labels = Labels(task.codes, worker.codes, label.codes, task.ids, worker.ids, label.ids, rows.time, **known)
        if len(labels) > _LONG_READ:
            release_freed_memory()
        if n_answers == len(labels.tasks) > 1:
            warn(
                f"{name}: no task has two labels, so workers cannot be compared and each consensus rests on one label. "
                "If tasks should overlap, check which column --task names.",
                NoOverlapWarning,
            )
        return labels if options.declared is None else _with_declared(labels, options.declared, name)


def gather(tables: Sequence[Table], request: Request, forced: Format | None) -> Gathered:
    parts, sources, fields = _read_each(tables, request, forced)
    name, notes = name_of(tables), [note for table in tables for note in table.notes]
    exports = [(entry.name, rows) for entry, rows in parts if entry.name not in PLAIN]
    crowds.keep_servers_apart([rows for _, rows in exports], request, notes)
    crowds.keep_platforms_apart(exports, request, notes)
    steps.number_apart([rows for _, rows in parts], notes)
    rows = steps.join([rows for _, rows in parts], name)
    if len(exports) < len(parts):  # A platform has its own way to leave a gap, and to list classes.
        full = tables[0].in_memory and len(rows.task) == len(rows.task.ids) * len(rows.worker.ids)
        grid = full or any(entry.name in ("wide", "form") for entry, _ in parts)
        found = gaps.find_gaps(rows, request, name, words=not all(table.typed for table in tables), grid=grid)
        rows.label = split_joined(gaps.without_gaps(rows.label, found, name, notes), request, notes)
    return Gathered(tables, rows, tuple(sources), notes, frozenset(platform for platform, _ in exports), fields)


def read_tables(tables: Sequence[Table], options: Options, read: Gathered | None = None) -> Labels:
    read = read or gather(tables, options.request(tables), options.forced)
    rows, notes = read.rows, read.notes
    options.note_unused_names(rows.label.ids, notes)
    rows.label = options.rename(rows.label, in_memory=read.in_memory)
    gold = None
    if rows.gold is not None:
        gold = steps.verdicts_as_gold(rows.task, merge_spellings(options.rename(rows.gold))[0], notes)
    several = steps.count_several(rows)
    rows = read.usable_rows()
    if options.declared is None and rows.weight is None:
        check_class_count(rows.label, name_of(tables))
    rows.label, merges = options.merge_spellings(rows.label)
    rows = steps.without_repeats(rows, options.duplicates, read.aside)

    rows.task = rows.task.compact()
    rows.worker = rows.worker.compact()
    rows.label = in_natural_order(rows.label)
    workers.note_alike(rows.worker.ids, notes)
    if "zooniverse" in read.exports:
        note_shortened(rows.label.ids.text, notes, options.nothing)
    notes += merges
    n_answers = len(rows.task) if rows.weight is None else int(rows.weight.sum())
    return read.labels(rows, options, n_answers, gold=gold, several=several)


def name_of(tables: Sequence[Table]) -> str:
    return tables[0].name if len(tables) == 1 else f"{tables[0].name} and {count(len(tables) - 1, 'other table')}"


def as_labels(source: Any, classes: Iterable[Any] | None = None) -> Labels:
    """A `Labels` as it is; anything else read with the defaults, with a warning for what the summary would tell.

    `classes` are those that a model or a rule already has.
    """
    if isinstance(source, Labels):
        return source
    labels = read_labels(source, rename=gaps.kept_as_classes(() if classes is None else classes))
    told = " ".join([describe_aside(labels.summary.set_aside), *labels.summary.notes, *several_notes(labels)]).strip()
    if told:
        warn(f"{told} read_labels has options for this.")
    return labels


def several_notes(labels: Labels) -> list[str]:
    """What a reading with one class for each task does to answers that name several."""
    notes = []
    if labels.several is not None:
        gone = int((labels.tasks.find(labels.several.owners) < 0).sum())
        every = f", and {gone:,} of them lost every answer and are left out" if gone else ""
        notes.append(f"{count(len(labels.several.owners), 'task')} lost answers that name several classes{every}.")
    classes = labels.classes
    lists = [code for code, name in enumerate(classes.text) if ";" in name and not labels.declared]
    if lists := [code for code in lists if any(map(classes.codes.__contains__, split_list(classes.text[code])))]:
        tasks = len(np.unique(labels.task[np.isin(labels.label, lists)]))
        example = some([classes.text[lists[0]]])
        notes.append(f"On {count(tasks, 'task')}, a label such as {example} counts as a class of its own.")
    return [f"{note} {_USE_MULTIPLE}" for note in notes]


def describe_aside(aside: Mapping[str, int]) -> str:
    causes = ", ".join(f"{number:,} {cause}" for cause, number in aside.items())
    return f"Set aside: {causes}." if causes else ""


def _flat(*sources: Any) -> list[Any]:
    if any(isinstance(source, Mapping) for source in sources):
        raise InputError("Cannot read labels from a dict. Put it into a data frame with task, worker and label.")
    return [part for source in sources for part in (source if isinstance(source, list | tuple) else [source])]


def _name_owners(tables: Sequence[Table]) -> None:
    """`ann/labels.csv` and `bo/labels.csv` are two workers, told apart by their folders."""
    uses = Counter(table.owner for table in tables)
    for number, table in enumerate(tables, 1):
        if table.in_memory and len(tables) > 1:
            table.name = table.owner = f"frame {number}"
        elif uses[table.owner] > 1:
            table.owner = f"{PurePath(table.name).parent.name}/{table.owner}".lstrip("/")


def _read_each(
    tables: Sequence[Table], request: Request, forced: Format | None
) -> tuple[list[tuple[Format, Rows]], list[str], tuple[Feature, ...]]:
    parts, sources, shared, kept = [], [], steps.SharedIds(), []
    for entry, table, asked, rows in read_each(tables, request, forced):
        sources.append(f"{table.name}: {entry.title} ({'its tasks' if rows is None else rows.detail})")
        if rows is not None:
            rows.task, rows.worker = tidy_ids(table, rows.task, "task"), tidy_ids(table, rows.worker, "worker")
            kept.append(fields_of_rows(entry, table, asked, rows))
            rows.label = note_missing_words(table, rows.label, gaps.KEEP_WORD)
            if table.ambiguous_dates:
                steps.in_time_order(rows, []).time = None
            if entry.name == "long" and len(tables) > 1 and not table.in_memory:
                shared.add(rows)
            parts.append((entry, rows))
    shared.finish()
    if not parts:
        raise tables[0].error("it lists tasks, and no answers. Give the task runs as well.")
    for option in ("question", "workflow"):
        if getattr(request, option) is not None and not any(option in rows.chosen for _, rows in parts):
            names = [table.name for table in tables]
            warn(f"--{option} has no effect, since there is no {option} to choose in {some(names)}.")
    return parts, sources, as_features(request.fields, kept)


def _with_declared(labels: Labels, declared: Ids, name: str) -> Labels:
    try:
        return replace(labels.with_classes(declared), declared=True)
    except InputError as error:
        first = int(np.argmax(declared.find(labels.classes, loosely=True)[labels.label] < 0))
        task, worker = labels.tasks.text_of(labels.task[first]), labels.workers.text_of(labels.worker[first])
        where = f"task {task!r}, worker {worker!r}"
        raise InputError(f"{name}, first at {where}: {error}") from None
