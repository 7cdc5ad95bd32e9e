"""A row per answer, whose classes are in several columns: a column of ticks for each, or `Code 1` to `Code 8`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from smallcrowd.data import fold, some
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import long
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import name_or_number, option_for, select, shared_start, vocabulary
from smallcrowd.io.guessing.gaps import SUSPECTS
from smallcrowd.io.guessing.headings import mostly_distinct
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table
from smallcrowd.io.values import NOTHING_HERE, whole

_TICKED = frozenset({"true", "t", "1", "x", "yes", "y", "checked", "on", "✓", "✔"})
_UNTICKED = frozenset({"false", "f", "0", "no", "n", "unchecked", "off"})
_LISTED = frozenset((*names.LABEL, "theme", "topic", "animal")) - {"score", "value", "rating", "grade", "vote"}


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    if request.label is not None:
        if "*" in request.label:
            yield Candidate({"format": "choices"}, "", Standing.NAMED)
        return
    if request.worker is not None and len(select(table, request.worker)) != 1:
        return
    places, rest = _class_columns(table, request)
    if len(places) < 2:
        return
    known = long.lay_out(table, request, places).places
    task, worker = known["task"], known.get("worker")
    if worker is not None and table.keys[task] not in names.TASK and mostly_distinct(table.all_columns[worker]):
        return  # A form, with a row for each worker.
    rest = [place for place in rest if place != task]
    # Without a worker, these may be the workers' own columns, unless other files repeat the tasks.
    named = worker is not None and (not rest or _stem(table, places) != "" or not _are_ticks(table, places))
    standing = Standing.OFFERED if worker is None else Standing.POSSIBLE
    standing = Standing.USUAL if named or (worker is None and len(request.tables) > 1) else standing
    if worker is not None and (request.sets or _stem(table, places)):
        standing = Standing.NAMED
    options = {"format": "choices", "task": name_or_number(table, task), "label": option_for(table, places)}
    yield Candidate(options, "each row is one answer, which may have several classes", standing, oriented=True)


def _class_columns(table: Table, request: Request) -> tuple[list[int], list[int]]:
    """The columns of ticks, or else the longest series such as `Code 1`; and the others that may hold answers."""
    known = long.locate(table, request)
    taken, other = (known.get("task"), known.get("worker")), names.NOT_WORKERS - set(names.THINGS)
    free = [at for at, key in enumerate(table.keys) if table.header[at] and at not in taken and key not in other]
    series: dict[str, list[int]] = {}
    for place in free:
        *words, number = names.words(table.header[place]) or [""]
        if number.isdecimal() and _LISTED.intersection(words) and names.ABOUT_A_LABEL.isdisjoint(words):
            series.setdefault(" ".join(words), []).append(place)
    ticks = [place for place in free if _are_ticks(table, [place]) and table.keys[place] not in names.LABEL]
    places = max(series.values(), key=len, default=[])
    places = places if len(places) > 1 else ticks
    return places, [place for place in free if place not in places]


def _are_ticks(table: Table, places: list[int]) -> bool:
    return all(vocabulary(table.all_columns[place]).keys() <= _TICKED | _UNTICKED for place in places)


def _stem(table: Table, places: list[int]) -> str:
    """What the headings have before their class, as in `seen:::fox` or `Seen [fox]`."""
    found = re.match(r".*[\W_]", shared_start([table.header[place] for place in places]))
    return found[0] if found else ""


def read(table: Table, request: Request) -> Rows:
    places = _class_columns(table, request)[0] if request.label is None else select(table, request.label)
    named = long.locate(table, replace(request, label=None))  # `Code*` fits `Coder` too.
    places = [place for place in places if place not in (named.get("task"), named.get("worker"))]
    if not places:
        raise table.error(f"name the columns of the classes with --label. The columns are {table.listing()}.")
    columns, heads = [table.all_columns[place] for place in places], [table.header[place] for place in places]
    cells = Column.stack(columns, across=True)
    cells = cells.mark(cells.where(lambda text: text in SUSPECTS and fold(text) not in request.keep), Aside.EMPTY)
    answered = cells.filled.reshape(-1, len(places)).sum(axis=1) > 0
    if ticks := _are_ticks(table, places):
        stem = _stem(table, places)
        classes = [head.removeprefix(stem) for head in heads]
        classes = [name[:-1] if name.endswith(("]", ")")) and re.search(r"[(\[]", stem) else name for name in classes]
        ticked = cells.where(lambda text: fold(whole(text)) in _TICKED)
        if (ticked == cells.filled).all() and not answered.all():  # Where nothing marks an empty box.
            table.note(f"A row without a tick counts as {NOTHING_HERE!r}. If it is no answer, use --ignore-label.")
            answered[:] = True
        cells = Column.of(classes).take(np.arange(len(cells)) % len(places)).mark(~ticked, Aside.EMPTY)
    patterns, pattern = np.unique(np.sort(cells.codes.reshape(-1, len(places))), axis=0, return_inverse=True)
    values = cells.ids.tolist()
    listed = (sorted((values[code] for code in set(row) if code >= 0), key=str) for row in patterns.tolist())
    label = Column.of(request.answer_in(each) if each else NOTHING_HERE for each in listed).take(pattern.ravel())
    rows = long.read(table, replace(request, label=None), places, label.mark(~answered, Aside.EMPTY))
    rows.detail = f"{'ticks' if ticks else 'classes'} in {some(heads, 3)}, {re.sub(', label [^,]*', '', rows.detail)}"
    return rows
