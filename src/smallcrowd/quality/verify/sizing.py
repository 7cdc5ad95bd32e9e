"""How large the random sample must be.

Each task is in the sample with the same probability, its `rate`. So the wrong labels that the sample misses before it
finds k + 1 of them follow a negative binomial distribution, whichever tasks they lie in.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betainccinv, ndtri

from smallcrowd.data import Floats

_QUANTILES = ndtri((np.arange(25) + 0.5) / 25)


class Sampling(NamedTuple):
    rate: float
    allowance: int
    """The sampled errors that the accepted tasks may have."""
    checks: int
    """The expected number of tasks that an expert will see."""


def allowed_errors(n_tasks: float, target: float) -> int:
    return math.floor(n_tasks * (1 - target) + 1e-7)


def missed_at_most(found: int, rate: float, risk: float, n_tasks: int) -> int:
    """A bound on the errors outside a sample that `found` some. It fails with a probability of `risk` at most."""
    return bisect_left(range(n_tasks), 1 - risk, key=lambda missed: float(betainc(found + 1, missed + 1, rate)))


def cheapest_sampling(error_rates: Floats, allowed: int, risk: float, errors_seen: int, extra: float = 0) -> Sampling:
    """Of those that leave more than `allowed` errors with a probability of `risk`, the one with the fewest checks.

    A larger sample costs more, but lets more tasks be accepted. `error_rates` (task,) may be off by a common factor,
    the less so the more errors they were learned from. They are taken a little high, because a sample that is
    too small costs far more than one that is too large. `extra` errors are supposed to lie among the surest.
    """
    variance = 1 / (errors_seen + 2)
    errors = extra + np.cumsum(np.sort(error_rates))
    allowance = np.unique(np.geomspace(1, 4 * allowed + 2, 80).astype(int)) - 1
    rate = betainccinv(allowance + 1, allowed + 1, risk)
    spread = np.sqrt(1 / (allowance + 1) + variance)
    reach = (allowance + 1) / rate * np.exp(_QUANTILES[:, None] * spread)
    accepted = np.searchsorted(errors * np.exp(np.sqrt(variance) / 3), reach).mean(axis=0)
    best = int(np.argmax(accepted * (1 - rate)))
    checks = len(errors) - np.searchsorted(errors, reach[:, best]).mean() * (1 - rate[best])
    return Sampling(float(rate[best]), int(allowance[best]), min(round(checks), max(len(errors) - allowed, 0)))
