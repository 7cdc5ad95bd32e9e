"""A simulated crowd of any size and accuracy."""

from functools import partial

import numpy as np
import scipy

from smallcrowd.data import Floats, Ids, InputError, Ints, normalise
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.simulation.crowd import Crowd, Lure, numbered
from smallcrowd.simulation.many_classes import HONEST, Mistakes, SparseCrowd
from smallcrowd.simulation.scenarios.parts import centre, varied_crowd

TASKS, LABELS_PER_TASK, WORKERS, CLASSES, ACCURACY = 1000, 5, 50, 3, 0.75
NEIGHBOURS = np.array([-2, -1, 1, 2])
LOOK_ALIKE = 0.7
"""Among many classes, the share of mistakes that go to a neighbour. The others go anywhere, most to common classes."""


def custom(classes: Ids, n_workers: int, accuracy: float, misleading: float, random: np.random.Generator) -> Crowd:
    """Classes of uneven frequency, each with look-alikes of its own, and workers of uneven skill and activity."""
    if (n_classes := len(classes)) > MANY_CLASSES:
        return _many(classes, n_workers, accuracy, misleading, random)
    errors = normalise((random.gamma(0.5, size=(n_classes, n_classes)) + 0.1) * (1 - np.eye(n_classes)))
    confusion = accuracy * np.eye(n_classes) + (1 - accuracy) * errors
    prevalence = random.dirichlet(np.full(n_classes, 5.0))
    activity, skill = random.lognormal(0.0, 0.7, n_workers), random.normal(0.0, 0.8, n_workers)
    workers = numbered("w", n_workers)
    return varied_crowd(classes, workers, prevalence, confusion, activity, skill, misleading=misleading)


def _many(classes: Ids, n_workers: int, accuracy: float, misleading: float, random: np.random.Generator) -> Crowd:
    """As on a wildlife platform, classes and workers follow Zipf's law: most are rare, or give a label or two."""
    n_classes = len(classes)
    prevalence = random.permutation(normalise(1 / np.arange(1.0, n_classes + 1)))
    activity, edge = random.permutation(1 / np.arange(1.0, n_workers + 1)), random.lognormal(0.0, 0.8, n_workers)
    odds = random.lognormal(0.0, 0.5, n_classes)
    sample = odds[random.choice(n_classes, 20_000, p=prevalence)] * random.choice(edge, 20_000, p=normalise(activity))
    odds *= centre(sample, accuracy)
    given = (np.arange(n_classes)[:, None] + NEIGHBOURS) % n_classes
    share = LOOK_ALIKE * random.dirichlet(np.ones(len(NEIGHBOURS)), n_classes)
    start = np.arange(n_classes + 1) * len(NEIGHBOURS)
    mistakes = Mistakes(start, given.ravel(), share.ravel(), normalise(np.sqrt(prevalence)))
    workers, honest = numbered("w", n_workers), np.full(n_workers, HONEST)
    return SparseCrowd(classes, workers, prevalence, activity, odds, edge, mistakes, honest, lure=Lure(misleading, 0.5))


def on_a_scale(classes: Ids, n_workers: int, accuracy: float, misleading: float, random: np.random.Generator) -> Crowd:
    """Classes in order. Each worker sees a task's place with noise of their own, and rates high or low by habit."""
    if misleading or len(classes) > MANY_CLASSES:
        raise InputError(f"A simulated scale has no misleading tasks, and up to {MANY_CLASSES} classes.")
    require_bytes(32.0 * n_workers * len(classes) ** 2, "The simulation", "Ask for fewer workers.")
    places, prevalence = np.arange(len(classes)), random.dirichlet(np.full(len(classes), 5.0))
    activity, noise, lean = random.lognormal(0.0, 0.7, n_workers), *random.normal(0.0, [[0.3], [0.7]], (2, n_workers))
    edges = np.r_[-np.inf, places[1:] - 0.5, np.inf] - places[:, None]

    def matrices(width: float, worker: Ints) -> Floats:
        own = (edges / width - lean[worker, None, None]) / np.exp(noise[worker, None, None])
        return np.asarray(np.diff(scipy.special.ndtr(own))[:, None])

    def surplus(log_width: float) -> float:
        right = matrices(np.exp(log_width), np.arange(n_workers))[:, 0, places, places]
        return float(normalise(activity) @ right @ prevalence) - accuracy

    if surplus(5.0) >= 0:
        raise InputError(f"On this scale, even guessing is right more often than {accuracy:g}. Raise --accuracy.")
    width = np.exp(scipy.optimize.brentq(surplus, -10.0, 5.0))
    return Crowd(classes, numbered("w", n_workers), prevalence, activity, matrices=partial(matrices, width))
