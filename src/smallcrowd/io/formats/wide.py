"""A row per task and a column per worker, with or without ids and a header."""

import re
import shlex
from collections.abc import Iterator
from itertools import combinations, compress

import numpy as np

from smallcrowd.data import count, some, warn
from smallcrowd.io import names
from smallcrowd.io.columns import Column, melt
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import mark_totals, name_or_number, numbered_workers, option_for, select, vocabulary
from smallcrowd.io.guessing.headings import id_column, is_headless, is_key, mostly_distinct, standing
from smallcrowd.io.guessing.workers import choose_workers, doubt_workers, is_named, unexplained, worker_families
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table, match

_MEANING = "a column for each worker"


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    if request.label is not None or len(table.header) < 2:
        return
    if _pairs(table) or (request.worker is not None and len(select(table, request.worker)) > 1):
        yield Candidate({"format": "wide"}, _MEANING, Standing.NAMED)
    if _pairs(table) or request.worker is not None:
        return
    columns, ids = _columns(table, request)
    found = [places for places in worker_families(table, columns, ids) if len(places) > 1]
    if not found or not (usual := standing("task", table, request, ids, workers := found[0])):
        return
    oriented, named, headless = usual is Standing.NAMED, is_named(table, workers), is_headless(table, request)
    # Beside a column that names the worker, `label 1` and `label 2` are one person's.
    has_worker = table.find(*names.WORKER) not in (None, ids, *workers)
    one_persons = has_worker and not numbered_workers(table, names.PEOPLE_STEMS)
    if not request.forced and (headless or one_persons or not (named or _stands_alone(table, ids, found))):
        usual = Standing.POSSIBLE

    def reading(places: list[int], standing: Standing, doubt: str = "") -> Candidate:
        task = {} if ids is None or request.task else {"task": name_or_number(table, ids)}
        options = {"format": "wide", **task, "worker": option_for(table, places)}
        return Candidate(options, _MEANING, standing, doubt, oriented)

    cause, groups = doubt_workers(table, columns, workers) if not headless else ("", [])
    if cause:
        yield from (reading(group, Standing.OFFERED, cause * usual.is_usual) for group in (*groups, workers))
    elif named or len(found) == 1 or request.forced:
        yield Candidate({"format": "wide"}, _MEANING, usual, oriented=oriented)
    else:
        yield from (reading(places, Standing.POSSIBLE) for places in found[:4])
    if len(request.tables) > 1 and ids is not None and len(workers) <= 12:
        for place in workers:
            options = {"task": name_or_number(table, ids), "label": name_or_number(table, place)}
            yield Candidate({"format": "long", **options}, "each file is one worker's", Standing.OFFERED)


def _stands_alone(table: Table, ids: int | None, found: list[list[int]]) -> bool:
    """Whether the table has little besides the ids and the first group of columns, and no sign of a row per label."""
    columns = table.all_columns
    beside = len(set(unexplained(table, columns, ids)).difference(found[0]))
    label = table.find(*names.LABEL)
    if label is not None and vocabulary(columns[label]).keys().isdisjoint(vocabulary(columns[found[0][0]])):
        return False
    if ids is None:
        return not beside and not any(is_key(columns[a], columns[b]) for a, b in combinations(list(columns)[:4], 2))
    allowed = len(found[0]) if table.keys[ids] in names.TASK else 1
    return mostly_distinct(columns[ids]) and len(found) == 1 and beside < allowed


def _columns(table: Table, request: Request) -> tuple[dict[int, Column], int | None]:
    """All but the fields that are kept, and the place of the ids."""
    ids = id_column(table, request, table.all_columns)
    kept = {table.named(name, "--keep") for name in request.fields if match(name, table.header)} - {ids}
    return {place: column for place, column in table.all_columns.items() if place not in kept}, ids


def read(table: Table, request: Request) -> Rows:
    if _pairs(table):
        return _read_pairs(table, request)
    columns, ids = _columns(table, request)
    if headless := is_headless(table, request):
        columns = table.with_first_row(table.all_columns)
        ids = id_column(table, request, columns)
    elif request.worker is None:
        refuse_second_header(table)
    workers = choose_workers(table, request, columns, ids)
    length = len(table.all_columns[0]) + headless

    heads = range(len(workers)) if headless else [table.header[place] or f"column {place + 1}" for place in workers]
    head = Column.of(heads)
    if len(head.ids) == 1 < len(head):  # The workers' names stood in a row above.
        head = Column.of(f"{table.header[place]} ({place + 1})" for place in workers)
    if len(head.ids) < len(head):
        table.note("Columns with the same heading count as one worker's repeated labels.")
    # An empty cell is how a wide table says "not asked", so it is not a label set aside.
    row, among, cells = melt([columns[place] for place in workers])
    task, label = (table.row_ids(length) if ids is None else columns[ids]).take(row), request.answers(table, cells)
    if ids is not None:
        label = mark_totals(table, task, label)
        if not request.repeats_expected:
            _check_repeated_ids(table, request, columns, ids, workers)

    if ids is None and not headless and 0 in columns.keys() - workers:
        _check_first_column(table, request, columns[0], label)
    if ids is None and not table.typed and len(row) and len(gaps := np.setdiff1d(np.arange(row[-1]), row)):
        warn(
            f"{table.name}, row {gaps[0] + table.first_row:,}: tasks are numbered by row, and an empty "
            "row counts as a task that nobody labelled. If it is not one, delete it, or add a column of ids."
        )

    detail = f"{count(len(workers), 'worker column')}{' without a header, numbered from 0' if headless else ''}, "
    if ids is None:
        detail += "tasks numbered by row from 0"
    else:
        detail += f"task in column {ids + 1}" if headless or not table.header[ids] else f"task {table.header[ids]!r}"
    numbered = ids is None and _has_no_index(table, length)
    return Rows(task, head.take(among), label, detail, chosen=(), numbered=numbered, task_column=ids)


def refuse_second_header(table: Table) -> None:
    """Under merged cells, or beside a name for the task, a row of words that never come again is more headings."""
    if len((columns := table.all_columns)[0]) < 5:
        return
    corner, *cells = (column.value(0) for column in columns.values())
    merged = any(not head or table.header.count(head) > 1 for head in compress(table.header[1:], cells))
    if names.key(corner) not in names.TASK and (corner or not merged):
        return
    below = list(columns.values())[1:]
    if any(cells) and all(column.counts()[column.codes[0]] == 1 for column in below if column.filled[0]):
        raise table.error(
            f"{some(list(dict.fromkeys(filter(None, cells))))} look like a second row of headings. "
            "Keep one row, with a different name over each worker's column.",
            0,
        )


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
    if first.counts().max(initial=0) < 2 or not table.header[0] or table.keys[0] in names.NOT_WORKERS:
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


def _pairs(table: Table) -> list[tuple[int, int]]:
    """Columns such as `worker1, label1, worker2, label2`, for a crowd too large for a column each."""
    numbered = [(place, re.fullmatch(r"(\D+)(\d+)(\D*)", name)) for place, name in enumerate(table.keys)]
    parts = [(place, found[1], found[2], found[3]) for place, found in numbered if found]
    labels = {number: place for place, start, number, end in parts if (end or start) in names.LABEL}
    workers = {number: place for place, start, number, end in parts if start + end in names.WORKER}
    return [(place, labels[number]) for number, place in workers.items() if number in labels]


def _read_pairs(table: Table, request: Request) -> Rows:
    pairs, columns = _pairs(table), table.all_columns
    ids = id_column(table, request, columns)
    ids = None if any(ids in pair for pair in pairs) else ids
    worker, label = (Column.stack([columns[pair[side]] for pair in pairs], across=True) for side in (0, 1))
    label = request.answers(table, label)
    given = np.flatnonzero(worker.filled | label.filled)
    task = (table.row_ids(len(columns[0])) if ids is None else columns[ids]).take(given // len(pairs))
    named = "tasks numbered by row from 0" if ids is None else f"task {table.header[ids]!r}"
    detail = f"{count(len(pairs), 'pair')} of worker and label columns, {named}"
    numbered = ids is None and _has_no_index(table, len(columns[0]))
    return Rows(task, worker.take(given), label.take(given), detail, chosen=(), numbered=numbered)


def _has_no_index(table: Table, length: int) -> bool:
    """A pandas frame may have its ids in the index."""
    return bool(np.array_equal(table.row_ids(length).ids.values, np.arange(length)))
