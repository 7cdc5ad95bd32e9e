"""Argilla's records: a row per task, with everybody's responses inside it. Suggestions are not read."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request, Rows, choose_question, tasks_at
from smallcrowd.io.table import Table
from smallcrowd.io.values import structure

_UNFINISHED = {"draft": Aside.DRAFT, "discarded": Aside.SKIPPED}


def _places(table: Table) -> list[int]:
    """Version 2 nests responses under their question, or flattens them into lists. Version 1 has a column for each."""
    return [
        place
        for place, name in enumerate(table.header)
        if name.partition(".")[0] == "responses"
        or f"{name}-suggestion" in table.header
        or (name.endswith(".responses") and f"{name}.users" in table.header)
    ]


def matches(table: Table, request: Request) -> bool:
    hinted = any("responses" in name or name.endswith("-suggestion") for name in table.header)
    return hinted and next(_responses(table), None) is not None


def read(table: Table, request: Request) -> Rows:
    found: dict[str, list[tuple[int, Any, Any]]] = {}
    responses = list(_responses(table))
    drafts = set() if any(response.get("status") for *_, response in responses) else _with_drafts(table, responses)
    for row, name, response in responses:
        status = "draft" if row in drafts else str(response.get("status"))
        answer = _UNFINISHED.get(status) or request.answer_in(response.get("value"))
        found.setdefault(name, []).append((row, response["user_id"], answer))
    labels = {name: Column.of(answer for _, _, answer in given) for name, given in found.items()}
    question = choose_question(table, request.answer, labels)
    rows, users, _ = zip(*found[question], strict=True)
    place = request.place(table, "task", table.find("id", "externalid"), table.prefixed("fields.", "metadata."))
    has_ids = place is not None and table.all_columns[place].filled.any()
    task, named = tasks_at(table, place if has_ids else None, max(rows) + 1)
    return Rows(task.take(np.array(rows)), Column.of(users), labels[question], f"question {question!r}, {named}")


def _with_drafts(table: Table, responses: list[tuple[int, str, dict[str, Any]]]) -> set[int]:
    """Without the responses' statuses: the records that are pending, with as many workers as a completed one has."""
    table.note(
        "This export does not say which responses were submitted, so drafts and discards may count as labels. "
        "Export `records.to_list(flatten=True)`, which does."
    )
    if (place := table.find("status")) is None:
        return set()
    status = table.all_columns[place]
    workers = Counter(row for row, _ in {(row, str(response["user_id"])) for row, _, response in responses})
    enough = min((size for row, size in workers.items() if status.value(row) == "completed"), default=np.inf)
    return {row for row, size in workers.items() if status.value(row) == "pending" and size >= enough}


def _responses(table: Table) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each with its row and question, as `user_id`, `value` and perhaps `status`."""

    def cells(name: str) -> list[Any]:
        column = table.all_columns[table.header.index(name)] if name in table.header else None
        return [column and structure(table, column.value(row)) for row in range(len(table.all_columns[0]))]

    for name in (table.header[place] for place in _places(table)):
        question = name.removeprefix("responses.").removesuffix(".responses")
        beside = zip(cells(name), cells(f"{name}.users"), cells(f"{name}.status"), strict=True)
        for row, (cell, users, states) in enumerate(beside):
            if isinstance(cell, list) and isinstance(users, list):
                flat = zip(cell, users, states or [None] * len(cell), strict=False)
                cell = [{"value": value, "user_id": user, "status": status} for value, user, status in flat]
            for asked, responses in (cell if isinstance(cell, dict) else {question: cell}).items():
                for response in responses if isinstance(responses, list) else ():
                    yield from ((row, *pair) for pair in _by_question(asked, response))


def _by_question(question: str, response: Any) -> list[tuple[str, dict[str, Any]]]:
    if not isinstance(response, dict) or "user_id" not in response:
        return []
    if isinstance(values := response.get("values"), dict):
        return [(name, response | {"value": value}) for name, value in values.items()]
    return [(question, response)] if "value" in response else []
