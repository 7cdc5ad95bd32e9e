"""A row per worker and a column per task, as in the responses to a form."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from smallcrowd.data import Bools, count, fold, some
from smallcrowd.io import names
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Aside, Column, melt
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import families, mark_totals, name_or_number, option_for, select, vocabulary
from smallcrowd.io.guessing.headings import FILE_NAME, PERSON, id_column, is_headless, standing
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table
from smallcrowd.io.times import read_times

_TIME = ("timestamp", "completiontime", "starttime", "lastmodifiedtime", *names.TIME)
_NOT_TASKS = (names.NOT_WORKERS - set(names.THINGS)) | {*_TIME, *PERSON, "score", "totalscore", "totalpoints", ""}
_NO_ANSWER = re.compile(
    r".*\[(Score|Feedback)\]|(Points|Feedback) - .*|.*\b(?i:how (sure|confident|certain)|confidence)\b.*"
)
"""The columns that a quiz adds to each question, and those that ask about an answer."""


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    several = request.task is not None and ("*" in request.task or len(select(table, request.task)) > 1)
    if request.label is not None or (request.worker is not None and len(select(table, request.worker)) > 1):
        return
    if request.task is not None:
        if several and ("*" in request.task or request.worker or request.forced or table.keys[0] in names.WORKER):
            yield Candidate({"format": "form"}, "a row for each worker", Standing.NAMED)
        return
    columns, worker = table.all_columns, _worker_column(table, request)
    if is_headless(table, request) or not (groups := task_groups(table, _free(table, worker), table.header)):
        return
    classes = {word for place in groups[0] for word in vocabulary(columns[place])}
    # A form has about one row per person, and people are not named as the classes are.
    if worker is not None and (people := columns[worker]).filled.any():
        named_so = request.worker and np.mean([fold(name) in classes for name in people.ids.head(100)]) > 0.5
        if named_so or 2 * len(people.ids) < people.filled.sum():
            return
    ids = id_column(table, request, columns)
    if found := Standing.NAMED if request.worker else standing("worker", table, request, ids, groups[0]):
        who = {} if worker is None or request.worker else {"worker": name_or_number(table, worker)}
        yield from propose_groups(table, groups, {"format": "form", **who}, found, table.header)


def propose_groups(
    table: Table, groups: list[list[int]], options: Mapping[str, str], usual: Standing, wordings: Sequence[str]
) -> Iterator[Candidate]:
    """Different questions with the same answers would pass for one, so agreement cannot choose between those."""
    *each, together = groups
    classes = [{word for place in places for word in vocabulary(table.all_columns[place])} for places in each]
    alike = len(each) == 1 or any(2 * len(own & classes[0]) > len(own) for own in classes[1:])
    doubt = "some of its columns may ask another question." * (alike and usual.is_usual)
    for places in each[:8]:
        meaning = f"a row for each worker, and tasks such as {some([wordings[places[0]]])}"
        reading = {**options, "task": option_for(table, places)}
        yield Candidate(reading, meaning, Standing.POSSIBLE, doubt, usual.is_usual)
    meaning = "a row for each worker" + ", and all these are tasks" * bool(each)
    reading = {**options, "task": option_for(table, together)}
    yield Candidate(reading, meaning, Standing.OFFERED if each else usual, doubt)


def task_groups(table: Table, columns: Mapping[int, Column], wordings: Sequence[str]) -> list[list[int]]:
    """The groups of columns that could be the tasks, likeliest first. If there are several, the last is all of them.

    Headings count before values, since a task whose class no other task has is known by its place in a series.
    """
    words, stems = {place: set(vocabulary(column)) for place, column in columns.items()}, defaultdict(list)
    for place in columns:
        stems["" if FILE_NAME.fullmatch(wordings[place]) else re.sub(r"\d+|\[.*\]", "", wordings[place])].append(place)
    series = [part for places in stems.values() if len(places) > 1 for part in _alternating(places, words)]
    alike = next(iter(families(columns)), [])
    unnamed = 2 * sum(map(len, series)) < len(alike)
    main, *others = [alike] if unnamed else sorted(series, key=len, reverse=True) or [[]]
    if len(main) < 2:
        return []
    classes = set().union(*(words[place] for place in main))
    kin = {place for place, own in words.items() if own and 2 * len(own & classes) >= len(own)}
    # Workers agree on a task more than they share a name, an age or a comment.
    agreed = {place for place, column in columns.items() if 2 * column.counts().max(initial=0) > column.filled.sum()}
    between = set(range(main[0], main[-1]))
    questions = [each for each in others if between.intersection(each) or len(names.words(wordings[each[0]])) > 2]
    more = {place for places in others if places not in questions for place in places}
    loose = columns.keys() - {place for places in (main, *others) for place in places}
    likely = (kin | agreed if unnamed else kin) & loose
    main = sorted({*main, *(more & kin), *(likely & between)})
    doubtful = (more & agreed) | (kin & loose) | (likely if table.keys[0] in names.WORKER else set())
    groups = [main, *(places for places in questions if 2 * len(places) >= len(main) or kin.issuperset(places))]
    together = sorted(doubtful.union(*groups))
    return groups if together == main else [*groups, together]


def _alternating(places: list[int], words: Mapping[int, set[str]]) -> list[list[int]]:
    """`Q1` to `Q20` may ask two or three questions of each picture in turn."""
    for step in (2, 3):
        parts = [places[start::step] for start in range(step)]
        classes = [{word for place in part for word in words[place]} for part in parts]
        apart = sum(map(len, classes)) == len(set().union(*classes))
        if apart and len(parts[-1]) > 2 and all(len(own) > 1 for own in classes):
            return parts
    return [places]


def _worker_column(table: Table, request: Request) -> int | None:
    if request.worker is not None:
        return table.named(request.worker, "--worker")
    columns = table.all_columns
    people = table.places(PERSON)
    if people := [place for place in people if set(map(fold, columns[place].ids.head(2))) - {ANONYMOUS}]:
        return people[0]
    ids = id_column(table, Request(), columns)
    numbered = ids is not None and len(request.tables) > 1 and all(map(str.isdecimal, columns[ids].ids.text))
    return None if ids is None or numbered or table.keys[ids] in (*_TIME, *PERSON) else ids


def _free(table: Table, worker: int | None) -> dict[int, Column]:
    return {
        place: column
        for place, column in table.all_columns.items()
        if place != worker and table.keys[place] not in _NOT_TASKS and not _NO_ANSWER.fullmatch(table.header[place])
    }


def read(table: Table, request: Request) -> Rows:
    worker, time = _worker_column(table, request), table.find(*_TIME)
    if request.task is None:
        tasks = next(iter(task_groups(table, _free(table, worker), table.header)), [])
    else:
        tasks = [place for place in select(table, request.task) if place not in (worker, time)]
    return read_responses(table, request, worker, time, tasks)


def read_responses(
    table: Table, request: Request, who: int | None, time: int | None, tasks: list[int], rejected: Bools | None = None
) -> Rows:
    """`who`, `time` and `tasks` are places of columns. `rejected` marks the responses that do not count."""
    if not tasks:
        raise table.error(f"no column holds a task's answers. The columns are {table.listing()}. Choose with --task.")
    columns, width = table.all_columns, len(tasks)
    heads = [table.header[place] for place in tasks]
    uses = Counter(heads)
    if len(uses) < width:  # A form may ask the same words under every picture.
        table.note("Columns with the same heading are different tasks, told apart by their column number.")
        heads = [f"{name} ({place + 1})" if uses[name] > 1 else name for name, place in zip(heads, tasks, strict=True)]
    row, head, cells = melt([columns[place] for place in tasks])

    worker = table.row_ids(len(columns[0])) if who is None else columns[who]
    who_is_index = who is None and worker.ids.may_be_text  # Of a pandas frame.
    if not who_is_index and (who is None or not worker.filled[row].all()):
        table.note("Each response without a name counts as a worker of its own.")
        own = Column.of(f"{ANONYMOUS}-{table.owner}-{number + table.first_row}" for number in range(len(columns[0])))
        worker = own if who is None else worker.otherwise(own)
    used = {who, time, *tasks}
    if unused := [name for place, name in enumerate(table.header) if name and place not in used]:
        table.note(
            f"{some(list(dict.fromkeys(unused)))} left out, as not being a task. To choose the tasks yourself, give "
            "--task a pattern for their headings, with * for any text."
        )

    worker = worker.take(row)
    label = mark_totals(table, worker, request.answers(table, cells))
    if who is not None and (summary := worker.where(names.is_derived)).any() and time is None:
        table.note(f"{some(worker.take(summary).compact().ids.text)} left out, as not being a worker.")
        label = label.mark(summary, Aside.NOT_A_CLASS)
    label = label if rejected is None else label.mark(rejected[row], Aside.REJECTED)
    times = read_times(table, time, columns)
    detail = f"{count(width, 'task column')}, {'workers by row' if who is None else f'worker {table.header[who]!r}'}"
    return Rows(Column.of(heads).take(head), worker, label, detail, None if times is None else times[row], chosen=())
