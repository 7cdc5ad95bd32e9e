"""Classes in order, where near mistakes are likelier than far ones (Cerquides et al. 2021, section 6)."""

from dataclasses import dataclass
from typing import Any

from smallcrowd.data import Classes, Labels
from smallcrowd.io.side.scale import on_scale
from smallcrowd.models.hierarchical import Hierarchical


@dataclass(kw_only=True, eq=False, repr=False)
class Ordinal(Hierarchical):
    """The default model for classes in order. It expects near mistakes more than far ones.

    Results gain `position`, the expected place on the scale: in the classes' own units if they are numbers, and else
    counted from 0.

    Args:
        classes: from the lowest to the highest. They can be left out if they are numbers, or were given in reading.
        off_scale: a class, or several, that has no place in the order.
    """

    name = "ordinal"
    off_scale: Any = ()

    def _arranged(self, labels: Labels) -> Classes:
        return on_scale(labels, self.off_scale)
