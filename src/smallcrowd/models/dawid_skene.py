"""The model of Dawid and Skene (1979), as in Cerquides et al. 2021, section 4.2."""

import numpy as np

from smallcrowd.data import Floats, Ints, spread
from smallcrowd.data.compiled import even_chunks
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.counts import Counts, Parameters, find_rows
from smallcrowd.models.multinomial import Multinomial

GROUP_POOLING = 5.0
"""Pseudo-labels per row by which a worker leans on the group, where groups are given."""


class DawidSkene(Multinomial):
    """Each worker has a confusion matrix. Only the pairs of worker and label that occur are stored.

    Args:
        smoothing: pseudo-labels in each row, spread as the crowd's labels are, and pseudo-tasks in each class.
            With 0, the fit is the maximum likelihood of 1979. Groups add five pseudo-labels from the worker's group.
    """

    name = "dawid-skene"
    _learns_skill = True

    def estimate(self, counts: Counts) -> Parameters:
        weight = max(float(self.smoothing), 1e-12) + GROUP_POOLING * (counts.n_groups > 1)
        return {
            "worker": counts.worker,
            "label": counts.label,
            "counts": counts.expected,
            "totals": counts.seen + weight,
            "group": counts.group,
            "pseudo": weight * counts.confusion(1.0).transpose(0, 2, 1).copy().reshape(-1, counts.n_classes),
        }

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        rows = find_rows(parameters["worker"], parameters["label"], worker, label)
        emission = np.empty((len(worker), parameters["counts"].shape[1]), dtype=np.float32)
        tables = (parameters[name] for name in ("counts", "totals", "group", "pseudo"))
        spread(kernels.blend, even_chunks(len(worker)), worker, label, rows, *tables, emission)
        return emission
