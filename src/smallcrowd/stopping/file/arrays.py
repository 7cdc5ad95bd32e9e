"""Kernels trust their arrays, so every shape and code in a file is checked on the way in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smallcrowd.data import Array

Shapes = dict[str, tuple[type, str, str | None]]
"""Each array's type, its axes, and for codes, the axis that they point into. With `?` there, -1 means none."""
SHAPES: Shapes = {
    "counts.worker": (np.int32, "row", "worker"),
    "counts.label": (np.int32, "row", "class"),
    "counts.true": (np.int32, "row", "slot"),
    "counts.times": (np.int64, "row", None),
    "counts.by_kind": (np.float32, "row kind column", None),
    "counts.group": (np.int32, "worker", "group"),
    "prior.tasks": (np.float64, "state", None),
    "prior.prevalence": (np.float64, "class", None),
    "hidden.prevalence": (np.float64, "pair slot", None),
    "hidden.kinds": (np.float64, "kind", None),
    "listing.always": (np.int32, "place", "class?"),
    "listing.standing": (np.float64, "class", None),
    "listing.start": (np.int64, "slot", None),
    "listing.nominee": (np.int32, "nominee", "class"),
    "listing.worth": (np.float64, "nominee", None),
    "rates.group": (np.int32, "profile", None),
    "rates.profile": (np.int32, "code", "profile"),
    "rates.terms": (np.float64, "profile term", None),
    "rates.of_class": (np.float64, "crowd pair slot", None),
    "rates.guess": (np.float64, "class", None),
    "rates.start": (np.int64, "list", None),
    "rates.key": (np.int32, "record", None),
    "rates.value": (np.float64, "record", None),
    "rates.shift": (np.float64, "habit", None),
    "copies.team": (np.int32, "member", "worker?"),
    "copies.chance": (np.float64, "member", None),
    "calibration.weights": (np.float64, "depth feature", None),
    "calibration.bias": (np.float64, "slot", None),
    "calibration.kept": (np.float64, "", None),
    "calibration.vote_weight": (np.float64, "", None),
    "sets.worker": (np.float64, "member mistake", None),
    "sets.label": (np.float64, "class mistake", None),
    "sets.crowded": (np.float64, "", None),
    "sets.frequency": (np.float64, "class", None),
    "sets.prevalence": (np.float64, "class", None),
    "sets.sizes": (np.float64, "size", None),
    "sets.pairs": (np.int64, "confusion", "pair"),
    "sets.own": (np.float64, "confusion", None),
    "sets.spare": (np.float64, "class", None),
    "conditions.bar": (np.float64, "bar", None),
    "conditions.floor": (np.float64, "floor", None),
    "conditions.own": (np.float64, "class column", None),
    "conditions.flags": (np.int64, "class", None),
    "rule.counted": (np.int64, "counted", None),
    "trust.base": (np.float64, "class", None),
    "trust.weights": (np.float64, "machine floor", None),
    "trust.bias": (np.float64, "machine class", None),
    "trust.confusion": (np.float64, "machine said class", None),
    "classifier.weights": (np.float64, "column class", None),
    "classifier.intercept": (np.float64, "class", None),
    "fit.activity": (np.int64, "worker", None),
    "fit.prevalence": (np.float64, "class", None),
    "taxonomy.coarsening": (np.float64, "class class", None),
    "groups.value": (np.int32, "grouped", "name?"),
}
Header = dict[str, Any]
Arrays = dict[str, Array]


def typed(**parts: Any) -> Arrays:
    """The arrays of some parts under their names in a file, each of the type that it has there. None is left out.

    A part is a dict of arrays, or an object with a field for each that `SHAPES` lists.
    """
    arrays = {}
    for part, own in parts.items():
        shapes = named(SHAPES, part)
        given = own if isinstance(own, dict) else {name: getattr(own, name) for name in shapes if own is not None}
        for name, array in given.items():
            if array is not None:
                arrays[f"{part}.{name}"] = np.asarray(array, shapes[name][0] if name in shapes else None)
    return arrays


def checked(arrays: Mapping[str, Array], part: str, sizes: dict[str, int], shapes: Shapes = SHAPES) -> dict[str, Any]:
    """The arrays of one part, under their own names. An axis that is not in `sizes` is added from its first array."""
    found = {name: arrays[name] for name in shapes if name.startswith(f"{part}.")}
    for name, array in found.items():
        kind, axes, target = shapes[name]
        shape = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes.split(), array.shape, strict=False))
        if array.dtype != kind or array.shape != shape or array.ndim != len(axes.split()):
            raise ValueError(f"{name} has the wrong shape or type")
        if target and ((array < -target.endswith("?")) | (array >= sizes.get(target.rstrip("?"), 0))).any():
            raise ValueError(f"{name} holds codes out of range")
        if part != "conditions" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite")
    return named(found, part)


def named(arrays: Mapping[str, Any], part: str) -> dict[str, Any]:
    """As `checked`, without any check."""
    return {name.removeprefix(f"{part}."): array for name, array in arrays.items() if name.startswith(f"{part}.")}


def spans(start: Array, length: int, name: str, strictly: bool = False) -> None:
    """Checks that `start` cuts so many entries into runs, of which `strictly` none is empty."""
    if not len(start) or start[0] or start[-1] != length or (np.diff(start) < strictly).any():
        raise ValueError(f"{name} does not span its entries")
