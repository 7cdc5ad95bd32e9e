"""The tables that go beside the labels: gold, priors, features, and what machines say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids, fold

ROUNDED_ONE = 1.02
"""The most that one task's probabilities may sum to after rounding. Above it they do not exclude each other."""
OTHER = ""
"""The group of any name that is neither a class nor another group."""
Groups = Mapping[str, Sequence[str]]
"""For each folded name that is no class, the classes that it stands for."""


@dataclass(frozen=True, eq=False)
class ClassShares:
    """A probability for some classes of some tasks, one entry per pair: gold, or a classifier's output.

    A task's shares are positive and sum to 1. Hard gold has one entry per task. Only a prior's may sum to less,
    which leaves the rest to the classes that it does not name.
    """

    task: Ints
    label: Ints
    share: Floats
    tasks: Ids
    classes: Ids
    from_consensus: bool = False
    """Whether these are the output of `aggregate` or `decide`, which is no independent check of the labels."""
    is_renamed: bool = False
    """Whether its classes were renamed in reading, since a second swap would undo the first."""
    from_export: bool = False
    """Whether any of these came with the labels, as control tasks or experts' rows."""

    def __len__(self) -> int:
        return len(self.tasks)

    @classmethod
    def certain(cls, tasks: Ids, label: Ints, classes: Ids) -> "ClassShares":
        """Hard gold from one class code per task; -1 means none."""
        known = np.flatnonzero(label >= 0)
        entries = np.arange(len(known), dtype=np.int32)
        return cls(entries, label[known].astype(np.int32), np.ones(len(known)), tasks.take(known), classes)

    @classmethod
    def from_matrix(cls, tasks: Ids, shares: Floats, classes: Ids) -> "ClassShares":
        """From an array (task, class) whose rows sum to 1."""
        task, label = np.nonzero(shares)
        return cls(task.astype(np.int32), label.astype(np.int32), shares[task, label], tasks, classes)


@dataclass(frozen=True, eq=False)
class Feature:
    """One observed category for each of some tasks or workers, such as a season or a worker's group."""

    name: str
    owners: Ids
    value: Ints
    values: Ids

    def codes_for(self, owners: Ids) -> Ints:
        """The code in `values` for each of `owners`, or -1."""
        return np.append(self.value, np.int32(-1))[self.owners.find(owners)]


TaskPrior = ClassShares | tuple[Feature, ...]
"""Either class probabilities for each task, or features from which they are learned."""


def refuse_consensus(gold: ClassShares | None) -> None:
    """For gold that must check the crowd."""
    if gold is not None and gold.from_consensus:
        raise InputError(
            "This gold is a model's output, so it cannot check the crowd. Give an expert's verdicts. "
            "If experts gave the labels behind it, keep only its columns task and label."
        )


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
