"""Rules over short lists, on simulated labels."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas, frame

from smallcrowd import (
    Hierarchical,
    InputError,
    Rule,
    decide,
    fit_rule,
    load_rule,
    simulate,
    trace_decisions,
)
from smallcrowd.stopping.file.archive import read_archive, write_archive

CLASSES = [f"c{code:03d}" for code in range(1, 301)]
LABELS, TRUTH = as_pandas(simulate("custom", tasks=3500, workers=400, classes=300, labels_per_task=6, misleading=0.1))
PAST, NEW = LABELS[LABELS.task <= "t1500"], LABELS[LABELS.task > "t1500"]


@pytest.fixture(scope="module")
def rule():
    model = Hierarchical(classes=CLASSES, tol=1e-3)
    return fit_rule(PAST, TRUTH.iloc[:800], model=model, target_accuracy=0.93, max_labels=6)


def test_the_promise_holds_on_new_tasks_with_fewer_labels(rule):
    decided = decide(NEW, rule, stop_early=True)
    accepted = decided[decided.status == "accepted"]
    assert rule.certified
    assert (accepted.label == accepted.task.map(TRUTH)).mean() >= 0.93
    assert len(accepted) / len(decided) == pytest.approx(rule.forecast.accepted, abs=0.06)
    assert len(accepted) / len(decided) > 0.8
    assert decided.n_labels.mean() < 4


def test_the_running_probability_is_calibrated(rule):
    trace = trace_decisions(NEW, rule)
    gap = (trace.label == trace.task.map(TRUTH)) - trace.probability
    assert gap.groupby(trace.n_labels).mean().abs().max() < 0.04


def test_a_live_task_decides_as_the_table_does(rule):
    labels = NEW.head(120)
    live = []
    for _, own in labels.groupby("task"):
        task = rule.start()
        assert (task.decision.status, task.decision.label) == ("ask", None)
        for worker, label in zip(own.worker, own.label, strict=True):
            decision, shares = task.add(worker, label), task.probabilities
            assert (sum(shares.values()), shares[decision.label]) == pytest.approx((1, decision.probability))
            live.append((decision.label, pytest.approx(decision.probability)))
    trace = trace_decisions(labels, rule)
    assert list(zip(trace.label, trace.probability, strict=True)) == live


def test_without_gold_a_rule_gives_the_models_own_probability():
    model = Hierarchical(classes=CLASSES, max_iter=4, tol=0)
    decided = decide(NEW.head(600), fit_rule(PAST.head(2400), model=model, threshold=0.9))
    predicted = model.fit(PAST.head(2400))._predict(NEW.head(600), None, None)
    np.testing.assert_allclose(decided.probability, predicted.probability, atol=1e-4)


def test_a_task_with_thousands_of_labels_counts_them_all(rule):
    labels = pd.DataFrame({"task": "t", "worker": range(1511), "label": ["c001"] * 300 + ["c002"] * 1211})
    decided = decide(labels, rule).iloc[0]
    assert (decided.label, decided.n_labels) == ("c002", 1511)
    assert 0.5 < decided.probability <= 1


@pytest.mark.parametrize("aim", [{"margin": 2}, {"threshold": 0.7}])
def test_a_vote_decides_by_all_the_votes(aim):
    labels, _ = as_pandas(simulate("custom", tasks=150, classes=40, labels_per_task=15, accuracy=0.3))
    result = decide(labels, fit_rule(labels, model="majority", policy={"give_up": False}, **aim)).set_index("task")
    votes = pd.crosstab(labels.task, labels.label)
    second, first = np.sort(votes, axis=1)[:, -2:].T
    np.testing.assert_allclose(result.probability, first / 15)
    np.testing.assert_allclose([votes.at[each] for each in result.label.items()], first)
    assert list(result.status == "accepted") == list(first - second >= 2 if "margin" in aim else first / 15 >= 0.7)


def test_routing_prefers_open_questions_and_good_workers(rule):
    right = (PAST.label == PAST.task.map(TRUTH)).groupby(PAST.worker).agg(["mean", "size"]).query("size > 40")["mean"]
    common = PAST.label.value_counts().index
    tasks = {name: rule.start() for name in ("empty", "split", "leaning")}
    tasks["split"].add("a", common[5])
    tasks["split"].add("b", common[6])
    tasks["leaning"].add("a", common[1])
    good, poor = (dict(rule.rank(worker, tasks)) for worker in (right.idxmax(), right.idxmin()))
    assert next(iter(good)) == "empty"
    assert good["split"] > poor["split"] > 0
    assert "split" not in dict(rule.rank("a", tasks))


def test_an_update_learns_a_new_workers_skill_and_survives_the_file(rule):
    seen = TRUTH.iloc[1500:1560]
    sure = pd.DataFrame({"task": seen.index, "worker": "sure", "label": seen.to_numpy()})
    lost = sure.assign(worker="lost", label=CLASSES[:60])
    loaded = load_rule(rule.to_bytes())
    assert loaded.to_bytes() == rule.to_bytes()
    pd.testing.assert_frame_equal(decide(NEW.head(300), loaded), decide(NEW.head(300), rule), atol=0.005)
    updated = load_rule(loaded.update(pd.concat([sure, lost]), seen).to_bytes())
    sureness = [updated.start().add(worker, "c100").probability for worker in ("sure", "stranger", "lost")]
    assert sureness == sorted(sureness, reverse=True)
    assert sureness[0] > sureness[2] + 0.3


def test_an_unknown_class_is_refused_with_the_remedy(rule):
    with pytest.raises(InputError, match=r"rule's classes: 'new'\. Map .* fit the rule again .* --classes"):
        decide(frame("t:a:new t:b:c001"), rule)


def test_a_blank_rule_of_50000_classes_tallies_votes():
    blank = load_rule(Rule.blank(range(50_000)).to_bytes())
    decided = decide(frame("t:a:7 t:b:49999 t:c:7"), blank).iloc[0]
    assert (decided.status, decided.label, decided.probability) == ("ask", 7, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("sparse.true", lambda array: array + 1),
        ("sparse.start", lambda array: array[::-1]),
        ("sparse.start", lambda array: array[:-1]),
        ("sparse.start", lambda array: array * 2),
        ("sparse.worker", lambda array: array[::-1]),
        ("sparse.count", lambda array: -array),
        ("sparse.habit", lambda array: array[1:]),
        ("calibration.bias", lambda array: array[1:]),
        ("rates.start", lambda array: array[::-1]),
        ("rates.start", lambda array: array[:-1]),
        ("rates.value", lambda array: array[1:]),
        ("rates.shift", lambda array: array[1:]),
        ("rates.group", lambda array: array + 1),
        ("rates.profile", lambda array: array + 1),
        ("rates.terms", lambda array: array[1:]),
        ("listing.nominee", lambda array: array - 1),
        ("listing.start", lambda array: array // 2),
        ("listing.always", lambda array: array + 300),
        ("listing.always", lambda array: array[:0]),
        ("listing.worth", lambda array: -array),
        ("counts.true", lambda array: array * 2),
    ],
)
def test_a_spoilt_file_never_reaches_a_kernel(rule, name, spoil):
    old = Path(__file__).parent / "fixtures" / "v1-recorded-short-list.npz"
    header, arrays = read_archive(old if name.startswith("sparse") else rule.to_bytes())
    write_archive(file := io.BytesIO(), header, arrays | {name: spoil(arrays[name])})
    with pytest.raises(InputError, match="damaged"):
        load_rule(file.getvalue())
