"""The responses to a form: a wide table with a row per worker, after columns such as a timestamp and a name."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Bools
from smallcrowd.data.errors import count, some
from smallcrowd.io import names
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.columns import NOT_WORKERS, alike_columns, vocabulary
from smallcrowd.io.rows import Request, Rows, matching
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times

CHOOSE_TASKS = "To choose the tasks yourself, give --task a pattern for their headings, with * for any text."
_TIME = ("timestamp", "completiontime", "starttime", "lastmodifiedtime", *names.TIME)
_PERSON = ("name", "yourname", "fullname", "whatisyourname", *names.WORKER, "emailaddress", "email", "youremail")
_NOT_TASKS = NOT_WORKERS | {*_TIME, *_PERSON, "score", "totalscore", "totalpoints", ""}
_LONG = frozenset(names.TASK + names.LABEL) - {*names.ROW_ID, "score"}
_MARKING = re.compile(r".*\[(Score|Feedback)\]|(Points|Feedback) - .*")
"""The columns that a quiz adds to each question."""


@dataclass(frozen=True)
class Form:
    worker: int | None
    time: int | None
    tasks: list[int]


def find(table: Table, request: Request) -> Form | None:
    """The layout, if this is a form. The headings rule out most tables before any row is read."""
    listed = table.keys[0] in names.WORKER and len(matching(request.task or "", table.header)) > 1
    by_pattern = request.task is not None and ("*" in request.task or (listed and table.find(*names.LABEL) is None))
    if request.label is not None or (not by_pattern and (request.task is not None or _LONG.intersection(table.keys))):
        return None
    time, worker = table.find(*_TIME), table.find(*_PERSON)
    if request.worker is not None:
        name = match(request.worker, table.header)
        if name is None or len(matching(request.worker, table.header)) > 1:
            return None
        worker = table.header.index(name)
    elif time is None and worker == 0 and table.keys[0] in names.WORKER and not by_pattern:
        return None  # The plain turned table.
    if request.task is not None:
        wanted = set(matching(request.task, table.header))
        tasks = [place for place, name in enumerate(table.header) if name in wanted and place not in (worker, time)]
        return Form(worker, time, tasks) if tasks else None
    free = [
        place
        for place, name in enumerate(table.header)
        if place != worker and table.keys[place] not in _NOT_TASKS and not _MARKING.fullmatch(name)
    ]
    evident = [place for place in free if _names_a_task(table.header[place])]
    if len(evident) >= 2:
        signs = worker is not None or time is not None
    else:
        signs = request.worker is not None or (worker is not None and table.keys[:1] == ["timestamp"])
    if not signs or len(free) < 2:
        return None
    columns = table.all_columns
    alike, foreign = alike_columns(table, {place: columns[place] for place in free})
    # A task whose class no other task has shares no values, so its heading must vouch for it.
    stems = {place: re.sub(r"\d+|\[.*\]", "", table.header[place]) for place in free}
    uses = Counter(stems.values())
    tasks = sorted({*alike, *(place for place in free if uses[stems[place]] > 1)})
    if len(tasks) < 2 or (len(evident) < 2 and len(tasks) <= len(set(foreign) - set(tasks))):
        return None
    if worker is not None:
        classes = {word for place in tasks for word in vocabulary(columns[place])}
        people = vocabulary(columns[worker])
        # A form has about one row per person, and people are not named as the classes are.
        if len(people) < sum(people.values()) / 2 or (not evident and len(people.keys() & classes) > len(people) / 2):
            return None
        if not people:
            worker = table.find("email", "emailaddress") if request.worker is None else worker
    return Form(worker, time, tasks)


def _names_a_task(heading: str) -> bool:
    words = names.words(heading)
    numbered = any(word.isdecimal() for word in words[1:])
    return "?" in heading or (numbered and (words[0] in names.THINGS or words[0] == "q"))


def read(table: Table, request: Request, form: Form, rejected: Bools | None = None) -> Rows:
    """`rejected` marks the responses that do not count."""
    columns, width = table.all_columns, len(form.tasks)
    heads = [table.header[place] for place in form.tasks]
    uses = Counter(heads)
    if len(uses) < width:  # A form may ask the same words under every picture.
        table.note("Columns with the same heading are different tasks, told apart by their column number.")
        heads = [
            f"{name} ({place + 1})" if uses[name] > 1 else name for name, place in zip(heads, form.tasks, strict=True)
        ]
    cells = Column.stack([columns[place] for place in form.tasks], across=True)
    given = np.flatnonzero(cells.filled)
    row = given // width

    worker = Column.of(f"{ANONYMOUS}-{table.owner}-{number + table.first_row}" for number in range(len(columns[0])))
    if form.worker is None or not columns[form.worker].filled[row].all():
        table.note("Each response without a name counts as a worker of its own.")
    if form.worker is not None:
        worker = columns[form.worker].otherwise(worker)
    used = {form.worker, form.time, *form.tasks}
    if unused := [name for place, name in enumerate(table.header) if name and place not in used]:
        table.note(f"{some(unused)} left out, as not being a task. {CHOOSE_TASKS}")

    label = request.answers(table, request.without_missing(table, cells.take(given)))
    times = read_times(table, form.time, columns)
    who = "a worker per row" if form.worker is None else f"worker {table.header[form.worker]!r}"
    return Rows(
        Column.of(heads).take(given % width),
        worker.take(row),
        label if rejected is None else label.mark(rejected[row], Aside.REJECTED),
        f"{count(width, 'task column')}, {who}",
        None if times is None else times[row],
        chosen=(),
    )
