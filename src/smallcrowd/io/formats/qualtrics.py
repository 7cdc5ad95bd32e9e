"""Qualtrics responses: a row per worker, under three rows of headings: names, wordings and import ids."""

import re
from collections.abc import Sequence

import numpy as np

from smallcrowd.data.ids import as_text, fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import form, long
from smallcrowd.io.guessing.columns import task_columns
from smallcrowd.io.rows import Request, Rows, matching, require
from smallcrowd.io.table import Table

_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set)|recipient.*"
    r"|external(data)?reference|location(latitude|longitude)|distributionchannel|userlanguage|sc\d+"
)
_NO_ANSWER = re.compile(r".*_(\d+_TEXT|DO(_\d+)?|First Click|Last Click|Page Submit|Click Count)", re.IGNORECASE)
_NOT_REAL = ("survey preview", "survey test", "spam", "preview spam", "imported spam", "1", "2", "8", "9", "12", "17")
"""Statuses, as text and as their codes."""
_SEEN = "-99"
"""What an export may put for a question that was shown and not answered."""


def matches(table: Table, request: Request) -> bool:
    return table.has("responseid") and sum(map(table.has, ("startdate", "enddate", "recordeddate", "finished"))) >= 2


def read(table: Table, request: Request) -> Rows:
    [response] = require(table, "a Qualtrics export", "ResponseId")
    columns, wordings, imports, above = table.all_columns, table.header, None, 0
    for row in range(min(2, len(columns[response]))):
        cells = [column.value(row) for column in columns.values()]
        if "ImportId" in cells[response]:
            imports, above = cells, row + 1
        elif names.key(cells[response]) == "responseid":
            wordings, above = cells, row + 1
    body = _Responses(table, above)
    columns = body.all_columns
    unreal = np.zeros(len(columns[response]), dtype=bool)
    if (status := table.find("status")) is not None:
        unreal = columns[status].where(lambda text: fold(text) in _NOT_REAL)
    if request.label is not None:  # Each response is one label.
        rows = long.read(body, request)
        rows.label = rows.label.mark(unreal, Aside.REJECTED)
        return rows

    worker = table.named(request.worker, "--worker") if request.worker else response
    asked = [
        place
        for place, name in enumerate(table.header)
        if name and place != worker and not _OWN.fullmatch(table.keys[place]) and not _NO_ANSWER.fullmatch(name)
    ]
    if request.task is not None:
        tasks = [table.header.index(name) for name in matching(request.task, table.header)]
    else:
        asked = [place for place in asked if imports is None or "QID" in imports[place]]
        tasks = task_columns(body, {place: columns[place] for place in asked}, wordings)
    if not tasks:
        raise table.error(f"no column holds a task's answers. The columns are {table.listing()}. Choose with --task.")
    return form.read(body, request, form.Form(worker, table.find("enddate", "recordeddate"), tasks), rejected=unreal)


class _Responses(Table):
    """The table without its further rows of headings."""

    def __init__(self, table: Table, above: int) -> None:
        super().__init__(table.name, table.header, table.first_row + above)
        self.typed, self.notes, self.missing_words = table.typed, table.notes, table.missing_words
        self._table, self._above = table, above

    def _load(self, places: Sequence[int]) -> list[Column]:
        columns = (self._table.all_columns[place] for place in places)
        below = (column.take(np.arange(self._above, len(column))).compact() for column in columns)
        return [column.map(lambda value: None if as_text(value) == _SEEN else value) for column in below]
