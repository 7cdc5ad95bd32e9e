"""A rule to its file and back: the evidence, the machines, and the conditions with their promise."""

from dataclasses import asdict, replace
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import numpy as np

from smallcrowd.data import checks
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.file import evidence, machines
from smallcrowd.stopping.file.archive import DAMAGE, VERSION, damaged, read_archive, write_archive
from smallcrowd.stopping.file.arrays import Arrays, Header, Shapes, checked
from smallcrowd.stopping.file.older.upgrade import upgraded_rule
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy

_SHAPES: Shapes = {
    "conditions.bar": (np.float64, "bar", None),
    "conditions.floor": (np.float64, "floor", None),
    "conditions.own": (np.float64, "class column", None),
    "conditions.flags": (np.int64, "class", None),
    "rule.counted": (np.int64, "counted", None),
}


def rule_bytes(parts: RuleParts) -> bytes:
    (header, arrays), (of_machines, machine_arrays) = evidence.write(parts.scorer), machines.write(parts.scorer.panel)
    header |= of_machines | {"written_by": f"smallcrowd {version('smallcrowd')}", "aim": asdict(parts.aim)}
    header |= {"policy": parts.policy.as_mapping(), "forecast": parts.forecast and asdict(parts.forecast)}
    own = *parts.conditions.limits[:-1], parts.counted
    arrays |= {name: np.asarray(array, kind) for (name, (kind, *_)), array in zip(_SHAPES.items(), own, strict=True)}
    write_archive(
        file := BytesIO(), header | {"n_added": parts.n_added, "stated": parts.stated}, arrays | machine_arrays
    )
    return file.getvalue()


def read_rule(source: Path | bytes) -> RuleParts:
    header, arrays = read_archive(source)
    try:
        parts = _parts(*upgraded_rule(header, arrays) if header["version"] < VERSION else (header, arrays))
        # What is worked out on first use must not fail later, far from its cause.
        _ = parts.describe(), parts.usable, parts.scorer.scale
    except DAMAGE as error:
        raise damaged(source, error) from error
    return parts


def _parts(header: Header, arrays: Arrays) -> RuleParts:
    scorer, policy, aim = evidence.read(header, arrays), Policy.read(header["policy"]), Aim(**header["aim"])
    sizes = {"class": len(scorer.evidence.classes), "floor": policy.max_labels, "bar": policy.max_labels + 1}
    bar, floor, own, flags, counted = checked(arrays, _SHAPES, sizes).values()
    if not sizes["column"]:
        raise ValueError("its bars are empty")
    panel, forecast = machines.read(header, arrays, sizes["class"]), header["forecast"]
    return RuleParts(
        replace(scorer, by_margin=aim.by_margin(scorer.evidence.link), panel=panel),
        Conditions(bar, floor, own, flags, policy.min_labels),
        policy,
        aim,
        forecast and Forecast.read(forecast),
        checks.whole("n_added", header["n_added"], least=0),
        counted,
        checks.share("stated", header.get("stated", 0.0), ends=True),
    )
