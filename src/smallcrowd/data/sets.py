"""A set of classes is one name, such as `GIRAFFE;ZEBRA`, so that an answer, a verdict or a result is one code."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from smallcrowd.data.arrays import Ints
from smallcrowd.data.ids import Ids, as_text, fold

NOTHING_HERE = "nothing here"
"""The class of an answer that chooses nothing."""
BLANKS = ("blank", "empty", "nothing", NOTHING_HERE, "nothinghere", "no animal", "no animals", "none", "nocall")
SEVERAL = ";"
"""Stands for every set of two or more, where a task must have one class. No set has this name."""


class FollowUp(NamedTuple):
    """A question that is asked about each class that a worker names."""

    name: str
    reply: Ints
    """(mention,) A code into `replies`, or -1."""
    replies: list[tuple[str, ...]]
    """The options that were ticked."""


class Mentions(NamedTuple):
    """Each time that an answer names a class, with what it says of it. It has ids of its own, as gold has."""

    task: Ints
    label: Ints
    tasks: Ids
    classes: Ids
    follow_ups: tuple[FollowUp, ...]


def set_name(members: Iterable[object], nothing: str = NOTHING_HERE) -> str:
    """Each class once, in order. A set that has a class is not empty, and a `;` within a class gets a backslash."""
    named = {fold(text): text.replace(";", r"\;") for text in reversed([*map(as_text, members)])}
    return ";".join(named[key] for key in sorted(named.keys() - {fold(nothing)})) or nothing


def members_of_set(name: str) -> list[str]:
    """The classes in `a;b`. The name of the empty set is a member of itself."""
    return [part.strip().replace(r"\;", ";") for part in re.split(r"(?<!\\);", name) if part.strip()]
