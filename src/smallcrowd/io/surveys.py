"""Answers that name several classes. They are cleaned as a row for each class, and then joined into a set's name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Ids, Ints, as_text, fold, mix, owners
from smallcrowd.data.sets import FollowUp, members_of_set, set_name
from smallcrowd.io.columns import Column
from smallcrowd.io.sources.records import parse_cell
from smallcrowd.io.values import choices


@dataclass(frozen=True, eq=False)
class Named:
    """An entry for each class that some cells name. A cell that names none keeps one, with its `Aside`."""

    row: Ints
    label: Column
    item: Ints
    """A code into `replies`. Cells that are alike share their items."""
    replies: list[dict[str, Any]]

    @classmethod
    def of(cls, cells: Column, source: str = "", split: Callable[[str], list[str]] = lambda text: [text]) -> "Named":
        """A cell holds a JSON list, or else text for `split`."""

        def items_in(value: Any) -> list[tuple[Any, dict[str, Any]]]:
            listed = parse_cell(value, source) if isinstance(value, str) else [value]
            return list(choices(listed if isinstance(listed, list) else split(value)))

        items = [items_in(value) for value in cells.ids.tolist()]
        sizes = np.array(list(map(len, items)), dtype=int)
        start = np.append(0, np.cumsum(cells.spread(sizes, 1)))
        row = owners(start)
        item = cells.spread(np.cumsum(sizes) - sizes, 0)[row] + np.arange(len(row)) - start[row]
        item = np.where(cells.filled[row], item, cells.codes[row]).astype(np.int32)
        label = Column.of(name for cell in items for name, _ in cell)
        label = Column(item, label.ids).recode(label.codes, label.ids)
        return cls(row, label, item, [replies for cell in items for _, replies in cell])

    def words(self) -> Ids:
        """All follow-up questions and their options."""
        asked = ((name, *(_ticked(given) or ())) for each in self.replies for name, given in each.items())
        return Ids(sorted({word for words in asked for word in words}))


def each_class_once(answer: Ints, label: Column, nothing: str) -> Ints:
    """The entries that stay. An answer that also names a class is not empty."""
    folded = label.map(lambda value: fold(as_text(value)))
    blank = folded.among(fold(nothing))
    usable = np.flatnonzero(~((blank | ~label.filled) & np.isin(answer, answer[label.filled & ~blank])))
    keys = answer[usable].astype(np.int64) * (len(label.ids) + 1) + np.maximum(folded.codes[usable], -1)
    return usable[np.sort(np.unique(keys, return_index=True)[1])]


def joined(answer: Ints, label: Column, nothing: str) -> tuple[Ints, Column]:
    """The first entry of each answer, in order, and the name of its set. One without a class keeps its `Aside`."""
    kept = each_class_once(answer, label, nothing)
    kept = kept[np.argsort(answer[kept], kind="stable")]
    start = np.flatnonzero(np.diff(answer[kept], prepend=-1))
    codes, ends = label.codes[kept], np.append(start, len(kept))[1:]
    hashes = np.add.reduceat(mix(codes.astype(np.uint64), 1), start)
    _, example, code = np.unique(hashes, return_index=True, return_inverse=True)
    values = label.ids.tolist()
    members = ([values[own] for own in codes[start[each] : ends[each]] if own >= 0] for each in example)
    names = Column.of(
        each[0] if len(each) == 1 and not isinstance(each[0], str) else set_name(each, nothing) for each in members
    )
    order = np.argsort(kept[start])
    return kept[start][order], Column(np.where(codes[start] < 0, codes[start], names.codes[code])[order], names.ids)


def by_member(label: Column, change: Callable[[Column], Column], classes: Classes) -> Column:
    """With each class changed, also within sets."""
    if not classes.multiple:
        return change(label)
    named = Named.of(Column(np.arange(len(label.ids), dtype=np.int32), label.ids), split=members_of_set)
    names = joined(named.row, change(named.label), classes.nothing)[1]
    return label.recode(names.codes, names.ids)


def follow_ups(items: list[dict[str, Any]], of_label: Ints, renamed: Mapping[str, Any]) -> tuple[FollowUp, ...]:
    """With a reply for each item `of_label`. Questions are renamed as classes are, and so are options but numbers."""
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
    questions = (
        FollowUp(name, np.append(reply, -1)[np.maximum(of_label, -1)], list(codes))
        for name, (reply, codes) in found.items()
    )
    return tuple(each for each in questions if (each.reply >= 0).any())


def _ticked(reply: Any) -> tuple[str, ...] | None:
    if isinstance(reply, list):
        return tuple(map(as_text, reply))
    return None if reply is None or reply == "" else (as_text(reply),)
