"""The compiled step that fits each worker's skill and habits to their sparse counts."""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import kernel


@kernel
def tilt(
    first: int,
    last: int,
    cells: tuple[Ints, Ints],
    entries: tuple[Ints, Ints, Floats, Floats],
    pairs: tuple[Ints, Ints],
    odds: Floats,
    guessing: Floats,
    guess: Floats,
    level: Floats,
    skill_pooling: float,
    habit_pooling: float,
    sweeps: int,
    habit: Floats,
    of_worker: Floats,
    of_pair: Floats,
) -> tuple[float, float]:
    """Improves skills by Newton steps and habits by scaling steps, and fills in `of_worker` and `of_pair`.

    A class is named rightly at its `odds`. A mistake is an entry's own share (the last of `entries`), plus the true
    class's `guessing` times the label's `guess`. `level` is each worker's prior skill. Returns two sums whose ratio is
    the correlation of a worker's labels for one class, beyond what the tilt explains.
    """
    cell_start, cell_label = cells
    entry_start, entry_true, entry_count, entry_share = entries
    pair_start, pair_true = pairs
    pair_of, hits, scaled = np.full(len(odds), -1), np.zeros(len(odds)), np.zeros(len(odds))
    excess, room = 0.0, 0.0
    for who in range(first, last):
        own_cells, own_pairs = range(cell_start[who], cell_start[who + 1]), range(pair_start[who], pair_start[who + 1])
        for pair in own_pairs:
            pair_of[pair_true[pair]], of_pair[pair, 3] = pair, 0.0
        for cell in own_cells:
            for entry in range(entry_start[cell], entry_start[cell + 1]):
                if entry_true[entry] == cell_label[cell]:
                    hits[cell_label[cell]] = entry_count[entry]
                else:
                    of_pair[pair_of[entry_true[entry]], 3] += min(entry_count[entry], 1.0)
        for sweep in range(sweeps + 1):
            liked = 0.0
            for cell in own_cells:
                liked += guess[cell_label[cell]] * (habit[cell] - 1.0)
            for pair in own_pairs:
                of_pair[pair, 1], of_pair[pair, 2] = 1.0, 1.0 + guessing[pair_true[pair]] * liked
            for cell in own_cells:
                label, more = cell_label[cell], habit[cell] - 1.0
                if pair_of[label] >= 0:
                    of_pair[pair_of[label], 1] = habit[cell]
                    of_pair[pair_of[label], 2] -= guessing[label] * guess[label] * more
                for entry in range(entry_start[cell], entry_start[cell + 1]):
                    of_pair[pair_of[entry_true[entry]], 2] += entry_share[entry] * more
            edge, right, expected, seen, curve = np.exp(of_worker[who, 0]), 0.0, 0.0, 1e-9, skill_pooling
            for pair in own_pairs:
                k, size = pair_true[pair], of_pair[pair, 0]
                of_pair[pair, 2] = max(of_pair[pair, 2], 1e-3)
                hit = odds[k] * edge * of_pair[pair, 1]
                chance = hit / (hit + of_pair[pair, 2])
                right, expected, seen = right + hits[k], expected + size * chance, seen + size
                spread, trust = size * chance * (1.0 - chance), 1.0 / (size + 10.0)
                curve += spread
                if sweep == sweeps:
                    excess += ((hits[k] - size * chance) ** 2 - spread) * trust
                    room += spread * max(size - 1.0, 0.0) * trust
            of_worker[who, 1], of_worker[who, 2] = 1.0 / curve, expected / seen
            if sweep == sweeps:
                break
            slope = right - expected - skill_pooling * (of_worker[who, 0] - level[who])
            of_worker[who, 0] += min(max(slope / curve, -1.0), 1.0)
            edge, guessed = np.exp(of_worker[who, 0]), 0.0
            for pair in own_pairs:
                k = pair_true[pair]
                scaled[k] = of_pair[pair, 0] / (odds[k] * edge * of_pair[pair, 1] + of_pair[pair, 2])
                guessed += scaled[k] * guessing[k]
            for cell in own_cells:
                label, times = cell_label[cell], 0.0
                rate = scaled[label] * odds[label] * edge + guess[label] * (guessed - scaled[label] * guessing[label])
                for entry in range(entry_start[cell], entry_start[cell + 1]):
                    rate, times = rate + scaled[entry_true[entry]] * entry_share[entry], times + entry_count[entry]
                habit[cell] = (times + habit_pooling) / (rate + habit_pooling)
        for pair in own_pairs:
            pair_of[pair_true[pair]], hits[pair_true[pair]], scaled[pair_true[pair]] = -1, 0.0, 0.0
    return excess, room
