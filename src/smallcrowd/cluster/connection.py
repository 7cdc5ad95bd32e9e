"""The connection to a Dask scheduler, sending values over it, and its faults as errors that say what to do."""

import asyncio
import pkgutil
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker, Security, comm
from distributed.scheduler import NoValidWorkerError, NoWorkerError

from smallcrowd.data import InputError

_VERSION = "smallcrowd:__version__"


class ClusterError(InputError):
    """The cluster cannot do the work."""


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A new client, from an address or a `distributed.Client`. Leaving the block frees all that it made."""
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
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs a loop.
            thread.submit(asyncio.run, _greet(address, security, timeout)).result()
        client = Client(address, security=security, timeout=timeout, set_as_default=False)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(f"{address} is no usable address ({error}). Write it as tcp://HOST:8786.") from error
    except OSError as error:
        raise ClusterError(
            f"No Dask scheduler answered at {address} within {timeout:g} seconds. Check the address, and that "
            "`dask scheduler` is running there."
        ) from error
    start = f"Start some with `dask worker {address}`."
    try:
        _check_version(f"The scheduler at {address}", _on_scheduler(client))
        try:
            client.wait_for_workers(1, timeout)
        except TimeoutError:
            raise ClusterError(f"{address} has no workers, and none came within {timeout:g} seconds. {start}") from None
        for worker, version in client.run(pkgutil.resolve_name, _VERSION, on_error="return").items():
            _check_version(f"The Dask worker at {worker}", version)
        yield client
    except KilledWorker as error:
        advice = "The usual cause is too little memory: add workers, or raise their --memory-limit."
        raise ClusterError(f"Several Dask workers died on the same piece of work. {advice}") from error
    except (NoWorkerError, NoValidWorkerError) as error:
        raise ClusterError(f"{address} lost all its workers, or paused them for want of memory. {start}") from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | comm.CommClosedError):
            raise
        raise ClusterError(
            f"The Dask scheduler at {address} stopped answering. Start it, and run this again."
        ) from error
    finally:
        client.close()


def upload(client: Any, value: object) -> Any:
    """A future of a value. Unlike one that is scattered, it outlives its worker, since the scheduler has a copy."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_same, value, pure=False)


def _same(value: object) -> object:
    return value


async def _greet(address: str, security: Any, timeout: float) -> None:
    """A client would wait for ever on a server that accepts and is silent, and one that fails to start can deadlock."""
    options = (security or Security()).get_connection_args("client")
    await (await asyncio.wait_for(comm.connect(address, timeout, **options), timeout)).close()


def _on_scheduler(client: Any) -> object:
    """The scheduler loads the functions that it hands out, so it needs the package too."""
    try:
        return client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
    except ImportError as error:
        return error


def _check_version(who: str, its: object) -> None:
    if its != (own := pkgutil.resolve_name(_VERSION)) and not isinstance(its, OSError):
        fault = f"has smallcrowd {its}" if isinstance(its, str) else f"cannot import smallcrowd ({its})"
        raise ClusterError(f"{who} {fault}. Install smallcrowd {own} there with its dask extra, and restart it.")
