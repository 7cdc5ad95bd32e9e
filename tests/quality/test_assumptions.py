"""Data that break an assumption must not yield a confident figure without a word."""

import json

import numpy as np
import pandas as pd
import pytest

from smallcrowd import DataWarning, InputError, agreement, compare, plan, prevalence, read_labels, review, write_report
from smallcrowd.data.votes import unlike_the_whole
from smallcrowd.quality.assumptions import agree_by_chance
from smallcrowd.quality.wording import money, span

TRUTH = pd.Series(np.arange(300) % 3)
VOTE = {"models": (), "stopping": False, "labels_per_task": 3, "tasks": 100}


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr("smallcrowd.quality.plan.planning.DRAWS", 20)
    monkeypatch.setattr("smallcrowd.quality.plan.forecast.DRAWS", 20)
    monkeypatch.setattr("smallcrowd.quality.plan.forecast.Forecaster.ceiling", lambda _: 1.0)


def crowd(knows, per_task=3, seed=0, truth=TRUTH):
    """A worker who does not know a task guesses among three classes."""
    random, task = np.random.default_rng(seed), np.repeat(truth.index, per_task)
    label = np.where(random.random(len(task)) < knows, truth[task], random.integers(3, size=len(task)))
    return pd.DataFrame({"task": task, "worker": np.arange(len(task)) % 7 + 7 * seed, "label": label})


def report_of(result, tmp_path):
    write_report(result, path := tmp_path / "report.html")
    return path.read_text(encoding="utf-8")


def test_guessing_is_told_from_weak_skill():
    assert sum(agree_by_chance(read_labels(crowd(0, seed=seed))) for seed in range(20)) >= 18
    assert not any(agree_by_chance(read_labels(crowd(0.45, seed=seed))) for seed in range(20))


def test_no_way_to_a_target_is_built_on_noise():
    found = plan(crowd(0), target_accuracy=0.8, **VOTE)
    assert found.cheapest is None
    assert "no more often than chance" in found.findings()[0]
    assert "No number of labels" not in " ".join(found.findings())


def test_experts_who_guess_cannot_mark_a_crowd():
    assert "Do not rely" in compare(crowd(0)[:300], crowd(0.7, seed=1)[:300]).findings()[0]
    assert "Do not rely" in plan(crowd(0.7, seed=1)[:300], reference=crowd(0)[:300], **VOTE).findings()[0]


def test_gold_of_one_class_is_refused():
    with pytest.raises(InputError, match="every task is '1'"):
        plan(crowd(0.7), TRUTH[TRUTH == 1], **VOTE)


def test_gold_that_is_no_random_sample_is_pointed_out(tmp_path):
    labels = crowd(0.7)
    disputed = TRUTH[labels.groupby("task").label.nunique() > 1]
    assert "two labels agree" in plan(labels, disputed, **VOTE).findings()[0]
    assert "'2' is" in plan(labels, TRUTH[TRUTH < 2], **VOTE).findings()[0]
    assert "no random sample" in report_of(review(labels, disputed, model="one-coin"), tmp_path)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 1])
def test_a_random_sample_is_not_doubted(share):
    labels, random = read_labels(crowd(0.7)), np.random.default_rng(0)
    assert not any(unlike_the_whole(labels, random.random(300) < share) for _ in range(50))


def test_a_target_that_needs_no_labels_is_pointed_out():
    truth = pd.Series((np.arange(300) < 15) * 1)
    found = plan(crowd(0.9, truth=truth), truth, target_accuracy=0.9, **VOTE)
    assert 'Calling every task "0" would be right on 95%' in " ".join(found.findings())


def test_unchecked_experts_are_never_shown_as_faultless(tmp_path):
    expert, others = crowd(0.7, per_task=1), crowd(0.7, seed=1)
    assert "taken at their word" in plan(others, reference=expert, **VOTE).findings()[0]
    assert "experts: 100.0%" not in report_of(compare(expert, others), tmp_path)


def test_a_crowd_is_not_marked_on_a_class_that_it_never_met():
    whole = crowd(0.7, per_task=4, seed=1)
    found = compare(crowd(0.8), {"whole": whole, "spared": whole[whole.task % 3 < 2]})
    assert found.crowds["spared"].tasks[2] > 0.5
    assert found.crowds["spared"].accuracy == pytest.approx(0.8, abs=0.04)
    assert found.to_dict()["crowds"]["spared"]["left_out"] == ["2"]
    assert abs(found.leads[0][2]) < 0.04


def test_crowds_must_share_their_classes():
    one, other = crowd(0.7), crowd(0.7, seed=1)
    with pytest.raises(InputError, match="shares no class with the others"):
        plan([one, other.assign(label=other.label + 10)], **VOTE)
    with pytest.warns(DataWarning, match="Only the crowd"):
        plan([one, other.replace({"label": {2: 9}})], **VOTE)


def test_costs_keep_their_names_and_need_a_target():
    crowds = {"one": crowd(0.7), "other": crowd(0.7, seed=1)}
    with pytest.warns(DataWarning, match="--target-accuracy"):
        found = plan(crowds, TRUTH, cost=pd.Series({"other": 2.0, "one": 1.0}), **VOTE)
    assert [each.cost for each in found.crowds.values()] == [1, 2]


def test_a_decimal_comma_is_not_two_costs(run):
    assert "decimal point" in run("plan", "a.csv", "b.csv", "--cost", "0,05", code=2).err


def test_every_reference_file_counts(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["ana.csv", "bo.csv", "crowd.csv"]):
        crowd(0.9, per_task=1, seed=seed).to_csv(name, index=False)
    found = json.loads(run("compare", "--reference", "ana.csv", "--reference", "bo.csv", "crowd.csv", "--json").out)
    assert found["reference"]["data"].startswith("600 labels")


@pytest.mark.parametrize(("n_lone", "expected"), [(300, "They differ because"), (5000, "kappa is undefined")])
def test_lone_labels_that_distort_kappa_are_named(n_lone, expected):
    blanks = pd.DataFrame({"task": 1000 + np.arange(n_lone), "worker": 0, "label": 0})
    found = agreement(pd.concat([crowd(0.7), blanks]))
    assert expected in " ".join(found.findings())
    assert found.fleiss_kappa.value is None or found.fleiss_kappa.value >= -1
    assert found.nominal_alpha.value == pytest.approx(0.49, abs=0.06)


def test_the_order_of_ranks_travels_with_the_finding():
    assert 'in the order "0", "1" and "2"' in " ".join(agreement(crowd(0.7), ordinal=True).findings())


def test_a_report_does_not_call_unchecked_labels_settled(tmp_path):
    page = report_of(review(crowd(0.5, per_task=1)), tmp_path)
    assert "nothing checks" in page
    assert "90% or more" not in page
    assert "may be noise" in report_of(review(crowd(0), model="one-coin"), tmp_path)


def test_small_figures_are_not_rounded_into_nonsense():
    assert [*map(money, (0, 0.00004, 0.05, 0.451, 1474.2))] == ["0.00", "0.000040", "0.050", "0.45", "1,474"]
    assert span(-0.001, -0.1, 0.1, ".2f") == "0.00 (-0.10 to 0.10)"


def test_a_crowd_is_not_credited_with_the_labels_of_the_reference():
    experts, others = crowd(0.95, seed=1), crowd(0.5, seed=2)
    experts["worker"] = "expert " + experts.worker.astype(str)
    others["worker"] = others.worker.astype(str)
    with pytest.warns(DataWarning, match="left out of it"):
        mixed = compare(experts, {"all": pd.concat([experts, others])})
    assert mixed.crowds["all"].accuracy == pytest.approx(compare(experts, {"all": others}).crowds["all"].accuracy)


def test_experts_whom_nobody_checked_have_no_accuracy_in_json():
    assert compare(crowd(0.9, per_task=1), {"others": crowd(0.7, seed=1)}).to_dict()["reference"]["accuracy"] is None


def test_a_prior_that_lacks_a_class_does_not_rule_it_out():
    prior = pd.DataFrame({"task": TRUTH.index, "p_0": 0.5, "p_1": 0.5})
    with pytest.raises(InputError, match="no column for '2'"):
        review(crowd(0.9), task_prior=prior)


def test_gold_that_is_no_random_sample_vouches_for_no_other_tasks(run, tmp_path):
    crowd(0.7).to_csv(labels := tmp_path / "labels.csv", index=False)
    for gold, vouches in ((TRUTH[:100], True), (TRUTH[TRUTH == 0], False)):
        gold.rename("label").rename_axis("task").to_csv(path := tmp_path / "gold.csv")
        assert ("The gold shows" in run("aggregate", labels, "--gold", path, "--random-sample").err) == vouches


def test_gold_that_is_no_random_sample_corrects_no_shares():
    with pytest.warns(DataWarning, match="corrects nothing"):
        found = prevalence(crowd(0.7), TRUTH[TRUTH == 0], random_sample=True).table()
    pd.testing.assert_frame_equal(found, prevalence(crowd(0.7), TRUTH[TRUTH == 0]).table())
