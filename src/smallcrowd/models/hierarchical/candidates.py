"""The classes that labels, gold or a prior name for each task. EM weighs no others."""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.codes import owners, sums
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.models.consensus import Consensus, lots, with_remainder
from smallcrowd.models.engine.memory import LABEL_BYTES, TASK_BYTES, require_room
from smallcrowd.models.engine.prior import FeatureCounts
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.hierarchical.copies import Copies

LISTED, FROM_PRIOR = 10, 4
"""The most candidates of a task, and the most of them that a stated prior may place."""
PAIR_BYTES, ENTRY_BYTES, WORKER_BYTES, BLOCK_BYTES = 16, 120, 200, 400
"""What a fit was measured to need for a pair of label and candidate, an entry, a worker, and a label of a block."""
_BLOCK = 1 << 16
"""Labels handled at a time."""


class Block(NamedTuple):
    """Some tasks, with their labels sorted by task and then by label."""

    tasks: slice
    start: Ints
    worker: Ints
    cell: Ints
    label: Ints
    weight: Floats


def task_blocks(problem: Problem) -> list[tuple[int, int]]:
    return chunks(problem.layout.task_start + np.arange(problem.layout.n_tasks + 1), _BLOCK)


def block_of(first: int, last: int, problem: Problem, copies: Copies | None = None, code: Ints | None = None) -> Block:
    """Labels that repeat a copy's weigh less. `code` turns the problem's workers into those of a fit."""
    layout = problem.layout
    start = layout.task_start[first : last + 1]
    rows = slice(start[0], start[-1])
    cell, label, start = layout.cell[rows], layout.label[rows], start - start[0]
    worker = layout.cell_worker[cell] if code is None else code[layout.cell_worker[cell]]
    weight = np.ones(len(label)) if layout.weight is None else layout.weight[rows]
    if copies is not None:
        weight = weight * copies.weights(start, worker, label)
    return Block(slice(first, last), start, worker, cell, label, weight)


def candidates(problem: Problem, block: Block, always: Ints | None = None) -> tuple[Ints, Floats]:
    """Each task's candidates (task, slot), padded with -1, and their votes. A task with gold has its gold instead."""
    n_tasks, n_classes = len(block.start) - 1, len(problem.labels.classes)
    named = owners(block.start).astype(np.int64) * n_classes + block.label
    runs = np.flatnonzero(np.diff(named, prepend=-1))
    named, votes = named[runs], np.add.reduceat(block.weight, runs) if len(runs) else np.zeros(0)
    points, (urged, _) = votes, problem.priors.top(block.tasks, FROM_PRIOR)
    if always is not None:
        urged = np.hstack([urged, np.tile(always, (n_tasks, 1))])
    if urged.size:
        more = (np.arange(n_tasks)[:, None] * n_classes + urged)[urged >= 0]
        named, place = np.unique(np.append(named, more), return_inverse=True)
        votes = sums(place[: len(votes)], votes, len(named))
        points = np.where(np.isin(named, more), np.inf, votes)
    task, label = np.divmod(named, n_classes)
    slot = np.arange(len(task)) - np.searchsorted(task, np.arange(n_tasks))[task]
    if slot.max(initial=0) >= LISTED:  # The class that would win a tie must stay.
        lot = lots(problem.labels.tasks.hashes[block.tasks][task], problem.labels.classes, label)
        order = np.lexsort((~lot, -points, task))[slot < LISTED]
        task, label, votes, slot = task[order], label[order], votes[order], slot[slot < LISTED]
    width = max(slot.max(initial=0) + 1, problem.gold.top(block.tasks, LISTED)[0].shape[1])
    listed, tally = np.full((n_tasks, width), -1, dtype=np.int32), np.zeros((n_tasks, width))
    listed[task, slot], tally[task, slot] = label, votes
    impose_gold(problem, block.tasks, listed, tally)
    return listed, tally


def impose_gold(problem: Problem, tasks: slice, listed: Ints, shares: Floats) -> None:
    """Overwrites the lists and shares of the tasks that have gold."""
    known, (gold, gold_shares) = problem.gold.row[tasks] >= 0, problem.gold.top(tasks, listed.shape[1])
    listed[known], shares[known] = -1, 0
    listed[known, : gold.shape[1]], shares[known, : gold.shape[1]] = gold[known], gold_shares[known]


def leaders(votes: Floats, gold: Bools) -> Floats:
    """(task, slot) The classes with most votes share a task equally. With `gold`, the votes are kept as they are."""
    top = np.where(gold[:, None], votes, (votes > 0) & (votes >= votes.max(axis=1, keepdims=True) * (1 - 1e-9)))
    return np.asarray(top / np.maximum(top.sum(axis=1, keepdims=True), 1e-300))


def votes_of(problem: Problem, prevalence: Floats) -> Consensus:
    """The vote, over short lists."""
    labels = problem.labels
    lists = np.full((len(labels.tasks), LISTED), -1, dtype=np.int32)
    shares = np.zeros((len(labels.tasks), LISTED + 1), dtype=np.float32)
    for span in task_blocks(problem):
        block = block_of(*span, problem)
        listed, votes = candidates(problem, block)
        total = np.where(problem.gold.row[block.tasks] >= 0, 1, np.maximum(labels.per_task[block.tasks], 1))
        own, width = with_remainder(votes / total[:, None]), listed.shape[1]
        lists[block.tasks, :width], shares[block.tasks, np.r_[:width, -1]] = listed, own
    return Consensus.of(labels, shares, lists, prevalence)


class Tally(NamedTuple):
    """What the votes say of all tasks together."""

    tasks: Floats
    """(class,) The number of tasks that it leads."""
    labels: Floats
    """(class,) The number of labels that name it."""
    hidden: Floats
    """(class,) Its gold tasks on which no label names it, less those on which one does."""
    n_pairs: int
    """The pairs of a label and a candidate of its task."""
    features: FeatureCounts

    @classmethod
    def of(cls, problem: Problem, copies: Copies | None) -> "Tally":
        """Refuses a problem whose fit would need more memory than there is."""
        labels, tally = problem.labels, cls.added(iter(spread(_tally, task_blocks(problem), problem, copies)))
        n_entries = min(tally.n_pairs, len(problem.layout.cell_worker) * len(labels.classes))
        needed = LABEL_BYTES * len(labels) + (TASK_BYTES + 8 * min(len(labels.classes), LISTED)) * len(labels.tasks)
        needed += BLOCK_BYTES * min(len(labels), _BLOCK) + PAIR_BYTES * tally.n_pairs + ENTRY_BYTES * n_entries
        require_room(needed + WORKER_BYTES * len(labels.workers), problem)
        return tally

    @classmethod
    def added(cls, parts: Iterator["Tally"]) -> "Tally":
        return reduce(cls.plus, parts)

    def plus(self, other: "Tally") -> "Tally":
        features = {name: (ids, own + other.features[name][1]) for name, (ids, own) in self.features.items()}
        tasks, labels, hidden, n_pairs = map(add, self[:-1], other[:-1])
        return Tally(tasks, labels, hidden, n_pairs, features)


def _tally(first: int, last: int, problem: Problem, copies: Copies | None) -> Tally:
    block, n_classes = block_of(first, last, problem, copies), len(problem.labels.classes)
    (listed, votes), gold = candidates(problem, block), problem.gold.row[block.tasks] >= 0
    shares = leaders(votes, gold) * task_weight(problem, block)[:, None]
    task, slot = np.nonzero(shares)
    true, shares, features = listed[task, slot], shares[task, slot], {}
    for feature, codes in zip(problem.features, problem.feature_codes, strict=True):
        value = codes[block.tasks][task] + 1
        counts = csr_array((shares, (value, true)), shape=(len(feature.values) + 1, n_classes))
        features[feature.name] = feature.values, counts[1:]
    owner = owners(block.start)
    named = sums(owner, block.label == listed[owner, 0], len(gold))[gold] > 0
    return Tally(
        sums(true, shares, n_classes),
        sums(block.label, block.weight, n_classes),
        sums(listed[gold, 0], 1 - 2 * named, n_classes),
        int(np.diff(block.start) @ np.count_nonzero(listed >= 0, axis=1)),
        features,
    )


def task_weight(problem: Problem, block: Block) -> Floats:
    labelled = np.diff(block.start) > 0
    return labelled * (1.0 if problem.weight is None else problem.weight[block.tasks])
