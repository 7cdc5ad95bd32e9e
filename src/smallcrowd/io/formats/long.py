"""A row per label. Without a worker column, the file is one worker's, or its workers are anonymous."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data import count, some, suggest
from smallcrowd.io import names
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing import roles
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import numbered_workers, select, vocabulary
from smallcrowd.io.guessing.headings import names_a_task
from smallcrowd.io.rows import Request, Rows, choose_question
from smallcrowd.io.table import Table, match
from smallcrowd.io.times import read_times

AS_GOLD = "If it holds each task's true class, pass this file as --gold."
_ROLES = {"task": names.TASK, "worker": names.WORKER, "label": names.LABEL}
_QUESTION = ("question", "questionid", "questionname")
_WORKFLOW = ("workflow", "workflowid", "workflowname")


def locate(table: Table, request: Request, taken: Collection[int] = ()) -> dict[str, int]:
    """The columns that a flag or a heading names, other than those that are `taken`."""
    given = {role: name for role in _ROLES if (name := getattr(request, role)) is not None}
    # In a first row of data, a cell such as `1` is no heading.
    by_number = _by_number(table, request) and table.header != list(map(str, range(len(table.header))))
    places = {
        role: int(name) - 1 if by_number and 0 < int(name) <= len(table.header) else table.named(name, f"--{role}")
        for role, name in given.items()
    }
    for role, usual in _ROLES.items():
        free = [at for at in table.places(usual) if at not in (*places.values(), *taken)]
        if role not in places and free:
            places[role] = free[0]
    if "label" not in places and request.question and (name := match(request.question, table.header)):
        places["label"] = table.header.index(name)
    spare = [place for place in range(len(table.header)) if place not in (*places.values(), *taken)]
    if "task" not in places and len(ids := [at for at in spare if names.words(table.header[at])[-1:] == ["id"]]) == 1:
        places["task"] = ids[0]
    return places


def matches(table: Table, request: Request) -> bool:
    if request.label is not None:
        return "*" not in request.label or request.label in table.header
    if request.worker is not None and len(select(table, request.worker)) > 1:
        return False
    if request.task is not None and "*" in request.task:
        return False
    places = locate(table, request)
    if "worker" not in places or "label" not in places:
        return False
    if table.keys[places["label"]] == "score" and sum(map(names_a_task, table.header)) > 1:
        return False  # A quiz.
    # Beside `annotator 1` and `annotator 2`, a `user` wrote the text, and the `label` sums up their answers.
    raters = [] if request.worker else numbered_workers(table, names.WORKER)[:2]
    if not raters:
        return True
    classes, *given = (vocabulary(column).keys() for column in table.columns([places["label"], *raters]).values())
    return not all(classes & own for own in given)


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    yield from roles.arrangements(table, request, locate(table, request))
    lay_out(table, request)
    yield Candidate({"format": "long"}, "a row for each label", Standing.USUAL)


def rivals(table: Table, request: Request, rows: Rows) -> list[Candidate]:
    layout = lay_out(table, request)
    spare = [place for place in layout.spare if place not in (layout.question, layout.workflow)]
    named = "worker" in layout.places and not layout.headless
    return roles.rivals(table, request, rows, layout.places, spare) if named else []


@dataclass(frozen=True)
class ColumnRoles:
    """Which column holds what."""

    places: dict[str, int]
    """Of the task, the worker if there is one, and the label."""
    time: int | None
    date: int | None
    question: int | None
    workflow: int | None
    spare: list[int]
    headless: bool
    """Whether the first row may be data."""

    @property
    def wanted(self) -> list[int | None]:
        return [*self.places.values(), self.time, self.date, self.question, self.workflow]

    def detail(self, table: Table, *, headless: bool, timed: bool) -> str:
        places = [(role, self.places[role]) for role in _ROLES if role in self.places]
        if headless:
            detail = "no header; " + ", ".join(f"{role} in column {place + 1}" for role, place in places)
        else:
            detail = ", ".join(f"{role} {table.header[place]!r}" for role, place in places)
        return f"{detail}, time {table.header[self.time]!r}" if timed and self.time is not None else detail

    def chosen(self, table: Table, request: Request) -> tuple[str, ...]:
        asked = self.question is not None or request.question == table.header[self.places["label"]]
        return ("question",) * asked + ("workflow",) * (self.workflow is not None)


def lay_out(table: Table, request: Request, answers: Sequence[int] = ()) -> ColumnRoles:
    places = locate(table, request, answers) | ({"label": answers[0]} if answers else {})
    unnamed = request.forced and not table.typed and len(table.header) == 3 and not places
    headless = not answers and (unnamed or _by_number(table, request))
    if headless and not places:
        places = {"task": 0, "worker": 1, "label": 2}
    _fill_in(table, request, places, answers)
    _check_places(table, places)
    spare = [place for place in range(len(table.header)) if place not in (*places.values(), *answers)]
    time, question, workflow = (
        next((place for name in usual for place in spare if table.keys[place] == name), None)
        for usual in (names.TIME, _QUESTION, _WORKFLOW)
    )
    date = table.find("date") if time is not None and table.keys[time] == "time" else None
    return ColumnRoles(places, time, date, question, workflow, spare, headless)


def read(table: Table, request: Request, answers: Sequence[int] = (), label: Column | None = None) -> Rows:
    """Where several columns hold the answer, `answers` has their places and `label` what they say."""
    layout = lay_out(table, request, answers)
    places, spare = layout.places, layout.spare
    columns = table.columns(layout.wanted, clock=layout.time if layout.date is None and not layout.headless else None)
    headless = layout.headless and not _names_itself(table, layout, columns)
    if headless:
        columns = table.with_first_row(columns)

    task = columns[places["task"]]
    label = request.answers(table, columns[places["label"]]) if label is None else label
    if layout.workflow is not None:
        label = keep_workflow(table, request, columns[layout.workflow], label)
    if layout.question is not None:
        label = _keep_question(table, request, columns[layout.question], task, label)
    times = read_times(table, layout.time, columns, layout.date)
    detail = layout.detail(table, headless=headless, timed=times is not None and not table.ambiguous_dates)
    if "worker" in places:
        worker = columns[places["worker"]]
    else:
        crowd = _is_crowd(table, request, task.mark(~label.filled, Aside.EMPTY), set(spare) - set(columns))
        name = ANONYMOUS if crowd else table.owner
        worker = Column.constant(name, len(task)).mark(~task.filled & ~label.filled, Aside.EMPTY)
        detail += ", workers anonymous" if crowd else f", all by the worker {name!r}"
    note_rivals(table, request, spare, table.header[places["label"]])
    return Rows(task, worker, label, detail, times, chosen=layout.chosen(table, request), task_column=places["task"])


def _fill_in(table: Table, request: Request, places: dict[str, int], taken: Collection[int]) -> None:
    """Settles what the names alone do not."""
    known = names.TIME + names.REMARKS + names.GOLD + names.WORKER + ("",)
    spare = [at for at, name in enumerate(table.keys) if at not in (*places.values(), *taken) and name not in known]
    absent = [role for role in ("task", "label") if role not in places]
    if len(absent) == len(spare) == 1:
        places[absent[0]] = spare[0]
    content = table.find(*names.CONTENT)
    if request.task is None and content in spare and "task" in places and table.keys[places["task"]] in names.ROW_ID:
        numbers = table.column(places["task"])
        if content is not None and numbers.counts().max(initial=0) == 1 and "worker" in places:
            places["task"] = content


def _by_number(table: Table, request: Request) -> bool:
    given = [name for name in (request.task, request.worker, request.label) if name is not None]
    return bool(given) and all(map(str.isdecimal, given)) and not table.typed and names.roles(table.header) < 2


def _names_itself(table: Table, layout: ColumnRoles, columns: dict[int, Column]) -> bool:
    """Whether the first row is a header after all: no cell comes again in its column, and its label is a word."""
    again = any(table.header[place] in column.ids.each() for place, column in columns.items())
    return not again and table.header[layout.places["label"]][:1].isalpha()


def _check_places(table: Table, places: dict[str, int]) -> None:
    absent = [role for role in _ROLES if role not in places]
    if absent not in ([], ["worker"]):
        flags = " ".join(f"--{role} COLUMN" for role in absent)
        raise table.error(
            f"no column is recognised as the {' or the '.join(absent)}. The columns are {table.listing()}. "
            f"Name them with {flags}. Without a header, pass --format long for task, worker and label in that order, "
            "--format wide for a column per worker, or --format counts for a column of votes per class."
        )
    if len(set(places.values())) < len(places):
        raise table.error("--task, --worker and --label must name different columns.")
    for role, place in places.items():
        if table.header.count(table.header[place]) > 1 and table.keys[place] in _ROLES[role]:
            raise table.error(f"several columns are named {table.header[place]!r}. Rename or delete all but one.")


def _is_crowd(table: Table, request: Request, task: Column, unused: set[int]) -> bool:
    """Whether a table without a worker column has too many labels per task to be one worker's."""
    if len(request.tables) > 1 and names.key(table.owner) in names.GOLD:
        raise table.error("this looks like gold, not like a worker's labels. Pass it as --gold, or rename the file.")
    alone, repeats = len(request.tables) == 1, task.counts()
    tasks = np.count_nonzero(repeats)
    crowd = bool(repeats.sum() > (1.1 * tasks if alone else 1.5 * tasks + 1))
    if not crowd and not (alone and table.in_memory):
        return False
    harmless = names.TIME + names.REMARKS + names.GOLD + names.ROW_ID
    others = table.columns(place for place in sorted(unused) if table.keys[place] not in harmless)
    # A column that differs within a task may be the worker under another name, or a number of votes.
    if not crowd or any(other.differs_within(task) for other in others.values()):
        raise table.error(
            f"no column is recognised as the worker. The columns are {table.listing()}. Name it with --worker COLUMN. "
            "If the workers are not known, keep only the task and the label, with a row per vote. "
            "If a column holds numbers of votes, pass --format counts."
        )
    table.note("No column names the worker, so nothing can be learned about who is reliable.")
    return True


def keep_workflow(table: Table, request: Request, workflow: Column, label: Column) -> Column:
    found = workflow.ids.text
    name = None if request.workflow is None else match(request.workflow, found)
    if name is not None:
        return label.mark(workflow.filled & (workflow.codes != found.index(name)), Aside.OTHER_WORKFLOW)
    if request.workflow is None and len(found) < 2:
        return label
    cause = "it holds several workflows."
    if request.workflow is not None:
        cause = f"there is no workflow {request.workflow!r}.{suggest(request.workflow, found)}"
    sizes = zip(found[:60], workflow.counts().tolist(), strict=False)
    lines = "".join(f"\n  --workflow {shlex.quote(name)}  ({count(size, 'row')})" for name, size in sizes)
    raise table.error(f"{cause} Choose one:{lines}")


def _keep_question(table: Table, request: Request, question: Column, task: Column, label: Column) -> Column:
    """A question column matters if tasks are asked more than one; otherwise it only describes the task."""
    if request.question is None and not question.differs_within(task):
        return label
    order = np.argsort(question.codes, kind="stable")
    ends = np.searchsorted(question.codes[order], np.arange(len(question.ids) + 1))
    asked = {name: label.take(order[ends[code] : ends[code + 1]]) for code, name in enumerate(question.ids.text)}
    name = choose_question(table, request.question, asked)
    return label.mark(question.filled & (question.codes != question.ids.codes[name]), Aside.NOT_ASKED)


def note_rivals(table: Table, request: Request, spare: list[int], label: str) -> None:
    if table.in_memory:
        return
    rivals = [table.header[place] for place in spare if table.keys[place] in names.LABEL]
    if rivals and request.label is None:
        table.note(f"{some(rivals)} could also hold the label. Choose with --label.")
    stem = label.rstrip("0123456789")
    if more := [table.header[at] for at in spare if label != stem == table.header[at].rstrip("0123456789")]:
        table.note(f"{some(more)} left out. To read them as further classes, pass --label {shlex.quote(stem + '*')}.")
    for place in spare:
        if table.keys[place] in names.GOLD:
            table.note(f"The column {table.header[place]!r} is not used. {AS_GOLD}")
