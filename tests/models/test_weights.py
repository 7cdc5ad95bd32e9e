"""A row with a count is the same as that many rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from smallcrowd import DawidSkene, InputError, Multinomial, aggregate, rate_workers, read_labels, simulate
from smallcrowd.data.labels import one_per_row
from smallcrowd.models.estimator import fit_model
from smallcrowd.models.inputs import pose
from smallcrowd.models.registry import MODELS

SIMULATED = simulate("custom", tasks=120, labels_per_task=3, workers=6, classes=3, seed=1)
PLAIN = read_labels(SIMULATED.labels.to_pandas())
COUNTED = replace(PLAIN, weight=np.random.default_rng(0).integers(1, 4, len(PLAIN)))
GOLD = SIMULATED.truth[:40]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("function", [aggregate, rate_workers])
def test_counts_give_the_result_of_single_labels(function, model):
    expected = function(one_per_row(COUNTED), GOLD, model=model)
    pd.testing.assert_frame_equal(function(COUNTED, GOLD, model=model), expected, atol=1e-4)


@pytest.mark.parametrize("function", [aggregate, rate_workers])
def test_billions_of_votes_stay_counts(function):
    many = replace(PLAIN, weight=COUNTED.weight * 10**9)
    assert function(many, model="multinomial").n_labels.sum() == COUNTED.weight.sum() * 10**9


@pytest.mark.parametrize("model", [Multinomial, DawidSkene])
def test_a_task_of_weight_zero_teaches_nothing(model):
    problem, kept = pose(model(), PLAIN), np.arange(120) < 70
    settled = model(tol=0, max_iter=50)
    weighted, alone = fit_model(settled, replace(problem, weight=kept * 1.0)), fit_model(settled, problem.only(kept))
    np.testing.assert_allclose(weighted.confusion, alone.confusion, atol=1e-5)
    np.testing.assert_allclose(weighted.prevalence, alone.prevalence, atol=1e-5)


def test_weights_must_be_counts():
    with pytest.raises(InputError, match="whole numbers of 1 or more"):
        replace(PLAIN, weight=COUNTED.weight - 1)
