"""What passes between `read_labels` and a format: the user's request one way, uncleaned rows the other."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data import Array, Ints, count, fold, some, suggest
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.names import key
from smallcrowd.io.surveys import Named
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import answers, drop_missing_words, one_answer, whole_answer

Place = TypeVar("Place", bound=int | None)


@dataclass(frozen=True)
class Request:
    task: str | None = None
    worker: str | None = None
    label: str | None = None
    question: str | None = None
    workflow: str | None = None
    keep: frozenset[str] = frozenset()
    """Folded class names that the user gave, and which therefore never mean a missing value."""
    ignored: frozenset[str] = frozenset()
    forced: bool = False
    """Whether the user named the format."""
    repeats_expected: bool = False
    """Whether the user said what to do with a worker's repeated labels."""
    tables: Sequence[Table] = ()
    """Everything being read together, for formats that join one file to another."""
    multiple: bool = False
    """Whether an answer may name several classes."""
    sets: bool | None = None
    """Whether the user said that a task can have several classes, or cannot."""
    fields: tuple[str, ...] = ()
    """The tasks' own fields that are to be kept."""

    def place(self, table: Table, role: str, usual: Place, fields: dict[str, int] | None = None) -> int | Place:
        """The column that `--task` or `--worker` names, or else the platform's `usual` one."""
        wanted = getattr(self, role)
        return usual if wanted is None else table.named(wanted, f"--{role}", fields)

    def answer_in(self, value: Any) -> Any:
        """The label for a JSON value."""
        return whole_answer(value) if self.multiple else one_answer(value)

    def answers(self, table: Table, column: Column, separator: str | None = None) -> Column:
        """The label for each cell, which may hold a list as JSON or with a `separator`."""

        def split(text: Any) -> Any:
            listed = isinstance(text, str) and separator is not None and separator in text and text[0] not in "[{"
            return self.answer_in(text.split(separator)) if listed else text

        return answers(table, column if separator is None else column.map(split), self.answer_in)

    def exported(self, table: Table, column: Column, separator: str | None = None) -> Column:
        """As `answers`, for a platform's table that may have been saved again."""
        return self.answers(table, self.without_resaved_gaps(table, column), separator)

    def by_question(self, given: Sequence[Mapping[str, Any]], absent: Any = None) -> dict[str, Column]:
        """The labels for each question, given each row's JSON values by question."""
        asked = dict.fromkeys(name for values in given for name in values)
        return {name: Column.of(self.answer_in(values.get(name, absent)) for values in given) for name in asked}

    @property
    def answer(self) -> str | None:
        """On a platform, naming the question and naming the label column come to the same."""
        return self.question or self.label

    def without_missing(self, table: Table, label: Column) -> Column:
        return drop_missing_words(table, label, self.keep | self.ignored)

    def without_resaved_gaps(self, table: Table, label: Column) -> Column:
        """For platforms that leave a gap empty: there `None` and `N/A` are answers, while `NA` comes from R."""
        return drop_missing_words(table, label, self.keep | self.ignored | {"none", "n/a"})


@dataclass(frozen=True)
class Origin:
    """What shows whether two exports come from one server. The columns have an entry per answer."""

    file: str
    annotation: Column
    created: Column
    content: Column | None
    """What the task showed."""


@dataclass
class Rows:
    """One entry per answer. A label's code may be an `Aside`."""

    task: Column
    worker: Column
    label: Column
    detail: str
    """What was detected, for the summary."""
    time: Array | None = None
    gold: Column | None = None
    """The true class of the row's task, where the row gives one."""
    chosen: tuple[str, ...] = ("question",)
    """Which of question and workflow the source let the user choose."""
    numbered: bool = False
    """Whether the tasks have no ids, and are numbered by row."""
    weight: Ints | None = None
    """The number of votes that each row stands for."""
    origin: Origin | None = None
    number: Ints | None = None
    """Each row's place in the files, where these are only some of them."""
    item: Ints | None = None
    """Where a row is one class of an answer, the code of its follow-up answers."""
    task_column: int | None = None
    """In a plain table, the column that names the tasks."""

    def move_to_gold(self, rows: Array) -> None:
        """A verdict that serves as gold must not also count as a label, or it would be checked against itself."""
        verdicts = rows & self.label.filled
        if verdicts.any():
            self.gold = self.label.mark(~verdicts, Aside.EMPTY)
            self.label = self.label.mark(verdicts, Aside.USED_AS_GOLD)


def require(table: Table, what: str, *names: str) -> list[int]:
    """The places of columns that a format cannot do without."""
    absent = [name for name in names if key(name) not in table.keys]
    if absent:
        raise table.error(f"this is not {what}, since it lacks {some(absent)}. The columns are {table.listing()}.")
    return [table.keys.index(key(name)) for name in names]


def tasks_at(table: Table, place: int | None, length: int) -> tuple[Column, str]:
    """The ids in a column or, without one, the rows' numbers; and what the summary calls them."""
    if place is None:
        return table.row_ids(length), "tasks numbered by row from 0"
    return table.column(place), f"task {table.header[place]!r}"


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    """The names meant by a name, or by several with commas between them, in which `*` stands for anything."""
    if pattern in names:
        return [pattern]
    parts = [part.strip() for part in pattern.split(",")]
    exact = {match(part, names) for part in parts if "*" not in part}
    wild = [fold(part).replace("[", "[[]") for part in parts if "*" in part]
    return [name for name in names if name in exact or any(fnmatchcase(fold(name), part) for part in wild)]


def choose_question(
    table: Table,
    wanted: str | None,
    questions: Mapping[str, Column],
    titles: Mapping[str, str] | None = None,
    advice: str = "",
) -> str:
    """The question asked for, by name or wording, or the only one that has classes for answers."""
    titles = titles or {}
    if wanted is not None:
        name = table.choose(wanted, "--question", questions)
        found = [name] if name else matching(wanted, list(questions))
        found = found or [name for name, title in titles.items() if fold(wanted) in fold(title)]
    else:
        found = [name for name, given in questions.items() if given.filled.any()] or list(questions)
    if len(found) == 1:
        return found[0]
    if not questions:
        raise table.error("it holds no answers.")
    if wanted is None:
        cause = "it holds several questions."
    elif found:
        cause = f"{wanted!r} fits several questions."
    else:
        cause = f"there is no question {wanted!r}.{suggest(wanted, questions)}"
    raise table.error(f"{cause} Choose one:\n{list_questions(questions, titles)}{advice}")


def likely_questions(fields: dict[str, Column], task: Column) -> dict[str, Column]:
    """Flat exports mix answers with the task's data. Only answers differ within a task, and classes recur."""
    rows = np.flatnonzero(task.filled)
    first = task.first_rows()[task.codes[rows]]
    varying = {name: field for name, field in fields.items() if (field.codes[rows] != field.codes[first]).any()}
    tasks = task.n_used
    recurring = {name: field for name, field in fields.items() if 1 < field.n_used < tasks}
    if len(varying) == 1 and len(rows) < 2 * tasks:  # With little overlap, another question may never have differed.
        return varying | recurring
    return varying or recurring or fields


def list_questions(questions: Mapping[str, Column], titles: Mapping[str, str], before: str = "") -> str:
    lines = []
    for name, given in list(questions.items())[:60]:
        named = Named.of(given).label
        counts, times = given.counts(), named.counts()
        commonest = named.ids.take(np.argsort(-times, kind="stable")[: np.count_nonzero(times)]).text
        title = " ".join(titles.get(name, "").split())[:70]
        what = f"{count(int(counts.sum()), 'answer')}: {some(commonest, 3)}" if commonest else "no classes"
        lines.append(f"  {before}--question {shlex.quote(name)}  {title + '  ' if title else ''}({what})")
    return "\n".join(lines + [f"  and {len(questions) - 60:,} more"] * (len(questions) > 60))
