"""Tables that give each task a class, or a probability for each class."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from smallcrowd.data import Array, Classes, Floats, Ids, Ints, as_text, count, fold, mix, some
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import ClassShares
from smallcrowd.io.cleaning.classes import merge_spellings, rename_classes, whole_numbers
from smallcrowd.io.columns import Column
from smallcrowd.io.surveys import Named, joined
from smallcrowd.io.table import Table
from smallcrowd.io.values import MISSING, answers, whole_answer


def as_number(text: str) -> float | None:
    """A probability as spreadsheets write it, such as `0,25` or `25%`. Missing is NaN; anything else `None`."""
    if text in MISSING:
        return np.nan
    try:
        return float(text.removesuffix("%").replace(",", ".").replace("\u2212", "-")) / (100 if "%" in text else 1)
    except ValueError:
        return None


def is_numeric(column: Column) -> bool:
    kind = column.ids.values.dtype.kind
    return len(column.ids) > 0 and (kind in "iuf" or all(as_number(text) is not None for text in column.ids.each()))


def values_of(column: Column) -> Floats:
    """A number for each distinct value, or NaN."""
    if column.ids.values.dtype.kind in "iufb":
        return column.ids.values.astype(float)
    return np.array(list(map(as_number, column.ids.each())), dtype=float)


def holds_shares(column: Column) -> bool:
    """Whether all are numbers from 0 to 1, and some lie between."""
    values = values_of(column) if is_numeric(column) else np.zeros(0)
    return bool((values % 1 > 0).any() and np.nanmin(values) >= 0 and np.nanmax(values) <= 1)


def numbers(table: Table, columns: Mapping[int, Column], place: int) -> Floats:
    """A probability per row; NaN where there is none."""
    column, name = columns[place], table.header[place]
    values = values_of(column)
    bad = (values < 0) | np.isinf(values)
    bad[np.isnan(values)] = [as_number(text) is None for text in column.ids.take(np.isnan(values)).text]
    bad = column.spread(bad, False)
    if bad.any():
        row = int(np.argmax(bad))
        raise table.error(
            f"{column.value(row)!r} in the column {name!r} is not a probability. Give numbers from 0 to 1, "
            "not logarithms or logits.",
            row,
        )
    return column.spread(values, np.nan)


def from_matrix(table: Table, task: Column, columns: Mapping[int, Column], by_class: Mapping[str, int]) -> ClassShares:
    """From a column per class. A row without any number says nothing about its task."""
    said, digest, entries = np.zeros(len(task), dtype=bool), np.zeros(len(task), dtype=np.uint64), []
    for place in by_class.values():
        values = numbers(table, columns, place)
        said |= ~np.isnan(values)
        entries.append((places := np.flatnonzero(values > 0), values[places]))
        # Rows are compared by a hash, since a matrix of thousands of classes is never held whole.
        digest[places] = mix(mix(digest[places], len(entries)), values[places].view(np.uint64))
    firsts = first_rows(table, task, np.flatnonzero(said), digest, "other probabilities")
    label = np.repeat(np.arange(len(entries), dtype=np.int32), [len(places) for places, _ in entries])
    row, share = map(np.concatenate, zip(*entries, strict=True))
    kept = np.argsort(row, kind="stable")
    kept = kept[np.isin(row[kept], firsts)]
    return _scaled(table, task, firsts, row[kept], Column(label[kept], Ids(list(by_class))), share[kept])


def first_entries(table: Table, task: Column, row: Ints, label: Column, share: Floats | None) -> Ints:
    """Of entries that each come from a `row`, the first for each task and class. Repeats must have the same `share`."""
    pairs = task.codes[row].astype(np.int64) * len(label.ids) + label.codes
    _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
    if share is not None and (differs := share != share[first[inverse]]).any():
        rows = int(row[first[inverse]][differs][0]), int(row[differs][0])
        raise _conflict(table, task, *rows, "another probability for that class")
    return first


def from_entries(table: Table, task: Column, label: Column, share: Floats, partial: bool = False) -> ClassShares:
    """From a row per task and class. If the rows may be `partial`, a total short of 1 is no cause for a note."""
    rows = np.flatnonzero(label.filled & ~np.isnan(share))
    check_ids(table, task, rows, "task")
    rows = np.sort(rows[first_entries(table, task, rows, label.take(rows), share[rows])])
    firsts = rows[task.take(rows).compact().first_rows()]
    rows = rows[share[rows] > 0]
    return _scaled(table, task, firsts, rows, label.take(rows), share[rows], partial)


def _scaled(
    table: Table, task: Column, firsts: Ints, row: Ints, label: Column, share: Floats, partial: bool = False
) -> ClassShares:
    """From each task's first row, and the entries above 0 with the `row` of each."""
    totals = np.bincount(task.codes[row], share, len(task.ids))[task.codes[firsts]]
    if (nothing := totals == 0).any():
        raise table.error("every probability is 0. Give at least one class some.", int(firsts[nothing][0]))
    # Counts and percentages are fine, but a total that is short of 1 often means a lost cell or column.
    if (off := np.abs(np.maximum(totals, partial) - 1) > 0.02).any() and not table.in_memory:
        table.note(
            f"The probabilities of {count(int(off.sum()), 'task')} do not sum to 1 ({totals[off][0]:.3g} in row "
            f"{firsts[off][0] + table.first_row:,}), and were scaled so that they do. An empty cell counts as 0."
        )
    return sum_shares(task.take(row), label, share)


def as_stated(scaled: ClassShares, task: Column, label: Column, share: Floats, n_classes: int) -> ClassShares:
    """Undoes the scaling for tasks that list only some classes and fall short of 1, as a classifier's top few do."""
    rows = np.flatnonzero(task.filled & label.filled & (share > 0))
    rows = rows[np.unique(task.codes[rows].astype(np.int64) * len(label.ids) + label.codes[rows], return_index=True)[1]]
    total = np.bincount(task.codes[rows], share[rows], len(task.ids))[task.ids.find(scaled.tasks)]
    short = (total < 0.995) & (np.bincount(scaled.task) < n_classes)
    return replace(scaled, share=scaled.share * np.where(short, total, 1)[scaled.task])


def one_each(table: Table, owner: Column, value: Column, whose: str, what: str) -> tuple[Ids, Column]:
    """The tasks or workers that have a value, and that value."""
    firsts = first_rows(table, owner, np.flatnonzero(value.filled), value, f"the {what}", whose)
    return owner.take(firsts).compact().ids, value.take(firsts)


def as_sets(table: Table, task: Column, cells: Column, classes: Classes) -> tuple[Column, Column]:
    """Each task and its set, from a row for each class or from lists."""
    whole = {fold(each) for text in classes.single.text for each in members_of_set(text)}
    cells = answers(table, cells, lambda value: whole_answer(classes.nothing if value == [] else value))
    named = Named.of(cells, table.name, lambda text: [text] if fold(text) in whole else members_of_set(text))
    row, label = named.row[named.label.filled], tidy_classes(table, named.label.take(named.label.filled))
    check_ids(table, task, row, "task")
    first, names = joined(task.codes[row], label, classes.nothing)
    return task.take(row[first]), names


def first_rows(table: Table, owner: Column, rows: Ints, given: Column | Array, what: str, whose: str = "task") -> Ints:
    """Of these rows, the first of each task or worker. What it has `given` may be repeated, but not contradicted."""
    check_ids(table, owner, rows, whose)
    first = rows[owner.take(rows).first_rows()[owner.codes[rows]]]
    again, earlier = rows[rows != first], first[rows != first]
    values = given.codes if isinstance(given, Column) else given
    if len(differs := np.nonzero(values[again] != values[earlier])[0]):
        row, before = int(again[differs[0]]), int(earlier[differs[0]])
        if isinstance(given, Column):
            what += f" {some([given.value(before)])}, not {some([given.value(row)])}"
        raise _conflict(table, owner, before, row, what)
    return np.extract(rows == first, rows)


def check_ids(table: Table, owner: Column, rows: Ints, whose: str) -> None:
    if (absent := ~owner.filled[rows]).any():
        raise table.error(f"the {whose} is missing. Fill it in, or delete the row.", int(rows[absent][0]))


def _conflict(table: Table, owner: Column, earlier: int, row: int, what: str) -> Exception:
    cause = f"{owner.value(row)!r} is also in row {earlier + table.first_row:,}, with {what}. Keep one of the two."
    return table.error(cause, row)


def sum_shares(task: Column, label: Column, share: Floats) -> ClassShares:
    """Adds up the entries for each task and class, and scales each task's to sum to 1."""
    kept = task.filled & label.filled
    task, width = task.take(kept).compact(), max(len(label.ids), 1)
    pairs, inverse = np.unique(task.codes.astype(np.int64) * width + label.codes[kept], return_inverse=True)
    owner, code = (codes.astype(np.int32) for codes in np.divmod(pairs, width))
    summed = np.bincount(inverse, share[kept], minlength=len(pairs))
    return ClassShares(owner, code, summed / np.bincount(owner, summed)[owner], task.ids, label.ids)


def renamed(shares: ClassShares, names: Mapping[str, Any]) -> ClassShares:
    label = Column(shares.label, shares.classes)
    changed = rename_classes(label, names)
    return shares if changed is label else relabelled(shares, changed)


def relabelled(shares: ClassShares, label: Column) -> ClassShares:
    """With another class, or none, for each entry."""
    gathered = sum_shares(Column(shares.task, shares.tasks), label, shares.share)
    return replace(gathered, from_consensus=shares.from_consensus, from_export=shares.from_export)


def tidy_classes(table: Table, label: Column) -> Column:
    merged, notes = merge_spellings(label if table.in_memory else whole_numbers(label))
    for note in notes:
        table.note(note)
    return merged


def class_columns(table: Table, places: Collection[int], classes: Collection[str] = ()) -> dict[str, int]:
    """The columns named `p_<class>`, by class. A class may itself be named so."""
    known = set(map(fold, map(as_text, classes)))
    found = {name: place for name, place in table.prefixed("p_", "p ", "prob_", "proba_").items() if place in places}
    return {} if all(fold(table.header[place]) in known for place in found.values()) else found
