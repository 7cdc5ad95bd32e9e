"""Error rates against a consensus that is itself uncertain, refitted for each resampling of the tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.errors import InputError
from smallcrowd.data.labels import Labels
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.progress import steps
from smallcrowd.models.engine.kernels import scatter
from smallcrowd.models.reference import Reference, Truth, fit_each, plain_rates
from smallcrowd.quality.bootstrap import task_weights

CROWD_PSEUDO_LABELS = 1.0
"""Pseudo-labels per row that hold a crowd's fit to the plain count, which decides where the data cannot."""
MOST_CLASSES = 500
_BATCH = 1 << 20
"""Tasks times classes, over all the resamplings that are fitted together."""


@dataclass(frozen=True, eq=False)
class ResampledRates:
    """Draw 0 is the estimate, and the others are its resamplings."""

    confusion: Floats
    """(draw, true class, given label)"""
    tasks: Floats
    """(true class,) The expected number of this crowd's tasks."""
    labels: Floats
    """(true class,) The expected number of its labels."""


class Resampling(NamedTuple):
    weight: Floats
    """(task,)"""
    truth: Truth
    confusions: Sequence[Floats]
    """(true class, given label) for each crowd."""


class Marker:
    """Marks one crowd's labels against a truth."""

    def __init__(self, crowd: Labels, row: Ints) -> None:
        self.crowd, n_classes = crowd, len(crowd.classes)
        cells, self.cell = np.unique(row[crowd.task].astype(np.int64) * n_classes + crowd.label, return_inverse=True)
        self.row, self.label = np.divmod(cells, n_classes)

    def rates(self, truths: Sequence[Truth], weights: Floats, corrected: bool) -> Floats:
        """(draw, true class, given label) Uncorrected, each label is shared out by the task's probabilities.

        That is the paper's way, and charges the crowd for the reference's doubt. The correction maximises the
        likelihood of each label, taken alone, given those probabilities; so the crowd's labels never vouch for one
        another, however much they agree.
        """
        times = np.array([np.bincount(self.cell, weight[self.crowd.task]) for weight in weights], dtype=float)
        prior = np.array([truth.shares[self.row] for truth in truths])
        counts = [scatter(self.label, own, prior.shape[2], None, n) for own, n in zip(prior, times, strict=True)]
        plain = np.array([plain_rates(each) for each in counts])
        if not corrected:
            return plain
        return fit_each(np.arange(len(self.label)), self.label, times, prior, plain, CROWD_PSEUDO_LABELS * plain)[0]

    def support(self, truth: Truth) -> tuple[Floats, Floats]:
        return truth.tasks((self.crowd.per_task > 0) * 1.0), truth.tasks(self.crowd.per_task * 1.0)


def resample(
    labels: Labels,
    basis: Reference | Truth,
    markers: Sequence[Marker | None],
    n_draws: int,
    seed: int,
    corrected: bool,
    counted: Bools | bool = True,
) -> Iterator[Resampling]:
    """The estimate, then `n_draws` resamplings of the `counted` tasks. A marker of None stands for the reference."""
    n_classes = len(labels.classes)
    n_rows = max(len(labels.tasks), n_classes, *(len(marker.row) for marker in markers if marker))
    size = max(_BATCH // (n_rows * n_classes), 1)
    with steps("Resampling tasks", n_draws + 1) as advance:
        for first in range(0, n_draws + 1, size):
            draws = range(n_draws + 1)[first : first + size]
            weights = np.array([task_weights(labels, seed, draw) * counted for draw in draws])
            own, truths = basis.fit(weights) if isinstance(basis, Reference) else (np.empty(0), [basis] * len(draws))
            rates = [marker.rates(truths, weights, corrected) if marker else own for marker in markers]
            for weight, truth, *confusions in zip(weights, truths, *rates, strict=True):
                yield Resampling(weight, truth, confusions)
                advance()


def against_reference(
    experts: Labels, crowds: Mapping[str, Labels], n_draws: int, seed: int, corrected: bool = True
) -> tuple[Floats, ResampledRates, dict[str, ResampledRates]]:
    """The prevalence (draw, class), the experts' own rates, and each crowd's. All share the experts' task codes."""
    require_room(experts, (len(crowds) + 1) * (n_draws + 1))
    reference = Reference(experts)
    markers = [Marker(crowd, reference.patterns.of_task) for crowd in (experts, *crowds.values())]
    supports = [marker.support(reference.truth) for marker in markers]
    others = [None if marker.crowd is experts else marker for marker in markers]
    prevalence, confusions = [], []
    for drawn in resample(experts, reference, others, n_draws, seed, corrected):
        prevalence.append(normalise(drawn.truth.tasks(drawn.weight)))
        confusions.append(drawn.confusions)
    first, *rates = (
        ResampledRates(each, *more) for each, more in zip(np.swapaxes(confusions, 0, 1), supports, strict=True)
    )
    return np.array(prevalence), first, dict(zip(crowds, rates, strict=True))


def require_room(labels: Labels, n_tables: int) -> None:
    n_classes = len(labels.classes)
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"compare and plan estimate a rate for every pair of classes, and take up to {MOST_CLASSES} classes, not "
            f"{n_classes:,}. Merge classes with --rename, such as species into families, or use evaluate or workers."
        )
    needed = 8.0 * n_classes * (3 * n_tables * n_classes + 3 * len(labels.tasks))
    require_bytes(needed, f"Resampling the error rates of {n_classes:,} classes", "Merge classes with --rename.")
