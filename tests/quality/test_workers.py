import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from support.tables import as_pandas, frame

from smallcrowd import rate_workers, simulate
from smallcrowd.quality.intervals import wilson


def test_with_full_gold_the_figures_are_plain_counts():
    labels = frame("1:a:x 2:a:x 3:a:x 4:a:y 1:b:x 2:b:y 3:b:y 5:c:x")
    rated = rate_workers(labels, {"1": "x", "2": "y", "3": "y", "4": "y"}).set_index("worker")
    assert list(rated.index) == ["a", "b", "c"]
    assert list(rated.loc["a", ["n_labels", "accuracy", "gold_accuracy"]]) == [4, 0.5, 0.5]
    assert list(rated.loc["a", ["mistakes", "mistaken_for"]]) == ["y", "x"]
    assert pd.isna(rated.mistakes["b"])
    assert rated.n_checked["c"] == 0
    assert pd.isna(rated.accuracy["c"])
    assert not rated.spam.any()


def test_wilson_matches_scipy():
    np.testing.assert_allclose(wilson(7, 20), binomtest(7, 20).proportion_ci(method="wilson"))


def test_intervals_cover_without_gold():
    labels, truth = as_pandas(simulate("custom", tasks=3000, workers=200, classes=5, seed=2))
    actual = (labels.label == labels.task.map(truth)).groupby(labels.worker).mean()
    rated = rate_workers(labels).set_index("worker").loc[actual.index]
    assert np.mean((rated.low <= actual) & (actual <= rated.high)) > 0.95
    assert np.abs(rated.accuracy - actual).mean() < 0.03


def test_clickers_and_rings_are_flagged_and_honest_workers_are_not():
    rated = rate_workers(simulate("custom", tasks=2000, workers=100, classes=5, spam=0.2, ring=0.1).labels.to_pandas())
    honest = rated.worker.str.startswith("w")
    assert rated.spam[~honest].all()
    assert rated.spam[honest].mean() < 0.03


def test_dog_breeds_has_about_171_workers_near_chance(shared):
    assert rate_workers(shared / "data-special" / "dog-breeds" / "labels.csv")["spam"].sum() == pytest.approx(171, 0.12)


def test_a_few_right_labels_of_one_class_are_not_spam():
    labels, truth = as_pandas(simulate("custom", tasks=300, seed=1))
    tasks = truth.index[truth == truth.iloc[0]][:3]
    newcomers = pd.DataFrame({"task": tasks, "worker": ["once", "twice", "twice"], "label": truth.iloc[0]})
    rated = rate_workers(pd.concat([labels, newcomers]), truth).set_index("worker").loc[["once", "twice"]]
    assert list(rated.accuracy) == [1, 1]
    assert not rated.spam.any()
