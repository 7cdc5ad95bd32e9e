"""Multinomial naive Bayes, a baseline of Siddharthan et al. 2016, section 3.6."""

import numpy as np

from smallcrowd.data import Floats, Ints, normalise
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.model import Supervised


class NaiveBayes(Supervised):
    """A task is a bag of labels. Class priors and label rates are counted on gold, with add-one smoothing."""

    name = "naive-bayes"

    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        return np.asarray(normalise(counts.pooled + 1).T[label])
