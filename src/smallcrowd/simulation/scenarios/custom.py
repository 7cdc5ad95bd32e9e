"""A simulated crowd of any size and accuracy."""

import numpy as np

from smallcrowd.data.arrays import normalise
from smallcrowd.data.ids import Ids
from smallcrowd.simulation.crowd import Crowd, numbered
from smallcrowd.simulation.scenarios.parts import varied_crowd

TASKS, LABELS_PER_TASK, WORKERS, CLASSES, ACCURACY = 1000, 5, 50, 3, 0.75


def custom(classes: Ids, n_workers: int, accuracy: float, misleading: float, random: np.random.Generator) -> Crowd:
    """Classes of uneven frequency, each with look-alikes of its own, and workers of uneven skill and activity."""
    n_classes = len(classes)
    errors = normalise((random.gamma(0.5, size=(n_classes, n_classes)) + 0.1) * (1 - np.eye(n_classes)))
    confusion = accuracy * np.eye(n_classes) + (1 - accuracy) * errors
    prevalence = random.dirichlet(np.full(n_classes, 5.0))
    activity, skill = random.lognormal(0.0, 0.7, n_workers), random.normal(0.0, 0.8, n_workers)
    workers = numbered("w", n_workers)
    return varied_crowd(classes, workers, prevalence, confusion, activity, skill, misleading=misleading)
