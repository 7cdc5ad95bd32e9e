import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import scale

from smallcrowd.data.arrays import softmax
from smallcrowd.data.ids import Ids
from smallcrowd.data.predictions import Embeddings
from smallcrowd.models.calibration.folds import assign_folds
from smallcrowd.models.machines.regression import SHARPNESS, regress


@pytest.mark.parametrize("n_columns", [1, 8, 150])
def test_the_classifier_is_scikit_learns_and_no_task_teaches_its_own(n_columns):
    random, tasks, taught = np.random.default_rng(0), Ids(np.arange(100)), np.arange(100)
    targets = np.eye(3)[truth := random.integers(3, size=100)]
    values = (random.normal(size=(3, n_columns))[truth] + 3 * random.normal(5, size=(100, n_columns))).astype("f4")
    values[:, 1:2] = 0.1
    embeddings = Embeddings("x", tasks, tuple(map(str, range(n_columns))), values)
    classifier, opinions = regress(embeddings, tasks, taught, targets)

    scaled, held = scale(values.astype(float)), assign_folds(tasks, taught, 0, 10) == 4
    whole = RidgeCV(np.geomspace(1e-3, 1e3, 13) * n_columns).fit(scaled, targets)
    np.testing.assert_allclose(classifier.shares(values), softmax(SHARPNESS * whole.predict(scaled)), atol=1e-5)
    others = Ridge(whole.alpha_).fit(scaled[~held], targets[~held]).predict(scaled[held])
    np.testing.assert_allclose(opinions.shares(taught[held]), softmax(SHARPNESS * others), atol=1e-5)
