"""A real Dask scheduler and its workers, each a process of its own, on loopback only."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client

import smallcrowd

# Dask binds every interface unless each of its servers is given a host.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
DEADLINE = 90
SEARCH_PATH = os.pathsep.join([str(Path(__file__).parents[1]), str(Path(smallcrowd.__file__).parents[1])])
"""So that the cluster runs the very code under test, and can import the tests' own functions."""


class Cluster:
    """`address` is the scheduler's, `client` is connected to it, and `workers` has each live process by name."""

    def __init__(self, folder):
        self.folder, self.workers, self.started, self.client = folder, {}, [], None

    def start(self, **environment):
        contact = self.folder / "scheduler.json"
        self.scheduler = self._launch(
            "scheduler", "scheduler", "--port", "0", "--scheduler-file", contact, **environment
        )
        self.wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]
        self.client = Client(self.address, set_as_default=False, timeout=DEADLINE)

    def addresses(self):
        """The address of each worker that the scheduler knows, by name."""
        known = self.client.scheduler_info(n_workers=-1)["workers"]
        return {worker["name"]: address for address, worker in known.items()}

    def add_workers(self, number=1, *, options=(), **environment):
        """Returns their names, once the scheduler has them."""
        names = [f"worker-{len(self.started) + more}" for more in range(number)]
        for name in names:
            settings = ["--name", name, "--no-nanny", "--nthreads", "1", "--memory-limit", "0", *options]
            self.workers[name] = self._launch(name, "worker", self.address, *settings, **environment)
        self.wait_until(lambda: set(self.addresses()) == set(self.workers))
        return names

    def kill(self, worker):
        """Sends SIGKILL to the worker of this name or address. The scheduler may not know yet when this returns."""
        name = worker if worker in self.workers else {at: name for name, at in self.addresses().items()}[worker]
        process = self.workers.pop(name)
        process.kill()
        process.wait()

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting; the cluster's logs are in {self.folder}"
            time.sleep(0.05)

    def stop(self):
        if self.client is not None:
            self.client.close()
        for process in reversed(self.started):
            process.kill()
            process.wait()

    def _launch(self, name, role, *arguments, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *map(str, arguments)]
        usual = {"DASK_TEMPORARY_DIRECTORY": str(self.folder), "PYTHONPATH": SEARCH_PATH}
        with (self.folder / f"{name}.log").open("w") as log:
            self.started.append(subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | usual | environment))
        return self.started[-1]


def _running(folder, **environment):
    cluster = Cluster(folder)
    try:
        cluster.start(**environment)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="session")
def _shared_cluster(tmp_path_factory):
    yield from _running(tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def cluster(_shared_cluster):
    """A scheduler with two workers. Those that a test kills are replaced before the next."""
    _shared_cluster.add_workers(2 - len(_shared_cluster.workers))
    return _shared_cluster


@pytest.fixture
def client(cluster):
    return cluster.client


@pytest.fixture
def empty_cluster(tmp_path_factory):
    """A scheduler for one test alone, without workers, and as the guide starts one but with less patience."""
    yield from _running(tmp_path_factory.mktemp("cluster"), DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT="2s")
