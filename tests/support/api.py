"""A real site in processes of its own, and a client for the API in this one."""

import os
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
import pytest

from smallcrowd import fit_rule

CLASSES = ["cat", "dog", "fox"]
FIELDS = ["task", "status", "label", "probability", "n_labels", "reason"]
own_target = pytest.mark.skipif(
    not os.environ.get("SMALLCROWD_PLATFORM_TESTS"), reason="it is slow or needs Label Studio: make test-platforms"
)


def as_frame(rows):
    return pl.DataFrame(rows, schema=["task", "worker", "label"], orient="row")


def plain_rule(rows):
    """Two who agree settle a task, and a split crowd goes to an expert at five. A fitted bar would be less plain."""
    policy = {"min_labels": 2, "max_labels": 5, "give_up": False}
    return fit_rule(as_frame(rows), model="one-coin", threshold=0.9, policy=policy)


def as_json(rows):
    return [{"task": task, "worker": worker, "label": label} for task, worker, label in rows]


def assert_same_decisions(given, expected):
    """`given` are the API's, and `expected` is the frame from `decide`."""
    given, expected = {each["task"]: each for each in given}, expected.to_dicts()
    assert sorted(given) == sorted(str(row["task"]) for row in expected)
    for row in expected:
        own = given[str(row.pop("task"))]
        assert abs(own["probability"] - row.pop("probability")) < 1e-9
        assert {name: own[name] for name in row} == row


class Api:
    """Calls one project through Django's test client, and checks each status."""

    def __init__(self, slug, token):
        from django.test import Client

        self.slug, self.token, self.client = slug, token, Client(enforce_csrf_checks=True)

    def send(self, method, route, body=None, code=200, **query):
        from json import dumps
        from urllib.parse import urlencode

        address = f"/api/v1/projects/{self.slug}/{route}".rstrip("/") + (f"?{urlencode(query)}" if query else "")
        content = body if isinstance(body, bytes) else b"" if body is None else dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} if self.token and "caesar/" not in route else {}
        response = self.client.generic(method, address, content, "application/json", headers=headers)
        assert response.status_code == code, response.content[:500]
        return response

    def __call__(self, *arguments, **options):
        return self.send(*arguments, **options).json()

    def post(self, rows, **options):
        return self("POST", "labels", as_json(rows), **options)

    def agree(self, task, label="cat", n=4):
        return self.post([(task, f"w{number}", label) for number in range(n)])[-1]


def shell_environment():
    """These sites are on SQLite, whichever database the other tests use."""
    return {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}


def command(*arguments, code=0, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "smallcrowd", *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=shell_environment() | variables,
        timeout=180,
    )
    assert done.returncode == code, done.stderr
    return done


@contextmanager
def running(*arguments, log, **variables):
    with log.open("a") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", "smallcrowd", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=shell_environment() | variables,
        )
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def served(folder, port=0):
    """The server's process and address. Its log is beside the folder."""
    log = folder.with_suffix(".log")
    with running("serve", folder, "--port", port, log=log) as process:
        line = process.stdout.readline()
        assert line.startswith("Serving at"), log.read_text()
        yield process, line.split()[-1].rstrip("/")
