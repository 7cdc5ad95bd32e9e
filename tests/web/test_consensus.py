from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from smallcrowd import InputError, Ordinal, decide, fit_rule
from smallcrowd.web.base.errors import Conflict, NotFound
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.discounts import discount_worker
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.gold import expert_queue, give_verdict, reopen_task
from smallcrowd.web.consensus.labels import add_label, add_labels, replace_label, withdraw_label
from smallcrowd.web.consensus.leases import lease_next, skip_task
from smallcrowd.web.consensus.models import Decision, Label, Lease, Task
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.consensus.projects import add_classes, change_settings, create_project
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.tasks import add_tasks, pause_task, read_states
from smallcrowd.web.jobs.queue import run_due

pytestmark = pytest.mark.django_db
CLASSES = ["cat", "dog", "fox"]


@pytest.fixture
def project(rule):
    return create_project("pets", rule=rule, audit_share=0)


@pytest.fixture
def cold():
    return create_project("cold", classes=CLASSES, policy={"min_labels": 2, "max_labels": 5}, audit_share=0)


def agree(project, task, label="cat", n=4):
    return add_labels(project, [(task, f"w{number}", label) for number in range(n)]).states[task]


def state(project, task):
    return read_states(project, [task])[task]


def test_decisions_are_those_of_decide_whether_batched_or_single(project, rule, crowd):
    rows = [row for place, row in enumerate(crowd[0][:600]) if place % 7]
    expected = decide(pl.DataFrame(rows, schema=["task", "worker", "label"], orient="row"), rule)
    add_labels(project, rows[:-40:2])
    add_labels(project, rows[1:-40:2])
    for row in rows[-40:]:
        add_label(project, *row)
    states = read_states(project, expected["task"])
    assert len(set(expected["status"])) > 1
    for row in expected.iter_rows(named=True):
        got = states[row["task"]]
        assert (got.status, got.label, got.n_labels, got.rule_version) == (
            row["status"],
            row["label"],
            row["n_labels"],
            1,
        )
        assert got.probability == pytest.approx(row["probability"])


def test_a_rule_with_numbers_for_classes_works_by_their_text():
    labels = pl.DataFrame({"task": [1, 1, 2, 2], "worker": [1, 2, 1, 2], "label": [0, 0, 1, 1]})
    project = create_project("numbers", rule=fit_rule(labels, model="majority", threshold=0.6), audit_share=0)
    assert agree(project, "t", "1").answer == "1"


def test_a_rare_class_leads_the_queue_while_nothing_is_accepted():
    cold = create_project("cold", classes=CLASSES, policy={"classes": {"cat": {"expert": "consensus"}}})
    add_tasks(cold, ["unseen"])
    add_labels(cold, [("common", "a", "dog"), ("rare", "a", "cat")])
    assert [task.key for task in expert_queue(cold)] == ["rare", "unseen", "common"]


def test_posting_again_changes_nothing(project):
    added = add_labels(project, [("t", "a", "cat"), ("t", "a", "dog")])
    again = add_labels(project, [("t", "a", "fox")])
    assert (added.stored, again.stored, again.states) == ([True, False], [False], added.states)
    assert replace_label(project, "t", "a", "dog").label == "dog"
    assert Label.objects.count() == 1


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("t", "b", "cta"), "Label 2: 'cta' is not a class.*'cat'"),
        (("", "b", "cat"), "1 to 200"),
        (("t", "b" * 201, "cat"), "1 to 200"),
        (("t\x00", "b", "cat"), "cannot be stored"),
        (("t", "\ud800", "cat"), "cannot be stored"),
    ],
)
def test_a_batch_with_one_bad_row_stores_nothing(project, row, words):
    with pytest.raises(InputError, match=words):
        add_labels(project, [("t", "a", "cat"), row])
    assert not Task.objects.exists()


def test_projects_do_not_see_each_other(project, cold):
    agree(project, "t")
    assert add_label(cold, "t", "w0", "dog").n_labels == 1
    discount_worker(cold, "w0", by="c")
    assert (state(project, "t").n_labels, state(cold, "t").n_labels) == (4, 0)
    assert lease_next(cold, "x") == "t"
    assert lease_next(project, "x") is None


def test_withdrawing_and_discounting_decide_again(project):
    assert agree(project, "t", n=3).answer == "cat"
    withdraw_label(project, "t", "w0", by="c")
    discount_worker(project, "w1", by="c")
    now = state(project, "t")
    assert (now.n_labels, now.answer, now.wants_labels) == (1, None, True)
    assert add_label(project, "u", "w1", "dog").n_labels == 0
    assert discount_worker(project, "w1", False, by="c").labels == 2
    assert state(project, "u").n_labels == 1
    assert Decision.objects.filter(task__key="t", status="accepted", rule_version=1).exists()
    with pytest.raises(NotFound):
        withdraw_label(project, "t", "w0", by="c")


def test_a_verdict_outlasts_labels_refits_and_a_racing_expert(project):
    add_tasks(project, ["t"])
    give_verdict(project, "t", "fox", by="e1", seen="")
    agree(project, "t")
    with pytest.raises(Conflict):
        give_verdict(project, "t", "dog", by="e2", seen="")
    change_settings(project, replace(Settings.of(project), target_accuracy=0.8), by="c")
    run_due()
    assert state(project, "t").outcome.label == "fox"
    with pytest.raises(IntegrityError), transaction.atomic():
        Task.objects.update(answer=0)
    assert give_verdict(project, "t", "dog", by="e2", seen="fox").answer == "dog"


def test_the_queue_puts_reopened_then_flagged_then_the_oldest():
    project = create_project("p", classes=CLASSES, policy={"classes": {"fox": {"expert": "named"}}})
    for task, label in [("old", "cat"), ("new", "cat"), ("rare", "fox"), ("again", "dog"), ("hidden", "fox")]:
        add_label(project, task, "a", label)
    give_verdict(project, "again", "dog", by="e")
    assert reopen_task(project, "again", by="e").answer is None
    pause_task(project, "hidden", by="c")
    assert [task.key for task in expert_queue(project)] == ["again", "rare", "old", "new"]


def test_an_audited_task_gets_a_full_crowd_and_an_expert(rule):
    project = create_project("p", rule=rule, audit_share=1)
    early = agree(project, "t", n=3)
    assert (early.status, early.answer, early.wants_labels, early.wants_expert) == ("accepted", None, True, True)
    assert give_verdict(project, "t", "dog", by="e").wants_labels
    assert lease_next(project, "e") is None
    assert refitting.gather(project).sample == []
    full = agree(project, "t", n=5)
    assert (full.answer, full.wants_labels, full.stop_label) == ("dog", False, "cat")
    assert refitting.gather(project).sample == [full.id]
    seen = figures(project)
    assert (seen.overall.accuracy.right, seen.overall.accuracy.checked, seen.confusion) == (0, 1, {("dog", "cat"): 1})


def test_the_audit_takes_its_share_and_more_while_cold(rule):
    keys = [f"t{number}" for number in range(2000)]
    for project, share in [(create_project("a", rule=rule), 0.1), (create_project("b", classes=CLASSES), 0.5)]:
        drawn = sum(each.audit for each in add_tasks(project, keys).values())
        assert drawn / len(keys) == pytest.approx(share, abs=5 * (share * (1 - share) / len(keys)) ** 0.5)


def test_leases(project):
    add_tasks(project, ["mine"], owner="a")
    add_label(project, "mine", "x", "cat")
    add_label(project, "done", "a", "cat")
    add_label(project, "free", "x", "cat")
    assert lease_next(project, "a") == lease_next(project, "a") == "free"
    assert {lease_next(project, worker) for worker in "bcd"} == {"mine", "done", None}
    Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    skip_task(project, "free", "a")
    assert lease_next(project, "a") is None
    assert {lease_next(project, worker) for worker in "efg"} == {"mine", "done", "free"}


def test_a_cold_project_accepts_nothing_until_a_random_sample_certifies_it(cold, crowd):
    first = agree(cold, "live")
    assert (first.answer, first.wants_expert, first.wants_labels) == (None, True, True)
    import_past(cold, *crowd, random_sample=False, by="c")
    run_due()
    cold.refresh_from_db()
    assert not cold.accepts
    assert cold.outlook["more_gold"] > 0
    again = import_past(cold, *crowd, random_sample=True, by="c")
    assert (again.labels, again.gold, again.repeated) == (0, 0, len(crowd[0]))
    run_due()
    cold.refresh_from_db()
    now = state(cold, "live")
    assert (cold.accepts, now.answer, now.wants_expert, now.rule_version) == (True, "cat", False, cold.rule_version)
    assert figures(cold).tasks == 1


def test_a_policy_is_previewed_and_then_decides_open_tasks_again(cold, crowd):
    import_past(cold, *crowd, random_sample=True, by="c")
    run_due()
    assert agree(cold, "closed", "fox").answer == "fox"
    assert not add_label(cold, "open", "a", "fox").wants_expert
    strict = Settings(policy={"min_labels": 2, "max_labels": 5, "classes": {"fox": {"expert": "named"}}}, audit_share=0)
    seen = refitting.forecast_for(cold, strict)
    assert (seen["before"], seen["after"], seen["forecast"]["certified"]) == ({"crowd": 1}, {"expert": 1}, True)
    assert not state(cold, "open").wants_expert
    change_settings(cold, strict, by="c")
    assert agree(cold, "meanwhile", "fox").answer is None
    run_due()
    assert (state(cold, "open").cause, state(cold, "closed").answer) == ("named", "fox")


def test_growing_gold_refits_and_a_given_rule_stands_until_one_is_certified(project, crowd):
    add_labels(project, crowd[0])
    for task in list(crowd[1])[:19]:
        give_verdict(project, task, crowd[1][task], by="e")
    assert run_due() == 0
    give_verdict(project, list(crowd[1])[19], "cat", by="e")
    assert run_due() == 1
    project.refresh_from_db()
    assert (project.fitted_gold, project.rule_version, project.accepts) == (20, 1, True)


def test_a_scale_outlasts_refits(crowd):
    labels, order = pl.DataFrame(crowd[0], schema=["task", "worker", "label"], orient="row"), ["dog", "cat", "fox"]
    project = create_project(
        "p", rule=fit_rule(labels, model=Ordinal(classes=order), threshold=0.9), target_accuracy=0.8
    )
    add_labels(project, crowd[0][:60])
    give_verdict(project, crowd[0][0][0], "cat", by="e")
    refitted = refitting.fit(refitting.gather(project), Settings.of(project)).main
    assert (project.scale, refitted.model) == (order, "ordinal")
    with pytest.raises(InputError, match="up to 25"):
        add_classes(project, [f"bird {number}" for number in range(30)], by="c")


def test_a_class_newer_than_the_rule_goes_to_an_expert(project):
    agree(project, "t", n=1)
    add_classes(project, ["owl"], by="c")
    now = add_label(project, "t", "z", "owl")
    assert (now.status, now.n_labels, now.wants_expert) == ("expert", 2, True)


def test_a_task_that_no_crowd_comes_to_goes_to_an_expert(rule):
    project = create_project("p", rule=rule, audit_share=0, patience_days=14)
    add_tasks(project, ["old", "new"])
    Task.objects.filter(key="old").update(created_at=timezone.now() - timedelta(15))
    refitting.close_overdue(project)
    assert [task.key for task in expert_queue(project)] == ["old"]


@pytest.mark.parametrize("model", ["majority", "dawid-skene", "hierarchical"])
def test_a_batch_is_decided_as_its_tasks_would_be_one_by_one(crowd, model, monkeypatch):
    labels = pl.DataFrame(crowd[0], schema=["task", "worker", "label"], orient="row")
    policy = {"min_labels": 2, "max_labels": 4, "classes": {"fox": {"expert": "named"}}}
    rule = fit_rule(labels, crowd[1], model=model, threshold=0.8, policy=policy)
    rows = [
        (task, f"{worker}{'!' * (place % 9 == 0)}", label)
        for place, (task, worker, label) in enumerate(crowd[0][:400])
        if place % 7 < 5
    ]
    together = add_labels(create_project("together", rule=rule, audit_share=0), rows).states
    monkeypatch.setattr("smallcrowd.web.consensus.state.MANY", 10**6)
    alone = add_labels(create_project("alone", rule=rule, audit_share=0), rows).states
    assert len({(each.stop_status, each.cause) for each in alone.values()}) > 2
    for key, expected in alone.items():
        assert together[key] == replace(expected, id=together[key].id, probability=pytest.approx(expected.probability))
