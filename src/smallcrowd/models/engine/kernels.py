"""The compiled loops that all models share. They see arrays only, and trust the codes in them.

A cell is one distinct pair of worker and given label. A state is a task's class, or its kind and class where a model
has several kinds of task, numbered `kind * n_classes + class`.
"""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.codes import tally
from smallcrowd.data.compiled import kernel, step
from smallcrowd.models.engine.lanes import WIDTH, larger, load, prefetch, repeated, store, total, zero_below

FLOOR = 1e-15
"""The least probability of any label. A block of such factors still fits a double, so no product reaches zero."""
BLOCK = 16
TINY = 1e-30
"""Single precision turns slow below about 1e-38, so smaller probabilities are stored as zero."""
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
def find_pairs(known_worker: Ints, known_label: Ints, worker: Ints, label: Ints) -> Ints:
    """By bisection, the place of each pair among the known, sorted ones, or -1."""
    found = np.empty(len(worker), np.int64)
    for row in range(len(worker)):
        wanted, low, high = (worker[row], label[row]), 0, len(known_worker)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if (known_worker[middle], known_label[middle]) < wanted else (low, middle)
        found[row] = low if low < len(known_worker) and (known_worker[low], known_label[low]) == wanted else -1
    return found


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
def expect(
    first: int,
    last: int,
    start: Ints,
    cell: Ints,
    emission: Floats,
    prior: Floats,
    gold_row: Ints,
    gold: Floats,
    belief: Floats,
) -> Floats:
    """Dawid and Skene's equation 2.5: overwrites `belief` (task, state) with the posterior.

    `emission` is (cell, state). `prior` is (task, state), or has one row for all tasks. A task with a `gold_row` keeps
    the class probabilities in that row of `gold`. Returns the sum of the posteriors of tasks with labels.
    """
    n_states, n_classes = belief.shape[1], gold.shape[1]
    sums = np.zeros((1, n_states))
    weight, logs = np.empty((1, n_states)), np.empty(n_states)
    for task in range(first, last):
        begin, end = start[task], start[task + 1]
        own_prior = task if len(prior) > 1 else 0
        for place in range(begin + AHEAD, min(end + AHEAD, len(cell))):
            prefetch(emission, cell[place])
        mass = repeated(0.0)
        for block in range(begin, max(end, begin + 1), BLOCK):
            for k in range(0, n_states, WIDTH):
                part = larger(load(prior, own_prior, k), FLOOR) if block == begin else repeated(1.0)
                for place in range(block, min(block + BLOCK, end)):
                    part = part * larger(load(emission, cell[place], k), FLOOR)
                store(weight, 0, k, part)
                mass = mass + load(weight, 0, k)
            if end - begin > BLOCK:
                for k in range(n_states):
                    logs[k] = np.log(weight[0, k]) + (logs[k] if block > begin else 0.0)
        scale = 1.0 / total(mass)
        if end - begin > BLOCK:
            top, summed = -np.inf, 0.0
            for k in range(n_states):
                top = max(top, logs[k])
            for k in range(n_states):
                weight[0, k] = np.exp(max(logs[k] - top, -600.0))
                summed += weight[0, k]
            scale = 1.0 / summed
        if gold_row[task] >= 0:
            for k in range(n_classes):
                summed = 0.0
                for state in range(k, n_states, n_classes):
                    summed += weight[0, state]
                for state in range(k, n_states, n_classes):
                    weight[0, state] = weight[0, state] / summed * gold[gold_row[task], k]
            scale = 1.0
        for k in range(0, n_states, WIDTH):
            value = zero_below(load(weight, 0, k) * scale, TINY)
            if end > begin:
                store(sums, 0, k, load(sums, 0, k) + value)
            store(belief, task, k, value)
    return sums
