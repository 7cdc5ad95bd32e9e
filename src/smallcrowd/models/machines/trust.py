"""How far to believe each machine: a log-linear map from their shares to a prior, and how it is learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.compiled import step
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.engine.prior import LEAST_PRIOR
from smallcrowd.models.machines.opinions import Opinions
from smallcrowd.models.optimise import minimum

FLOORS = np.array([1e-9, 1e-4, 1e-2, 1.0])
"""A share counts by its logarithm after each of these is added. The weights choose how small a share still matters."""
_WEIGHT_PRECISION, _BIAS_PRECISION, _CONFUSION_PRECISION = 1.0, 4.0, 1.0
"""Of the normal priors that hold each at zero."""
_LEAST_GAIN = 6.0
"""The log likelihood that a machine's weights must gain. Chance gives that to fewer than one useless machine in 500."""


@dataclass(frozen=True, eq=False)
class Trust:
    base: Floats
    """(class,) The log prevalence."""
    weights: Floats
    """(machine, floor) None is negative, so a misleading machine is ignored."""
    bias: Floats
    """(machine, class)"""
    confusion: Floats
    """(machine, said, class) What a share for one class adds to another. Without it, the mistakes that a machine
    keeps making would be put down to the workers. Among many classes, `said` is empty."""

    def prior(self, shares: Floats, present: Bools) -> Floats:
        """(task, class) from `shares` (machine, task, class) and `present` (machine, task)."""
        return self.weigh(shares, _logs(shares), present, LEAST_PRIOR)

    def weigh(self, shares: Floats, logs: Floats, present: Bools, least: float) -> Floats:
        prior = np.empty(shares.shape[1:])
        _weigh((self.base, self.weights, self.bias, self.confusion), shares, logs, present, least, prior)
        return prior

    @cached_property
    def heeded(self) -> Bools:
        """(machine,)"""
        return np.asarray(self.weights.any(axis=1) | self.confusion.any(axis=(1, 2)))


@step
def _weigh(trust: tuple[Floats, ...], shares: Floats, logs: Floats, present: Bools, least: float, out: Floats) -> None:
    base, weights, bias, confusion = trust
    for task in range(len(out)):
        row, highest, total = out[task], -1e300, 0.0
        for code in range(len(row)):
            row[code] = base[code]
        for machine in range(len(weights)):
            if not present[machine, task]:
                continue
            for said in range(confusion.shape[1]):
                share = shares[machine, task, said]
                for code in range(len(row)):
                    row[code] += share * confusion[machine, said, code]
            for code in range(len(row)):
                row[code] += bias[machine, code]
                for floor in range(weights.shape[1]):
                    row[code] += weights[machine, floor] * logs[machine, task, code, floor]
        for score in row:
            highest = max(highest, score)
        for code in range(len(row)):
            row[code] = np.exp(row[code] - highest)
            total += row[code]
        for code in range(len(row)):
            row[code] = max(row[code] / total, least)


def n_said(n_classes: int) -> int:
    """The rows of `Trust.confusion`."""
    return n_classes if n_classes <= MANY_CLASSES else 0


def stacked(opinions: Sequence[Opinions], tasks: Ints) -> tuple[Floats, Bools]:
    """As `Trust.prior` takes them."""
    return np.array([each.shares(tasks) for each in opinions]), np.array([each.present[tasks] for each in opinions])


def _logs(shares: Floats) -> Floats:
    return np.asarray(np.log(shares[..., None] + FLOORS))


def worth_heeding(base: Floats, shares: Floats, present: Bools, likelihood: Floats) -> Bools:
    """(machine,) Whether each, alone, explains the labels better than a bias by class does."""
    gains = []
    for own, seen in zip(shares, present, strict=True):
        alone = base, own[None, seen], seen[None, seen], likelihood[seen]
        gains.append(_maximise(*alone, np.array([True]))[1] - _maximise(*alone, np.array([False]))[1])
    return np.array(gains) > _LEAST_GAIN


def learn_trust(base: Floats, shares: Floats, present: Bools, likelihood: Floats, heeded: Bools) -> Trust:
    """The map under which the labels are likeliest. `likelihood` (task, class) is theirs, and owes nothing to the
    machines. These are weighed together, so two that err alike share one weight."""
    return _maximise(base, shares, present & heeded[:, None], likelihood, heeded, n_said(len(base)))[0]


def _maximise(
    base: Floats, shares: Floats, present: Bools, likelihood: Floats, free: Bools, n_said: int = 0
) -> tuple[Trust, float]:
    logs, n_machines, n_classes = _logs(shares), len(free), len(base)
    sizes = n_machines * np.array([len(FLOORS), n_classes, n_said * n_classes])
    precision = np.repeat([_WEIGHT_PRECISION, _BIAS_PRECISION, _CONFUSION_PRECISION], sizes)
    # A step in a weight moves the scores far more than one in a bias, which would slow the search.
    unit = np.append(np.tile(1 / np.log1p(1 / FLOORS), n_machines), np.ones(sizes[1:].sum()))

    def unpack(values: Floats) -> Trust:
        weights, bias, confusion = np.split(values, sizes.cumsum()[:-1])
        by_machine = weights.reshape(n_machines, -1), bias.reshape(n_machines, -1)
        return Trust(base, *by_machine, confusion.reshape(n_machines, n_said, n_classes))

    def loss(scaled: Floats) -> tuple[float, Floats]:
        values = scaled * unit
        prior = unpack(values).weigh(shares, logs, present, 0.0)
        joint = prior * likelihood + 1e-300
        evidence = joint.sum(axis=1, keepdims=True)
        pull = (joint / evidence - prior) * present[:, :, None]
        by_weight = pull.reshape(n_machines, 1, -1) @ logs.reshape(n_machines, -1, len(FLOORS))
        by_confusion = shares[:, :, :n_said].transpose(0, 2, 1) @ pull
        slope = precision * values - np.concatenate([by_weight, pull.sum(axis=1), by_confusion], axis=None)
        return float(precision @ values**2 / 2 - np.log(evidence).sum()), slope * unit

    bounds = [(0.0, np.inf if each else 0.0) for each in np.repeat(free, len(FLOORS))]
    best = minimum(loss, 0 * precision, bounds + [(-np.inf, np.inf)] * int(sizes[1:].sum()))
    return unpack(best * unit), -loss(best)[0]
