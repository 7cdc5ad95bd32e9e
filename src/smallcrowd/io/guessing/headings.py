"""What the headings of a table with labels in many columns say: which column has the ids, and which way round it is."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from smallcrowd.data import fold
from smallcrowd.io import names
from smallcrowd.io.columns import Column
from smallcrowd.io.guessing.choice import Standing
from smallcrowd.io.guessing.columns import numbered_workers, vocabulary
from smallcrowd.io.guessing.gaps import SUSPECTS
from smallcrowd.io.rows import Request, matching
from smallcrowd.io.table import Table
from smallcrowd.io.values import whole

PERSON = ("name", "yourname", "fullname", "whatisyourname", *names.WORKER, "emailaddress", "email", "youremail")
FILE_NAME = re.compile(r".+\.(jpe?g|png|gif|tiff?|heic|webp|wav|mp[34]|txt|pdf)", re.IGNORECASE)
_EITHER = ("subject", "record", "patient", "case", "participant", "respondent", "user", "person")
"""These may be the people who answer, or those who are judged."""
_TITLES = frozenset({"rater", "coder", "annotator", "observer", "judge"})


def id_column(table: Table, request: Request, columns: Mapping[int, Column]) -> int | None:
    if request.task is not None:
        return table.named(request.task, "--task")
    named = table.places(names.TASK)
    if named or table.keys[0] in names.WORKER:
        return next((place for place in named if mostly_distinct(columns[place])), named[0] if named else 0)
    first = vocabulary(columns[0])
    others = [columns[place] for place in list(columns)[1:]]
    if not first or not others or max(first.values()) > 1:
        return None
    if len(first) >= 5 and all(columns[0].value(row) == str(row + 1) for row in range(min(len(first), 50))):
        return 0  # Though its numbers are ratings too.
    answered = np.logical_or.reduce([column.filled for column in others])
    below = {word for column in others for word in vocabulary(column)}
    complete = np.count_nonzero(answered & ~columns[0].filled) <= len(first) // 10
    return 0 if complete and (not table.header[0] or len(first.keys() - below) > len(first) / 3) else None


def mostly_distinct(column: Column) -> bool:
    return bool(len(column.ids) >= 0.75 * np.count_nonzero(column.filled))


def is_key(first: Column, second: Column, repeats: float = 0.1) -> bool:
    """Whether two columns behave as a task and a worker do: each recurs, and hardly a pair comes twice."""
    rows = int(np.count_nonzero(first.filled & second.filled))
    recur = rows >= 6 and all(1 < len(each.ids) <= 0.75 * rows for each in (first, second))
    return recur and first.n_pairs(second) > (1 - repeats) * rows


def names_a_task(heading: str) -> bool:
    words = names.words(heading)
    numbered = any(word.isdecimal() for word in words[1:]) and (words[0] in names.THINGS or words[0] == "q")
    return "?" in heading or numbered or FILE_NAME.fullmatch(heading) is not None


def standing(rows: str, table: Table, request: Request, ids: int | None, places: Sequence[int]) -> Standing | None:
    """Of the reading in which each row is a `task`, or a `worker`. It has none if a flag or a heading rules it out."""
    key, cells = ("", []) if ids is None else (table.keys[ids], table.all_columns[ids].ids.head(100))
    titled = bool(cells) and all(_TITLES.intersection(names.words(cell)[:1]) for cell in cells)
    by_rows = "task" if key in names.THINGS else ""
    if key in names.WORKER or (not by_rows and (titled or (table.keys[0] == "timestamp" and table.find(*PERSON)))):
        by_rows = "worker"
    by_columns = "task" if len(set(numbered_workers(table, names.PEOPLE_STEMS)).intersection(places)) > 1 else ""
    if sum(names_a_task(table.header[place]) for place in places) > 1:
        by_columns = by_columns or "worker"
    if request.task is not None or (by_rows and not key.startswith(_EITHER) and by_columns in ("", by_rows)):
        return Standing.NAMED if rows == ("task" if request.task else by_rows) else None
    if rows != (by_columns or by_rows or "task") or (by_rows not in ("", rows) and not key.startswith(_EITHER)):
        return Standing.POSSIBLE
    return Standing.NAMED if rows == by_rows or by_columns == "task" else Standing.USUAL


def is_headless(table: Table, request: Request) -> bool:
    """Whether the first row reads like the rows below it."""
    if table.typed or table.header_is_certain or (request.worker and matching(request.worker, table.header)):
        return False
    columns = table.all_columns
    cells = [fold(whole(cell)) for cell in table.header[1:] if cell] or [fold(table.header[0])]
    numbered = ([str(number) for number in range(start, start + len(cells))] for start in (0, 1, 2))
    if cells in numbered and (len(cells) > 2 or table.header[0] == str(int(cells[0]) - 1)) and len(table.header) > 2:
        return False
    below = {word for place in list(columns)[1:] or [0] for word in vocabulary(columns[place])}
    below.update(map(fold, SUSPECTS))
    known = sum(cell in below for cell in cells)
    numbers = [*map(int, table.header)] if known and all(map(str.isdecimal, table.header)) else []
    return known > len(cells) / 2 or any(one >= other for one, other in pairwise(numbers))
