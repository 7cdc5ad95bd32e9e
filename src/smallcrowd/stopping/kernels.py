"""The compiled steps that judge a scored task. One task in a live program and a million in a replay share them."""

import numpy as np

from smallcrowd.data import Floats, Ints, kernel, step

UNSURE, TOO_FEW, SURE, AT_ONCE, RARE, NAMED, LIMIT, HOPELESS, SEVERAL, COARSE = range(10)
"""Reasons. The first two mean `ask`, the next two and the last `accepted`, and the rest `expert`."""
STOPS_AT_ONCE, TRIAGED, WATCHED, ACCEPTABLE_GROUP = 1, 2, 4, 8
"""Flags of a class or group."""
Limits = tuple[Floats, Floats, Floats, Ints, int]
"""The fields of `Conditions`. `judge` takes them one by one, which makes a call from Python quicker."""


@step
def judge(
    n_labels: int,
    label: int,
    value: float,
    named: bool,
    bar: Floats,
    floor: Floats,
    own: Floats,
    flags: Ints,
    least: int,
) -> int:
    """The reason for a decision; `Conditions` describes the arrays. `named` says that someone gave a watched class."""
    # Arrays are read before any branch, or numba counts references to them at each call, which is slow.
    flag, most, own_bar = flags[label], len(floor), own[label, min(n_labels, own.shape[1] - 1)]
    usual, lowest = bar[min(n_labels, most)], floor[min(n_labels, most - 1)]
    if named:
        return NAMED
    at_once = flag & STOPS_AT_ONCE and n_labels > 0 and value > -np.inf
    if n_labels < least and not at_once:
        return TOO_FEW
    if at_once or value > (usual if np.isnan(own_bar) else own_bar):
        return RARE if flag & TRIAGED else AT_ONCE if at_once else SURE
    if n_labels >= most:
        return LIMIT
    return HOPELESS if value < lowest else UNSURE


@kernel
def settle(
    start: Ints, given: Ints, opens: bool, label: Ints, value: Floats, limits: Limits, early: bool
) -> tuple[Ints, Ints]:
    """For each task, the place of the label at which it is decided, and the reason. `Sequences` explains `opens`."""
    bar, floor, own, flags, least = limits
    places, reasons = np.empty(len(start) - 1, np.int64), np.empty(len(start) - 1, np.int8)
    for task in range(len(start) - 1):
        named = False
        for place in range(start[task], start[task + 1]):
            n_labels = place - start[task] + (0 if opens else 1)
            named = named or (n_labels > 0 and flags[given[place]] & WATCHED > 0)
            reason = judge(n_labels, label[place], value[place], named, bar, floor, own, flags, least)
            places[task], reasons[task] = place, reason
            if early and reason >= SURE:
                break
    return places, reasons
