"""Worker names that do not stand for exactly one person."""

from collections.abc import Iterator

import numpy as np

from smallcrowd.data import Bools, Ids, count, some
from smallcrowd.data.arrays import blocks
from smallcrowd.data.ids import PACKED
from smallcrowd.io.columns import Column
from smallcrowd.io.names import key

ANONYMOUS = "anonymous"
_SHARED = frozenset(
    {ANONYMOUS, "anon", "guest", "unknown", "anonymoususer", "guestuser", "unknownuser", "notloggedin", "notsignedin"}
)
_SIGNS = ("anon", "guest", "unknown", "logged", "signed")


def part_anonymous(task: Column, worker: Column, notes: list[str]) -> Column:
    """A name such as `guest` that labels a task twice is many people, so each of its labels gets a worker.

    The new ids hold the task, so that a rule fitted on one file does not take the people of another for the same.
    """
    shared = shared_rows(worker)
    if shared is None or task.take(shared).counts().max(initial=0) < 2:
        return worker
    labels, names = count(int(shared.sum()), "label"), some(worker.take(shared).compact().ids.text)
    notes.append(
        f"{labels} by {names} count as from a different person each, since some are on the same task. "
        "If they are one person's, give that person another name."
    )
    return one_each(task, worker, shared)


def shared_rows(worker: Column) -> Bools | None:
    """The rows whose worker has a name such as `guest`, or `None` where that is quickly ruled out."""
    if not worker.ids.may_be_text:
        return None
    everyone = (" ".join(texts).lower() for texts in worker.ids.batches())
    if not any(sign in names for names in everyone for sign in _SIGNS):
        return None
    return worker.where(lambda text: key(text) in _SHARED)


def one_each(task: Column, worker: Column, shared: Bools) -> Column:
    """With a new worker for each of the `shared` rows."""
    tasks = task.codes[shared]
    order = np.argsort(tasks, kind="stable")
    turn = np.empty(len(tasks), dtype=np.intp)
    turn[order] = np.arange(1, len(tasks) + 1) - np.searchsorted(tasks[order], tasks[order])
    names = np.empty(len(tasks), dtype=PACKED if task.ids.packed else object)
    for block in blocks(len(tasks)):
        pairs = zip(task.ids.take(tasks[block]).each(), turn[block].tolist(), strict=True)
        names[block] = [f"{ANONYMOUS}-{text}-{number}" for text, number in pairs]
    codes = np.full(len(worker), -1, dtype=np.int32)
    codes[shared] = np.arange(len(names))
    return Column(codes, Ids(names)).otherwise(worker)


def note_alike(workers: Ids, notes: list[str]) -> None:
    """Platforms' ids can differ by case alone, so these are told of and not merged."""
    if not workers.may_be_text:
        return
    hashes = np.fromiter(map(hash, _plain(workers)), dtype=np.int64)
    ordered = np.sort(hashes)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(twice) or len(hashes) != len(workers):
        return
    suspects = workers.take(np.isin(hashes, twice))
    groups: dict[str, list[str]] = {}
    for name, text in zip(_plain(suspects), suspects.each(), strict=True):
        groups.setdefault(name, []).append(text)
    alike = [some(sorted(texts), 3) for texts in groups.values() if len(texts) > 1]
    more = f"; and {len(alike) - 3:,} more" if len(alike) > 3 else ""
    notes.append(
        f"Workers whose names differ only in case or spacing are kept apart: {'; '.join(sorted(alike)[:3])}{more}. "
        "If they are one person, spell the name one way."
    )


def _plain(workers: Ids) -> Iterator[str]:
    for texts in workers.batches():
        yield from "\0".join(texts).casefold().replace(" ", "").split("\0")
