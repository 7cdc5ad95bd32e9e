"""The part of a rule's file that says what coarse labels are worth."""

from collections.abc import Mapping

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.classes import Classes
from smallcrowd.models.taxonomy.rates import CoarseRates
from smallcrowd.stopping.file.arrays import Shapes, checked

SHAPES: Shapes = {
    "coarse.care": (np.float64, "code", None),
    "coarse.crowd": (np.float64, "class class", None),
    "coarse.fine": (np.float64, "class", None),
    "coarse.prevalence": (np.float64, "class", None),
    "coarse.fine_prevalence": (np.float64, "class", None),
}


def write(rates: CoarseRates | None) -> dict[str, Array]:
    return {} if rates is None else dict(zip(SHAPES, rates, strict=True))


def read(arrays: Mapping[str, Array], classes: Classes, n_workers: int) -> CoarseRates | None:
    if not classes.parents:
        return None
    rates = CoarseRates(*checked(arrays, SHAPES, {"class": len(classes), "code": n_workers + 1}).values())
    if (
        min(rates.care.min(), 1 - rates.care.max(), rates.crowd.min(), rates.fine.min()) <= 0
        or ((rates.prevalence <= 0) != classes.is_group).any()
    ):
        raise ValueError("its rates of coarse labels are no probabilities")
    return rates
