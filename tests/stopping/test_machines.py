"""Rules in which a machine goes first."""

import json

import numpy as np
import pandas as pd
import pytest
from support.predictions import CLASSES, crowd, embeddings, machine, top

from smallcrowd import (
    DataWarning,
    InputError,
    check_rule,
    decide,
    evaluate,
    fit_rule,
    load_rule,
    read_labels,
    trace_decisions,
)

PAST, GOLD = crowd(1000, 5)
NEW, TRUTH = crowd(2000, 5, seed=1)
THEN, NOW = machine(GOLD), machine(TRUTH, seed=1)
SETTINGS = {"min_labels": 0, "max_labels": 5}


@pytest.fixture(scope="module")
def rule():
    return load_rule(fit_rule(PAST, GOLD, predictions=THEN, target_accuracy=0.95, **SETTINGS).to_bytes())


def test_the_promise_covers_what_the_machine_settles(rule):
    found = check_rule(NEW, TRUTH, rule, stop_early=True, predictions=NOW)
    assert rule.certified
    assert found.accuracy > 0.945
    assert found.accepted > 0.95
    assert found.labels_per_task < 1
    assert 0.5 < found.by_machine == pytest.approx(rule.forecast.by_machine, abs=0.05)
    assert "accepted by the machine" in rule.describe()
    assert "a machine was trained on these tasks" in rule.describe()


def test_overall_and_class_promises():
    rule = fit_rule(PAST, GOLD, predictions=THEN, overall_accuracy=0.93, per_class=True, **SETTINGS)
    found = check_rule(NEW, TRUTH, rule, stop_early=True, predictions=NOW)
    assert min(each.overall for each in found.classes) > 0.92
    assert found.by_machine > 0.4


def test_a_useless_machine_settles_nothing():
    rule = fit_rule(PAST, GOLD, predictions=machine(GOLD, 0), threshold=0.2, **SETTINGS)
    table = decide(None, rule, predictions=machine(TRUTH, 0))
    assert set(table["status"]) == {"ask"}
    assert table["label"].is_null().all()


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene"])
@pytest.mark.filterwarnings("ignore:Only .* have a prediction")
def test_live_tasks_agree_with_a_table(model):
    both = {"predictions": top(THEN, 2), "embeddings": embeddings(GOLD, seed=2)}
    rule = fit_rule(PAST, GOLD[:100], model=model, threshold=0.99, **both, **SETTINGS)
    labels, given, numbers = NEW[:200], top(NOW[5:50], 2), embeddings(TRUTH, seed=3)[10:50].set_index("task")
    table = decide(labels, rule, stop_early=True, predictions=given, embeddings=numbers, proba=True)
    assert len(table) == 50
    rule = load_rule(rule.to_bytes())
    for row in table.to_dict("records"):
        own = given[given["task"] == row["task"]]
        prediction = dict(zip(own["label"], own["probability"], strict=True)) or None
        task = rule.start(prediction, numbers.loc[row["task"]] if row["task"] in numbers.index else None)
        for _, worker, label in labels[labels["task"] == row["task"]].itertuples(index=False):
            if task.decision.status == "ask":
                task.add(worker, label)
        assert (task.decision.status, task.decision.reason) == (row["status"], row["reason"])
        assert task.probabilities == pytest.approx({name: row[f"p_{name}"] for name in CLASSES}, abs=1e-5)


def test_a_prediction_outside_the_commonest_classes_is_listed():
    classes = np.array([f"c{number}" for number in range(40)])
    labels, truth = crowd(800, classes=classes)
    rule = fit_rule(labels, predictions=top(machine(truth, 5, classes=classes), 3), threshold=0.8, **SETTINGS)
    assert [rule.start({name: 0.99}).decision.label for name in classes] == list(classes)


def test_the_fewest_labels_are_still_asked_for():
    rule = fit_rule(PAST, predictions=THEN, threshold=0.8)
    assert rule.start({"fox": 1.0}).decision.cause == "too few"
    assert rule.start({"fox": 1.0}).add("new", "fox").status == "accepted"
    assert len(trace_decisions(NEW, rule, predictions=NOW)) == len(NEW)


def test_changes_that_void_the_promise_are_noticed(rule):
    with pytest.warns(DataWarning, match="model or the tasks have changed"):
        decide(NEW, rule, predictions=machine(TRUTH, 1, 2))
    with pytest.warns(DataWarning, match="Only 60% of the tasks have a prediction"):
        decide(NEW, rule, predictions=NOW[:1200])


def test_mismatches_are_refused(rule):
    plain = fit_rule(PAST, threshold=0.9)
    for attempt, message in [
        (lambda: decide(NEW, rule), "Give --predictions for 1 machine"),
        (lambda: decide(NEW, plain, predictions=NOW), "fitted without machines"),
        (lambda: plain.start("fox"), "fitted without predictions"),
        (lambda: rule.start("fxo"), "not a class"),
        (lambda: rule.start({"fox": 70}), "not a probability"),
        (lambda: rule.start(embedding=[1, 2]), "fitted without embeddings"),
        (lambda: fit_rule(PAST, threshold=0.9, min_labels=0), "unless --predictions"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_machines_in_another_order_are_refused(tmp_path):
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for seed, path in enumerate(files):
        machine(GOLD, seed=seed).to_csv(path, index=False)
    rule = fit_rule(PAST, predictions=files, threshold=0.9)
    with pytest.raises(InputError, match="Give them in that order"):
        decide(PAST, rule, predictions=files[::-1])


def test_a_rule_keeps_what_the_machines_names_mean(tmp_path):
    images = [
        {"file": task, "detections": [{"category": "1", "conf": 0.05 if label == "blank" else 0.9}]}
        for task, label in GOLD.items()
    ]
    (path := tmp_path / "md.json").write_text(json.dumps({"images": images}))
    labels = read_labels(PAST.replace({"blank": "Nothing here"}), rename={"vulpes": "fox"})
    rule = load_rule(fit_rule(labels, predictions=path, threshold=0.9, **SETTINGS).to_bytes())
    assert rule.start({"blank": 0.95, "animal": 0.05}).decision.label == "Nothing here"
    assert rule.start("vulpes").decision.label == "fox"
    with pytest.raises(InputError, match="'blnak' is not a class"):
        rule.start({"blnak": 0.95, "animal": 0.05})


def test_a_task_on_which_the_machine_failed_goes_to_the_crowd(rule):
    given = top(NOW[:20]).reset_index(drop=True)
    given.loc[0, ["label", "probability"]] = None
    with pytest.warns(DataWarning, match="no prediction for 1 task"):
        table = decide(None, rule, predictions=given).to_pandas()
    assert (len(table), table["status"][0], table["task"][0]) == (20, "ask", given["task"][0])


def test_an_update_keeps_the_machines(rule):
    assert rule.update(NEW[:100], TRUTH[:20]).start({"fox": 1.0}).decision.status == "accepted"


@pytest.mark.parametrize("model", ["hierarchical", "one-coin"])
def test_ask_rows_come_in_the_order_of_gain(model):
    rule, labels = fit_rule(PAST, model=model, threshold=0.9), NEW[:500].groupby("task").head(2)
    table, tasks = decide(labels, rule, by_gain=True, proba=True), {}
    for task, worker, label in labels.itertuples(index=False):
        tasks.setdefault(task, rule.start()).add(worker, label)
    ranked = dict(rule.rank("a stranger", tasks))
    assert list(table["status"] == "ask") == [True] * len(ranked) + [False] * (100 - len(ranked))
    assert list(table["gain"]) == pytest.approx([ranked.get(task, 0) for task in table["task"]])
    assert table["gain"].is_monotonic_decreasing
    assert table.filter(like="p_").max(axis=1).to_numpy() == pytest.approx(table["probability"])


def test_evaluate():
    models, settings = ["majority", "hierarchical"], {"folds": 2, "sweep": False, "max_labels": 5}
    found = evaluate(PAST[:2000], GOLD[:400], models=models, predictions=THEN[:400], min_labels=0, **settings)
    labels = {(each.model, each.rule): each.labels_per_task for each in found.results}
    assert labels["hierarchical", "threshold 0.9"] < 1 < labels["majority", "margin 1"]


def test_the_command_decides_without_labels(rule, run, tmp_path):
    rule.save(tmp_path / "rule.npz")
    NOW.rename(columns={"fox": "vulpes"}).to_csv(given := tmp_path / "now.csv", index=False)
    TRUTH.to_csv(gold := tmp_path / "gold.csv")
    options = "--predictions", given, "--rename", "vulpes=fox", "--gold", gold, "--by-gain"
    said = run("decide", "--rule", tmp_path / "rule.npz", *options, "-o", tmp_path / "out.csv").err
    table = pd.read_csv(tmp_path / "out.csv", index_col="task")
    accepted = table[table["status"] == "accepted"]
    assert f"by the machine alone: {len(accepted):,} tasks" in said
    assert (accepted["label"] == TRUTH[accepted.index]).mean() > 0.94
    assert "no labels" in run("decide", "--rule", tmp_path / "rule.npz", code=2).err


@pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
def test_bursts_do_not_flatter_the_held_out_gold():
    """Each burst has one class and nearly one embedding, which says nothing of that class."""
    random, burst = np.random.default_rng(0), np.arange(400) // 5
    truth = pd.Series(random.choice(CLASSES, 80)[burst]).rename_axis("task")
    labels = pd.DataFrame(
        {"task": truth.index.repeat(3), "worker": np.arange(1200) % 7, "label": truth.repeat(3).values}
    )
    values = random.normal(size=(80, 100))[burst] + 0.1 * random.normal(size=(400, 100))
    given = pd.DataFrame(values, truth.index).add_prefix("x").reset_index()
    rule = fit_rule(labels, truth[::2], embeddings=given, target_accuracy=0.9, min_labels=0)
    assert rule.forecast.accepted > 0.9
    assert rule.forecast.labels_per_task > 0.9
    assert {rule.start(embedding=each).decision.status for each in random.normal(size=(50, 100))} == {"ask"}
