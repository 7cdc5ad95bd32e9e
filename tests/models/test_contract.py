"""What every model promises."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from support.tables import ShortListed, ShortListedVote, accuracy, as_pandas, frame

from smallcrowd import ConvergenceWarning, InputError, Model, aggregate, simulate
from smallcrowd.models.engine.candidates import Candidates
from smallcrowd.models.estimator import traits_of
from smallcrowd.models.registry import MODELS

LABELS, TRUTH = as_pandas(simulate("custom", tasks=300, workers=12, classes=["ant", "bee", "fly"], seed=1))
GOLD = TRUTH.iloc[:100]
EVERY = [*MODELS.values(), ShortListed, ShortListedVote]
UNSUPERVISED = [model for model in EVERY if not traits_of(model()).needs_gold]
PROBABILISTIC = [model for model in EVERY if traits_of(model()).iterations]

every = pytest.mark.parametrize("model", EVERY)
unsupervised = pytest.mark.parametrize("model", UNSUPERVISED)
probabilistic = pytest.mark.parametrize("model", PROBABILISTIC)


@every
def test_rows_sum_to_one_and_beat_a_single_label(model):
    fitted = model().fit(LABELS, GOLD)
    np.testing.assert_allclose(fitted.probas_.sum(axis=1), 1, atol=1e-12)
    np.testing.assert_allclose(fitted.confusion_.sum(axis=1), 1)
    np.testing.assert_allclose(fitted.confusion("w01").sum(axis=1), 1)
    assert fitted.prevalence_.sum() == pytest.approx(1)
    assert list(fitted.classes_) == list(fitted.probas_.columns) == ["ant", "bee", "fly"]
    assert accuracy(fitted.labels_, TRUTH.iloc[100:]) > 0.85


@every
def test_row_order_changes_nothing(model):
    shuffled = aggregate(LABELS.sample(frac=1, random_state=0), GOLD, model=model()).set_index("task").sort_index()
    pd.testing.assert_frame_equal(shuffled, aggregate(LABELS, GOLD, model=model()).set_index("task"), atol=1e-5)


@every
def test_renaming_changes_nothing(model):
    names = {"ant": "z", "bee": "y", "fly": "x"}
    renamed = LABELS.assign(worker=LABELS.worker.str[::-1], label=LABELS.label.map(names))
    result = model().fit_predict_proba(renamed, GOLD.map(names))[["z", "y", "x"]]
    np.testing.assert_allclose(result, model().fit_predict_proba(LABELS, GOLD), atol=1e-5)


@unsupervised
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("t:a:cat", ["cat"]),
        ("t:a:cat t:b:cat t:c:dog", ["cat"]),
        ("s:a:cat t:b:dog u:c:eel", ["cat", "dog", "eel"]),
        ("s:a:cat s:b:cat t:a:dog t:b:dog", ["cat", "dog"]),
        ("s:a:cat s:b:cat t:a:cat t:b:cat", ["cat", "cat"]),
    ],
)
def test_tiny_tables_give_the_obvious_answer(model, rows, expected):
    fitted = model().fit(frame(rows))
    assert list(fitted.labels_) == expected
    assert np.isfinite(fitted.probas_).all(axis=None)


@unsupervised
def test_an_even_split_is_flagged_as_a_tie(model):
    result = aggregate(frame("t:a:cat t:b:dog"), model=model())
    assert result.tied[0]
    assert result.probability[0] == pytest.approx(0.5)


@every
def test_thousands_of_labels_on_a_task_do_not_underflow(model):
    labels, truth = as_pandas(simulate("custom", tasks=12, labels_per_task=3000, workers=3000, accuracy=0.6))
    fitted = model().fit(labels, truth.iloc[:8])
    assert np.isfinite(fitted.probas_).all(axis=None)
    assert accuracy(fitted.labels_, truth) == 1


@unsupervised
def test_dog_breeds_with_934_labels_a_photo(model, shared):
    folder = shared / "data-special" / "dog-breeds"
    result = aggregate(folder / "labels.csv", model=model()).join(pl.read_csv(folder / "truth.csv"), on="task")
    assert result["probability"].is_finite().all()
    assert (result["label"] == result["label_right"]).mean() > 0.9


@every
def test_new_tasks_and_unseen_workers(model):
    fitted = model().fit(LABELS, GOLD)
    new = frame("n:new:bee n:newer:bee n:newest:bee n:last:bee m:w01:fly m:w02:fly m:new:fly")
    assert fitted.predict(new).to_dict() == {"n": "bee", "m": "fly"}
    assert list(fitted.predict_proba(new).columns) == ["ant", "bee", "fly"]
    with pytest.raises(InputError, match="'wasp'"):
        fitted.predict(frame("n:w01:wasp"))


@every
def test_saved_and_loaded(model):
    fitted = model().fit(LABELS, GOLD)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(fitted)).predict_proba(LABELS), fitted.predict_proba(LABELS)
    )


@every
def test_scikit_learn_conventions(model):
    original = model(classes=["ant", "bee", "fly"])
    assert clone(original).get_params() == original.get_params()
    assert repr(original) == f"{model.__name__}(classes=['ant', 'bee', 'fly'])"
    assert not hasattr(original, "classes_")
    with pytest.raises(InputError, match="not fitted"):
        original.predict(LABELS)
    with pytest.raises(InputError, match="Did you mean 'classes'"):
        original.set_params(clases=[])


@every
def test_gold_is_kept_hard_or_soft(model):
    wrong = "ant" if TRUTH.iloc[0] != "ant" else "bee"
    assert model().fit_predict_proba(LABELS, {**GOLD, "t001": wrong}).loc["t001", wrong] == 1
    soft = pd.DataFrame({"task": GOLD.index, "ant": 0.5, "bee": 0.25, "fly": 0.25})
    np.testing.assert_allclose(model().fit_predict_proba(LABELS, soft).loc["t002"], [0.5, 0.25, 0.25], atol=1e-6)


@unsupervised
def test_a_declared_class_that_nobody_gave_never_wins(model):
    fitted = model(classes=["wasp", "fly", "bee", "ant"]).fit(LABELS)
    assert list(fitted.classes_) == ["wasp", "fly", "bee", "ant"]
    assert "wasp" not in set(fitted.labels_)
    with pytest.raises(InputError, match="'fly'"):
        model(classes=["ant", "bee"]).fit(LABELS)


@every
def test_each_kind_of_frame_comes_back_with_its_ids(model):
    coded = {
        "task": LABELS.task.str[1:].astype(int).tolist(),
        "worker": LABELS.worker.tolist(),
        "label": LABELS.label.map({"ant": 7, "bee": 8, "fly": 10}).tolist(),
    }
    gold = {int(task[1:]): {"ant": 7, "bee": 8, "fly": 10}[label] for task, label in GOLD.items()}
    series = model().fit_predict(pd.DataFrame(coded), gold)
    assert series.index.name == "task"
    assert series.index.dtype == series.dtype == np.int64
    expected = {"task": list(series.index), "label": list(series)}
    assert model().fit_predict(pl.DataFrame(coded), gold).to_dict(as_series=False) == expected
    assert model().fit_predict(pa.table(coded), gold).to_pydict() == expected


@every
def test_simulated_labels_are_as_good_as_the_fitted_ones(model):
    fitted = model().fit(LABELS, TRUTH)
    simulated = fitted.simulate(3000, 5, seed=3)
    real = np.mean(LABELS.label == LABELS.task.map(TRUTH))
    truth = simulated.truth.set_index("task").label
    assert np.mean(simulated.labels.label == simulated.labels.task.map(truth)) == pytest.approx(real, abs=0.03)
    assert not simulated.labels.duplicated(["task", "worker"]).any()
    pd.testing.assert_frame_equal(fitted.simulate(3000, 5, seed=3).labels, simulated.labels)


def test_a_crowd_too_small_for_the_labels_asked_is_joined_by_its_like():
    labels = MODELS["one-coin"]().fit(LABELS).simulate(50, 30).labels
    assert set(labels.groupby("task").worker.nunique()) == {30}


@probabilistic
def test_recovery_improves_with_size(model):
    source = model().fit(LABELS, TRUTH)

    def error(tasks):
        simulations = [source.simulate(tasks, 7, seed=seed) for seed in range(3)]
        fits = [model().fit(simulation.labels) for simulation in simulations]
        return np.mean([np.abs(fit.confusion("w01") - source.confusion("w01")).mean() for fit in fits])

    assert error(5000) < min(0.025, error(60))


@probabilistic
def test_gold_for_every_task_gives_the_counted_rates(model):
    known = LABELS[LABELS.task.isin(GOLD.index)]
    fitted = model().fit(known, GOLD)
    counted = pd.crosstab(known.task.map(GOLD), known.label, normalize="index")
    np.testing.assert_allclose(fitted.confusion_, counted, atol=1e-6)
    np.testing.assert_allclose(fitted.prevalence_, GOLD.value_counts(normalize=True).sort_index(), atol=0.01)
    assert accuracy(fitted.predict(LABELS), TRUTH) > 0.85


@probabilistic
def test_the_iteration_cap_is_not_called_convergence(model):
    with pytest.warns(ConvergenceWarning, match="cap of 2 iterations"):
        assert not model(max_iter=2).fit(LABELS).converged_
    with warnings.catch_warnings(action="error"):
        assert model(max_iter=77, tol=0).fit(LABELS).n_iter_ == 77
        assert model().fit(LABELS).converged_


@probabilistic
@pytest.mark.parametrize("setting", [{"max_iter": 0}, {"max_iter": 2.5}, {"tol": -1}, {"tol": float("nan")}])
def test_bad_settings_are_named(model, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        model(**setting).fit(LABELS)


@pytest.mark.parametrize("model", [model for model in PROBABILISTIC if issubclass(model, Model)])
def test_switched_classes_get_their_names_back(model, monkeypatch):
    votes = Candidates.votes
    monkeypatch.setattr(Candidates, "votes", lambda *given: votes(*given).take([1, 2, 0], axis=1))
    labels, truth = as_pandas(simulate("custom", tasks=300, workers=12, classes=3, accuracy=0.85, seed=2))
    assert accuracy(model().fit_predict(labels), truth) > 0.95
