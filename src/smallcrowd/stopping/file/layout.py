"""The header and arrays of versions 2 and 3, whose aim may name a dominant class."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Array
from smallcrowd.data.classes import Classes, class_list
from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.evidence import Evidence
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.file import machines, taxonomy
from smallcrowd.stopping.file.arrays import Shapes, checked
from smallcrowd.stopping.file.kinds import scorer_for
from smallcrowd.stopping.file.v1 import layout as v1
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy

_SHAPES: Shapes = {
    "hierarchical.counts.key": (np.int64, "entry", "triple"),
    "hierarchical.counts.expected": (np.float32, "entry", None),
    "hierarchical.counts.tasks": (np.float64, "class", None),
    "hierarchical.counts.labels": (np.float64, "class", None),
    "hierarchical.tables.start": (np.int64, "start", None),
    "hierarchical.tables.key": (np.int64, "record", None),
    "hierarchical.tables.share": (np.float64, "record", None),
    "hierarchical.tables.mix": (np.float64, "code way", None),
    "hierarchical.tables.group": (np.int32, "code", "group"),
    "hierarchical.tables.guess": (np.float64, "class", None),
    "hierarchical.tables.knows": (np.float64, "", None),
    "hierarchical.listing.commonest": (np.int32, "place", "class?"),
    "hierarchical.listing.prevalence": (np.float64, "pair slot", None),
    "hierarchical.listing.standing": (np.float64, "class", None),
    "hierarchical.listing.alike": (np.int32, "class rank", "class?"),
    "hierarchical.listing.likeness": (np.float64, "class rank", None),
    "hierarchical.copies.team": (np.int32, "member", "worker?"),
    "hierarchical.copies.chance": (np.float64, "member", None),
    "calibration.weights": (np.float64, "depth feature", None),
    "calibration.bias": (np.float64, "slot", None),
    "calibration.spare": (np.float64, "slot", None),
    "calibration.vote_weight": (np.float64, "", None),
    "conditions.bar": (np.float64, "bar", None),
    "conditions.floor": (np.float64, "floor", None),
    "conditions.own": (np.float64, "class column", None),
    "conditions.flags": (np.int64, "class", None),
    "rule.counted": (np.int64, "counted", None),
}
SHAPES = v1.SHAPES | _SHAPES | machines.SHAPES | taxonomy.SHAPES


def write(parts: RuleParts) -> tuple[dict[str, Any], dict[str, Array]]:
    evidence, classes = parts.scorer.evidence, Classes.of(parts.scorer.evidence.classes)
    of_machines, machine_arrays = machines.write(parts.scorer.panel)
    header = {
        **of_machines,
        **{name: getattr(evidence, name) for name in ("model", "settings", "link", "kind")},
        **evidence.numbers,
        "classes": [
            value if isinstance(value, bool | int | float | str) else text
            for value, text in zip(parts.classes, evidence.classes.text, strict=True)
        ],
        "scale": classes.scale,
        "parents": classes.parents,
        "workers": evidence.workers.text,
        "aim": asdict(parts.aim),
        "policy": parts.policy.as_mapping(),
        "forecast": parts.forecast and asdict(parts.forecast),
        "n_added": parts.n_added,
    }
    arrays = {**evidence.arrays, **machine_arrays, **taxonomy.write(evidence.coarse), "rule.counted": parts.counted}
    for owner, held in (("calibration", parts.scorer.calibration), ("conditions", parts.conditions)):
        arrays |= {f"{owner}.{name}": array for name, array in vars(held).items()}
    return header, {name: np.asarray(arrays[name], SHAPES[name][0]) for name in SHAPES if name in arrays}


def read(header: dict[str, Any], arrays: Mapping[str, Array]) -> RuleParts:
    classes = Classes(class_list(header["classes"]).values, header.get("scale", ()), header.get("parents"))
    workers, policy = Ids(header["workers"]), Policy.read(header["policy"])
    n_groups, aim, forecast = checks.whole("n_groups", header["n_groups"]), Aim(**header["aim"]), header["forecast"]
    sizes = {"class": len(classes), "worker": len(workers), "group": n_groups, "code": len(workers) + n_groups}
    sizes |= {"feature": 3, "floor": policy.max_labels, "bar": policy.max_labels + 1}
    own, numbers = (hierarchical if header["kind"] == "hierarchical" else v1.evidence)(header, arrays, sizes)
    named = str(header["model"]), dict(header["settings"]), header["link"], classes, workers
    evidence = Evidence(
        *named, header["kind"], own, numbers | {"n_groups": n_groups}, taxonomy.read(arrays, classes, len(workers))
    )
    weights, bias, spare, vote_weight = checked(arrays, _SHAPES, sizes, "calibration.").values()
    bar, floor, own_bars, flags, counted = checked(arrays, _SHAPES, sizes, "conditions.", "rule.").values()
    if not sizes["depth"] or not sizes["column"]:
        raise ValueError("its calibration or its bars are empty")
    calibration = Calibration(weights, bias, spare, float(vote_weight))
    return RuleParts(
        scorer_for(evidence, calibration, aim.by_margin(evidence.link), machines.read(header, arrays, len(classes))),
        Conditions(bar, floor, own_bars, flags, policy.min_labels),
        policy,
        aim,
        forecast and Forecast.read(forecast),
        checks.whole("n_added", header["n_added"], least=0),
        counted,
    )


def hierarchical(
    header: dict[str, Any], arrays: Mapping[str, Array], sizes: dict[str, int]
) -> tuple[dict[str, Array], dict[str, float]]:
    n_classes, n_workers = sizes["class"], sizes["worker"]
    sizes |= {"slot": n_classes + 1, "triple": n_workers * n_classes**2, "member": n_workers + 1, "way": 3, "pair": 2}
    sizes["start"] = sizes["code"] + (1 + sizes["group"]) * (n_classes + 1) + 1
    parts = ["counts", "tables", "listing"] + ["copies"] * ("hierarchical.copies.team" in arrays)
    own = checked(arrays, _SHAPES, sizes, *(f"hierarchical.{part}." for part in parts))
    start, commonest = own["hierarchical.tables.start"], own["hierarchical.listing.commonest"]
    if start[0] or start[-1] != sizes["record"] or (np.diff(start) < 0).any():
        raise ValueError("hierarchical.tables.start does not span the records")
    if not len(commonest) or commonest[0] < 0 or (own["hierarchical.listing.likeness"] < 0).any():
        raise ValueError("it cannot list any class")
    return own, {name: checks.share(name, header[name]) for name in ("misleading", "pull")}
