"""The tasks of a fit, in one partition on this machine or in many on a cluster."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, TypeVar

from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.problem import Problem

Result = TypeVar("Result")


class Partitions:
    """A partition is some tasks with all their labels. It starts as a `Problem` with the workers and classes of all.

    Functions take a partition first. They and their arguments may be sent to other machines, so they are plain
    functions of a module, and what they return to `map` does not grow with the number of tasks. This class keeps a
    single partition in this process.
    """

    whole: Problem
    """Has every id, and all gold, priors and groups. Where `remote`, its labels are stand-ins."""
    remote: bool = False
    """Whether the partitions are in other processes."""

    def __init__(self, problem: Problem) -> None:
        self.whole, self.per_task, self.per_worker = problem, problem.labels.per_task, problem.labels.per_worker
        self.only: Any = problem

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function(partition, *arguments)` for each partition in order. It must leave the partition as it is."""
        yield function(self.only, *arguments)

    def prepare(self, make: Callable[..., Any], *arguments: Any) -> "Partitions":
        """The same tasks, with `make(partition, *arguments)` for each partition."""
        prepared = copy(self)
        prepared.only = make(self.only, *arguments)
        return prepared

    def consensus(self, function: Callable[..., Consensus], *arguments: Any) -> Consensus:
        """The consensus of all tasks, from that which `function` gives for each partition."""
        return function(self.only, *arguments)
