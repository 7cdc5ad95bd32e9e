import logging
import re
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from django.db import connection
from support.api import CLASSES, Api

from smallcrowd import InputError
from smallcrowd.web.api import access, caesar, projects
from smallcrowd.web.api.urls import api as described
from smallcrowd.web.consensus.models import Label, Task
from smallcrowd.web.consensus.projects import create_project

BODY = {"probabilities": {"cat": 1}, "task": "t", "worker": "w0", "label": "dog", "extracts": []}
ROUTES = [
    (method.upper(), path.partition("{slug}")[2].lstrip("/"))
    for path, methods in described.get_openapi_schema()["paths"].items()
    for method in methods
]


def call(api, method, route, status):
    route = route.format(task="t", token=api.token or "-")
    return api.send(method, route, BODY, status, task="t", worker="w0")


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_every_route_takes_only_its_own_project_s_live_token(make, method, route):
    own, other = make("own", classes=CLASSES), make("other", classes=CLASSES)
    own.agree("t")
    before = list(Task.objects.values()), list(Label.objects.values())
    number, revoked = projects.issue_token(projects.find("own"))
    Api("own", revoked)("GET", "")
    projects.revoke_token(projects.find("own"), str(number))
    for token in (None, "smallcrowd_0", revoked, own.token[:-1]):
        assert call(Api("own", token), method, route, 401)["WWW-Authenticate"] == "Bearer"
    refusals = {call(Api(slug, other.token), method, route, 403).content for slug in ("own", "site", "unknown")}
    assert len(refusals) == 1
    assert (list(Task.objects.values()), list(Label.objects.values())) == before
    call(own, method, route, 204 if "caesar" in route else 200)


def test_projects_with_the_same_ids_share_nothing(make):
    own, other = make("own", classes=CLASSES), make("other", classes=CLASSES)
    own.agree("t")
    own("PUT", "tasks/t/gold", {"label": "cat"})
    own.agree("open")
    assert other("GET", "tasks")["items"] == []
    assert other("POST", "next", {"worker": "x"}) == {"task": None}
    for table in ("decisions", "labels", "gold", "caesar"):
        assert other("GET", "export", table=table, format="json") == []
    other("GET", "tasks/t", code=404)
    other("PUT", "tasks/t/gold", {"label": "dog"}, code=404)
    other("DELETE", "labels", task="t", worker="w0", code=404)
    assert other.agree("t", "dog", n=1)["label"] == "dog"
    assert own("GET", "tasks/t")["n_labels"] == 4
    with pytest.raises(InputError, match="no such token"):
        projects.revoke_token(projects.find("other"), own.token)


def test_the_site_s_own_project_gets_no_token(db):
    create_project("site", classes=CLASSES)
    with pytest.raises(InputError, match="no API project 'site'"):
        projects.find("site")
    with pytest.raises(InputError, match="already a project"):
        projects.create("site", classes=CLASSES)


def test_no_table_holds_a_token(api):
    api.agree("t")
    api("PUT", "tasks/t/gold", {"label": "cat"})
    projects.revoke_token(projects.find("pets"), api.token)
    api("GET", "", code=401)
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            assert api.token[-20:] not in repr(cursor.fetchall())


def test_an_error_in_the_reducer_is_logged_without_the_token(api, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError(f"broken for {api.token}")

    monkeypatch.setattr(caesar, "reduce", fail)
    assert "safe to send again" in api("POST", f"caesar/{api.token}", [], code=500)["detail"]
    (console,) = (each for each in logging.getLogger().handlers if each.name == "console")
    written = "\n".join(map(console.format, caplog.records))
    assert "RuntimeError: broken for [token]" in written
    assert len(re.findall(r"/caesar/\[token\]", written)) == 2
    assert api.token[-20:] not in written


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.8e9)
    monkeypatch.setattr(access, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(access, "shared_now", lambda: datetime.fromtimestamp(clock.now, UTC))
    return clock


@pytest.mark.parametrize("rate", [1, 7, 100, 1000])
def test_processes_share_one_rate_and_seldom_write(api, clock, rate, django_assert_num_queries):
    project, processes = projects.find("pets").pk, [access.Allowance() for _ in range(3)]

    def admitted(seconds):
        return sum(not processes[n % 3].wait(project, rate) for n in range(3 * seconds * rate))

    assert admitted(10) == 10 * rate
    with django_assert_num_queries(0):
        assert admitted(1) == 0
    clock.now += 2
    assert admitted(2) == 2 * rate
    clock.now += 3600
    assert admitted(10) == 10 * rate


def test_a_clock_that_is_set_back_locks_no_project_out(api, clock):
    project = projects.find("pets").pk
    assert access.Allowance().wait(project, 1) == 0
    clock.now -= 3600
    assert access.Allowance().wait(project, 1) == 1
    clock.now += 1
    assert access.Allowance().wait(project, 1) == 0


def test_too_high_a_rate_is_a_429_for_that_project_alone(make, settings, clock):
    settings.SITE = replace(settings.SITE, limits=replace(settings.SITE.limits, api_requests_per_second=2))
    busy, quiet = make("busy", classes=CLASSES), make("quiet", classes=CLASSES)
    for _ in range(2 * access.BURST_SECONDS):
        busy("GET", "tasks")
    refused = busy.send("POST", "labels", BODY, 429)
    assert (refused["Retry-After"], Label.objects.count()) == ("1", 0)
    assert "2 requests a second" in refused.json()["detail"]
    quiet("GET", "tasks")
    clock.now += 1
    for status in (200, 200, 429):
        busy("GET", "tasks", code=status)
