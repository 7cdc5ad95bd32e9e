"""Camtrap DP's observations as labels. What one person saw in one picture, in however many rows, is one answer."""

from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, require
from smallcrowd.io.table import Table


def matches(table: Table, request: Request) -> bool:
    return request.label is None and table.has("observationtype", "scientificname", "classifiedby")


def read(table: Table, request: Request) -> Rows:
    needed = require(table, "Camtrap DP's observations", "observationType", "scientificName", "classifiedBy")
    kind, name, worker = (table.all_columns[place] for place in needed)
    worker = table.column(table.named(request.worker, "--worker")) if request.worker else worker
    task = table.column(table.named(request.task or "mediaID", "--task"))
    if request.task is None and (event := table.find("eventid")) is not None:  # An event's observation has no picture.
        task = task.otherwise(table.column(event))
    label = name.otherwise(kind).mark(kind.where("unclassified".__eq__), Aside.EMPTY)
    seen: dict[tuple[str, str], list[str]] = {}
    for row in range(len(task)):
        seen.setdefault((task.value(row), worker.value(row)), []).append(label.value(row))
    tasks, workers = (Column.of(pair[side] or None for pair in seen) for side in (0, 1))
    answers = Column.of(request.answer_in(list(dict.fromkeys(names))) for names in seen.values())
    return Rows(tasks, workers, answers, "label 'scientificName', or else 'observationType'", chosen=())
