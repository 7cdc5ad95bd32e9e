"""The connection to a Dask scheduler. Dask waits for workers for ever, so every wait here is watched."""

import contextvars
import pkgutil
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from smallcrowd.data.errors import InputError
from smallcrowd.data.progress import remark

Result = TypeVar("Result")

_POLL_SECONDS = 0.25
_SILENT_SECONDS = 30.0
"""A scheduler that is busy may be slow to answer, so it always gets this long."""
_VERSION = "smallcrowd:__version__"


class ClusterError(InputError):
    """The cluster cannot do the work."""


class WorkerLost(Exception):
    """A worker went away with something that was needed."""


@contextmanager
def connect(scheduler: Any) -> Iterator["Link"]:
    """From an address or a `distributed.Client`. The link has its own client, so closing it frees all that it made."""
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        advice = "In the project's folder, run: pip install '.[dask]'"
        raise ClusterError(f"--scheduler needs Dask ({error}). {advice}") from error
    if isinstance(scheduler, Client):
        if scheduler.scheduler is None:
            raise ClusterError("The Dask client that was given as the scheduler is closed.")
        address, security = scheduler.scheduler.address, scheduler.security
    elif isinstance(scheduler, str) and scheduler.strip():
        address, security = scheduler.strip(), None
    else:
        raise ClusterError(f"--scheduler must be an address such as tcp://HOST:8786, or a Client, not {scheduler!r}.")
    patience = float(dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
    try:
        opening = _in_background(lambda: Client(address, security=security, timeout=patience, set_as_default=False))
        client = opening.result(2 * patience)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(f"{address} is no usable address ({error}). Write it as tcp://HOST:8786.") from error
    except OSError as error:
        raise ClusterError(
            f"No Dask scheduler answered at {address} within {patience:g} seconds. Check the address, and that "
            "`dask scheduler` is running there."
        ) from error
    try:
        link = Link(client, address, patience)
        link.check()
        yield link
    finally:
        with suppress(OSError):
            _in_background(client.close).result(patience)


class Link:
    """`patience` is how many seconds the cluster may be without a worker that runs."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        self.client, self.address, self.patience = client, address, patience
        self._vetted: set[str] = set()

    def check(self) -> None:
        """The scheduler loads the functions that it hands out, so it needs this package as the workers do."""
        asked = _in_background(lambda: self.client.run_on_scheduler(pkgutil.resolve_name, _VERSION))
        if not wait([asked], max(self.patience, _SILENT_SECONDS)).done:
            raise self._silent()
        _require_version(f"The scheduler at {self.address}", asked.exception() or asked.result())
        self.workers()

    def workers(self) -> dict[str, int]:
        """The threads of each worker by its address, once there is one. Each runs this version of the package."""
        due, said = time.monotonic() + self.patience, False
        while True:
            if alive := self._members("ncores"):
                with suppress(WorkerLost):
                    self._vet(sorted(alive.keys() - self._vetted))
                    return alive
            if time.monotonic() > due:
                raise self._deserted()
            said = said or remark(f"Waiting up to {self.patience:g} seconds for a Dask worker.")
            time.sleep(_POLL_SECONDS)

    def watch(self, function: Callable[[], Result]) -> Result:
        """Calls a function that waits for ordinary Dask tasks, which any worker may run, or run again."""
        from distributed import KilledWorker

        try:
            return self._wait(function, ())
        except KilledWorker as error:
            raise ClusterError(f"Several Dask workers died on the same piece of work. {MEMORY_ADVICE}") from error
        except (CancelledError, OSError, ImportError, AttributeError) as error:
            self.workers()  # A silent scheduler, or a new worker with other code, would be the real cause.
            if isinstance(error, CancelledError):
                raise ClusterError(f"The cluster dropped work that it cannot do again ({error}).") from error
            raise

    def watch_on(self, workers: Collection[str], function: Callable[[], Result]) -> Result:
        """Calls a function that waits for these very workers. Raises `WorkerLost` if one of them goes."""
        from distributed import KilledWorker

        try:
            return self._wait(function, workers)
        except (CancelledError, OSError, KilledWorker) as error:
            time.sleep(_POLL_SECONDS)  # For the scheduler to learn of it too.
            raise WorkerLost(str(error)) from error
        except (WorkerLost, ClusterError):
            raise
        except Exception as error:
            # Dask answers in many ways when it is given the address of a worker that it no longer has.
            if gone := set(workers) - self._members("ncores").keys():
                raise WorkerLost(f"{', '.join(sorted(gone))} went away") from error
            raise

    def _wait(self, function: Callable[[], Result], needed: Collection[str]) -> Result:
        def with_client() -> Result:
            with self.client.as_current():
                return function()

        outcome, well_at = _in_background(with_client), time.monotonic()
        while not wait([outcome], _POLL_SECONDS).done:
            alive, running = self._members("ncores"), self._members("ncores_running")
            if gone := set(needed) - alive.keys():
                raise WorkerLost(f"{', '.join(sorted(gone))} went away")
            if running and running.keys() >= set(needed):
                well_at = time.monotonic()
            elif time.monotonic() - well_at > self.patience:
                paused = ", ".join(sorted(set(needed or alive) - running.keys()))
                raise ClusterError(f"Dask has paused {paused}. {MEMORY_ADVICE}") if alive else self._deserted()
        return outcome.result()

    def _members(self, question: str) -> dict[str, int]:
        try:
            asked = _in_background(lambda: self.client.sync(getattr(self.client.scheduler, question)))
            return dict(asked.result(max(self.patience, _SILENT_SECONDS)))
        except (OSError, CancelledError, AttributeError, RuntimeError) as error:
            raise self._silent() from error

    def _vet(self, new: list[str]) -> None:
        if new:
            found = self.watch_on(
                new, lambda: self.client.run(pkgutil.resolve_name, _VERSION, workers=new, on_error="return")
            )
            for address, version in found.items():
                if isinstance(version, OSError):
                    raise WorkerLost(str(version))
                _require_version(f"The Dask worker at {address}", version)
                self._vetted.add(address)

    def _silent(self) -> ClusterError:
        return ClusterError(f"The Dask scheduler at {self.address} stopped answering. Start it, and run this again.")

    def _deserted(self) -> ClusterError:
        state = "lost all its workers" if self._vetted else "has no workers"
        return ClusterError(
            f"The Dask scheduler at {self.address} {state}, and none came within {self.patience:g} seconds. "
            f"Start some with `dask worker {self.address}`."
        )


MEMORY_ADVICE = "The usual cause is too little memory: add workers, or raise their --memory-limit."


def _require_version(who: str, found: object) -> None:
    own = pkgutil.resolve_name(_VERSION)
    if found != own:
        fault = f"has smallcrowd {found}" if isinstance(found, str) else f"cannot import smallcrowd ({found})"
        raise ClusterError(f"{who} {fault}. Install smallcrowd {own} there with its dask extra, and restart it.")


def _in_background(function: Callable[[], Result]) -> "Future[Result]":
    """In a thread that can be abandoned, which one of a pool cannot."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="smallcrowd-dask", daemon=True).start()
    return outcome
