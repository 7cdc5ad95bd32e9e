"""How far to believe each machine: a log-linear map from their shares to a prior, and how it is learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.compiled import step
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.calibration.regression import Design, regress
from smallcrowd.models.engine.prior import LEAST_PRIOR
from smallcrowd.models.machines.opinions import Opinions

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
        prior = np.empty(shares.shape[1:])
        _weigh((self.base, self.weights, self.bias, self.confusion), shares, _logs(shares), present, LEAST_PRIOR, prior)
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
    (n_machines, n_tasks, n_classes), n_floors = shares.shape, len(FLOORS)
    terms = (_logs(shares) * (present & free[:, None])[:, :, None, None]).transpose(1, 2, 0, 3)
    said = (shares[:, :, :n_said] * present[:, :, None]).transpose(1, 0, 2).reshape(n_tasks, n_machines * n_said)
    offset, rank = np.broadcast_to(base, shares.shape[1:]), np.broadcast_to(np.arange(n_classes), shares.shape[1:])
    terms = terms.reshape(n_tasks, n_classes, n_machines * n_floors)
    design = Design(offset, terms, np.hstack([present.T, said]).astype(float), rank, n_classes)
    sizes = n_machines * np.array([n_floors, n_classes, n_said * n_classes])
    precision = np.repeat([_WEIGHT_PRECISION, _BIAS_PRECISION, _CONFUSION_PRECISION], sizes)
    found = regress(design, likelihood, precision, is_likelihood=True, least=0.0)
    bias, confusion = np.split(found.coefficients, [n_machines])
    weights, confusion = found.weights.reshape(n_machines, -1), confusion.reshape(n_machines, n_said, n_classes)
    return Trust(base, weights, bias, confusion), found.log_likelihood
