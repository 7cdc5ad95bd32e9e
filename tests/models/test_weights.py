"""A row with a count is the same as that many rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from smallcrowd import InputError, aggregate, rate_workers, read_labels, simulate
from smallcrowd.data.labels import one_per_row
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


def test_weights_must_be_counts():
    with pytest.raises(InputError, match="whole numbers of 1 or more"):
        replace(PLAIN, weight=COUNTED.weight - 1)
