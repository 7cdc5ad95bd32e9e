"""Labels that name a group of classes, in the consensus and in rules."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import smallcrowd
from smallcrowd import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
TREE = {"lion": "cat", "leopard": "cat", "cat": "carnivore", "jackal": "carnivore", "zebra": None}
ABOVE = {"lion": {"cat", "carnivore"}, "leopard": {"cat", "carnivore"}, "jackal": {"carnivore"}, "zebra": set()}


def frame(**tasks):
    """Beside eight plain tasks of each species, each given task has one label from each of its first workers."""
    tasks |= {f"{name}{copy}": [name] * 5 for name in ABOVE for copy in range(8)}
    rows = [(task, f"w{place}", label) for task, labels in tasks.items() for place, label in enumerate(labels)]
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row")


def by_task(table):
    return {row["task"]: row for row in table.iter_rows(named=True)}


@pytest.fixture(scope="module")
def savanna():
    """Cats are hard to tell apart, and three workers in ten only say `cat`. `w0` does so whatever the picture."""
    random, names = np.random.default_rng(1), np.array(list(ABOVE))
    rates = [[0.58, 0.38, 0.02, 0.02], [0.38, 0.58, 0.02, 0.02], [0.03, 0.03, 0.9, 0.04], [0.02, 0.02, 0.04, 0.92]]
    true, rows = random.integers(4, size=600), []
    for task, code in enumerate(true):
        for worker in random.choice(20, 5, replace=False):
            label = random.choice(names, p=rates[code])
            coarse = worker == 0 or (label in ("lion", "leopard") and random.random() < 0.3)
            rows.append((task, f"w{worker}", "cat" if coarse else str(label)))
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row"), dict(enumerate(names[true].tolist()))


@pytest.fixture(scope="module")
def rule(savanna):
    labels, gold = savanna
    settings = {"taxonomy": TREE, "target_accuracy": 0.95, "policy": {"accept_groups": ["cat"]}}
    return smallcrowd.load_rule(smallcrowd.fit_rule(labels.filter(pl.col("task") < 400), gold, **settings).to_bytes())


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene", "one-coin"])
def test_a_group_counts_for_all_its_members(model):
    split = ["cat", "cat", "lion", "zebra", "zebra" if model == "hierarchical" else "cat"]
    labels = frame(outvoted=split, vague=["cat"] * 5, wide=["carnivore"] * 5)
    table = smallcrowd.aggregate(labels, taxonomy=TREE, model=model, proba=True)
    found = by_task(table)
    assert found["outvoted"]["label"] == "lion"
    assert found["outvoted"]["n_labels"] == 5
    assert [found[task]["sure_label"] for task in ("lion0", "vague", "wide")] == ["lion", "cat", "carnivore"]
    assert found["vague"]["p_lion"] == pytest.approx(found["vague"]["p_leopard"], abs=0.1)
    assert found["vague"]["sure_probability"] == pytest.approx(found["vague"]["p_lion"] + found["vague"]["p_leopard"])
    assert table.select("^p_.*$").to_numpy().sum(axis=1) == pytest.approx(1)
    assert set(table["label"]) == set(ABOVE)


def test_nothing_changes_where_no_label_names_a_group():
    labels = frame(split=["lion", "leopard"] * 3, lost=["lion", "zebra"])
    plain, grouped = smallcrowd.aggregate(labels), smallcrowd.aggregate(labels, taxonomy=TREE, sure=0.8)
    assert grouped["probability"].to_numpy() == pytest.approx(plain["probability"].to_numpy(), abs=0.01)
    assert [by_task(grouped)[task]["sure_label"] for task in ("split", "lost")] == ["cat", None]


def test_members_that_nobody_names_share_their_groups_tasks():
    labels = frame(**{f"bird{copy}": ["bird"] * 4 + ["zebra"] * (copy % 2) for copy in range(20)})
    found = by_task(smallcrowd.aggregate(labels, taxonomy=TREE | {"owl": "bird", "hawk": "bird"}))
    assert [(found[task]["sure_label"], found[task]["tied"]) for task in ("bird0", "bird1")] == [("bird", True)] * 2


def test_group_labels_beat_leaving_them_out_and_a_guessers_count_for_little(savanna):
    labels, gold = savanna
    few = labels.group_by("task", maintain_order=True).head(3)
    used = smallcrowd.aggregate(few, taxonomy=TREE, proba=True)
    kept = smallcrowd.aggregate(few.filter(pl.col("label") != "cat"), proba=True)
    right = [sum(row[f"p_{gold[task]}"] for task, row in by_task(table).items()) for table in (used, kept)]
    assert right[0] > right[1] + 3
    rule = smallcrowd.fit_rule(labels, taxonomy=TREE, threshold=0.9)
    tasks = [rule.start(), rule.start()]
    for task, worker in zip(tasks, ("w0", "w1"), strict=True):
        task.add(worker, "cat")
    guessed, meant = (task.probabilities["lion"] + task.probabilities["leopard"] for task in tasks)
    assert guessed < 0.65 < 0.8 < meant
    workers = smallcrowd.rate_workers(labels, gold, taxonomy=TREE)
    assert workers.filter("spam")["worker"].to_list() == ["w0"]
    own = labels.filter(worker="w3").select("task", "label").rows()
    expected = np.mean([label in {gold[task], *ABOVE[gold[task]]} for task, label in own])
    assert workers.filter(worker="w3").select("accuracy", "gold_accuracy").row(0) == pytest.approx([expected] * 2)


def test_a_rule_accepts_a_group_and_counts_it_right_if_it_holds_the_gold(savanna, rule):
    labels, gold = savanna
    new = labels.filter(pl.col("task") >= 400)
    strict = smallcrowd.fit_rule(labels.filter(pl.col("task") < 400), gold, taxonomy=TREE, target_accuracy=0.95)
    decided, without = (smallcrowd.decide(new, each, stop_early=True) for each in (rule, strict))
    accepted = decided.filter(status="accepted")
    assert len(accepted) > len(without.filter(status="accepted")) + 30
    assert "cat" not in without["label"]
    assert "carnivore" not in decided["label"]
    right = [label in {gold[task], *ABOVE[gold[task]]} for task, label in accepted.select("task", "label").rows()]
    checked = smallcrowd.check_rule(new, gold, rule, stop_early=True)
    assert checked.accuracy == pytest.approx(np.mean(right))
    assert checked.accuracy > 0.93
    assert checked.coarse == pytest.approx(len(accepted.filter(label="cat")) / 200)
    lions = [each for task, each in zip(accepted["task"], right, strict=True) if gold[task] == "lion"]
    (lion,) = (each for each in checked.classes if each.label == "lion")
    assert lion.overall == pytest.approx(1 - lions.count(False) / lion.n_gold)
    assert f"accepted only as a group     {rule.forecast.coarse:.0%} of tasks" in rule.describe()


def test_live_tasks_are_decided_as_a_table_is(savanna, rule):
    new = savanna[0].filter(pl.col("task") >= 500)
    for row in smallcrowd.decide(new, rule).iter_rows(named=True):
        task = rule.start()
        for worker, label in new.filter(task=row["task"]).select("worker", "label").rows():
            decision = task.add(worker, label)
        assert (decision.status, decision.label, decision.reason) == (row["status"], row["label"], row["reason"])
        assert decision.probability == pytest.approx(row["probability"])
    only_coarse = smallcrowd.decide(new.filter(label="cat"), rule, proba=True, by_gain=True)
    assert only_coarse["gain"].max() > 0
    updated = rule.update(new.with_columns(pl.col("worker") + "x"), savanna[1])
    assert "cat" in smallcrowd.decide(new, smallcrowd.load_rule(updated.to_bytes()))["label"]


def test_a_group_does_not_hide_a_class_that_experts_check(savanna):
    policy = {"accept_groups": ["carnivore"], "max_labels": 5, "classes": {"leopard": {"expert": "consensus"}}}
    rule = smallcrowd.fit_rule(savanna[0], taxonomy=TREE, threshold=0.9, policy=policy)
    cats = smallcrowd.decide(savanna[0], rule, proba=True).filter(label="cat")
    assert len(cats) > 20
    assert (cats["p_lion"] >= cats["p_leopard"] - 1e-6).all()


def test_a_machine_may_name_a_group_and_go_first(savanna):
    labels, gold = savanna[0].head(750), savanna[1]
    said = {task: "cat" if "cat" in ABOVE[name] else name for task, name in gold.items() if task < 150}
    rule = smallcrowd.fit_rule(labels, taxonomy=TREE, predictions=said, threshold=0.9, min_labels=0)
    start = rule.start("cat").probabilities
    assert start["lion"] + start["leopard"] > 0.9
    decided = by_task(smallcrowd.decide(labels.head(5), rule, predictions=said))
    task = rule.start(said[0])
    decision = [task.add(*row) for row in labels.head(5).select("worker", "label").rows()][-1]
    assert decision.probability == pytest.approx(decided[0]["probability"], abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"taxonomy": TREE | {"carnivore": "lion"}}, "cannot be its own ancestor"),
        ({"taxonomy": TREE | {"zebra": "zebra"}}, "cannot be its own ancestor"),
        ({"taxonomy": {"lion": "cats", "leopard": "cats"}}, "lacks 'cat'.*Did you mean 'cats'"),
        ({"taxonomy": {"lyon": "cat", "leopard": "cat"}}, "no label is its 'lyon'"),
        ({"taxonomy": pd.DataFrame({"class": ["lion", "lion"], "parent": ["cat", "dog"]})}, "with the parent 'cat'"),
        ({"taxonomy": TREE, "gold": {"lion0": "cat"}}, "Gold names the group 'cat'"),
        ({"taxonomy": TREE, "model": "majority"}, "cannot use a taxonomy"),
        ({"taxonomy": TREE, "sure": 0.5}, "above 0.5"),
        ({"sure": 0.8}, "goes with --taxonomy"),
    ],
)
def test_what_cannot_be_meant_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        smallcrowd.aggregate(frame(vague=["cat"] * 3), **settings)


def test_a_policy_must_name_real_groups_and_a_partial_taxonomy_is_told():
    for settings, message in [
        ({"policy": {"accept_groups": ["lion"]}, "taxonomy": TREE}, "'lion', which is no group"),
        ({"policy": {"accept_groups": ["cat"]}}, "Groups come from --taxonomy"),
        ({"policy": {"accept_groups": ["cat"]}, "taxonomy": TREE, "per_class": True}, "cannot go with accept_groups"),
    ]:
        with pytest.raises(InputError, match=message):
            smallcrowd.fit_rule(frame(), {"lion0": "lion"}, target_accuracy=0.9, **settings)
    with pytest.warns(DataWarning, match="lacks 'jackal', 'zebra'"):
        smallcrowd.aggregate(frame(), taxonomy={"lion": "cat", "leopard": "cat"})


def test_the_commands_take_a_taxonomy_beside_a_class_list_and_new_names(run, tmp_path):
    labels, tree, report = tmp_path / "labels.csv", tmp_path / "tree.csv", tmp_path / "r.html"
    frame(vague=["Cat"] * 5).write_csv(labels)
    tree.write_text("Parent;Class\nCAT;lion\ncat;Leopard\n;zebra\ncat;lynx\n", encoding="utf-8-sig")
    flags = "--taxonomy", tree, "--classes", "zebra,jackal,lion,panther", "--rename", "leopard=panther"
    done = run("aggregate", labels, *flags, "--proba", "--report", report)
    table = pl.read_csv(io.StringIO(done.out))
    assert table.columns[5:] == ["sure_label", "sure_probability", "p_zebra", "p_jackal", "p_lion", "p_panther"]
    assert by_task(table)["vague"]["sure_label"].lower() == "cat"
    assert "5 labels named a group" in done.err
    assert "How far each group is resolved" in report.read_text()
    run("fit", labels, *flags, "--threshold", "0.9", "-o", tmp_path / "rule.npz")
    assert "vague,accepted," not in run("decide", labels, *flags[2:], "--rule", tmp_path / "rule.npz").out
    checking = run("verify", labels, *flags, "--target-accuracy", "0.9", "--state", tmp_path / "state")
    assert set(pl.read_csv(io.StringIO(checking.out))["label"]) == {"zebra", "jackal", "lion", "panther"}
    shares = run("prevalence", labels, *flags)
    assert pl.read_csv(io.StringIO(shares.out))["class"].to_list() == ["zebra", "jackal", "lion", "panther"]
    assert "--taxonomy" in shares.err


def test_simulated_workers_name_groups_as_often_as_asked():
    season = smallcrowd.simulate("bumblebees", tasks=300, coarse=0.4)
    grouped = season.taxonomy.drop_nulls()
    coarse, fine = (season.labels["label"].is_in(grouped[name].implode()) for name in ("parent", "class"))
    assert coarse.sum() / (coarse | fine).sum() == pytest.approx(0.4, abs=0.04)
    assert not season.truth["label"].is_in(grouped["parent"].implode()).any()


def test_a_verdict_cannot_certify_a_group(tmp_path):
    labels, state = frame(vague=["cat"] * 5), tmp_path / "state"
    smallcrowd.verify(labels, state=state, target_accuracy=0.9, taxonomy=TREE)
    with pytest.raises(InputError, match="A verdict names the group 'cat'"):
        smallcrowd.verify(labels, {"vague": "Cat", "lion0": "lion"}, state=state, taxonomy=TREE)
    with pytest.raises(InputError, match="with a taxonomy"):
        smallcrowd.verify(labels, {"vague": "cat"}, state=state)
    done = smallcrowd.verify(labels, {"vague": "leopard", "lion0": "?"}, state=state, taxonomy=TREE)
    assert by_task(done.table())["vague"]["label"] == "leopard"


@pytest.mark.parametrize("n_gold", [0, 200])
def test_prevalence_shares_a_groups_labels_among_its_members(savanna, n_gold):
    labels, truth = savanna
    gold = {task: truth[task] for task in range(n_gold)} or None
    table = smallcrowd.prevalence(labels, gold, random_sample=bool(gold), taxonomy=TREE).table()
    assert set(table["class"]) == set(ABOVE)
    assert table["share"].sum() == pytest.approx(1)
    for name, share, low, high in table.iter_rows():
        low, high = (low, high) if n_gold else (share - 0.04, share + 0.04)
        assert low <= list(truth.values()).count(name) / len(truth) <= high
    with pytest.raises(InputError, match="Gold names the group 'cat'"):
        smallcrowd.prevalence(labels, {0: "cat"}, random_sample=True, taxonomy=TREE)
