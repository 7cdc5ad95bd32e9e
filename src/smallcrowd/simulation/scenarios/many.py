"""A simulated crowd among very many classes, as on a plant or wildlife platform."""

import numpy as np

from smallcrowd.data.arrays import normalise
from smallcrowd.data.ids import Ids
from smallcrowd.simulation.crowd import numbered
from smallcrowd.simulation.many_classes import Mistakes, SparseCrowd
from smallcrowd.simulation.scenarios.parts import centre

NEIGHBOURS = np.array([-2, -1, 1, 2])
LOOK_ALIKE = 0.7
"""The share of mistakes that go to a neighbour. The others go anywhere, and more often to common classes."""


def many(classes: Ids, n_workers: int, accuracy: float, misleading: float, random: np.random.Generator) -> SparseCrowd:
    """Classes and workers both follow Zipf's law, so most classes are rare and most workers give a label or two."""
    n_classes = len(classes)
    prevalence = random.permutation(normalise(1 / np.arange(1.0, n_classes + 1)))
    activity, edge = random.permutation(1 / np.arange(1.0, n_workers + 1)), random.lognormal(0.0, 0.8, n_workers)
    odds = random.lognormal(0.0, 0.5, n_classes)
    sample = odds[random.choice(n_classes, 20_000, p=prevalence)] * random.choice(edge, 20_000, p=normalise(activity))
    odds *= centre(sample[:, None], np.full(len(sample), 1 / len(sample)), np.array([accuracy]))
    given = (np.arange(n_classes)[:, None] + NEIGHBOURS) % n_classes
    share = LOOK_ALIKE * random.dirichlet(np.ones(len(NEIGHBOURS)), n_classes)
    start = np.arange(n_classes + 1) * len(NEIGHBOURS)
    mistakes = Mistakes(start, given.ravel(), share.ravel(), normalise(np.sqrt(prevalence)))
    ids = classes, numbered("w", n_workers)
    return SparseCrowd.of(ids, prevalence, activity, odds, edge, mistakes, misleading, pull=0.5)
