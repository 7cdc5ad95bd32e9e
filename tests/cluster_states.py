"""Functions that the cluster's tests run on its workers, which must be able to import them."""

import os
import signal
import sys
from types import SimpleNamespace


def as_list(source, first):
    return [source, first]


def append(state, value, padding=b""):
    state.append(value)
    return len(state)


def replace_last(state, value):
    former, state[-1] = state[-1], value
    return former


def append_or_die(state, value, doomed):
    """The process `doomed` gets SIGKILL with the change half made."""
    state.append(value)
    if os.getpid() == doomed:
        os.kill(doomed, signal.SIGKILL)
    return len(state)


def process(state):
    return os.getpid()


def lose_connection(state):
    raise ConnectionResetError


def forget():
    """As if the worker had been restarted at its address."""
    sys.modules["smallcrowd.cluster.keeper"]._kept.clear()


def pretend(version):
    """On a worker: makes the package absent, of another version, or `real` again."""
    if version == "real":
        del sys.modules["smallcrowd"]
    else:
        sys.modules["smallcrowd"] = version and SimpleNamespace(__version__=version)


def set_status(name, dask_worker):
    dask_worker.status = type(dask_worker.status)[name]
