"""Other columns that could hold the task, the worker or the label of a table with a row per label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from smallcrowd.io import compound, names
from smallcrowd.io.columns import Column
from smallcrowd.io.guessing.agreement import alpha
from smallcrowd.io.guessing.choice import MOST_REPEATS, Candidate, Standing, Trial
from smallcrowd.io.guessing.columns import name_or_number
from smallcrowd.io.guessing.headings import is_key
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table

BESIDE = frozenset((*names.TIME, *names.REMARKS, *names.GOLD, *names.ROUND))
"""Columns that say something about a label, and name neither its task nor its worker."""
_MOST_COLUMNS = 12
_FEW_CLASSES = 20


def arrangements(table: Table, request: Request, known: Mapping[str, int]) -> Iterator[Candidate]:
    """Each way of filling the roles that no flag or heading names. Beside other files, a file may be one worker's."""
    free = [at for at, key in enumerate(table.keys) if at not in known.values() and key not in BESIDE]
    if len(free) > _MOST_COLUMNS:
        return
    columns, nobody = table.all_columns, [None] * (len(request.tables) > 1)
    tasks, workers, labels = ([known[role]] if role in known else free for role in ("task", "worker", "label"))
    if nobody and request.label is None and "label" in known:  # Each file may repeat the class that was shown.
        labels = free
    standing = Standing.OFFERED if "label" in known and labels is free else Standing.POSSIBLE
    headless = not table.typed and not known and any(table.header[at] in columns[at].ids.each() for at in free)
    oriented = bool(known.keys() - {"label"})
    for task, worker in product(tasks, [*workers, *nobody] if "worker" not in known else workers):
        own = columns[task]
        fits = own.counts().max(initial=0) == 1 if worker is None else is_key(own, columns[worker], MOST_REPEATS)
        if task == worker or not fits:
            continue
        owners = [own, columns[worker]] if worker is not None else []
        for label in labels:
            if label not in (task, worker) and _could_be_answers(columns[label], owners, len(own) // 2):
                places = {"task": task, **({} if worker is None else {"worker": worker}), "label": label}
                options = {role: str(at + 1) if headless else name_or_number(table, at) for role, at in places.items()}
                yield Candidate({"format": "long", **options}, "a row for each label", standing, oriented=oriented)


def _could_be_answers(column: Column, owners: Sequence[Column], most: int) -> bool:
    """Its values recur, and depend on both the task and the worker."""
    return 1 < column.n_used <= most and all(map(column.differs_within, owners))


def rivals(table: Table, request: Request, rows: Rows, places: Mapping[str, int], spare: list[int]) -> list[Candidate]:
    """None, unless the rows that the headings gave are unlike any crowd's and other columns would mend that."""
    guessed = {role: table.header[place] for role, place in places.items() if getattr(request, role) is None}
    spare = [place for place in spare if table.keys[place] and table.keys[place] not in BESIDE]
    task_is_named = names.key(guessed.get("task", "task")) in names.TASK
    if not guessed or (task_is_named and not spare) or np.count_nonzero(rows.label.filled) < 4:
        return []
    usual = Trial(Candidate({}, ""), rows)

    def offer(role: str, others: Sequence[tuple[str, str]], doubt: str) -> list[Candidate]:
        found = [
            Candidate({"format": "long", each: name}, f"another {each}", Standing.OFFERED, doubt)
            for each, name in others
        ]
        return [*found, Candidate({"format": "long", role: guessed[role]}, "as it is", Standing.NAMED, doubt)]

    def load(places: Sequence[int]) -> dict[str, Column]:
        return {table.header[place]: column for place, column in table.columns(places).items()}

    roles = [role for role in ("task", "worker") if role in guessed]
    lone = [role for role in roles if getattr(rows, role).n_used == 1]
    if roles and usual.repeats and ("task" in lone or not request.repeats_expected):
        role, found = (lone or roles)[0], list(_without_repeats(usual, guessed, load(spare), anything=bool(lone)))
        cause = f"with {guessed[role]!r} as the {role}, many rows repeat a worker's label for a task."
        telling = names.THINGS if role == "task" else names.WORKER
        if lone and (named := [name for each, name in found if each == role and names.key(name) in telling]):
            best = min(named, key=lambda name: telling.index(names.key(name)))
            table.note(f"{best!r} is read as the {role}, since {guessed[role]!r} has only one value.")
            return [Candidate({"format": "long", role: best}, "", Standing.NAMED)]
        if found or not task_is_named:
            return offer(role, found, cause)
    if names.key(guessed.get("task", "")) in names.ROW_ID and rows.task.counts().max() == 1:
        keys = [("task", name) for name, column in load(spare).items() if is_key(column, rows.worker)]
        return offer("task", keys, "") if keys else []
    if "label" not in guessed:
        return []
    one_class = rows.label.n_used == 1
    if not one_class and not (len(rows.task) - rows.task.n_used >= 8 and usual.agreement.value == 1):
        return []
    answers = [
        ("label", name)
        for name, column in load(spare).items()
        if _could_be_answers(column, [rows.task, rows.worker], min(_FEW_CLASSES, len(column) // 2))
        if one_class or names.key(name) in names.LABEL or alpha(rows.task.codes, column.codes).above_chance()
    ]
    doubt = f"workers never differ in {guessed['label']!r}, which may describe the task and not be their answer."
    return offer("label", answers, doubt) if answers else []


def _without_repeats(
    usual: Trial, guessed: Mapping[str, str], spare: Mapping[str, Column], *, anything: bool
) -> Iterator[tuple[str, str]]:
    """Workers may label a task again. They did not if another column parts the repeats into tasks or workers.

    That takes a telling name or better agreement, unless `anything` will do. A column that numbers the rows is neither.
    """
    rows, size = usual.rows, len(usual.rows.task)
    for name, column in spare.items():
        key, found = names.key(name), []
        if column.filled.mean() < 0.9 or column.n_used < 2 or key in names.LABEL:
            continue
        if "task" in guessed and (column.n_used < 0.75 * size or key in names.THINGS):
            both = compound.joined([rows.task, column])
            if both.n_used == column.n_used or rows.worker.n_pairs(column) == rows.worker.n_pairs(both):
                found.append(("task", name, replace(rows, task=column)))
            elif both.n_used < size:
                found.append(("task", f"{guessed['task']}+{name}", replace(rows, task=both)))
        if "worker" in guessed and column.n_used <= size / 2:
            found.append(("worker", name, replace(rows, worker=column)))
        for role, option, other in found:
            trial, told = Trial(usual.candidate, other), key in (names.THINGS if role == "task" else names.WORKER)
            if not trial.repeats and (anything or told or trial.agreement.exceeds(usual.agreement, 1.25, 0)):
                yield role, option
