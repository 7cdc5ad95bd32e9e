"""The classes that labels can name, with their order and parents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Floats, Ints
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids, as_text, fold, natural_key
from smallcrowd.data.sets import BLANKS, NOTHING_HERE, SEVERAL, members_of_set, set_name


class Likely(NamedTuple):
    """For each task, the classes and groups that are more likely than not (task, level), the most specific first."""

    label: Ints
    probability: Floats
    """It is 0 where a task has no name at that level."""

    def first(self, chosen: Bools) -> tuple[Ints, Floats]:
        """Each task's most specific name among the `chosen` (task, level) and its probability, or -1 and NaN."""
        chosen = chosen & (self.probability > 0)
        place, found = (np.arange(len(chosen)), chosen.argmax(axis=1)), chosen.any(axis=1)
        return np.where(found, self.label[place], -1), np.where(found, self.probability[place], np.nan)

    @classmethod
    def joined(cls, parts: Sequence["Likely"]) -> "Likely":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Classes(Ids):
    """Order and parents are held by name, so they stay true when classes are added, dropped or coded anew.

    Args:
        scale: the classes that have an order, from the lowest to the highest. Any others are off the scale.
        parents: the parent of each class that has one. A parent may have a parent too. One that is listed among the
            classes is a group: a label can name it, but a task is always of one of its members.
        multiple: whether a task has a set of classes. Each name is then a set's, as `set_name` spells it.
        nothing: the name of the empty set.
    """

    def __init__(
        self,
        values: Array | Sequence[Any],
        scale: Sequence[Any] = (),
        parents: Mapping[Any, Any] | None = None,
        multiple: bool = False,
        nothing: str = NOTHING_HERE,
    ) -> None:
        super().__init__(values)
        self.multiple, self.nothing = multiple, nothing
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

    def __iter__(self) -> Iterator[Any]:
        """They can stand wherever a list of classes is given."""
        return iter(self.tolist())

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | self._traits()

    def _traits(self) -> dict[str, Any]:
        return {"scale": self.scale, "parents": self.parents, "multiple": self.multiple, "nothing": self.nothing}

    def but(self, values: Array | Sequence[Any] | None = None, **traits: Any) -> "Classes":
        """With other names, or with other values for some of the constructor's keywords."""
        return Classes(self.values if values is None else values, **self._traits() | traits)

    def take(self, codes: Array) -> "Classes":
        return self.but(self.values[codes])

    def union(self, others: Ids, *, loosely: bool = False) -> "Classes":
        joined = super().union(others, loosely=loosely)
        return self if joined is self else self.but(joined.values)

    def with_sets(self, names: Iterable[str]) -> "Classes":
        """Followed by those of these sets that are new, and by any class that only they hold. Codes stay."""
        names = list(names)
        members = (set_name([member], self.nothing) for name in names for member in members_of_set(name))
        return self.union(Ids(list({fold(name): name for name in (*members, *names)}.values())), loosely=True)

    def has_members(self, name: str) -> bool:
        """Whether each class of this set is here."""
        return all(self.code_of(set_name([each], self.nothing), loosely=True) >= 0 for each in members_of_set(name))

    def as_sets(self, nothing: str) -> "Classes":
        """These plain classes, for tasks that can have several. Another word for `nothing` may stand in for it."""
        blanks = (text for text in self.text if fold(text) in BLANKS and self.code_of(nothing, loosely=True) < 0)
        nothing = next(blanks, nothing)
        names = [set_name([each], nothing) if ";" in str(each) else each for each in self.tolist()]
        return self.but(names, multiple=True, nothing=nothing)

    @cached_property
    def is_set(self) -> Bools:
        """(class,) Whether it is a set of two or more."""
        return np.array([self.multiple and len(members_of_set(text)) > 1 for text in self.text], dtype=bool)

    @property
    def plain(self) -> "Classes":
        """Without the sets of two or more."""
        return self.take(~self.is_set) if self.is_set.any() else self

    @cached_property
    def single(self) -> "Classes":
        """The plain classes, and last `SEVERAL`. Machines and priors speak of these, whichever sets are met."""
        if not self.multiple:
            return self
        return self.but([*Ids(self.values[~self.is_set]).tolist(), SEVERAL], multiple=False)

    @cached_property
    def sets(self) -> tuple[Ints, Ints]:
        """The codes in `single` of what each name holds, from where each name's begin. `nothing` holds itself."""
        members = [members_of_set(text) for text in self.text]
        codes = [self.single.code_of(each.replace(";", r"\;"), loosely=True) for held in members for each in held]
        return np.cumsum([0, *map(len, members)]), np.array(codes, dtype=np.int32)

    def members_in(self, label: Ints) -> tuple[Ints, Ints]:
        """For each class in these sets, the place of its set and its code in `single`."""
        if not self.multiple:
            return np.arange(len(label)), label
        start, member = self.sets
        size = np.diff(start)[label]
        row = np.repeat(np.arange(len(label)), size)
        return row, member[(start[label] - np.cumsum(size) + size)[row] + np.arange(len(row))]

    @property
    def blank(self) -> int:
        """The code of `nothing`, or -1."""
        return self.code_of(self.nothing, loosely=True)

    @cached_property
    def is_real(self) -> Bools:
        """(class,) Of `single`: whether a task's set can hold it."""
        return np.asarray(~self.is_group & ~np.isin(np.arange(len(self)), [self.blank, len(self) - 1]))

    def ranks(self) -> Ints:
        """(class,) The place of each class on the scale, or -1."""
        return Ids(np.array(self.scale, dtype=object)).find(self, loosely=True)

    def places(self) -> Floats:
        """(class,) Where each class lies on the scale: its own number if all are rising numbers, and else its rank."""
        steps = np.array([key[1] if (key := natural_key(name))[0] == 0 else np.nan for name in self.scale])
        steps = steps if (np.diff(steps) > 0).all() else np.arange(len(steps))
        return np.append(steps, np.nan)[self.ranks()]

    def ancestors(self, name: object) -> list[str]:
        """The parent first."""
        line = [as_text(name)]
        while (parent := self.parents.get(fold(line[-1]))) is not None:
            line.append(parent)
        return line[1:]

    def parent_names(self) -> dict[str, str]:
        """The parent of each name that has one here, both spelt as they are here."""
        above = ((text, self.code_of(self.parents.get(fold(text), ""), loosely=True)) for text in self.text)
        return {text: self.text[code] for text, code in above if code >= 0}

    def under(self, tree: "Classes") -> "Classes":
        """With the parents that they have in a taxonomy, and followed by the groups above them."""
        if not tree.parents:
            return self
        above = dict.fromkeys(group for text in self.text for group in tree.ancestors(text))
        names = self.union(Ids(list(above)), loosely=True)
        parents = {text: tree.parents[fold(text)] for text in names.text if fold(text) in tree.parents}
        return self.but(names.values, parents=parents)

    @cached_property
    def is_group(self) -> Bools:
        """(class,)"""
        groups = set(map(fold, self.parents.values()))
        return np.array([fold(text) in groups for text in self.text]) if groups else np.zeros(len(self), dtype=bool)

    @cached_property
    def holds(self) -> Bools:
        """(class or group, class or group) Whether the first is the second, or lies above it."""
        holds = np.eye(len(self), dtype=bool)
        for code, text in enumerate(self.text):
            above = self.find(Ids(self.ancestors(text)), loosely=True)
            holds[above[above >= 0], code] = True
        return holds

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """The classes that each name holds, from where each name's begin. A class holds only itself."""
        each = np.arange(len(self))
        name, member = np.nonzero(self.holds & ~self.is_group) if self.is_group.any() else (each, each)
        return np.searchsorted(name, np.arange(len(self) + 1)), member.astype(np.int32)

    def rolled_up(self, shares: Floats) -> Floats:
        """(task, class) With each group's share the sum of its members'."""
        totals = shares.copy()
        totals[:, self.is_group] = np.minimum(shares @ self.holds[self.is_group].T, 1)
        return totals

    def likely(self, shares: Floats) -> Likely:
        """From probabilities (task, class). Names that are more likely than not must lie within one another."""
        totals, depth = self.rolled_up(shares), self.holds.sum(axis=0)
        label, probability = np.zeros((len(shares), depth.max()), np.int32), np.zeros((len(shares), depth.max()))
        task, name = np.nonzero(totals > 0.5 + 1e-6)
        label[task, -depth[name]], probability[task, -depth[name]] = name, totals[task, name]
        return Likely(label, probability)


def class_list(classes: Sequence[Any] | Classes) -> Classes:
    return classes if isinstance(classes, Classes) else Classes.of(_distinct(classes, "The class list"))


def _distinct(classes: Sequence[Any], what: str) -> Ids:
    if isinstance(classes, str):
        raise InputError(f"classes must be a list, such as {classes.split(',')!r}.")
    ids = Ids(list(classes))
    if len({fold(text) for text in ids.text}) < len(ids):
        raise InputError(f"{what} names a class twice: {some(ids.text, 30)}.")
    return ids
