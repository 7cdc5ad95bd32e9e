"""Mechanical Turk batch results: a row per assignment, with `Input.` and `Answer.` columns."""

import re
from typing import Any

import numpy as np

from smallcrowd.data import count, fold, some
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, matching, require, tasks_at
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import fields_of, says, structure, without_missing


def matches(table: Table, request: Request) -> bool:
    return table.has("hitid", "workerid") and bool(table.prefixed("answer."))


def read(table: Table, request: Request) -> Rows:
    hit, worker = require(table, "a Mechanical Turk batch file", "HITId", "WorkerId")
    inputs, outputs = table.prefixed("input."), table.prefixed("answer.")
    worker = request.place(table, "worker", worker)
    status, reject, time = table.find("assignmentstatus"), table.find("reject"), table.find("submittime", "accepttime")
    columns = table.columns([hit, worker, status, reject, time, *outputs.values()])

    questions = _questions(table, request, {name: columns[place] for name, place in outputs.items()})
    wanted = request.answer and re.sub(r"(?i)(^|,)answer\.", r"\1", request.answer)
    chosen = matching(wanted, list(questions)) if wanted else []
    if len(chosen) > 1:
        task, detail = _paired_tasks(table, request, inputs, chosen, columns[hit])
    else:
        chosen = chosen or [choose_question(table, wanted, questions, advice=_advice(list(questions)))]
        task, named = tasks_at(table, request.place(table, "task", hit, inputs), 0)
        detail = f"question {chosen[0]!r}, {named}"

    rejected = says(columns, status, "rejected")
    if reject is not None:  # Filled in by a requester who is about to upload the file as a review.
        rejected |= without_missing(table, columns[reject]).filled
    label = Column.stack([questions[name].mark(rejected, Aside.REJECTED) for name in chosen], across=True)
    row = np.repeat(np.arange(len(rejected)), len(chosen))
    times = read_times(table, time, columns)
    return Rows(task, columns[worker].take(row), label, detail, None if times is None else times[row])


def _questions(table: Table, request: Request, columns: dict[str, Column]) -> dict[str, Column]:
    """Crowd forms put all answers into one JSON cell, or give each radio button a column of true and false."""
    packed = match("taskAnswers", columns)
    if packed is not None:
        cells = columns.pop(packed)
        columns |= fields_of(cells, [_form(table, text) for text in cells.ids.tolist()])
    buttons: dict[str, dict[str, Column]] = {}
    for name, column in columns.items():
        if "." in name and set(map(fold, column.ids.text)) <= {"true", "false"}:
            group, option = name.split(".", 1)
            buttons.setdefault(group, {})[option] = column
    # Buttons that each have their own name, and the default value `on`, form one group between them.
    if len(singles := [group for group, options in buttons.items() if list(options) == ["on"]]) > 1:
        buttons["choice"] = {group: buttons[group]["on"] for group in singles}
    grouped = {group: _ticked(request, options) for group, options in buttons.items() if len(options) > 1}
    members = {id(column) for group in grouped for column in buttons[group].values()}
    plain = {
        name: request.exported(table, column, "|")  # Ticked boxes.
        for name, column in columns.items()
        if id(column) not in members or (request.answer or "").endswith(name)
    }
    return grouped | plain


def _form(table: Table, text: Any) -> dict[str, Any]:
    form = structure(table, text)
    form = form[0] if isinstance(form, list) and form else form
    return form if isinstance(form, dict) else {}


def _ticked(request: Request, options: dict[str, Column]) -> Column:
    ticks = np.stack([column.among("true") for column in options.values()], axis=1)
    patterns, pattern = np.unique(ticks, axis=0, return_inverse=True)
    label = Column.of(request.answer_in(dict(zip(options, row, strict=True))) for row in patterns.tolist())
    return label.take(pattern).mark(~np.any([column.filled for column in options.values()], axis=0), Aside.EMPTY)


def _advice(questions: list[str]) -> str:
    patterns = Column.of(re.sub(r"\d+", "*", name) for name in questions)
    series = patterns.ids.take(patterns.counts() > 1).text
    return "".join(f"\n  --question '{pattern}'  (each as a task of its own)" for pattern in series)


def _paired_tasks(
    table: Table, request: Request, inputs: dict[str, int], chosen: list[str], hit: Column
) -> tuple[Column, str]:
    """Each answer's task is the input of the same name or, failing that, with the same number."""
    offered = list(inputs)
    if request.task is not None:
        offered = matching(re.sub(r"(?i)(^|,)input\.", r"\1", request.task), offered)
        if not offered:
            raise table.error(f"no input fits --task {request.task!r}. The inputs are {some(list(inputs), 30)}.")
    paired = []
    for name in chosen:
        numbered = [other for other in offered if _numbers(other) == _numbers(name) != []]
        paired.append(match(name, offered) or (numbered[0] if len(numbered) == 1 else None))
    found = [name for name in paired if name is not None]
    detail = f"{count(len(chosen), 'task')} per HIT"
    if len(set(found)) == len(chosen):
        columns = table.columns(inputs[name] for name in found)
        tasks = [columns[inputs[name]] for name in found]
        return Column.stack(tasks, across=True), f"{detail}, named by {some([f'Input.{name}' for name in found], 2)}"
    if request.task is not None:
        raise table.error(
            f"the inputs {some(offered)} cannot be paired with the answers {some(chosen)}, by name or by number. "
            "Give --task a pattern that fits one input per answer, with * for the part that differs."
        )
    table.note(
        "The answers have no inputs of the same name or number, so each task is named by its HIT and answer. "
        "To name them by an input, give --task a pattern for those, with * for the part that differs."
    )
    return Column.stack([_suffixed(hit, name) for name in chosen], across=True), detail


def _numbers(name: str) -> list[str]:
    return [digits.lstrip("0") for digits in re.findall(r"\d+", name)]


def _suffixed(hit: Column, name: str) -> Column:
    return hit.map(lambda value: f"{value}/{name}")
