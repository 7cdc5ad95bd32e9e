"""Minimising a smooth loss of a few thousand values at most."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats


def minimum(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats, bounds: list[tuple[float, float]] | None = None
) -> Floats:
    """`loss` also returns its gradient. `bounds` has the least and the most of each value."""
    from scipy.optimize import minimize

    # The optimiser's matrices are tiny, and waking BLAS threads for them costs more than all the rest.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
