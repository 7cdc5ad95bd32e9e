"""Kernels trust their arrays, so every shape and code in a rule's file is checked on the way in."""

from collections.abc import Mapping

import numpy as np

from smallcrowd.data.arrays import Array

Shapes = dict[str, tuple[type, str, str | None]]
"""Each array's type, its axes, and for codes, the axis that they point into. With `?` there, -1 means none."""


def checked(arrays: Mapping[str, Array], shapes: Shapes, sizes: dict[str, int], *beginnings: str) -> dict[str, Array]:
    """The arrays whose names have these `beginnings`. An axis that is not in `sizes` is added from its first array."""
    found = {name: arrays[name] for name in shapes if name.startswith(beginnings or "")}
    for name, array in found.items():
        kind, axes, target = shapes[name]
        shape = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes.split(), array.shape, strict=False))
        if array.dtype != kind or array.shape != shape or array.ndim != len(axes.split()):
            raise ValueError(f"{name} has the wrong shape or type")
        if target and ((array < -target.endswith("?")) | (array >= sizes.get(target.rstrip("?"), 0))).any():
            raise ValueError(f"{name} holds codes out of range")
        if not name.startswith("conditions") and not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite")
    return found


def named(arrays: Mapping[str, Array], part: str) -> dict[str, Array]:
    """The arrays of one part, under their own names."""
    return {name.removeprefix(f"{part}."): array for name, array in arrays.items() if name.startswith(f"{part}.")}


def spans(start: Array, length: int, name: str, strictly: bool = False) -> None:
    """Checks that `start` cuts so many entries into runs, of which `strictly` none is empty."""
    if not len(start) or start[0] or start[-1] != length or (np.diff(start) < strictly).any():
        raise ValueError(f"{name} does not span its entries")
