"""PyBossa task runs, as JSON or CSV, and the task file that may come with them.

The answer is in `info`: a bare value, or an object with a field per question. CSV exports have spelled its fields as
`task_runinfo__field`, `task_run__info__field` and `info_field`.
"""

import re
from functools import reduce
from typing import Any

from smallcrowd.data import as_text, some, suggest
from smallcrowd.io.columns import Column
from smallcrowd.io.rows import Request, Rows, choose_question
from smallcrowd.io.sources.records import flatten
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import fields_of, structure, whole, without_missing

_INFO = ("task_runinfo__", "task_run__info__", "taskinfo__", "task__info__", "info.", "info_")


def _find(table: Table, *names: str) -> int | None:
    return table.find(*(prefix + name for name in names for prefix in ("taskrun", "")))


def _is_runs(table: Table) -> bool:
    has_info = _find(table, "info") is not None or bool(table.prefixed(*_INFO))
    return has_info and None not in (_find(table, "taskid"), _find(table, "userip", "finishtime"))


def _is_tasks(table: Table) -> bool:
    return None not in (table.find("nanswers", "tasknanswers"), table.find("id", "taskid")) and not _is_runs(table)


def matches(table: Table, request: Request) -> bool:
    has_state = table.find("state", "taskstate", "quorum", "taskquorum") is not None
    return _is_runs(table) or (_is_tasks(table) and has_state)


def read(table: Table, request: Request) -> Rows | None:
    if _is_tasks(table):
        return None
    task, user, address = _find(table, "taskid"), _find(table, "userid"), _find(table, "userip")
    external = _find(table, "externaluid")
    if request.worker is not None:
        user, address, external = table.named(request.worker, "--worker"), None, None
    if task is None or (user is None and address is None):
        raise table.error(f"PyBossa task runs need task_id, and user_id or user_ip. The columns are {table.listing()}.")
    time = _find(table, "finishtime", "created")
    columns = table.columns([task, user, address, external, time])
    fields = _info(table, request)
    wanted = request.answer and re.sub(f"^({'|'.join(map(re.escape, _INFO))})", "", request.answer)
    question = choose_question(table, wanted, fields)

    # Some sites store a hash in place of the address, and anonymous runs may carry an id from another system.
    people = [_ids(table, columns[place]) for place in (user, external, address) if place is not None]
    worker = reduce(Column.otherwise, people)
    tasks, detail = _tasks(table, request, _ids(table, columns[task]), fields)
    return Rows(tasks, worker, fields[question], f"question {question!r}, {detail}", read_times(table, time, columns))


def _ids(table: Table, column: Column) -> Column:
    return without_missing(table, column).map(lambda value: whole(as_text(value)))


def _info(table: Table, request: Request) -> dict[str, Column]:
    """Each field of `info`, taken from its JSON where that is present, since there `None` cannot mean missing."""
    whole_info, spread = table.find("taskruninfo", "taskinfo", "info"), table.prefixed(*_INFO)
    columns = table.columns([whole_info, *spread.values()])
    fields = {name: request.without_missing(table, columns[place]) for name, place in spread.items()}
    if whole_info is not None:
        cells = request.without_missing(table, columns[whole_info])
        for name, field in fields_of(cells, [_fields(table, value) for value in cells.ids.tolist()]).items():
            inside = field.stripped()
            fields[name] = inside.otherwise(fields[name]) if name in fields else inside
    return {name: request.answers(table, column) for name, column in fields.items()}


def _fields(table: Table, value: Any) -> dict[str, Any]:
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"':  # A bare answer, written as JSON.
        inner = structure(table, f"[{value}]")
        value = inner[0] if isinstance(inner, list) else value
    info = structure(table, value)
    if isinstance(info, list) and len(info) == 1 and isinstance(info[0], dict):
        info = info[0]
    return flatten(info) if isinstance(info, dict) else {"info": info}


def _tasks(table: Table, request: Request, ids: Column, own: dict[str, Column]) -> tuple[Column, str]:
    """The tasks by id or, with --task, by a field of the task file or of the run itself."""
    files = [other for other in request.tables if _is_tasks(other)]
    names: dict[str, str] = {}
    available = list(own)
    for file in files:
        fields = _info(file, request)
        available += fields
        name = None if request.task is None else file.choose(request.task, "--task", fields)
        listed = _ids(file, file.column(file.find("id", "taskid") or 0))
        if name is not None:
            names |= {listed.value(row): fields[name].value(row) for row in range(len(listed))}
        elif request.task is None:
            table.note(
                f"Tasks keep their ids. To name them by a field of {file.name}, "
                f"pass --task with one of {some(list(fields), 10)}."
            )
    if request.task is None:
        return ids, "task 'task_id'"
    if names:
        return ids.map(lambda value: names.get(value) or None), f"task {request.task!r} of the task file"
    if name := table.choose(request.task, "--task", own):
        return own[name], f"task {name!r}"
    if name := match(request.task, table.header):
        return table.column(table.header.index(name)), f"task {name!r}"
    advice = "" if files else " If it belongs to the tasks, give the task file as well."
    raise table.error(
        f"there is no field {request.task!r} for --task.{suggest(request.task, available)} "
        f"The fields are {some(available, 30)}.{advice}"
    )
