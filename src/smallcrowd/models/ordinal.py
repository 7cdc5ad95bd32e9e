"""Classes in order, where near mistakes are likelier than far ones (Cerquides et al. 2021, section 6)."""

from collections.abc import Sequence
from typing import Any

from smallcrowd.data.classes import Classes
from smallcrowd.data.labels import Labels
from smallcrowd.io.side.scale import on_scale
from smallcrowd.models.estimator import MAX_ITER
from smallcrowd.models.hierarchical import Hierarchical


class Ordinal(Hierarchical):
    """The default model for classes in order. It expects near mistakes more than far ones.

    Results gain `position`, the expected place on the scale: in the classes' own units if they are numbers, and else
    counted from 0.

    Args:
        classes: from the lowest to the highest. They can be left out if they are numbers, or were given in reading.
        off_scale: a class, or several, that has no place in the order.
    """

    name = "ordinal"

    def __init__(
        self, *, classes: Sequence[Any] | None = None, off_scale: Any = (), max_iter: int = MAX_ITER, tol: float = 1e-4
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)
        self.off_scale = off_scale

    def _arranged(self, labels: Labels) -> Classes:
        return on_scale(labels, self.off_scale)
