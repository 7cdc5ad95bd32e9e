"""The tasks of one partition with their candidate classes. This is the one place where a full table, which lists all
classes for every task, differs from short lists."""

from copy import copy
from functools import cached_property

import numpy as np

from smallcrowd.data import Classes, Floats, Ints, distinct, look_up, owners, spread, sums
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.copies import Copies, label_weights
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.listing import FROM_PRIOR, Listing, list_tasks
from smallcrowd.models.engine.prior import stated_among
from smallcrowd.models.engine.problem import Problem

_ONES: Floats = np.zeros(0)


class Candidates:
    """Every class is a candidate, and the counts have a row for each cell.

    Attributes:
        listed: (task, slot) The class in each slot, or one row for all tasks.
        keys: the `row_keys` of the rows of counts.
        row: (label,) Its row in a table that `by_label` gives.
    """

    def __init__(self, problem: Problem, copies: Copies | None) -> None:
        self.problem, self.layout, self.weight = problem, problem.layout, label_weights(problem, copies)
        self.listed: Ints = np.arange(self.layout.n_classes, dtype=np.int32)[None]
        self.keys, self.row = self.layout.cell_key, self.layout.cell
        self._own: Ints | slice = slice(None)

    def among(self, keys: Ints) -> "Candidates":
        """The same, for tables over the `keys` of all partitions."""
        shared = copy(self)
        vars(shared)["_own"] = np.searchsorted(keys, self.keys)
        return shared

    def by_label(self, table: Floats) -> Floats:
        """A table over the rows of counts, as (row, state)."""
        return table[self._own]

    def count(self, belief: Floats) -> Floats:
        """From probabilities (task, state), the expected counts of this partition's rows."""
        return self.layout.count(belief, self.weight)

    def by_class(self, belief: Floats, added: Floats) -> Floats:
        """The expected number of tasks (state,). `added` is the sum of `belief` over the tasks that have labels."""
        return added

    @property
    def labels(self) -> tuple[Ints, Ints, Ints, Floats]:
        """As the E-step takes them."""
        return self.layout.task_start, self.row, self.layout.label, _ONES if self.weight is None else self.weight

    def of(self, tasks: Ints | slice) -> Ints:
        """(task, slot) The candidates of these tasks."""
        return np.broadcast_to(self.listed, (self.layout.n_tasks, self.listed.shape[1]))[tasks]

    @cached_property
    def gold(self) -> tuple[Ints, Floats]:
        """Each task's row of the gold or -1, and the gold (row, slot)."""
        known = self.problem.gold
        row = np.where(known.row >= 0, np.cumsum(known.row >= 0, dtype=np.int32) - 1, np.int32(-1))
        return row, self._by_slot(known)

    def _by_slot(self, known: Known) -> Floats:
        return known.values

    @cached_property
    def stated(self) -> Floats:
        return stated_among(self.problem, np.arange(self.layout.n_tasks), self.listed)

    def votes(self, first: int = 0, last: int | None = None, of_groups: bool = True) -> Floats:
        """(task, slot) For a range of the tasks. A group's vote is shared among its members, or else left out."""
        (start, _, label, weight), classes = self.labels, Classes.of(self.problem.labels.classes)
        holds = classes.holds & ~classes.is_group if classes.parents else np.zeros((0, 0), dtype=bool)
        start, listed = start[first : last and last + 1], self.listed[first * (len(self.listed) > 1) :]
        votes = np.zeros((len(start) - 1, listed.shape[1]), np.float32)
        kernels.count_votes(start, label, weight, listed, holds if of_groups else holds & holds.T, votes)
        return votes

    @cached_property
    def n_votes(self) -> Floats:
        """(task,) What its labels weigh together."""
        if self.weight is None:
            return self.problem.labels.per_task.astype(np.float32)
        return sums(owners(self.layout.task_start), self.weight, self.layout.n_tasks).astype(np.float32)


class ShortLists(Candidates):
    """A task's candidates are those that its gold, its prior or its labels name, and the counts have a row for each
    cell and candidate."""

    def __init__(self, problem: Problem, copies: Copies | None, listing: Listing) -> None:
        super().__init__(problem, copies)
        layout, width, size = self.layout, len(listing.always), self.layout.n_classes + 1
        urged = np.hstack([problem.gold.top(width - 1), problem.priors.top(FROM_PRIOR)])
        self.listed, (start, _, label, weight) = np.empty((layout.n_tasks, width), dtype=np.int32), self.labels
        spread(list_tasks, layout.task_chunks, start, label, weight, urged, listing, self.listed)
        self._task, self.row = owners(start), np.arange(len(label), dtype=np.int32)
        # Padding is counted with the unlisted classes, and is never believed.
        entries = layout.cell.astype(np.int64)[:, None] * size + (self.listed % size)[self._task]
        entries, (entry,) = distinct([entries.ravel()], len(layout.cell_key) * size)
        cell, true = np.divmod(entries, size)
        self.keys, self._entry = layout.cell_key[cell] + true, entry

    def _by_slot(self, known: Known) -> Floats:
        return known.among(known.tasks, self.of(known.tasks))

    def by_label(self, table: Floats) -> Floats:
        return look_up(table[self._own, 0], self._entry).reshape(len(self.row), self.listed.shape[1])

    def count(self, belief: Floats) -> Floats:
        counts = np.zeros((len(self.keys), 1), dtype=np.float32)
        entry = self._entry.reshape(len(self.row), belief.shape[1])
        kernels.add_beliefs(self._task, entry, self.labels[3], belief, counts)
        return counts

    def by_class(self, belief: Floats, added: Floats) -> Floats:
        labelled, size = self.problem.labels.per_task[:, None] > 0, self.layout.n_classes + 1
        return sums(self.listed.ravel() % size, (belief * labelled).ravel(), size)[:-1]
