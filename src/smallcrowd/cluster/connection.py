"""The connection to a Dask scheduler. Dask would wait for workers for ever, so a thread watches the cluster."""

import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from smallcrowd.data.errors import InputError

_POLL_SECONDS = 0.5
_SILENT_SECONDS = 30.0
"""A scheduler that is busy may be slow to answer, so it always gets this long."""
_VERSION = "smallcrowd:__version__"
_MEMORY_ADVICE = "The usual cause is too little memory: add workers, or raise their --memory-limit."


class ClusterError(InputError):
    """The cluster cannot do the work."""


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A new client, from an address or a `distributed.Client`. Leaving the block frees all that it made."""
    try:
        import dask
        from distributed import Client, KilledWorker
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
    timeout = float(dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
    try:
        opening = _in_background(partial(Client, address, security=security, timeout=timeout, set_as_default=False))
        client = opening.result(2 * timeout)  # Dask's own timeout does not cover a server that accepts and is silent.
    except (ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(f"{address} is no usable address ({error}). Write it as tcp://HOST:8786.") from error
    except OSError as error:
        raise ClusterError(
            f"No Dask scheduler answered at {address} within {timeout:g} seconds. Check the address, and that "
            "`dask scheduler` is running there."
        ) from error
    watchdog = _Watchdog(client, address, timeout)
    try:
        while not watchdog.check():
            time.sleep(_POLL_SECONDS)
        _in_background(watchdog.run)
        yield client
        watchdog.check()
    except KilledWorker as error:
        raise ClusterError(f"Several Dask workers died on the same piece of work. {_MEMORY_ADVICE}") from error
    except Exception:
        watchdog.check()  # A fault of the cluster would be the real cause.
        raise
    finally:
        watchdog.done.set()
        with suppress(OSError):
            _in_background(client.close).result(timeout)


class _Watchdog:
    """`timeout` is how many seconds the cluster may have no worker, or one that is paused."""

    def __init__(self, client: Any, address: str, timeout: float) -> None:
        self.client, self.address, self.timeout = client, address, timeout
        self.done, self._fault = threading.Event(), ""
        self._versions: dict[str, object] = {}
        self._healthy_at = time.monotonic()

    def run(self) -> None:
        """Closes the client at the first fault, which ends every wait for a future."""
        try:
            while not self.done.wait(_POLL_SECONDS):
                self.check()
        except ClusterError:
            self.client.close()

    def check(self) -> bool:
        """Whether there are workers, and all of them run. Raises if the cluster has a fault, or has had one."""
        asked_at = time.monotonic()
        try:
            self._fault = self._fault or self._diagnose()
        except (OSError, CancelledError, AttributeError, RuntimeError):
            silent = f"The Dask scheduler at {self.address} stopped answering. Start it, and run this again."
            self._fault = self._fault or silent
        if self._fault:
            raise ClusterError(self._fault)
        return self._healthy_at >= asked_at

    def _diagnose(self) -> str:
        client, limit = self.client, max(self.timeout, _SILENT_SECONDS)
        alive = client.sync(client.scheduler.ncores, callback_timeout=limit).keys()
        paused = alive - client.sync(client.scheduler.ncores_running, callback_timeout=limit).keys()
        if not self._versions:  # The scheduler loads the functions that it hands out, so it needs the package too.
            asked = _in_background(partial(client.run_on_scheduler, pkgutil.resolve_name, _VERSION))
            self._versions[self.address] = asked.exception(limit) or asked.result()
        if new := sorted(alive - self._versions.keys()):
            found = client.run(pkgutil.resolve_name, _VERSION, workers=new, on_error="return")
            self._versions |= {worker: each for worker, each in found.items() if not isinstance(each, OSError)}
        own = pkgutil.resolve_name(_VERSION)
        for address, its in list(self._versions.items()):
            if its != own:
                who = f"The {'scheduler' if address == self.address else 'Dask worker'} at {address}"
                fault = f"has smallcrowd {its}" if isinstance(its, str) else f"cannot import smallcrowd ({its})"
                return f"{who} {fault}. Install smallcrowd {own} there with its dask extra, and restart it."
        if alive and not paused:
            self._healthy_at = time.monotonic()
        if time.monotonic() - self._healthy_at <= self.timeout:
            return ""
        if paused:
            return f"Dask has paused {', '.join(sorted(paused))}. {_MEMORY_ADVICE}"
        state = "lost all its workers" if len(self._versions) > 1 else "has no workers"
        return (
            f"The Dask scheduler at {self.address} {state}, and none came within {self.timeout:g} seconds. "
            f"Start some with `dask worker {self.address}`."
        )


def _in_background(function: Callable[[], Any]) -> "Future[Any]":
    """In a thread that can be abandoned, which one of a pool cannot."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="smallcrowd-dask", daemon=True).start()
    return outcome
