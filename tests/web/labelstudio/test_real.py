import json
import signal
import time
from contextlib import closing
from datetime import timedelta

import pytest
from support.api import CLASSES, Api, assert_same_decisions, command, own_target, running
from support.tables import joined

from smallcrowd import InputError, decide, fit_rule, read_labels
from smallcrowd.web.api import projects
from smallcrowd.web.api.summary import recognised_workers
from smallcrowd.web.consensus.models import Event, Label, Task
from smallcrowd.web.labelstudio import client, following
from smallcrowd.web.labelstudio.following import Connector
from smallcrowd.web.labelstudio.models import Link

pytestmark = own_target


@pytest.fixture
def connect(db, studio, rule):
    """Makes a project here and returns a connector to the project there, with the API's client as its `api`."""
    with closing(client.Client(studio.url, studio.key)) as own:

        def connect(remote, slug="pets", **settings):
            api = Api(slug, projects.create(slug, **(settings or {"rule": rule, "audit_share": 0})))
            connector = Connector(projects.find(slug).project, own, remote)
            connector.api = api
            return connector

        yield connect


def annotate(studio, task, choices):
    return [user.label(task, choice) for user, choice in zip(studio.crowd, choices.split(), strict=False)]


@pytest.mark.parametrize("overlap", [1, 5])
def test_an_easy_task_retires_early_and_a_disputed_one_stays_open(studio, connect, overlap):
    remote, (easy, disputed) = studio.project(2, overlap)
    connector, crowd = connect(remote), studio.crowd
    annotate(studio, easy, "Cat Cat Cat")
    annotate(studio, disputed, "Cat Dog")
    assert [studio.task(each)["is_labeled"] for each in (easy, disputed)] == [overlap == 1] * 2
    assert connector.step().describe() == "Read 2 tasks: 5 new labels, 1 task retired, 1 task kept open."
    assert [studio.shown(each) for each in (easy, disputed)] == [("accepted", "cat", True), ("open", None, False)]
    assert studio.task(easy)["data"]["text"] == "task 0"
    assert connector.step().updates == []

    # Label Studio's own queue passes over the easy task, and gives the other to one more annotator, not to two.
    assert [crowd[3].offered(remote), crowd[4].offered(remote)] == [disputed, None]
    crowd[3].label(disputed, "Fox")
    for user, choice in ((crowd[2], "Cat"), (crowd[4], "Dog")):
        user.label(disputed, choice)
    connector.step()
    assert studio.shown(disputed) == ("expert", None, True)
    assert studio.owner.offered(remote) is None
    columns = studio.owner("GET", f"dm/columns?project={remote}")["columns"]
    assert {"smallcrowd_status", "smallcrowd_label"} <= {each["id"] for each in columns}


def test_changed_and_deleted_annotations_and_tasks_are_followed(studio, connect, monkeypatch):
    monkeypatch.setattr(following, "LOOK_BACK", timedelta(0))
    remote, (changed, thinned, cleared, deleted, quiet) = studio.project(5)
    connector, owner = connect(remote), studio.owner
    given = {task: annotate(studio, task, "Cat Cat Cat") for task in (changed, thinned, cleared, deleted, quiet)}
    assert connector.step().done["accepted"] == 5
    while connector.step().read:
        time.sleep(0.3)  # Label Studio's clock is read in whole seconds.
    for user, annotation in zip(studio.crowd, given[changed], strict=False):
        user("PATCH", f"annotations/{annotation}/", {"result": user.result("Dog")})
    for annotation in given[thinned][1:]:
        owner("DELETE", f"annotations/{annotation}/")
    chosen = {"selectedItems": {"all": False, "included": [cleared]}}
    owner("POST", f"dm/actions?id=delete_tasks_annotations&project={remote}", chosen)
    owner("DELETE", f"tasks/{deleted}/")
    result = connector.step()
    assert (result.read, result.done["changed"], result.done["withdrawn"]) == (3, 3, 5)
    assert studio.shown(changed) == ("accepted", "dog", True)
    assert studio.shown(thinned) == studio.shown(cleared) == ("open", None, False)
    monkeypatch.setattr(following, "SWEEP", timedelta(-1))
    assert [connector.step().done["deleted"] for _ in range(2)] == [1, 0]
    assert Task.objects.get(paused=True).labels.count() == 3


def test_verdicts_come_from_experts_ground_truth_and_the_api(studio, connect):
    remote, tasks = studio.project(3)
    connector = connect(remote)
    connector.experts = [studio.owner.email.upper()]
    for task in tasks:
        studio.crowd[0].label(task, "Cat")
    verdict = studio.owner.label(tasks[0], "Fox")
    studio.crowd[1].label(tasks[1], "Dog", ground_truth=True)
    connector.step()
    connector.api("PUT", f"tasks/{tasks[2]}/gold", {"label": "dog"})
    # Nothing has changed there since the last pass, so only the change here can bring that task up.
    Link.objects.update(read_until=Link.objects.get().read_until + timedelta(days=1))
    assert connector.step().read == 1
    assert [studio.shown(task) for task in tasks] == [("verified", name, True) for name in ("fox", "dog", "dog")]
    assert Label.objects.count() == 3
    studio.owner("DELETE", f"annotations/{verdict}/")
    studio.owner.label(tasks[2], "Cat")
    connector.step()
    assert [studio.shown(task) for task in tasks[::2]] == [("expert", None, True), ("verified", "dog", True)]


def test_several_choices_and_experts_who_disagree_keep_a_task_from_being_accepted(studio, connect, rule):
    remote, (mixed, disputed) = studio.project(2)
    connector = connect(remote, rule=rule, audit_share=0, multiple=False)
    connector.experts = [studio.owner.email, studio.crowd[4].email]
    annotate(studio, disputed, "Cat Cat")
    studio.owner.label(disputed, "Fox")
    studio.crowd[4].label(disputed, "Dog")
    annotate(studio, mixed, "Cat Cat")
    studio.crowd[2].label(mixed, "Cat", "Dog")
    connector.step()
    assert [studio.shown(task)[:2] for task in (mixed, disputed)] == [("open", None), ("expert", None)]


def test_an_audited_task_stays_open_and_shows_no_label(studio, connect, rule):
    remote, (task,) = studio.project(1, overlap=1)
    annotate(studio, task, "Cat Cat Cat")
    connect(remote, rule=rule, audit_share=1).step()
    assert studio.shown(task) == ("expert", None, False)
    assert studio.crowd[3].offered(remote) == task


def test_a_rule_fitted_on_the_export_decides_the_same_live_across_pages(studio, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "PAGE", 2)
    remote, tasks = studio.project(7)
    for task, choices in zip(tasks, ["Cat Cat Dog", "Dog Dog", "Fox Fox Fox", "Cat Dog", "Fox", "Cat"], strict=False):
        annotate(studio, task, choices)
    studio.crowd[0].label(tasks[3], "Dog")
    studio.crowd[3].label(tasks[4], was_cancelled=True)
    studio.crowd[1].label(tasks[5], "Cat", "Dog")
    (tmp_path / "export.json").write_text(json.dumps(studio.owner("GET", f"projects/{remote}/export?exportType=JSON")))
    past = read_labels(tmp_path / "export.json")
    rule = fit_rule(past, threshold=0.8)
    connector = connect(remote, rule=rule)
    result = connector.step()
    assert result.read == 7
    assert (rule.multiple, result.notes) == (True, [])
    decided = joined(decide(past, rule), "task", "status", "probability", "n_labels", "reason")
    assert_same_decisions(connector.api("GET", "tasks")["items"], decided)
    assert recognised_workers(connector.project) == (3, 3)
    assert studio.task(tasks[6])["data"] == {"text": "task 6"}


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(studio, connect):
    remote, tasks = studio.project(2)
    annotate(studio, tasks[0], "Cat Cat Cat")
    annotate(studio, tasks[1], "Cat Dog")
    connector = connect(remote)
    before = [studio.task(task) for task in tasks], Event.objects.count()
    connector.dry_run = True
    foretold = connector.step()
    assert ([studio.task(task) for task in tasks], Event.objects.count()) == before
    assert not Task.objects.exists()
    assert not Link.objects.exists()
    connector.dry_run = False
    assert connector.step() == foretold
    assert len(foretold.updates) == 2


def test_a_wrong_setup_is_named(studio, connect):
    config = """<View><Text name="text" value="$text"/><Rating name="stars" toName="text"/>
        <Choices name="animal" toName="text"><Choice value="Cat"/><Choice value="Yak"/></Choices></View>"""
    remote, _ = studio.project(1, config=config)
    connector = connect(remote, classes=CLASSES)

    def refused(cause, **changed):
        vars(connector).update(changed)
        with pytest.raises(InputError, match=cause):
            connector.step()

    refused("Choose one with --question")
    refused("Did you mean 'animal'", question="animals")
    refused("'Yak' is not a class", question="animal")
    projects.change(projects.find("pets"), renames={"Yak": None})
    refused("no user 'nobody@example.org'", experts=["nobody@example.org"])
    refused("has no project 999", experts=[], remote=999)
    connector.remote = remote
    connector.step()
    refused("follows the question 'animal'", question="stars")
    refused("follows another Label Studio project", question=None, remote=studio.project(1)[0])
    refused("Two would undo each other", remote=remote, project=connect(remote, "second").project)
    with closing(client.Client(studio.url, studio.key[:-9] + "wrongwron")) as stranger:
        refused("refuses the token", client=stranger)


def test_the_command_resumes_after_a_kill(studio, rule, tmp_path):
    site, log, key = tmp_path / "site", tmp_path / "connector.log", {"LABEL_STUDIO_API_KEY": studio.key}
    rule.save(tmp_path / "rule.npz")
    command("init", site)
    command("project", "create", site, "pets", "--rule", tmp_path / "rule.npz", "--audit-share", 0)
    remote, tasks = studio.project(2)
    connect = "connect", "label-studio", site, "pets", "--url", studio.url, "--project", remote
    annotate(studio, tasks[0], "Cat Cat Cat")
    assert "LABEL_STUDIO_API_KEY" in command(*connect, code=2, LABEL_STUDIO_API_KEY="").stderr
    assert command(*connect, "--dry-run", **key).stdout.splitlines()[1].startswith(f"{tasks[0]},accepted,cat,")

    def await_retirement(task):
        deadline = time.monotonic() + 120
        while studio.shown(task)[0] != "accepted":
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)

    with running(*connect, "--interval", 1, log=log, **key):
        await_retirement(tasks[0])
    studio.crowd[0].label(tasks[1], "Dog")
    with running(*connect, "--interval", 1, log=log, **key) as connector:
        for user in studio.crowd[1:3]:
            user.label(tasks[1], "Dog")
        await_retirement(tasks[1])
        connector.send_signal(signal.SIGTERM)
        assert connector.wait(60) == 0
    command(*connect, "--once", **key)
    assert command(*connect, "--once", **key).stderr == "Read 2 tasks: nothing to do.\n"
    assert "2 tasks and 6 labels: 2 answered" in command("project", "show", site, "pets").stdout
    assert studio.key not in log.read_text()
