"""Partitions stay on the Dask workers, and come back after a loss."""

import operator

import pytest
from support import cluster_states as states

from smallcrowd import simulate
from smallcrowd.cluster.connection import ClusterError, connect
from smallcrowd.cluster.partitions import DaskPartitions
from smallcrowd.cluster.reading import read_partitions
from smallcrowd.models.engine.problem import Problem

LABELS = simulate("custom", tasks=2000, labels_per_task=3, workers=20, classes=3, seed=0).labels
LARGE = bytes(1 << 20)


def ten_partitions(client):
    return DaskPartitions(client, read_partitions(client, LABELS, n_partitions=10), Problem.of, shares=False)


def test_a_worker_killed_in_the_middle_of_a_pass(cluster):
    with connect(cluster.address) as client:
        partitions = ten_partitions(client).prepare(states.count_labels)
        before = list(partitions.map(operator.pos))
        name, doomed = next(iter(cluster.workers.items()))
        try:
            assert list(partitions.map(states.same_or_die, doomed.pid, LARGE)) == before
            assert doomed.poll() == -9
        finally:
            cluster.kill(name)
    assert sum(before) == len(LABELS)


def test_the_scheduler_keeps_nothing_of_past_passes_or_of_a_client_that_left(cluster):
    def on_scheduler():
        return cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    with connect(cluster.address) as client:
        partitions = ten_partitions(client)
        for _ in range(5):
            assert len(list(partitions.map(operator.is_, LARGE))) == 10
        cluster.wait_until(lambda: on_scheduler() == 21)  # Each partition, its labels, and the call that made them.
        assert min(cluster.client.run(states.n_partitions).values()) > 0
    cluster.wait_until(lambda: on_scheduler() == 0 and not any(cluster.client.run(states.n_partitions).values()))


def test_an_error_on_a_worker_is_raised_here(cluster):
    with pytest.raises(TypeError, match="not subscriptable"), connect(cluster.address) as client:
        list(ten_partitions(client).map(operator.getitem, 5))


def test_work_that_kills_every_worker_is_given_up(cluster):
    def allow(dask_scheduler, failures):
        dask_scheduler.allowed_failures = failures

    cluster.client.run_on_scheduler(allow, failures=0)
    name, doomed = next(iter(cluster.workers.items()))
    try:
        with pytest.raises(ClusterError, match="died on the same piece of work"), connect(cluster.address) as client:
            list(ten_partitions(client).map(states.same_or_die, doomed.pid))
    finally:
        cluster.kill(name)
        cluster.client.run_on_scheduler(allow, failures=3)
