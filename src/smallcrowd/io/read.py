"""`read_labels`: from whatever holds labels to the clean, coded table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import NOTHING_HERE, Classes, Feature, Ids, InputError, Labels, Summary, count, some, warn
from smallcrowd.data.errors import NoOverlapWarning
from smallcrowd.data.memory import release_freed_memory
from smallcrowd.data.sets import Mentions
from smallcrowd.data.side import ClassShares
from smallcrowd.io.cleaning import crowds, steps, workers
from smallcrowd.io.cleaning.classes import check_class_count, in_natural_order, merge_spellings, split_joined
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.detection import read_each
from smallcrowd.io.fields import as_features, fields_of_rows
from smallcrowd.io.formats import PLAIN
from smallcrowd.io.guessing import gaps
from smallcrowd.io.guessing.agreement import alpha
from smallcrowd.io.keywords import Keywords, spelt_out
from smallcrowd.io.old_codes import merging_old_codes
from smallcrowd.io.options import Format, Options
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.sources.arrays import label_frame
from smallcrowd.io.sources.opening import open_tables
from smallcrowd.io.surveys import Named, each_class_once, follow_ups, joined
from smallcrowd.io.table import Table
from smallcrowd.io.values import note_missing_words, tidy_ids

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
    """The rows of all tables."""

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
        if not len(rows.task):
            told = [f"{name_of(self.tables)}: there are no labels to read.", describe_aside(self.aside), *self.notes]
            raise InputError(" ".join(told).strip())
        if self.exports or not self.in_memory:
            rows.worker = steps.hide_addresses(rows, self.notes)
        if rows.weight is None:
            rows.worker = workers.part_anonymous(rows.task, rows.worker, self.notes)
        return rows

    def by_class(self, options: Options) -> tuple[Named | None, bool, Options]:
        """Where answers are lists, makes a row for each class of one. Also, whether a task can have several classes."""
        rows, wanted, name = self.rows, options.asked.sets, name_of(self.tables)
        if wanted and rows.weight is not None:
            raise InputError(f"{name}: --multiple needs each worker's answer. Counts do not say which came together.")
        named = None
        if wanted or (rows.label.ids.may_be_text and any(text[:1] == "[" for text in rows.label.ids.each())):
            named = Named.of(rows.label, name)
            steps.take(rows, named.row)
            rows.label, rows.item, rows.number = named.label, named.item, named.row
        words = rows.label.ids.union(named.words()) if named and options.renamed else rows.label.ids
        options.note_unused_names(words, self.notes)
        if "zooniverse" in self.exports:
            options = merging_old_codes(options, rows.label.ids.text, named.replies if named else [], self.notes)
        rows.label = options.rename(rows.label, in_memory=self.in_memory)
        if named is not None:
            steps.take(rows, kept := each_class_once(named.row, rows.label, options.nothing))
            wanted = rows.weight is None and not np.diff(named.row[kept]).all() if wanted is None else wanted
        if (unchosen := rows.label.codes == Aside.NO_CHOICE).any():
            blank = options.rename(Column.of([NOTHING_HERE if wanted else None])).take(np.zeros(len(unchosen), int))
            both = Column.stack([rows.label, blank])
            rows.label = both.take(np.arange(len(unchosen)) + len(unchosen) * unchosen)
        return named, bool(wanted), options

    def labels(self, rows: Rows, options: Options, **known: Any) -> Labels:
        """From the rows once they are clean. `known` takes fields of `Labels`."""
        task, worker, label, name = rows.task, rows.worker, rows.label, name_of(self.tables)
        known |= {"fields": self.fields, "weight": rows.weight, "backend": self.tables[0].backend}
        known |= options.remembered | {"summary": Summary(self.sources, dict(self.aside), tuple(self.notes))}
        labels = Labels(task.codes, worker.codes, label.codes, task.ids, worker.ids, label.ids, rows.time, **known)
        if len(labels) > _LONG_READ:
            release_freed_memory()
        if (len(labels) if rows.weight is None else rows.weight.sum()) == len(labels.tasks) > 1:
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
        rows.label = gaps.without_gaps(rows.label, found, name, notes)
    signs = (";",) * (rows.weight is None) + ("#", "|", ", ") * (len(exports) < len(parts))
    rows.label = split_joined(rows.label, request, notes, signs)
    return Gathered(tables, rows, tuple(sources), notes, frozenset(platform for platform, _ in exports), fields)


def read_tables(tables: Sequence[Table], options: Options, read: Gathered | None = None) -> Labels:
    read = read or gather(tables, options.request(tables), options.forced)
    rows, notes, asked = read.rows, read.notes, options.asked
    verdicts, rows.gold = rows.gold and (rows.task, rows.gold), None
    named, multiple, options = read.by_class(options)
    rows = read.usable_rows()
    if options.declared is None and rows.weight is None:
        check_class_count(rows.label, name_of(tables))
    rows.label, merges = options.merge_spellings(rows.label)
    kept = steps.first_answers(rows, options.duplicates)
    has_lists = read.exports or asked.repeats_expected or (named is not None and not np.diff(named.row).all())
    if kept is not None and not has_lists and (multiple or (asked.sets is None and steps.are_lists(rows, kept, notes))):
        pairs = rows.task.codes * np.int64(len(rows.worker.ids)) + rows.worker.codes
        rows.number, multiple = np.unique(pairs, return_inverse=True)[1], True
    elif kept is not None:
        rows = steps.without_repeats(rows, kept, read.aside)

    rows.task, rows.label = rows.task.compact(), in_natural_order(rows.label)
    mentions, nothing = None, options.nothing
    if multiple and rows.number is not None:
        if named and rows.item is not None and (found := follow_ups(named.replies, rows.item, options.renamed)):
            mentions = Mentions(rows.task.codes, rows.label.codes, rows.task.ids, rows.label.ids, found)
        classes = Classes.of(rows.label.ids).as_sets(nothing)
        first, sets = joined(rows.number, rows.label, nothing := classes.nothing)
        classes = classes.with_sets(sorted(sets.ids.text))
        steps.take(rows, first).label = sets.recode(classes.find(sets.ids, loosely=True), classes)
        if read.aside["empty"]:
            notes.append(f"If an empty answer means that nothing is there, write {nothing!r} in its place.")
    rows.worker = rows.worker.compact()
    workers.note_alike(rows.worker.ids, notes)
    notes += merges
    gold = verdicts and _export_gold(*verdicts, options, nothing if multiple else None, notes)
    return read.labels(rows, options, gold=gold, mentions=mentions)


def _export_gold(
    task: Column, gold: Column, options: Options, nothing: str | None, notes: list[str]
) -> ClassShares | None:
    """Without the name for `nothing`, a task has one class."""
    named = Named.of(gold)
    row, label = named.row, merge_spellings(options.rename(named.label))[0]
    if nothing is not None:
        first, label = joined(row, label, nothing)
        row = row[first]
    return steps.verdicts_as_gold(task.take(row), label, notes)


def name_of(tables: Sequence[Table]) -> str:
    return tables[0].name if len(tables) == 1 else f"{tables[0].name} and {count(len(tables) - 1, 'other table')}"


def as_labels(source: Any, classes: Iterable[Any] | None = None, multiple: bool | None = None) -> Labels:
    """A `Labels` as it is; anything else read with the defaults, with a warning for what the summary would tell.

    `classes` are those that a model or a rule already has.
    """
    if isinstance(source, Labels):
        return source
    rename = gaps.kept_as_classes(() if classes is None else classes)
    return warn_of_summary(read_labels(source, rename=rename, multiple=multiple))


def warn_of_summary(labels: Labels) -> Labels:
    if told := " ".join([describe_aside(labels.summary.set_aside), *labels.summary.notes]).strip():
        warn(f"{told} read_labels has options for this.")
    return labels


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
    if labels.multiple:
        declared = Classes.of(declared).as_sets(Classes.of(labels.classes).nothing)
    try:
        return replace(labels.with_classes(declared), declared=True)
    except InputError as error:
        known = declared.find(labels.classes, loosely=True) >= 0
        known |= labels.multiple and np.array([*map(Classes.of(declared).has_members, labels.classes.text)])
        first = int(np.argmin(known[labels.label]))
        task, worker = labels.tasks.text_of(labels.task[first]), labels.workers.text_of(labels.worker[first])
        where = f"task {task!r}, worker {worker!r}"
        raise InputError(f"{name}, first at {where}: {error}") from None
