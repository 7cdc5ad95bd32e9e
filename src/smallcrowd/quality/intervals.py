"""Intervals for shares, and the resampling of tasks on which all others rest."""

from statistics import NormalDist
from typing import Any

import numpy as np

from smallcrowd.data import Floats, Labels, mix


def wilson(hits: Any, trials: Any, confidence: float = 0.95) -> tuple[Floats, Floats]:
    """Wilson's score interval, which allows fractional counts. Without trials it runs from 0 to 1."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    hits, trials = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float)
    spread = np.maximum(hits * (trials - hits), 0) / np.maximum(trials, 1e-300)
    centre, half = (hits + z**2 / 2) / (trials + z**2), z * np.sqrt(spread + z**2 / 4) / (trials + z**2)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)


def score_interval(values: Floats, least: Floats, most: Floats, population: int) -> tuple[Floats, Floats]:
    """A 95% interval for the mean of each column of `values` (row, column), a random sample from `population` rows.

    It holds the mean of every distribution between `least` and `most` that passes Pearson's test against the sample.
    So it allows for rare values that the sample missed. For zeros and ones it is Wilson's.
    """
    slack = 1 + NormalDist().inv_cdf(0.975) ** 2 * (1 / len(values) - 1 / population)

    def highest(values: Floats, top: Floats) -> Floats:
        """By the dual problem, which is convex in one number. Its slope is bisected."""
        top = np.maximum(top, values.max(axis=0)) + 1e-12
        low, high = top, top + 1e4
        for _ in range(50):
            centre = (low + high) / 2
            roots = np.sqrt(centre - values)
            falling = roots.mean(axis=0) * (1 / roots).mean(axis=0) > slack
            low, high = np.where(falling, centre, low), np.where(falling, high, centre)
        return np.asarray(high - np.sqrt(high - values).mean(axis=0) ** 2 / slack)

    return -highest(-values, -least), highest(values, most)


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
