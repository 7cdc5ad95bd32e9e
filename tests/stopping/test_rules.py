"""Fitting rules, and deciding with them."""

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas, frame

from smallcrowd import (
    DataWarning,
    InputError,
    Rule,
    aggregate,
    decide,
    fit_rule,
    load_rule,
    read_labels,
    simulate,
    trace_decisions,
)
from smallcrowd.models.registry import MODELS

LABELS, TRUTH = as_pandas(simulate("custom", tasks=3000, labels_per_task=10, classes=4, accuracy=0.68, misleading=0.2))
PAST, GOLD = LABELS[LABELS.task <= "t0800"], TRUTH.iloc[:600]
NEW = LABELS[LABELS.task > "t0800"]


@pytest.fixture(scope="module")
def promised():
    return fit_rule(PAST, GOLD, target_accuracy=0.93)


def outcome(rule, labels=NEW, truth=TRUTH):
    decided = decide(labels, rule, stop_early=True)
    accepted = decided[decided.status == "accepted"]
    return np.mean(accepted.label == accepted.task.map(truth)), len(accepted) / len(decided), decided.n_labels.mean()


def test_the_promise_and_the_forecast_hold_on_new_tasks(promised):
    accuracy, accepted, labels = outcome(promised)
    forecast = promised.forecast
    assert promised.certified
    assert forecast.low >= 0.93 <= accuracy
    assert forecast.accepted == pytest.approx(accepted, abs=0.05)
    assert forecast.expert == pytest.approx(1 - forecast.accepted)
    assert forecast.labels_per_task == pytest.approx(labels, abs=0.4)
    assert labels < 6
    assert "Certified: at least 93% of accepted labels are right, with 90% confidence" in promised.describe()


def test_the_running_probability_is_calibrated_at_every_number_of_labels(promised):
    trace = trace_decisions(NEW, promised)
    gap = ((trace.label == trace.task.map(TRUTH)) - trace.probability).groupby(trace.n_labels).mean()
    assert list(gap.index) == list(range(1, 11))
    assert gap.abs().max() < 0.035


def test_row_order_changes_no_rule(promised):
    again = fit_rule(PAST.sample(frac=1, random_state=0), GOLD.iloc[::-1], target_accuracy=0.93)
    np.testing.assert_allclose(again.parts.conditions.bar, promised.parts.conditions.bar, atol=0.01)


def test_more_confidence_costs_labels_or_tasks(promised):
    surer = fit_rule(PAST, GOLD, target_accuracy=0.93, confidence=0.999).forecast
    assert surer.accuracy > promised.forecast.accuracy
    assert surer.low >= 0.93


@pytest.mark.parametrize("model", MODELS)
def test_live_tasks_and_tables_agree_for_every_model(model):
    rule = fit_rule(PAST, GOLD.iloc[:9] if model == "hierarchical" else GOLD, model=model, threshold=0.9, max_labels=6)
    new = NEW[NEW.task <= "t0840"].replace({"worker": {"w01": "stranger"}})
    early, late = (decide(new, rule, stop_early=stop).set_index("task") for stop in (True, False))
    trace = trace_decisions(new, rule).set_index("task")
    for name, rows in new.groupby("task"):
        task = rule.start()
        steps = [task.add(worker, label) for worker, label in zip(rows.worker, rows.label, strict=True)]
        first = next(step for step in steps if step.status != "ask")
        for decision, row in ((first, early.loc[name]), (steps[-1], late.loc[name])):
            assert (decision.status, decision.label, decision.n_labels, decision.reason) == tuple(
                row.drop("probability")
            )
        assert [step.probability for step in steps] == pytest.approx(list(trace.probability[name]))


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene", "one-coin", "multinomial"])
def test_without_gold_the_running_probability_is_the_models_own(model):
    rule = fit_rule(PAST, model=model, threshold=0.9)
    assert not rule.certified
    assert rule.forecast.accuracy is None
    assert rule.describe().startswith("Uncertified")
    expected = MODELS[model]().fit(PAST).predict_proba(NEW).max(axis=1)
    np.testing.assert_allclose(decide(NEW, rule).probability, expected, atol=1e-5)


def test_tasks_without_gold_teach_it_too():
    few = GOLD.iloc[:30]
    alone = fit_rule(PAST[PAST.task.isin(few.index)], few, threshold=0.9)
    scores = []
    for rule in (alone, fit_rule(PAST, few, threshold=0.9)):
        trace = trace_decisions(NEW, rule)
        scores.append(np.mean(trace.label == trace.task.map(TRUTH)))
    assert scores[1] > scores[0] + 0.005


def test_a_target_out_of_reach_accepts_nothing_and_gives_advice_that_holds():
    gold, policy = GOLD.iloc[:150], {"classes": {"c1": {"stop_at_once": False}, "c2": {"threshold": 0.999}}}
    rule = fit_rule(PAST, gold, target_accuracy=0.99, policy=policy)
    assert not rule.certified
    assert set(decide(NEW, rule).status) == {"expert"}
    assert decide(NEW, rule, stop_early=True).n_labels.max() == 1
    assert f"--target-accuracy {rule.forecast.best_target:g}" in rule.describe()
    assert fit_rule(PAST, gold, target_accuracy=rule.forecast.best_target, policy=policy).certified


def test_it_says_whether_more_gold_would_help():
    assert 0 < fit_rule(PAST, GOLD.iloc[:25], target_accuracy=0.93).forecast.more_gold < 1000
    assert "more gold tasks" in fit_rule(PAST, GOLD.iloc[:4], target_accuracy=0.93).describe()
    noisy = GOLD.where(np.arange(600) % 4 > 0, np.random.default_rng(0).choice(["c1", "c2", "c3", "c4"], 600))
    assert "More gold is unlikely to help" in fit_rule(PAST, noisy, target_accuracy=0.95).describe()


def test_only_the_random_sample_certifies():
    easy = aggregate(PAST).nlargest(300, "probability").task
    audit = list(TRUTH.index[:12])
    rule = fit_rule(PAST, TRUTH[list({*easy, *audit})], target_accuracy=0.93, certify_on=[*audit, "unknown"])
    assert rule.forecast.n_gold == 12
    assert not rule.certified


def test_it_promises_nothing_past_the_labels_that_gold_has():
    rule = fit_rule(PAST.groupby("task").head(4), GOLD, target_accuracy=0.9)
    assert rule.policy["max_labels"] == 4
    assert "the limit is 4 labels rather than 10" in rule.describe()


@pytest.mark.parametrize("model", ["beewatch-users", "majority", "dawid-skene"])
def test_other_models_can_keep_a_promise_too(model):
    rule = fit_rule(PAST, GOLD, model=model, target_accuracy=0.85)
    assert rule.certified
    assert outcome(rule)[0] >= 0.85


def test_hopeless_tasks_go_to_an_expert_early_at_little_loss():
    rules = [fit_rule(PAST, GOLD, threshold=0.97, policy={"give_up": choice}) for choice in (True, False)]
    (_, accepted, labels), (_, patient_accepted, patient_labels) = map(outcome, rules)
    assert labels < patient_labels - 0.15
    assert labels + 50 * (1 - accepted) < patient_labels + 50 * (1 - patient_accepted) + 0.5
    decided = decide(NEW, rules[0], stop_early=True).query("status == 'expert' and n_labels < 10")
    assert decided.reason.str.startswith("More labels are unlikely to settle this").all()


@pytest.mark.parametrize("spam", [{"spam": 0.3}, {"ring": 0.1}])
def test_the_promise_holds_under_spam(spam):
    labels, truth = as_pandas(simulate("custom", tasks=4000, labels_per_task=10, workers=150, classes=5, **spam))
    past = labels.task <= "t0600"
    accuracy, accepted, _ = outcome(
        fit_rule(labels[past], truth.iloc[:600], target_accuracy=0.95), labels[~past], truth
    )
    assert accuracy >= 0.95
    assert accepted > 0.8


def test_a_rule_knows_the_group_of_a_worker_it_has_not_seen():
    experts = pd.DataFrame({"task": GOLD.index, "worker": "expert", "label": GOLD.to_numpy()})
    groups = {"expert": "experts", "new expert": "experts"}
    rule = fit_rule(pd.concat([PAST, experts]), GOLD, threshold=0.9, worker_groups=groups)
    assert rule.start().add("new expert", "c1").probability > rule.start().add("stranger", "c1").probability + 0.1


def test_a_live_task(promised):
    task = promised.start()
    assert (task.decision.status, task.decision.label, task.decision.n_labels) == ("ask", None, 0)
    first = task.add("w01", " C1")
    assert first.label == "c1"
    assert task.add("w01", "c2") is first
    assert [task.add(worker, "c1").n_labels for worker in (None, None, np.nan, np.nan)] == [2, 3, 4, 5]
    with pytest.raises(InputError, match="'c9' is not a class"):
        task.add("w02", "c9")
    assert task.add("w02", "c1").n_labels == 6
    for worker in range(2000):
        task.add(worker, "c3")
    assert task.decision.label == "c3"
    assert sum(task.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT"), "", " "])
def test_a_missing_worker_is_anonymous(promised, missing):
    task = promised.start()
    assert [task.add(missing, label).n_labels for label in ("c1", "c2", "c3")] == [1, 2, 3]
    assert promised.rank(missing, {"t": task}) == promised.rank(None, {"t": task}) != []


@pytest.mark.parametrize("worker", [0, np.int64(0), 0.0, False, "NA"])
def test_any_other_worker_counts_once(promised, worker):
    task = promised.start()
    assert [task.add(worker, "c1").n_labels for _ in range(2)] == [1, 1]


def test_a_blank_rule_collects_a_full_crowd_for_experts():
    task = Rule.blank(["x", "y"], {"max_labels": 3}).start()
    assert [task.add(worker, "y").status for worker in "abc"] == ["ask", "ask", "expert"]
    assert task.decision.label == "y"


@pytest.mark.parametrize("model", ["beewatch-users", "naive-bayes"])
def test_updating_counts_equals_fitting_on_everything(model):
    old = PAST[(PAST.task <= "t0300") & (PAST.worker != "w07")]
    later = PAST[PAST.task > "t0300"]
    updated = fit_rule(old, GOLD, model=model, odds=9).update(later, GOLD)
    pd.testing.assert_frame_equal(
        decide(NEW, updated), decide(NEW, fit_rule(pd.concat([old, later]), GOLD, model=model, odds=9))
    )


def test_the_default_learns_a_new_worker_from_gold_but_no_longer_promises(promised):
    gold = TRUTH.iloc[800:900]
    updated = promised.update(pd.DataFrame({"task": gold.index, "worker": "ace", "label": gold.to_numpy()}), gold)
    assert updated.start().add("ace", "c1").probability > promised.start().add("ace", "c1").probability + 0.1
    assert updated.start().add("w01", "c1").probability == pytest.approx(
        promised.start().add("w01", "c1").probability, abs=0.03
    )
    assert promised.certified
    assert not updated.certified
    assert "100 more gold tasks" in updated.describe()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_accuracy": 0.95}, "--gold FILE.*--threshold"),
        ({}, "exactly one"),
        ({"threshold": 0.9, "odds": 9}, "exactly one"),
        ({"target_accuracy": 95}, "give 0.95"),
        ({"threshold": 1}, "strictly between"),
        ({"threshold": 0.9, "confidence": 0.1}, "above 0.5"),
        ({"margin": 2}, "majority"),
        ({"threshold": 0.9, "min_labels": 5, "max_labels": 3}, "more than max_labels"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        fit_rule(PAST, **settings)


def test_unknown_classes_are_named(promised):
    with pytest.raises(InputError, match="not among the rule's classes: 'wasp'"):
        decide(frame("t:a:wasp t:b:c1"), promised)


def test_routing_prefers_doubt_and_leaves_out_what_the_worker_cannot_take(promised):
    tasks = {name: promised.start() for name in ("leaning", "split", "seen", "done")}
    for name, labels in {"leaning": "c1", "split": "c1 c2", "seen": "c1", "done": "c1 " * 9}.items():
        for n, label in enumerate(labels.split()):
            tasks[name].add("w01" if name == "seen" else n, label)
    ranked = promised.rank("w01", tasks)
    assert [name for name, _ in ranked] == ["split", "leaning"]
    skill = (PAST.label == PAST.task.map(TRUTH)).groupby(PAST.worker).mean()
    assert promised.rank(skill.idxmax(), tasks)[0][1] > 2 * promised.rank(skill.idxmin(), tasks)[0][1]
    assert promised.rank("w01", {}) == []
    for wrong in ([tasks["split"]], {"other": Rule.blank(["x"]).start()}):
        with pytest.raises(InputError, match="dict of tasks"):
            promised.rank("w01", wrong)


@pytest.mark.parametrize("model", ["beewatch-users", "majority"])
def test_routing_without_a_model_of_labels(model):
    rule = fit_rule(PAST, GOLD, model=model, odds=1e6, min_labels=5)
    tasks = {"leaning": rule.start(), "fresh": rule.start()}
    for worker in ("w01", "w02", "w03"):
        tasks["leaning"].add(worker, "c1")
    assert [name for name, _ in rule.rank("w04", tasks)] == ["fresh", "leaning"]


def test_an_update_counts_no_label_twice_and_keeps_the_model():
    rule = fit_rule(PAST, GOLD.iloc[:300], model="beewatch-users")
    with pytest.warns(DataWarning, match="already counted 3,000 of these 6,000"):
        grown = load_rule(rule.to_bytes()).update(PAST, GOLD)
    pd.testing.assert_frame_equal(decide(NEW, grown), decide(NEW, fit_rule(PAST, GOLD, model="beewatch-users")))
    with pytest.warns(DataWarning, match="6,000 of these 6,000"):
        assert grown.update(PAST, GOLD) is grown
    with pytest.raises(InputError, match="model is beewatch-users"):
        rule.update(NEW, TRUTH.iloc[800:], model=MODELS["majority"]())


def test_a_class_first_named_after_the_fit_can_lead():
    task = fit_rule(read_labels(PAST, classes=["c1", "c2", "c3", "c4", "hornet"]), GOLD, target_accuracy=0.9).start()
    assert [task.add(worker, "hornet") for worker in ("w01", "w02", "w03")][-1].label == "hornet"


def test_settings_that_put_the_target_out_of_reach_are_named():
    said = fit_rule(PAST.groupby("task").head(3), GOLD, target_accuracy=0.8, min_labels=5).describe()
    assert "Lower --min-labels" in said
    assert "surest answers" not in said
    said = fit_rule(PAST, GOLD, target_accuracy=0.95, policy={"classes": {"c1": {"stop_at_once": True}}}).describe()
    assert "the policy accepts 'c1' on terms of its own" in said


def test_a_forecast_without_gold_holds_on_new_tasks():
    labels, truth = as_pandas(simulate("bumblebees"))
    rule = fit_rule(labels[labels.task <= "t1000"], threshold=0.9)
    assert rule.forecast.accepted == pytest.approx(outcome(rule, labels[labels.task > "t1000"], truth)[1], abs=0.08)


def test_gold_that_cannot_back_a_promise_is_doubted():
    few = PAST[PAST.task <= "t0030"]
    circular = fit_rule(PAST, aggregate(PAST), target_accuracy=0.9)
    assert not circular.certified
    assert "Uncertified: the gold is itself a consensus" in circular.describe()
    with pytest.warns(DataWarning, match="None of the tasks in certify_on"):
        fit_rule(few, GOLD.iloc[:30], target_accuracy=0.9, certify_on=["other"])
