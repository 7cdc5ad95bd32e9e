"""The two incremental models of Siddharthan et al. 2016, sections 3.3 and 3.4.

Each class is weighed against all the others together, so the odds of different classes are not normalised. A rule uses
them as they are. Only `aggregate` and `predict_proba`, which promise rows that sum to 1, normalise them.
"""

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise, softmax
from smallcrowd.models.engine.counts import find_rows
from smallcrowd.models.estimates import every_label
from smallcrowd.models.supervised import GoldEstimates, Supervised

OWN_PART = 0.75


class _SpeciesEstimates(GoldEstimates):
    def log_prior(self) -> Floats:
        """Equation 4, from the smoothed table's row totals."""
        rows = (self.counts.pooled + 1).sum(axis=1)
        return np.asarray(np.log(rows / np.maximum(rows.sum() - rows, 1e-9)))

    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return np.asarray(np.log(self._pooled_ratio(label)))

    def _pooled_ratio(self, label: Ints) -> Floats:
        table = self.counts.pooled + 1
        return _ratio(table.T, table.sum(axis=1)[None])[label]

    def shares(self, scores: Floats) -> Floats:
        return softmax(-np.logaddexp(0, -scores))


class _UsersEstimates(_SpeciesEstimates):
    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        own = _ratio(*self._own_counts(worker, label))
        return np.asarray(np.log((1 - OWN_PART) * self._pooled_ratio(label) + OWN_PART * own))

    def _own_counts(self, worker: Ints, label: Ints) -> tuple[Floats, Floats]:
        """The column `label` of each worker's smoothed table, and the table's row totals; both (pair, true)."""
        counts = self.counts
        rows = find_rows(counts.worker, counts.label, worker, label)
        column = np.where((rows >= 0)[:, None], counts.expected[rows], 0).astype(float) + 1
        return column, np.where((worker >= 0)[:, None], counts.seen[worker], 0) + counts.n_classes

    def matrices(self, worker: Ints) -> Floats:
        """Each worker's own counts, leaning on the crowd's rates by one label a row."""
        n_classes = self.counts.n_classes
        column, _ = self._own_counts(*every_label(worker, n_classes))
        own = column.reshape(len(worker), n_classes, n_classes).transpose(0, 2, 1) - 1
        return normalise(own + self.confusion())[:, None]


class BeeWatchSpecies(Supervised):
    """Model 1: one table of counts for the whole crowd, with one added to each cell.

    These are equations 3 to 8 of Siddharthan et al. 2016, counted on gold alone. Each class's odds are against all the
    others, and are not normalised; its probability is odds / (1 + odds).
    """

    name = "beewatch-species"
    link = "odds"
    _estimates = _SpeciesEstimates


class BeeWatchUsers(BeeWatchSpecies):
    """Model 2: a quarter of Model 1's ratio plus three quarters of the ratio from the worker's own smoothed table.

    An unseen worker has an empty table, whose ratios are all 1.
    """

    name = "beewatch-users"
    _estimates = _UsersEstimates


def _ratio(column: Floats, rows: Floats) -> Floats:
    """Equation 7 for each true class, from one column of a table and its row totals."""
    if column.shape[1] == 1:
        return np.ones(column.shape)
    others = rows.sum(axis=1, keepdims=True) - rows
    return np.asarray(column / rows * others / (column.sum(axis=1, keepdims=True) - column))
