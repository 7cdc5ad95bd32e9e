"""How a model's evidence becomes the probabilities that are reported, without gold and with it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, Ints
from smallcrowd.models.calibration import kernels
from smallcrowd.models.calibration.kernels import IMPOSSIBLE, LIKELIHOOD, PRIOR, VOTES
from smallcrowd.models.calibration.regression import Design, regress

LINKS = {"shares": kernels.SHARES, "odds": kernels.ODDS, "votes": kernels.VOTE_SHARE}
CORRELATION, CORRELATION_OF_MISLEADING, CORRELATED_LABELS = 0.18, 1.5, 10
"""Mistakes that all workers share cannot be seen without gold. So up to this many labels are taken to be correlated, by
the first figure plus the second times the shares of misleading tasks and of wrong labels."""
KEPT_BACK, VOTE_WEIGHT = 0.25, 0.1
"""The probability that is kept back, as a part of the share of wrong labels, and the `vote_weight` by which it goes."""
DEPTH = 1000
"""Past this many labels, the default's evidence counts as if it were that many."""
_PRECISIONS = 4.0, 8.0, 6.0, 0.5
"""Of the normal priors that hold a calibration to the model's own until gold says otherwise: on the weights of the
likelihood and the prior, on that of the votes, on each bias, and on the log odds of what is kept back."""


class Examples(NamedTuple):
    """Held-out tasks, each after some number of its labels."""

    features: Floats
    """(example, feature, slot)"""
    listed: Ints
    n_labels: Ints
    gold: Floats
    """(example, slot)"""
    weight: Floats
    """(example,) The examples of one task share its weight, since they are no independent evidence."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """After n labels, the log score of a class is `weights[n]` times (log likelihood, log prior, votes), plus `bias`.

    After normalising, some probability is `kept` back, since some tasks fool everyone. It is shared as if each class
    had an equal part of one vote, and each label were worth `vote_weight` votes.
    """

    weights: Floats
    """(number of labels, 3) Past the last row, the evidence counts as if it were that many labels."""
    bias: Floats
    """(class + 1,) The last is for the unlisted classes."""
    kept: float = 0.0
    vote_weight: float = 0.0

    @classmethod
    def none(cls, n_classes: int, link: str = "shares") -> "Calibration":
        """Reports the evidence as it is."""
        return cls(np.array([[0.0, 0.0, 1.0] if link == "votes" else [1.0, 1.0, 0.0]]), np.zeros(n_classes + 1))

    @classmethod
    def without_gold(cls, prevalence: Floats, misleading: float, wrong: float) -> "Calibration":
        """From the shares of misleading tasks and of wrong labels. Among many classes wrong labels seldom agree, so
        the correlation is divided by the root of the bits that tell the classes apart."""
        bits = np.log2(max(int(np.count_nonzero(prevalence)), 2))
        correlation = (CORRELATION + CORRELATION_OF_MISLEADING * misleading * wrong) / np.sqrt(bits)
        power = 1 / (1 + correlation * (np.clip(np.arange(DEPTH + 1), 1, CORRELATED_LABELS) - 1))
        weights = np.column_stack([power, power, 0 * power])
        return cls(weights, np.zeros(len(prevalence) + 1), KEPT_BACK * wrong, VOTE_WEIGHT)

    @property
    def is_none(self) -> bool:
        return len(self.weights) == 1

    def scale(self, link: int, prevalence: Floats) -> kernels.Scale:
        n_classes = int(np.count_nonzero(prevalence))
        return kernels.Scale(link, self.weights, self.bias, self.kept, self.vote_weight, n_classes)

    def fitted(self, examples: Examples, prevalence: Floats) -> "Calibration":
        """Moved to where the gold is likeliest. Each weight changes smoothly from the first label to the last."""
        features, listed, n_labels, gold, weight = examples
        depth = np.arange(int(n_labels.max()) + 1)
        late = np.log(np.maximum(depth, 1)) / np.log(max(depth[-1], 2))
        base = self.weights[np.minimum(depth, len(self.weights) - 1)]
        unit = np.column_stack([base[:, :VOTES], 1 / np.sqrt(np.maximum(depth, 1))])
        # (number of labels, feature, early or late) What each of the regression's values adds to the weights.
        basis = unit[:, :, None] * np.column_stack([1 - late, late])[:, None]

        possible = features[:, :VOTES].min(axis=1) > IMPOSSIBLE
        features = np.maximum(features, np.array([-200.0, -30, 0])[:, None])
        offset = np.where(possible, np.einsum("efs,ef->es", features, base[n_labels]), IMPOSSIBLE)
        terms = np.einsum("efs,efb->esfb", features, basis[n_labels]).reshape(*listed.shape, -1)
        flat = replace(self, weights=np.zeros((1, 3)), kept=1.0).scale(kernels.SHARES, prevalence)
        spread = kernels.calibrate(features, listed, n_labels, flat)[3]

        design = Design(offset, terms, np.ones((len(listed), 1)), listed % len(self.bias), len(self.bias))
        precision = np.repeat(_PRECISIONS, [4, 2, len(self.bias), 1])
        least = np.repeat([-1.0, -np.inf], [4, 2])
        found = regress(design, gold, precision, weight=weight, least=least, kept=(max(self.kept, 0.01), spread))
        weights = base + np.einsum("nfb,fb->nf", basis, found.weights.reshape(3, 2))
        weights[:, [LIKELIHOOD, PRIOR]] = np.maximum(weights[:, :VOTES], 1e-6)
        return Calibration(weights, found.coefficients[0], found.kept, self.vote_weight)
