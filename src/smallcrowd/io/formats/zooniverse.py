"""Zooniverse classification exports: a row per classification, with its answers as JSON in one cell."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from smallcrowd.data import Bools, count, some, suggest
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, list_questions, require
from smallcrowd.io.sources.records import as_cell, parse_cell
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times
from smallcrowd.io.values import NOTHING_HERE, TRUE, says, whole, without_missing

# Coordinates and survey details make nearly every cell unique, and a unique cell has to be parsed on its own.
_OBJECT = r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}'
_NUMBERS = r'"(?:x|y|[xy][12]|[xy]_center|r|rx|ry|width|height|angle|rotation)":-?\d[\d.e+-]*,'
_COORDINATES = f'{_NUMBERS}|,"filters":{_OBJECT}'
_DETAILS = f'{_COORDINATES}|,"answers":{_OBJECT}'
_NO_LONGER_KNOWN = "unknown answer label"
"""What the exporter writes for an answer that the workflow's version does not have."""


def matches(table: Table, request: Request) -> bool:
    return table.has("annotations", "workflowid") and table.find("subjectids", "subjectdata") is not None


def read(table: Table, request: Request) -> Rows:
    annotations, workflow = require(table, "a Zooniverse classification export", "annotations", "workflow_id")
    worker = request.place(table, "worker", table.find("username", "userid"))
    if worker is None:
        raise table.error("the column user_name is missing. Name the workers' column with --worker.")
    task, inside = _task_source(table, request)
    name, version, time, address, *experts = map(
        table.find, ("workflowname", "workflowversion", "createdat", "userip", "goldstandard", "expert")
    )
    address = address if table.keys[worker] == "userid" else None
    follow_up = "." in (request.answer or "")
    trim = _COORDINATES if follow_up or (request.multiple and request.sets is not False) else _DETAILS
    wanted = [annotations, workflow, worker, task, name, version, time, address, *experts]
    columns = table.columns(wanted, {annotations: trim})

    cells = columns[annotations]
    questions, titles = _questions(table, request, cells, follow_up)
    flows = columns[workflow].map(lambda value: whole(str(value)))
    names = None if name is None else columns[name]
    chosen, flow = _choose_workflow(table, request, flows, names, cells, (questions, titles))
    versions = None if version is None else columns[version]
    if versions is not None and "@" in (request.workflow or ""):
        chosen &= _in_version(table, str(request.workflow), versions.mark(~chosen, Aside.EMPTY))
    offered, wordings = _offered(cells.take(chosen), questions, titles)
    offered = offered if follow_up else _without_follow_ups(offered)
    question = choose_question(table, request.answer, offered, {name: texts[-1] for name, texts in wordings.items()})
    label = cells.recode(questions[question].codes, questions[question].ids)
    label = label.mark(flows.filled & ~chosen, Aside.OTHER_WORKFLOW)

    detail = f"workflow {flow}, question {question}"
    if versions is not None:
        detail += f", {count(int(np.count_nonzero(versions.take(label.filled).counts())), 'version')}"
    if len(wordings.get(question, ())) > 1:
        table.note(
            f"The wording of {question} differs between versions: {some(wordings[question], 3)}. If its meaning "
            "changed, choose versions with --workflow ID@VERSION or ID@FIRST-LAST."
        )
    label = label.mark(label.where(lambda text: _NO_LONGER_KNOWN in text), Aside.NOT_A_CLASS)
    if question not in wordings and (empty := int(label.where(NOTHING_HERE.__eq__).sum())):
        table.note(
            f"A survey with no species chosen is the class {NOTHING_HERE!r} ({count(empty, 'label')}). "
            "--rename and --ignore-label apply to it."
        )
    workers = without_missing(table, columns[worker])
    if address is not None:
        workers = workers.otherwise(columns[address].map(lambda value: f"not-logged-in-{value}"))
    tasks = _from_subject_data(table, columns[task], request.task) if inside else columns[task]
    rows = Rows(tasks, workers, label, detail, read_times(table, time, columns), chosen=("question", "workflow"))
    rows.move_to_gold(np.any([says(columns, place, *TRUE, "expert", "owner") for place in experts], axis=0))
    return rows


def _task_source(table: Table, request: Request) -> tuple[int, bool]:
    """The column for the task, and whether the task lies inside its JSON. Early exports lack subject_ids."""
    data = table.find("subjectdata")
    if request.task is not None and (data is None or match(request.task, table.header)):
        return table.named(request.task, "--task"), False
    ids = table.find("subjectids", "subjectid")
    if request.task is None and ids is not None:
        return ids, False
    return require(table, "a Zooniverse classification export", "subject_data")[0], True


def _from_subject_data(table: Table, cells: Column, wanted: str | None) -> Column:
    """Each cell maps subject ids to the columns of the project's manifest."""
    meant: dict[tuple[str, ...], str | None] = {}

    def field(subject: Any) -> Any:
        fields = tuple(subject) if isinstance(subject, dict) else ()
        if fields not in meant:
            meant[fields] = table.choose(str(wanted).removeprefix("subject_data."), "--task", fields)
        return subject[meant[fields]] if meant[fields] else None

    def task(text: Any) -> Any:
        subjects = parse_cell(str(text), table.name)
        if not isinstance(subjects, dict):
            return None
        values = list(subjects) if wanted is None else [as_cell(field(subject)) for subject in subjects.values()]
        return ";".join(str(value) for value in values if value is not None)

    tasks = cells.map(task).stripped()
    if wanted is not None and not tasks.filled.any():
        fields = sorted({name for names in meant for name in names} - {"retired"})
        raise table.error(
            f"subject_data has no field {wanted!r} for --task.{suggest(wanted, fields)} It has {some(fields, 30)}."
        )
    return tasks


def _questions(
    table: Table, request: Request, cells: Column, follow_ups: bool
) -> tuple[dict[str, Column], dict[str, Column]]:
    """For each question, its answer and its wording in each distinct cell."""
    values: dict[str, dict[int, list[Any]]] = {}
    wordings: dict[str, dict[int, str]] = {}
    for code, text in enumerate(cells.ids.text):
        annotations = parse_cell(text, table.name)
        if not isinstance(annotations, list):
            raise table.error(
                f"the annotations are not a JSON list: {text[:60]!r}. A spreadsheet may have cut them short; "
                "use the export as it was downloaded.",
                int(np.argmax(cells.codes == code)),
            )
        for name, wording, value in _answers(annotations, follow_ups):
            values.setdefault(name, {}).setdefault(code, []).append(value)
            if isinstance(wording, str) and wording.strip():
                wordings.setdefault(name, {})[code] = wording.strip()
    every = range(len(cells.ids))
    return (
        {
            name: Column.of(request.answer_in(given[code]) if code in given else Aside.NOT_ASKED for code in every)
            for name, given in values.items()
        },
        {name: Column.of(map(given.get, every)) for name, given in wordings.items()},
    )


def _answers(annotations: list[Any], follow_ups: bool) -> Iterator[tuple[str, Any, Any]]:
    for annotation in annotations:
        if not isinstance(annotation, dict) or "task" not in annotation:
            continue
        name, value = str(annotation["task"]), annotation.get("value")
        parts = [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []
        if any("task" in part for part in parts):  # A combo task holds other tasks.
            yield from _answers(parts, follow_ups)
        elif len(parts) > 1 and all("select_label" in part for part in parts):  # Dropdowns, each its own question.
            for part in parts:
                yield f"{name}.{part['select_label']}", None, part
        elif value == [] and "task_label" not in annotation:  # Of the tasks that give a list, only a survey lacks it.
            yield name, None, NOTHING_HERE
        else:
            yield name, annotation.get("task_label"), value
            for part in parts:
                if follow_ups and isinstance(part.get("answers"), dict):  # A survey's follow-up questions.
                    for follow_up, answer in part["answers"].items():
                        yield f"{name}.{follow_up}", None, answer


def _offered(
    cells: Column, questions: dict[str, Column], titles: dict[str, Column]
) -> tuple[dict[str, Column], dict[str, list[str]]]:
    """The questions asked in these rows, with their answers row by row, and their wordings."""
    used = cells.counts() > 0
    asked = {name: answers for name, answers in questions.items() if (answers.codes[used] != Aside.NOT_ASKED).any()}
    wordings = {name: titles[name].take(used).compact().ids.text for name in asked if name in titles}
    offered = {name: cells.recode(answers.codes, answers.ids) for name, answers in asked.items()}
    return offered, {name: texts for name, texts in wordings.items() if texts}


def _without_follow_ups(questions: dict[str, Column]) -> dict[str, Column]:
    return {name: found for name, found in questions.items() if "." not in name or name.split(".")[0] not in questions}


def _choose_workflow(
    table: Table,
    request: Request,
    flows: Column,
    names: Column | None,
    cells: Column,
    parsed: tuple[dict[str, Column], dict[str, Column]],
) -> tuple[Bools, str]:
    ids = flows.ids.text
    titles = [names.value(int(row)) if names else "" for row in flows.first_rows()]
    wanted = (request.workflow or "").rsplit("@", 1)[0]
    codes = list(range(len(ids)))
    if wanted:
        parts = [wanted] if wanted in titles else wanted.split(",")
        named = [[code for code in codes if match(part, (ids[code], titles[code]))] for part in parts]
        codes = sorted({code for found in named for code in found})
    if len(codes) == 1 or (wanted and codes):
        return np.isin(flows.codes, codes), ",".join(ids[code] for code in codes)
    if not ids:
        raise table.error("it holds no classifications.")
    lines = [f"there is no workflow {wanted!r}. Choose from:" if wanted else "it holds several workflows. Choose from:"]
    for code, size in enumerate(flows.counts().tolist()[:40]):
        offered, wordings = _offered(cells.take(flows.codes == code), *parsed)
        flag = f"--workflow {shlex.quote(ids[code])} "
        lines.append(f"{titles[code] or 'Workflow'} ({count(size, 'classification')})")
        latest = {name: texts[-1] for name, texts in wordings.items()}
        lines.append(list_questions(_without_follow_ups(offered), latest, flag))
    raise table.error("\n".join(lines))


def _in_version(table: Table, workflow: str, versions: Column) -> Bools:
    """A version is two counters, `major.minor`. `12` covers every `12.x`; `12-15.3` and `12-` are ranges."""
    wanted = workflow.rsplit("@", 1)[1]
    first, dash, last = wanted.partition("-")
    low, high = _counters(first), _counters(last if dash else first)

    def fits(text: str) -> bool:
        version = _counters(text)
        if version is None or low is None or high is None:
            return False
        return low <= version and version[: len(high)] <= high

    rows = versions.where(fits)
    if not rows.any():
        present = versions.compact().ids
        raise table.error(
            f"no version is {wanted!r}. The versions are {some(present.take(present.natural_order()).text, 40)}."
        )
    return rows


def _counters(version: str) -> tuple[int, ...] | None:
    parts = version.replace(",", ".").split(".") if version else []
    return tuple(map(int, parts)) if all(part.isdecimal() and len(part) < 10 for part in parts) else None
