"""Short lists and seen confusions. All labels here are simulated, unless they come from the shared data."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support.tables import ShortListed, accuracy, as_pandas, frame

from smallcrowd import DawidSkene, Hierarchical, InputError, MajorityVote, aggregate, rate_workers, simulate
from smallcrowd.data.arrays import normalise
from smallcrowd.models.estimator import fit_of

LABELS, TRUTH = as_pandas(simulate("custom", tasks=2500, workers=600, classes=300, labels_per_task=4, accuracy=0.7))


@pytest.fixture(scope="module")
def fitted():
    return Hierarchical().fit(LABELS)


def test_one_model_can_be_fitted_either_way_in_turn():
    model, small = Hierarchical(max_iter=3, tol=0), frame("t:a:cat t:b:cat s:a:dog s:b:dog")
    for labels, size in ((small, 2), (LABELS, LABELS.label.nunique()), (small, 2), (LABELS, LABELS.label.nunique())):
        assert model.fit(labels).confusion_.shape == (size, size)
        assert model.predict_proba(labels.head(4)).shape[1] == size


def test_short_lists_agree_with_full_tables():
    labels, truth = as_pandas(simulate("bumblebees", tasks=800))
    season = truth.str[-1].where(np.arange(len(truth)) % 2 == 0, "any").rename("season").reset_index()
    given = {"gold": truth.iloc[:50], "task_prior": season, "proba": True}
    full, short = (aggregate(labels, model=each(), **given) for each in (Hierarchical, ShortListed))
    pd.testing.assert_frame_equal(full, short, atol=1e-4)


def test_the_vote_gives_a_leading_class_and_its_share_even_where_a_tie_overflows_the_list():
    labels, _ = as_pandas(simulate("custom", tasks=200, classes=90, labels_per_task=14, accuracy=0.05))
    assert (labels.groupby("task").label.nunique() == 14).sum() > 10
    result, votes = aggregate(labels, model="majority").set_index("task"), pd.crosstab(labels.task, labels.label)
    np.testing.assert_allclose(result.probability, votes.max(axis=1) / 14, atol=1e-6)
    np.testing.assert_allclose(result.probability, [votes.at[each] / 14 for each in result.label.items()], atol=1e-6)
    assert (result.tied == (votes.eq(votes.max(axis=1), axis=0).sum(axis=1) > 1)).all()


def test_it_beats_the_vote_and_its_probabilities_hold(fitted):
    result = fit_of(fitted).consensus.table().set_index("task")
    right = accuracy(result.label, TRUTH)
    assert right > accuracy(MajorityVote().fit_predict(LABELS), TRUTH) + 0.03
    assert right - 0.08 < result.probability.mean() < right + 0.01


@pytest.mark.parametrize("steepness", [0.0, 1.5])
def test_equal_workers_and_thin_look_alikes_do_not_make_it_worse_than_the_vote(steepness):
    """Here little can be gained, and a rare class could easily take the tasks of its neighbour."""
    random, n_classes = np.random.default_rng(1), 300
    truth = random.choice(n_classes, 2500, p=normalise(1 / np.arange(1, n_classes + 1) ** steepness))
    task = np.repeat(np.arange(len(truth)), 5)
    slip = random.choice([-2, -1, 1, 2], len(task)) * (random.random(len(task)) < 0.3)
    labels = pd.DataFrame(
        {"task": task, "worker": np.arange(len(task)) % 997, "label": (truth[task] + slip) % n_classes}
    )
    model, vote = (accuracy(each().fit_predict(labels), pd.Series(truth)) for each in (Hierarchical, MajorityVote))
    assert model >= vote - 0.005


def test_row_order_changes_nothing(fitted):
    shuffled = aggregate(LABELS.sample(frac=1, random_state=0)).set_index("task").sort_index()
    pd.testing.assert_frame_equal(shuffled, fit_of(fitted).consensus.table().set_index("task"), atol=1e-4)


@pytest.mark.parametrize("model", ["hierarchical", "majority", "one-coin"])
def test_proba_gives_the_top_classes_and_the_rest(model):
    labels = LABELS[LABELS.task < "t0300"]
    result = aggregate(labels, model=model, proba=True)
    ranks = [f"{name}_{rank}" for rank in range(2, 6) for name in ("label", "probability")]
    assert list(result.columns) == ["task", "label", "probability", "n_labels", "tied", *ranks, "probability_other"]
    shares = result.filter(regex="^probability")
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    assert (shares.iloc[:, :5].diff(axis=1).iloc[:, 1:] <= 1e-6).all(axis=None)
    assert (result.label_2.isna() == (result.probability_2 == 0)).all()
    assert (result.label_2 != result.label).all()
    assert result.label_2.notna().mean() > 0.5


def test_the_full_table_has_the_listed_shares_and_spreads_the_rest(fitted):
    table, top = fitted.probas_, fit_of(fitted).consensus.table(proba=True).dropna()
    np.testing.assert_allclose(table.sum(axis=1), 1)
    assert (table > 0).all(axis=None)
    np.testing.assert_allclose([table.at[row.task, row.label_3] for row in top.itertuples()], top.probability_3)


def test_gold_or_a_prior_can_name_a_class_that_nobody_gave(fitted):
    task, unnamed = "t0001", sorted(set(LABELS.label) - set(LABELS.label[LABELS.task == "t0001"]))[-1]
    assert Hierarchical(max_iter=2, tol=0).fit_predict_proba(LABELS, {task: unnamed}).at[task, unnamed] == 1
    prior = pd.DataFrame({"task": "new", "label": [unnamed, LABELS.label[9]], "probability": [0.9, 0.1]})
    rare = LABELS.label.value_counts().index[-1]
    assert fitted.predict(frame(f"new:stranger:{rare}"), task_prior=prior)["new"] == unnamed


def test_a_classifiers_top_three_help_although_they_often_miss():
    labels, random = LABELS.groupby("task").head(2), np.random.default_rng(0)
    top = random.choice(LABELS.label.unique(), (len(TRUTH), 3))
    top[:, 0] = np.where(random.random(len(TRUTH)) < 0.6, TRUTH, top[:, 0])
    prior = pd.DataFrame(
        {"task": np.repeat(TRUTH.index, 3), "label": top.ravel(), "probability": [0.8, 0.1, 0.1] * len(top)}
    )
    plain, helped = (
        accuracy(Hierarchical().fit_predict(labels, task_prior=each), TRUTH)
        for each in (None, prior.drop_duplicates(["task", "label"]))
    )
    assert helped > plain + 0.01


def test_what_a_prior_leaves_open_goes_to_the_classes_that_it_does_not_name():
    model = Hierarchical().fit(as_pandas(simulate("custom", classes=list("abcde"), tasks=300))[0])
    top = pd.DataFrame({"task": "new", "label": ["a", "b"], "probability": [0.2, 0.1]})
    rest = pd.DataFrame({"task": "new", "label": list("cde"), "probability": 0.7 * normalise(model.prevalence_[2:])})
    short, whole = (model.predict_proba(frame("new:w01:c"), task_prior=each) for each in (top, pd.concat([top, rest])))
    np.testing.assert_allclose(short, whole, atol=0.02)
    assert short.at["new", "c"] > 0.5


def test_memory_follows_the_labels_and_not_the_classes(fitted):
    labels = simulate("custom", tasks=2000, workers=2000, classes=20_000).labels
    model = Hierarchical(classes=[f"c{code:05d}" for code in range(1, 20_001)], max_iter=3, tol=0)
    tracemalloc.start()
    workers = rate_workers(labels, model=model)
    simulated, peak = model.simulate(100, 3), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (workers["n_labels"].sum(), len(simulated.labels)) == (10_000, 300)
    assert np.count_nonzero(model.prevalence_) <= labels["label"].n_unique()
    assert peak < 2000 * 20_000  # One byte for each task and class.


def test_what_cannot_fit_says_so_and_names_what_can(fitted, monkeypatch):
    monkeypatch.setattr("smallcrowd.data.memory.available_memory", lambda: 12e6)
    with pytest.raises(InputError, match=r"GiB.*default model.*majority"):
        DawidSkene().fit(LABELS)
    with pytest.raises(InputError, match="proba=True"):
        _ = fitted.probas_
    assert len(aggregate(LABELS, model=Hierarchical(max_iter=1, tol=0), proba=True)) == len(TRUTH)


def test_workers_are_rated_as_with_full_tables():
    labels, truth = as_pandas(simulate("custom", tasks=1500, classes=20, workers=30, spam=0.1, ring=0.1))
    full, short = (rate_workers(labels, truth.iloc[:100], model=each()) for each in (Hierarchical, ShortListed))
    np.testing.assert_allclose(short.accuracy, full.accuracy, atol=0.02)
    assert list(short.worker[short.spam]) == list(full.worker[full.spam]) != []


def test_the_scenario_has_the_accuracy_and_the_spam_asked_for():
    labels, truth = as_pandas(simulate("custom", tasks=4000, workers=500, classes=1000, spam=0.1, ring=0.1))
    kind = labels.worker.str.rstrip("0123456789")
    right = (labels.label == labels.task.map(truth)).groupby(kind).mean()
    assert (right["w"], right["clicker"]) == pytest.approx((0.75, 0), abs=0.02)
    assert labels.label[kind == "ring"].nunique() == 1
    assert kind.value_counts(normalize=True)["clicker"] == pytest.approx(0.1, abs=0.02)
