"""Which classes are in each task, where a task can have several."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data import Array, Classes, InputError, Ints, Labels, TextTable, count
from smallcrowd.data.display import Displayed, Part
from smallcrowd.io.read import warn_of_summary
from smallcrowd.models import DEFAULT, Inputs, make_model
from smallcrowd.models.consensus import SURE
from smallcrowd.models.multiple.table import entries
from smallcrowd.quality.aggregation import Aggregation, read_for


def aggregate_multiple(source: Any, gold: Any = None, *, tasks: Any = None, **reading: Any) -> "Presence":
    """As `aggregate` where a task can have several classes, with a result for `write_report`.

    Args:
        source: Files or frames, as `read_labels` takes them. A worker's rows for one task are one answer.
        gold: All the classes of some tasks: `task,label`, with a row for each class or with `a;b` in the cell.
        tasks: As for `aggregate`.
        reading: The options of `read_labels`.
    """
    if isinstance(source, Labels):
        raise InputError("These labels have been read already. Give the files or the frame, or use aggregate.")
    warn_of_summary(labels := read_for(source, tasks, None, reading | {"multiple": True}))
    return Presence(Aggregation.of(make_model(DEFAULT), labels, Inputs(gold), random_sample=False))


@dataclass(frozen=True, eq=False, repr=False)
class Presence(Displayed):
    """The result of `aggregate_multiple`. Users need only `table` and `findings`."""

    done: Aggregation

    @property
    def classes(self) -> Classes:
        return Classes.of(self.done.problem.labels.classes).single

    @cached_property
    def entries(self) -> tuple[Ints, Ints, Array]:
        return entries(self.done.problem.labels, self.done.fit.consensus)

    def _display(self) -> Iterator[Part]:
        sizes = np.bincount(self.entries[1])
        found = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        rows = [(self.classes.text[code], f"{sizes[code]:,}") for code in found]
        yield TextTable("Classes found", ("Class", "Tasks"), rows)
        yield from self.findings()

    def findings(self) -> list[str]:
        (task, label, _), consensus = self.entries, self.done.fit.consensus
        sizes = np.bincount(task[label != self.classes.blank], minlength=len(consensus.tasks))
        doubtful, lone = int((consensus.probability < SURE).sum()), int((consensus.n_labels == 1).sum())
        return [
            f"Of {count(len(sizes), 'task')}, {(sizes == 0).sum():,} have no class, {(sizes == 1).sum():,} have one "
            f"and {(sizes > 1).sum():,} have several.",
            f"For {count(doubtful, 'task')}, it is less than {SURE:.0%} sure that the whole set is right.",
            *[f"{count(lone, 'task')} got only one answer, which nobody checked."] * bool(lone),
        ]

    def table(self, proba: bool = False) -> Any:
        """`task, label, probability, n_labels` for each class present, then follow-up answers and kept fields.

        With `proba`, the classes that were named and are probably absent have rows too, where `present` is false.
        """
        return self.done.table(proba)
