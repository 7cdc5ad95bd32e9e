"""A task with a list of its annotations, each with a user and a label, as doccano writes them for several users."""

from typing import Any

import numpy as np

from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, tasks_at
from smallcrowd.io.sources.records import Record, RecordTable, as_cell, objects_in
from smallcrowd.io.table import Table, match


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


def matches(table: Table, request: Request) -> bool:
    return _fields(table, request) is not None


def read(table: Table, request: Request) -> Rows:
    if not isinstance(table, RecordTable) or (fields := _fields(table, request)) is None:
        raise table.error("no field holds a list of annotations, each with a user and a label.")
    listed, worker, label = fields
    task, named = tasks_at(table, request.place(table, "task", table.find(*names.TASK)), len(table.records))
    given: dict[tuple[int, Any], list[Record]] = {}
    for row, record in enumerate(table.records):
        for each in objects_in(record, listed):
            given.setdefault((row, as_cell(each.get(worker))), []).append(each)
    answers = (
        Aside.NOT_A_CLASS if "start_offset" in own[0] else request.answer_in([each.get(label) for each in own])
        for own in given.values()
    )
    rows = np.array([row for row, _ in given], dtype=int)
    detail = f"{named}, worker {worker!r} and label {label!r} in {listed!r}"
    return Rows(task.take(rows), Column.of(who for _, who in given), Column.of(answers), detail, chosen=())
