"""Every crowd here is simulated."""

import pytest
from support.api import CLASSES, Api, as_frame
from support.desk import judge, listed, mailed
from support.sites import SCHEME

from smallcrowd import fit_rule
from smallcrowd.web.api import projects, summary
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.models import Event, Project, Task
from smallcrowd.web.consensus.refitting import tend_projects
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.store import Change
from smallcrowd.web.pages.shared.log_wording import describe_events
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.schemes.reader import with_policy

POLICY = {"min_labels": 2, "max_labels": 5}


@pytest.fixture(scope="module")
def promising(crowd):
    return fit_rule(as_frame(crowd[0]), crowd[1], model="one-coin", target_accuracy=0.9, policy=POLICY)


@pytest.fixture(autouse=True)
def audit_by_name(monkeypatch):
    monkeypatch.setattr(Change, "_drawn", lambda _, key: key.startswith("audit"))


@pytest.fixture
def live(make, promising):
    return make(rule=promising)


def check(api, name, n, right=True):
    """Audited tasks on which the crowd is unanimous. Where it is not right, they are look-alikes."""
    tasks = [(f"audit {name} {number}", number % 3) for number in range(n)]
    api.post([(task, f"w{worker}", CLASSES[code]) for task, code in tasks for worker in range(5)])
    project = Project.objects.get(slug=api.slug)
    for task, code in tasks:
        give_verdict(project, task, CLASSES[code - (not right)], by="expert")


def doubted(api):
    return [each["task"] for each in api("GET", "tasks", doubted="true")["items"]]


def fall(api):
    api.agree("before")
    check(api, "good", 60)
    api.agree("after")
    check(api, "bad", 7, right=False)


def test_a_fall_stops_accepting_and_its_answers_can_be_reopened(live):
    fall(live)
    seen = live("GET", "")
    assert (seen["certified"], seen["drift"]["ended_at"], seen["drift"]["doubted"]) == (False, None, 1)
    assert seen["drift"]["finding"] == "The audit found 0 right of 7 checks, where 90% was promised."
    assert [seen[name] for name in ("audit_right", "audit_checked", "recent_right", "recent_checked")] == [
        60,
        67,
        43,
        50,
    ]
    shown = "\n".join(summary.describe(projects.find("pets")))
    assert all(words in shown for words in ("uncertified", "Drift: accuracy fell", "In doubt: 1 answer."))
    assert "It accepts nothing" in shown
    assert "It knows 0" not in shown
    assert figures(Project.objects.get()).confusion.total() == 7
    new = live.agree("new")
    assert (new["answer"], new["wants_expert"]) == (None, True)
    assert (doubted(live), live("GET", "tasks/after")["answer"]) == (["after"], "cat")
    assert [live("POST", "reopen")["reopened"] for _ in range(2)] == [1, 0]
    tasks = [live("GET", f"tasks/{task}") for task in ("before", "after")]
    assert [(each["answer"], each["wants_expert"]) for each in tasks] == [("cat", False), (None, True)]


def test_the_log_names_the_task_of_a_project_s_verdict(live, cast):
    check(live, "one", 1)
    (entry,) = describe_events(current_scheme(), Event.objects.filter(action="verdict given"))
    assert entry.what == "verdict given: project pets, task audit one 0, cat"


def test_only_gold_from_after_the_fall_certifies_again(live):
    check(live, "history", 200)
    fall(live)
    project = refitting.refit(Project.objects.get())
    assert (len(refitting.gather(project).sample), project.accepts) == (7, False)
    check(live, "mended", 200)
    refitting.refit(project)
    check(live, "slip", 1, right=False)
    seen = live("GET", "")
    assert (seen["certified"], bool(seen["drift"]["ended_at"])) == (True, True)
    assert (live.agree("new", n=5)["answer"], doubted(live)) == ("cat", ["after"])


def test_a_long_bad_spell_is_outlived(live, monkeypatch):
    monkeypatch.setattr(refitting, "FEWEST_RECENT", 60)
    fall(live)
    Project.objects.get().rules.update(forecast={"n_gold": 50})
    check(live, "spell", 30, right=False)
    check(live, "mended", 60)
    assert refitting.refit(Project.objects.get()).accepts


def test_the_order_of_verdicts_raises_no_alarm(live):
    tasks = [f"audit {number}" for number in range(160)]
    live.post([(task, f"w{worker}", "cat") for task in tasks for worker in range(5)])
    project = Project.objects.get()
    for task in sorted(tasks, key=lambda task: task in tasks[::16]):
        give_verdict(project, task, "fox" if task in tasks[::16] else "cat", by="expert")
    assert live("GET", "")["drift"] is None


def test_a_certified_rule_stays_when_a_refit_merely_fails(make):
    api = make(classes=CLASSES, policy=POLICY)
    check(api, "good", 60)
    project = refitting.refit(Project.objects.get())
    assert project.accepts
    for number in range(3):
        check(api, f"slip {number}", 3, right=False)
        check(api, f"fine {number}", 9)
    after = refitting.refit(project)
    assert (after.outlook["certified"], after.rule_version) == (False, project.rule_version)
    assert api("GET", "")["certified"]


def test_a_fall_from_before_an_upgrade_is_noticed_within_the_hour(live, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("smallcrowd.web.consensus.gold.watch", lambda _: None)
        fall(live)
    assert live("GET", "")["certified"]
    tend_projects()
    assert not live("GET", "")["certified"]


def test_coordinators_get_a_mail_and_reopen_from_the_dashboard(cast, promising, settings, tmp_path):
    settings.EMAIL_FILE_PATH = tmp_path
    fall(Api("pets", projects.create("pets", rule=promising)))
    (sent,) = mailed(cast.coordinator)
    assert all(
        words in sent
        for words in ("no longer accepted in the project pets", "1 answer accepted", "/manage/projects/pets/")
    )
    assert not mailed(cast.expert)
    client = cast.coordinator.client
    page = client.get("/manage/projects/pets/").text
    assert all(words in page for words in ("Stopped: accuracy fell", "Recent accuracy", "See and reopen them"))
    assert "smallcrowd project set" in page
    assert "smallcrowd project set" not in client.get("/manage/").text
    assert "<td>after</td>" in client.get("/manage/projects/pets/doubted/").text
    assert "See and reopen them" not in client.post("/manage/projects/pets/doubted/", follow=True).text
    assert Task.objects.get(key="after").reopened


def test_the_site_s_own_records_are_watched_too(cast, settings, tmp_path, monkeypatch):
    settings.EMAIL_FILE_PATH = tmp_path
    monkeypatch.setattr("smallcrowd.web.consensus.snapshots.SMALL", 0)
    client = cast.coordinator.client
    first = cast.accepted()
    client.get("/manage/projects/site/")
    monkeypatch.setattr(Change, "_drawn", lambda *_: True)
    audited = [cast.record() for _ in range(7)]
    add_labels(cast.project, [(record.key, f"w{worker}", "cat") for record in audited for worker in range(5)])
    monkeypatch.setattr(Change, "_drawn", lambda *_: False)
    accepted = cast.accepted()
    for record in audited:
        judge(cast.expert, record, "dog")
    assert "no longer accepted in the site's records" in mailed(cast.coordinator)[0]
    page = client.get("/manage/projects/site/")
    assert ("Stopped: accuracy fell" in page.text, page.context["figures"].confusion["dog", "cat"]) == (True, 7)
    assert f"/records/{accepted.pk}/" in client.get("/manage/projects/site/doubted/").text
    client.post("/manage/projects/site/doubted/")
    assert listed(cast.expert) == [first.key, accepted.key]


def test_a_verdict_can_be_withdrawn(live):
    live.agree("t")
    assert live("DELETE", "tasks/t/gold")["answer"] == "cat"
    live("PUT", "tasks/t/gold", {"label": "fox"})
    decision = live("DELETE", "tasks/t/gold")
    assert (decision["gold"], decision["answer"], decision["wants_expert"]) == (None, None, True)
    live("DELETE", "tasks/unknown/gold", code=404)


def test_an_overall_promise_comes_with_its_rule_and_outlasts_a_refit(make, crowd):
    labels = as_frame(crowd[0])
    api = make(rule=fit_rule(labels, crowd[1], model="one-coin", overall_accuracy=0.9, per_class=True, policy=POLICY))
    check(api, "good", 200)
    refitting.refit(Project.objects.get())
    seen = api("GET", "")
    promised = [
        seen[name] for name in ("rule_version", "certified", "target_accuracy", "overall_accuracy", "per_class")
    ]
    assert promised == [2, True, None, 0.9, True]
    assert rule_of(Project.objects.get()).overall_accuracy == 0.9
    check(api, "bad", 7, right=False)
    assert not api("GET", "")["certified"]


@pytest.mark.parametrize(
    ("asked", "certified"),
    [
        ({"target_accuracy": 0.85}, True),
        ({"overall": True}, True),
        ({"target_accuracy": 0.95}, False),
        ({"per_class": True}, False),
    ],
)
def test_a_given_rule_certifies_no_more_than_it_promises(cast, promising, asked, certified):
    api = Api("pets", projects.create("pets", rule=promising, **asked))
    assert (api("GET", "")["certified"], api.agree("t")["answer"]) == (certified, "cat")
    assert ("Certified: at least" in cast.coordinator.client.get("/manage/projects/pets/").text) == certified


@pytest.mark.parametrize(("mistakes", "version"), [(0, 1), (4, 2)])
def test_a_refit_that_accepts_far_less_waits_while_the_audit_is_good(live, crowd, monkeypatch, mistakes, version):
    policy = POLICY | {"classes": {"fox": {"expert": "consensus"}}}
    wary = fit_rule(as_frame(crowd[0]), crowd[1], model="one-coin", target_accuracy=0.9, policy=policy)
    assert wary.certified
    monkeypatch.setattr(refitting, "_fit", lambda *_: wary)
    check(live, "good", 20)
    if mistakes:
        check(live, "bad", mistakes, right=False)
    assert refitting.refit(Project.objects.get()).rule_version == version


def test_a_scheme_can_promise_overall_accuracy_and_go_back(cast):
    overall = with_policy(SCHEME, {"overall_accuracy": 0.97, "per_class": True})
    for source, expected in ((overall, (0.97, True)), (with_policy(overall, {"overall_accuracy": None}), (0.9, False))):
        update_scheme(source, by="")
        assert Project.objects.values_list("target_accuracy", "overall", "per_class").get() == (*expected, True)


def test_a_scheme_s_class_can_have_a_promise_of_its_own(cast):
    update_scheme(SCHEME.replace("[[classes]]", "[[classes]]\ntarget_accuracy = 0.98", 1), by="")
    project = Project.objects.get()
    assert project.policy["classes"][project.classes[0]]["target_accuracy"] == 0.98


def test_a_new_promise_s_audit_starts_afresh(live):
    fall(live)
    check(live, "mended", 200)
    refitting.refit(Project.objects.get())
    check(live, "since", 4)
    seen = live("GET", "")
    assert [seen[name] for name in ("certified", "audit_right", "audit_checked", "recent_checked")] == [True, 4, 4, 4]
