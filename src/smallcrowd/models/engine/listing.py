"""Which classes are weighed for a task. Among few classes that is all of them, and among many a short list."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Classes, Floats, Ints, kernel, step
from smallcrowd.data.compiled import int64

FEW_CLASSES, LISTED, FROM_PRIOR = 30, 10, 4
"""The most classes that are all weighed; the length of a short list; and the places on it that a prior can fill."""


class Listing(NamedTuple):
    """What puts a class on a task's list. A list is padded with -1, and its last slot stands for all other classes."""

    always: Ints
    """(slot,) The list of a task without labels."""
    standing: Floats
    """(class,) Far below 1. It is higher for commoner classes, and breaks ties."""
    start: Ints
    """(label + 1,) Where the classes that each label nominates begin."""
    nominee: Ints
    worth: Floats
    """A class's own name is worth 1 to it."""

    @classmethod
    def of(cls, classes: Classes, prevalence: Floats, width: int, filled: bool = True) -> "Listing":
        """A label nominates the classes that it holds. If `filled`, the commonest classes take any free places."""
        used = np.flatnonzero(prevalence)
        order = used[np.lexsort((classes.hashes[used], -prevalence[used].astype(np.float32)))]
        standing, always = np.zeros(len(classes)), np.full(width + 1, -1, dtype=np.int32)
        standing[order] = np.linspace(1e-7, 1e-8, len(order))
        always[: min(len(order), width) * filled] = order[: width * filled]
        start, member = classes.members
        return cls(always, standing, start, member, np.repeat(1 / np.diff(start), np.diff(start)))


def list_length(classes: Classes, prevalence: Floats) -> int:
    """Room for the members of any one group beside the usual list. Classes that nothing names change no result."""
    length, n_used = LISTED + int(np.diff(classes.members[0]).max()) - 1, int(np.count_nonzero(prevalence))
    return min(n_used + LISTED, len(classes)) if n_used <= max(FEW_CLASSES, length) else length


Room = tuple[Floats, Ints]
"""Each class's points for a place, and the classes that have any, followed by their number."""


@step
def nominate(room: Room, k: int, worth: float) -> None:
    points, nominees = room
    if k < 0:
        return
    if points[k] == 0.0:
        points[k], nominees[nominees[-1]] = 1.0, k
        nominees[-1] += 1
    points[k] += worth


@step
def nominate_afresh(room: Room, listing: Listing, urged: Ints) -> None:
    """For the next task. The `urged` classes are sure of a place."""
    points, nominees = room
    for place in range(nominees[-1]):
        points[nominees[place]] = 0.0
    nominees[-1] = 0
    for k in listing.always:
        nominate(room, int64(k), 0.0)
    for k in urged:
        nominate(room, int64(k), 1e15)


@step
def nominate_by(room: Room, listing: Listing, label: int, weight: float) -> None:
    for place in range(listing.start[label], listing.start[label + 1]):
        nominate(room, int64(listing.nominee[place]), weight * listing.worth[place])


@step
def shortlist(room: Room, standing: Floats, slots: Ints) -> bool:
    """Lists the nominees with most points, in the order of nomination. Returns whether the list changed."""
    points, nominees = room
    width, n_nominees, n_listed, changed = len(slots) - 1, nominees[-1], 0, False
    for place in range(n_nominees):
        k, better = nominees[place], 0
        for other in range(n_nominees if n_nominees > width else 0):
            better += points[nominees[other]] - points[k] > standing[k] - standing[nominees[other]]
        if better < width and n_listed < width:
            changed, slots[n_listed] = changed or slots[n_listed] != k, k
            n_listed += 1
    for slot in range(n_listed, width + 1):
        slots[slot] = -1
    return changed


@kernel
def list_tasks(
    first: int, last: int, start: Ints, label: Ints, weight: Floats, urged: Ints, listing: Listing, listed: Ints
) -> None:
    """Fills `listed` (task, slot) from all of each task's labels. An empty `weight` stands for ones."""
    room = np.zeros(len(listing.standing)), np.zeros(len(listing.standing) + 1, np.int64)
    for task in range(first, last):
        nominate_afresh(room, listing, urged[task])
        for place in range(start[task], start[task + 1]):
            nominate_by(room, listing, int64(label[place]), weight[place] if len(weight) else 1.0)
        shortlist(room, listing.standing, listed[task])
