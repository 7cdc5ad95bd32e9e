"""`read_labels`: from whatever holds labels to the clean, coded table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from smallcrowd.data.errors import InputError, NoOverlapWarning, count, some, warn
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, Summary
from smallcrowd.data.memory import release_freed_memory
from smallcrowd.io.cleaning import crowds, steps, workers
from smallcrowd.io.cleaning.classes import check_class_count, in_natural_order, merge_spellings
from smallcrowd.io.detection import PLAIN, detect, read_checked
from smallcrowd.io.options import Format, Options
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.sources.opening import open_tables
from smallcrowd.io.table import Table
from smallcrowd.io.values import note_missing_words, tidy_ids

KEEP_WORD = "If it is a class, name it in --classes, or pass --rename {0}={0}."
_LONG_READ = 2**21


def read_labels(
    source: Any,
    *more: Any,
    format: str | None = None,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    question: str | None = None,
    workflow: str | int | None = None,
    classes: Iterable[Any] | None = None,
    rename: Mapping[Any, Any] | None = None,
    ignore_label: Any = (),
    duplicates: str = "first",
    encoding: str | None = None,
) -> Labels:
    """Reads labels from files, platform exports or data frames. The result's `summary` says what was found.

    Args:
        source, more: Paths of files or folders, `-` for standard input, pandas, polars or Arrow frames, or lists
            of these.
        format: A name that `--format` takes, such as `long`, `wide` or `zooniverse`; detected by default.
        task, worker, label: The columns or fields that hold them. `"a,b"` means whichever a file has.
        question, workflow: Which to read, where a file holds several.
        classes: All the classes, in order. Any other label is then an error.
        rename: Old label to new.
        ignore_label: A label, or several, to leave out.
        duplicates: Which of a worker's labels for one task to keep: `first`, `last` or `all`.
        encoding: Of text files, such as `windows-1251`; detected by default.

    Raises:
        InputError: With the file, the cause and what to try.
    """
    options = Options.of(
        format=format,
        task=task,
        worker=worker,
        label=label,
        question=question,
        workflow=workflow,
        classes=classes,
        rename=rename,
        ignore_label=ignore_label,
        duplicates=duplicates,
        encoding=encoding,
    )
    with open_labels(source, *more, encoding=options.encoding) as tables:
        return read_tables(tables, options)


@contextmanager
def open_labels(*sources: Any, encoding: str | None = None) -> Iterator[list[Table]]:
    with open_tables(_flat(*sources), encoding=encoding) as tables:
        if not tables:
            raise InputError("No file was given to read labels from.")
        _name_owners(tables)
        yield tables


def read_tables(tables: Sequence[Table], options: Options) -> Labels:
    request, name = options.request(tables), name_of(tables)
    parts, sources = _read_each(tables, request, options.forced)
    notes = [note for table in tables for note in table.notes]
    exports = [(entry.name, rows) for entry, rows in parts if entry.name not in PLAIN]
    crowds.keep_servers_apart([rows for _, rows in exports], request, notes)
    crowds.keep_platforms_apart(exports, request, notes)
    steps.number_apart([rows for _, rows in parts], notes)
    rows = steps.join([rows for _, rows in parts], name)
    in_memory = all(table.in_memory for table in tables)

    options.note_unused_names(rows.label.ids, notes)
    rows.label = options.rename(rows.label, in_memory=in_memory)
    gold = None
    if rows.gold is not None:
        gold = steps.verdicts_as_gold(rows.task, merge_spellings(options.rename(rows.gold))[0], notes)
    aside = Counter[str]()
    rows = steps.in_time_order(steps.usable(rows, aside), notes)
    check_usable(name, len(rows.task), aside, notes)
    if not in_memory or exports:
        rows.worker = steps.hide_addresses(rows, notes)
    if rows.weight is None:
        rows.worker = workers.part_anonymous(rows.task, rows.worker, notes)
    if options.declared is None and rows.weight is None:
        check_class_count(rows.label, name)
    rows.label, merges = options.merge_spellings(rows.label)
    rows = steps.without_repeats(rows, options.duplicates, aside)

    rows.task = rows.task.compact()
    rows.worker = rows.worker.compact()
    rows.label = in_natural_order(rows.label)
    workers.note_alike(rows.worker.ids, notes)
    summary = Summary(tuple(sources), dict(aside), (*notes, *merges))
    labels = labels_of(rows, gold=gold, summary=summary, backend=tables[0].backend, **options.remembered)
    if len(labels) > _LONG_READ:
        release_freed_memory()
    check_overlap(name, len(labels) if rows.weight is None else int(rows.weight.sum()), len(labels.tasks))
    return labels if options.declared is None else with_declared(labels, options.declared, name)


def labels_of(rows: Rows, **fields: Any) -> Labels:
    task, worker, label = rows.task, rows.worker, rows.label
    fields["weight"] = rows.weight
    return Labels(task.codes, worker.codes, label.codes, task.ids, worker.ids, label.ids, rows.time, **fields)


def name_of(tables: Sequence[Table]) -> str:
    return tables[0].name if len(tables) == 1 else f"{tables[0].name} and {count(len(tables) - 1, 'other table')}"


def check_usable(name: str, labels: int, aside: Counter[str], notes: list[str]) -> None:
    if aside["no worker"]:
        notes.append(
            f"To keep the {count(aside['no worker'], 'label')} without a worker, write 'anonymous' in those cells, "
            "or choose a fuller column with --worker."
        )
    if not labels:
        raise InputError(" ".join([f"{name}: there are no labels to read.", describe_aside(aside), *notes]).strip())


def check_overlap(name: str, labels: int, tasks: int) -> None:
    if labels == tasks > 1:
        warn(
            f"{name}: no task has two labels, so workers cannot be compared and each consensus rests on one label. "
            "If tasks should overlap, check which column --task names.",
            NoOverlapWarning,
        )


def as_labels(source: Any) -> Labels:
    """A `Labels` as it is; anything else read with the defaults, with a warning for what the summary would tell."""
    if isinstance(source, Labels):
        return source
    labels = read_labels(source)
    told = " ".join([describe_aside(labels.summary.set_aside), *labels.summary.notes]).strip()
    if told:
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
) -> tuple[list[tuple[Format, Rows]], list[str]]:
    parts, sources, shared = [], [], steps.SharedIds()
    for opened in tables:
        entry, table = detect(opened, request, forced)
        rows = read_checked(entry, table, request)
        sources.append(f"{table.name}: {entry.title} ({'its tasks' if rows is None else rows.detail})")
        if rows is not None:
            rows.task, rows.worker = tidy_ids(table, rows.task, "task"), tidy_ids(table, rows.worker, "worker")
            rows.label = note_missing_words(table, rows.label, KEEP_WORD)
            if table.dates_are_ambiguous:
                steps.in_time_order(rows, []).time = None
            if entry.name == "long" and len(tables) > 1 and not table.in_memory:
                shared.add(rows)
            parts.append((entry, rows))
    shared.finish()
    if not parts:
        raise tables[0].error("it lists tasks, and no answers. Give the task runs as well.")
    check_choices(request, {option for _, rows in parts for option in rows.chosen})
    return parts, sources


def check_choices(request: Request, offered: set[str]) -> None:
    for option in ("question", "workflow"):
        if getattr(request, option) is not None and option not in offered:
            names = [table.name for table in request.tables]
            warn(f"--{option} has no effect, since there is no {option} to choose in {some(names)}.")


def with_declared(labels: Labels, declared: Ids, name: str) -> Labels:
    try:
        return replace(labels.with_classes(declared), declared=True)
    except InputError as error:
        first = int(np.argmax(declared.find(labels.classes, loosely=True)[labels.label] < 0))
        task, worker = labels.tasks.text_of(labels.task[first]), labels.workers.text_of(labels.worker[first])
        where = f"task {task!r}, worker {worker!r}"
        raise InputError(f"{name}, first at {where}: {error}") from None
