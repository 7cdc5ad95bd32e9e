"""When an iterative fit stops: the cap, the tolerance, the progress shown, and the warning."""

import inspect
import traceback
import warnings
from collections.abc import Callable
from typing import NamedTuple

from smallcrowd.data import checks
from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.data.progress import steps


class Convergence(NamedTuple):
    n_iter: int
    converged: bool
    """Whether the tolerance was met."""


class Iterations:
    """Checks its settings when made, so that bad ones are refused before any work."""

    def __init__(self, title: str, max_iter: int, tol: float) -> None:
        self.title, self.max_iter, self.tol = title, checks.whole("max_iter", max_iter), checks.number("tol", tol)

    def run(self, step: Callable[[int], float], mend: Callable[[], bool] = lambda: False) -> Convergence:
        """Calls `step(1)`, `step(2)` and so on, until one returns a movement below `tol`.

        Before the end, while an iteration is still left, `mend` may change the state and return True. The fit then
        goes on, and `mend` is not asked again.
        """
        mended, converged, number = False, False, 0
        with steps(f"Fitting {self.title}, iteration", self.max_iter) as advance:
            while number < self.max_iter and not converged:
                number += 1
                converged = bool(step(number) < self.tol)
                advance()
                ending = number < self.max_iter and (converged or number == self.max_iter - 1)
                if ending and not mended and mend():
                    mended, converged = True, False
        if self.tol and not converged:
            message = (
                f"The model {self.title} stopped at its cap of {self.max_iter} iterations before it settled. "
                "Raise --max-iter (max_iter) or --tol (tol)."
            )
            # The warning points at the first code outside the package.
            modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
            level = next((at for at, name in enumerate(modules, 1) if not name.startswith("smallcrowd.")), 1)
            warnings.warn(message, ConvergenceWarning, stacklevel=level)
        return Convergence(number, converged)
