"""Projects whose answers may name several classes."""

from dataclasses import replace

import pytest
from support.api import CLASSES

from smallcrowd import InputError
from smallcrowd.web.api import projects
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.consensus.projects import change_settings
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.tasks import read_states


def stored(api):
    return [row["label"] for row in api("GET", "export", table="labels", format="json")]


def test_a_set_has_one_name_however_it_is_written(make):
    api = make(classes=[*CLASSES, "nothing here"], audit_share=0)
    written = ["dog;cat", " Cat ; DOG;cat", ["dog", "cat"], ["fox"], [], ["fox", "nothing here"]]
    api.post([("a", f"w{number}", label) for number, label in enumerate(written)])
    assert stored(api) == ["cat;dog"] * 3 + ["fox", "nothing here", "fox"]
    assert api("PUT", "tasks/a/gold", {"label": ["fox", "Cat"]})["answer"] == "cat;fox"
    assert Project.objects.get().classes == [*CLASSES, "nothing here", "cat;dog", "cat;fox"]
    assert api("GET", "")["classes"] == [*CLASSES, "nothing here"]


def test_a_refused_batch_adds_no_set(make):
    api = make(classes=CLASSES)
    assert "'cow' is not a class" in api.post([("a", "w1", "cat;dog"), ("a", "w2", "cat;cow")], code=422)["detail"]
    assert Project.objects.get().classes == CLASSES
    assert not Label.objects.exists()


def test_a_project_read_before_a_set_was_met_can_name_it(make):
    api, stale = make(classes=CLASSES), Project.objects.get()
    api.post([("a", "w1", "cat")])
    api("PUT", "tasks/a/gold", {"label": "cat;dog"})
    assert read_states(stale, ["a"])["a"].gold == "cat;dog"


def test_a_project_for_one_class_refuses_sets_until_it_is_changed(make):
    api = make(classes=CLASSES, multiple=False)
    api.post([("a", "w1", "cat;dog")], code=422)
    projects.change(projects.find("pets"), multiple=True)
    api.post([("a", "w1", "cat;dog")])
    projects.change(projects.find("pets"), new_classes=["owl"])
    project = Project.objects.get()
    assert project.plain_classes == [*CLASSES, "owl"]
    with pytest.raises(InputError, match="already name several"):
        change_settings(project, replace(Settings.of(project), multiple=False), by="")
    with pytest.raises(InputError, match="no name holds ';'"):
        projects.change(projects.find("pets"), new_classes=["hen;cock"])


def test_a_class_whose_name_holds_a_semicolon_stays_one_class(make):
    api = make(classes=["yes; surely", "no"])
    assert api.post([("a", "w1", "yes; surely")])[0]["label"] == "yes; surely"
    assert not api("GET", "")["multiple"]


def test_a_rule_for_one_class_never_accepts_a_task_with_a_set(api):
    assert api.agree("a")["status"] == "accepted"
    assert api.post([("a", "late", "cat;dog")])[0]["status"] == "expert"
