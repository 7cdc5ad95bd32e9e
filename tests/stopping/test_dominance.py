"""Where most pictures are blank, a promise is about the animals."""

import numpy as np
import pandas as pd
import pytest

from smallcrowd import check_rule, decide, evaluate, fit_rule, load_rule
from smallcrowd.stopping.drift import Check, Promise


def pictures(n_tasks, blank=0.94, seed=0):
    """Eight of forty workers see each. They overlook three animals in ten, and seldom see one too many."""
    random, names = np.random.default_rng(seed), np.array(["blank", "deer", "hare"])
    rates = np.array([[0.99, 0.005, 0.005], [0.3, 0.65, 0.05], [0.3, 0.05, 0.65]])
    truth = random.choice(3, n_tasks, p=[blank, 0.7 * (1 - blank), 0.3 * (1 - blank)])
    label = (random.random((n_tasks, 8, 1)) > rates.cumsum(axis=1)[truth][:, None]).sum(axis=2)
    worker = random.random((n_tasks, 40)).argsort(axis=1)[:, :8]
    columns = {"task": np.arange(n_tasks).repeat(8), "worker": worker.ravel(), "label": names[label.ravel()]}
    return pd.DataFrame(columns), pd.Series(names[truth])


PAST, GOLD = pictures(1500)
NEW, TRUTH = pictures(8000, seed=1)


def outcome(rule):
    decided = decide(NEW, rule, stop_early=True).set_index("task").assign(truth=TRUTH)
    accepted = decided.status == "accepted"
    wrong = accepted & (decided.label != decided.truth)
    return decided.assign(accepted=accepted, wrong=wrong, counted=wrong | (decided.truth != "blank"))


@pytest.mark.parametrize("kind", ["target", "overall"])
def test_the_blanks_do_not_keep_the_promise_for_the_animals(kind):
    rule = load_rule(fit_rule(PAST, GOLD, **{f"{kind}_accuracy": 0.9}).to_bytes())
    found, checked = outcome(rule), check_rule(NEW, TRUTH, rule, stop_early=True)
    assert (rule.certified, rule.dominant_class) == (True, "blank")
    assert found.query("truth != 'blank'").wrong.mean() <= 0.1
    assert found.accepted.mean() >= 0.9
    assert checked.accuracy == pytest.approx(1 - found.query("counted and accepted").wrong.mean())
    assert checked.overall == pytest.approx(1 - found.query("counted").wrong.mean())
    assert "counting only tasks that are not 'blank' or are given another class" in rule.describe().splitlines()[0]


def test_a_pooled_promise_counts_every_task():
    rule = fit_rule(PAST, GOLD, target_accuracy=0.9, pooled=True)
    assert rule.dominant_class is None
    assert outcome(rule).query("truth != 'blank'").wrong.mean() > 0.2


@pytest.mark.parametrize(
    "settings", [{"per_class": True}, {"policy": {"classes": {"blank": {"target_accuracy": 0.92}}}}]
)
def test_a_target_of_its_own_does_not_let_the_blanks_swallow_the_animals(settings):
    found = outcome(fit_rule(PAST, GOLD, target_accuracy=0.9, **settings))
    assert found.query("counted and accepted").wrong.mean() <= 0.1
    assert found.accepted.mean() >= 0.9


@pytest.mark.parametrize(("blank", "dominant"), [(0.72, None), (0.78, "blank")])
def test_all_tasks_say_which_class_dominates_whatever_the_luck_of_the_gold(blank, dominant):
    labels, truth = pictures(3000, blank)
    samples = [truth[first : first + 40] for first in range(0, 400, 40)]
    golds = [pick(samples, key=lambda gold: (gold == "blank").mean()) for pick in (min, max)]
    assert {(gold == "blank").mean() > 0.75 for gold in golds} == {False, True}
    assert {fit_rule(labels, gold, overall_accuracy=0.9).dominant_class for gold in golds} == {dominant}


@pytest.mark.parametrize("n_gold", [5, 150])
@pytest.mark.parametrize("kind", ["target", "overall"])
def test_gold_with_few_animals_is_told_how_much_more_it_needs(kind, n_gold):
    rule = fit_rule(PAST, GOLD[:n_gold], **{f"{kind}_accuracy": 0.9})
    assert rule.accepts_nothing
    assert 800 <= rule.forecast.more_gold <= 2500
    assert f"Roughly {rule.forecast.more_gold:,} more gold tasks" in rule.describe()


def test_right_blanks_do_not_hide_a_drift():
    checks = [*[Check("blank", "blank")] * 30, Check("blank", "deer"), Check("deer", "deer")] * 30
    promise = Promise.of(fit_rule(PAST, GOLD, target_accuracy=0.9))
    assert Promise(0.9).first_alarm(checks) is None
    assert promise.first_alarm(checks).checked < 30
    assert not promise.is_met_by(checks)


def test_evaluate_measures_what_fit_would_promise():
    counted, pooled = (evaluate(PAST, GOLD, models=["majority"], sweep=False, pooled=each) for each in (False, True))
    confusion = np.array(counted.results[0].confusion)
    assert pooled.results[0].accuracy == pytest.approx(confusion.trace() / confusion.sum())
    confusion[0, 0] = 0
    assert counted.results[0].accuracy == pytest.approx(confusion.trace() / confusion.sum())
    assert "counting only tasks that are not 'blank'" in counted.describe()
