"""The classes that labels can name, with their order and parents."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Ints
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids, as_text, fold


class Classes(Ids):
    """Order and parents are held by name, so they stay true when classes are added, dropped or coded anew.

    Args:
        scale: the classes that have an order, from the lowest to the highest. Any others are off the scale.
        parents: the parent of each class that has one. A parent need not be a class, and may have a parent too.
    """

    def __init__(
        self, values: Array | Sequence[Any], scale: Sequence[Any] = (), parents: Mapping[Any, Any] | None = None
    ) -> None:
        super().__init__(values)
        self.scale = tuple(_distinct(scale, "The scale").text)
        self.parents = {fold(as_text(child)): as_text(parent) for child, parent in (parents or {}).items()}
        try:
            TopologicalSorter({child: [fold(parent)] for child, parent in self.parents.items()}).prepare()
        except CycleError as error:
            raise InputError(f"A class cannot be its own ancestor: {some(error.args[1])}.") from None

    @classmethod
    def of(cls, ids: Ids) -> "Classes":
        """Plain ids have neither order nor parents."""
        return ids if isinstance(ids, Classes) else cls(ids.values)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"scale": self.scale, "parents": self.parents}

    def take(self, codes: Array) -> "Classes":
        return Classes(self.values[codes], self.scale, self.parents)

    def union(self, others: Ids, *, loosely: bool = False) -> "Classes":
        joined = super().union(others, loosely=loosely)
        return self if joined is self else Classes(joined.values, self.scale, self.parents)

    def ranks(self) -> Ints:
        """(class,) The place of each class on the scale, or -1."""
        return Ids(np.array(self.scale, dtype=object)).find(self, loosely=True)

    def ancestors(self, name: object) -> list[str]:
        """The parent first."""
        parent = self.parents.get(fold(as_text(name)))
        return [] if parent is None else [parent, *self.ancestors(parent)]


def class_list(classes: Sequence[Any] | Classes) -> Classes:
    return classes if isinstance(classes, Classes) else Classes.of(_distinct(classes, "The class list"))


def _distinct(classes: Sequence[Any], what: str) -> Ids:
    if isinstance(classes, str):
        raise InputError(f"classes must be a list, such as {classes.split(',')!r}.")
    ids = Ids(list(classes))
    if len({fold(text) for text in ids.text}) < len(ids):
        raise InputError(f"{what} names a class twice: {some(ids.text, 30)}.")
    return ids
