"""Version 1's header and arrays, and its three kinds of evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Array
from smallcrowd.stopping.file.arrays import Shapes, checked
from smallcrowd.stopping.file.v1.kernels import LISTED

SHAPES: Shapes = {
    "counts.worker": (np.int32, "cell", "worker"),
    "counts.label": (np.int32, "cell", "class"),
    "counts.times": (np.int64, "cell", None),
    "counts.by_kind": (np.float32, "cell kind class", None),
    "counts.group": (np.int32, "worker", "group"),
    "evidence.tasks": (np.float64, "state", None),
    "evidence.log_prior": (np.float64, "class", None),
    "evidence.log_kinds": (np.float64, "kind", None),
    "evidence.lure": (np.float64, "lure class", None),
    "evidence.table": (np.float64, "row class state", None),
    "evidence.row": (np.int32, "code", "row"),
    "parameters.typical": (np.float64, "group class class", None),
    "parameters.skill": (np.float64, "worker", None),
    "parameters.habit": (np.float64, "worker class", None),
    "parameters.pooling": (np.float64, "", None),
    "sparse.worker": (np.int32, "cell", "worker"),
    "sparse.label": (np.int32, "cell", "class"),
    "sparse.start": (np.int32, "start", None),
    "sparse.true": (np.int32, "entry", "true"),
    "sparse.count": (np.float32, "entry", None),
    "sparse.tasks": (np.float64, "true", None),
    "sparse.group": (np.int32, "worker", "group"),
    "sparse.level": (np.float64, "group", None),
    "sparse.skill": (np.float64, "worker", None),
    "sparse.habit": (np.float32, "cell", None),
    "sparse.unvouched": (np.float64, "class", None),
    "sparse.pooling": (np.float64, "", None),
}
_TABLE = ("evidence.table", "evidence.row")
_COUNTED = ("counts.", "evidence.tasks", "evidence.log_", "evidence.lure")


def upgraded(header: dict[str, Any], arrays: Mapping[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The same rule as version 2 holds it."""
    kind = "v1-short-list" if header.get("sparse") else "v1-full" if header["pull"] else "table"
    new = {"calibration.vote_weight": np.array(0.0), "rule.counted": np.zeros(0, dtype=np.int64), **arrays}
    return header | {"kind": kind}, new | {"conditions.own": arrays["conditions.own"][..., None]}


_Stored = tuple[dict[str, Array], dict[str, float]]
"""The arrays and numbers of the evidence."""


def evidence(header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> _Stored:
    """Adds the number of the calibration's slots to `sizes`."""
    if header["kind"] == "v1-short-list":
        return _short_lists(header, arrays, sizes)
    numbers = {name: checks.share(name, header[name], ends=True) for name in ("misleading", "pull")}
    n_classes, n_kinds, lured = sizes["class"], max(len(arrays["evidence.log_kinds"]), 1), header["kind"] == "v1-full"
    sizes |= {"slot": n_classes, "lure": n_classes * lured, "kind": n_kinds, "state": n_kinds * n_classes}
    tabulated = any(name in arrays for name in _TABLE) or n_kinds != 1 or not lured
    return checked(arrays, SHAPES, sizes, *_COUNTED, *(_TABLE if tabulated else ["parameters."])), numbers


def _short_lists(header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> _Stored:
    sizes |= {"slot": LISTED + 1, "true": sizes["class"] + 1, "start": arrays["sparse.label"].size + 1}
    own = checked(arrays, SHAPES, sizes, "sparse.")
    worker, label, start, true, count, tasks, *_ = own.values()
    if start[0] or start[-1] != len(true) or (np.diff(start) < 0).any():
        raise ValueError("sparse.start does not span the counts")
    cell = np.repeat(np.arange(len(label)), np.diff(start))
    if any((np.diff(row * len(tasks) + each) <= 0).any() for row, each in ((worker.astype(int), label), (cell, true))):
        raise ValueError("its counts are out of order")
    if min(count.min(), own["sparse.habit"].min(), own["sparse.pooling"].min()) <= 0 or tasks.min() < 0:
        raise ValueError("it has counts below zero")
    return own, {"misleading": checks.share("misleading", header["misleading"])}
