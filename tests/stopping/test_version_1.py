"""Rules that the first release wrote, from simulated labels, against what that release said with them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.rule_records import record

from smallcrowd import DawidSkene, Hierarchical, fit_rule, load_rule, trace_decisions
from smallcrowd.models.tilted import rates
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


def as_decided(name, answers):
    """Without the gains of ranking that today's model works out: for a task without labels, and over short lists."""
    ranks = [] if "short-list" in name else answers["rank"]
    return answers | {"rank": [{task: bits for task, bits in each.items() if task != "fresh"} for each in ranks]}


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
    assert_same(as_decided(name, record(load_rule(path_of(name)), labels_of(name))), as_decided(name, recorded(name)))


@pytest.mark.parametrize("name", CLASSES)
def test_no_constant_of_todays_model_has_a_say_in_it(name, monkeypatch):
    for constant in ("SKILL_POOLING", "HABIT_POOLING", "RECORD_POOLING"):
        monkeypatch.setattr(rates, constant, 0.5)
    test_it_decides_ranks_and_describes_as_it_did(name)


@pytest.mark.parametrize("name", CLASSES)
def test_saving_it_again_loses_nothing(name):
    rule, labels = load_rule(path_of(name)), labels_of(name)
    assert_same(record(load_rule(rule.to_bytes()), labels), record(rule, labels))


def two_newcomers(classes):
    gold = pd.Series(np.resize(classes, 60), [f"g{number}" for number in range(60)])
    sure = pd.DataFrame({"task": gold.index, "worker": "sure", "label": gold.to_numpy()})
    return pd.concat([sure, sure.assign(worker="lost", label=np.roll(sure.label, 1))]), gold


@pytest.mark.parametrize("name", ["full", "short-list", "dawid-skene"])
def test_an_update_learns_new_workers_and_leaves_the_old_form_behind(name):
    rule = load_rule(path_of(name))
    content = rule.update(*two_newcomers(rule.classes)).to_bytes()
    updated, label = load_rule(content), rule.classes[0]
    tasks = {worker: updated.start() for worker in ("sure", "stranger", "lost")}
    sure, stranger, lost = (task.add(who, label) and task.probabilities[label] for who, task in tasks.items())
    assert sure > stranger > lost
    assert sure > lost + 0.3
    assert not any(name.startswith("older") for name in read_archive(content)[1])
    assert not updated.certified
    before, after = (trace_decisions(labels_of(name), each) for each in (rule, updated))
    assert (before.label == after.label).mean() > 0.85


def test_a_vote_over_short_lists_is_updated_too():
    rule = load_rule(path_of("short-list-majority"))
    updated = load_rule(rule.update(*two_newcomers(rule.classes)).to_bytes())
    before, after = (read_archive(each.to_bytes())[1]["counts.by_kind"].sum() for each in (rule, updated))
    assert after - before == pytest.approx(120, abs=0.01)


@pytest.mark.parametrize("base", [Hierarchical, DawidSkene])
@pytest.mark.parametrize("stored", [True, False])
def test_the_rule_of_a_subclass_is_updated_with_that_subclass(base, stored):
    class Mine(base):
        pass

    rule = load_rule(path_of("subclass")) if stored else fit_rule(labels_of("full"), model=Mine(), threshold=0.9)
    updated = load_rule(rule.update(*two_newcomers(rule.classes), model=Mine()).to_bytes())
    assert updated.start().add("sure", "c1").probability > updated.start().add("stranger", "c1").probability
