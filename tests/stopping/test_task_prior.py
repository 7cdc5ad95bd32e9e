"""A rule that was fitted with a task prior decides with one, live as in a batch. All labels are simulated."""

import numpy as np
import polars as pl
import pytest

import smallcrowd as sc

CLASSES = ["a", "b", "c"]


def crowd(n_tasks, seed):
    """Labels, their truth, and each kind of side table, which is right about two times in three."""
    random, task = np.random.default_rng(seed), np.arange(n_tasks)
    truth = random.choice(CLASSES, n_tasks)

    def opinions(true, accuracy):
        return np.where(random.random(len(true)) < accuracy, true, random.choice(CLASSES, len(true)))

    worker = np.argsort(random.random((n_tasks, 20)))[:, :5].ravel()
    labels = pl.DataFrame({"task": task.repeat(5), "worker": worker, "label": opinions(truth.repeat(5), 0.55)})
    hint, machine = opinions(truth, 0.6), opinions(truth, 0.6)
    # Far too sure of itself, as a stated prior often is.
    stated = pl.DataFrame({"task": task} | {name: np.where(hint == name, 0.98, 0.01) for name in CLASSES})
    priors = {"stated": stated, "features": pl.DataFrame({"task": task, "season": np.char.add("in ", hint)})}
    return labels, *(pl.DataFrame({"task": task, "label": each}) for each in (truth, machine)), priors


PAST, GOLD, MACHINE, PRIORS = crowd(1200, 0)
NEW, TRUTH, NEW_MACHINE, NEW_PRIORS = crowd(4000, 1)
FEW = NEW.filter(pl.col("task") < 30)


@pytest.mark.parametrize("machine", [False, True])
@pytest.mark.parametrize("kind", PRIORS)
def test_the_promise_holds_with_fewer_labels_and_live_decisions_are_those_of_a_batch(kind, machine):
    fitting = {"target_accuracy": 0.9, "predictions": MACHINE if machine else None}
    deciding = {"stop_early": True, "predictions": NEW_MACHINE if machine else None}
    rule = sc.load_rule(sc.fit_rule(PAST, GOLD, task_prior=PRIORS[kind], **fitting).to_bytes())
    found = sc.check_rule(NEW, TRUTH, rule, task_prior=NEW_PRIORS[kind], **deciding)
    without = sc.check_rule(NEW, TRUTH, sc.fit_rule(PAST, GOLD, **fitting), **deciding)
    assert rule.certified
    assert found.accuracy > 0.9 - 2 * 0.005  # The standard error of a share of these tasks.
    assert found.labels_per_task / found.accepted < without.labels_per_task / without.accepted

    trace = sc.trace_decisions(
        FEW, rule, task_prior=NEW_PRIORS[kind], predictions=NEW_MACHINE[:30] if machine else None
    )
    for (task,), rows in trace.group_by("task"):
        prior = NEW_PRIORS[kind].drop("task").row(task, named=True)
        live = rule.start(NEW_MACHINE["label"][task] if machine else None, task_prior=prior)
        assert live.decision.status == "ask"
        said = [live.add(*row).probability for row in rows.select("worker", "given").rows()]
        assert said == pytest.approx(rows["probability"].to_list(), abs=1e-5)


@pytest.mark.parametrize(("kind", "other"), [("stated", "features"), ("features", "stated")])
def test_a_rule_decides_only_with_the_kind_of_prior_that_it_was_fitted_with(kind, other):
    rule, plain = (sc.fit_rule(PAST, threshold=0.9, task_prior=each) for each in (PRIORS[kind], None))
    rule = sc.load_rule(rule.update(PAST, GOLD[:50]).to_bytes())
    assert "Each task needs a task prior" in rule.describe()
    for attempt, message in [
        (lambda: sc.decide(FEW, rule), "hold only with one"),
        (rule.start, "hold only with one"),
        (lambda: sc.decide(FEW, rule, task_prior=NEW_PRIORS[other]), "Give just those"),
        (lambda: sc.decide(FEW, rule, task_prior=NEW_PRIORS[kind][:20]), "Only 67% of the tasks have a task prior"),
        (lambda: rule.start(task_prior={"habitat": 1}), "Give just those|not a class"),
        (lambda: sc.decide(FEW, plain, task_prior=NEW_PRIORS[kind]), "fitted without a task prior"),
        (lambda: plain.start(task_prior={"a": 1}), "fitted without a task prior"),
    ]:
        with pytest.raises(sc.InputError, match=message):
            attempt()
    assert rule.start(task_prior={}).add("anyone", "b").label == "b"


def test_a_prior_alone_settles_nothing_even_where_a_machine_could():
    rule = sc.fit_rule(PAST, GOLD, threshold=0.5, min_labels=0, task_prior=PRIORS["stated"], predictions=MACHINE)
    sure = {"a": 0.98, "b": 0.01, "c": 0.01}
    assert [rule.start(each, task_prior=sure).decision.status for each in (None, "a")] == ["ask", "accepted"]
    alone = sc.decide(None, rule, task_prior=NEW_PRIORS["stated"], predictions=NEW_MACHINE)
    assert len(alone) == len(TRUTH)
