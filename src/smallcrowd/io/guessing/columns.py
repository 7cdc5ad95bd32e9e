"""Which columns of a wide table hold labels."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from smallcrowd.data.errors import some, warn
from smallcrowd.data.ids import fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.derived import MOST_COLUMNS, derived_columns, other_questions, separate_questions
from smallcrowd.io.guessing.grid import class_grid
from smallcrowd.io.rows import Request, matching
from smallcrowd.io.table import Table
from smallcrowd.io.values import MISSING, whole

NOT_WORKERS = frozenset(names.GOLD + names.TIME + names.REMARKS + names.TASK + names.CONTEXT + ("label", "class"))
_ABOUT_A_LABEL = frozenset(
    (*names.REMARKS, "conf", "certainty", "probability", "prob", "time", "timestamp", "date", "duration", "seconds")
)
PEOPLE_STEMS = frozenset((*names.WORKER, "ann", "annot", "r", "w"))
_WORKER_STEMS = PEOPLE_STEMS.union(names.LABEL) - {"class", "category"}
_LAST_ROWS = 10


def vocabulary(column: Column) -> dict[str, int]:
    """How often each class occurs, were this a worker's column."""
    words: dict[str, int] = {}
    for text, number in zip(column.ids.text, column.counts().tolist(), strict=True):
        if number and text not in MISSING:
            word = fold(whole(text))
            words[word] = words.get(word, 0) + number
    return words


def is_derived_name(heading: str, telling: Collection[str] = names.DERIVED) -> bool:
    """Such as `final_label` or `count_fox`."""
    words = names.words(heading)
    tally = words[:1] in (["n"], ["number"]) and words[-1].endswith("s") and words[-1] in _WORKER_STEMS
    return tally or (len(words) <= 4 and any(word in telling for word in words))


def numbered_workers(table: Table, stems: Collection[str] = _WORKER_STEMS) -> list[int]:
    """The columns with headings such as `Annotator 1`, `rater B` or `label_3`, if there are several."""
    families: dict[tuple[str, ...], list[int]] = {}
    for place, heading in enumerate(table.header):
        words = names.words(heading)
        stem = tuple(word for word in words if not word.isdecimal() and (len(word) > 1 or word == words[0]))
        if len(stem) < len(words) <= 4 and any(word in stems for word in stem) and _ABOUT_A_LABEL.isdisjoint(stem):
            families.setdefault(stem, []).append(place)
    return sorted(place for family in families.values() if len(family) > 1 for place in family)


def worker_columns(table: Table, columns: dict[int, Column], ids: int | None) -> tuple[list[int], list[int]]:
    """As `alike_columns`, for columns that are workers, whose headings also tell."""
    places = [place for place in columns if place != ids and table.keys[place] not in NOT_WORKERS]
    plain = [place for place in places if not is_derived_name(table.header[place])]
    initials = {place for place in places if re.fullmatch("[A-Z]{2}", table.header[place])}
    if initials.intersection(plain):  # Beside `JB`, `SD` is a person too.
        plain = sorted(initials.union(plain))
    workers, foreign = alike_columns(table, {place: columns[place] for place in plain})
    if len(workers) < 2 and len(plain) < 2:  # Such as `ann_count` and `bo_count`.
        workers, foreign = alike_columns(table, {place: columns[place] for place in places})
    words = {place: vocabulary(columns[place]).keys() for place in workers + foreign}
    numbered = {place for place in numbered_workers(table) if place in words}
    uses = Counter(word for place in numbered for word in words[place])
    classes = {word for word, number in uses.items() if number > 1}
    if not classes:
        return workers, foreign
    kept = {place for place in numbered if words[place] & classes}
    kept |= {place for place in workers if place in numbered or not words[place] or words[place] & uses.keys()}
    return sorted(kept), sorted(words.keys() - kept)


def alike_columns(table: Table, columns: dict[int, Column]) -> tuple[list[int], list[int]]:
    """The columns that share their classes with the others, and those that hold something else."""
    words = {place: vocabulary(column) for place, column in columns.items() if table.keys[place] not in NOT_WORKERS}
    for place in _companions(table, words):
        del words[place]
    for place in _other_questions(table, words):
        del words[place]
    foreign: list[int] = []
    while True:
        spread = Column.of(word for found in words.values() for word in found)
        shared = set(spread.ids.take(spread.counts() > 1).text)
        odd = [place for place, found in words.items() if _is_foreign(found, shared)]
        if not odd:
            return [place for place, found in words.items() if found or table.header[place]], foreign
        foreign += odd
        words = {place: found for place, found in words.items() if place not in odd}


def task_columns(table: Table, columns: dict[int, Column], wordings: Sequence[str]) -> list[int]:
    """Of a table with a row per worker. A task with a class of its own shares no values with the others."""
    alike, foreign = alike_columns(table, columns)
    stems = {place: re.sub(r"\d+|\[.*\]|.*(?=\.\w{3,4}$)", "", wordings[place]) for place in alike + foreign}
    series = {stem for stem, uses in Counter(stems.values()).items() if uses > 1}
    tasks = sorted({*alike, *(place for place in foreign if stems[place] in series)})
    if tasks and all(stems[place] in series for place in tasks):
        return tasks
    # The headings do not tell. Workers agree on a task more than they share a name, an age or a comment.
    agreed = [place for place in foreign if place not in tasks and _has_majority(columns[place])]
    tasks = sorted(tasks + [place for place in agreed if not tasks or tasks[0] < place < tasks[-1]])
    if doubtful := [place for place in agreed if place not in tasks]:
        raise table.error(
            f"{some([table.header[place] for place in doubtful])} may be a task whose class no other task has, or "
            f"describe the workers. Say which are the tasks:\n{_choices(table, '--task', tasks, doubtful)}"
        )
    return tasks


def _has_majority(column: Column) -> bool:
    return bool(2 * column.counts().max(initial=0) > column.filled.sum())


def listed(table: Table, places: list[int]) -> str:
    """A comma parts the names, so one inside a name becomes a wildcard."""
    return shlex.quote(",".join(table.header[place].replace(",", "*") for place in sorted(places)))


def _choices(table: Table, flag: str, sure: list[int], doubtful: list[int]) -> str:
    return f"  {flag} {listed(table, sure)}  (without)\n  {flag} {listed(table, sure + doubtful)}  (with)"


def is_total(text: str) -> bool:
    return fold(text).rstrip(":") in ("total", "totals", "sum", "grand total", "subtotal")


def mark_totals(table: Table, row: Column, label: Column) -> Column:
    """Also the last rows, if named like `Mean` and with a value that no other row has. `mean` alone may be a task."""
    total = row.where(is_total)
    if total.any():
        table.note("The row of totals is left out.")
    for code in list(dict.fromkeys(row.codes[:-10_000:-1].tolist()))[:_LAST_ROWS]:
        name = row.ids.text_of(code) if code >= 0 else ""
        if not is_total(name) and (is_derived_name(name) or names.key(name) == "n"):
            own = row.codes == code
            if not np.isin(label.codes[own], label.codes[~own & ~total]).all():
                table.note(f"The row {name!r} is left out, as summing up the others.")
                total = total | own
    return label.mark(total, Aside.NOT_A_CLASS)


def _is_foreign(words: dict[str, int], shared: set[str]) -> bool:
    total, common = sum(words.values()), sum(number for word, number in words.items() if word in shared)
    return total >= 3 if common == 0 else common < total / 2 and len(words.keys() - shared) >= 3


def choose_workers(
    table: Table, request: Request, columns: dict[int, Column], ids: int | None, *, one_row_each: bool = True
) -> list[int]:
    """Their values are compared only if the tasks have `one_row_each`."""
    if request.worker is not None:
        wanted = set(matching(request.worker, table.header))
        workers = [place for place, name in enumerate(table.header) if name in wanted and place != ids]
        if not workers:
            raise table.error(f"no column fits --worker {request.worker!r}. The columns are {table.listing()}.")
        return workers
    workers, foreign = worker_columns(table, columns, ids)
    if len(workers) < 2:
        workers, foreign = sorted(workers + foreign), []
    if not workers:
        raise table.error(f"no column holds a worker's labels. The columns are {table.listing()}.")
    if one_row_each:
        _refuse_derived(table, columns, workers)
    context = {place for place in columns if table.keys[place] in NOT_WORKERS or is_derived_name(table.header[place])}
    advice = "To choose the workers' columns yourself, list them after --worker, with commas between them."
    if foreign:
        odd = [table.header[place] or f"column {place + 1}" for place in foreign]
        warn(f"{table.name}: {some(odd)} left out, for sharing few values with the other columns. {advice}")
    used = {ids, *workers, *foreign}
    rest = [place for place, name in enumerate(table.header) if name and place not in used]
    named = [table.header[place] for place in rest if place in context]
    if others := [table.header[place] for place in rest if place not in context]:
        warn(f"{table.name}: {some(others)} left out, as holding something other than the label. {advice}")
    if named:
        table.note(f"{some(named)} left out, as not being a worker's name. {advice}")
    return workers


def _refuse_derived(table: Table, columns: dict[int, Column], workers: list[int]) -> None:
    if not 2 < len(workers) <= MOST_COLUMNS or not all(table.header[place] for place in workers):
        return
    stems = [re.sub(r"\d+", "", table.keys[place]) for place in workers]
    numbered = numbered_workers(table)
    series = [place in numbered or stems.count(stem) > 1 for place, stem in zip(workers, stems, strict=True)]
    series = [one and len(re.findall(r"\d+", table.header[at])) < 2 for one, at in zip(series, workers, strict=True)]
    titled = [not set(names.words(table.header[place])).isdisjoint(names.WORKER) for place in workers]
    others_named = sum(map(max, series, titled)) >= 2
    suspects = {at: others_named and not titled[at] for at in range(len(workers)) if not series[at]}
    grid = class_grid([columns[place] for place in workers])
    found = other_questions(grid) or derived_columns(grid, suspects)
    if not found and (groups := separate_questions(grid, [table.header[place] for place in workers])):
        lines = [f"\n  --worker {listed(table, [workers[at] for at in group])}  (one question)" for group in groups]
        raise table.error(
            "its columns agree within groups and little across them, as answers to different questions do. "
            f"Say which columns to read:{''.join(lines)}\n  --worker {listed(table, workers)}  (all are workers)"
        )
    if found:
        causes = "; ".join(f"{table.header[workers[at]]!r} {cause}" for at, cause in sorted(found.items()))
        sure = [place for at, place in enumerate(workers) if at not in found]
        choices = _choices(table, "--worker", sure, [workers[at] for at in found])
        raise table.error(f"{causes}. Say which columns are workers:\n{choices}")


def _companions(table: Table, places: Collection[int]) -> list[int]:
    """Columns such as `ann_confidence`, which agree with one another as workers' columns do."""
    parts = {place: names.words(table.header[place]) for place in places}
    found = [place for place, words in parts.items() if 1 < len(words) <= 3 and _ABOUT_A_LABEL.intersection(words)]
    return found if len(places) - len(found) >= 2 else []


def _other_questions(table: Table, words: dict[int, dict[str, int]]) -> list[int]:
    """Of `ann_species, ann_sex, bo_species, bo_sex`, those that do not hold the label, as their values show."""
    parts = {place: names.words(table.header[place]) for place in words}
    if any(len(found) < 2 for found in parts.values()):
        return []
    for side, rest in ((-1, slice(-1)), (0, slice(1, None))):
        groups: dict[str, list[int]] = {}
        for place, found in parts.items():
            groups.setdefault(found[side], []).append(place)
        people = {frozenset(tuple(parts[place][rest]) for place in group) for group in groups.values()}
        if len(groups) < 2 or len(people) > 1 or len(parts) < 2 * len(groups):
            continue
        main = groups[next((name for name in names.LABEL if name in groups), next(iter(groups)))]
        classes = {word for place in main for word in words[place]}
        others = [group for group in groups.values() if not any(classes & words[place].keys() for place in group)]
        if others and classes:
            return [place for group in others for place in group]
    return []
