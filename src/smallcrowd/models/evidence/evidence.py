"""What a fit learned. It is the same from a fit, from a rule's file and from a saved model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from smallcrowd.data import Array, Classes, Floats, Ids, Ints, count, normalise
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.engine.copies import Copies
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.listing import Listing
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.evidence import kernels
from smallcrowd.models.evidence.rates import Cells, Rates, every_label


class Emission(Protocol):
    """All that a model supplies: how likely each label is under each class, as learned from some counts."""

    @property
    def parameters(self) -> Parameters: ...

    def of_rows(self) -> Floats:
        """(row of the counts, state)"""

    def rates(self, cells: Cells | None = None) -> Rates:
        """For at least these pairs of worker and label, or for all."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Enough to score labels, and to learn again from more counts.

    Wherever workers are given by code, -1 - g is a newcomer to group g.
    """

    model: str
    settings: Mapping[str, Any]
    link: str
    classes: Classes
    workers: Ids
    counts: Counts
    tasks: Floats
    """(state,) The expected number of tasks behind the counts."""
    prior: Prior
    listing: Listing
    hidden: kernels.Hidden
    emission: Emission | Rates | None
    """A fit works out its rates when first asked, and a file holds them. The vote has none but the `usual`."""
    usual_rates: Callable[[Counts, Classes], Rates]
    """What the default model makes of some counts."""
    copies: Copies | None = None
    older: Mapping[str, Array] = field(default_factory=dict)
    """What a file of an earlier version holds that `Rates` cannot."""

    @cached_property
    def rates(self) -> Rates:
        return self.rates_for(None)

    def rates_for(self, cells: Cells | None) -> Rates:
        rates = self.emission or self.usual
        assert rates is not None
        return rates if isinstance(rates, Rates) else rates.rates(cells)

    @cached_property
    def usual(self) -> Rates | None:
        """Odds and votes are no model of what workers do, so there these rates say which labels to expect."""
        return None if self.link == "shares" else self.usual_rates(self.counts, self.classes)

    @cached_property
    def codes(self) -> Ints:
        """For each of the workers, and then for a stranger. One without labels is a newcomer."""
        active = np.bincount(self.counts.worker, minlength=len(self.workers)) > 0
        return np.append(np.where(active, np.arange(len(active)), -1 - self.counts.group), -1).astype(np.int32)

    def label_rates(self, code: Ints, label: Ints, listed: Ints, rates: Rates | None = None) -> Floats:
        """(pair, kind, slot) The chance of each `label` from each worker, on plain tasks of the `listed` classes."""
        out, rates = np.zeros((len(code), len(self.hidden.kinds) * listed.shape[1])), self.usual or rates or self.rates
        code, label, listed = (np.ascontiguousarray(each, np.int32) for each in (code, label, listed))
        kernels.label_rates(rates, code, label, listed, out)
        return out.reshape(len(code), len(self.hidden.kinds), listed.shape[1])

    def matrices(self, code: Ints) -> Floats:
        """(worker, kind of task, true class, given label)"""
        n_classes, cells = len(self.classes), every_label(code, len(self.classes))
        what = f"A full confusion matrix of {count(n_classes, 'class', 'classes')}"
        require_bytes(48.0 * len(code) * n_classes**2, what, "smallcrowd workers names the commonest mistakes.")
        rates = self.label_rates(*cells, np.r_[:n_classes, -1][None], self.usual or self.rates_for(cells))[..., :-1]
        rates = rates.reshape(len(code), n_classes, -1, n_classes).transpose(0, 2, 3, 1)
        return normalise(rates * ~self.classes.is_group + 1e-300)
