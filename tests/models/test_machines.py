"""Predictions and embeddings count as far as the labels bear them out."""

import numpy as np
import pandas as pd
import pytest
from support.predictions import CLASSES, accuracy, crowd, embeddings, machine, top

from smallcrowd import DataWarning, InputError, aggregate, prevalence, verify

LABELS, TRUTH = crowd()
GOOD = machine(TRUTH)


@pytest.fixture(scope="module")
def alone():
    return accuracy(aggregate(LABELS), TRUTH)


@pytest.mark.parametrize(
    "predictions",
    [GOOD, top(GOOD, 2), top(GOOD), top(GOOD)[["task", "label"]], [GOOD, GOOD, GOOD]],
    ids=["full", "top two", "top one", "bare", "three copies"],
)
def test_a_good_machine_helps_and_the_result_is_not_too_sure(predictions, alone):
    table = aggregate(LABELS, predictions=predictions)
    assert accuracy(table, TRUTH) > alone + 0.05
    assert 0.83 < table["probability"].mean() < accuracy(table, TRUTH)


@pytest.mark.parametrize("per_task", [1, 3])
@pytest.mark.parametrize("skill", [0, -3], ids=["random", "confidently wrong"])
def test_a_bad_machine_costs_nothing(skill, per_task):
    labels, truth = crowd(per_task=per_task)
    pd.testing.assert_frame_equal(aggregate(labels, predictions=machine(truth, skill, 20)), aggregate(labels))


def test_a_bad_machine_beside_a_good_one_changes_little():
    both = aggregate(LABELS, predictions=[machine(TRUTH, 0, 20, seed=1), GOOD])
    assert both["probability"].to_numpy() == pytest.approx(aggregate(LABELS, predictions=GOOD)["probability"], abs=0.01)


def test_a_bias_by_class_is_learned():
    biased = GOOD.assign(fox=GOOD["fox"] * 1000).set_index("task")
    biased = biased.div(biased.sum(axis=1), axis=0).reset_index()
    unseen = TRUTH.iloc[600:]
    table = aggregate(LABELS[~LABELS["task"].isin(unseen.index)], predictions=biased)
    assert accuracy(table, unseen) > accuracy(top(biased), unseen) + 0.03
    assert (table.set_index("task")["n_labels"][unseen.index] == 0).all()


@pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
@pytest.mark.parametrize("per_task", [1, 2])
def test_a_machine_that_mixes_two_classes_up_does_not_pass_that_on(per_task):
    labels, truth = crowd(per_task=per_task, accuracy=0.95)
    labels["worker"] = range(len(labels))
    swapped = machine(truth).rename(columns={"deer": "boar", "boar": "deer"})
    assert accuracy(aggregate(labels, predictions=swapped), truth) > accuracy(aggregate(labels), truth) - 0.005


@pytest.mark.parametrize(("n_gold", "random_sample"), [(0, False), (200, False), (200, True)])
def test_overruling_a_lone_label_is_no_silent_answer_unless_random_gold_checks_it(n_gold, random_sample):
    labels, truth = crowd(per_task=1, accuracy=0.9)
    gold = {"gold": truth[:n_gold], "random_sample": random_sample} if n_gold else {}
    with pytest.warns(DataWarning) as said:
        aggregate(labels.assign(worker=range(len(labels))), predictions=machine(truth), **gold)
    assert any("which of the two erred" in str(each.message) for each in said) != random_sample


@pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
def test_lone_labels_do_not_vouch_for_themselves_beside_a_machine():
    labels, truth = crowd(per_task=1, accuracy=0.9)
    result = aggregate(labels.assign(worker=range(len(labels))), predictions=machine(truth))
    assert result["probability"].mean() == pytest.approx(accuracy(result, truth), abs=0.04)


@pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
@pytest.mark.parametrize("skill", [1.5, 2, 2.5])
def test_bare_classes_do_not_spoil_single_labels(skill):
    labels, truth = crowd(1200, 1, 0.96)
    table = aggregate(labels, predictions=top(machine(truth, skill))[["task", "label"]])
    assert accuracy(table, truth) >= accuracy(aggregate(labels), truth) - 0.004


def test_a_task_without_a_prediction_falls_back_on_the_crowd():
    rest = TRUTH.iloc[800:]
    assert accuracy(aggregate(LABELS, predictions=GOOD[:800]), rest) >= accuracy(aggregate(LABELS), rest) - 0.02


def test_a_detector_tells_blanks_from_animals():
    detector = pd.DataFrame({"task": TRUTH.index, "label": np.where(TRUTH == "blank", "blank", "animal")})
    label = aggregate(LABELS, predictions=detector).set_index("task")["label"][TRUTH.index]
    assert ((label == "blank") == (TRUTH == "blank")).mean() > 0.98


@pytest.mark.parametrize("model", ["dawid-skene", "one-coin"])
def test_other_models(model, alone):
    assert accuracy(aggregate(LABELS, predictions=GOOD, model=model), TRUTH) > alone + 0.05


def test_many_classes():
    classes = np.array([f"c{number}" for number in range(120)])
    labels, truth = crowd(1000, 2, classes=classes)
    given = top(machine(truth, 4, classes=classes), 5)
    assert accuracy(aggregate(labels, predictions=given), truth) > accuracy(aggregate(labels), truth) + 0.1


def test_gold_counts_also_for_tasks_without_labels():
    table = aggregate(LABELS[:1800], TRUTH[::4], predictions=GOOD, random_sample=True)
    assert accuracy(table, TRUTH[::4]) == 1
    assert accuracy(table, TRUTH) > 0.92


def test_embeddings_help_and_noise_does_not(alone):
    assert accuracy(aggregate(LABELS, embeddings=embeddings(TRUTH)), TRUTH) > alone + 0.05
    # With more columns than tasks, a regression that saw a task's own votes would repeat them.
    labels, truth = crowd(150)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 200)), truth.index).add_prefix("x").reset_index()
    pd.testing.assert_frame_equal(aggregate(labels, embeddings=noise), aggregate(labels))


def test_a_machine_trained_on_the_gold_is_doubted():
    given = machine(TRUTH, 1.5, 1.5)
    given.iloc[:200] = machine(TRUTH, 6, 1.5).iloc[:200]
    with pytest.warns(DataWarning, match="trained on them"):
        aggregate(LABELS, TRUTH[:200], predictions=given)


def test_a_guess_is_no_silent_answer():
    with pytest.warns(DataWarning, match="200 tasks with no label and no trusted prediction"):
        aggregate(LABELS[:3000], predictions=machine(TRUTH, 0))


def test_what_cannot_take_predictions_says_so():
    with pytest.raises(InputError, match="majority cannot use predictions"):
        aggregate(LABELS, predictions=GOOD, model="majority")


def test_the_summary_and_report(run, tmp_path):
    LABELS[:3000].to_csv(labels := tmp_path / "labels.csv", index=False)
    GOOD.to_csv(good := tmp_path / "good.csv", index=False)
    machine(TRUTH, 0, seed=1).to_csv(bad := tmp_path / "bad.csv", index=False)
    said = run("aggregate", labels, "--predictions", good, "--predictions", bad, "--report", tmp_path / "r.html").err
    said = " ".join(said.split())
    assert "good.csv: its first choice agrees with the crowd on" in said
    assert said.count("no weight") == 1
    assert "labelled 200 tasks that nobody has seen" in said


def test_verify_certifies_a_machine_alone(tmp_path):
    given, runs = top(GOOD), []
    for seed in range(5):
        checked, settings = [], {"state": tmp_path / str(seed), "target_accuracy": 0.97, "seed": seed}
        while not (
            result := verify(None, TRUTH[checked] if checked else None, predictions=given, **settings)
        ).certified:
            checked += result.sheet()["task"].to_list()
        runs.append((accuracy(result.table().to_pandas(), TRUTH), len(checked) / len(TRUTH)))
    reached, effort = np.median(runs, axis=0)
    assert reached >= 0.97 > accuracy(given, TRUTH)
    assert effort < 0.6
    assert "a machine's predictions" in result.methods()
    with pytest.raises(InputError, match="have changed"):
        verify(predictions=top(machine(TRUTH, seed=1)), **settings)


@pytest.mark.parametrize("labels", [None, LABELS[:900]], ids=["alone", "with a crowd"])
def test_prevalence_covers_all_predicted_tasks(labels):
    biased = top(GOOD.assign(fox=GOOD["fox"] * 1000))[["task", "label"]]
    found = prevalence(labels, TRUTH[::4], random_sample=True, predictions=biased)
    real = TRUTH.value_counts(normalize=True)[found.classes.text].to_numpy()
    assert (found.n_tasks, found.n_gold, len(real)) == (1200, 300, len(CLASSES))
    assert ((found.low - 0.01 <= real) & (real <= found.high + 0.01)).all()
