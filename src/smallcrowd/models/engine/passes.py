"""Passes over the partitions. Each returns statistics that add up, so the EM loop never sees a label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data import Floats, Ints, spread
from smallcrowd.data.compiled import even_chunks
from smallcrowd.models.engine import memory, posterior
from smallcrowd.models.engine.candidates import Candidates, ShortLists
from smallcrowd.models.engine.copies import Copies
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.layout import merge_rows
from smallcrowd.models.engine.listing import Listing
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.posterior import Belief
from smallcrowd.models.engine.prior import FeatureCounts, count_features
from smallcrowd.models.engine.problem import Partitions, Problem

Weigh = Callable[[Candidates], Floats]
"""(task,) How much of each task's belief is counted against its workers."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """The sufficient statistics of all tasks."""

    counts: Counts
    tasks: Floats
    """(state,) The expected number of tasks."""
    features: FeatureCounts
    surprise: Floats
    """As in `Belief`."""

    def reordered(self, order: Ints) -> "Statistics":
        """With the hidden class `order[k]` under the name of class k."""
        counts = replace(self.counts, by_kind=self.counts.by_kind.take(order, axis=2))
        features = {name: (values, tasks.take(order, axis=1)) for name, (values, tasks) in self.features.items()}
        return Statistics(counts, self.tasks.reshape(-1, len(order))[:, order].ravel(), features, self.surprise)


class Passes:
    """Partitions with their rows of counts merged. Work that would not fit into memory is refused before it starts.

    Args:
        listing: for short lists. Without it, every class is a candidate of every task.
    """

    def __init__(
        self, partitions: Partitions, footprint: Footprint, copies: Copies | None = None, listing: Listing | None = None
    ) -> None:
        whole, footprint = partitions.whole, footprint._replace(slots=0 if listing is None else len(listing.always))
        self.partitions = partitions.prepare(_candidates, footprint, partitions.remote, copies, listing)
        own_keys, own_cells, sizes = zip(*self.partitions.map(_rows), strict=True)
        (keys, _, rows), (cells, times, _) = merge_rows(own_keys), merge_rows(own_cells, sizes)
        if len(keys) > len(cells):
            times = times[np.searchsorted(cells, keys, "right") - 1]
        if partitions.remote:
            needed = memory.bytes_for_parameters(whole, footprint, len(keys))
            memory.require_room(needed, whole, "This machine's share of a fit")
        self._rows = rows if len(rows) > 1 else None
        if self._rows:
            self.partitions = self.partitions.prepare(Candidates.among, keys)
        self.rows = Counts.of(keys, times, np.zeros(0), whole.group, whole.n_groups, len(whole.labels.classes))
        self._share = (0.5 / np.maximum(times, 1) / max(len(cells), 1)).astype(np.float32)
        self._shape = len(keys), footprint.kinds, 1 if footprint.slots else self.rows.n_classes
        self._n_states = footprint.slots or footprint.kinds * self.rows.n_classes

    def count(self, weigh: Weigh | None, believe: Callable[..., Belief], *arguments: Any) -> Statistics:
        """One pass: the statistics under `believe(partition, *arguments)`."""
        parts = self.partitions.map(_count, weigh, believe, *arguments)
        counts, tasks, features, surprise = next(parts)
        if self._rows:
            first, counts = counts, np.zeros((self._shape[0], counts.shape[1]))
            counts[self._rows[0]] = first
            for rows, (own, own_tasks, own_features, own_surprise) in zip(self._rows[1:], parts, strict=True):
                counts[rows] += own
                tasks, surprise = tasks + own_tasks, surprise + own_surprise
                features = {name: (ids, sums + own_features[name][1]) for name, (ids, sums) in features.items()}
        by_kind = np.asarray(counts, dtype=np.float32).reshape(self._shape)
        return Statistics(replace(self.rows, by_kind=by_kind), tasks, features, surprise)

    def from_votes(self, weigh: Weigh | None = None) -> Statistics:
        n_kinds = self._shape[1]
        least = min(self.partitions.map(posterior.least_agreement)) if n_kinds > 1 else 0.0
        return self.count(weigh, posterior.from_votes, n_kinds, least)

    @cached_property
    def buffer(self) -> Floats | None:
        """On this machine, all passes write their beliefs to one array."""
        return None if self.partitions.remote else np.empty((len(self.partitions.per_task), self._n_states), np.float32)

    def distance(self, one: Counts, other: Counts) -> float:
        """The share of a cell's labels that changes class, averaged over the cells."""

        def of_rows(first: int, last: int) -> float:
            gap = one.by_kind[first:last] - other.by_kind[first:last]
            return float(np.einsum("chk,c->", np.abs(gap, out=gap), self._share[first:last]))

        return sum(spread(of_rows, even_chunks(len(self._share))))


def _candidates(
    problem: Problem, footprint: Footprint, remote: bool, copies: Copies | None, listing: Listing | None
) -> Candidates:
    if remote:
        memory.require_room(memory.bytes_for_tasks(problem, footprint), problem, "On a Dask worker, a partition")
    else:
        memory.require_memory(problem, footprint)
    return Candidates(problem, copies) if listing is None else ShortLists(problem, copies, listing)


def _rows(tasks: Candidates) -> tuple[Ints, Ints, Ints]:
    return tasks.keys, tasks.layout.cell_key, tasks.layout.cell_size


def _count(
    tasks: Candidates, weigh: Weigh | None, believe: Callable[..., Belief], *arguments: Any
) -> tuple[Floats, Floats, FeatureCounts, Floats]:
    problem, (shares, added, surprise) = tasks.problem, believe(tasks, *arguments)
    features = count_features(problem, posterior.by_slot(shares, tasks), tasks.listed) if problem.features else {}
    n_tasks = tasks.by_class(shares, added)
    if weigh is not None:
        shares *= weigh(tasks)[:, None]
    return tasks.count(shares), n_tasks, features, surprise
