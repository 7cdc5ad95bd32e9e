"""Prodigy's `db-out`: a line per annotation. `answer` is the button pressed, and `accept` the options ticked."""

import re

from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, require
from smallcrowd.io.table import Table
from smallcrowd.io.times import read_times

_MANUAL = re.compile(r".*_manual|relations|text_input")


def matches(table: Table, request: Request) -> bool:
    return table.has("answer") and table.find("taskhash", "inputhash") is not None


def read(table: Table, request: Request) -> Rows:
    [button] = require(table, "a Prodigy export", "answer")
    ticks, view, time = table.find("accept"), table.find("viewid"), table.find("timestamp")
    place = table.named(request.answer, "--label") if request.answer else button if ticks is None else ticks
    people = [request.place(table, "worker", table.find(name)) for name in ("annotatorid", "sessionid")]
    known = [at for at in people if at is not None]
    columns = table.columns([button, place, view, time, *known])
    if not request.answer and place == button and view is not None and columns[view].where(_MANUAL.fullmatch).any():
        raise table.error(
            "these annotations are spans or free input, not classes. Name a field that holds a class with --label. "
            "--label answer reads whether each was accepted."
        )
    label = request.answers(table, columns[place]).mark(columns[button].where("ignore".__eq__), Aside.SKIPPED)
    if place != button:
        label = label.mark(columns[button].where("reject".__eq__), Aside.REJECTED)
    worker = Column.constant(table.owner, len(label))
    for at in reversed(known):
        worker = columns[at].otherwise(worker)
    task, named = _tasks(table, request, worker, binary=place == button)
    return Rows(task, worker, label, f"label {table.header[place]!r}, task {named}", read_times(table, time, columns))


def _tasks(table: Table, request: Request, worker: Column, *, binary: bool) -> tuple[Column, str]:
    """A yes or no belongs to the input and the label or span that was proposed, which the task's hash covers."""
    if request.task is not None:
        place = table.named(request.task, "--task")
        return table.column(place), repr(table.header[place])
    hashed = table.find(*(("taskhash", "inputhash") if binary else ("inputhash", "taskhash")))
    if hashed is not None and (finer := table.find("taskhash")) is not None:
        both = table.columns([hashed, finer])
        if worker.n_pairs(both[finer]) > worker.n_pairs(both[hashed]):  # One input, asked about with other options.
            hashed = finer
    readable = table.places(("id", "text", "image"))
    if hashed is None:
        raise table.error(f"nothing names the task. The columns are {table.listing()}. Pass --task.")
    columns = table.columns([hashed, *readable])
    tasks = columns[hashed].n_used
    for place in readable:
        name = columns[place]
        alike = len(name.ids) == tasks == name.n_pairs(columns[hashed])
        if alike and name.filled.all() and not name.value(0).startswith("data:"):
            return name, repr(table.header[place])
    return columns[hashed], repr(table.header[hashed])
