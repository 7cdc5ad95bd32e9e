import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom, binom
from support.tables import as_pandas, frame

from smallcrowd import InputError, Multinomial, load_rule, plan, simulate
from smallcrowd.data.arrays import normalise
from smallcrowd.quality.plan import planning
from smallcrowd.quality.plan.difficulty import Slots, UnevenCrowd

VOTE = {"models": (), "stopping": False}


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(planning, "DRAWS", 60)
    monkeypatch.setattr("smallcrowd.quality.plan.forecast.DRAWS", 60)


def pilot(right, per_task=3, seed=0):
    """Two classes. `right` is each task's chance of a right label."""
    random = np.random.default_rng(seed)
    truth = np.arange(len(right)) % 2
    label = truth[:, None] ^ (random.random((len(right), per_task)) > right[:, None])
    task, turn = np.indices(label.shape)
    worker = (task // 2 + 7 * turn) % 30
    return pd.DataFrame({"task": task.ravel(), "worker": worker.ravel(), "label": label.ravel()}), pd.Series(truth)


@pytest.fixture(scope="module")
def uneven():
    return pilot(np.random.default_rng(1).beta(3, 1, 3000))


def test_difficulty_is_measured_and_forecast(uneven):
    found = plan(*uneven, labels_per_task=[1, 9], **VOTE)
    assert found.crowds["crowd"].correlation == pytest.approx(1 / 5, abs=0.04)
    assert found.crowds["crowd"].ceiling == pytest.approx(1 - 0.5**3, abs=0.025)
    for point, exact in zip(found.curves, (0.75, betabinom.sf(4, 9, 3, 1)), strict=True):
        assert point.accuracy == pytest.approx(exact, abs=0.02)
        assert point.low < exact < point.high


def test_independent_labels_follow_the_binomial_and_promise_more(uneven):
    found = plan(*uneven, labels_per_task=9, independent=True, **VOTE)
    assert found.curves[0].accuracy == pytest.approx(binom.sf(4, 9, 0.75), abs=0.015)
    assert "expect less" in " ".join(found.findings())


@pytest.mark.parametrize("size", [3, 30])
def test_difficulty_leaves_each_workers_error_rates_alone(size):
    random, even = np.random.default_rng(0), np.full(size, 1 / size)
    own = normalise(random.random((4, size, size)) + size * random.random((4, 1, 1)) * np.eye(size))
    slots = Slots.of(own.mean(axis=0))
    tables = np.stack([slots.of_table(each) for each in own], axis=1)
    crowd = UnevenCrowd(slots, even, np.array([0.4, 0.3, 0.2, 0.1]), tables).agreeing(0.62, even)
    truth, worker, label = crowd.draw(40_000 * size, 2, random)
    counts = np.zeros_like(own)
    np.add.at(counts, (worker, truth[:, None], label), 1)
    np.testing.assert_allclose(normalise(counts), [slots.table(each) for each in tables.swapaxes(0, 1)], atol=0.025)
    assert np.mean(label[:, 0] == label[:, 1]) == pytest.approx(0.62, abs=0.01)
    truth, _, label = crowd.draw(4000, 300, random)
    votes = np.array([np.bincount(each, minlength=size) for each in label])
    endless = crowd.endless_vote(20_000, random)[1]
    assert np.mean(endless.argmax(axis=1) == 0) == pytest.approx(np.mean(votes.argmax(axis=1) == truth), abs=0.025)


def test_the_cheapest_crowd_is_named_and_counts_between_are_tried():
    (good, gold), (poor, _) = pilot(np.full(2000, 0.86)), pilot(np.full(2000, 0.75), seed=1)
    settings = {"labels_per_task": [1, 11], "target_accuracy": 0.92, "independent": True, **VOTE}
    by_labels = plan({"good": good, "poor": poor}, gold, **settings)
    assert [(way.crowd, way.labels_per_task) for way in by_labels.ways] == [("good", 3), ("poor", 7)]
    assert by_labels.cheapest.crowd == "good"
    by_cost = plan({"good": good, "poor": poor}, gold, cost={"good": 1, "poor": 0.1}, **settings)
    assert (by_cost.cheapest.crowd, by_cost.cheapest.cost_per_task) == ("poor", pytest.approx(0.7))
    assert "a cost of 700 for 1,000 tasks" in by_cost.findings()[0]
    assert {point.labels_per_task for point in by_cost.curves} == {1, 11}


def test_a_target_above_the_ceiling_is_out_of_reach(uneven):
    found = plan(uneven[0][:1800], uneven[1][:600], labels_per_task=3, tasks=200, target_accuracy=0.93, models=())
    assert [way.model for way in found.ways if way.reached] == ["stopping"]
    assert found.findings()[0].startswith("No number of labels will reach 93%")
    assert found.cheapest.expert > 0.1
    middling = next(point for point in found.stopping if point.threshold == 0.85)
    assert middling.accepted_accuracy > middling.accuracy


@pytest.mark.parametrize("truth", ["--reference", None])
def test_the_printed_command_makes_the_rule_that_was_forecast(run, tmp_path, monkeypatch, truth):
    monkeypatch.chdir(tmp_path)
    labels, _ = as_pandas(simulate("earthquake"))
    for who in ("expert", "paid"):
        labels[labels.worker.str.startswith(who)].to_csv(f"{who} labels.csv", index=False)
    options = ["--labels-per-task", 3, "--model", "majority", "--tasks", 100, "--rename", "minimal=moderate"]
    options += [
        "--target-accuracy",
        0.9,
        "--cost",
        0.05,
        "--expert-cost",
        20,
        *[truth, "expert labels.csv"] * bool(truth),
    ]
    found = json.loads(run("plan", "paid labels.csv", *options, "--json").out)
    (way,) = (way for way in found["ways"] if way["model"] == "stopping")
    assert way["cost_per_task"] == pytest.approx(0.05 * (way["labels_per_task"] + 20 * way["expert"]), abs=1e-5)
    assert "Costs are in the units of --cost" in " ".join(found["findings"])
    run(*shlex.split(found["command"])[1:])
    rule = load_rule("rule.npz")
    assert (rule.certified, len(rule.classes)) == (bool(truth), 4)
    assert 1 - rule.forecast.accepted == pytest.approx(way["expert"], abs=1e-5 if truth else 0.1)
    assert rule.forecast.labels_per_task == pytest.approx(way["labels_per_task"], abs=1e-5 if truth else 1)


def test_a_model_sees_no_simulated_truth(uneven):
    seen = []

    class Watched(Multinomial):
        def _fit(self, partitions):
            problem = partitions.whole
            seen.append((len(problem.labels.tasks), problem.gold.tasks.min(), len(problem.gold.tasks)))
            return super()._fit(partitions)

    plan(uneven[0][:300], uneven[1][:100], labels_per_task=3, tasks=50, models=Watched(), stopping=False)
    assert set(seen) == {(150, 50, 100)}


def test_the_earthquake_crowds_do_not_trap_the_models():
    labels, _ = as_pandas(simulate("earthquake"))
    experts, *crowds = (labels[labels.worker.str.startswith(who)] for who in ("expert", "volunteer", "paid"))
    found = plan(crowds, reference=experts, labels_per_task=15, stopping=False)
    volunteers, paid = found.curves[:3], found.curves[3:]
    assert [point.model for point in paid] == ["majority", "multinomial", "hierarchical"]
    for point in volunteers[1:]:
        assert point.accuracy > volunteers[0].accuracy - 0.01
        assert point.high - point.low < 0.13
    assert min(point.low for point in paid[1:]) > paid[0].high


def test_labels_alone_are_called_the_least_sure(uneven):
    found = plan(uneven[0][:900], labels_per_task=3, **VOTE)
    assert found.basis == "labels"
    assert "least sure" in " ".join(found.findings())


def test_a_pilot_of_lone_labels():
    labels, gold = pilot(np.full(200, 0.8), per_task=1)
    assert "a usual one is assumed" in " ".join(plan(labels, gold, labels_per_task=3, **VOTE).findings())
    with pytest.raises(InputError, match=r"second label.*--gold"):
        plan(labels)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tasks", "10,000"], "none within"),
        (["--labels-per-task", "0"], "whole numbers of 1 or more"),
        (["--target-accuracy", "95"], "give 0.95"),
        (["--cost", "$1"], "plain numbers"),
        (["--cost", "1,2"], "2 costs for 1 crowd"),
        (["--cost", "pilto=1"], "Did you mean 'pilot'"),
        (["--cost", "-1"], "0 or more"),
        (["--model", "magic"], "no model"),
        (["--gold", "pilot.csv", "--reference", "pilot.csv"], "not both"),
    ],
)
def test_bad_settings(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    frame("1:a:x 1:b:y").to_csv("pilot.csv", index=False)
    assert cause in run("plan", "pilot.csv", *arguments, code=2).err


def test_the_command_repeats_itself(run, tmp_path, uneven):
    uneven[0][:300].to_csv(labels := tmp_path / "pilot.csv", index=False)
    uneven[1][:100].rename_axis("task").rename("label").to_csv(gold := tmp_path / "gold.csv")
    command = ["plan", labels, "--gold", gold, "--labels-per-task", "3,1", "--tasks", "50", "--model", "one-coin"]
    first, again, other = (run(*command, "--no-stopping", "--json", "--seed", seed).out for seed in (1, 1, 2))
    assert first == again != other
    curves = json.loads(first)["curves"]
    assert [(each["model"], each["labels_per_task"]) for each in curves] == [
        (model, n_labels) for model in ("majority", "one-coin") for n_labels in (1, 3)
    ]
    assert all(each["low"] < each["accuracy"] < each["high"] for each in curves)
    assert "the stopping rule" in run(*command, "--target-accuracy", "0.7").err


@pytest.mark.parametrize("model", ["multinomial", "hierarchical"])
def test_following_the_last_command_earns_the_forecast(run, tmp_path, monkeypatch, model):
    """The tutorial's pilot of 907 simulated photos, and then 1,000 new ones from the same paid workers."""
    monkeypatch.chdir(tmp_path)
    labels, truth = as_pandas(simulate("earthquake", tasks=1907))
    in_pilot, paid = labels.task.isin(truth.index[:907]), labels.worker.str.startswith("paid")
    labels[in_pilot & paid].to_csv("paid.csv", index=False)
    labels[in_pilot & labels.worker.str.startswith("expert")].to_csv("experts.csv", index=False)
    options = ["--labels-per-task", "5", "--model", model, "--no-stopping"]
    *_, advice, line = run("plan", "paid.csv", "--reference", "experts.csv", *options).err.splitlines()
    forecast, n_labels = map(int, re.findall(r"\d+", advice))
    labels[~in_pilot & paid].groupby("task").head(n_labels).to_csv("new.csv", index=False)
    words = shlex.split(line)
    run(*words[words.index("aggregate") :], "new.csv")
    right = pd.read_csv("consensus.csv", index_col="task").label[truth.index] == truth
    assert forecast > 78
    assert 100 * right[907:].mean() == pytest.approx(forecast, abs=4)
