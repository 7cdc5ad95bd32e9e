"""A rule to its file and back. Kernels trust their arrays, so every shape and code is checked on the way in."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Array
from smallcrowd.data.ids import Ids
from smallcrowd.io.rulefile import damaged, read_rule_file, write_rule_file
from smallcrowd.io.write import atomic_path
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.engine.counts import Counts
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.evidence import Evidence, FullEvidence
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.scorer import FullScorer, Scorer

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
_Named = tuple[str, dict[str, Any], str, Ids, Ids]


def save_rule(rule: Rule, path: str | os.PathLike[str]) -> None:
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(rule_bytes(rule))


def rule_bytes(rule: Rule) -> bytes:
    evidence = rule._scorer.evidence
    numbers, owners = _contents(evidence)
    header = {
        "written_by": f"smallcrowd {version('smallcrowd')}",
        **{name: getattr(evidence, name) for name in ("model", "settings", "link")},
        **numbers,
        "classes": [
            value if isinstance(value, bool | int | float | str) else text
            for value, text in zip(rule.classes, evidence.classes.text, strict=True)
        ],
        "workers": evidence.workers.text,
        "aim": asdict(rule._aim),
        "policy": rule.policy,
        "forecast": rule.forecast and asdict(rule.forecast),
        "n_added": rule._n_added,
    }
    owners |= {
        "calibration": vars(rule._scorer.calibration),
        "conditions": vars(rule._conditions),
        "rule": {"counted": rule._counted if len(rule._counted) else None},
    }
    arrays = {name: owners.get(name.partition(".")[0], {}).get(name.partition(".")[2]) for name in _ARRAYS}
    file = BytesIO()
    write_rule_file(
        file, header, {name: np.asarray(array, _ARRAYS[name][0]) for name, array in arrays.items() if array is not None}
    )
    return file.getvalue()


def _contents(evidence: Evidence) -> tuple[dict[str, Any], dict[str, Mapping[str, Any]]]:
    """What goes into the header, and the arrays by the first part of their names."""
    if isinstance(evidence, FullEvidence):
        numbers = {"misleading": evidence.misleading, "pull": evidence.pull, "n_groups": evidence.counts.n_groups}
        tables = {"counts": vars(evidence.counts), "evidence": vars(evidence), "parameters": evidence.parameters or {}}
        return numbers, dict(tables)
    from smallcrowd.stopping.sparse import SparseEvidence

    assert isinstance(evidence, SparseEvidence)
    rates = evidence.rates
    return {"sparse": True, "misleading": rates.misleading, "n_groups": len(rates.level)}, {"sparse": rates.arrays()}


def load_rule(source: str | os.PathLike[str] | bytes) -> Rule:
    """Opens a rule from its file, or from the file's content. Files of every earlier release open too."""
    content = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else Path(source)
    header, arrays = read_rule_file(content)
    try:
        return _rule(header, arrays)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(content, f"{error} is missing" if isinstance(error, KeyError) else error) from error


def _rule(header: dict[str, Any], arrays: Mapping[str, Array]) -> Rule:
    classes, workers, policy = Ids(header["classes"]), Ids(header["workers"]), Policy.read(header["policy"])
    sizes = {
        "class": len(classes),
        "worker": len(workers),
        "group": checks.whole("n_groups", header["n_groups"]),
        "feature": 3,
        "floor": policy.max_labels,
        "bar": policy.max_labels + 1,
    }
    aim, forecast = Aim(**header["aim"]), header["forecast"]
    named = str(header["model"]), dict(header["settings"]), header["link"], classes, workers
    scorer = (_sparse_scorer if header.get("sparse") else _full_scorer)(named, header, arrays, sizes)
    rule = Rule(
        replace(scorer, by_margin=aim.by_margin(header["link"])),
        Conditions(**_part(arrays, "conditions"), least=policy.min_labels),
        policy,
        aim,
        forecast and Forecast(**forecast | {"notes": tuple(forecast["notes"])}),
        checks.whole("n_added", header["n_added"], least=0),
        arrays.get("rule.counted", np.zeros(0, dtype=np.int64)),
    )
    # What is worked out on first use must not fail later, far from its cause.
    _ = rule.describe(), rule._usable, rule._scorer.link
    return rule


def _full_scorer(named: _Named, header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> Scorer:
    n_classes, n_kinds = sizes["class"], len(arrays["evidence.log_kinds"])
    more = {"slot": n_classes, "lure": n_classes if header["pull"] else 0, "state": n_kinds * n_classes}
    _check(arrays, sizes | more | {"code": sizes["worker"] + sizes["group"]})
    counts = Counts(**_part(arrays, "counts"), n_groups=sizes["group"])
    rates: dict[str, Any] = {name: checks.share(name, header[name], ends=True) for name in ("misleading", "pull")}
    evidence = FullEvidence(*named, counts, **(_part(arrays, "evidence") | rates))
    if evidence.table is None or evidence.row is None:
        if n_kinds != 1:
            raise ValueError("its table is missing")
        own = {name: arrays[f"parameters.{name}"] for name in ("typical", "skill", "habit", "pooling")}
        counted = {name: getattr(counts, name) for name in ("worker", "label", "seen", "group")}
        evidence = replace(evidence, parameters=own | counted | {"counts": counts.expected})
    return FullScorer(evidence, Calibration(**_part(arrays, "calibration")))


def _sparse_scorer(named: _Named, header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]) -> Scorer:
    from smallcrowd.models.hierarchical.sparse.kernels import SLOTS
    from smallcrowd.models.hierarchical.sparse.rates import Rates
    from smallcrowd.stopping.sparse import SparseEvidence, SparseScorer

    _check(arrays, sizes | {"slot": SLOTS, "true": sizes["class"] + 1})
    rates = Rates.from_arrays(_part(arrays, "sparse"), checks.share("misleading", header["misleading"]))
    return SparseScorer(SparseEvidence(*named, rates), Calibration(**_part(arrays, "calibration")))


def _part(arrays: Mapping[str, Array], owner: str) -> dict[str, Any]:
    return {name.partition(".")[2]: arrays[name] for name in _ARRAYS if name in arrays and name.startswith(owner)}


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
