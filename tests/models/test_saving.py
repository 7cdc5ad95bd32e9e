"""A saved model predicts as it did before, and a bad file is refused."""

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas

import smallcrowd as sc
from smallcrowd.models.estimator import traits_of
from smallcrowd.models.registry import MODELS
from smallcrowd.stopping.file.archive import read_archive, write_archive
from smallcrowd.stopping.file.model import MODEL

LABELS, TRUTH = as_pandas(sc.simulate("custom", classes=["1", "2", "3", "4"], tasks=200, workers=12, ring=0.2))
PAST = LABELS[LABELS.task.isin(TRUTH.index[:150])]
NEW = LABELS[LABELS.task.isin(TRUTH.index[150:])].replace({"worker": {LABELS.worker[0]: "stranger"}})
EVERY = [*(each() for each in MODELS.values()), sc.Ordinal(off_scale={"4"})]
EVERY += [sc.Hierarchical(classes=np.arange(1, 200).astype(str)), sc.MajorityVote(classes=[*map(str, range(1, 200))])]


def beside(labels):
    tasks, workers = labels.task.unique(), labels.worker.unique()
    season = pd.DataFrame({"task": tasks, "season": np.where(TRUTH[tasks] == "1", "spring", "summer")})
    return {"task_prior": season, "worker_groups": dict(zip(workers, "ab" * len(workers), strict=False))}


@pytest.mark.parametrize(
    ("model", "sides"),
    [(each, False) for each in EVERY] + [(each, True) for each in EVERY if traits_of(each).uses_features],
    ids=lambda each: getattr(each, "name", each),
)
def test_a_loaded_model_is_the_same(model, sides, tmp_path):
    past, new = (beside(each) if sides else {} for each in (PAST, NEW))
    sc.save_model(model.fit(PAST, TRUTH[:40], **past), path := tmp_path / "model.npz")
    loaded = sc.load_model(path)
    assert type(loaded) is type(model)
    pd.testing.assert_frame_equal(loaded.predict_proba(NEW, **new), model.predict_proba(NEW, **new), check_exact=True)
    pd.testing.assert_series_equal(loaded.skills_, model.skills_)
    np.testing.assert_array_equal(loaded.confusion(PAST.worker[0]), model.confusion(PAST.worker[0]))
    np.testing.assert_array_equal(loaded.prevalence_, model.prevalence_)
    assert loaded.simulate(5, 2).labels.equals(model.simulate(5, 2).labels)
    assert not hasattr(loaded, "labels_")
    sc.save_model(loaded, again := tmp_path / "again.npz")
    assert again.read_bytes() == path.read_bytes()


def test_numbers_stay_numbers(tmp_path):
    labels = np.array([[0, 0, 1, 0], [1, 1, 1, np.nan]])
    sc.save_model(sc.OneCoin().fit(labels), tmp_path / "model.npz")
    assert sc.load_model(tmp_path / "model.npz").predict(labels).tolist() == [0, 1]


@pytest.mark.parametrize("model", [sc.Hierarchical(), sc.DawidSkene()], ids=repr)
def test_a_damaged_file_is_refused(model, tmp_path):
    sc.save_model(model.fit(PAST, **beside(PAST)), path := tmp_path / "model.npz")
    header, arrays = read_archive(path, MODEL)
    for name in (name for name, array in arrays.items() if array.ndim):
        with path.open("wb") as file:
            write_archive(file, header, arrays | {name: arrays[name][None]}, MODEL)
        with pytest.raises(sc.InputError, match="the model file is damaged"):
            sc.load_model(path)
    with path.open("wb") as file:
        write_archive(file, header | {"version": MODEL.version + 1}, arrays, MODEL)
    with pytest.raises(sc.InputError, match="from a newer smallcrowd"):
        sc.load_model(path)


def test_what_is_no_fitted_built_in_model_is_refused(tmp_path):
    class Own(sc.OneCoin):
        pass

    sc.Rule.blank(["a", "b"]).save(path := tmp_path / "rule.npz")
    with pytest.raises(sc.InputError, match="not a smallcrowd model"):
        sc.load_model(path)
    with pytest.raises(sc.InputError, match="not fitted"):
        sc.save_model(sc.OneCoin(), path)
    with pytest.raises(sc.InputError, match="Only built-in"):
        sc.save_model(Own().fit(PAST), path)


def test_a_model_fitted_under_a_taxonomy(tmp_path):
    past, new = (each.assign(label=each.label.mask(each.index % 7 == 0, "low")) for each in (PAST, NEW))
    sc.aggregate(past, model=(model := sc.Hierarchical()), taxonomy={"1": "low", "2": "low"})
    sc.save_model(model, tmp_path / "model.npz")
    loaded = sc.load_model(tmp_path / "model.npz")
    assert loaded.predict_proba(new).equals(model.predict_proba(new))
    assert loaded.simulate(20, 3).labels.equals(model.simulate(20, 3).labels)
