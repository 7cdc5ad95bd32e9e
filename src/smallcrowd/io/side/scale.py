"""A scale: the order of the classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smallcrowd.data import Classes, InputError, Labels, as_text, some, suggest

MOST_CLASSES = 25


def on_scale(labels: Labels, off_scale: Any = ()) -> Classes:
    """The classes of the labels, in order but for those `off_scale` and for groups."""
    classes = Classes.of(labels.classes)
    off_scale = () if off_scale is None else off_scale
    names = list(map(as_text, off_scale if isinstance(off_scale, list | tuple | set) else [off_scale]))
    for name in names:
        if classes.code_of(name, loosely=True) < 0:
            raise InputError(f"--off-scale names {name!r}, which is no class.{suggest(name, classes.text)}")
    off = {classes.code_of(name, loosely=True) for name in names} | set(np.flatnonzero(classes.is_group).tolist())
    scale = [name for name in classes.scale or classes.text if classes.code_of(name, loosely=True) not in off]
    ordered = check_scale(Classes(classes.values, scale, classes.parents))
    # Reading sorts numbers by their value, but words by the alphabet, which is no scale.
    if not (labels.declared or classes.scale or _rising(scale)):
        raise InputError(
            f"--ordinal needs --classes with {some(classes.text)} in order, from the lowest to the highest."
        )
    return ordered


def check_scale(classes: Classes) -> Classes:
    if len(classes.scale) < 2 or len(classes) > MOST_CLASSES:
        raise InputError(
            f"A scale needs 2 classes or more, of up to {MOST_CLASSES} in all. There are {len(classes):,}, and these "
            f"are on the scale: {some(classes.scale) or 'none'}."
        )
    return classes


def _rising(names: Sequence[str]) -> bool:
    try:
        return bool((np.diff([float(name) for name in names]) > 0).all())
    except ValueError:
        return False
