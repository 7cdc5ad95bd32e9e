import io
import sqlite3
from contextlib import closing
from urllib.parse import quote

import polars as pl
import pytest
from django.db import connection
from support.api import CLASSES, FIELDS, as_frame, as_json, assert_same_decisions

from smallcrowd import decide, fit_rule, read_labels
from smallcrowd.web.api import wire
from smallcrowd.web.base import errors
from smallcrowd.web.consensus.models import Label, Task
from smallcrowd.web.jobs.queue import run_due

ONE = {"task": "t", "worker": "w", "label": "cat"}


def every(api, **query):
    page, items = api("GET", "tasks", **query), []
    while True:
        items += page["items"]
        if page["next"] is None:
            return items
        page = api.client.get(page["next"], headers={"Authorization": f"Bearer {api.token}"}).json()


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize(
    "aim", [{"target_accuracy": 0.95}, {"threshold": 0.95, "model": "dawid-skene"}, {"margin": 2, "model": "majority"}]
)
def test_decisions_equal_those_of_decide_with_default_settings(make, crowd, aim):
    rule = fit_rule(as_frame(crowd[0]), crowd[1], min_labels=2, max_labels=4, **aim)
    api = make(rule=rule)
    rows = [row for place, row in enumerate(crowd[0][:900]) if place % 7 and place % 11]
    rows += [(task, worker, "fox") for task, worker, _ in rows[:30]] + [("new", "stranger", "dog")]
    answers = api.post(rows[:-40]) + [api("POST", "labels", each) for each in as_json(rows[-40:])]
    expected = decide(as_frame(rows), rule)
    assert set(expected["status"]) >= {"accepted", "ask"}
    assert [each["task"] for each in answers] == [row[0] for row in rows]
    assert list(answers[0])[:6] == FIELDS
    assert_same_decisions(answers, expected)
    assert_same_decisions(every(api, limit=50), expected)
    for status in ("accepted", "ask", "expert"):
        assert_same_decisions(every(api, status=status, limit=7), expected.filter(status=status))


def test_posting_again_changes_nothing(api, crowd):
    first, again = (api.send("POST", "labels", as_json(crowd[0][:50])) for _ in range(2))
    assert first.content == again.content
    assert (first["Labels-Stored"], again["Labels-Stored"], Label.objects.count()) == ("50", "0", 50)
    assert api.post([]) == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (ONE | {"label": "caat"}, "Label 3: 'caat' is not a class of this project. Did you mean 'cat'?"),
        (ONE | {"label": [["cat"]]}, "Label 3, label: Give text or a whole number."),
        (ONE | {"worker": None}, "Label 3, worker: Give text or a whole number."),
        (ONE | {"worker": " "}, "Label 3: A worker is named by 1 to 200 characters"),
        (ONE | {"task": 1.5}, "Label 3, task: Give text"),
        (ONE | {"task": "x" * 201}, "Label 3: A task is named by 1 to 200 characters"),
        (ONE | {"task": "a\x00"}, "cannot be stored"),
        ({"task": "t", "label": "cat"}, "Label 3, worker: Field required."),
        ("cat", "Label 3: Give an object."),
    ],
)
def test_a_batch_with_one_bad_label_stores_nothing(api, bad, cause):
    assert cause in api("POST", "labels", [ONE, ONE | {"task": "u"}, bad, ONE], code=422)["detail"]
    assert not Task.objects.exists()


@pytest.mark.parametrize("body", [b"", b"{", b"task=t", b'"\xff"', b"[" * 100_000, b"NaN", b'{"task": "\\ud800"}'])
def test_what_is_not_json_is_a_400(api, body):
    assert "not JSON" in api("POST", "labels", body, code=400)["detail"]


def test_the_limits_are_exact(api):
    assert "limit is 50,000" in api("POST", "labels", [ONE] * 50_001, code=413)["detail"]
    assert "limit is 16,000,000" in api("POST", "labels", b"[]".ljust(wire.MOST_BYTES + 1), code=413)["detail"]
    assert not Label.objects.exists()
    assert api("POST", "labels", b"[]".ljust(wire.MOST_BYTES)) == []
    assert len(api("POST", "labels", [ONE] * 50_000)) == 50_000


def test_ids_and_classes_match_as_in_files(make):
    api = make(classes=["1", "2", "true", "Tree bee"])
    given = [(7, 1, 1), ("7", "1", 2), (7.0, " 2 ", 1.0), ("007", 1, True), (8, 1, " tree  BEE")]
    assert [(each["task"], each["label"], each["n_labels"]) for each in api.post(given)] == [
        *[("7", "1", 2)] * 3,
        ("007", "true", 1),
        ("8", "Tree bee", 1),
    ]


@pytest.mark.parametrize(
    "task", ["https://example.org/a b.jpg?x=1#y", "coins/gold", "gold", "a\nb", "a/", "100%", "蜂", "';--", "<b>"]
)
def test_any_text_can_name_a_task(api, task):
    api.agree(task)
    route = f"tasks/{quote(task, safe='')}"
    assert api("GET", route)["task"] == task
    assert api("PUT", f"{route}/gold", {"label": "dog"})["task"] == task
    assert api("DELETE", "labels", task=task, worker="w0")["n_labels"] == 3


def test_withdrawing_labels_decides_the_task_again(api):
    assert api.agree("t")["status"] == "accepted"
    for worker in ("w0", "w1", "w2"):
        decision = api("DELETE", "labels", task="t", worker=worker)
    assert (decision["status"], decision["n_labels"], decision["answer"]) == ("ask", 1, None)
    assert "no label" in api("DELETE", "labels", task="t", worker="w0", code=404)["detail"]
    assert api("DELETE", "labels", task="t", code=422)["detail"] == "worker: Field required."


def test_gold_stands_against_later_labels_and_can_be_corrected(api):
    api.agree("t", n=1)
    api("PUT", "tasks/t/gold", {"label": "fox"})
    decision = api.agree("t", n=5)
    assert [decision[name] for name in ("status", "label", "answer", "gold")] == ["accepted", "fox", "fox", "fox"]
    assert api("PUT", "tasks/t/gold", {"label": "dog"})["answer"] == "dog"
    assert "not a class" in api("PUT", "tasks/t/gold", {"label": "yak"}, code=422)["detail"]
    api("PUT", "tasks/unknown/gold", {"label": "dog"}, code=404)
    api.agree("u", n=1)
    api("PUT", "tasks/u/gold", {"label": "fox"})
    assert (len(every(api, status="accepted")), every(api, status="ask")) == (2, [])


def test_next_leases_each_task_to_as_many_as_it_needs(api):
    assert api("POST", "next", {"worker": "a"}) == {"task": None}
    assert api("POST", "tasks", [{"task": 1}])[0]["wants_labels"]
    assert [api("POST", "next", {"worker": worker})["task"] for worker in "aabc"] == ["1", "1", "1", None]
    api.post([(1, "a", "cat")])
    assert api("POST", "tasks", {"task": 1})["n_labels"] == 1
    assert api("POST", "next", {"worker": "a"}) == {"task": None}


def test_an_audited_task_goes_on_to_a_full_crowd_and_an_expert(make, rule):
    api = make(rule=rule, audit_share=1)
    early = api.agree("t")
    assert (early["status"], early["wants_labels"], early["answer"]) == ("accepted", True, None)
    assert [len(every(api, wants=what)) for what in ("labels", "expert")] == [1, 1]
    assert not api.agree("t", n=5)["wants_labels"]
    api("PUT", "tasks/t/gold", {"label": "dog"})
    assert [len(every(api, wants=what)) for what in ("labels", "expert")] == [0, 0]
    assert [api("GET", "")[name] for name in ("audit_checked", "audit_right")] == [1, 0]


def test_a_project_without_gold_earns_a_certified_rule(make, crowd):
    api = make(classes=CLASSES, policy={"max_labels": 5}, audit_share=1)
    assert {each["status"] for each in api.post(crowd[0][:1000])} == {"expert"}
    assert api("GET", "")["gold_needed"] > 0
    for each in every(api, wants="expert"):
        api("PUT", f"tasks/{each['task']}/gold", {"label": crowd[1][each["task"]]})
    run_due()
    assert api("GET", "")["certified"]
    later = {each["task"]: each for each in api.post(crowd[0][1000:])}.values()
    right = [each["label"] == crowd[1][each["task"]] for each in later if each["status"] == "accepted"]
    assert len(right) > 100
    assert sum(right) / len(right) > 0.9


def test_exports_can_be_read_back(api, rule, crowd, tmp_path):
    for table in ("decisions", "labels", "gold", "caesar"):
        assert api("GET", "export", table=table, format="json") == []
    rows = [*crowd[0][:100], ("=1+1", "@w", "cat"), ('a,"b"\nc', "w", "dog")]
    api.post(rows)
    (tmp_path / "labels.csv").write_bytes(api.send("GET", "export", table="labels").content)
    assert read_labels(tmp_path / "labels.csv").to_frame().select("task", "worker", "label").rows() == rows
    decisions = pl.read_parquet(io.BytesIO(api.send("GET", "export", format="parquet").content))
    assert decisions.to_dicts() == every(api)
    assert_same_decisions(decisions.to_dicts(), decide(as_frame(rows), rule))
    assert "\n'=1+1,'@w,cat," in api.send("GET", "export", table="labels", format="excel.csv").text
    api("PUT", f"tasks/{rows[0][0]}/gold", {"label": "fox"})
    assert api.send("GET", "export", table="gold").text == f"task,label\n{rows[0][0]},fox\n"


@pytest.mark.parametrize(
    ("method", "route", "status", "cause"),
    [
        ("GET", "tasks/unknown", 404, "no task 'unknown'"),
        ("GET", "tasks?status=done", 422, "status: Input should be 'accepted', 'ask' or 'expert'"),
        ("GET", "tasks?limit=10001", 422, "limit: Input should be less than or equal to 10000"),
        ("GET", "export?table=tokens", 422, "table: Input should be"),
        ("POST", "label", 404, "no such route"),
        ("PUT", "labels", 405, "POST"),
    ],
)
def test_other_faults_are_named_in_json(api, method, route, status, cause):
    assert cause in api(method, route, code=status)["detail"]


def test_the_docs_page_needs_no_other_host(client, db):
    page = client.get("/api/v1/", follow=True)
    assert "/static/ninja/swagger-ui-bundle.js" in page.text
    assert "://" not in page.text
    assert "script-src 'self';" in page["Content-Security-Policy"] + ";"


def test_ids_are_alike_here_and_in_a_file(api, tmp_path):
    composed, apart = "caf\u00e9", "cafe\u0301"
    api("POST", "tasks", {"task": "other"})
    decisions = api.post(
        [(apart, apart, "cat"), (composed, composed, "dog"), ("\uff17", "w", "cat"), ("7", "v", "cat")]
    )
    assert [(each["task"], each["n_labels"]) for each in decisions] == [
        (apart, 1),
        (composed, 1),
        ("\uff17", 2),
        ("7", 2),
    ]
    assert api("GET", f"tasks/{composed}")["task"] == apart
    api.post([("other", apart, "cat")])
    assert api("POST", "next", {"worker": composed})["task"] is None
    (tmp_path / "labels.csv").write_bytes(api.send("GET", "export", table="labels").content)
    assert len(read_labels(tmp_path / "labels.csv")) == api("GET", "")["labels"] == 4
    assert api("DELETE", "labels", task=composed, worker=composed)["n_labels"] == 0


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_long_list_is_refused_before_it_is_parsed(api, monkeypatch, wrapped):
    monkeypatch.setattr(wire, "MOST_ITEMS", 3)
    awkward = {"subject_id": 'a,\\",]}\\', "classification_id": 1, "data": {"x": [1, 2, 3, 4]}}
    bodies = [{"extracts": [awkward] * n, "store": {}} if wrapped else [awkward] * n for n in (3, 4)]
    api("POST", f"caesar/{api.token}", bodies[0])
    monkeypatch.setattr(wire, "from_json", None)
    assert "has 4 items" in api("POST", f"caesar/{api.token}", bodies[1], code=413)["detail"]


def test_unknown_parameters_are_named_in_a_header(api):
    assert api.send("GET", "tasks", staus="ask", limit=5, **{"a\nb": 1})["Ignored-Parameters"] == "staus, a%0Ab"
    assert "Ignored-Parameters" not in api.send("GET", "tasks", status="ask")


def test_a_full_disk_is_named(api, client, monkeypatch):
    if connection.vendor != "sqlite":
        pytest.skip("only SQLite can be given a size")
    monkeypatch.setattr(errors, "_failed_at", float("-inf"))
    assert client.get("/healthz").status_code == 200
    with monkeypatch.context() as patch:
        patch.setattr(errors, "LEAST_FREE", float("inf"))
        assert client.get("/healthz").status_code == 503
    with closing(sqlite3.connect(":memory:")) as full:
        full.execute("PRAGMA max_page_count = 1")
        with connection.execute_wrapper(lambda *_: _fill(full)):
            assert "disk is full" in api.post([("t", "w", "cat")], code=503)["detail"]
    health = client.get("/healthz")
    assert (health.status_code, "disk is full" in health.text) == (503, True)


def _fill(database):
    with connection.wrap_database_errors:
        database.execute("CREATE TABLE more (room)")
