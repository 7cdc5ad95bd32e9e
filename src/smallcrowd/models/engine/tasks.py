"""The tasks of a fit, as the EM loop sees them. They lie in one part on this machine, or in many on a cluster.

The loop never touches a label or a belief. It has a function called on each part, and adds up what they return.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.side import Feature
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.problem import Problem

Result = TypeVar("Result")


class Part:
    """Some tasks with all their labels, and what is believed of them."""

    belief: Floats
    """(task, state)"""
    plain: Floats
    """(task, class) The belief before any allowance for a model's faults, where the model makes one."""
    rows: Ints | None = None
    """Where this part's cells are among those of all parts, unless it is the only one."""

    def __init__(self, problem: Problem) -> None:
        tasks = problem.labels.tasks
        # Matched to the tasks once, rather than in every iteration.
        features = tuple(Feature(each.name, tasks, each.codes_for(tasks), each.values) for each in problem.features)
        self.problem = replace(problem, features=features)

    def own(self, by_cell: Floats) -> Floats:
        """This part's rows of a table over the cells of all parts."""
        return by_cell if self.rows is None else by_cell[self.rows]

    def count(self, plain: bool) -> Floats:
        """(own cell, state)"""
        return self.problem.layout.count(self.plain if plain else self.belief)


@dataclass(frozen=True, eq=False)
class Outline:
    """What a fit knows of its labels as a whole. A cell is a distinct pair of worker and label, as in `Layout`."""

    n_labels: int
    n_classes: int
    cell_worker: Ints
    cell_label: Ints
    cell_size: Ints
    group: Ints
    n_groups: int


class Tasks(ABC):
    """Functions take a `Part` first. They and their arguments may be sent to other machines, so they are plain
    functions of a module, and what they return does not grow with the number of tasks."""

    outline: Outline

    @abstractmethod
    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """What `function(part, *arguments)` returns for each part, which it must leave as it is."""

    @abstractmethod
    def change(self, function: Callable[..., Result], *arguments: Any, afresh: bool = False) -> list[Result]:
        """As `ask`, for a function that changes the part.

        `afresh` promises that the part ends up the same whether or not the change before was made, if that was
        `afresh` too.
        """

    @abstractmethod
    def _count(self, plain: bool) -> Floats:
        """(cell, state)"""

    def count(self, plain: bool = False) -> Counts:
        """The counts that the parts' `belief` implies, or their `plain` one."""
        whole = self.outline
        by_kind = self._count(plain).reshape(len(whole.cell_worker), -1, whole.n_classes)
        return Counts(whole.cell_worker, whole.cell_label, whole.cell_size, by_kind, whole.group, whole.n_groups)


class LocalTasks(Tasks):
    def __init__(self, problem: Problem) -> None:
        self.part, layout = Part(problem), problem.layout
        cells = layout.cell_worker, layout.cell_label, layout.cell_size
        self.outline = Outline(len(problem.labels), layout.n_classes, *cells, problem.group, problem.n_groups)

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [function(self.part, *arguments)]

    def change(self, function: Callable[..., Result], *arguments: Any, afresh: bool = False) -> list[Result]:
        return self.ask(function, *arguments)

    def _count(self, plain: bool) -> Floats:
        return self.part.count(plain)


def added(results: list[Any]) -> Floats:
    """The sum of the parts' results."""
    return np.asarray(np.sum(results, axis=0))
