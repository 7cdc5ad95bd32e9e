"""Votes that were added up: a column per class, a row per task and class, or a row per pattern of answers."""

import re
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from smallcrowd.data import Floats, Ids, count, some
from smallcrowd.data.memory import require_bytes
from smallcrowd.io import names
from smallcrowd.io.cleaning.workers import ANONYMOUS
from smallcrowd.io.columns import Column, melt
from smallcrowd.io.guessing.choice import Candidate, Standing
from smallcrowd.io.guessing.columns import is_total, mark_totals, numbered_workers, whole_numbers
from smallcrowd.io.guessing.workers import choose_workers, worker_families
from smallcrowd.io.rows import Request, Rows, choose_question, matching
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import MISSING, answers, whole

_TOTAL = re.compile(r"n|count|sum|(n|num|number(of)?)?(votes?|raters|annotators|labels|workers)|.*total.*")
_NO_CLASS = frozenset((*names.ROW_ID, "", "label", "class", "year", "fold", "split", *names.TIME))
_MARKED = re.compile(r"(?:counts?|votes?|n|num)[_ .](.+)|(.+)[_ .](?:counts?|votes?|n)", re.IGNORECASE)
_GALAXY_ZOO_2 = re.compile(r"(t\d+_.+?)_a\d+_(.+)_count")
_GALAXY_ZOO_TOTAL = "_total-votes"
_MOST_COLUMNS_SEARCHED = 60
_MOST_PATTERNS = 2_000


def matches(table: Table, request: Request) -> bool:
    """As `convert` writes counts."""
    return table.keys == ["task", "worker", "label", "weight"] and table.column(1).ids.text == [ANONYMOUS]


def propose(table: Table, request: Request) -> Iterator[Candidate]:
    """Votes are taken unasked only where they cannot be a table of workers."""
    if request.worker is not None or request.label is not None:
        return
    if (worker := table.find(*names.WORKER)) is not None and whole_numbers(table.all_columns[worker]) is None:
        return  # A class may be called `person`.
    options, tally = {"format": "counts"}, table.find(*names.TALLY)
    if tally is not None and table.keys[tally] != "weight" and _is_patterns(table, request, tally):
        yield Candidate(options, f"as many tasks as {table.header[tally]!r} says", Standing.NAMED)
    elif (tally := _unnamed_tally(table, request)) is not None:
        yield Candidate(options, f"as many tasks as {table.header[tally]!r} says", Standing.OFFERED)
    elif not numbered_workers(table, names.PEOPLE_STEMS) and not (len(request.tables) > 1 and table.find(*names.LABEL)):
        numeric = _numeric(table.all_columns, id_column(table, request))
        places = list(next(iter(_questions(table.header, numeric).values())).values())
        if len(places) > 1:
            yield from _propose_votes(table, places, np.stack([numeric[place][:5_000] for place in places], axis=1))


def _propose_votes(table: Table, places: list[int], matrix: Floats) -> Iterator[Candidate]:
    """Gaps in a sparse table of workers would pass for zeros, so only a constant total tells there."""
    heads, votes = [table.header[place] for place in places], np.nan_to_num(matrix[~np.isnan(matrix).all(axis=1)])
    if set(heads) <= set(table.all_columns[0].ids.head(len(heads) + 1)):
        doubt = (
            "its rows and columns name the same classes, as when one worker's labels are tabulated against "
            "another's. If so, give a row for each cell instead, under the header rater1,rater2,n."
        )
        yield Candidate({"format": "counts"}, "votes for each class", Standing.OFFERED, doubt)
    totals = votes.sum(axis=1)
    same = len(votes) > 2 and np.mean(totals == np.median(totals)) >= 0.9 and 4 * totals.var() < votes.var(axis=0).sum()
    if same or (np.isnan(matrix).mean() < 0.25 and votes.max(initial=0) > 1):
        doubt = f"{some(heads, 3)} have the same sum in each row, as votes for each class would." * bool(same)
        yield Candidate({"format": "counts"}, "votes for each class", Standing.OFFERED, doubt)


def read(table: Table, request: Request) -> Rows:
    tally, label = table.find(*names.TALLY), table.find(*names.LABEL)
    if request.label is not None:
        name = None if "*" in request.label or "," in request.label else match(request.label, table.header)
        label = None if name is None else table.header.index(name)
    if tally is not None and _is_patterns(table, request, tally):
        return _read_patterns(table, request, tally)
    if (unnamed := _unnamed_tally(table, request)) is not None:
        return _read_patterns(table, request, unnamed)
    numbers = list(_numeric(table.all_columns, id_column(table, request)).keys() - {label})
    if tally is None and len(numbers) == 1:
        tally = numbers[0]
    if tally is not None and label is not None and len(numbers) < 2:
        return _read_long(table, request, label, tally)
    return _read_wide(table, request)


def _unnamed_tally(table: Table, request: Request) -> int | None:
    """A first or last column of numbers, such as `cases`, beside answers in which no combination comes twice."""
    named = list(_named(table))
    small = 2 < len(named) <= _MOST_COLUMNS_SEARCHED and len(table.all_columns[0]) <= _MOST_PATTERNS
    if request.label is not None or not small:
        return None
    for place in (named[-1], named[0]):
        numbers, key = whole_numbers(table.all_columns[place]), table.keys[place]
        if numbers is None or (np.diff(numbers) > 0).all() or key.endswith("id"):
            continue  # These number the rows.
        uneven = np.nanmax(numbers) > 2 * np.nanmin(numbers)
        if uneven and (key not in names.THINGS or key.endswith("s")) and _is_patterns(table, request, place):
            return place
    return None


def _numeric(columns: dict[int, Column], ids: int | None) -> dict[int, Floats]:
    found = {place: whole_numbers(column) for place, column in columns.items() if place != ids}
    return {place: numbers for place, numbers in found.items() if numbers is not None}


def id_column(table: Table, request: Request) -> int | None:
    """A class may be called `video` or `question`, so a column of numbers is the task only if none recurs."""
    if request.task is not None:
        return table.named(request.task, "--task")
    columns = table.all_columns
    distinct = [place for place, column in columns.items() if len(column.ids) == column.filled.sum() > len(column) / 2]
    cells = {place: set(column.ids.head(50)) - MISSING for place, column in columns.items()}
    text = [place for place in columns if not all(whole(cell).isdecimal() for cell in cells[place])]
    first = [place for place in distinct[:1] if place == 0 and (not table.keys[0] or table.keys[0].endswith("id"))]
    likely = [place for place in table.places(names.TASK) if place in distinct or place in text] + first
    return next(iter(likely + [place for place in text if place in distinct]), None)


def _questions(header: list[str], numeric: dict[int, Floats]) -> dict[str, dict[str, int]]:
    """For each question, the column of each class. Only Galaxy Zoo's tables have several; the usual one has no name."""
    heads = {place: header[place] for place in numeric}
    questions: dict[str, dict[str, int]] = {}
    stems = [head.removesuffix(_GALAXY_ZOO_TOTAL) for head in header if head.endswith(_GALAXY_ZOO_TOTAL)]
    for place, head in heads.items():
        stem, _, answer = head.partition("_")
        if found := _GALAXY_ZOO_2.fullmatch(head):
            questions.setdefault(found[1], {})[found[2]] = place
        elif stem in stems and not answer.endswith(("total-votes", "fraction", "debiased")):
            questions.setdefault(stem, {})[answer] = place
    if questions:
        return questions
    keys = list(map(names.key, header))
    places = [place for place in heads if not _TOTAL.fullmatch(keys[place])]
    marked = {found[1] or found[2]: place for place in places if (found := _MARKED.fullmatch(heads[place]))}
    if len(marked) >= 2:
        return {"": marked}
    places = [
        place
        for place in places
        if (keys[place] not in _NO_CLASS or (heads[place] and not keys[place]) or keys[place] == "no")
        and not names.is_derived(heads[place], names.SUMMARIES | {"id", "ids"})
    ]
    while len(places) > 2 and _names_the_winner([numeric[place][:5_000] for place in places]):
        places.pop()
    total = next((place for place in numeric if _TOTAL.fullmatch(keys[place])), None)
    return {"": {heads[place]: place for place in _adding_up(places, numeric, total)}}


def _names_the_winner(columns: list[Floats]) -> bool:
    """Whether the last column holds the largest of the others, or its place."""
    votes, last = np.nan_to_num(np.stack(columns[:-1], axis=1)), np.nan_to_num(columns[-1]).astype(int)
    top, place = votes.max(axis=1), last - last.min(initial=1)
    if len(last) < 10 or last.min() == last.max():
        return False
    is_place = place.max() < votes.shape[1] and (votes[np.arange(len(last)), place] == top).all()
    return bool(is_place or (last == top).all())


def _adding_up(places: list[int], numeric: dict[int, Floats], total: int | None) -> list[int]:
    """The longest run of these columns that gives the total, or the same sum in every row; failing that, all."""
    if not 2 < len(places) <= _MOST_COLUMNS_SEARCHED:
        return places
    votes = np.nan_to_num(np.stack([numeric[place][:5_000] for place in places], axis=1))
    sums = np.pad(votes.cumsum(axis=1), ((0, 0), (1, 0)))
    for start, stop in sorted(combinations(range(len(places) + 1), 2), key=lambda run: run[0] - run[1]):
        run, outside = sums[:, stop] - sums[:, start], np.delete(votes, slice(start, stop), axis=1)
        if stop - start < 2 or not run.any():
            continue
        if total is not None:
            fits = bool(np.mean(run == numeric[total][:5_000]) > 0.9)
        else:
            unnamed_total = (outside == run[:, None]).all(axis=0).any()
            constant = np.mean(run == np.median(run)) > 0.9 and np.median(run) > 1 and votes[:, start].var() > run.var()
            fits = bool(len(run) >= 10 and (unnamed_total or constant))
        if fits:
            return places[start:stop]
    return places


def _read_wide(table: Table, request: Request) -> Rows:
    columns, header = table.all_columns, table.header
    ids = id_column(table, request)
    if _has_no_header(table):
        columns = table.with_first_row(columns)
        first = whole_numbers(columns[0])
        ids = ids if request.task else 0 if first is None or (len(first) > 4 and (np.diff(first) == 1).all()) else None
        header = ["" if place == ids else str(place - (ids is not None and place > ids)) for place in columns]
    numeric = _numeric(columns, ids)
    questions = _questions(header, numeric)
    if request.label is not None:
        wanted = [header.index(name) for name in matching(request.label, header)]
        numeric = {place: _counts(table, columns[place], place) for place in wanted if place != ids}
        questions = {"": {header[place]: place for place in wanted if place != ids}}
    samples = {name: Column.of(classes) for name, classes in questions.items()}
    question = "" if "" in questions else choose_question(table, request.question, samples)
    classes = questions[question]
    if request.label is None and not question:
        _refuse_damaged(table, columns, list(classes.values()), ids)
    if len(classes) < 2:
        raise table.error(
            f"counts need a column of whole numbers for each class. The columns are {table.listing()}. "
            "Name those of the classes with --label, with commas between them."
        )
    used = {ids, *classes.values()}
    if not question and (unused := [name for place, name in enumerate(header) if name and place not in used]):
        table.note(f"{some(unused)} left out, as not being votes for a class. --label chooses the classes' columns.")
    given = [np.flatnonzero(numeric[place] > 0) for place in classes.values()]
    weight = np.concatenate([numeric[place][rows] for place, rows in zip(classes.values(), given, strict=True)])
    order = np.argsort(row := np.concatenate(given), kind="stable")
    label = Column.of(classes).take(np.repeat(np.arange(len(classes)), list(map(len, given)))[order])
    task = (table.row_ids(len(columns[0])) if ids is None else columns[ids]).take(row[order])
    named = "tasks numbered by row from 0" if ids is None else f"task {header[ids] or ids + 1!r}"
    label, detail = mark_totals(table, task, label), f"classes {some(list(classes))}, {named}"
    return _anonymous(task, label, weight[order], detail, ids, ("question",) * bool(question))


def _has_no_header(table: Table) -> bool:
    numbers = whole_numbers(Column.of(table.header[1:]))
    if table.typed or numbers is None or names.key(table.header[0]) in ("", *names.TASK):
        return False
    named = not table.header[0].isdecimal()
    return not (np.diff(numbers if named else [int(table.header[0]), *numbers]) == 1).all()


def _refuse_damaged(table: Table, columns: dict[int, Column], classes: list[int], ids: int | None) -> None:
    """One mistyped cell must not make a class vanish."""
    for place, column in columns.items():
        if place not in classes and place != ids and names.key(table.header[place]) not in _NO_CLASS:
            numbers = column.where(str.isdecimal)
            if column.filled.sum() > numbers.sum() >= 0.75 * column.filled.sum():
                _counts(table, column, place)


def _counts(table: Table, column: Column, place: int) -> Floats:
    numbers = whole_numbers(column)
    if numbers is None:
        row = int(np.argmax(column.where(lambda text: whole_numbers(Column.of([text])) is None)))
        raise table.error(f"{column.value(row)!r} in {table.header[place]!r} is not a whole number of votes.", row)
    return np.nan_to_num(numbers)


def _read_long(table: Table, request: Request, label: int, tally: int) -> Rows:
    columns, ids = table.all_columns, table.named(request.task, "--task") if request.task else table.find(*names.TASK)
    if ids is None:
        raise table.error(f"no column is recognised as the task. The columns are {table.listing()}. Pass --task.")
    weight = _counts(table, columns[tally], tally)
    given = answers(table, columns[label]).take(weight > 0)
    detail = f"task {table.header[ids]!r}, label {table.header[label]!r}, votes {table.header[tally]!r}"
    return _anonymous(columns[ids].take(weight > 0), given, weight[weight > 0], detail, ids, ())


def _anonymous(task: Column, label: Column, votes: Floats, text: str, ids: int | None, chosen: tuple[str, ...]) -> Rows:
    worker, detail, weight = Column.constant(ANONYMOUS, len(task)), f"{text}, workers anonymous", votes.astype(np.int64)
    return Rows(task, worker, label, detail, chosen=chosen, numbered=ids is None, weight=weight, task_column=ids)


def _named(table: Table) -> dict[int, Column]:
    """Without the row numbers that R and pandas write."""
    return {place: column for place, column in table.all_columns.items() if table.header[place]}


def _is_patterns(table: Table, request: Request, tally: int) -> bool:
    """Each row is another combination of the raters' answers, and the tally is not one more answer."""
    if request.task is not None or len(table.header) < 3 or table.find(*names.LABEL, *names.WORKER) is not None:
        return False
    if any(name not in names.ROW_ID and name in names.TASK for name in table.keys if name != table.keys[tally]):
        return False
    columns = table.all_columns
    tallies = whole_numbers(columns[tally])
    raters = [columns[place] for place in next(iter(worker_families(table, _named(table), tally)), [])]
    if tallies is None or len(raters) < 2:
        return False
    grid = Column.stack(raters, across=True)
    patterns = grid.codes.reshape(len(tallies), -1)[~np.isnan(tallies)]
    numbers = [votes for votes in map(whole_numbers, raters) if votes is not None]
    adds_up = len(numbers) > 1 and np.mean(np.nansum(numbers, axis=0) == tallies) > 0.5
    own_values = not set(columns[tally].ids.text) <= set(grid.ids.text)
    distinct = len(np.unique(patterns, axis=0)) == len(patterns) >= len(grid.ids)
    return bool(own_values and not adds_up and distinct)


def _read_patterns(table: Table, request: Request, tally: int) -> Rows:
    """A row stands for as many tasks as its tally, and each of them needs a consensus of its own."""
    columns = table.all_columns
    raters = choose_workers(table, request, _named(table), tally)
    tallies = _counts(table, columns[tally], tally).astype(np.int64)
    tallies[columns[0].where(is_total)] = 0
    tasks = int(tallies.sum())
    require_bytes(100.0 * tasks * len(raters), f"{table.name}: making {tasks:,} tasks", "Divide the tallies by ten.")
    row = np.repeat(np.arange(len(tallies)), tallies)
    task, rater, cells = melt([columns[place].take(row) for place in raters])
    worker, name = Column.of(table.header[place] for place in raters).take(rater), table.header[tally]
    detail = f"{count(len(raters), 'worker column')}, each row standing for {name!r} tasks, numbered from 0"
    numbers = Column(task.astype(np.int32), Ids(np.arange(tasks)))
    return Rows(numbers, worker, answers(table, cells), detail, chosen=(), numbered=True)
