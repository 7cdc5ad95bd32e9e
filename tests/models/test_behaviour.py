"""What sets the models apart, and what observed features add."""

import numpy as np
import pandas as pd
import pytest
from support.tables import accuracy, as_pandas, frame

from smallcrowd import (
    DataWarning,
    DawidSkene,
    Hierarchical,
    InputError,
    MajorityVote,
    Model,
    Multinomial,
    OneCoin,
    aggregate,
    simulate,
)

probabilistic = pytest.mark.parametrize("model", [Hierarchical, Multinomial, DawidSkene, OneCoin])
SPARSE, TRUTH = as_pandas(simulate("custom", tasks=1500, labels_per_task=3, accuracy=0.6, workers=15, seed=4))


def test_majority_gives_vote_shares():
    result = aggregate(frame("s:a:x s:b:x s:c:y t:a:y t:b:x"), model="majority", proba=True)
    np.testing.assert_allclose(result[["probability", "p_x", "p_y"]], [[2 / 3, 2 / 3, 1 / 3], [0.5, 0.5, 0.5]], 1e-6)
    assert list(result.tied) == [False, True]


def test_ties_favour_no_class():
    labels = frame(" ".join(f"{task}:a:x {task}:b:y" for task in range(2000)) + " more:a:x more:b:x")
    assert np.mean(MajorityVote().fit_predict(labels) == "x") == pytest.approx(0.5, abs=0.04)


def test_someone_with_one_label_is_not_infallible():
    fitted = Hierarchical().fit(pd.concat([SPARSE, frame("lone:once:c1")]))
    assert fitted.probas_.loc["lone", "c1"] < 0.8
    assert fitted.confusion("once")[0, 0] < fitted.confusion_[0, 0] + 0.15


def test_the_default_learns_who_swaps_two_classes():
    labels, truth = as_pandas(simulate("custom", tasks=2000, classes=4, workers=8, accuracy=0.85, seed=1))
    swaps = labels.worker == "w1"
    labels.loc[swaps, "label"] = labels.task[swaps].map(truth).replace({"c1": "c2", "c2": "c1"})
    assert Hierarchical().fit(labels).confusion("w1").argmax(axis=1).tolist() == [1, 0, 2, 3]


def test_the_default_notices_workers_erring_together():
    shares = [
        Hierarchical().fit(simulate("custom", tasks=1500, labels_per_task=10, classes=6, misleading=share).labels)
        for share in (0.0, 0.6)
    ]
    assert shares[0].misleading_ < 0.1 < 0.4 < shares[1].misleading_


def test_the_default_is_believable_where_dawid_skene_is_not():
    labels, truth = as_pandas(simulate("bumblebees", tasks=800, labels_per_task=5))
    gaps = {}
    for model in ("hierarchical", "dawid-skene"):
        result = aggregate(labels, model=model).set_index("task")
        gaps[model] = result.probability.mean() - accuracy(result.label, truth)
    assert abs(gaps["hierarchical"]) < 0.08 < 0.2 < gaps["dawid-skene"]


def test_a_rare_species_is_not_reported_where_nobody_named_it():
    labels, truth = as_pandas(simulate("bumblebees"))
    found = Hierarchical().fit_predict(labels)
    named = (labels.label == labels.task.map(found)).groupby(labels.task).any()
    assert found[~named].isin(truth.value_counts().index[:9]).all()


def test_gold_can_teach_a_class_that_nobody_names():
    labels, truth = as_pandas(simulate("custom", tasks=900, labels_per_task=9, classes=3, accuracy=0.9))
    hidden = labels.task.map(truth) == "c3"
    labels.loc[hidden, "label"] = np.random.default_rng(0).choice(["c1", "c2"], hidden.sum())
    fitted = Hierarchical().fit(labels, truth.iloc[:400])
    assert accuracy(fitted.labels_, truth[truth == "c3"].iloc[-100:]) > 0.7


def test_the_default_stores_no_matrix_per_worker():
    fitted = Hierarchical().fit(simulate("custom", tasks=300, classes=40, workers=400).labels)
    assert max(np.size(value) for value in fitted.parameters_.values()) <= 1500 * 40


@probabilistic
def test_a_classifier_prior_helps(model):
    random = np.random.default_rng(0)
    evidence = np.exp(1.5 * (random.normal(size=(len(TRUTH), 3)) + 1.5 * pd.get_dummies(TRUTH)))
    prior = evidence.div(evidence.sum(axis=1), axis=0).reset_index()
    fitted = model().fit(SPARSE, task_prior=prior)
    assert accuracy(fitted.labels_, TRUTH) > accuracy(model().fit_predict(SPARSE), TRUTH) + 0.05
    sure = pd.DataFrame({"task": ["new"], "c1": 0.0, "c2": 0.0, "c3": 1.0})
    assert fitted.predict(frame("new:w01:c1"), task_prior=sure)["new"] == "c3"


@probabilistic
def test_a_season_is_learned_and_a_useless_feature_does_no_harm(model):
    random = np.random.default_rng(0)
    seasons = {"c1": "spring", "c2": "summer", "c3": "autumn"}
    season = TRUTH.map(seasons).where(random.random(len(TRUTH)) < 0.7, random.choice([*seasons.values()], len(TRUTH)))
    noise = pd.DataFrame({"task": TRUTH.index, "site": [f"site {n}" for n in random.integers(0, 300, len(TRUTH))]})
    plain = accuracy(model().fit_predict(SPARSE), TRUTH)
    fitted = model().fit(SPARSE, task_prior=season.rename("season").reset_index())
    assert accuracy(fitted.labels_, TRUTH) > plain + 0.05
    assert accuracy(model().fit_predict(SPARSE, task_prior=noise), TRUTH) > plain - 0.03
    new = pd.DataFrame({"task": ["n"], "season": ["autumn"]})
    assert fitted.predict(frame("n:x:c1 n:y:c3"), task_prior=new)["n"] == "c3"


@probabilistic
def test_groups_tell_an_expert_with_one_label_from_the_crowd(model):
    experts = pd.DataFrame({"task": TRUTH.index[:600], "label": TRUTH.to_numpy()[:600]})
    experts["worker"] = "expert " + experts.task
    groups = dict.fromkeys(SPARSE.worker, "public") | dict.fromkeys([*experts.worker, "new expert"], "experts")
    fitted = model().fit(pd.concat([SPARSE, experts]), worker_groups=groups)
    assert np.diag(fitted.confusion(group="experts")).mean() > np.diag(fitted.confusion(group="public")).mean() + 0.15
    dispute = pd.DataFrame({"task": "n", "worker": ["stranger", "new expert"], "label": ["c1", "c2"]})
    assert fitted.predict_proba(dispute).loc["n", "c2"] > 0.6


def test_side_tables_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="matches no worker"):
        Hierarchical().fit(SPARSE, worker_groups={"nobody": "experts"})
    with pytest.raises(InputError, match="matches no task"):
        Hierarchical().fit(SPARSE, task_prior=pd.DataFrame({"task": ["x"], "c1": 0.5, "c2": 0.5, "c3": 0.0}))
    with pytest.warns(DataWarning, match="W02"):
        Hierarchical().fit(SPARSE, worker_groups={"w01": "experts", "W02": "experts"})
    with pytest.raises(InputError, match="majority cannot use"):
        MajorityVote().fit(SPARSE, worker_groups={"w01": "experts"})


class EasyOrHard(Model):
    task_kinds = 2

    def estimate(self, counts):
        right = counts.by_kind[np.arange(len(counts.label)), :, counts.label].sum(axis=0)
        return {"accuracy": (right + 1) / (counts.by_kind.sum(axis=(0, 2)) + 2)}

    def emission(self, parameters, worker, label):
        right, n_classes = parameters["accuracy"][None, :, None], self.n_classes_
        return np.where(np.eye(n_classes)[label][:, None], right, (1 - right) / (n_classes - 1))


def test_a_model_with_hidden_kinds_of_task():
    easy, easy_truth = as_pandas(simulate("custom", tasks=600, labels_per_task=9, accuracy=0.95))
    hard, _ = as_pandas(simulate("custom", tasks=600, labels_per_task=9, accuracy=0.55, seed=1))
    fitted = EasyOrHard().fit(pd.concat([easy, hard.assign(task="hard" + hard.task)]), easy_truth.iloc[:50])
    np.testing.assert_allclose(fitted.parameters_["accuracy"], [0.95, 0.55], atol=0.05)
    assert fitted.predict(frame("n:x:c2 n:y:c2"))["n"] == "c2"
    again = EasyOrHard().fit(fitted.simulate(2000, 9).labels)
    np.testing.assert_allclose(again.parameters_["accuracy"], fitted.parameters_["accuracy"], atol=0.03)


@pytest.mark.parametrize(("value", "message"), [(np.ones((1, 1)), "shape"), (np.nan, "not probabilities")])
def test_a_faulty_emission_never_reaches_a_kernel(value, message):
    class Faulty(OneCoin):
        def emission(self, parameters, worker, label):
            return np.full((len(worker), 3), value) if np.isscalar(value) else value

    with pytest.raises(InputError, match=message):
        Faulty().fit(SPARSE)


def test_a_fit_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("smallcrowd.data.memory.available_memory", lambda: 10_000)
    with pytest.raises(InputError, match="1,500 tasks in 3 classes needs about"):
        Hierarchical().fit(SPARSE)


def test_the_default_on_public_data(shared):
    scores = []
    for path in sorted((shared / "data").glob("*/truth.csv")):
        labels = pd.read_csv(path.with_name("labels.csv"), dtype=str).drop_duplicates(["task", "worker"])
        result = aggregate(labels).merge(pd.read_csv(path, dtype=str), on="task")
        right = result.label_x == result.label_y
        gaps = (right - result.probability).groupby((result.probability * 10).astype(int)).sum()
        scores.append((right.mean(), gaps.abs().sum() / len(right)))
    mean_accuracy, mean_error = np.mean(scores, axis=0)
    assert mean_accuracy >= 0.825
    assert mean_error <= 0.08


@pytest.mark.parametrize("tasks", [300, 20_000])
def test_a_crowd_of_one_timers_does_not_collapse_into_one_class(tasks):
    labels, truth = as_pandas(simulate("custom", classes=2, tasks=tasks, labels_per_task=3, workers=3 * tasks, seed=2))
    vote = accuracy(MajorityVote().fit_predict(labels), truth)
    assert accuracy(Hierarchical().fit_predict(labels), truth) > vote - 0.01


@pytest.mark.parametrize(("name", "tasks"), [("rte", 50), ("dog", 25)])
def test_a_small_pilot_is_no_worse_than_the_vote(shared, name, tasks):
    labels, truth = (pd.read_csv(shared / "data" / name / file, dtype=str) for file in ("labels.csv", "truth.csv"))
    gains = []
    for seed in range(15):
        known = truth.sample(tasks, random_state=seed).set_index("task").label
        pilot = labels[labels.task.isin(known.index)].sample(frac=1, random_state=seed).groupby("task").head(3)
        gains.append(
            np.subtract(*(accuracy(each().fit_predict(pilot), known) for each in (Hierarchical, MajorityVote)))
        )
    assert np.mean(gains) > -0.01


@probabilistic
def test_new_tasks_can_have_a_class_that_no_fitted_label_named(model):
    fitted = model(classes=["c1", "c2", "c3", "hornet"]).fit(SPARSE)
    assert fitted.predict(frame(" ".join(f"n:w0{worker}:hornet" for worker in range(1, 8))))["n"] == "hornet"


def test_labels_that_nothing_checks_are_not_called_sure():
    with pytest.warns(DataWarning, match="no task has two labels"):
        assert aggregate(SPARSE.groupby("task").head(1)).probability.max() < 0.8
