"""What cannot work on a cluster ends in an error that names the cause."""

import socket
import subprocess
import sys
from pathlib import Path

import dask
import pytest
from distributed import Client
from support import cluster_states as states

import smallcrowd
from smallcrowd import DawidSkene, aggregate, read_labels
from smallcrowd.cluster.connection import connect
from smallcrowd.data.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "bumblebees"
LABELS = EXAMPLE / "past.csv"


def impatient():
    return dask.config.set({"distributed.comm.timeouts.connect": "2s"})


@pytest.fixture
def unused_address():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own, f"tcp://127.0.0.1:{own.getsockname()[1]}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "report.html"], "--report needs all labels in one process"),
        (["--model", "naive-bayes", "--gold", EXAMPLE / "gold.csv"], "naive-bayes cannot run on a cluster"),
        (["--model", "majority", "--worker-groups", LABELS], "majority cannot use a task prior or worker groups"),
        (["--max-iter", 0], "max_iter"),
        (["--model", "dawid-skene", "--smoothing", -1], "smoothing"),
        (["--rename", "a"], "--rename needs OLD=NEW"),
        (["-o", "result.doc"], "result.doc"),
    ],
)
def test_refused_before_connecting(run, unused_address, options, message):
    assert message in run("aggregate", LABELS, *options, "--scheduler", unused_address[1], code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scheduler": 8786}, "must be an address"),
        ({"scheduler": " "}, "must be an address"),
        ({"scheduler": "tcp://127.0.0.1"}, "no usable address"),
        ({"scheduler": "gopher://127.0.0.1:1"}, "no usable address"),
        ({"reading": {"tasks": "id"}}, "no reading option 'tasks'. Did you mean 'task'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        aggregate(LABELS, **arguments)


def test_reading_options_for_labels_that_were_read():
    with pytest.raises(InputError, match="have been read already"):
        aggregate(read_labels(LABELS), reading={"task": "id"})


def test_without_dask_the_command_gets_as_far_as_naming_the_extra(unused_address):
    script = "import sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
    script += "from smallcrowd.cli.main import main; main(['aggregate', *sys.argv[1:]])"
    command = [sys.executable, "-c", script, LABELS, "--scheduler", unused_address[1]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[dask]'" in done.stderr


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_that_does_not_answer(run, unused_address, listening):
    own, address = unused_address
    if listening:
        own.listen()
    with impatient():
        assert (
            f"No Dask scheduler answered at {address}" in run("aggregate", LABELS, "--scheduler", address, code=2).err
        )


def test_a_closed_client(cluster):
    with Client(cluster.address, set_as_default=False) as client:
        pass
    with pytest.raises(InputError, match="is closed"):
        aggregate(LABELS, scheduler=client)


def test_a_cluster_that_is_unfit_and_then_falls_apart(empty_cluster, monkeypatch):
    """One story, since each process takes seconds to start."""
    cluster = empty_cluster
    with monkeypatch.context() as patch:
        patch.setattr(smallcrowd, "__version__", "0.0.1")
        with pytest.raises(InputError, match=r"The scheduler at .* has smallcrowd .* 0\.0\.1 there"):
            aggregate(LABELS, scheduler=cluster.address)
    with impatient(), pytest.raises(InputError, match="has no workers, and none came within 2 seconds"):
        aggregate(LABELS, scheduler=cluster.address)

    (name,) = cluster.add_workers()
    for fault, message in [(None, "cannot import smallcrowd"), ("0.0.1", r"has smallcrowd 0\.0\.1")]:
        cluster.client.run(states.pretend, fault)
        with pytest.raises(InputError, match=f"The Dask worker at {cluster.addresses()[name]} {message}"):
            aggregate(LABELS, scheduler=cluster.address)
    cluster.client.run(states.pretend, "real")

    def wait_after(fault, *arguments):
        with impatient(), connect(cluster.address) as client:
            fault(*arguments)
            client.submit(abs, -1).result()

    with pytest.raises(InputError, match="paused them for want of memory"):
        wait_after(cluster.client.run, states.set_status, "paused")
    cluster.client.run(states.set_status, "running")

    class Deserted(DawidSkene):
        def estimate(self, counts):
            if counts.previous is not None:
                assert all(cluster.client.run(states.n_partitions).values())
                cluster.kill(name)
            return super().estimate(counts)

    model = Deserted(max_iter=1, tol=0).fit(LABELS).set_params(max_iter=5)
    with impatient(), pytest.raises(InputError, match="lost all its workers"):
        aggregate(LABELS, model=model, scheduler=cluster.address)
    assert not hasattr(model, "labels_")

    cluster.add_workers()
    with pytest.raises(InputError, match="stopped answering"):
        wait_after(cluster.scheduler.kill)
