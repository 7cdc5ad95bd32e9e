"""Partitions of any kind stay on the workers, and come back after a loss. Here each is a list of what it was told."""

import operator
from contextlib import closing, contextmanager

import cluster_states as states
import pytest

from smallcrowd.cluster import held as holding
from smallcrowd.cluster import keeper
from smallcrowd.cluster.held import Held
from smallcrowd.cluster.journal import Journal
from smallcrowd.cluster.link import ClusterError, connect

LARGE = bytes(1 << 20)


@contextmanager
def lists(cluster, number):
    with connect(cluster.address) as link:
        sources = link.client.map(operator.pos, range(number), pure=False)
        with closing(Held(link, sources, states.as_list, [("first",)] * number)) as held:
            yield held


def test_a_worker_killed_in_the_middle_of_a_change(cluster):
    with lists(cluster, 10) as held:
        held.change(states.append, "a", LARGE)
        for value in "bcd":
            held.change(states.replace_last, value, afresh=True)
        processes = held.ask(states.process)
        name, doomed = next(iter(cluster.workers.items()))
        assert processes.count(doomed.pid) == 5
        try:
            assert held.change(states.append_or_die, "e", doomed.pid) == [4] * 10
            assert doomed.poll() == -9
        finally:
            cluster.kill(name)
        assert held.ask(list) == [[number, "first", "d", "e"] for number in range(10)]


def test_a_large_call_for_a_worker_that_the_scheduler_has_dropped(cluster):
    with lists(cluster, 2) as held:
        held.change(states.append, "a")
        cluster.kill(min(cluster.addresses().values()))  # The one from which the others would fetch the call.
        cluster.wait_until(lambda: len(cluster.addresses()) == 1)
        assert held.change(states.append, "b", LARGE) == [4, 4]


def test_a_worker_that_forgot_its_partitions_gets_them_again(cluster):
    with lists(cluster, 4) as held:
        held.change(states.append, "a")
        cluster.client.run(states.forget, workers=[min(cluster.addresses().values())])
        assert held.ask(list) == [[number, "first", "a"] for number in range(4)]


def test_the_scheduler_keeps_nothing_of_past_calls_and_the_workers_nothing_of_a_client_that_left(cluster):
    def on_scheduler():
        return cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    with lists(cluster, 4) as held:
        for value in range(5):
            held.change(states.append, value, LARGE)
        cluster.wait_until(lambda: on_scheduler() == 8)  # A source and a lease for each partition.
        assert sum(cluster.client.run(keeper.n_kept).values()) >= 4
        held._link.client.close()
        cluster.wait_until(lambda: not any(cluster.client.run(keeper.n_kept).values()))
        assert on_scheduler() == 0


def test_an_error_on_a_worker_is_raised_here(cluster):
    with lists(cluster, 2) as held, pytest.raises(IndexError):
        held.ask(operator.getitem, 5)


def test_work_that_never_gets_through_is_given_up(cluster, monkeypatch):
    monkeypatch.setattr(holding, "MOST_LOSSES", 2)
    with lists(cluster, 2) as held, pytest.raises(ClusterError, match="lost 2 times in a row"):
        held.change(states.lose_connection)


def test_the_journal_forgets_only_what_an_afresh_change_replaces():
    with closing(Journal()) as journal:
        for number, afresh in enumerate([False, True, True, False, True, True, True], 1):
            journal.add(number, b"x" * (10 - number), afresh)
        assert list(journal) == [(1, b"x" * 9), (3, b"x" * 7), (4, b"x" * 6), (7, b"x" * 3)]
        assert (journal.complete, journal.size) == (True, 25)


def test_the_journal_does_not_fill_the_disk(full_disk):
    journal = Journal()
    journal.add(1, b"x", False)
    assert (journal.complete, list(journal)) == (False, [])
