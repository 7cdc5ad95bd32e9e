"""How far to believe each machine: a log-linear map from their shares to a prior, and how it is learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data import Bools, Floats, Ints, step
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.calibration.regression import Design, regress
from smallcrowd.models.engine.prior import LEAST_PRIOR
from smallcrowd.models.machines.opinions import Opinions

FLOORS = np.array([1e-9, 1e-4, 1e-2, 1.0])
"""A share counts by its logarithm after each of these is added. The weights choose how small a share still matters."""
_WEIGHT_PRECISION, _SCALE_PRECISION, _BIAS_PRECISION, _CONFUSION_PRECISION = 1.0, 0.01, 4.0, 1.0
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


@dataclass(frozen=True, eq=False)
class Trial:
    """What the machines say of some tasks. Any `likelihood` (task, class) is that of those tasks' labels, and owes
    nothing to the machines."""

    base: Floats
    shares: Floats
    present: Bools
    learned: Bools
    """(machine,) Whether it was learned from these labels. It then has their classes, so it needs no `confusion`."""
    checked: bool
    """Whether other labels can show where it is sure and wrong. If not, it gets the first floor alone."""

    def worth_heeding(self, likelihood: Floats) -> Bools:
        """(machine,) Whether each, alone, explains the labels better than a bias by class does."""
        gains = []
        for own, seen, learned in zip(self.shares, self.present, self.learned, strict=True):
            alone = Trial(self.base, own[None, seen], seen[None, seen], learned[None], self.checked)
            free, held = (alone.maximise(likelihood[seen], np.array([each]), 0)[1] for each in (True, False))
            gains.append(free - held)
        return np.array(gains) > _LEAST_GAIN

    def learn(self, likelihood: Floats, heeded: Bools) -> tuple[Trust, float]:
        """The map under which the labels are likeliest, and their log likelihood. The machines are weighed together, so
        two that err alike share one weight."""
        heard = replace(self, present=self.present & heeded[:, None])
        return heard.maximise(likelihood, heeded, n_said(len(self.base)))

    def maximise(self, likelihood: Floats, free: Bools, n_said: int) -> tuple[Trust, float]:
        (n_machines, n_tasks, n_classes), n_floors = self.shares.shape, len(FLOORS)
        shares, present, given = self.shares, self.present, ~self.learned
        used = free[:, None] & (given[:, None] | self.checked | (np.arange(n_floors) == 0))
        terms = (_logs(shares) * (present[:, :, None] & used[:, None])[:, :, None]).transpose(1, 2, 0, 3)
        said = (shares[given, :, :n_said] * present[given, :, None]).transpose(1, 0, 2)
        offset, rank = np.tile(self.base, (n_tasks, 1)), np.tile(np.arange(n_classes), (n_tasks, 1))
        terms = terms.reshape(n_tasks, n_classes, n_machines * n_floors)
        context = np.hstack([present.T, said.reshape(n_tasks, given.sum() * n_said)]).astype(float)
        on_weights = np.repeat(np.where(given, _WEIGHT_PRECISION, _SCALE_PRECISION), n_floors)
        sizes = n_classes * np.array([n_machines, given.sum() * n_said])
        precision = np.append(on_weights, np.repeat([_BIAS_PRECISION, _CONFUSION_PRECISION], sizes))
        design = Design(offset, terms, context, rank, n_classes)
        found = regress(design, likelihood, precision, is_likelihood=True, least=0.0)
        confusion = np.zeros((n_machines, n_said, n_classes))
        confusion[given] = found.coefficients[n_machines:].reshape(confusion[given].shape)
        weights, bias = found.weights.reshape(n_machines, -1), found.coefficients[:n_machines]
        return Trust(self.base, weights, bias, confusion), found.log_likelihood
