"""Which columns of a table belong together, as the workers of one question or as its tasks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from weakref import WeakKeyDictionary

import numpy as np

from smallcrowd.data import Array, Floats, Ints, as_text, fold
from smallcrowd.io import names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.gaps import SUSPECTS
from smallcrowd.io.rows import matching
from smallcrowd.io.table import Table
from smallcrowd.io.values import MISSING, whole

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
_LAST_ROWS = 10
_VOCABULARIES = WeakKeyDictionary[Column, Counter[str]]()
"""Each layout asks for those of all columns, of which there may be thousands."""
is_total = re.compile(r"(totals?|sum|grand total|subtotal):?", re.IGNORECASE).fullmatch
_SAMPLE_ROWS = 2_000


def select(table: Table, option: str) -> list[int]:
    """The columns that an option means: by names and patterns, or by spans of their numbers such as `2-5,7`."""
    if re.fullmatch(r"\d+([-,]\d+)+", option) and set(table.header).isdisjoint((option, *option.split(","))):
        spans = [(span.split("-") * 2)[:2] for span in option.split(",")]
        return sorted({at for low, high in spans for at in range(len(table.header))[max(int(low) - 1, 0) : int(high)]})
    wanted = set(matching(option, table.header))
    return [place for place, name in enumerate(table.header) if name in wanted]


def option_for(table: Table, places: Iterable[int]) -> str:
    """A short text that `select` turns into just these columns."""
    places = sorted(places)
    heads = list(dict.fromkeys(table.header[place] for place in places))
    start, end = shared_start(heads), shared_start([head[::-1] for head in heads])[::-1]
    start, listed = start.rstrip("0123456789 "), ",".join(heads)
    forms = [listed] * (len(heads) < 4) + [f"{start}*", f"{start}*{end}", f"*{end}"] + [listed] * (len(listed) < 100)
    runs = np.split(np.array(places) + 1, np.flatnonzero(np.diff(places) > 1) + 1)
    exact = (form for form in forms if form and form.isprintable() and select(table, form) == places)
    return next(exact, ",".join(f"{run[0]}-{run[-1]}" for run in runs))


def shared_start(texts: Sequence[str]) -> str:
    return "".join(same[0] for same in takewhile(lambda signs: len(set(signs)) == 1, zip(*texts, strict=False)))


def name_or_number(table: Table, place: int) -> str:
    """As `Table.named` takes a column."""
    name, number = table.header[place], str(place + 1)
    if name and name.isprintable() and table.header.index(name) == place:
        return name
    return f"{number}-{number}" if number in table.header else number


def vocabulary(column: Column) -> dict[str, int]:
    """How often each class occurs, were this a column of labels."""
    if (words := _VOCABULARIES.get(column)) is None:
        words = _VOCABULARIES[column] = Counter[str]()
        for text, number in zip(column.ids.text, column.counts().tolist(), strict=True):
            if number and text not in SUSPECTS:
                words[fold(whole(text))] += number
    return words


def numbered_workers(table: Table, stems: Collection[str] = names.WORKER_STEMS) -> list[int]:
    """The columns with headings such as `Annotator 1`, `rater B` or `label_3`, if there are several."""
    series: dict[tuple[str, ...], list[int]] = {}
    for place, heading in enumerate(table.header):
        words = names.words(heading)
        stem = tuple(word for word in words if not word.isdecimal() and (len(word) > 1 or word == words[0]))
        if len(stem) < len(words) <= 4 and any(word in stems for word in stem) and names.ABOUT_A_LABEL.isdisjoint(stem):
            series.setdefault(stem, []).append(place)
    return sorted(place for places in series.values() if len(places) > 1 for place in places)


def families(columns: Mapping[int, Column]) -> list[list[int]]:
    """The groups of columns that draw on the same classes, largest first. A column with values of its own is in none.

    Groups that fill different rows are one, since batches of tasks may have no class in common.
    """
    words = {at: vocabulary(each) for at, each in columns.items() if not _DATE.match("".join(each.ids.head(1)))}
    while True:
        shared = {word for word, uses in Counter(word for own in words.values() for word in own).items() if uses > 1}
        kept = {place: own for place, own in words.items() if not _is_foreign(own, shared)}
        if len(kept) == len(words):
            break
        words = kept
    groups: list[tuple[set[str], list[int]]] = []
    for place, own in words.items():
        linked = [group for group in groups if not group[0].isdisjoint(own)] or [(set(), [])]
        groups = [group for group in groups if group[0].isdisjoint(own)] + linked[:1]
        for classes, places in [*linked[1:], (set(own), [place])]:
            linked[0][0].update(classes)
            linked[0][1].extend(places)
    found = sorted((places for _, places in groups), key=lambda places: (-len(places), min(places)))
    rows = [np.logical_or.reduce([columns[place].filled for place in places]) for places in found]
    apart = [len(places) > 1 and (rows[0] & own).sum() >= 3 for places, own in zip(found, rows, strict=True)]
    main = [place for at, places in enumerate(found) if not at or not apart[at] for place in places]
    return [sorted(each) for each in (main, *(found[at] for at in range(1, len(found)) if apart[at])) if each]


def _is_foreign(words: dict[str, int], shared: set[str]) -> bool:
    total, common = sum(words.values()), sum(number for word, number in words.items() if word in shared)
    return total >= 3 if common == 0 else common < total / 2 and len(words.keys() - shared) >= 3


def mark_totals(table: Table, row: Column, label: Column) -> Column:
    """Also the last rows, if named like `Mean` and with a value that no other row has. `mean` alone may be a task."""
    total = row.where(is_total)
    if total.any():
        table.note("The row of totals is left out.")
    summed = False
    for code in list(dict.fromkeys(row.codes[:-10_000:-1].tolist()))[:_LAST_ROWS]:
        name = row.ids.text_of(code) if code >= 0 else ""
        if not is_total(name) and (names.is_derived(name) or names.key(name) == "n"):
            own = row.codes == code
            if summed := summed or not np.isin(label.codes[own], label.codes[~own & ~total]).all():
                table.note(f"The row {name!r} is left out, as summing up the others.")
                total = total | own
    return label.mark(total, Aside.NOT_A_CLASS)


def _sample(column: Column) -> Column:
    return column.take(np.arange(0, len(column), len(column) // _SAMPLE_ROWS + 1)).compact()


def class_grid(columns: Sequence[Column]) -> Ints:
    """Shape (row, column). Equal classes have equal codes, and a gap is negative."""
    cells = Column.stack(list(map(_sample, columns)), across=True)
    cells = cells.map(lambda value: None if value in SUSPECTS else fold(whole(as_text(value))))
    return cells.codes.reshape(-1, len(columns))


def whole_numbers(column: Column) -> Floats | None:
    """A number for each row, and NaN for a gap, if all are counts."""
    numbers = []
    for text in map(whole, column.ids.each()):
        if text not in MISSING and not (text.isascii() and text.isdecimal() and len(text) < 13):
            return None
        numbers.append(np.nan if text in MISSING else int(text))
    return column.spread(np.array(numbers, dtype=float), np.nan) if numbers else None


def support(grid: Array) -> Ints:
    """For each cell, how many cells of its row hold its class, itself included. 0 for a gap."""
    _, codes = np.unique(grid, return_inverse=True)
    cells = np.arange(len(grid))[:, None] * grid.size + codes.reshape(grid.shape)
    _, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.where(grid >= 0, counts[inverse].reshape(grid.shape), 0)


def kappa(grid: Array) -> Floats:
    """For each column, how much more often than by chance it agrees with the others: 1 for always, 0 for no more."""
    given = grid >= 0
    pairs = (given * (given.sum(axis=1, keepdims=True) - 1)).sum(axis=0)
    observed = np.maximum(support(grid) - 1, 0).sum(axis=0) / np.maximum(pairs, 1)
    chance = (np.unique(grid[given], return_counts=True)[1] ** 2).sum() / max(given.sum(), 1) ** 2
    return np.asarray((observed - chance) / max(1 - chance, 1e-9))
