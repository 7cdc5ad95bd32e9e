"""A row per task and a column per worker, or the other way round; with or without ids and a header."""

import re
import shlex
from itertools import combinations, pairwise

import numpy as np

from smallcrowd.data.errors import count, some, warn
from smallcrowd.data.ids import fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import form
from smallcrowd.io.guessing.columns import (
    NOT_WORKERS,
    choose_workers,
    is_derived_name,
    mark_totals,
    numbered_workers,
    task_columns,
    vocabulary,
    worker_columns,
)
from smallcrowd.io.guessing.grid import class_grid, kappa
from smallcrowd.io.rows import Request, Rows, matching
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import MISSING, whole


def matches(table: Table, request: Request) -> bool:
    if _pairs(table) or form.find(table, request) is not None:
        return True
    if request.worker is not None:
        return len(matching(request.worker, table.header)) > 1
    if len(table.header) < 2 or _is_headless(table, columns := table.all_columns, request):
        return False
    ids = _id_column(table, request, columns)
    workers, foreign = worker_columns(table, columns, ids)
    if len(set(numbered_workers(table)) & set(workers)) >= 2 and table.find(*names.WORKER) in (None, *foreign):
        return True
    if ids is not None and not _mostly_distinct(columns[ids]):
        return False  # Ids that keep recurring are the mark of a row per label.
    if ids is None and any(_is_key(columns[a], columns[b]) for a, b in combinations(list(columns)[:4], 2)):
        return False
    if ids is not None and _is_turned(table, request, columns, ids):
        return len(_turned_tasks(table, columns, ids)) >= 2
    if (
        ids is not None
        and foreign
        and len(workers) > 2
        and kappa(class_grid([columns[place] for place in workers])).mean() > 0.2
    ):
        return True  # However many columns of context stand beside them.
    if ids is None or table.keys[ids] not in names.TASK + names.WORKER:
        return len(workers) >= 2 and not foreign
    return len(workers) >= 2 and len(workers) > len(foreign)


def read(table: Table, request: Request) -> Rows:
    if _pairs(table):
        return _read_pairs(table, request)
    if (found := form.find(table, request)) is not None:
        return form.read(table, request, found)
    columns = table.all_columns
    headless = _is_headless(table, columns, request)
    if headless:
        columns = table.with_first_row(columns)
    ids = _id_column(table, request, columns)
    turned = ids is not None and _is_turned(table, request, columns, ids)
    if not headless and not turned and request.worker is None:
        _refuse_second_header(table, columns)
    if ids is not None and turned and request.worker is None:
        workers = _turned_tasks(table, columns, ids)
        if rest := [name for place, name in enumerate(table.header) if name and place not in (ids, *workers)]:
            warn(f"{table.name}: {some(rest)} left out, as not being a task. {form.CHOOSE_TASKS}")
    else:
        kept = {table.named(name, "--keep") for name in request.fields if match(name, table.header)}
        workers = choose_workers(
            table, request, {at: each for at, each in columns.items() if at not in kept - {ids}}, ids
        )
    length = len(columns[0])

    row = table.row_ids(length) if ids is None else columns[ids]
    heads = range(len(workers)) if headless else [table.header[place] or f"column {place + 1}" for place in workers]
    head = Column.of(heads)
    if len(head.ids) < len(head):
        table.note("Columns with the same heading count as one worker's repeated labels.")
    cells = Column.stack([columns[place] for place in workers], across=True)
    # An empty cell is how a wide table says "not asked", so it is not a label set aside.
    given = np.flatnonzero(cells.filled)
    label = request.answers(table, request.without_missing(table, cells.take(given)))
    row, head = row.take(given // len(workers)), head.take(given % len(workers))
    if ids is not None:
        label = mark_totals(table, row, label)
        if turned and (summary := row.where(is_derived_name)).any():
            table.note(f"{some(row.take(summary).compact().ids.text)} left out, as not being a worker.")
            label = label.mark(summary, Aside.NOT_A_CLASS)
        if not request.repeats_expected:
            _check_repeated_ids(table, request, columns, ids, workers)

    if ids is None and not headless and 0 not in workers:
        _check_first_column(table, request, columns[0], label)
    if ids is None and not table.typed and len(given):
        gaps = np.setdiff1d(np.arange(given[-1] // len(workers)), given // len(workers))
        if len(gaps):
            warn(
                f"{table.name}, row {gaps[0] + table.first_row:,}: tasks are numbered by row, and an empty "
                "row counts as a task that nobody labelled. If it is not one, delete it, or add a column of ids."
            )

    across, down = ("task", "worker") if turned else ("worker", "task")
    detail = f"{count(len(workers), across + ' column')}{' without a header, numbered from 0' if headless else ''}, "
    if ids is None:
        detail += "tasks numbered by row from 0"
    else:
        detail += (
            f"{down} in column {ids + 1}" if headless or not table.header[ids] else f"{down} {table.header[ids]!r}"
        )
    task, worker = (head, row) if turned else (row, head)
    numbered = ids is None and _has_no_index(table, length)
    return Rows(task, worker, label, detail, chosen=(), numbered=numbered, task_column=None if turned else ids)


def _refuse_second_header(table: Table, columns: dict[int, Column]) -> None:
    """Under merged cells, or beside a name for the task, a row of words that never come again is more headings."""
    if len(columns[0]) < 5:
        return
    corner, *cells = (column.value(0) for column in columns.values())
    merged = any(
        cell and (not head or table.header.count(head) > 1) for head, cell in zip(table.header[1:], cells, strict=True)
    )
    if names.key(corner) not in names.TASK and (corner or not merged):
        return
    below = list(columns.values())[1:]
    if any(cells) and all(column.counts()[column.codes[0]] == 1 for column in below if column.filled[0]):
        raise table.error(
            f"{some(list(dict.fromkeys(filter(None, cells))))} look like a second row of headings. "
            "Keep one row, with a different name over each worker's column.",
            0,
        )


def _is_turned(table: Table, request: Request, columns: dict[int, Column], ids: int) -> bool:
    """Whether the rows are workers: by the ids' heading or, failing that, by ids such as `Coder A`."""
    if request.task is not None or table.keys[ids] in names.TASK + names.WORKER or numbered_workers(table):
        return request.task is None and table.keys[ids] in names.WORKER
    rows = columns[ids].ids.head(100) or [""]
    return all(set(names.words(row)[:1]) & {"rater", "coder", "annotator", "observer", "judge"} for row in rows)


def _turned_tasks(table: Table, columns: dict[int, Column], ids: int) -> list[int]:
    others = {place: column for place, column in columns.items() if place != ids}
    return task_columns(table, others, table.header)


def _check_repeated_ids(
    table: Table, request: Request, columns: dict[int, Column], ids: int, workers: list[int]
) -> None:
    """Rows with one id and other answers are often different tasks, of which all but the first would be lost."""
    row = columns[ids]
    if row.counts().max(initial=0) < 2:
        return
    differs = np.zeros(len(row), dtype=bool)
    for place in workers:
        given = np.flatnonzero(row.filled & columns[place].filled)
        first = given[row.take(given).first_rows()[row.codes[given]]]
        differs[given] |= columns[place].codes[given] != columns[place].codes[first]
    if not differs.any():
        return
    at, name = int(np.argmax(differs)), shlex.quote(table.header[ids] or str(ids + 1))
    cause = (
        f"{row.value(at)!r} is also in an earlier row, with other answers ({count(int(differs.sum()), 'such row')}). "
        "If the rows are different tasks, give each an id of its own. If they are one task, choose with "
        "--duplicates last or all"
    )
    if request.task is None and table.keys[ids] not in names.WORKER and 2 * len(row.ids) < row.filled.sum():
        raise table.error(f"{cause}, or keep the first with --task {name}.", at)
    warn(str(table.error(f"{cause}. The first answers are kept.", at)))


def _check_first_column(table: Table, request: Request, first: Column, label: Column) -> None:
    """Its values recur, so each row was taken for a task. They may instead run on, with remarks, from the row above."""
    if first.counts().max(initial=0) < 2 or not table.header[0] or table.keys[0] in NOT_WORKERS:
        return
    name = shlex.quote(table.header[0])
    if not request.forced and len(label) >= 12 and np.count_nonzero(label.counts() == 1) > len(label) / 4:
        raise table.error(
            f"the values of {table.header[0]!r} recur, and many answers occur only once. Say what a task is:\n"
            f"  --task {name}  (rows with one value are one task, and its first answers count)\n"
            "  --format wide  (each row is a task)"
        )
    table.note(
        f"Each row is a task, since the values of {table.header[0]!r} recur. To join such rows, pass --task {name}."
    )


def _mostly_distinct(column: Column) -> bool:
    return bool(len(column.ids) >= 0.75 * np.count_nonzero(column.filled))


def _pairs(table: Table) -> list[tuple[int, int]]:
    """Columns such as `worker1, label1, worker2, label2`, for a crowd too large for a column each."""
    numbered = [(place, re.fullmatch(r"(\D+)(\d+)(\D*)", name)) for place, name in enumerate(table.keys)]
    parts = [(place, found[1], found[2], found[3]) for place, found in numbered if found]
    labels = {number: place for place, start, number, end in parts if (end or start) in names.LABEL}
    workers = {number: place for place, start, number, end in parts if start + end in names.WORKER}
    return [(place, labels[number]) for number, place in workers.items() if number in labels]


def _read_pairs(table: Table, request: Request) -> Rows:
    pairs, columns = _pairs(table), table.all_columns
    ids = _id_column(table, request, columns)
    ids = None if any(ids in pair for pair in pairs) else ids
    worker, label = (Column.stack([columns[pair[side]] for pair in pairs], across=True) for side in (0, 1))
    label = request.answers(table, request.without_missing(table, label))
    given = np.flatnonzero(worker.filled | label.filled)
    task = (table.row_ids(len(columns[0])) if ids is None else columns[ids]).take(given // len(pairs))
    named = "tasks numbered by row from 0" if ids is None else f"task {table.header[ids]!r}"
    detail = f"{count(len(pairs), 'pair')} of worker and label columns, {named}"
    numbered = ids is None and _has_no_index(table, len(columns[0]))
    return Rows(task, worker.take(given), label.take(given), detail, chosen=(), numbered=numbered)


def _has_no_index(table: Table, length: int) -> bool:
    """A pandas frame may have its ids in the index."""
    return bool(np.array_equal(table.row_ids(length).ids.values, np.arange(length)))


def _is_key(first: Column, second: Column) -> bool:
    """Whether two columns behave as a task and a worker do: they seldom agree, and hardly a pair comes twice."""
    both = Column.stack([first, second], across=True).codes.reshape(-1, 2)
    both = both[(both >= 0).all(axis=1)][:10_000]
    return len(both) >= 6 and len(np.unique(both, axis=0)) > 0.9 * len(both) > 3 * (both[:, 0] == both[:, 1]).sum()


def _is_headless(table: Table, columns: dict[int, Column], request: Request) -> bool:
    """Whether the first row reads like the rows below it."""
    if table.typed or table.header_is_certain or (request.worker and matching(request.worker, table.header)):
        return False
    cells = [fold(whole(cell)) for cell in table.header[1:] if cell] or [fold(table.header[0])]
    numbered = ([str(number) for number in range(start, start + len(cells))] for start in (0, 1, 2))
    if cells in numbered and (len(cells) > 2 or table.header[0] == str(int(cells[0]) - 1)) and len(table.header) > 2:
        return False
    below = {word for place in list(columns)[1:] or [0] for word in vocabulary(columns[place])} | set(
        map(fold, MISSING)
    )
    known = sum(cell in below for cell in cells)
    return known > len(cells) / 2 or (
        known > 0 and all(map(str.isdecimal, table.header)) and not _ascends(table.header)
    )


def _ascends(numbers: list[str]) -> bool:
    return all(int(one) < int(other) for one, other in pairwise(numbers))


def _id_column(table: Table, request: Request, columns: dict[int, Column]) -> int | None:
    if request.task is not None:
        return table.named(request.task, "--task")
    named = [table.keys.index(name) for name in names.TASK if name in table.keys]
    if named or table.keys[0] in names.WORKER:
        return next((place for place in named if _mostly_distinct(columns[place])), named[0] if named else 0)
    first = vocabulary(columns[0])
    others = [columns[place] for place in list(columns)[1:]]
    if not first or not others or max(first.values()) > 1:
        return None
    if len(first) >= 5 and all(columns[0].value(row) == str(row + 1) for row in range(min(len(first), 50))):
        return 0  # Though its numbers are ratings too.
    answered = np.logical_or.reduce([column.filled for column in others])
    below = {word for column in others for word in vocabulary(column)}
    complete = np.count_nonzero(answered & ~columns[0].filled) <= len(first) // 10
    return 0 if complete and (not table.header[0] or len(first.keys() - below) > len(first) / 3) else None
