"""Rules that the first release wrote, from simulated labels, against what that release said with them."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.rule_records import record

from smallcrowd import DawidSkene, Hierarchical, fit_rule, load_rule, trace_decisions
from smallcrowd.stopping.file.archive import read_archive

FIXTURES = Path(__file__).parent / "fixtures"
CLASSES = {"full": 5, "dawid-skene": 5, "subclass": 5, "short-list": 40, "short-list-majority": 40}


def path_of(name):
    return FIXTURES / f"v1-recorded-{name}.npz"


def labels_of(name):
    return pd.read_csv(FIXTURES / f"v1-labels-{CLASSES[name]}-classes.csv")


def recorded(name):
    """With the policy's newer keys, and one piece of advice in today's words, since these rules had gold."""
    text = path_of(name).with_suffix(".json").read_text()
    found = json.loads(text.replace("give --gold and --target-accuracy", "fit with --target-accuracy"))
    found["policy"]["accept_groups"] = []
    for table in found["policy"]["classes"].values():
        table["target_accuracy"] = None
    return found


def assert_same(found, expected, where=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key, value in expected.items():
            assert_same(found[key], value, f"{where}/{key}")
    elif isinstance(expected, list):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}/{place}")
    else:
        assert found == (pytest.approx(expected, abs=1e-6) if isinstance(expected, float) else expected), where


@pytest.mark.parametrize("name", CLASSES)
def test_it_decides_ranks_and_describes_as_it_did(name):
    expected = recorded(name)
    assert_same(record(load_rule(path_of(name)), labels_of(name)), expected)


@pytest.mark.parametrize("name", CLASSES)
def test_no_model_has_a_say_in_it(name, monkeypatch):
    """Of `models/`, only containers and sums of stored arrays may run, so no change to a model can matter."""
    labels, ran = labels_of(name), set()
    monkeypatch.setenv("SMALLCROWD_THREADS", "1")
    record(load_rule(path_of(name)), labels)  # Imports and compiling are not what is watched.
    sys.setprofile(lambda frame, *_: ran.add(frame.f_globals.get("__name__", "")))
    try:
        record(load_rule(path_of(name)), labels)
    finally:
        sys.setprofile(None)
    assert "smallcrowd.stopping.task" in ran
    inside = {module.removeprefix("smallcrowd.models.") for module in ran if module.startswith("smallcrowd.models")}
    assert inside <= {"evidence", "calibration", "engine.counts", "engine.kernels", "engine.scores", "consensus"}


@pytest.mark.parametrize("name", CLASSES)
def test_saving_it_again_loses_nothing(name):
    expected = recorded(name)
    assert_same(record(load_rule(load_rule(path_of(name)).to_bytes()), labels_of(name)), expected)


def two_newcomers(classes):
    gold = pd.Series(np.resize(classes, 60), [f"g{number}" for number in range(60)])
    sure = pd.DataFrame({"task": gold.index, "worker": "sure", "label": gold.to_numpy()})
    return pd.concat([sure, sure.assign(worker="lost", label=np.roll(sure.label, 1))]), gold


@pytest.mark.parametrize("name", ["full", "short-list", "dawid-skene"])
def test_an_update_learns_new_workers_and_keeps_the_kind_of_evidence(name):
    rule = load_rule(path_of(name))
    content = rule.update(*two_newcomers(rule.classes)).to_bytes()
    updated, label = load_rule(content), rule.classes[0]
    tasks = {worker: updated.start() for worker in ("sure", "stranger", "lost")}
    sure, stranger, lost = (task.add(who, label) and task.probabilities[label] for who, task in tasks.items())
    assert sure > stranger > lost
    assert sure > lost + 0.3
    assert read_archive(content)[0]["kind"] == read_archive(rule.to_bytes())[0]["kind"] != "hierarchical"
    assert not updated.certified
    before, after = (trace_decisions(labels_of(name), each) for each in (rule, updated))
    assert (before.label == after.label).mean() > 0.9


@pytest.mark.parametrize("name", ["full", "short-list"])
def test_an_update_refits_the_skill_of_its_workers_alone(name):
    rule, key = load_rule(path_of(name)), "parameters.skill" if name == "full" else "sparse.skill"
    before, after = (
        read_archive(each.to_bytes())[1][key] for each in (rule, rule.update(*two_newcomers(rule.classes)))
    )
    np.testing.assert_equal(after[:-2], before)
    assert after[-2] > 1 > -1 > after[-1]


def test_a_vote_over_short_lists_is_updated_too():
    rule = load_rule(path_of("short-list-majority"))
    updated = load_rule(rule.update(*two_newcomers(rule.classes)).to_bytes())
    before, after = (read_archive(each.to_bytes())[1]["sparse.count"].sum() for each in (rule, updated))
    assert after - before == pytest.approx(120, abs=0.01)


@pytest.mark.parametrize("base", [Hierarchical, DawidSkene])
@pytest.mark.parametrize("stored", [True, False])
def test_the_rule_of_a_subclass_is_updated_with_that_subclass(base, stored):
    class Mine(base):
        pass

    rule = load_rule(path_of("subclass")) if stored else fit_rule(labels_of("full"), model=Mine(), threshold=0.9)
    updated = load_rule(rule.update(*two_newcomers(rule.classes), model=Mine()).to_bytes())
    assert updated.start().add("sure", "c1").probability > updated.start().add("stranger", "c1").probability
