"""The worker responses of SageMaker Ground Truth: a file for each task, in a folder that is the task's number."""

from os.path import commonpath
from pathlib import Path
from typing import Any

from smallcrowd.io.columns import Column
from smallcrowd.io.rows import Request, Rows, choose_question, require, tasks_at
from smallcrowd.io.sources.records import RecordTable, object_in
from smallcrowd.io.table import Table
from smallcrowd.io.times import read_times


def matches(table: Table, request: Request) -> bool:
    return isinstance(table, RecordTable) and table.has("workerid") and bool(table.prefixed("answercontent."))


def read(table: Table, request: Request) -> Rows:
    if not isinstance(table, RecordTable):
        raise table.error("this is not JSON. Give the folder annotations/worker-response of the job's output.")
    [worker] = require(table, "a Ground Truth worker response", "workerId")
    worker, time = request.place(table, "worker", worker), table.find("submissiontime")
    columns = table.columns([worker, time])
    contents = [object_in(record, "answerContent") for record in table.records]
    questions = request.by_question([{name: _labels(value) for name, value in each.items()} for each in contents])
    wanted = request.answer and request.answer.removeprefix("answerContent.").removesuffix(".label")
    question = choose_question(table, wanted, questions)
    if request.task is None:
        task, named = Column.constant(_folder(table, request), len(contents)), "the folder as the task"
    else:
        task, named = tasks_at(table, table.named(request.task, "--task", table.prefixed("answercontent.")), 0)
    detail = f"question {question!r}, {named}"
    return Rows(task, columns[worker], questions[question], detail, read_times(table, time, columns))


def _labels(value: Any) -> Any:
    return value["labels"] if isinstance(value, dict) and "labels" in value else value


def _folder(table: Table, request: Request) -> str:
    """Its number, after any iteration but the first and what tells its job from others; or the file's own name."""
    paths = [Path(other.name).absolute().parent for other in (request.tables[0], request.tables[-1], table)]
    if not paths[-1].name.isdecimal():
        return table.owner
    jobs = [path.parent.parent if path.parent.name.startswith("iteration-") else path.parent for path in paths]
    return "/".join(part for part in paths[-1].relative_to(commonpath(jobs)).parts if part != "iteration-1")
