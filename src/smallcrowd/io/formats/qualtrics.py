"""Qualtrics responses: a row per worker, under three rows of headings: names, wordings and import ids."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from smallcrowd.data.errors import some
from smallcrowd.data.ids import as_text, fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import form, long
from smallcrowd.io.guessing.columns import listed, task_columns
from smallcrowd.io.rows import Request, Rows, matching
from smallcrowd.io.table import Table

_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set)|recipient.*"
    r"|external(data)?reference|location(latitude|longitude)|distributionchannel|userlanguage|sc\d+"
    r"|name|emailaddress"
)
_NO_ANSWER = re.compile(r".*_(\d+_TEXT|DO(_\d+)?|First Click|Last Click|Page Submit|Click Count)", re.IGNORECASE)
_NOT_REAL = re.compile(r".*(preview|spam).*|(survey )?test|1|2|8|9|12|17|40")
"""Statuses, as text and as their codes. Where those are translated, the distribution channel still tells."""
_HINT = re.compile(r"responseid|startdate|v1|q\d+")
_IMPORT = re.compile(r"\{.ImportId")
_SEEN = "-99"
"""What an export may put for a question that was shown and not answered."""


def matches(table: Table, request: Request) -> bool:
    if table.has("responseid") and sum(map(table.has, ("startdate", "enddate", "recordeddate", "finished"))) >= 2:
        return True
    if _is_json(table):
        return True
    if table.find(*names.LABEL) is not None or not any(map(_HINT.fullmatch, table.keys)):
        return False
    first = table.column(0)  # Columns may have been left out of the export, and a legacy one calls its own V1 to V10.
    cells = [first.value(row) for row in range(min(2, len(first)))]
    return any(_IMPORT.match(cell) or cell == "ResponseID" for cell in cells)


def _is_json(table: Table) -> bool:
    return table.has("responseid") and bool(table.prefixed("values.qid"))


def read(table: Table, request: Request) -> Rows:
    if _is_json(table) and request.task is None and request.label is None:
        raise table.error(
            "Qualtrics' JSON does not say what each question asked. Export CSV, or name the tasks:\n"
            "  --task 'values.QID*'  (every question)"
        )
    columns, wordings, imports, above = table.all_columns, table.header, None, 0
    top = [[column.value(row) for column in columns.values()] for row in range(min(2, len(columns[0])))]
    for row, cells in enumerate(top):
        if any(map(_IMPORT.match, cells)):
            imports, above = cells, row + 1
        elif row == 0 and (_are_wordings(table, cells) or any(map(_IMPORT.match, top[-1]))):
            wordings, above = cells, row + 1
    table = _Responses(table, wordings, above)
    columns = table.all_columns
    unreal = np.zeros(len(columns[0]), dtype=bool)
    for place in {table.find("status"), table.find("distributionchannel")}:
        if place is not None:
            unreal |= columns[place].where(lambda text: _NOT_REAL.fullmatch(fold(text)))
    if request.label is not None:  # Each response is one label.
        rows = long.read(table, request)
        rows.label = rows.label.mark(unreal, Aside.REJECTED)
        return rows

    worker = table.named(request.worker, "--worker") if request.worker else table.find("responseid")
    asked = [
        place
        for place, name in enumerate(table.header)
        if name and place != worker and not _OWN.fullmatch(table.keys[place]) and not _NO_ANSWER.fullmatch(name)
    ]
    if request.task is not None:
        tasks = [table.header.index(name) for name in matching(request.task, table.header)]
    else:
        asked = [place for place in asked if imports is None or "QID" in imports[place]]
        tasks = task_columns(table, {place: columns[place] for place in asked}, wordings)
        _refuse_mixed(table, tasks, wordings)
    if not tasks:
        raise table.error(f"no column holds a task's answers. The columns are {table.listing()}. Choose with --task.")
    return form.read(table, request, form.Form(worker, table.find("enddate", "recordeddate"), tasks), rejected=unreal)


def _are_wordings(table: Table, cells: list[str]) -> bool:
    """In any language, they are words where a response has a date, or an id such as `R_1a2B`."""
    dates = [cells[at] for at in map(table.find, ("startdate", "enddate", "recordeddate")) if at is not None]
    if any(dates):
        return not any(map(str.isdecimal, "".join(dates)))
    if (place := table.find("responseid")) is not None and table.all_columns[place].where(_is_response).any():
        return bool(cells[place]) and not _is_response(cells[place])
    return "responseid" in map(names.key, cells)


def _is_response(text: str) -> bool:
    return text.startswith("R_")


def _refuse_mixed(table: Table, tasks: list[int], wordings: Sequence[str]) -> None:
    """In a numeric export, consent, age and confidence are all coded 1, 2 and so on, as the classes are."""
    bases = {place: re.sub(r"^\d+_|_\d+$", "", table.header[place]) for place in tasks}  # Of a loop or a matrix.
    uses = Counter(bases.values())
    questions: dict[str, list[int]] = {}
    for place, base in bases.items():
        questions.setdefault(base if uses[base] > 1 else re.sub(r"\d+", "", wordings[place]), []).append(place)
    series = [places for places in questions.values() if len(places) > 1]
    if len(questions) > 1 and 2 * sum(map(len, series)) >= len(tasks):
        lines = [f"\n  --task {listed(table, places)}  ({some([wordings[places[0]]])})" for places in series[:12]]
        raise table.error(
            f"it asks several questions. Say which are the tasks:{''.join(lines)}\n"
            f"  --task {listed(table, tasks)}  (all of them)"
        )


class _Responses(Table):
    """The table without its further rows of headings."""

    def __init__(self, table: Table, wordings: Sequence[str], above: int) -> None:
        pairs = zip(table.header, wordings, strict=True)
        header = [wording if re.fullmatch(r"V\d+", name) else name for name, wording in pairs]
        super().__init__(table.name, header, table.first_row + above)
        self.typed, self.notes, self.missing_words = table.typed, table.notes, table.missing_words
        self._table, self._above = table, above

    def _load(self, places: Sequence[int]) -> list[Column]:
        columns = (self._table.all_columns[place] for place in places)
        below = (column.take(np.arange(self._above, len(column))).compact() for column in columns)
        return [column.map(lambda value: None if as_text(value) == _SEEN else value) for column in below]
