"""The part of a rule's file that holds its machines."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.predictions import OTHER
from smallcrowd.models.machines.panel import Machine, Panel
from smallcrowd.models.machines.regression import Classifier
from smallcrowd.models.machines.trust import FLOORS, Trust, n_said
from smallcrowd.stopping.file.arrays import Shapes, checked

SHAPES: Shapes = {
    "trust.base": (np.float64, "class", None),
    "trust.weights": (np.float64, "machine floor", None),
    "trust.bias": (np.float64, "machine class", None),
    "trust.confusion": (np.float64, "machine said class", None),
    "classifier.weights": (np.float64, "column class", None),
    "classifier.intercept": (np.float64, "class", None),
}


def write(panel: Panel | None) -> tuple[dict[str, Any], dict[str, Array]]:
    if panel is None:
        return {}, {}
    header: dict[str, Any] = {"machines": [asdict(each) for each in panel.machines]}
    arrays = {f"trust.{name}": getattr(panel.trust, name) for name in ("base", "weights", "bias", "confusion")}
    if (classifier := panel.classifier) is not None:
        header["embedding_columns"] = classifier.columns
        arrays |= {"classifier.weights": classifier.weights, "classifier.intercept": classifier.intercept}
    return header, arrays


def read(header: Mapping[str, Any], arrays: Mapping[str, Array], n_classes: int) -> Panel | None:
    if "machines" not in header:
        return None
    machines = tuple(Machine(**each) for each in header["machines"])
    columns = tuple(map(str, header.get("embedding_columns", ())))
    sizes = {"class": n_classes, "machine": len(machines), "floor": len(FLOORS), "column": len(columns)}
    sizes["said"] = n_said(n_classes)
    panel = Panel(machines, Trust(*checked(arrays, SHAPES, sizes, "trust.").values()), None)
    if columns:
        panel = replace(panel, classifier=Classifier(columns, *checked(arrays, SHAPES, sizes, "classifier.").values()))
    if not machines or any(OTHER not in each.groups for each in machines[: panel.n_predicting]):
        raise ValueError("its machines are incomplete")
    if "older.sparse.start" in arrays:
        raise ValueError("its model cannot use machines")
    return panel
