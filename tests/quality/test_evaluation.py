import json

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas, table

from smallcrowd import InputError, decide, evaluate, fit_rule, read_labels, simulate
from smallcrowd.cli.evaluate_tables import _reliability, sections
from smallcrowd.models.calibration.folds import assign_folds
from smallcrowd.quality.evaluate.result import Bin, Curve

FULL, TRUTH = as_pandas(
    simulate("custom", tasks=300, labels_per_task=6, classes=["a", "b", "c", "blur"], accuracy=0.65)
)
LABELS = FULL[(FULL.task <= "t200") | (FULL.groupby("task").cumcount() < 2)]


@pytest.fixture(scope="module")
def result():
    return evaluate(LABELS, TRUTH, folds=3, target_accuracy=0.85, unusable=["blur"])


def by_rule(results):
    return {(each.model, each.rule.split()[0]): each for each in results}


def test_only_full_crowds_are_tested(result):
    assert (result.n_tasks, result.n_tested, result.settings["full_crowd"], result.labels_available) == (300, 200, 6, 6)
    tested = LABELS[LABELS.task <= "t200"]
    assert result.label_accuracy == pytest.approx(np.mean(tested.label == tested.task.map(TRUTH)))
    assert np.sum(result.label_confusion) == 1200


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        (("beewatch-users", "odds"), {"model": "beewatch-users"}),
        (("hierarchical", "target"), {"target_accuracy": 0.85}),
    ],
)
def test_results_are_those_of_fit_and_decide_on_each_fold(result, key, settings):
    coded = read_labels(LABELS)
    fold = LABELS.task.map(dict(zip(coded.tasks.text, assign_folds(coded.tasks, np.arange(200), 0, 3), strict=True)))
    rules = [fit_rule(LABELS[fold != n], TRUTH, **settings) for n in range(3)]
    decided = pd.concat(decide(LABELS[fold == n], rule, stop_early=True) for n, rule in enumerate(rules))
    accepted = decided[decided.status == "accepted"].assign(truth=lambda rows: rows.task.map(TRUTH))
    found = by_rule(result.results)[key]
    assert found.accuracy == pytest.approx(np.mean(accepted.label == accepted.truth))
    assert (found.accepted, found.labels_per_task) == pytest.approx((len(accepted) / 200, decided.n_labels.mean()))
    first = found.classes[0]
    assert first.recall == pytest.approx(np.mean(accepted.label[accepted.truth == first.label] == first.label))
    assert first.precision == pytest.approx(np.mean(accepted.truth[accepted.label == first.label] == first.label))


def test_baselines_use_all_labels_and_naive_bayes_accepts_as_much_as_model_2(result):
    found = by_rule(result.results)
    assert found["majority", "margin"].labels_per_task == found["naive-bayes", "threshold"].labels_per_task == 6
    assert found["naive-bayes", "threshold"].accepted == pytest.approx(
        found["beewatch-users", "odds"].accepted, abs=0.02
    )
    assert len({each.accuracy for each in found["majority", "margin"].orders}) == 1
    assert len({each.labels_per_task for each in found["beewatch-users", "odds"].orders}) > 5
    assert np.sum(found["beewatch-users", "odds"].strict_confusion) < np.sum(found["beewatch-users", "odds"].confusion)


def test_without_the_unusable_classes(result):
    for each in result.usable_results:
        assert [score.label for score in each.classes] == ["a", "b", "c"]
        assert sum(score.n_tasks for score in each.classes) == (TRUTH.iloc[:200] != "blur").sum()


def test_curves_and_sweep(result):
    for curve in result.curves:
        accepted = [point.accepted for point in curve.tradeoff]
        assert accepted[0] == 1
        assert accepted == sorted(accepted, reverse=True)
        assert sum(each.n for each in curve.reliability) == 1200
    sweep = pd.DataFrame(result.to_dict()["sweep"]).query("model == 'majority' and accuracy == 0.9").set_index("change")
    assert len(sweep) == 17
    assert sweep.label_accuracy.is_monotonic_increasing
    assert sweep.label_accuracy[0] == result.label_accuracy
    assert sweep.accepted[-0.4] < sweep.accepted[0] <= sweep.accepted[0.4] == 1


def test_held_out_truth_does_not_leak():
    noise = pd.Series(np.random.default_rng(0).choice(["a", "b", "c", "blur"], 300), TRUTH.index)
    found = evaluate(LABELS, noise, folds=3, models=["beewatch-users", "dawid-skene"], sweep=False)
    assert all(curve.tradeoff[0].accuracy < 0.35 for curve in found.curves)


def test_too_little_gold():
    with pytest.raises(InputError, match="needs gold"):
        evaluate(LABELS)
    with pytest.raises(InputError, match="cannot fill 10 folds"):
        evaluate(LABELS, TRUTH.iloc[:7])


def test_the_command(run, tmp_path):
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    TRUTH.to_csv(tmp_path / "gold.csv")
    command = ["evaluate", tmp_path / "labels.csv", "--gold", tmp_path / "gold.csv", "--folds", 2, "--unusable", "blur"]
    command += ["--model", "majority", "--model", "beewatch-users"]
    done, whole = run(*command), json.loads(run(*command, "--json").out)
    assert list(table(done.out).accuracy[:2]) == [each["accuracy"] for each in whole["results"]]
    for title in ("Recall and precision", "shuffled orders", "in hindsight", "worse or better crowd", "Reliability"):
        assert title in done.err


def test_a_bin_whose_mean_lies_on_its_edge_is_shown_in_its_own_row():
    curve = Curve("majority", "margin", (), (Bin(0.75, 0.92, 50), Bin(0.8 - 1e-15, 0.99, 50)), 0.1)
    assert _reliability([curve]).rows[:2] == [["0.7 to 0.8", "92%"], ["0.8 to 0.9", "99%"]]


def test_a_group_that_only_one_rule_accepts_has_a_row_of_its_own():
    bees, group = simulate("bumblebees", tasks=200, coarse=0.3), "white tail group"
    how = {"taxonomy": bees.taxonomy, "policy": {"accept_groups": [group]}, "target_accuracy": 0.8}
    found = evaluate(bees.labels, bees.truth, folds=2, sweep=False, **how)
    precision = next(each.precision for each in found.results[1].classes if each.label == group)
    _, by_class, *_ = sections(found)
    assert [group, "0", "  -   -", f"  - {100 * precision:3.0f}"] in by_class.rows
