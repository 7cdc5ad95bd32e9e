"""The crowd and the machine are simulated."""

import pandas as pd
import polars as pl
import pytest
from support import predictions
from support.api import assert_same_decisions

from smallcrowd import decide, fit_rule
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.rules import rule_of

POLICY = {"min_labels": 0, "max_labels": 3}


@pytest.fixture(scope="module")
def season():
    labels, truth = predictions.crowd(200)
    said = predictions.machine(truth, skill=4).set_index("task").to_dict("index")
    return labels, truth.to_dict(), said


@pytest.fixture(scope="module")
def assisted(season):
    labels, truth, said = season
    return fit_rule(labels, truth, predictions=said, target_accuracy=0.9, policy=POLICY)


def post(api, said, **options):
    return api("POST", "predictions", [{"task": task, "probabilities": own} for task, own in said.items()], **options)


def test_decisions_are_those_of_decide(make, season, assisted):
    labels, _, said = season
    api = make(rule=assisted, audit_share=0)
    alone = [each for each in post(api, said) if each["answer"]]
    assert {(each["n_labels"], each["wants_labels"]) for each in alone} == {(0, False)}
    assert post(api, {alone[0]["task"]: dict.fromkeys(assisted.classes, 0.25)}) == alone[:1]
    api.post(labels.to_numpy().tolist())
    expected = decide(pl.DataFrame(labels.to_dict("list")), assisted, predictions=said)
    assert_same_decisions(api("GET", "tasks")["items"], expected)


def test_the_audit_covers_what_the_machine_settled_alone(make, season, assisted):
    api = make(rule=assisted, audit_share=1)
    decisions = [each for each in post(api, season[2]) if each["status"] == "accepted"]
    assert {(each["answer"], each["wants_labels"], each["wants_expert"]) for each in decisions} == {(None, True, True)}
    for each in decisions[:7]:
        api("PUT", f"tasks/{each['task']}/gold", {"label": "fox" if each["label"] == "deer" else "deer"})
    seen = api("GET", "")
    assert (seen["audit_right"], seen["audit_checked"], seen["certified"]) == (0, 7, False)
    assert post(api, {"new": {"fox": 1}})[0]["status"] != "accepted"


def test_a_cold_project_learns_to_trust_its_machine(make, season):
    labels, truth, said = season
    api = make(classes=predictions.CLASSES.tolist(), policy=POLICY, audit_share=1)
    assert not any(each["label"] for each in post(api, said))
    api.post(labels.to_numpy().tolist())
    project = Project.objects.get()
    for task, label in truth.items():
        give_verdict(project, task, label, by="expert")
    assert rule_of(refitting.refit(project)).machines
    (new,) = post(api, {"new": {"fox": 1}})
    assert (new["status"], new["label"], new["n_labels"]) == ("accepted", "fox", 0)


@pytest.mark.parametrize("shares", [{"foxx": 1}, {"fox": 1.5}, {"fox": "high"}, {}, {"fox": 0.5, "FOX": 0.5}])
def test_a_bad_prediction_stores_nothing(api, shares):
    assert "Prediction 2" in post(api, {"good": {"fox": 1}, "bad": shares}, code=422)["detail"]
    assert api("GET", "tasks")["items"] == []


def verify_all(api, labels, truth):
    """Then a refit, whose rule it returns."""
    api.post(labels.to_numpy().tolist())
    project = Project.objects.get()
    for task, label in truth.items():
        give_verdict(project, task, label, by="expert")
    project = refitting.refit(project)
    assert project.rules.get(version=project.rule_version).origin == "fitted"
    return rule_of(project)


@pytest.mark.parametrize("kind", ["features", "probabilities"])
def test_a_project_takes_a_rule_with_a_task_prior_and_keeps_it_through_a_refit(make, season, kind):
    labels, truth, _ = season
    seasons = {task: {"season": "dry" if label == "fox" else "wet"} for task, label in truth.items()}
    guesses = predictions.machine(pd.Series(truth), skill=1, sharpness=1).set_index("index").to_dict("index")
    priors = seasons if kind == "features" else guesses
    rule = fit_rule(labels, truth, task_prior=priors, target_accuracy=0.8, policy={"max_labels": 3})
    api = make(rule=rule, audit_share=1)
    assert api.agree("without a prior", "fox", n=3)["label"] == "fox"
    api("POST", "tasks", [{"task": "good"}, {"task": "bad", "prior": {"moon": "full"}}], code=422)
    api("GET", "tasks/good", code=404)
    api("POST", "tasks", [{"task": task, "prior": prior} for task, prior in priors.items()])
    expected = decide(pl.DataFrame(labels.to_dict("list")), rule, task_prior=priors)
    assert_same_decisions(api.post(labels.to_numpy().tolist()), expected)
    assert verify_all(api, labels, truth).parts.prior_needed == rule.parts.prior_needed
    api("POST", "tasks", {"task": "new", "prior": priors["s0t0"]})


def test_a_project_learns_from_posted_embeddings(make, season):
    labels, truth, _ = season
    rows = {row[0]: row[1:] for row in predictions.embeddings(pd.Series(truth), skill=5).to_numpy().tolist()}
    api = make(classes=predictions.CLASSES.tolist(), policy=POLICY, audit_share=1)
    api("POST", "tasks", [{"task": task, "embedding": row} for task, row in rows.items()])
    for bad, cause in (([1.0, 2.0], "must be 16 numbers"), ([1e300] * 16, "less than")):
        assert cause in api("POST", "tasks", {"task": "new", "embedding": bad}, code=422)["detail"]
    verify_all(api, labels, truth)
    new = api("POST", "tasks", {"task": "new", "embedding": rows["s0t0"]})
    assert (new["status"], new["label"], new["n_labels"]) == ("accepted", truth["s0t0"], 0)
