"""The resampling of tasks on which every interval here rests."""

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.ids import mix
from smallcrowd.data.labels import Labels


def task_weights(labels: Labels, seed: int, draw: int) -> Floats:
    """(task,) One draw of Rubin's Bayesian bootstrap; draw 0 is the data as it is.

    A task's weight depends on its name alone, so crowds that share tasks are resampled together, and no rare class
    ever drops out.
    """
    if not draw:
        return np.ones(len(labels.tasks))
    lots = mix(mix(labels.tasks.hashes, seed), draw) >> np.uint64(11)
    return np.asarray(-np.log((lots + 0.5) / 2.0**53))


def middle(draws: Floats) -> tuple[Floats, Floats]:
    """The central 95% along the first axis."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    return low, high
