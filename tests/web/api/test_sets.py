"""Projects whose answers may name several classes."""

import json
from dataclasses import replace

import polars as pl
import pytest
from support.api import CLASSES, FIELDS, assert_same_decisions
from support.tables import joined

from smallcrowd import InputError, decide, fit_rule, simulate
from smallcrowd.web.api import projects
from smallcrowd.web.api.caesar import load_export
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.consensus.projects import change_settings
from smallcrowd.web.consensus.refitting import refit
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.tasks import read_states

PAIR = "BUFFALO;ZEBRA"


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
    (late,) = api.post([("a", "late", "cat;dog")])
    assert (late["status"], "named several classes" in late["reason"]) == ("expert", True)


@pytest.fixture(scope="module")
def survey():
    """Simulated: two seasons, each with its answers and its truth as `a;b`."""
    past = simulate("camera-traps", tasks=300, classes=["WILDEBEEST", "BUFFALO", "ZEBRA", "GIRAFFE"], seed=2)
    return [(joined(each.labels, "task", "worker"), joined(each.truth, "task")) for each in (past, past.next_season())]


@pytest.fixture(scope="module")
def set_rule(survey):
    return fit_rule(*survey[0], target_accuracy=0.85)


@pytest.mark.parametrize("batch", [7, 1000])
def test_a_rule_on_sets_decides_live_as_it_does_on_the_export(make, survey, set_rule, batch):
    api, rows = make(rule=set_rule, audit_share=0), survey[1][0].head(7 * 40).rows()
    for start in range(0, len(rows), batch):
        api.post([(task, worker, label.split(";")) for task, worker, label in rows[start : start + batch]])
    exported = pl.DataFrame(api("GET", "export", table="labels", format="json")).drop("time")
    given = api("GET", "tasks")["items"]
    assert_same_decisions(given, joined(decide(exported, set_rule), *(each for each in FIELDS if each != "label")))
    assert any(";" in (each["answer"] or "") for each in given)


def test_a_task_with_sets_can_be_leased(make, set_rule):
    api = make(rule=set_rule, audit_share=0)
    api.post([("a", "w1", PAIR), ("a", "w2", "GIRAFFE"), ("b", "w1", "GIRAFFE;ZEBRA"), ("b", "w2", "BUFFALO")])
    assert api("POST", "next", {"worker": "w3"})["task"] in ("a", "b")


def test_a_project_with_a_rule_on_sets_must_take_sets(make, set_rule):
    with pytest.raises(InputError, match="must take them"):
        make(rule=set_rule, multiple=False)
    make(rule=set_rule)
    with pytest.raises(InputError, match="must take them"):
        projects.change(projects.find("pets"), multiple=False)


def test_another_word_for_a_blank_is_the_empty_set(make):
    api = make(classes=["cat", "dog", "blank"])
    api.post([("a", "w1", []), ("a", "w2", ["blank", "cat"])])
    assert stored(api) == ["blank", "cat"]


@pytest.mark.parametrize("with_detector", [False, True])
def test_a_project_that_starts_cold_learns_to_accept_sets(make, survey, set_rule, with_detector):
    api, (labels, truth) = (
        make(classes=set_rule.classes, audit_share=1, target_accuracy=0.85, policy={"max_labels": 7}),
        survey[0],
    )
    if with_detector:
        said = [{"task": task, "probabilities": dict.fromkeys(label.split(";"), 0.9)} for task, label in truth.rows()]
        api("POST", "predictions", said)
    api.post(labels.rows())
    for task, label in truth.rows():
        give_verdict(Project.objects.get(), task, label, by="expert")
    rule = rule_of(refit(Project.objects.get()))
    assert (rule.multiple, rule.certified, bool(rule.machines)) == (True, True, with_detector)
    projects.change(projects.find("pets"), audit_share=0)
    api("POST", "predictions", {"task": "new", "probabilities": {PAIR: 0.9}})
    assert api.agree("new", PAIR.split(";"))["answer"] == PAIR
    assert api("GET", "")["certified"]


def survey_extracts(*answers):
    ids = [{"subject_id": 5, "classification_id": number, "user_id": number} for number in range(len(answers))]
    return [own | {"data": dict.fromkeys(answer.split(";"), 1)} for own, answer in zip(ids, answers, strict=True)]


def test_caesar_retires_a_picture_with_two_species(make, set_rule):
    api = make(rule=set_rule, audit_share=0, renames={"ZBR": "ZEBRA"})
    reply = api("POST", f"caesar/{api.token}", survey_extracts(PAIR, "ZBR;BUFFALO", "BUFFALO", PAIR, PAIR))
    assert (reply["retire"], reply["expert"], reply["label"], reply["n_labels"]) == (1, 0, PAIR, 5)
    assert [row["label"] for row in api("GET", "export", table="caesar", format="json")] == [PAIR]


def test_a_set_with_an_unknown_species_waits_for_its_class(make, set_rule):
    api, extracts = make(rule=set_rule, audit_share=0), survey_extracts(*["ZBR;BUFFALO"] * 4)
    assert api("POST", f"caesar/{api.token}", extracts)["n_labels"] == 0
    projects.change(projects.find("pets"), renames={"ZBR": "ZEBRA"})
    assert api("GET", "tasks/5")["answer"] == PAIR


def test_sets_are_loaded_from_an_export(make, set_rule, tmp_path):
    api, answers = make(rule=set_rule, audit_share=0), [["ZEBRA", "BUFFALO"], ["ZEBRA"], []]
    surveys = [[{"choice": each, "answers": {"HOWMANY": "2"}} for each in answer] for answer in answers]
    columns = {"classification_id": [1, 2, 3], "user_id": [1, 2, 3], "user_name": list("abc"), "workflow_id": 1}
    columns |= {"annotations": [json.dumps([{"task": "T0", "value": each}]) for each in surveys], "subject_ids": 5}
    pl.DataFrame(columns).write_csv(tmp_path / "export.csv")
    assert load_export(projects.find("pets"), tmp_path / "export.csv", None, None) == (3, 3)
    assert stored(api) == [PAIR, "ZEBRA", "nothing here"]
