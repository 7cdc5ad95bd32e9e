"""Tasks that take several columns to name, as in `--task site+image`."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from smallcrowd.data import Ids, Ints, ids
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.dictionary import DictionaryEncoder
from smallcrowd.io.table import Table, match
from smallcrowd.io.values import tidy_ids

SEPARATOR = " | "


def parts_of(option: str) -> list[str]:
    """The names between plus signs. Something like `C++` is one name."""
    parts = [part.strip() for part in option.split("+")]
    return parts if all(parts) else [option.strip()]


def joined(columns: Sequence[Column], *, pack: bool = False) -> Column:
    """One id per row from several. A row that lacks any of them has none. To `pack` many ids takes polars."""
    first = columns[0]
    for column in columns[1:]:
        known, width = first.filled & column.filled, max(len(column.ids), 1)
        pairs, found = np.unique(first.codes[known].astype(np.int64) * width + column.codes[known], return_inverse=True)
        texts = _pair_names(first.ids, column.ids, *np.divmod(pairs, width), pack)
        codes = np.full(len(first), Aside.EMPTY, dtype=np.int32)
        codes[known] = texts.codes[found]
        first = Column(codes, texts.ids)
    return first.compact()


def _pair_names(left: Ids, right: Ids, one: Ints, other: Ints, pack: bool) -> Column:
    def names(batch: slice) -> Column:
        pairs = zip(left.take(one[batch]).text, right.take(other[batch]).text, strict=True)
        return Column.of(map(SEPARATOR.join, pairs))

    if len(one) <= ids.MANY or not pack:
        return names(slice(None))
    encoder = DictionaryEncoder()
    parts = (names(slice(start, start + ids.BATCH)) for start in range(0, len(one), ids.BATCH))
    return Column(np.concatenate([encoder.add_ids(part.ids)[part.codes] for part in parts]), encoder.finish())


def keyed(table: Table, task: str | None) -> Table:
    """The table with one column in place of those that `task` joins, or as it is if it lacks one of them."""
    if task is None or "+" not in task or task in table.header:
        return table
    for choice in task.split(","):
        found = [match(part, table.header) for part in parts_of(choice)]
        places = [table.header.index(name) for name in found if name is not None]
        if len(places) == len(found):
            return CompoundKeyTable(table, choice.strip(), places) if len(set(places)) > 1 else table
    return table


class CompoundKeyTable(Table):
    """The joined column takes the place of its first part, and the other parts are blank, so column numbers hold."""

    def __init__(self, table: Table, name: str, parts: list[int]) -> None:
        header = ["" if place in parts else heading for place, heading in enumerate(table.header)]
        header[parts[0]] = name
        super().__init__(table.name, header, table.first_row)
        self.typed, self.in_memory, self.backend = table.typed, table.in_memory, table.backend
        self.beneath, self.parts = table, parts
        self.standing_for(table)

    def columns(
        self, places: Iterable[int | None], trims: Mapping[int, str] | None = None, clock: int | None = None
    ) -> dict[int, Column]:
        """The table beneath does the cleaning."""
        wanted = [place for place in dict.fromkeys(places) if place is not None]
        loaded = self.beneath.columns([*wanted, *self.parts], None, clock)
        key = joined([tidy_ids(self.beneath, loaded[place], "task") for place in self.parts], pack=not self.in_memory)
        loaded |= dict.fromkeys(self.parts, Column.blank(len(key))) | {self.parts[0]: key}
        return {place: loaded[place] for place in wanted}
