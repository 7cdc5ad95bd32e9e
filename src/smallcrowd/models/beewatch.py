"""The two incremental models of Siddharthan et al. 2016, sections 3.3 and 3.4.

Each class is weighed against all the others together, so the odds of different classes are not normalised. A rule uses
them as they are. Only `aggregate` and `predict_proba`, which promise rows that sum to 1, normalise them.
"""

import numpy as np

from smallcrowd.data import Floats, Ints, normalise
from smallcrowd.models.engine.counts import Counts, find_rows
from smallcrowd.models.model import Supervised

OWN_PART = 0.75


class BeeWatchSpecies(Supervised):
    """Model 1: one table of counts for the whole crowd, with one added to each cell.

    These are equations 3 to 8 of Siddharthan et al. 2016, counted on gold alone. Each class's odds are against all the
    others, and are not normalised; its probability is odds / (1 + odds).
    """

    name = "beewatch-species"
    link = "odds"

    def _prevalence(self, tasks: Floats, counts: Counts) -> Floats:
        """Equation 4, from the smoothed table's row totals."""
        return normalise((counts.pooled + 1).sum(axis=1))

    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        table = counts.pooled + 1
        return _ratio(table.T, table.sum(axis=1)[None])[label]


class BeeWatchUsers(BeeWatchSpecies):
    """Model 2: a quarter of Model 1's ratio plus three quarters of the ratio from the worker's own smoothed table.

    An unseen worker has an empty table, whose ratios are all 1.
    """

    name = "beewatch-users"

    def _ratios(self, counts: Counts, worker: Ints, label: Ints) -> Floats:
        rows = find_rows(counts.worker, counts.label, worker, label)
        column = np.where((rows >= 0)[:, None], counts.expected[rows], 0).astype(float) + 1
        totals = np.where((worker >= 0)[:, None], counts.seen[np.maximum(worker, 0)], 0) + counts.n_classes
        return (1 - OWN_PART) * super()._ratios(counts, worker, label) + OWN_PART * _ratio(column, totals)


def _ratio(column: Floats, rows: Floats) -> Floats:
    """Equation 7 for each true class, from one column of a table and its row totals."""
    if column.shape[1] == 1:
        return np.ones(column.shape)
    others = rows.sum(axis=1, keepdims=True) - rows
    return np.asarray(column / rows * others / (column.sum(axis=1, keepdims=True) - column))
