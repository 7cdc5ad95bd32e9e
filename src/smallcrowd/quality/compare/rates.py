"""Error rates against a consensus that is itself uncertain, refitted for each resampling of the tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smallcrowd.data import Bools, Floats, InputError, Ints, Labels, normalise
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.progress import steps
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.models.reference import Confusions, Reference, Truth, adding
from smallcrowd.quality.intervals import task_weights

CROWD_PSEUDO_LABELS = 1.0
"""Pseudo-labels per row that hold a crowd's fit to the plain count, which decides where the data cannot."""
MOST_CLASSES = 500
_BATCH = 1 << 20
"""Tasks or their candidate classes, over all the resamplings that are fitted together."""


@dataclass(frozen=True, eq=False)
class ResampledRates:
    """Draw 0 is the estimate, and the others are its resamplings."""

    true: Ints
    given: Ints
    """(pair,) Any other pair was never seen."""
    rates: Floats
    """(draw, pair)"""
    tasks: Floats
    """(true class,) The expected number of this crowd's tasks."""
    labels: Floats
    """(true class,) The expected number of its labels."""

    def table(self, values: Floats) -> Floats:
        """(true class, given label) from a value for each pair."""
        table = np.zeros((len(self.tasks),) * 2)
        table[self.true, self.given] = values
        return table

    def confusion(self) -> Floats:
        """The estimate. A class without labels gets the rates of a worker who half knows it."""
        return normalise(self.table(self.rates[0]) + 1e-9 * vague_confusion(len(self.tasks)))


class Marker:
    """Marks one crowd's labels against a truth."""

    def __init__(self, crowd: Labels, truth: Truth) -> None:
        size = len(crowd.classes)
        cells, cell = np.unique(truth.row[crowd.task].astype(np.int64) * size + crowd.label, return_inverse=True)
        self._of_tasks = adding(cell) @ adding(crowd.task, len(crowd.tasks)).T
        self.confusions = Confusions(adding(cells % size, size).T.tocsr(), cells // size, truth)
        self.n_candidates = int(np.bincount(truth.owner)[cells // size].sum())

    def rates(self, truth: Truth, weights: Floats, corrected: bool) -> Floats:
        """(pair, draw) Uncorrected, each label is shared out by the task's probabilities.

        That is the paper's way, and charges the crowd for the reference's doubt. The correction maximises the
        likelihood of each label, taken alone, given those probabilities; so the crowd's labels never vouch for one
        another, however much they agree.
        """
        plain = self.confusions.counted(truth.shares, times := self._of_tasks @ weights)
        if not corrected:
            return plain
        return self.confusions.fit_each(times, truth.shares + 1e-20, plain, CROWD_PSEUDO_LABELS * plain)[0]


def resample(
    labels: Labels,
    basis: Reference | Truth,
    crowds: Sequence[Labels],
    n_draws: int,
    seed: int,
    corrected: bool,
    counted: Bools | bool = True,
) -> Iterator[tuple[Floats, Truth, list[ResampledRates]]]:
    """The estimate, then `n_draws` resamplings of the `counted` tasks, some draws at a time.

    Each part has the weights (task, draw), the truth, and the rates of each crowd over all draws, as far as they are
    known. Under a reference, a crowd that is `labels` itself stands for the experts.
    """
    experts, truth = (basis, basis.truth) if isinstance(basis, Reference) else (None, basis)
    markers, found = [None if experts and each is labels else Marker(each, truth) for each in crowds], []
    for crowd, marker in zip(crowds, markers, strict=True):
        pairs = (marker or experts).confusions  # type: ignore[union-attr]
        support = truth.tasks(np.column_stack([crowd.per_task > 0, crowd.per_task]).astype(float)).T
        found.append(ResampledRates(pairs.true, pairs.given, np.empty((n_draws + 1, len(pairs.true))), *support))
    size = max(_BATCH // max(len(labels.tasks), *(each.n_candidates if each else 0 for each in markers)), 1)
    with steps("Resampling tasks", n_draws + 1) as advance:
        for first in range(0, n_draws + 1, size):
            draws = range(n_draws + 1)[first : first + size]
            weights = np.stack([task_weights(labels, seed, draw) * counted for draw in draws], 1, dtype=np.float32)
            own, drawn = experts.fit(weights) if experts else (np.empty(0), truth)
            for marker, each in zip(markers, found, strict=True):
                each.rates[draws] = (marker.rates(drawn, weights, corrected) if marker else own).T
            yield weights, drawn, found
            for _ in draws:
                advance()


def require_room(labels: Labels) -> None:
    n_classes = len(labels.classes)
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"compare and plan estimate a rate for every pair of classes, and take up to {MOST_CLASSES} classes, not "
            f"{n_classes:,}. Merge classes with --rename, such as species into families, or use evaluate or workers."
        )
    needed = 24.0 * n_classes * (20 * n_classes + len(labels.tasks))
    require_bytes(needed, f"Resampling the error rates of {n_classes:,} classes", "Merge classes with --rename.")
