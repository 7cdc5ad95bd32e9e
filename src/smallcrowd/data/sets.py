"""A set of classes is one name, such as `GIRAFFE;ZEBRA`, so that an answer, a verdict or a result is one code."""

import re
from collections.abc import Iterable

from smallcrowd.data.ids import as_text, fold

NOTHING_HERE = "nothing here"
"""The class of an answer that chooses nothing."""
SEVERAL = ";"
"""Stands for every set of two or more, where a task must have one class. No set has this name."""


def set_name(members: Iterable[object], nothing: str = NOTHING_HERE) -> str:
    """Each class once, in order. A set that has a class is not empty, and a `;` within a class gets a backslash."""
    named = {fold(text): text.replace(";", r"\;") for text in reversed([*map(as_text, members)])}
    return ";".join(named[key] for key in sorted(named.keys() - {fold(nothing)})) or nothing


def members_of_set(name: str) -> list[str]:
    """The classes in `a;b`. The name of the empty set is a member of itself."""
    return [part.strip().replace(r"\;", ";") for part in re.split(r"(?<!\\);", name) if part.strip()]
