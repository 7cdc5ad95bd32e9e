"""Qualtrics responses: a row per worker, under three rows of headings: names, wordings and import ids."""

import re
from collections.abc import Iterator

import numpy as np

from smallcrowd.data import as_text, fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside
from smallcrowd.io.formats import form, long
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import select
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import ListTable, Table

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
_RESPONSE = re.compile("R_")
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
    table = _Responses(table)
    columns = table.all_columns
    unreal = np.zeros(len(columns[0]), dtype=bool)
    for place in table.places(("status", "distributionchannel")):
        unreal |= columns[place].where(lambda text: _NOT_REAL.fullmatch(fold(text)))
    if request.label is not None:  # Each response is one label.
        rows = long.read(table, request)
        rows.label = request.without_resaved_gaps(table, rows.label).mark(unreal, Aside.REJECTED)
        return rows

    worker, time = table.worker(request), table.find("enddate", "recordeddate")
    tasks = select(table, request.task) if request.task is not None else next(iter(table.task_groups(worker)), [])
    rows = form.read_responses(table, request, worker, time, tasks, rejected=unreal)
    rows.label = request.without_resaved_gaps(table, rows.label)
    return rows


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    """In a numeric export, consent, age and confidence are all coded 1, 2 and so on, as the classes are."""
    if request.task is None and request.label is None and not _is_json(table):
        table = _Responses(table)
        if len(groups := table.task_groups(table.worker(request))) > 1:
            yield from form.propose_groups(table, groups, {"format": "qualtrics"}, Standing.NAMED, table.wordings)


def _are_wordings(table: Table, cells: list[str]) -> bool:
    """In any language, they are words where a response has a date, or an id such as `R_1a2B`."""
    dates = [cells[at] for at in table.places(("startdate", "enddate", "recordeddate"))]
    if any(dates):
        return not any(map(str.isdecimal, "".join(dates)))
    if (place := table.find("responseid")) is not None and table.all_columns[place].where(_RESPONSE.match).any():
        return bool(cells[place]) and not _RESPONSE.match(cells[place])
    return "responseid" in map(names.key, cells)


class _Responses(ListTable):
    """The table without its further rows of headings."""

    def __init__(self, table: Table) -> None:
        columns, wordings, above = table.all_columns.values(), table.header, 0
        self._imports: list[str] | None = None
        top = [[column.value(row) for column in columns] for row in range(min(2, len(table.all_columns[0])))]
        for row, cells in enumerate(top):
            if any(map(_IMPORT.match, cells)):
                self._imports, above = cells, row + 1
            elif row == 0 and (_are_wordings(table, cells) or any(map(_IMPORT.match, top[-1]))):
                wordings, above = cells, row + 1
        pairs = zip(table.header, wordings, strict=True)
        header = [wording if re.fullmatch(r"V\d+", name) else name for name, wording in pairs]
        below = (column.take(np.arange(above, len(column))).compact() for column in columns)
        answers = [column.map(lambda value: None if as_text(value) == _SEEN else value) for column in below]
        super().__init__(table.name, header, answers, table.first_row + above, table.typed)
        self.standing_for(table)
        first: dict[str, str] = {}
        bases = (re.sub(r"^\d+_|_\d+$", "", name) for name in header)
        self.wordings = [first.setdefault(base, wording) for base, wording in zip(bases, wordings, strict=True)]
        """The columns of a loop or a matrix all have the wording of their first."""

    def worker(self, request: Request) -> int | None:
        return request.place(self, "worker", self.find("responseid"))

    def task_groups(self, worker: int | None) -> list[list[int]]:
        asked = {
            place: self.all_columns[place]
            for place, name in enumerate(self.header)
            if name and place != worker and not _OWN.fullmatch(self.keys[place]) and not _NO_ANSWER.fullmatch(name)
            if self._imports is None or "QID" in self._imports[place]
        }
        return form.task_groups(self, asked, self.wordings) or [list(asked)][: len(asked) == 1]
