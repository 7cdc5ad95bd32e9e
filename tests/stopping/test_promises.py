"""Promises about all tasks and about each class, and the warnings against empty ones."""

import warnings

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas

from smallcrowd import DataWarning, InputError, aggregate, check_rule, decide, fit_rule, load_rule, simulate

SETTINGS = {"max_labels": 5, "expert_cost": 20, "pooled": True}


def camera_trap(n_tasks, shares, seed=0):
    """Five of thirty workers see each picture. They overlook a third of the deer and hares, and seldom see too much."""
    random, names = np.random.default_rng(seed), np.array(["blank", "deer", "hare"])
    rates = np.array([[0.96, 0.02, 0.02], [0.3, 0.65, 0.05], [0.3, 0.05, 0.65]])
    truth = random.choice(3, n_tasks, p=shares)
    label = (random.random((n_tasks, 5, 1)) > rates.cumsum(axis=1)[truth][:, None]).sum(axis=2)
    worker = random.random((n_tasks, 30)).argsort(axis=1)[:, :5]
    labels = pd.DataFrame(
        {"task": np.arange(n_tasks).repeat(5), "worker": worker.ravel(), "label": names[label.ravel()]}
    )
    return labels, pd.Series(names[truth])


PAST, GOLD = camera_trap(800, [0.88, 0.11, 0.01])
NEW, TRUTH = camera_trap(8000, [0.88, 0.11, 0.01], seed=1)


def outcome(rule, labels=NEW, truth=TRUTH):
    decided = decide(labels, load_rule(rule.to_bytes()), stop_early=True).set_index("task")
    accepted = decided.status == "accepted"
    return decided.assign(truth=truth, accepted=accepted, right=~accepted | (decided.label == truth[decided.index]))


@pytest.fixture(scope="module")
def by_class():
    return fit_rule(PAST, GOLD, overall_accuracy=0.9, per_class=True, **SETTINGS)


def test_an_overall_promise_holds_where_a_target_is_out_of_reach():
    labels, truth = as_pandas(
        simulate("custom", tasks=4000, labels_per_task=3, classes=3, accuracy=0.6, misleading=0.3)
    )
    truth[::8] = truth.iloc[0]  # However sure the crowd is, it is often wrong.
    past, new = labels[labels.task <= "t0500"], labels[labels.task > "t0500"]
    refused = fit_rule(past, truth[:500], target_accuracy=0.95, expert_cost=20)
    rule = fit_rule(past, truth[:500], overall_accuracy=0.95, expert_cost=20)
    assert (refused.certified, rule.certified, rule.overall_accuracy, rule.target_accuracy) == (False, True, 0.95, None)
    assert refused.forecast.overall_accepted == rule.forecast.accepted > 0.1
    assert "--overall-accuracy 0.95 accepts about" in refused.describe()
    found = outcome(rule, new, truth)
    assert rule.forecast.overall_low >= 0.95
    assert 0.95 <= found.right.mean() < 0.985
    assert found.accepted.mean() == pytest.approx(rule.forecast.accepted, abs=0.07)


def test_dearer_experts_are_spared_at_the_price_of_labels():
    cheap, dear = (
        fit_rule(PAST, GOLD, overall_accuracy=0.985, expert_cost=cost, pooled=True).forecast for cost in (2, 200)
    )
    assert cheap.expert > dear.expert
    assert cheap.labels_per_task < dear.labels_per_task


def test_a_common_class_hides_the_others_from_a_pooled_promise_unless_it_is_per_class(by_class):
    empty = fit_rule(PAST, GOLD, overall_accuracy=0.9, **SETTINGS)
    assert "Every task counts, and most are 'blank'" in empty.describe()
    before, after = (outcome(rule).groupby("truth").right.mean() for rule in (empty, by_class))
    assert before["deer"] < 0.8
    assert [each.overall for each in empty.forecast.classes if each.label == "deer"] == [
        pytest.approx(before["deer"], abs=0.12)
    ]
    assert after.min() >= 0.9
    assert outcome(by_class).accepted.mean() > 0.7


def test_a_class_with_too_little_gold_is_named_and_goes_to_experts(by_class):
    loaded = load_rule(by_class.to_bytes())
    assert (loaded.forecast, loaded.per_class, loaded.forecast.uncovered) == (by_class.forecast, True, ("hare",))
    assert "Not covered, for too little gold: 'hare'" in loaded.describe()
    assert loaded.start().add(0, "hare").cause == "named"


def test_a_live_task_decides_as_the_table_does(by_class):
    table = decide(NEW[:1000], by_class).set_index("task").status
    for name, rows in NEW[:1000].groupby("task"):
        task = by_class.start()
        assert [task.add(*row).status for row in zip(rows.worker, rows.label, strict=True)][-1] == table[name]


def test_a_target_per_class_holds_among_the_labels_accepted_as_each():
    rule = fit_rule(PAST, GOLD, target_accuracy=0.9, per_class=True, **SETTINGS)
    precision = outcome(rule).query("accepted").groupby("label").right.mean()
    assert (list(precision.index), rule.forecast.uncovered) == (["blank", "deer"], ("hare",))
    assert precision.min() >= 0.9


@pytest.mark.parametrize(("kind", "name", "target"), [("overall", "deer", 0.93), ("target", "blank", 0.99)])
def test_a_policy_sets_a_target_for_one_class(kind, name, target):
    def accuracy(policy):
        rule = fit_rule(PAST, GOLD, policy=policy, **{f"{kind}_accuracy": 0.85}, **SETTINGS)
        found = outcome(rule)
        return rule, found.right[
            found.truth == name if kind == "overall" else found.accepted & (found.label == name)
        ].mean()

    rule, found = accuracy({"classes": {name: {"target_accuracy": target}}})
    assert accuracy(None)[1] < target <= found
    assert f"{target:.0%} of the" in rule.describe()
    assert load_rule(rule.to_bytes()).policy["classes"][name]["target_accuracy"] == target


@pytest.mark.parametrize("model", ["majority", "beewatch-users"])
@pytest.mark.parametrize("kind", ["overall", "target"])
def test_uncalibrated_models_keep_promises_by_class(model, kind):
    rule = fit_rule(PAST, GOLD, model=model, per_class=True, **{f"{kind}_accuracy": 0.85}, **SETTINGS)
    found = outcome(rule)
    groups = (
        found.query("truth != 'hare'").groupby("truth")
        if kind == "overall"
        else found.query("accepted").groupby("label")
    )
    assert rule.certified
    assert groups.right.mean().min() >= 0.85


@pytest.mark.parametrize("n_gold", [5, 30])
@pytest.mark.parametrize(
    "aim",
    [
        {"overall_accuracy": 0.95},
        {"overall_accuracy": 0.95, "per_class": True},
        {"target_accuracy": 0.95, "per_class": True},
    ],
)
def test_too_little_gold_accepts_nothing_and_asks_for_more(n_gold, aim):
    rule = fit_rule(PAST[: 5 * n_gold], GOLD[:n_gold], **aim)
    assert (rule.certified, rule.accepts_nothing) == (False, True)
    assert "more gold tasks" in load_rule(rule.to_bytes()).describe()


def test_gold_of_doubtful_tasks_is_called_no_random_sample():
    doubtful = aggregate(PAST).nsmallest(150, "probability").task
    with pytest.warns(DataWarning, match="no random sample"):
        words = fit_rule(PAST, GOLD[doubtful], target_accuracy=0.99).describe()
    assert "drawn at random" in words
    easy = aggregate(PAST).nlargest(300, "probability").task
    with pytest.warns(DataWarning, match="no random sample"):
        rule = load_rule(fit_rule(PAST, GOLD[easy], target_accuracy=0.9, pooled=True).to_bytes())
    assert (rule.certified, rule.accepts_nothing) == (False, False)
    assert rule.describe().startswith("Uncertified: the gold tasks are unlike the others.")
    assert "More gold is unlikely" not in words
    with warnings.catch_warnings(action="error"):
        fit_rule(PAST, GOLD[:150], overall_accuracy=0.9, per_class=True)


def test_a_check_against_gold_counts_as_the_table_does(by_class):
    # A class that only the gold has sorts first, and so moves the codes of the others.
    truth = TRUTH[:3000].mask(TRUTH[:3000].index < 50, "badger")
    with pytest.warns(DataWarning, match="badger"):
        found = check_rule(NEW, truth, by_class, stop_early=True)
    table = outcome(by_class, NEW[:15000], truth)
    assert (found.n_gold, found.overall) == (3000, pytest.approx(table.right.mean()))
    assert found.accuracy == pytest.approx(table.query("accepted").right.mean())
    assert {each.label: each.overall for each in found.classes} == pytest.approx(
        dict(table.groupby("truth").right.mean())
    )
    precision = {each.label: each.accuracy for each in found.classes if each.n_accepted}
    assert precision == pytest.approx(dict(table.query("accepted").groupby("label").right.mean()))


def test_one_expert_as_the_reference_is_gold(by_class):
    expert = pd.DataFrame({"task": GOLD.index, "worker": "expert", "label": GOLD})
    rule = fit_rule(PAST, reference=expert, overall_accuracy=0.9, per_class=True, **SETTINGS)
    assert rule.forecast.accepted == pytest.approx(by_class.forecast.accepted, abs=0.02)
    with pytest.raises(InputError, match="are the reference's own"):
        fit_rule(PAST[:500], reference=PAST[:500], threshold=0.9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"overall_accuracy": 0.9, "target_accuracy": 0.9}, "exactly one"),
        ({"overall_accuracy": 95}, "overall accuracy"),
        ({"threshold": 0.9, "per_class": True}, "needs a promise"),
        ({"overall_accuracy": 0.9, "expert_cost": 0}, "expert_cost"),
        ({"overall_accuracy": 0.9, "reference": PAST}, "not both"),
        ({"threshold": 0.9, "policy": {"classes": {"deer": {"target_accuracy": 0.9}}}}, "needs a promise"),
        ({"overall_accuracy": 0.9, "policy": {"classes": {"deer": {"target_accuracy": 9}}}}, "for 'deer'"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        fit_rule(PAST[:100], GOLD[:20], **settings)
