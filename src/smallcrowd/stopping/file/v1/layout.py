"""The header and arrays of version 1. Kernels trust their arrays, so every shape and code is checked on the way in."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Array
from smallcrowd.data.classes import class_list
from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.evidence import Evidence
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.file.v1.full import FullScorer
from smallcrowd.stopping.file.v1.kernels import LISTED
from smallcrowd.stopping.file.v1.short_list import SparseScorer
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.scoring.scorer import Scorer
from smallcrowd.stopping.scoring.table import TableScorer

# Each array's type, its axes, and for codes, the axis that they point into.
_ARRAYS: dict[str, tuple[type, str, str | None]] = {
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
    "calibration.weights": (np.float64, "depth feature", None),
    "calibration.bias": (np.float64, "slot", None),
    "calibration.spare": (np.float64, "slot", None),
    "conditions.bar": (np.float64, "bar", None),
    "conditions.floor": (np.float64, "floor", None),
    "conditions.own": (np.float64, "class", None),
    "conditions.flags": (np.int64, "class", None),
    "rule.counted": (np.int64, "counted", None),
}
_TABLE = ("evidence.table", "evidence.row")
_COUNTED = ("counts.", "evidence.tasks", "evidence.log_", "evidence.lure")


def write(parts: RuleParts) -> tuple[dict[str, Any], dict[str, Array]]:
    evidence, sparse = parts.scorer.evidence, isinstance(parts.scorer, SparseScorer)
    header = {
        "version": 1,
        **{name: getattr(evidence, name) for name in ("model", "settings", "link")},
        **({"sparse": True} if sparse else {}),
        **evidence.numbers,
        "classes": [
            value if isinstance(value, bool | int | float | str) else text
            for value, text in zip(parts.classes, evidence.classes.text, strict=True)
        ],
        "workers": evidence.workers.text,
        "aim": asdict(parts.aim),
        "policy": parts.policy.as_mapping(),
        "forecast": parts.forecast and asdict(parts.forecast),
        "n_added": parts.n_added,
    }
    arrays = {**evidence.arrays, **({"rule.counted": parts.counted} if len(parts.counted) else {})}
    for owner, held in (("calibration", parts.scorer.calibration), ("conditions", parts.conditions)):
        arrays |= {f"{owner}.{name}": array for name, array in vars(held).items()}
    arrays["conditions.own"] = parts.conditions.own[:, 0]
    return header, {name: np.asarray(arrays[name], _ARRAYS[name][0]) for name in _ARRAYS if name in arrays}


def read(header: dict[str, Any], arrays: Mapping[str, Array]) -> RuleParts:
    classes, workers, policy = class_list(header["classes"]), Ids(header["workers"]), Policy.read(header["policy"])
    n_groups, aim, forecast = checks.whole("n_groups", header["n_groups"]), Aim(**header["aim"]), header["forecast"]
    sizes = {"class": len(classes), "worker": len(workers), "group": n_groups, "code": len(workers) + n_groups}
    sizes |= {"feature": 3, "floor": policy.max_labels, "bar": policy.max_labels + 1}
    scorer, kind, numbers, own = (_sparse if header.get("sparse") else _full)(header, arrays, sizes)
    named = str(header["model"]), dict(header["settings"]), header["link"], classes, workers
    evidence = Evidence(*named, kind, own, numbers | {"n_groups": n_groups})
    calibration = Calibration(*_part(arrays, "calibration.").values())
    bar, floor, own_bars, flags = _part(arrays, "conditions.").values()
    return RuleParts(
        scorer(evidence, calibration, aim.by_margin(evidence.link)),
        Conditions(bar, floor, own_bars.reshape(-1, 1), flags, policy.min_labels),
        policy,
        aim,
        forecast and Forecast.read(forecast),
        checks.whole("n_added", header["n_added"], least=0),
        arrays.get("rule.counted", np.zeros(0, dtype=np.int64)),
    )


_Stored = tuple[type[Scorer], str, dict[str, float], dict[str, Array]]
"""The scorer, and the kind, numbers and arrays of its evidence."""


def _full(header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> _Stored:
    numbers = {name: checks.share(name, header[name], ends=True) for name in ("misleading", "pull")}
    n_classes, n_kinds, lured = sizes["class"], len(arrays["evidence.log_kinds"]), bool(numbers["pull"])
    _check(arrays, sizes | {"slot": n_classes, "lure": n_classes * lured, "state": n_kinds * n_classes})
    tabulated = any(name in arrays for name in _TABLE) or n_kinds != 1 or not lured
    own = _part(arrays, *_COUNTED, *(_TABLE if tabulated else ["parameters."]))
    return (FullScorer, "v1-full", numbers, own) if lured else (TableScorer, "table", numbers, own)


def _sparse(header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> _Stored:
    own = _part(arrays, "sparse.")
    worker, label, start, true, count, tasks, *_ = own.values()
    _check(arrays, sizes | {"slot": LISTED + 1, "true": sizes["class"] + 1, "start": label.size + 1})
    if start[0] or start[-1] != len(true) or (np.diff(start) < 0).any():
        raise ValueError("sparse.start does not span the counts")
    cell = np.repeat(np.arange(len(label)), np.diff(start))
    if any((np.diff(row * len(tasks) + each) <= 0).any() for row, each in ((worker.astype(int), label), (cell, true))):
        raise ValueError("its counts are out of order")
    if min(count.min(), own["sparse.habit"].min(), own["sparse.pooling"].min()) <= 0 or tasks.min() < 0:
        raise ValueError("it has counts below zero")
    return SparseScorer, "v1-short-list", {"misleading": checks.share("misleading", header["misleading"])}, own


def _part(arrays: Mapping[str, Array], *beginnings: str) -> dict[str, Array]:
    return {name: arrays[name] for name in _ARRAYS if name.startswith(beginnings)}


def _check(arrays: Mapping[str, Array], sizes: dict[str, int]) -> None:
    """An axis that the header does not fix takes its size from the first array that has it."""
    for name, (kind, axes, target) in _ARRAYS.items():
        if (array := arrays.get(name)) is None:
            continue
        shape = tuple(
            sizes.setdefault(axis, max(size, 1)) for axis, size in zip(axes.split(), array.shape, strict=False)
        )
        if array.dtype != kind or array.shape != shape or array.ndim != len(axes.split()):
            raise ValueError(f"{name} has the wrong shape or type")
        if target and not 0 <= array.min() <= array.max() < sizes.get(target, 0):
            raise ValueError(f"{name} holds codes out of range")
        if not name.startswith("conditions") and not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite")
