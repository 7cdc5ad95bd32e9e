"""Toloka results: a row per task of an assignment, with `INPUT:`, `OUTPUT:`, `GOLDEN:` and `ASSIGNMENT:` columns."""

from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, require
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import says

_UNFINISHED = {"rejected": Aside.REJECTED, "skipped": Aside.SKIPPED, "expired": Aside.SKIPPED, "active": Aside.DRAFT}


def matches(table: Table, request: Request) -> bool:
    return bool(table.prefixed("output:") and table.prefixed("input:", "assignment:"))


def read(table: Table, request: Request) -> Rows:
    inputs, outputs, golden = table.prefixed("input:"), table.prefixed("output:"), table.prefixed("golden:")
    if request.worker is None:
        [worker] = require(table, "a Toloka results file with workers' ids", "ASSIGNMENT:worker_id")
    else:
        worker = table.named(request.worker, "--worker")
    task = request.place(table, "task", table.find("assignmenttaskid"), inputs)
    # Task ids are optional in a download, and without them the inputs tell the tasks apart.
    naming = list(inputs.values()) if task is None else [task]
    if not naming:
        raise table.error("no column names the task. Download the results with task ids, or pass --task.")
    status, time = table.find("assignmentstatus"), table.find("assignmentsubmitted", "assignmentstarted")
    columns = table.columns([*naming, worker, status, time, *outputs.values(), *golden.values()])
    questions = {name: request.exported(table, columns[place]) for name, place in outputs.items()}
    question = choose_question(table, request.answer and request.answer.removeprefix("OUTPUT:"), questions)
    label, control = questions[question], match(question, golden)
    for word, cause in _UNFINISHED.items():
        label = label.mark(says(columns, status, word), cause)
    gold = None if control is None else request.exported(table, columns[golden[control]])
    detail = f"question {question!r}, task {' and '.join(repr(table.header[place]) for place in naming)}"
    tasks = _joined([columns[place] for place in naming])
    return Rows(tasks, columns[worker], label, detail, read_times(table, time, columns), gold)


def _joined(columns: list[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    rows = ([column.value(row) for column in columns] for row in range(len(columns[0])))
    return Column.of(" | ".join(cells) if any(cells) else None for cells in rows)
