"""Functions that the cluster's tests run on its workers, which must be able to import them."""

import os
import signal
import sys
from types import SimpleNamespace


def count_labels(problem):
    return len(problem.labels)


def same_or_die(partition, doomed, padding=b""):
    """The process `doomed` gets SIGKILL."""
    if os.getpid() == doomed:
        os.kill(doomed, signal.SIGKILL)
    return partition


def n_partitions(dask_worker):
    return sum(type(value).__name__ == "_Partition" for value in dask_worker.data.values())


def pretend(version):
    """On a worker: makes the package absent, of another version, or `real` again."""
    if version == "real":
        del sys.modules["smallcrowd"]
    else:
        sys.modules["smallcrowd"] = version and SimpleNamespace(__version__=version)


def set_status(name, dask_worker):
    dask_worker.status = type(dask_worker.status)[name]
