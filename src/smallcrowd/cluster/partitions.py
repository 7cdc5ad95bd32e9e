"""Partitions as Dask futures. Each is a pure function of the files, so Dask computes a lost one again by itself."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from smallcrowd.cluster.connection import upload
from smallcrowd.cluster.reading import PartitionedLabels
from smallcrowd.data import Array, Bools, Feature, Floats, Ids, InputError, Ints, Labels
from smallcrowd.data.side import ClassShares
from smallcrowd.models import Consensus, Known, Problem
from smallcrowd.models.engine.problem import Partitions, Result


class DaskPartitions(Partitions):
    """This process knows the ids of all tasks, workers and classes, and none of the labels.

    Args:
        pose: makes the problem of some labels, with whatever was given beside them.
        shares: whether `consensus` fetches the probability of every class, or only each task's leading class.
    """

    remote = True

    def __init__(self, client: Any, read: PartitionedLabels, pose: Callable[[Labels], Problem], shares: bool) -> None:
        self._client, self._shares = client, shares
        blanks, per_task, per_worker, given = zip(*client.gather(client.map(_totals, read.parts)), strict=True)
        order = read.order
        self._places = np.split(np.argsort(order), np.cumsum([len(each) for each in per_task])[:-1])
        self.per_task, self.per_worker = np.concatenate(per_task)[order], np.sum(per_worker, axis=0)
        tasks = Ids(np.concatenate([each.tasks.values for each in blanks])).take(order)
        blank = replace(blanks[0], tasks=tasks, workers=read.workers, gold=read.gold, backend=read.backend)
        self.whole = whole = pose(_stand_in(blank, self.per_task, np.unique(np.concatenate(given))))

        make = self._call(_problem, whole.labels.classes, whole.gold.source, whole.priors.source, whole.features)
        # Dealt out by threads, since reading may have left the labels on few of the workers.
        slots = sorted((slot, worker) for worker, threads in client.nthreads().items() for slot in range(threads))
        self._futures = [
            client.submit(_first, make, labels, workers=worker, allow_other_workers=worker is not None, pure=False)
            for labels, (_, worker) in zip(read.parts, cycle(slots or [(0, None)]), strict=False)
        ]

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Results come in the partitions' order, wherever those lie, so a loss changes no bit of their sum."""
        futures = deque(self._submit(_result, function, *arguments))
        return (futures.popleft().result() for _ in range(len(futures)))  # Each is let go once its result is here.

    def prepare(self, make: Callable[..., Any], *arguments: Any) -> "DaskPartitions":
        prepared = copy(self)
        prepared._futures = self._submit(_next, make, *arguments)  # noqa: SLF001 (of its own class)
        return prepared

    def consensus(self, function: Callable[..., Consensus], *arguments: Any) -> Consensus:
        names = ("shares", "listed", "sighted") if self._shares else ("label", "probability", "tied")
        labels, joined, shared = self.whole.labels, dict[str, Array](), dict[str, Array]()
        for place, (fields, shared) in zip(self._places, self.map(_fields, names, function, *arguments), strict=True):  # noqa: B007
            for name, values in fields.items():
                if name not in joined:
                    joined[name] = np.empty((len(labels.tasks), *values.shape[1:]), values.dtype)
                joined[name][place] = values
        if self._shares:
            sighted = joined.pop("sighted", None)
            return replace(Consensus.of(labels, **joined, **shared), n_labels=self.per_task, sighted=sighted)
        leading, none = (joined["label"], joined["probability"], joined["tied"]), np.empty((len(labels.tasks), 0))
        empty = labels.tasks, labels.classes, none, self.per_task, labels.backend, none.astype(int), shared["spread"]
        return _LeadingClasses(*empty, _best=leading)

    def _submit(self, action: Callable[..., Any], function: Callable[..., Any], *arguments: Any) -> list[Any]:
        calls = [self._call(function, *arguments)] * len(self._futures)
        return list(self._client.map(action, calls, self._futures, pure=False))

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """One future, which each worker fetches once. Pickled, so that the scheduler does not import its code."""
        return upload(self._client, partial(_apply, pickle.dumps((function, arguments), protocol=5)))


@dataclass(frozen=True, eq=False)
class _LeadingClasses(Consensus):
    """Only each task's leading class has left the cluster. All classes would often take more memory than the labels."""

    _best: tuple[Ints, Floats, Bools] = field(kw_only=True)

    def matrix(self) -> Floats:
        raise InputError("The probabilities of all classes stayed on the cluster. Use proba=True, or the model's fit.")


@dataclass(frozen=True, eq=False)
class _Partition:
    """Dask moves the smaller input of a task to the larger. A call looks small to it, and this tells its size."""

    value: Any
    n_bytes: int

    def __sizeof__(self) -> int:
        return self.n_bytes


def _apply(call: bytes, first: Any) -> Any:
    function, arguments = pickle.loads(call)
    return function(first, *arguments)


def _first(call: Callable[[Labels], Any], labels: Labels) -> _Partition:
    return _Partition(call(labels), sys.getsizeof(labels))


def _next(call: Callable[[Any], Any], partition: _Partition) -> _Partition:
    return replace(partition, value=call(partition.value))


def _result(call: Callable[[Any], Result], partition: _Partition) -> Result:
    return call(partition.value)


def _fields(
    partition: Any, names: list[str], function: Callable[..., Consensus], *arguments: Any
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Those with a row for each task, and those that all tasks share."""
    own = function(partition, *arguments)
    shared = {"spread": own.spread} | ({"listed": own.listed} if len(own.listed) == 1 and own.listed.min() >= 0 else {})
    return {name: getattr(own, name) for name in names if name not in shared and getattr(own, name) is not None}, shared


def _totals(labels: Labels) -> tuple[Labels, Ints, Ints, Ints]:
    """The labels without their rows, the number of each task's and of each worker's, and the classes in use."""
    blank = replace(labels.take(np.arange(0)), workers=Ids([]), time=None, gold=None)
    return blank, labels.per_task, labels.per_worker, np.unique(labels.label)


def _stand_in(blank: Labels, per_task: Ints, given: Ints) -> Labels:
    """Made-up labels with the same tasks and classes in use as the real ones, so that gold is matched alike."""
    labelled = np.flatnonzero(per_task).astype(np.int32)
    task = np.resize(labelled, max(len(labelled), len(given)))
    weight = None if blank.weight is None else np.ones_like(task)
    return replace(blank, task=task, worker=np.zeros_like(task), label=np.resize(given, len(task)), weight=weight)


def _problem(
    labels: Labels, classes: Ids, gold: ClassShares | None, priors: ClassShares | None, features: tuple[Feature, ...]
) -> Problem:
    """With the gold, priors and features of these tasks alone. Workers' groups stay with the M-step."""
    labels = labels.with_classes(classes)
    own = tuple(Feature(each.name, labels.tasks, each.codes_for(labels.tasks), each.values) for each in features)
    return Problem(labels, _known(gold, labels), _known(priors, labels), own)


def _known(source: ClassShares | None, labels: Labels) -> Known:
    if source is None or not (own := labels.tasks.find(source.tasks)[source.task] >= 0).any():
        return Known.of(None, labels)
    tasks, task = np.unique(source.task[own], return_inverse=True)
    entries = task.astype(np.int32), source.label[own], source.share[own]
    return Known.of(ClassShares(*entries, source.tasks.take(tasks), source.classes), labels)
