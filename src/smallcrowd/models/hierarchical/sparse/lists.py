"""The tasks of one problem, each with a short list of candidate classes and a belief about them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.consensus import Consensus, lots, with_remainder
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.layout import cell_numbers
from smallcrowd.models.engine.posterior import TaskPartition
from smallcrowd.models.engine.prior import FEATURE_POOLING, LEAST_PRIOR
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.hierarchical.sparse import kernels
from smallcrowd.models.hierarchical.sparse.counts import Sparse, SparseCounts, add_rows, membership, tidy
from smallcrowd.models.hierarchical.sparse.kernels import LISTED, SLOTS, Tables

_FROM_PRIOR = 4
"""The most likely classes of a task prior that get a place on the list."""
_BEYOND_PRIOR = 0.1
"""The least that a task prior leaves to the classes that it does not name, where classes are many."""

Urged = tuple[Ints, Ints, Floats]
"""Tasks, classes, and the votes that each is worth for a place on the list."""


@dataclass(frozen=True, eq=False)
class Expecting:
    """How an E-step runs. `kernels.expect` describes the settings."""

    tables: Tables
    tasks: Floats
    """(class,) The expected number of tasks."""
    features: Mapping[str, tuple[Ids, Sparse]]
    leave_out: bool = False
    anchor: float = 0.0
    inertia: float = 0.0
    fading: bool = False


class Lists:
    """`listed` and `belief` are (task, slot). `worker` and `label` hold each task's labels from `start`, by label."""

    listed: Ints
    belief: Floats
    plain: Floats
    """The belief before any allowance for the model's faults."""

    def __init__(self, problem: Problem) -> None:
        self.problem, labels = TaskPartition(problem).problem, problem.labels
        self.n_classes = len(labels.classes)
        order = np.argsort(labels.task.astype(np.int64) * self.n_classes + labels.label, kind="stable")
        self.worker, self.label = labels.worker[order], labels.label[order]
        self.start = np.append(0, np.cumsum(labels.per_task, dtype=np.int64))
        self._chunks = chunks(self.start, 8192)

    def shortlist(self, alike: tuple[Ints, Floats] | None = None) -> None:
        """Lists what gold, the labels, a prior and then resemblance suggest. The belief is the vote, or the gold."""
        problem, n_tasks = self.problem, len(self.start) - 1
        alike = alike or (np.zeros((self.n_classes, 0), dtype=np.int32), np.zeros((self.n_classes, 0)))
        parts = [_likeliest(problem.gold, LISTED, 2.0**30), _likeliest(problem.priors, _FROM_PRIOR, 1.0), self._lots()]
        task, urged, urging = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(task, kind="stable")
        urged_start = np.searchsorted(task[order], np.arange(n_tasks + 1))
        self.listed, self.belief = np.empty((n_tasks, LISTED), np.int32), np.empty((n_tasks, SLOTS), np.float32)
        arguments = self.start, self.label, *alike, urged_start, urged[order].astype(np.int32), urging[order]
        spread(kernels.shortlist, self._chunks, *arguments, self.listed, self.belief)
        self._whole, self.belief[problem.labels.per_task == 0, -1] = self.listed, 1
        self.impose_gold()
        self.plain = self.belief

    def begin(self, alike: tuple[Ints, Floats] | None = None) -> None:
        """Starts from the vote's leaders. From its shares, a rare class would keep the tasks of a common look-alike."""
        self.shortlist(alike)
        kernels.keep_leaders(self.belief)
        self.impose_gold()

    def narrow(self) -> None:
        """Leaves the candidates that nobody believes in to the last slot, until `finish`. That saves time."""
        self._whole, self.listed = self.listed, np.where(self.belief[:, :-1] > 0, self.listed, np.int32(-1))

    def finish(self, how: Expecting, power: Floats) -> None:
        self.listed = self._whole
        self.expect(how)
        self.plain = self.belief.copy()
        kernels.fade(self.plain)
        self.temper(power)

    def temper(self, power: Floats) -> None:
        """Raises the belief of a task with n labels to `power[n]`, the last of which serves all larger n."""
        self.belief **= power.astype(np.float32)[np.minimum(self.problem.labels.per_task, len(power) - 1), None]
        self.belief /= self.belief.sum(axis=1, keepdims=True)

    def consensus(self, spread: Floats) -> Consensus:
        return Consensus.of(self.problem.labels, self.belief, self.listed, spread)

    def _lots(self) -> Urged:
        """Where labels may overflow a list, the class that would win a tie must be on it."""
        labels = self.problem.labels
        long = (labels.per_task > LISTED)[labels.task]
        pairs = np.unique(labels.task[long].astype(np.int64) * self.n_classes + labels.label[long])
        task, label = np.divmod(pairs, self.n_classes)
        names, place = np.unique(task, return_inverse=True)
        return task, label, lots(labels.tasks.take(names).hashes[place], labels.classes, label) / 2.0**66

    def impose_gold(self) -> None:
        self.belief[self.problem.gold.tasks] = self._stated(self.problem.gold)

    def _stated(self, known: Known) -> Floats:
        """(known task, slot)"""
        return with_remainder(known.share_of(known.tasks[:, None], self.listed[known.tasks]))

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Sparse]:
        labels = self.problem.labels
        cells, cell = np.unique(cell_numbers(labels.worker, labels.label, self.n_classes), return_inverse=True)
        worker, label = (part.astype(np.int32) for part in np.divmod(cells, self.n_classes))
        return worker, label, membership(cell.astype(np.int32), labels.task, len(cells), len(labels.tasks))

    def count(self, plain: bool = False) -> SparseCounts:
        return self.count_of(self.listed, self.plain if plain else self.belief)

    def count_of(self, listed: Ints, belief: Floats) -> SparseCounts:
        labels = self.problem.labels
        held = (belief > 0) & (labels.per_task > 0)[:, None]
        classes = np.column_stack([listed, np.full(len(belief), self.n_classes, dtype=np.int32)])[held]
        start, shares = np.append(0, np.cumsum(np.count_nonzero(held, axis=1))), belief[held]
        by_task = csr_array((shares, classes, start), shape=(len(belief), self.n_classes + 1))
        worker, label, tasks_of = self._cells
        features = {
            feature.name: add_rows(by_task, feature.codes_for(labels.tasks) + 1, len(feature.values) + 1)[1:]
            for feature in self.problem.features
        }
        tasks = np.bincount(classes, shares, self.n_classes + 1).astype(float)
        return SparseCounts(worker, label, tidy(tasks_of @ by_task), tasks, len(labels.workers), features)

    def expect(self, how: Expecting, worker_codes: Ints | None = None) -> Floats:
        """The E-step, in place. `worker_codes` turn this problem's workers into those of the tables."""
        worker = self.worker if worker_codes is None else worker_codes[self.worker]
        parts = spread(
            kernels.expect,
            self._chunks,
            *(how.tables, self.start, worker, self.label, self.listed, self._prior(how), self.problem.gold.row >= 0),
            *(float(how.leave_out), how.anchor, how.inertia, how.fading),
            self.belief,
        )
        return np.asarray(np.sum(parts, axis=0))

    def _prior(self, how: Expecting) -> Floats:
        """(task, slot) in proportion. As in `Prior.of`, a task does not vouch for itself."""
        problem = self.problem
        own = self.belief * (how.leave_out & (problem.labels.per_task > 0))[:, None]
        prior = np.empty_like(self.belief)
        prior[:, :-1] = np.append(how.tasks + 1, 0).astype(np.float32)[self.listed]
        n_unlisted = self.n_classes - np.count_nonzero(self.listed >= 0, axis=1)
        rest = how.tasks.sum() + self.n_classes - prior[:, :-1].sum(axis=1, dtype=float)
        prior[:, -1] = np.where(n_unlisted > 0, np.maximum(rest, n_unlisted), 0)
        prior[:, :-1] -= np.minimum(own[:, :-1], np.maximum(prior[:, :-1] - 1, 0))
        prior /= np.float32(how.tasks.sum() + self.n_classes)
        base = prior.copy() if problem.features else prior
        for feature in problem.features:
            if feature.name not in how.features:
                known = some(list(how.features)) or "no features"
                raise InputError(f"The task feature {feature.name!r} is new; the model was fitted with {known}.")
            values, counts = how.features[feature.name]
            value = np.append(values.find(feature.values, loosely=True), -1)[feature.codes_for(problem.labels.tasks)]
            tasks, table = np.flatnonzero(value >= 0), tidy(counts)
            row, wanted = np.repeat(value[tasks].astype(np.int32), LISTED), self.listed[tasks].ravel()
            seen = kernels.look_up(table.indptr, table.indices, table.data, row, wanted).reshape(-1, LISTED)
            seen = np.column_stack([seen, table.sum(axis=1)[value[tasks]] - seen.sum(axis=1)])
            seen = np.maximum(seen - own[tasks], 0) + FEATURE_POOLING * base[tasks]
            prior[tasks] *= seen / seen.sum(axis=1, keepdims=True) / np.maximum(base[tasks], 1e-30)
        least = np.column_stack([self.listed[problem.priors.tasks] >= 0, n_unlisted[problem.priors.tasks]])
        stated = self._stated_prior(base[problem.priors.tasks])
        prior[problem.priors.tasks] = np.maximum(stated, LEAST_PRIOR * least)
        prior[problem.gold.tasks] = self._stated(problem.gold)
        return prior

    def _stated_prior(self, base: Floats) -> Floats:
        """(task with a prior, slot) What a prior leaves open goes to the classes that it does not name, by `base`."""
        priors = self.problem.priors
        entries, stated = priors.entries, priors.share_of(priors.tasks[:, None], self.listed[priors.tasks])
        total = np.bincount(entries.key // self.n_classes, entries.share, entries.n_rows)[
            priors.row[priors.tasks], None
        ]
        stated = np.column_stack([stated, np.maximum(total[:, 0] - stated.sum(axis=1), 0)])
        unnamed = np.column_stack([base[:, :-1] * (stated[:, :-1] == 0), base[:, -1]])
        rest = np.maximum(1 - total, _BEYOND_PRIOR * (self.n_classes > MANY_CLASSES))
        return np.asarray(
            stated * (1 - rest) / total + rest * unnamed / np.maximum(unnamed.sum(axis=1)[:, None], 1e-30)
        )

    def keep_back(self, part: float) -> None:
        """Spreads this part of each belief evenly over all classes, except where there is gold."""
        each = (self.listed >= 0) * np.float32(part / self.n_classes)
        self.belief *= np.float32(1 - part)
        self.belief[:, :-1] += each
        self.belief[:, -1] += np.maximum(part - each.sum(axis=1), 0)
        self.impose_gold()


def _likeliest(known: Known, most: int, worth: float) -> Urged:
    start, label, share = known.entries.ranked
    row = known.row[known.tasks]
    owner, rank = np.nonzero(np.arange(most) < np.diff(start)[row][:, None])
    place = start[row[owner]] + rank
    return known.tasks[owner], label[place], worth * (0.5 + share[place])
