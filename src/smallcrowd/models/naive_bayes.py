"""Multinomial naive Bayes, a baseline of Siddharthan et al. 2016, section 3.6."""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.supervised import GoldEstimates, Supervised


class _Estimates(GoldEstimates):
    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.asarray(np.log(self.confusion()).T[label])


class NaiveBayes(Supervised):
    """A task is a bag of labels. Class priors and label rates are counted on gold, with add-one smoothing."""

    name = "naive-bayes"
    _estimates = _Estimates
