"""Faults that a real Label Studio cannot be made to have, from a scripted server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from smallcrowd import InputError
from smallcrowd.web.api import projects
from smallcrowd.web.labelstudio import following
from smallcrowd.web.labelstudio.client import ATTEMPTS, Client, Unavailable

PROJECT = 200, {"parsed_label_config": {}}, {}
DROP = None, None, None


@pytest.fixture
def scripted():
    """Returns a client whose requests get these answers in turn, the requests it made, and its waits."""
    script, asked, waits, clients = [], [], [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append((self.path, self.headers.get("Authorization")))
            status, body, headers = script.pop(0)
            if status is not None:
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = answer

    def start(*answers, key="legacy"):
        script.extend(answers)
        clients.append(client := Client(f"http://127.0.0.1:{server.server_port}/studio", key))
        client.retrying.sleep = waits.append
        return client, asked, waits

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield start
        server.shutdown()
    for each in clients:
        each.close()


def test_it_backs_off_for_longer_each_time_and_as_long_as_it_is_asked(scripted):
    client, asked, waits = scripted((503, {}, {}), DROP, (502, {}, {}), (429, {}, {"Retry-After": "90"}), PROJECT)
    client.project(1)
    assert asked == [("/studio/api/projects/1/", "Token legacy")] * 5
    assert [int(wait) for wait in waits] == [1, 2, 4, 90]


def test_it_gives_up_without_quoting_the_body(scripted):
    client, asked, _ = scripted(*[(500, {"token": "secret"}, {})] * ATTEMPTS)
    with pytest.raises(Unavailable, match=r"^Label Studio answered 500 to GET /api/projects/1/\.$"):
        client.project(1)
    assert len(asked) == ATTEMPTS


def test_an_access_token_that_has_expired_is_renewed(scripted):
    granted = [(200, {"access": name}, {}) for name in ("first", "second")]
    client, asked, _ = scripted(granted[0], PROJECT, (401, {}, {}), granted[1], PROJECT, key="a.b.c")
    client.project(1)
    client.project(1)
    assert [header for _, header in asked] == [None, "Bearer first", "Bearer first", None, "Bearer second"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, {}, {"Location": "/elsewhere"}), "that a browser ends up at"),
        ((200, "<html>", {}), "does not answer as Label Studio does"),
        ((401, {}, {}), "refuses the token"),
    ],
)
def test_a_lasting_fault_is_not_retried(scripted, answer, cause):
    client, asked, _ = scripted(answer)
    with pytest.raises(InputError, match=cause):
        client.project(1)
    assert len(asked) == 1


def test_a_server_that_ignores_the_paging_does_not_loop_for_ever(scripted):
    client, _, _ = scripted(*[(200, {"tasks": [{"id": 1}], "total": 9}, {})] * 2)
    with pytest.raises(InputError, match="does not list tasks by id"):
        list(client.tasks(1))


@pytest.mark.parametrize(
    "url", ["localhost:8080", "ftp://localhost", "http://", "http://a:b@localhost", "http://localhost:x"]
)
def test_a_bad_address_is_refused(url):
    with pytest.raises(InputError, match="--url must be"):
        Client(url, "key")


def test_following_outlasts_an_outage(monkeypatch):
    script, waits, passes, warnings = ["first", *[Unavailable("Down.")] * 6, "later", KeyboardInterrupt()], [], [], []

    def step(_):
        if isinstance(outcome := script.pop(0), BaseException):
            raise outcome
        return outcome

    monkeypatch.setattr(following.Connector, "step", step)
    monkeypatch.setattr(following, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(following, "close_old_connections", lambda: None)
    with pytest.raises(KeyboardInterrupt):
        following.Connector(None, None, 1).follow(10, passes.append, warnings.append)
    assert (passes, waits) == (["first", "later"], [10, 20, 40, 80, 160, 300, 300, 10])
    assert warnings[0] == "Down. Trying again in 20 seconds."


def test_a_dry_run_does_not_list_tasks_where_that_would_make_predictions(db, scripted):
    projects.create("pets", classes=["cat", "dog"])
    remote = {"parsed_label_config": {"kind": {"type": "Choices"}}, "evaluate_predictions_automatically": True}
    client, asked, _ = scripted((200, remote, {}))
    with pytest.raises(InputError, match="generates predictions"):
        following.Connector(projects.find("pets").project, client, 1, dry_run=True).step()
    assert len(asked) == 1
