"""EM for the default model over partitions, which lie on this machine or on a cluster."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints, normalise
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.labels import Labels
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.prior import FeatureCounts, Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.hierarchical.candidates import FROM_PRIOR, Tally
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.expectation import Expectation
from smallcrowd.models.hierarchical.kernels import Tables
from smallcrowd.models.hierarchical.rates import Rates

SAMPLE = 200_000
"""The labels that are looked at for copies and for misleading tasks."""
PRIOR_POWER = 0.875
"""The vote's leaders overstate the common classes, so the prior is their number to this power."""
FIRST_UPDATES, ALL_UPDATES = 3, 20
"""Steps of the M-step on the vote's leaders before any task may leave them, and on counts that will not change."""


class SparseCounts(NamedTuple):
    """The sufficient statistics."""

    key: Ints
    """(entry,) As `entry_keys` gives them."""
    expected: Floats
    tasks: Floats
    """(class,) The tasks that it leads, and one more if anything names it."""
    labels: Floats
    """(class,) The labels that name it."""

    def prevalence(self) -> Floats:
        """Without the pseudo-task per class that the prior has, which would swamp a long tail of classes."""
        return normalise(np.maximum(self.tasks - 1, 0))

    def prior(self, features: FeatureCounts) -> Prior:
        return Prior(normalise(self.tasks**PRIOR_POWER), features)

    def rates(self, group: Ints, n_groups: int, updates: int) -> Rates:
        frequency = (self.labels + 1) / (self.labels.sum() + np.count_nonzero(self.tasks))
        rates = Rates(self.key, group, n_groups, frequency)
        for _ in range(updates):
            rates.update(self.expected)
        return rates

    def tables(self, group: Ints, n_groups: int) -> Tables:
        return self.rates(group, n_groups, ALL_UPDATES).tables()

    def plus(self, other: "SparseCounts") -> "SparseCounts":
        key, place = np.unique(np.append(self.key, other.key), return_inverse=True)
        count = np.bincount(place, np.append(self.expected, other.expected), len(key)).astype(np.float32)
        tasks = self.tasks + other.tasks - ((self.tasks > 0) & (other.tasks > 0))
        return SparseCounts(key, count, tasks, self.labels + other.labels)


def count_leaders(partitions: Partitions, copies: Copies | None) -> tuple[SparseCounts, Prior, Partitions]:
    """The counts if the vote's leaders were the truth, and the partitions as `Expectation`."""
    whole, tally = partitions.whole, Tally.added(partitions.map(Tally.of, copies))
    tasks = tally.tasks + ((tally.labels > 0) | whole.gold.named | whole.priors.named)
    prior = Prior(normalise(tasks**PRIOR_POWER), tally.features)
    # Any task may be of a class that gold shows the crowd to miss.
    most = np.lexsort((whole.labels.classes.hashes, -tally.hidden))[:FROM_PRIOR]
    parts = partitions.prepare(Expectation, prior, copies, most[tally.hidden[most] > 2])
    keys, *others = parts.map(getattr, "keys")
    if others:
        keys = np.unique(np.concatenate([keys, *others]))
        parts = parts.prepare(Expectation.among, keys)
    return SparseCounts(keys, _count(parts, None), tasks, tally.labels), prior, parts


def learn(
    partitions: Partitions, copies: Copies | None, iterations: Iterations
) -> tuple[SparseCounts, Prior, Tables, Convergence]:
    counts, prior, parts = count_leaders(partitions, copies)
    rates = counts.rates(partitions.whole.group, partitions.whole.n_groups, FIRST_UPDATES)

    def step(_number: int) -> float:
        nonlocal counts
        before, counts = counts.expected, counts._replace(expected=_count(parts, np.log(rates.workers.rate)))
        moved = float(np.abs(counts.expected - before).sum() / max(2 * before.sum(), 1e-9))
        # Where few tasks are free to move, the rates must still have time to settle.
        return max(moved, rates.update(counts.expected) / 10)

    convergence = iterations.run(step)
    parts = partitions  # Lets the matrix go before the tables are made.
    return counts, prior, rates.tables(), convergence


def _count(parts: Partitions, log_rate: Floats | None) -> Floats:
    each = parts.map(Expectation.count, log_rate)
    return sum(each, start=next(each))


def sample_of(partitions: Partitions) -> Labels:
    """Some whole tasks, numbered in an order that is drawn from their names."""
    whole, share = partitions.whole.labels, max(SAMPLE / partitions.per_task.sum(), 200 / len(partitions.per_task))
    lot, worker, label, weight = map(np.concatenate, zip(*partitions.map(_sample, share), strict=True))
    lots, task = np.unique(lot, return_inverse=True)
    weights = None if whole.weight is None else weight
    return Labels(task, worker, label, Ids(np.arange(len(lots))), whole.workers, whole.classes, weight=weights)


def _sample(problem: Problem, share: float) -> tuple[Array, Ints, Ints, Ints]:
    labels = problem.labels
    lot = mix(labels.tasks.hashes, 0)
    rows = np.flatnonzero((lot <= share * 2.0**64)[labels.task])
    weight = np.ones(len(rows), dtype=np.int64) if labels.weight is None else labels.weight[rows]
    return lot[labels.task[rows]], labels.worker[rows], labels.label[rows], weight
