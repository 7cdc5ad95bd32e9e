"""Label Studio exports: the full JSON, in which tasks hold annotations, and the flat CSV, TSV and JSON-MIN."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from smallcrowd.data import as_text, count
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.names import CONTENT, LABEL, THINGS, key
from smallcrowd.io.rows import Origin, Request, Rows, choose_question, likely_questions, list_questions, require
from smallcrowd.io.sources.records import Record, RecordTable, flatten, object_in, objects_in
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import TRUE, choices, one_answer, says

_OWN = re.compile(r"(annotation)?id|annotator|(created|updated)at|leadtime|agreement|wascancelled|groundtruth")
_UPLOAD = re.compile(r"^(?:.*/)?upload/\d+/[0-9a-f]{8}-")
"""What a server puts before the name of an uploaded file."""
_DRAFT: Record = {}
"""Stands for each draft, whose content is not read."""
_SKIP, _TRUTH = ("was_cancelled", "skipped"), ("ground_truth", "honeypot")
_LISTS = ("annotations", "completions")  # The second is the name before version 1.


def _is_full(table: Table) -> bool:
    return isinstance(table, RecordTable) and any(
        (isinstance(record.get("data"), dict) and any(isinstance(record.get(name), list) for name in _LISTS))
        or _is_lone_annotation(record)
        for record in table.records[:100]
    )


def _is_lone_annotation(record: Record) -> bool:
    """Cloud storage receives a file per annotation, with the task inside."""
    return "result" in record and "completed_by" in record and isinstance(record.get("task"), dict)


def matches(table: Table, request: Request) -> bool:
    flat = table.has("annotator", "annotationid", "id") and table.find("leadtime", "updatedat") is not None
    return flat or _is_full(table)


def read(table: Table, request: Request) -> Rows:
    if isinstance(table, RecordTable) and _is_full(table):
        return _read_full(table, request)
    task, worker = require(table, "a Label Studio export", "id", "annotator")
    columns = dict(table.all_columns)
    fields = {name: at for at, name in enumerate(table.header) if name and not _OWN.fullmatch(table.keys[at])}
    named, worker = request.place(table, "task", task), request.place(table, "worker", worker)
    for name in [name for name in fields if name.endswith(".choices")]:  # In JSON-MIN, several choices are an object.
        several = fields.pop(name)
        place = fields.setdefault(name.removesuffix(".choices"), several)
        columns[place] = columns[place].otherwise(columns[several])
    candidates = {name: request.exported(table, columns[at]) for name, at in fields.items() if at != named}
    likely = likely_questions(candidates, columns[task])
    wanted = request.answer
    # A class comes again, or differs between workers. What does neither is the task's own data.
    n_tasks = len(columns[task].ids)
    is_data = (columns[task].n_pairs(field) == len(field.ids) == n_tasks > 1 for field in likely.values())
    if wanted is None and all(is_data) and set(LABEL).isdisjoint(map(key, likely)):
        raise table.error(
            "it holds no answers, only the tasks' own data. Export the full JSON, or name a field that is an "
            f"answer after all:\n{list_questions(likely, {})}"
        )
    known = wanted is not None and match(wanted, candidates) is not None
    question = choose_question(table, wanted, candidates if known else likely)
    detail = f"question {question!r}, task {table.header[named]!r}"
    label = candidates[question].mark(says(columns, table.find("wascancelled"), *TRUE), Aside.SKIPPED)
    rows = Rows(columns[named], columns[worker], label, detail, read_times(table, table.find("createdat"), columns))
    data = {name: field for name, field in candidates.items() if name != question}
    rows.origin = _origin(table, request, rows.task, columns, data)
    rows.move_to_gold(says(columns, table.find("groundtruth"), *TRUE))
    return rows


def _read_full(table: RecordTable, request: Request) -> Rows:
    pairs = list(_annotations(table.records))
    # A control in which nothing was ticked leaves no result.
    questions = request.by_question([_results(annotation) for _, annotation in pairs], absent=[])
    question = choose_question(table, request.answer, questions)
    flat = RecordTable(table.name, [_row(task, annotation) for task, annotation in pairs]).standing_for(table)
    task = flat.named(request.task or "id", "--task", {"id": 0} if request.task is None else flat.prefixed("data."))
    worker, time = flat.named(request.worker or "annotator", "--worker"), flat.find("createdat")
    columns = flat.all_columns if len(request.tables) > 1 else flat.columns([task, worker, time])
    label, causes = questions[question], Column.of(_set_aside(annotation) for _, annotation in pairs).codes
    label = Column(np.where(causes < Aside.EMPTY, causes, label.codes), label.ids)
    detail = f"question {question!r}, task {flat.header[task]!r}"
    rows = Rows(columns[task], columns[worker], label, detail, read_times(flat, time, columns))
    rows.move_to_gold(np.array([_flagged(annotation, _TRUTH) for _, annotation in pairs], dtype=bool))
    if not any(map(_is_lone_annotation, table.records)):
        data = {name: columns[place] for name, place in flat.prefixed("data.").items() if place in columns}
        rows.origin = _origin(flat, request, rows.task, columns, data)
    if unanswered := sum(not _is_lone_annotation(task) and not any(map(task.get, _LISTS)) for task in table.records):
        table.note(f"{count(unanswered, 'task')} without any annotation left out.")
    return rows


def _origin(
    table: Table, request: Request, task: Column, columns: dict[int, Column], data: dict[str, Column]
) -> Origin | None:
    """The content is what --task names, or else the first field of the task's data that tells the tasks apart."""
    annotation, created = table.find("annotationid"), table.find("createdat")
    if len(request.tables) < 2 or annotation is None or created is None:
        return None
    usual = sorted(data, key=lambda name: key(name) not in (*THINGS, *CONTENT))
    shown = [task] if request.task else [data[name] for name in usual]
    fields = (field.map(lambda value: _UPLOAD.sub("", as_text(value))) for field in shown)
    unique = (field for field in fields if task.n_pairs(field) == field.n_used == task.n_used)
    moment = columns[created].map(lambda value: re.sub(r"\D", "", as_text(value))[:14])
    return Origin(table.owner, columns[annotation], moment, next(unique, None))


def read_annotation(annotation: Record, question: str, multiple: bool = False) -> tuple[Any, Any, bool]:
    """For the live connector: the worker, their answer or the `Aside` for none, and whether it is ground truth."""
    answer = _set_aside(annotation) or one_answer(given := _results(annotation).get(question))
    if multiple and answer is Aside.MULTIPLE_ANSWERS:
        answer = ";".join(as_text(name) for name, _ in choices(given) if name is not None)
    return _row({}, annotation)["annotator"], answer, _flagged(annotation, _TRUTH)


def _flagged(annotation: Record, flags: tuple[str, ...]) -> bool:
    return any(annotation.get(flag) is True for flag in flags)


def _set_aside(annotation: Record) -> Aside | None:
    if annotation.get("last_action") == "rejected":
        return Aside.REJECTED
    return Aside.DRAFT if annotation is _DRAFT else Aside.SKIPPED if _flagged(annotation, _SKIP) else None


def _annotations(records: list[Record]) -> Iterator[tuple[Record, Record]]:
    for record in records:
        if _is_lone_annotation(record):
            yield record["task"], record
        else:
            yield from ((record, annotation) for name in _LISTS for annotation in objects_in(record, name))
            yield from ((record, _DRAFT) for _ in (record["drafts"] if isinstance(record.get("drafts"), list) else ()))


def _results(annotation: Record) -> dict[str, list[Any]]:
    results: dict[str, list[Any]] = {}
    for result in objects_in(annotation, "result"):
        if "from_name" in result:
            value = result.get("value")
            if isinstance(value, dict) and len(value) == 1 and "taxonomy" not in value:
                [value] = value.values()  # Named after the kind of control: choices, rating, text, selected.
            results.setdefault(str(result["from_name"]), []).append(value)
    return results


def _row(task: Record, annotation: Record) -> Record:
    """`completed_by` is a number, or an object in some exports."""
    who = annotation.get("completed_by")
    person = who if isinstance(who, dict) else {"id": who}
    return {
        "id": task.get("id"),
        "annotator": person.get("email") if person.get("id") is None else person["id"],
        "email": person.get("email"),
        "created_at": annotation.get("created_at"),
        "annotation_id": annotation.get("id"),
        **flatten(object_in(task, "data"), "data."),
    }
