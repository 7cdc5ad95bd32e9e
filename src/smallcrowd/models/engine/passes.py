"""The one EM loop. It never sees a label: each pass over the partitions returns statistics that add up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import even_chunks, spread
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import posterior
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.layout import cell_numbers, merge_cells
from smallcrowd.models.engine.memory import (
    Footprint,
    bytes_for_parameters,
    bytes_for_tasks,
    require_memory,
    require_room,
)
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.posterior import Belief, Likelihood, TaskPartition
from smallcrowd.models.engine.prior import FeatureCounts, count_features
from smallcrowd.models.engine.problem import Problem


@dataclass(frozen=True, eq=False)
class Statistics:
    """The sufficient statistics of all tasks."""

    counts: Counts
    tasks: Floats
    """(state,) The expected number of tasks."""
    features: FeatureCounts

    def reordered(self, order: Ints) -> "Statistics":
        """With the hidden class `order[k]` under the name of class k."""
        counts = replace(self.counts, by_kind=self.counts.by_kind.take(order, axis=2))
        features = {name: (values, tasks.take(order, axis=1)) for name, (values, tasks) in self.features.items()}
        return Statistics(counts, self.tasks.reshape(-1, len(order))[:, order].ravel(), features)


class Passes:
    """Partitions with their cells merged. A cell is a distinct pair of worker and label, as in `Layout`.

    Work that would not fit into memory is refused here, before it starts.
    """

    def __init__(self, partitions: Partitions, footprint: Footprint, make: type[TaskPartition] = TaskPartition) -> None:
        whole, n_classes = partitions.whole, len(partitions.whole.labels.classes)
        numbers, sizes = zip(*partitions.map(_cells, footprint, partitions.remote), strict=True)
        self.worker, self.label, self.times, rows = merge_cells(numbers, sizes, n_classes)
        if partitions.remote:
            require_room(
                bytes_for_parameters(whole, footprint, len(self.times)), whole, "This machine's share of a fit"
            )
        self._rows = rows if len(rows) > 1 else None
        self.partitions = partitions.prepare(make, self._rows and cell_numbers(self.worker, self.label, n_classes))
        self._buffer: Floats | None = None

    def count(self, believe: Callable[..., Belief], *arguments: Any) -> Statistics:
        """One pass: the statistics under `believe(partition, *arguments)`."""
        whole, parts = self.partitions.whole, self.partitions.map(_count, believe, *arguments)
        counts, tasks, features = next(parts)
        if self._rows:
            first, counts = counts, np.zeros((len(self.worker), counts.shape[1]))
            counts[self._rows[0]] = first
        for place, (more_counts, more_tasks, more_features) in enumerate(parts, 1):
            assert self._rows
            counts[self._rows[place]] += more_counts
            tasks = tasks + more_tasks
            features = {name: (ids, sums + more_features[name][1]) for name, (ids, sums) in features.items()}
        by_kind = np.asarray(counts, dtype=np.float32).reshape(len(counts), -1, len(whole.labels.classes))
        return Statistics(
            Counts(self.worker, self.label, self.times, by_kind, whole.group, whole.n_groups), tasks, features
        )

    def from_votes(self, n_kinds: int = 1) -> Statistics:
        least = min(self.partitions.map(posterior.least_agreement)) if n_kinds > 1 else 0.0
        return self.count(posterior.from_votes, n_kinds, least)

    def expect(self, likelihood: Likelihood) -> Statistics:
        return self.count(posterior.expect, likelihood, self._scratch(likelihood))

    def consensus(self, likelihood: Likelihood) -> Consensus:
        """The last pass."""
        out, self._buffer = self._scratch(likelihood), None
        return self.partitions.consensus(consensus_of, posterior.expect, likelihood, out)

    def run(
        self,
        start: Callable[[], Statistics],
        maximise: Callable[[Statistics], Likelihood],
        iterations: Iterations,
        rename: Callable[[Statistics], Ints | None] = lambda _: None,
    ) -> tuple[Likelihood, Convergence]:
        """Alternates passes with M-steps, until the expected counts stop moving. `start` makes the first pass.

        Near the end, `rename` may give another order for the hidden classes, and the fit goes on from there.
        """
        statistics = start()
        likelihood: Likelihood | None = None
        order, share = None, 0.5 / np.maximum(statistics.counts.by_kind.sum(axis=(1, 2)), 1e-30) / len(self.worker)

        def step(_number: int) -> float:
            nonlocal statistics, likelihood, order
            moved = np.inf
            if likelihood is not None:
                before, statistics = statistics.counts, self.expect(likelihood)
                if order is not None:
                    statistics, order = statistics.reordered(order), None
                elif iterations.tol:
                    moved = sum(spread(_distance, even_chunks(len(share)), before, statistics.counts, share))
                likelihood = None  # As large as the one that comes next.
            likelihood = maximise(statistics)
            return moved

        def mend() -> bool:
            nonlocal order
            order = rename(statistics)
            return order is not None

        convergence = iterations.run(step, mend)
        assert likelihood is not None
        return likelihood, convergence

    def _scratch(self, likelihood: Likelihood) -> Floats | None:
        """On this machine, all passes write their beliefs to one array."""
        if self._buffer is None and not self.partitions.remote:
            self._buffer = np.empty((len(self.partitions.per_task), likelihood.emission.shape[1]), dtype=np.float32)
        return self._buffer


def consensus_of(partition: TaskPartition, believe: Callable[..., Belief], *arguments: Any) -> Consensus:
    problem = partition.problem
    return Consensus.of(problem.labels, posterior.by_class(believe(partition, *arguments).shares, problem))


def _cells(problem: Problem, footprint: Footprint, remote: bool) -> tuple[Ints, Ints]:
    if remote:
        require_room(bytes_for_tasks(problem, footprint), problem, "On a Dask worker, a partition")
    else:
        require_memory(problem, footprint)
    layout = problem.layout
    return cell_numbers(layout.cell_worker, layout.cell_label, layout.n_classes), layout.cell_size


def _count(
    partition: TaskPartition, believe: Callable[..., Belief], *arguments: Any
) -> tuple[Floats, Floats, FeatureCounts]:
    problem, (shares, tasks) = partition.problem, believe(partition, *arguments)
    if problem.weight is not None:
        shares, tasks = Belief.of(problem, np.multiply(shares, problem.weight[:, None], dtype=np.float32))
    features = count_features(problem, posterior.by_class(shares, problem)) if problem.features else {}
    return problem.layout.count(shares), tasks, features


def _distance(first: int, last: int, one: Counts, other: Counts, share: Floats) -> float:
    gap = one.by_kind[first:last] - other.by_kind[first:last]
    return float(np.einsum("chk,c->", np.abs(gap, out=gap), share[first:last]))
