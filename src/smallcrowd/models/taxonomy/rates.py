"""What a coarse label, one that names a group of classes, says about each class."""

from typing import NamedTuple

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise, softmax
from smallcrowd.models.calibration import Calibration

NEVER_NAMED = 1e-9
"""A model gives a class less prevalence than this if no label names it."""


class CoarseRates(NamedTuple):
    """A coarse label stands for a finer one that lies within the group (coarsening at random, Heitjan and Rubin 1991).

    A worker either labels as the crowd does, or guesses.
    """

    care: Floats
    """(worker + 1,) The share of labels that are no guess. The last is a newcomer's."""
    crowd: Floats
    """(label, true class) The chance of this label, or of one within it."""
    fine: Floats
    """(true class,) The chance that a label names no group, which a model of the fine labels alone cannot know."""
    prevalence: Floats
    """(class,) From all labels. A group has none."""
    fine_prevalence: Floats
    """(class,) The prior of the model of the fine labels."""

    def of(self, worker: Ints, label: Ints) -> Floats:
        """(label, true class) The chance that each `worker` gives each `label`, or one within it."""
        care, crowd = self.care[worker, None], self.crowd[label]
        return np.asarray(care * crowd + (1 - care) * (crowd @ self.prevalence)[:, None])

    def combine(
        self, fine: Floats, evidence: Floats, n_labels: Ints, n_coarse: Ints, calibration: Calibration
    ) -> Floats:
        """(row, class) The probabilities after all labels.

        Args:
            fine: (row, class) The model's probabilities after the fine labels.
            evidence: (row, class) The sum of the log rates of the coarse labels. It is tempered, and some probability
                is kept back from it, as the model's `calibration` does for its own.
        """
        named = (self.fine_prevalence > NEVER_NAMED) & (self.prevalence > 0)
        likelihood = (fine + 1e-300) / np.maximum(self.fine_prevalence, NEVER_NAMED)
        # A class that only coarse labels reach is as far from the fine labels as any class is.
        likelihood[:, ~named] = likelihood[:, named].min(axis=1, keepdims=True)
        before = normalise(likelihood * self.prevalence)
        evidence = evidence + (n_labels - n_coarse)[:, None] * np.log(self.fine)
        power = calibration.weights[np.minimum(n_labels, len(calibration.weights) - 1), :1]
        with np.errstate(divide="ignore"):
            after = softmax(np.log(before) + power * evidence)
        kept = calibration.spare.sum() / (1 + calibration.vote_weight * n_labels[:, None])
        return np.asarray((1 - kept) * after + kept * before)

    def with_newcomers(self, n_workers: int) -> "CoarseRates":
        """For a list of workers that has grown."""
        return self._replace(care=self.care[np.minimum(np.arange(n_workers + 1), len(self.care) - 1)])
