"""The classes that labels can name."""

from collections.abc import Sequence
from typing import Any

from smallcrowd.data.errors import InputError, some
from smallcrowd.data.ids import Ids, fold


def class_list(classes: Sequence[Any]) -> Ids:
    if isinstance(classes, str):
        raise InputError(f"classes must be a list, such as {classes.split(',')!r}.")
    ids = Ids(list(classes))
    if len({fold(text) for text in ids.text}) < len(ids):
        raise InputError(f"The class list names a class twice: {some(ids.text, 30)}.")
    return ids
