"""Matching the ids of another table, which may be paths of files, to the labels' tasks."""

import re
from collections import Counter

import numpy as np

from smallcrowd.data import Array, Ids, InputError, Ints, count, some, warn

_LEADING_ZEROS = re.compile(r"0(?<!\d0)0*(?=\d)")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}(?=$| \| )", re.IGNORECASE)
"""Also of a file that is only the first part of an id, as in `dawn.wav | 12`."""


def match_files(given: Ids, tasks: Ids, name: str = "") -> Ints:
    """The task that each of `given` is, or -1.

    Where the ids differ, one path may end in the other, and a task may lack the extension. Cameras reuse their file
    names, so such a match counts only if it is the one match of both. With a `name`, the others are warned of.
    """
    codes = tasks.find(given)
    paths = {place: _path(given.text[place]) for place in np.flatnonzero(codes < 0).tolist()}
    paths = {place: path for place, path in paths.items() if _EXTENSION.search(path)}
    if not paths:
        return codes
    whole, ending = dict[str, list[int]](), dict[str, list[int]]()
    for task in np.setdiff1d(np.arange(len(tasks)), codes).tolist():
        first, *others = _endings(_path(tasks.text[task]))
        whole.setdefault(first, []).append(task)
        for end in others:
            ending.setdefault(end, []).append(task)
    found = {}
    for place, path in paths.items():
        ends = [*_endings(path), *_endings(_EXTENSION.sub("", path))]
        found[place] = next((whole[end] for end in ends if end in whole), ending.get(path, []))
    claims = Counter(task for own in found.values() for task in own[:2])
    unclear = []
    for place, own in found.items():
        if len(own) == 1 and claims[own[0]] == 1:
            codes[place] = own[0]
        elif own:
            unclear.append(given.text[place])
    if unclear and name:
        warn(
            f"{name}: {count(len(unclear), 'file')} cannot be matched to a task, since the same name is in several "
            f"folders: {some(unclear, 3)}. Give the tasks their folders too."
        )
    return codes


def _path(text: str) -> str:
    return text.replace("\\", "/").casefold()


def _endings(path: str) -> list[str]:
    """The longest first."""
    parts = path.split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]


def no_match(name: str, given: Ids, tasks: Ids, advice: str) -> InputError:
    return InputError(
        f"{name} matches no task. Its ids look like {some(given.head(3))}, and the labels' like "
        f"{some(tasks.head(3))}. {advice}. {near_misses(given, tasks, 'task')}".strip()
    )


def near_misses(given: Ids, ids: Ids, whose: str) -> str:
    """A sentence on the `given` ids that would be among `ids` but for leading zeros, case or spacing; or nothing."""
    codes = ids.find(given)
    if (codes >= 0).all() or not len(ids):
        return ""
    lost, free = given.take(codes < 0), np.delete(np.arange(len(ids), dtype=np.int32), codes[codes >= 0])
    own, theirs = _plain_hashes(lost), _plain_hashes(ids)[free]
    if not len(near := np.flatnonzero(np.isin(own, theirs))):
        return ""
    pairs = ((lost.text_of(at), ids.text_of(free[np.argmax(theirs == own[at])])) for at in near[:3])
    examples = ", ".join(f"{some([text])} for {some([twin])}" for text, twin in pairs)
    return (
        f"{count(len(near), f'{whose} id')} would match but for leading zeros, case or spacing: {examples}. "
        "Write them as the labels do. A spreadsheet keeps zeros in a column that is formatted as text."
    )


def _plain_hashes(ids: Ids) -> Array:
    """Each batch is changed as one string, which is many times faster than id by id."""
    batches = (_LEADING_ZEROS.sub("", "".join("\0".join(texts).casefold().split())) for texts in ids.batches())
    return np.fromiter((hash(text) for batch in batches for text in batch.split("\0")), np.int64, len(ids))
