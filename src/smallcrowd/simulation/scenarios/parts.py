"""What the simulated crowds are built from: workers of varied skill, and workers who do not try."""

from dataclasses import replace

import numpy as np

from smallcrowd.data import Floats, Ids, Ints, normalise
from smallcrowd.simulation.crowd import Crowd, Lure, numbered
from smallcrowd.simulation.many_classes import AT_RANDOM, SparseCrowd


def varied_crowd(
    classes: Ids,
    workers: Ids,
    prevalence: Floats,
    confusion: Floats,
    activity: Floats,
    skill: Floats,
    *,
    accuracy: float | None = None,
    misleading: float = 0.0,
    pull: float = 0.5,
) -> Crowd:
    """Each worker's `skill` shifts their log-odds of being right.

    The shifts are centred so that all labels together are right as often as `confusion` says, class by class. With
    `accuracy`, the classes are first shifted alike until that share of labels is right.
    """
    odds = np.diag(confusion) / (1 - np.diag(confusion))
    errors = normalise(confusion * (1 - np.eye(len(classes))))
    if accuracy is not None:
        odds = odds * centre(odds, accuracy, prevalence)
    wanted = odds / (1 + odds)
    edge = np.exp(skill)
    centred = centre(edge, wanted, activity)

    def table(right: Floats) -> Floats:
        return np.asarray(right[..., None] * np.eye(len(classes)) + (1 - right[..., None]) * errors)

    def matrices(worker: Ints) -> Floats:
        own = edge[worker, None] * centred
        return table(own / (1 + own))[:, None]

    lure = Lure(misleading, pull, table(wanted)) if misleading else None
    return Crowd(classes, workers, prevalence, activity, matrices=matrices, lure=lure)


def centre(odds: Floats, wanted: Floats | float, weight: Floats | None = None) -> Floats:
    """By bisection, the factors on all `odds` at which the weighted mean probability is each of `wanted`."""
    low, high = np.full(np.size(wanted), -40.0), np.full(np.size(wanted), 40.0)
    for _ in range(40):
        middle = (low + high) / 2
        short = np.average(1 / (1 + np.exp(-middle) / odds[:, None]), axis=0, weights=weight) < wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.asarray(np.exp(low))


def with_spam(crowd: Crowd, spam: float, ring: float) -> Crowd:
    """Adds random clickers, then a ring that always gives the second commonest class, with these shares of activity."""
    n_honest, n_classes = len(crowd.workers), len(crowd.classes)
    if not spam and not ring:
        return crowd
    n_spam, n_ring = (int(np.ceil(share * n_honest / (1 - spam - ring) / 4)) for share in (spam, ring))
    workers = Ids([*crowd.workers.text, *numbered("clicker", n_spam).text, *numbered("ring", n_ring).text])
    honest = normalise(np.asarray(crowd.activity, dtype=float)) * (1 - spam - ring)
    activity = np.concatenate([honest, np.full(n_spam, spam / max(n_spam, 1)), np.full(n_ring, ring / max(n_ring, 1))])
    pushed = int(np.argsort(-crowd.prevalence, kind="stable")[1])
    if isinstance(crowd, SparseCrowd):
        fixed = np.concatenate([crowd.fixed, np.repeat([AT_RANDOM, pushed], [n_spam, n_ring])])
        edge = np.pad(crowd.edge, (0, n_spam + n_ring))
        return replace(crowd, workers=workers, activity=activity, edge=edge, fixed=fixed)

    def matrices(worker: Ints) -> Floats:
        tables = crowd.matrices(np.minimum(worker, n_honest - 1))
        tables[worker >= n_honest] = 1 / n_classes
        tables[worker >= n_honest + n_spam] = np.eye(n_classes)[pushed]
        return tables

    lure = crowd.lure and replace(crowd.lure, immune=np.arange(n_honest, len(workers), dtype=np.int32))
    return replace(crowd, workers=workers, activity=activity, matrices=matrices, lure=lure)
