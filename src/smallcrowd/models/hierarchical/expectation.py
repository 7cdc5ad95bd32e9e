"""The E-step: from the rates to the expected counts, as two products with one sparse matrix."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.codes import distinct
from smallcrowd.data.compiled import spread
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.hierarchical.candidates import block_of, candidates, leaders, task_blocks, task_weight
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.rates import entry_keys


class _Slots(NamedTuple):
    """Of each counted task: how many slots it has, whether its posterior may change, and its weight. Of each slot: its
    first posterior, its log prior, and the number of its task's labels. Then for each label of each slot, its entry
    and weight."""

    n_slots: Ints
    free: Bools
    weight: Floats
    posterior: Floats
    log_prior: Floats
    n_labels: Ints
    entry: Ints
    label_weight: Floats


class Expectation:
    """One partition, as a sparse matrix from each candidate of each task to the entries that its labels would be.

    Only tasks that can check a worker are counted. A lone label cannot. Two that differ cannot say which is wrong, so
    they keep the shares that the prior gives them. Three labels, or a stated prior, leave the posterior free.
    """

    def __init__(self, problem: Problem, prior: Prior, copies: Copies | None, always: Ints) -> None:
        layout, n_classes = problem.layout, len(problem.labels.classes)
        columns = list(zip(*spread(_slots, task_blocks(problem), problem, prior, copies, always), strict=True))
        entries, (entry,) = distinct([np.concatenate(columns.pop(-2))], len(layout.cell_worker) * n_classes)
        n_slots, free, weight, self._first, log_prior, n_labels, label_weight = map(np.concatenate, columns)
        del columns
        cell, true = np.divmod(entries, n_classes)
        self.keys = entry_keys(layout.cell_worker[cell], layout.cell_label[cell], true, n_classes)
        start = np.append(0, np.cumsum(n_labels)).astype(np.int32 if len(label_weight) < 2**31 else np.int64)
        self._matrix: Any = csr_array((label_weight, entry, start), shape=(len(n_labels), len(entries)))
        self._n_slots, self._start = n_slots, np.cumsum(n_slots) - n_slots
        self._free, self._weight, self._log_prior = np.repeat(free, n_slots), np.repeat(weight, n_slots), log_prior
        self.rows: Ints | slice = slice(None)
        self.n_entries = len(entries)

    def among(self, keys: Ints) -> "Expectation":
        """The same, taking and giving arrays over the `keys` of all partitions."""
        shared = copy(self)
        shared.rows, shared.n_entries = np.searchsorted(keys, self.keys), len(keys)
        return shared

    def count(self, log_rate: Floats | None) -> Floats:
        """The E-step: the expected count of each entry. Without rates, that under the vote's leaders."""
        posterior = self._first
        if log_rate is not None and len(posterior):
            scores = self._matrix @ log_rate[self.rows] + self._log_prior
            scores -= np.repeat(np.maximum.reduceat(scores, self._start), self._n_slots)
            np.exp(np.maximum(scores, -30), out=scores)  # Sums of far smaller numbers are many times slower.
            scores /= np.repeat(np.add.reduceat(scores, self._start), self._n_slots)
            posterior = np.where(self._free, scores, posterior)
        counts = np.zeros(self.n_entries, dtype=np.float32)
        counts[self.rows] = (posterior * self._weight) @ self._matrix
        return counts


def _slots(first: int, last: int, problem: Problem, prior: Prior, copies: Copies | None, always: Ints) -> _Slots:
    block, n_classes = block_of(first, last, problem, copies), len(problem.labels.classes)
    listed, votes = candidates(problem, block, always)
    gold, stated = problem.gold.row[block.tasks] >= 0, problem.priors.row[block.tasks] >= 0
    posterior, n_votes = leaders(votes, gold), np.round(votes.sum(axis=1))
    believed = prior.among(problem, block.tasks, listed, posterior)[:, :-1]
    free = ~gold & (stated | (n_votes > 2))
    pairs = ~gold & ~free
    posterior[pairs] = (votes * believed)[pairs] / np.maximum((votes * believed)[pairs].sum(axis=1)[:, None], 1e-300)
    weight = task_weight(problem, block)
    counted = (weight > 0) & (gold | stated | (n_votes > 1))
    kept = (listed >= 0) & counted[:, None]
    task, true = np.nonzero(kept)[0], listed[kept]
    n_labels = np.diff(block.start)[task]
    row = np.arange(n_labels.sum()) - np.repeat(np.cumsum(n_labels) - n_labels - block.start[task], n_labels)
    wide = np.int32 if len(problem.layout.cell_worker) * n_classes < 2**31 else np.int64
    return _Slots(
        np.count_nonzero(kept, axis=1)[counted],
        free[counted],
        weight[counted].astype(np.float32),
        posterior[kept].astype(np.float32),
        np.log(believed[kept]).astype(np.float32),
        n_labels.astype(np.int32),
        (block.cell.astype(wide) * n_classes)[row] + np.repeat(true, n_labels),
        block.weight.astype(np.float32)[row],
    )
