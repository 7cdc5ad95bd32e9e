"""The classifier that is learned from embeddings. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge as Oracle
from support.predictions import accuracy, clustered, crowd

from smallcrowd import aggregate
from smallcrowd.data.arrays import softmax
from smallcrowd.data.ids import Ids
from smallcrowd.data.side import Embeddings
from smallcrowd.models.machines.regression import SHARPNESS, Ridge

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")


def misleading(truth):
    """Sure and wrong on 15% of the tasks."""
    return clustered(truth.mask(np.arange(len(truth)) % 5 == 0, truth.shift(1, fill_value="fox")), 0.6)


def varied(seed=0):
    """One label a task, from a careful worker or a poor one."""
    (careful, truth), (poor, _) = crowd(1000, 1, 0.96, seed), crowd(1000, 1, 0.5, seed)
    return pd.concat([careful[::2].assign(worker=0), poor[1::2].assign(worker=1)]).sort_index(), truth


@pytest.mark.parametrize("n_columns", [1, 8, 150])
def test_the_classifier_is_scikit_learns_and_no_task_teaches_its_own(n_columns):
    random, tasks, taught = np.random.default_rng(0), Ids(np.arange(100)), np.arange(60)
    targets = np.eye(3)[truth := random.integers(3, size=100)][taught]
    values = (random.normal(size=(3, n_columns))[truth] + 3 * random.normal(5, size=(100, n_columns))).astype("f4")
    values[:, 1:2] = 0.1
    ridge = Ridge(Embeddings("x", tasks, tuple(map(str, range(n_columns))), values), tasks, taught, targets)
    classifier, opinions = ridge.learn(targets)

    # What is left of the posterior's precision without the data is the prior's, under which the penalty is 1.
    features = ridge.features(np.arange(100)).astype(float)
    design = features @ np.linalg.inv(np.linalg.cholesky(np.eye(features.shape[1]) - features[:60].T @ features[:60])).T

    def expected(first):
        return softmax(SHARPNESS * Oracle(fit_intercept=False).fit(design[first:60], targets[first:]).predict(design))

    np.testing.assert_allclose(classifier.shares(values), expected(0), atol=1e-3)
    np.testing.assert_allclose(opinions.shares(np.arange(60, 100)), expected(0)[60:], atol=1e-3)
    np.testing.assert_allclose(opinions.shares(np.array([0])), expected(1)[:1], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_hundred_single_labels_teach_more_beside_unlabelled_tasks(seed):
    labels, truth = varied(seed)
    given, labels = clustered(truth, 0.6, seed), labels[:100]
    table = aggregate(labels, embeddings=given)
    assert accuracy(table, truth) > 0.93
    assert accuracy(table, truth[:100]) > accuracy(aggregate(labels), truth[:100]) + 0.1
    assert accuracy(table, truth[:100]) > accuracy(aggregate(labels, embeddings=given[:100]), truth[:100])


@pytest.mark.parametrize("skill", [0.1, 0.2, 0.3, 0.6])
@pytest.mark.parametrize("right", [0.7, 0.95])
def test_single_labels_are_never_made_worse(skill, right):
    labels, truth = crowd(800, 1, right)
    table = aggregate(labels, embeddings=clustered(truth, skill)[100:])
    assert accuracy(table, truth) >= accuracy(aggregate(labels), truth) - 0.005
    assert accuracy(table, truth[:100]) >= accuracy(aggregate(labels), truth[:100]) - 0.01


def test_neither_the_order_of_rows_nor_the_scale_of_columns_matters():
    labels, truth = crowd(300, 1)
    given = clustered(truth)
    other = given.assign(x0=given["x0"] * 1e4 + 7).sample(frac=1, random_state=0)
    one, two = (aggregate(labels, embeddings=each) for each in (given, other))
    pd.testing.assert_frame_equal(one, two, atol=0.01)


def test_embeddings_that_are_all_alike_change_nothing():
    labels, truth = crowd(60)
    same = pd.DataFrame({"task": truth.index, "x": 1.0, "y": 0.0})
    pd.testing.assert_frame_equal(aggregate(labels, embeddings=same), aggregate(labels))


@pytest.mark.parametrize("n_embedded", [1, 2, 9])
def test_too_few_labelled_embeddings_get_no_weight(n_embedded):
    labels, truth = crowd(60)
    pd.testing.assert_frame_equal(aggregate(labels, embeddings=clustered(truth)[:n_embedded]), aggregate(labels))


def test_second_labels_show_that_the_classifier_is_sure_and_wrong():
    labels, truth = crowd(1000, 2, 0.96)
    labels = labels[(labels.index < 400) | (labels.index % 2 == 0)]
    assert accuracy(aggregate(labels, embeddings=misleading(truth)), truth) > 0.945


@pytest.mark.parametrize("n_workers", [1, 20, 300])
def test_a_careful_crowds_lone_labels_stand_against_a_classifier_that_is_sure_and_wrong(n_workers):
    labels, truth = crowd(1000, 1, 0.96)
    labels["worker"] = np.random.default_rng(0).permutation(1000) % n_workers
    table = aggregate(labels, embeddings=misleading(truth))
    assert accuracy(table, truth) > accuracy(labels, truth) - 0.015
    assert table["probability"].mean() == pytest.approx(accuracy(table, truth), abs=0.05)


def test_a_classifier_that_is_sure_and_wrong_still_overrules_poor_workers():
    labels, truth = varied()
    assert accuracy(aggregate(labels, embeddings=misleading(truth)), truth) > accuracy(labels, truth) + 0.08


@pytest.mark.parametrize(("right", "given", "least"), [(0.75, clustered, 0.97), (0.96, misleading, 0.92)])
def test_gold_shows_who_errs(right, given, least):
    labels, truth = crowd(1000, 1, right, seed=2)
    assert accuracy(aggregate(labels, truth[:60], embeddings=given(truth)), truth[60:]) > least


def test_the_first_label_of_a_rare_class_stands():
    labels, truth = crowd(400, 1, 1.0)
    labels = labels[:100].assign(worker=0)
    labels.loc[labels.index[0], "label"] = "lynx"
    table = aggregate(labels, embeddings=clustered(truth, 0.6)).set_index("task")
    assert table.loc[labels["task"].iloc[0], "label"] == "lynx"
