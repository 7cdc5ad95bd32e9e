"""One fit's labels on a cluster: each partition as a `Problem` on its worker, and their consensus back in one piece."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.cluster.held import Held
from smallcrowd.cluster.leading import LeadingClasses
from smallcrowd.cluster.link import Link
from smallcrowd.cluster.reading.labels import PartitionedLabels
from smallcrowd.cluster.sides import Sides, cut
from smallcrowd.data.arrays import Array, Ints
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.partitions import Partitions, Result
from smallcrowd.models.engine.problem import Problem


class _Census(NamedTuple):
    tasks: Ids
    per_task: Ints
    workers: Ints
    per_worker: Ints
    classes: Ints
    """Those that were given."""


class Job:
    """Knows the ids of all tasks, workers and classes, and none of the labels.

    Args:
        pose: makes the problem of some labels, with whatever was given beside them.
        shares: whether `consensus` fetches the probability of every class, or only each task's leading class.

    Attributes:
        whole: the problem with every id, gold, prior and group, but with made-up labels, one for each task.
        per_task, per_worker, n_labels: the numbers of real labels.
    """

    def __init__(
        self, link: Link, partitions: PartitionedLabels, pose: Callable[[Labels], Problem], shares: bool
    ) -> None:
        self._link, self._partitions, self._shares = link, partitions, shares
        self._held: list[Held] = []
        client, parts = link.client, partitions.parts
        census, orders, blank = link.watch(
            lambda: client.gather([client.map(_census, parts), partitions.order, client.submit(_blank, parts[0])])
        )
        order = np.argsort(np.concatenate(orders))
        place = np.empty(len(order), dtype=np.int32)
        place[order] = np.arange(len(order), dtype=np.int32)
        self._places = np.split(place, np.cumsum([len(each) for each in orders])[:-1])
        self.n_labels, self.per_task = partitions.n_labels, np.concatenate([each.per_task for each in census])[order]
        self.per_worker = np.zeros(len(partitions.workers), dtype=np.int64)
        for each in census:
            self.per_worker[each.workers] += each.per_worker
        tasks = Ids(np.concatenate([each.tasks.values for each in census])).take(order)
        given = np.unique(np.concatenate([each.classes for each in census]))
        self.whole = pose(self._stand_in(blank, tasks, given))

    def hold(self, make: Callable[..., Any], *arguments: Any) -> Held:
        """Keeps `make(problem, *arguments)` for each partition on a worker, until this job is closed.

        Each problem has its own tasks with their gold, priors and features, and the workers and classes of `whole`.
        It has no groups.
        """
        each = [(sides, make, *arguments) for sides in cut(self.whole, self._places)]
        self._held.append(Held(self._link, self._partitions.parts, _made, each))
        return self._held[-1]

    def consensus(self, held: Held, function: Callable[..., Consensus], *arguments: Any) -> Consensus:
        """The consensus of all tasks, in the order of one machine, from `function(state, *arguments)` of each part."""
        labels, joined, spread = self.whole.labels, dict[str, Array](), None
        pieces = held.stream(_piece, self._shares, function, *arguments)
        for place, piece in zip(self._places, pieces, strict=True):
            spread = piece.pop("spread", None)
            for name, values in piece.items():
                if name not in joined:
                    joined[name] = np.empty((len(labels.tasks), *values.shape[1:]), values.dtype)
                joined[name][place] = values
        if not self._shares:
            return LeadingClasses.of_tasks(labels, self.per_task, **joined)
        return replace(Consensus.of(labels, spread=spread, **joined), n_labels=self.per_task)

    def close(self) -> None:
        while self._held:
            self._held.pop().close()

    def _stand_in(self, blank: Labels, tasks: Ids, given: Ints) -> Labels:
        """Labels with the same tasks and classes in use as the real ones, so that gold is matched in the same way."""
        labelled, whole = np.flatnonzero(self.per_task).astype(np.int32), self._partitions
        task = np.resize(labelled, max(len(labelled), len(given)))
        label = np.full(len(task), given[0], dtype=np.int32)
        label[: len(given)] = given
        ids: dict[str, Any] = {"tasks": tasks, "workers": whole.workers, "classes": whole.classes}
        return replace(
            blank, task=task, worker=np.zeros_like(task), label=label, gold=whole.gold, backend=whole.backend, **ids
        )


class HeldPartitions(Partitions):
    remote = True

    def __init__(self, job: Job, makers: tuple[Any, ...] = ()) -> None:
        self._job, self._makers = job, makers
        self.whole, self.per_task, self.per_worker = job.whole, job.per_task, job.per_worker

    @cached_property
    def _held(self) -> Held:
        return self._job.hold(_prepared, self._makers)

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        return self._held.stream(function, *arguments)

    def prepare(self, make: Callable[..., Any], *arguments: Any) -> "HeldPartitions":
        self._job.close()
        return HeldPartitions(self._job, (*self._makers, (make, arguments)))

    def consensus(self, function: Callable[..., Consensus], *arguments: Any) -> Consensus:
        return self._job.consensus(self._held, function, *arguments)

    def change(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return self._held.change(function, *arguments)


def _prepared(partition: Any, makers: tuple[Any, ...]) -> Any:
    for make, arguments in makers:
        partition = make(partition, *arguments)
    return partition


def _census(labels: Labels) -> _Census:
    workers = np.flatnonzero(labels.per_worker)
    given = np.zeros(len(labels.classes), dtype=bool)
    given[labels.label] = True
    return _Census(labels.tasks, labels.per_task, workers, labels.per_worker[workers], np.flatnonzero(given))


def _blank(labels: Labels) -> Labels:
    """How the labels were read, without them."""
    return replace(labels.take(np.arange(0)), tasks=Ids([]), workers=Ids([]), time=None, gold=None)


def _made(labels: Labels, sides: Sides, make: Callable[..., Any], *arguments: Any) -> Any:
    return make(sides.problem(labels), *arguments)


def _piece(state: Any, shares: bool, function: Callable[..., Consensus], *arguments: Any) -> dict[str, Array]:
    own = function(state, *arguments)
    names = ("shares", "listed", "spread") if shares else ("label", "probability", "tied")
    return {name: getattr(own, name) for name in names if getattr(own, name) is not None}
