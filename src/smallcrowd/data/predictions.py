"""What a machine says of tasks: predictions, or embeddings from which predictions can be learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.classes import Classes
from smallcrowd.data.ids import Ids, fold
from smallcrowd.data.side import ClassShares

OTHER = ""
"""The group of any name that is neither a class nor another group."""
Groups = Mapping[str, Sequence[str]]
"""For each folded name that is no class, the classes that it stands for."""


@dataclass(frozen=True, eq=False)
class Predictions:
    name: str
    shares: ClassShares
    """Under the machine's own names. What a task's shares leave of 1 belongs to the classes that they do not name."""
    groups: Groups

    @property
    def tasks(self) -> Ids:
        return self.shares.tasks


@dataclass(frozen=True, eq=False)
class Embeddings:
    name: str
    tasks: Ids
    columns: tuple[str, ...]
    values: Floats
    """(task, column) In single precision."""


def members_of(name: str, classes: Ids, groups: Groups) -> list[int]:
    """The codes of the classes that a machine means by a name."""
    if (code := classes.code_of(name, loosely=True)) >= 0:
        tree = classes if isinstance(classes, Classes) and classes.is_group[code] else None
        return [code] if tree is None else np.flatnonzero(tree.holds[code] & ~tree.is_group).tolist()
    codes = (classes.code_of(each, loosely=True) for each in groups.get(fold(name), groups[OTHER]))
    return [code for code in codes if code >= 0]
