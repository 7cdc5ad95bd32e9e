"""The part of a fit that a rule needs: what each worker's label says about each class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from smallcrowd.data.arrays import Array
from smallcrowd.data.ids import Ids
from smallcrowd.models.taxonomy.rates import CoarseRates


@dataclass(frozen=True, eq=False)
class Evidence:
    """Plain data, enough to score labels and to add more counts. It is the same from a fit as from a rule's file."""

    model: str
    settings: Mapping[str, Any]
    link: str
    classes: Ids
    workers: Ids
    kind: str
    """Says how `arrays` and `numbers` are to be read."""
    arrays: Mapping[str, Array]
    numbers: Mapping[str, Any]
    coarse: CoarseRates | None = None
    """Under a taxonomy, what the labels that name a group say."""
