"""Reading answers that can name several classes: `a;b`, a JSON list, a row for each class, or a platform's survey."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools, Ints
from smallcrowd.data.codes import owners
from smallcrowd.data.errors import InputError, count
from smallcrowd.data.ids import Ids, as_text, fold
from smallcrowd.data.labels import Labels
from smallcrowd.data.side import ClassShares
from smallcrowd.io import names
from smallcrowd.io.answers import FollowUp, Surveys
from smallcrowd.io.cleaning import steps
from smallcrowd.io.cleaning.classes import check_class_count, in_natural_order, note_shortened
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.options import Options
from smallcrowd.io.read import gather, name_of, open_labels
from smallcrowd.io.rows import Rows
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.tables import find_column, open_side_table, split_ids, value_column
from smallcrowd.io.sources.records import parse_cell
from smallcrowd.io.values import NOTHING_HERE, answers, choices, drop_missing_words, split_list, whole_answer


@dataclass(frozen=True, eq=False)
class _Named:
    """An entry for each class that some cells name."""

    row: Ints
    label: Column
    item: Ints
    """A code into `follow_ups`. Cells that are alike share their items."""
    follow_ups: list[dict[str, Any]]

    @classmethod
    def of(cls, cells: Column, source: str, whole_names: Collection[str]) -> "_Named":
        items = [_items(value, source, whole_names) for value in cells.ids.tolist()]
        sizes = np.array(list(map(len, items)), dtype=int)
        start = np.append(0, np.cumsum(cells.spread(sizes, 0)))
        row = owners(start)
        item = (np.cumsum(sizes) - sizes)[cells.codes[row]] + np.arange(len(row)) - start[row]
        label = Column.of(name for cell in items for name, _ in cell)
        return cls(row, label.take(item), item, [follow_ups for cell in items for _, follow_ups in cell])


def _items(value: Any, source: str, whole_names: Collection[str]) -> list[tuple[Any, dict[str, Any]]]:
    if not isinstance(value, str):
        return [(value, {})]
    if isinstance(listed := parse_cell(value, source), list):
        return list(choices(listed))
    return [(name, {}) for name in ([value] if fold(value) in whole_names else split_list(value))]


def read_surveys(source: Any, options: Options) -> Surveys:
    if isinstance(source, Labels):
        raise InputError("These labels were read with one class for each answer. Give the files or the frame instead.")
    with open_labels(source, options=options) as tables:
        read = gather(tables, replace(options.request(tables), multiple=True), options.forced)
    name, notes, aside = name_of(tables), read.notes, read.aside
    if read.rows.weight is not None:
        raise InputError(f"{name}: --multiple needs each worker's answer. Counts do not say which votes came together.")
    gold = _verdicts(read.rows, name, options)
    rows = read.usable_rows()
    if aside["empty"]:
        notes.append(f"If an empty answer means that nothing is there, write {NOTHING_HERE!r} in its place.")

    lists = rows.label.where(lambda text: ";" in text or text.startswith("[")).any()
    row_per_class = not (read.exports or lists or options.asked.repeats_expected)
    if not row_per_class:
        rows = steps.without_repeats(rows, options.duplicates, aside)
        if lists and aside["repeated"] and not read.exports:
            notes.append("Since some cells list several classes, a worker's further rows for a task count as repeats.")
    rows.task, rows.worker = rows.task.compact(), rows.worker.compact()
    named = _Named.of(rows.label, name, options.asked.keep)
    follow_ups = _follow_ups(named.follow_ups, options.renamed)
    options.note_unused_names(named.label.ids.union(_words(named.follow_ups) if options.renamed else Ids([])), notes)
    label, merges = options.merge_spellings(options.rename(named.label, in_memory=read.in_memory))
    if ignored := int((label.codes == Aside.IGNORED).sum()):
        aside["ignored"] = ignored
    read.check_usable(int(label.filled.sum()))
    if options.declared is None:
        check_class_count(label, name)

    within = rows.worker.codes if row_per_class else np.arange(len(rows.task))
    _, answer = np.unique(rows.task.codes.astype(np.int64) * len(rows.task) + within, return_inverse=True)
    nothing = options.nothing
    kept = _each_class_once(answer[named.row], label, label.where(lambda text: fold(text) == fold(nothing)))
    row, label = named.row[kept], in_natural_order(label.take(kept))
    if row_per_class and (joined := int((np.bincount(answer[row]) > 1).sum())):
        notes.append(f"A worker's rows for one task count as one answer, and {count(joined, 'answer')} have several.")

    task, worker = rows.task.take(row).compact(), rows.worker.take(row).compact()
    replies = sorted({option for question in follow_ups for ticked in question.replies for option in ticked})
    note_shortened([*label.ids.text, *(question.name for question in follow_ups), *replies], notes, nothing)
    notes += merges
    number = np.cumsum(np.diff(answer[row], prepend=-1) > 0, dtype=np.int32) - 1
    labels = read.labels(Rows(task, worker, label, ""), options, int(number[-1]) + 1, gold=gold)
    follow_ups = [replace(question, reply=question.reply[named.item[kept]]) for question in follow_ups]
    return Surveys(labels, number, nothing, tuple(each for each in follow_ups if (each.reply >= 0).any()))


def _each_class_once(answer: Ints, label: Column, is_nothing: Bools) -> Ints:
    """The entries that stay, in the order of their answers. An answer that also names a class is not empty."""
    filled = np.zeros(len(answer) + int(answer.max()) + 1, dtype=bool)
    filled[answer[label.filled & ~is_nothing]] = True
    usable = np.flatnonzero(label.filled & ~(is_nothing & filled[answer]))
    _, first = np.unique(answer[usable] * len(label.ids) + label.codes[usable], return_index=True)
    return usable[first]


def _follow_ups(items: list[dict[str, Any]], renamed: Mapping[str, Any]) -> list[FollowUp]:
    """With a reply for each item. Questions are renamed as classes are, and so are options that are no numbers."""
    new = {old: as_text(name) for old, name in renamed.items() if not old.isdecimal()}
    found: dict[str, tuple[Ints, dict[tuple[str, ...], int]]] = {}
    for item, replies in enumerate(items):
        for question, given in replies.items():
            if (ticked := _ticked(given)) is None:
                continue
            if (name := new.get(question, question)) not in found:
                found[name] = np.full(len(items), -1, np.int32), {}
            reply, codes = found[name]
            reply[item] = codes.setdefault(tuple(map(new.get, ticked, ticked)), len(codes))
    return [FollowUp(name, reply, list(codes)) for name, (reply, codes) in found.items()]


def _words(items: list[dict[str, Any]]) -> Ids:
    """All follow-up questions and their options."""
    return Ids(
        sorted({word for each in items for name, given in each.items() for word in (name, *(_ticked(given) or ()))})
    )


def _ticked(reply: Any) -> tuple[str, ...] | None:
    if isinstance(reply, list):
        return tuple(map(as_text, reply))
    return None if reply is None or reply == "" else (as_text(reply),)


def _listed(task: Column, label: Column) -> ClassShares:
    return probabilities.sum_shares(task, label, np.ones(len(task)))


def _verdicts(rows: Rows, source: str, options: Options) -> ClassShares | None:
    """An export's gold. Where several experts saw a task, the first counts."""
    if rows.gold is None or not (known := rows.gold.filled & rows.task.filled).any():
        return None
    task = rows.task.take(known).compact()
    first = task.first_rows()
    named = _Named.of(rows.gold.take(known).take(first), source, options.asked.keep)
    return replace(_listed(task.take(first[named.row]), options.rename(named.label)), from_export=True)


def read_gold_lists(source: Any, labels: Labels) -> ClassShares:
    """All the classes of some tasks, as `task,label` with a row for each class or with a list in the cell."""
    classes = frozenset(map(fold, labels.classes.text))
    with open_side_table(source, "gold", labels.encoding) as table:
        usual = (names.key(labels.headings.get("task", "task")), *names.TASK)
        task, columns = split_ids(table, usual, "task", headless=True)
        needs = "with --multiple, gold needs the columns task and label"
        place = value_column(table, columns, names.GOLD + names.LABEL, needs)
        cells = answers(table, drop_missing_words(table, columns[place], classes), whole_answer)
        if (share := find_column(table, set(columns) - {place}, ("probability",))) is not None:
            cells = cells.mark(probabilities.numbers(table, columns, share) < 0.5, Aside.EMPTY)
        probabilities.check_ids(table, task, np.flatnonzero(cells.filled), "task")
        named = _Named.of(cells, table.name, classes)
        if not len(named.row):
            raise table.error("it holds no gold. Give rows of task,label.")
        return _listed(task.take(named.row), probabilities.tidy_classes(table, named.label))
