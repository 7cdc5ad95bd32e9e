"""Classes in order, where near mistakes are likelier than far ones (Cerquides et al. 2021, section 6)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError, some, suggest
from smallcrowd.data.ids import as_text
from smallcrowd.data.labels import Labels
from smallcrowd.models.estimator import MAX_ITER
from smallcrowd.models.hierarchical import Hierarchical

MOST_CLASSES = 25


class Ordinal(Hierarchical):
    """The default model for classes in order. It expects near mistakes more than far ones.

    Results gain `position`, the expected place on the scale: in the classes' own units if they are numbers, and else
    counted from 0.

    Args:
        classes: from the lowest to the highest. They can be left out if they are numbers, or were given in reading.
        off_scale: a class, or several, that has no place in the order.
    """

    name = "ordinal"

    def __init__(
        self, *, classes: Sequence[Any] | None = None, off_scale: Any = (), max_iter: int = MAX_ITER, tol: float = 1e-4
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)
        self.off_scale = off_scale

    def _arranged(self, labels: Labels) -> Classes:
        return on_scale(labels, self.off_scale)


def on_scale(labels: Labels, off_scale: Any = ()) -> Classes:
    """The classes of the labels, in order but for those `off_scale` and for groups."""
    classes = Classes.of(labels.classes)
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
