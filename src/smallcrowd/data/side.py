"""What is known about tasks and workers beside their labels: gold, priors, features and groups."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids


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
