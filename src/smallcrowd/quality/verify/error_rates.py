"""The chance that each task's label is wrong, learned from verdicts. It orders the work, and no bound relies on it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from smallcrowd.data import Bools, Floats, Ints

_LEAST_DOUBT = 1e-3
_PRIOR_SD = {"intercept": 1.5, "slope": 0.5, "class": 0.7}
"""In log odds, and for a slope per standard deviation of its feature."""


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """A logistic regression on each measure of confidence and on the label's class."""

    offset: Floats
    """(task,) The log odds of an error before any verdict."""
    features: Floats
    """(task, feature) Scaled, like `weights`, so that the prior is standard normal."""
    label: Ints
    weights: Floats
    """Of the features, and then of the classes."""

    @classmethod
    def of(cls, label: Ints, confidence: Floats) -> "ErrorRates":
        """`confidence` is (task, measure): the label's probability, and whatever else says how sure it is.

        Before any verdict, the measures count equally for the order, and the probability alone sets the level.
        """
        doubt = logit(np.clip(1 - confidence.astype(float), _LEAST_DOUBT, 1 - _LEAST_DOUBT))
        slopes = _PRIOR_SD["slope"] * (doubt - doubt.mean(axis=0)) / np.maximum(doubt.std(axis=0), 1e-3)
        features = np.column_stack([np.full(len(label), _PRIOR_SD["intercept"]), slopes])
        offset = doubt[:, 0].mean() + (doubt - doubt.mean(axis=0)).mean(axis=1)
        return cls(offset, features, label, np.zeros(features.shape[1] + label.max() + 1))

    def predict(self, tasks: Ints) -> Floats:
        return np.asarray(expit(self._log_odds(self.weights, self.offset, self.features, self.label)[tasks]))

    def learn(self, seen: Bools, wrong: Bools) -> "ErrorRates":
        """From the `seen` tasks alone."""
        offset, features, label, wrong = self.offset[seen], self.features[seen], self.label[seen], wrong[seen]
        n_classes = len(self.weights) - features.shape[1]

        def loss(weights: Floats) -> tuple[float, Floats]:
            log_odds = self._log_odds(weights, offset, features, label)
            residual = expit(log_odds) - wrong
            slope = np.append(residual @ features, _PRIOR_SD["class"] * np.bincount(label, residual, n_classes))
            return np.logaddexp(0, log_odds).sum() - log_odds[wrong].sum() + weights @ weights / 2, slope + weights

        # L-BFGS-B spends ten times as long on a problem this small, in waking the threads of BLAS.
        return replace(self, weights=minimize(loss, self.weights, jac=True, method="TNC", tol=1e-6).x)

    @staticmethod
    def _log_odds(weights: Floats, offset: Floats, features: Floats, label: Ints) -> Floats:
        slopes, by_class = np.split(weights, [features.shape[1]])
        return np.asarray(offset + features @ slopes + _PRIOR_SD["class"] * by_class[label])
