"""Which columns of a wide table are workers."""

import re
from collections.abc import Mapping

import numpy as np

from smallcrowd.data import some, warn
from smallcrowd.io import names
from smallcrowd.io.columns import Column
from smallcrowd.io.guessing.agreement import alpha_of_rows
from smallcrowd.io.guessing.columns import class_grid, families, numbered_workers, select, vocabulary
from smallcrowd.io.guessing.derived import MOST_COLUMNS, derived_columns
from smallcrowd.io.rows import Request
from smallcrowd.io.table import Table

_ADVICE = "To choose the workers' columns yourself, list them after --worker, with commas between them."


def unexplained(table: Table, columns: Mapping[int, Column], ids: int | None) -> list[int]:
    """The columns whose headings do not say that they hold something other than a worker's labels."""
    free = [at for at in columns if at != ids and table.keys[at] not in names.NOT_WORKERS]
    free = [place for place in free if table.header[place] or len(columns[place].ids)]
    plain = [place for place in free if not names.is_derived(table.header[place])]
    initials = {place for place in free if re.fullmatch("[A-Z]{2}", table.header[place])}
    if initials.intersection(plain):  # Beside `JB`, `SD` is a person too.
        plain = sorted(initials.union(plain))
    parts = {place: names.words(table.header[place]) for place in plain}
    labels = [at for at, words in parts.items() if not 1 < len(words) <= 3 or names.ABOUT_A_LABEL.isdisjoint(words)]
    return next((places for places in (labels, plain) if len(places) > 1), free)  # Such as `ann_count, bo_count`.


def worker_families(table: Table, columns: Mapping[int, Column], ids: int | None) -> list[list[int]]:
    """The groups of columns that could be one question's workers, likeliest first."""
    free = unexplained(table, columns, ids)
    found = families({place: columns[place] for place in free})
    found.sort(key=lambda places: not is_named(table, places))
    numbered = set(numbered_workers(table)).intersection(free)
    if not found or not is_named(table, found[0]):
        return [sorted(numbered), *found] if len(numbered) > 1 else found
    # One of a series is a worker, however many classes of their own they have, and others must share a class.
    classes = {word for place in numbered.intersection(found[0]) or found[0] for word in vocabulary(columns[place])}
    words = {place: vocabulary(columns[place]).keys() for place in numbered.union(found[0])}
    return [sorted(at for at, own in words.items() if own & classes or (at in found[0] and not own)), *found[1:]]


def is_named(table: Table, places: list[int]) -> bool:
    """Whether the headings single these columns out, as `rater 1` or `ann_species` do."""
    labelled = (set(names.words(table.header[place])).intersection(names.LABEL) for place in places)
    return len(places) > 1 and (len(set(numbered_workers(table)).intersection(places)) > 1 or all(labelled))


def choose_workers(table: Table, request: Request, columns: Mapping[int, Column], ids: int | None) -> list[int]:
    if request.worker is not None:
        if not (workers := [place for place in select(table, request.worker) if place != ids]):
            raise table.error(f"no column fits --worker {request.worker!r}. The columns are {table.listing()}.")
        return workers
    free = unexplained(table, columns, ids)
    if not (workers := next((places for places in worker_families(table, columns, ids) if len(places) > 1), free)):
        raise table.error(f"no column holds a worker's labels. The columns are {table.listing()}.")
    left = sorted(place for place in columns.keys() - {ids, *workers} if table.header[place] or place in free)
    named = [at for at in left if table.keys[at] in names.NOT_WORKERS or names.is_derived(table.header[at])]
    if odd := [table.header[place] or f"column {place + 1}" for place in left if place not in named]:
        warn(f"{table.name}: {some(odd)} left out, as holding something other than the label. {_ADVICE}")
    if named:
        table.note(f"{some([table.header[at] for at in named])} left out, as not being a worker's name. {_ADVICE}")
    return workers


def doubt_workers(table: Table, columns: Mapping[int, Column], workers: list[int]) -> tuple[str, list[list[int]]]:
    """Why not all of these columns may be workers although they agree, and the groups that would be."""
    if not 2 < len(workers) <= MOST_COLUMNS or not all(table.header[place] for place in workers):
        return "", []
    grid, heads = class_grid([columns[place] for place in workers]), [table.header[place] for place in workers]
    stems, numbered = [re.sub(r"\d+", "", names.key(head)) for head in heads], numbered_workers(table)
    series = [place in numbered or stems.count(stem) > 1 for place, stem in zip(workers, stems, strict=True)]
    series = [one and len(re.findall(r"\d+", head)) < 2 for one, head in zip(series, heads, strict=True)]
    titled = [not set(names.words(head)).isdisjoint(names.WORKER) for head in heads]
    others_named = sum(map(max, series, titled)) >= 2
    after_summary = np.cumsum([names.is_derived(table.header[place - 1]) for place in workers]) > 0
    single = [at for at in range(len(workers)) if not series[at]]
    suspects = {at: (others_named and not titled[at]) or (at > 1 and after_summary[at]) for at in single}
    if found := derived_columns(grid, suspects):
        causes = "; ".join(f"{heads[at]!r} {cause}" for at, cause in sorted(found.items()))
        return f"{causes}.", [[place for at, place in enumerate(workers) if at not in found]]
    for side in (-1, 0):  # Such as `fluency_1, fluency_2, adequacy_1, adequacy_2`.
        sides = [([word for word in names.words(head) if not word.isdecimal()] or [""])[side] for head in heads]
        groups = [[at for at, own in enumerate(sides) if own == name] for name in dict.fromkeys(sides)]
        within = (alpha_of_rows(grid[:, each]) for each in groups)
        if len(groups) > 1 and all(each.exceeds(alpha_of_rows(grid), 1.35, 3) for each in within):
            cause = "its columns agree within groups and less across them, as answers to different questions do."
            return cause, [[workers[at] for at in group] for group in groups]
    return "", []
