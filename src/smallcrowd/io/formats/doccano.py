"""A row per task with all its labels: a list of annotations with their users, as doccano writes, or plain lists."""

from typing import Any

import numpy as np

from smallcrowd.io import names
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Column
from smallcrowd.io.formats import long
from smallcrowd.io.rows import Request, Rows, tasks_at
from smallcrowd.io.sources.records import RecordTable, as_cell, objects_in
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import structure

_LISTS = ("labels", "annotations", "votes", "answers", "ratings", "judgments", "responses")
Entry = tuple[int, Any, Any]
"""A row, a worker and a label."""


def _fields(table: Table, request: Request) -> tuple[str, str, str] | None:
    """The names of the list, and of the worker and the label in it."""
    for record in table.records[:1000] if isinstance(table, RecordTable) else ():
        for name, value in record.items():
            if isinstance(value, list) and value and isinstance(value[0], dict):
                keys = {names.key(field): field for field in value[0]}
                worker, label = (
                    match(given, value[0]) if given else next((keys[key] for key in usual if key in keys), None)
                    for given, usual in ((request.worker, names.WORKER), (request.label, names.LABEL))
                )
                if worker and label:
                    return name, worker, label
    return None


def _nested(table: Table, request: Request) -> tuple[list[Entry], str] | None:
    if not isinstance(table, RecordTable) or (fields := _fields(table, request)) is None:
        return None
    listed, worker, label = fields
    entries = [
        (row, as_cell(each.get(worker)), {"start": 0} if "start_offset" in each else each.get(label))
        for row, record in enumerate(table.records)
        for each in objects_in(record, listed)
    ]
    return entries, f"worker {worker!r} and label {label!r} in {listed!r}"


def _listed(table: Table, request: Request) -> tuple[list[Entry], str] | None:
    """A list is one person's several classes, unless their workers are listed beside it, or it often repeats one."""
    last = [(names.words(head) or [""])[-1] for head in table.header]
    places = [at for at, word in enumerate(last) if word in _LISTS and request.label in (None, table.header[at])]
    who = table.find(*names.WORKER)
    if not places or (who is not None and not last[who].endswith("s")):
        return None

    def lists(place: int) -> list[list[Any]]:
        column = table.all_columns[place]
        cells = (structure(table, column.value(row)) for row in range(len(column)))
        return [cell if isinstance(cell, list) else str(cell).split(",") for cell in cells]

    votes = lists(places[0])
    if who is None:
        people = [[ANONYMOUS + f"-{row}-{turn}" for turn in range(len(own))] for row, own in enumerate(votes)]
        fits = 4 * sum(len(set(map(str, own))) < len(own) for own in votes) > len(votes)
    else:
        fits = list(map(len, people := lists(who))) == list(map(len, votes)) and sum(map(len, votes)) > len(votes)
    if not fits:
        return None
    pairs = enumerate(zip(people, votes, strict=True))
    entries = [(row, str(one).strip(), label) for row, both in pairs for one, label in zip(*both, strict=False)]
    return entries, f"labels listed in {table.header[places[0]]!r}"


def matches(table: Table, request: Request) -> bool:
    return _fields(table, request) is not None or _listed(table, request) is not None


def read(table: Table, request: Request) -> Rows:
    if (found := _nested(table, request) or _listed(table, request)) is None:
        raise table.error("no field holds a list of annotations, each with a user and a label.")
    given: dict[tuple[int, Any], list[Any]] = {}
    for row, worker, label in found[0]:
        given.setdefault((row, worker), []).append(label)
    rows = np.array([row for row, _ in given], dtype=int)
    task, named = tasks_at(table, long.locate(table, Request(task=request.task)).get("task"), rows.max(initial=0) + 1)
    label = Column.of(map(request.answer_in, given.values()))
    return Rows(task.take(rows), Column.of(who for _, who in given), label, f"{named}, {found[1]}", chosen=())
