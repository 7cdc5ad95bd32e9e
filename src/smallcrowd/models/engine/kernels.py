"""The compiled loops that sort and count labels. They see arrays only, and trust the codes in them.

A cell is one distinct pair of worker and given label.
"""

import numpy as np

from smallcrowd.data import Bools, Floats, Ints, kernel, step
from smallcrowd.data.arrays import tally
from smallcrowd.models.engine.lanes import WIDTH, load, prefetch, repeated, store

BLOCK = 16
AHEAD = 24
"""How many labels ahead their rows are fetched."""


def group(key: Ints, n_keys: int, one: Ints, other: Ints) -> tuple[Ints, Ints, Ints]:
    """Sorts two columns by `key`, stably. Returns them, and where each key's run starts."""
    start = np.append(0, np.cumsum(tally(key, n_keys)))
    rest, first, second = (np.empty(len(key), np.int32) for _ in range(3))
    into_blocks(key, one, other, 0, start[:-1].copy(), rest, first, second)
    return first, second, start


@step
def into_blocks(
    task: Ints, worker: Ints, label: Ints, bits: int, free: Ints, new_task: Ints, new_worker: Ints, new_label: Ints
) -> None:
    """Sorts labels by their block of `1 << bits` tasks, stably, and numbers the tasks within it.

    `free` is where each block starts, and is used up.
    """
    for row in range(len(task)):
        block = task[row] >> bits
        place = free[block]
        new_task[place], new_worker[place], new_label[place] = task[row] - (block << bits), worker[row], label[row]
        free[block] += 1


def find_runs(worker: Ints, label: Ints) -> Ints:
    """Where each run of one worker and one label starts, and where the last ends."""
    starts = np.ones(len(worker) + 1, dtype=bool)
    starts[1:-1] = (worker[1:] != worker[:-1]) | (label[1:] != label[:-1])
    return np.flatnonzero(starts)


@step
def move_runs(task: Ints, start: Ints, cell: Ints, offset: int, free: Ints, moved: Ints) -> int:
    """Moves the runs of each cell that has a `free` place to `moved`, adding `offset` to their tasks.

    The others close up, and their number is returned.
    """
    kept, filled, begin = 0, 0, 0
    for run in range(len(cell)):
        end, own = start[run + 1], cell[run]
        if free[own] >= 0:
            for place in range(begin, end):
                moved[free[own] + place - begin] = task[place] + offset
            free[own] += end - begin
        else:
            for place in range(begin, end):
                task[filled + place - begin] = task[place]
            filled += end - begin
            cell[kept], start[kept + 1] = own, filled
            kept += 1
        begin = end
    return kept


@kernel
def gather(
    first: int, last: int, start: Ints, member: Ints, target: Ints, rows: Floats, sums: Floats, adding: bool
) -> None:
    """Adds up the `rows` of each group's members into its `target` row: Dawid and Skene's equation 2.3.

    That row is overwritten, unless `adding`.
    """
    width = rows.shape[1]
    running = np.empty((1, width))
    for owner in range(first, last):
        to = target[owner]
        prefetch(sums, target[min(owner + 12, last - 1)])
        if width <= 3 * WIDTH:
            # The whole sum stays in registers, and fetching overlaps with adding.
            low, middle, high = repeated(0.0), repeated(0.0), repeated(0.0)
            for place in range(start[owner], start[owner + 1]):
                prefetch(rows, member[min(place + AHEAD, len(member) - 1)])
                low = low + load(rows, member[place], 0)
                if width > WIDTH:
                    middle = middle + load(rows, member[place], WIDTH)
                    high = high + load(rows, member[place], 2 * WIDTH)
            store(sums, to, 0, low + load(sums, to, 0) if adding else low)
            if width > WIDTH:
                store(sums, to, WIDTH, middle + load(sums, to, WIDTH) if adding else middle)
                store(sums, to, 2 * WIDTH, high + load(sums, to, 2 * WIDTH) if adding else high)
            continue
        for begin in range(start[owner], start[owner + 1], BLOCK):
            end = min(begin + BLOCK, start[owner + 1])
            for place in range(begin + AHEAD, min(end + AHEAD, len(member))):
                prefetch(rows, member[place])
            for k in range(0, width, WIDTH):
                part = load(running, 0, k) if begin > start[owner] else repeated(0.0)
                for place in range(begin, end):
                    part = part + load(rows, member[place], k)
                if end < start[owner + 1]:
                    store(running, 0, k, part)
                else:
                    store(sums, to, k, part + load(sums, to, k) if adding else part)


@step
def _add_rows(target: Ints, source: Ints, weight: Floats, rows: Floats, sums: Floats) -> None:
    for place in range(len(target)):
        row, factor = source[place] if len(source) else place, weight[place] if len(weight) else 1.0
        if rows.shape[1] == 1:  # Lanes would overlap the next row's, and wait for each other.
            sums[target[place], 0] += factor * rows[row, 0]
            continue
        for k in range(0, rows.shape[1], WIDTH):
            store(sums, target[place], k, load(sums, target[place], k) + factor * load(rows, row, k))


def scatter(
    target: Ints, rows: Floats, n_targets: int, source: Ints | None = None, weight: Floats | Ints | None = None
) -> Floats:
    """(target, column) Adds `weight[i] * rows[source[i]]` to row `target[i]`. By default, each row counts once."""
    sums = np.zeros((n_targets, rows.shape[1]))
    source = np.asarray(() if source is None else source, dtype=np.int32)
    factor = np.asarray(() if weight is None else weight, dtype=np.float64)
    _add_rows(np.asarray(target, dtype=np.int32), source, factor, np.require(rows, requirements=["C", "W"]), sums)
    return sums


@step
def blend(
    first: int,
    last: int,
    worker: Ints,
    label: Ints,
    pair: Ints,
    counts: Floats,
    totals: Floats,
    worker_group: Ints,
    pseudo: Floats,
    emission: Floats,
) -> None:
    """(count + pseudo-count) / total, for each `worker` and `label`. `pair` is its row of `counts`, or -1.

    `totals` is (worker, true) and includes the pseudo-counts, which are (group * n_classes + given, true).
    """
    for row in range(first, last):
        source = worker_group[worker[row]] * emission.shape[1] + label[row]
        for k in range(0, emission.shape[1], WIDTH):
            count = load(counts, pair[row], k) if pair[row] >= 0 else repeated(0.0)
            store(emission, row, k, (count + load(pseudo, source, k)) / load(totals, worker[row], k))


@kernel
def count_votes(start: Ints, label: Ints, weight: Floats, listed: Ints, holds: Bools, votes: Floats) -> None:
    """Counts each task's labels into `votes` (task, slot). `listed` has a row for each task, or one for all.

    A label whose class is not listed counts for the last slot, and an empty `weight` stands for ones. If there are
    groups, `holds` is (label, class). A group's vote goes to its members as their own votes do, or else evenly.
    """
    width = listed.shape[1]
    shares, own_votes = np.empty(width), np.empty(width)
    for task in range(len(votes)):
        own = task if len(listed) > 1 else 0
        for place in range(start[task], start[task + 1]):
            slot = label[place]
            if slot >= width or listed[own, slot] != slot:
                slot = 0
                while slot < width - 1 and listed[own, slot] != label[place]:
                    slot += 1
            if not len(holds) or holds[label[place], label[place]]:
                votes[task, slot] += weight[place] if len(weight) else 1.0
        for slot in range(width if len(holds) else 0):
            own_votes[slot] = votes[task, slot] + 1e-6
        for place in range(start[task], start[task + 1] if len(holds) else 0):
            total = 1e-300
            for slot in range(width if not holds[label[place], label[place]] else 0):
                shares[slot] = own_votes[slot] * (listed[own, slot] >= 0 and holds[label[place], listed[own, slot]])
                total += shares[slot]
            for slot in range(width if not holds[label[place], label[place]] else 0):
                votes[task, slot] += shares[slot] / total * (weight[place] if len(weight) else 1.0)


@kernel
def add_beliefs(task: Ints, entry: Ints, weight: Floats, belief: Floats, counts: Floats) -> None:
    """Adds each label's share of `belief` (task, slot) to its `entry` (label, slot) of `counts` (entry, 1)."""
    added = np.zeros(len(counts))
    for place in range(len(task)):
        for slot in range(entry.shape[1]):
            if belief[task[place], slot]:
                added[entry[place, slot]] += belief[task[place], slot] * (weight[place] if len(weight) else 1.0)
    for row in range(len(added)):
        counts[row, 0] = added[row]
