"""A simulated crowd of any size and accuracy."""

from functools import partial

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.errors import InputError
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


def on_a_scale(classes: Ids, n_workers: int, accuracy: float, random: np.random.Generator) -> Crowd:
    """Classes in order. Each worker sees a task's place with noise of their own, and rates high or low by habit."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    places, prevalence = np.arange(len(classes)), random.dirichlet(np.full(len(classes), 5.0))
    activity, noise, lean = random.lognormal(0.0, 0.7, n_workers), *random.normal(0.0, [[0.3], [0.7]], (2, n_workers))
    edges = np.r_[-np.inf, places[1:] - 0.5, np.inf] - places[:, None]

    def matrices(width: float, worker: Ints) -> Floats:
        own = (edges / width - lean[worker, None, None]) / np.exp(noise[worker, None, None])
        return np.asarray(np.diff(ndtr(own))[:, None])

    def surplus(log_width: float) -> float:
        right = matrices(np.exp(log_width), np.arange(n_workers))[:, 0, places, places]
        return float(normalise(activity) @ right @ prevalence) - accuracy

    if surplus(5.0) >= 0:
        raise InputError(f"On this scale, even guessing is right more often than {accuracy:g}. Raise --accuracy.")
    width = np.exp(brentq(surplus, -10.0, 5.0))
    return Crowd(classes, numbered("w", n_workers), prevalence, activity, partial(matrices, width))
