"""Matching a machine's paths of files to the labels' tasks."""

import re
from collections import Counter

import numpy as np

from smallcrowd.data.arrays import Ints
from smallcrowd.data.errors import count, some, warn
from smallcrowd.data.ids import Ids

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
