"""Workers who are not independent: copies, one person's accounts, or runs of one language model.

Two independent workers agree only through the true class, so how well they agree follows from how well each agrees
with everybody else, and how well those others agree among themselves. This is Spearman's tetrad condition. Workers who
agree because both are right meet it, and copies do not.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.sparse import csr_array, triu

from smallcrowd.data import Array, Bools, Floats, Ids, Ints, Labels, look_up, mix, owners
from smallcrowd.models.engine.problem import Partitions, Problem

LEVELS = (0.9, 0.75, 0.6)
"""Workers are tested together where their kappa is surely above one of these, the closest first."""
MOST_EXPLAINED = 0.9
"""They are copies if the true class surely explains less than this part of their agreement, and if a label that
repeats another is more often a copy than not. Good workers beside a crowd that errs alike can look the same."""
FEWEST_TASKS = 20
SAMPLE, MOST_PAIRS = 200_000, 1_000_000
"""The labels that are looked at, and the pairs of them that are compared."""


class Copies(NamedTuple):
    """Each has a last place for workers who are new."""

    team: Ints
    """(worker + 1,) The same number for workers who copy each other, and -1 for the others."""
    chance: Floats
    """(worker + 1,) The chance that a label which repeats a teammate's is a copy."""

    def with_more(self, n_workers: int) -> "Copies":
        """For a list of workers that has grown to this length."""
        more = n_workers + 1 - len(self.team)
        return Copies(np.pad(self.team, (0, more), "edge"), np.pad(self.chance, (0, more)))

    def weights(self, start: Ints, worker: Ints, label: Ints, in_order: bool = False) -> Floats:
        """What each label is worth. Teammates who agree share the loss, or `in_order` it falls on the later ones."""
        weight, worker = np.ones(len(worker)), np.maximum(worker, -1)
        rows = np.flatnonzero(self.team[worker] >= 0)
        keys = np.column_stack([owners(start)[rows], self.team[worker[rows]], label[rows]])
        _, first, same, size = np.unique(keys, axis=0, return_index=True, return_inverse=True, return_counts=True)
        repeated = first[same] != np.arange(len(rows)) if in_order else 1 - 1 / size[same]
        weight[rows] -= self.chance[worker[rows]] * repeated.ravel()
        return weight


def label_weights(problem: Problem, copies: Copies | None) -> Floats | None:
    """What each label of the problem's layout counts for. None if each counts once."""
    layout = problem.layout
    if copies is None:
        return layout.weight
    weight = copies.weights(layout.task_start, look_up(layout.cell_worker, layout.cell), layout.label)
    return weight if layout.weight is None else weight * layout.weight


def _sample_of(partitions: Partitions) -> Labels:
    """Some whole tasks, numbered in an order that is drawn from their names."""
    whole, share = partitions.whole.labels, max(SAMPLE / partitions.per_task.sum(), 200 / len(partitions.per_task))
    lot, worker, label = map(np.concatenate, zip(*partitions.map(_sample, share), strict=True))
    lots, task = np.unique(lot, return_inverse=True)
    return Labels(task, worker, label, Ids(np.arange(len(lots))), whole.workers, whole.classes)


def _sample(problem: Problem, share: float) -> tuple[Array, Ints, Ints]:
    labels = problem.labels
    lot = mix(labels.tasks.hashes, 0)
    rows = np.flatnonzero((lot <= share * 2.0**64)[labels.task])
    return lot[labels.task[rows]], labels.worker[rows], labels.label[rows]


def find_copies(partitions: Partitions) -> Copies | None:
    if partitions.whole.labels.weight is not None:  # Counts of votes have no workers.
        return None
    sample = _sample_of(partitions)
    n_pairs = np.cumsum(np.square(sample.per_task, dtype=float) / 2)
    n_tasks = max(int(np.searchsorted(n_pairs, MOST_PAIRS)), 2 * FEWEST_TASKS)
    rows = np.flatnonzero((sample.task < n_tasks) & (sample.per_worker >= FEWEST_TASKS)[sample.worker])
    one, other, kappa = _close_pairs(sample.take(rows))
    if not len(kappa):
        return None
    sample = sample.take(np.lexsort((sample.workers.hashes[sample.worker], sample.task)))
    n_workers, tested = len(sample.workers), set[bytes]()
    team, chance = np.full(n_workers + 1, -1, dtype=np.int32), np.zeros(n_workers + 1)
    for level in LEVELS:
        close = kappa >= level
        links = csr_array((kappa[close], (one[close], other[close])), shape=(n_workers, n_workers))
        circle = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
        labels = sample.take(_one_each(sample, np.where(team[:-1] >= 0, team[:-1], np.arange(n_workers))))
        apart = _one_each(labels, circle)
        for number in np.unique(circle[one[close]]):
            members = np.flatnonzero(circle == number)
            if members.tobytes() in tested:
                continue
            tested.add(members.tobytes())
            inside = circle[labels.worker] == number
            # The others may copy each other too, so each circle of them speaks once, if enough of them are left.
            found = _copying(labels, inside, ~inside & apart)
            if found := _copying(labels, inside, ~inside) if found is None else found:
                team[members], chance[members] = members[0], np.maximum(chance[members], found)
    return Copies(team, chance) if chance.any() else None


def _close_pairs(labels: Labels) -> tuple[Ints, Ints, Floats]:
    """The pairs of workers whose kappa is surely above the lowest level, and a lower bound on it."""
    n_workers, n_classes = len(labels.workers), len(labels.classes)
    answer = np.unique(labels.task.astype(np.int64) * n_classes + labels.label, return_inverse=True)[1]
    tasks, answers, classes = (
        csr_array((np.ones(len(labels)), (labels.worker, column)), shape=(n_workers, column.max(initial=0) + 1))
        for column in (labels.task, answer, labels.label)
    )
    shared: Any = triu(tasks @ tasks.T, k=1).tocoo()
    one, other, n_shared = (each[shared.data >= FEWEST_TASKS] for each in (shared.row, shared.col, shared.data))
    if not len(one):
        return one, other, np.zeros(0)
    differ = n_shared - np.asarray((answers @ answers.T)[one, other])
    chance = classes[one].multiply(classes[other]).sum(axis=1) / labels.per_worker[one] / labels.per_worker[other]
    kappa = 1 - (differ + 2 * np.sqrt(differ) + 3) / np.maximum(n_shared * (1 - chance), 1e-9)
    return one[kappa >= LEVELS[-1]], other[kappa >= LEVELS[-1]], kappa[kappa >= LEVELS[-1]]


def _one_each(labels: Labels, circle: Ints) -> Bools:
    """Marks the first label that each circle of workers gave to each task."""
    first = np.zeros(len(labels), dtype=bool)
    first[np.unique(labels.task.astype(np.int64) * len(circle) + circle[labels.worker], return_index=True)[1]] = True
    return first


def _copying(labels: Labels, inside: Bools, outside: Bools) -> float | None:
    """The chance that a label `inside` is a copy; 0 if the true class explains it; None if too few tasks can tell."""
    sizes = [np.bincount(labels.task[side], minlength=len(labels.tasks)) for side in (inside, outside)]
    usable = (sizes[0] > 1) & (sizes[1] > 1)
    if (n_tasks := int(usable.sum())) < FEWEST_TASKS:
        return None
    place, sides = np.cumsum(usable) - 1, list[Any]()
    for side, size in zip((inside, outside), sizes, strict=True):
        rows = side & usable[labels.task]
        cells = place[labels.task[rows]], labels.label[rows]
        shares = csr_array((1 / size[labels.task[rows]], cells), shape=(n_tasks, len(labels.classes)))
        sides.append((shares, shares.mean(axis=0), size[usable]))

    def agreement(one: int, other: int) -> Floats:
        """(task,) Terms whose mean is the agreement of two labels, less that by chance."""
        (ours, our_mean, size), (theirs, their_mean, _) = sides[one], sides[other]
        same = ours.multiply(theirs).sum(axis=1)
        same = same if one != other else (same * size - 1) / (size - 1)
        return np.asarray(same - ours @ their_mean - theirs @ our_mean + our_mean @ their_mean)

    terms = np.array([agreement(0, 0), agreement(1, 1), agreement(0, 1)])
    within, without, between = terms.mean(axis=1)
    slope = np.array([MOST_EXPLAINED * without, MOST_EXPLAINED * within, -2 * between])
    if MOST_EXPLAINED * within * without - between**2 <= 3 * np.std(slope @ terms) / np.sqrt(n_tasks) + 1e-9:
        return 0.0
    explained, most = between**2 / without, 1 - sides[0][1] @ sides[0][1]
    chance = min(float((within - explained) / (most - explained)), 1.0)
    return chance if chance > 0.5 else 0.0
