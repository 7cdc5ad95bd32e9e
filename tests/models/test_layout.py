"""Laying labels out in blocks of tasks changes nothing but rounding."""

import numpy as np
import polars as pl
import pytest

from smallcrowd import DawidSkene, Hierarchical, simulate
from smallcrowd.models.engine import layout, prior
from smallcrowd.models.engine.layout import Layout
from smallcrowd.models.estimator import fit_of

WHOLE = simulate("custom", tasks=1000, labels_per_task=4, workers=80, classes=11).coded
# Shuffled, and with blocks that have no label at the start, in the middle and at the end.
LABELS = WHOLE.take(np.random.default_rng(0).permutation(np.flatnonzero(WHOLE.task // 150 % 3 > 0)))


@pytest.mark.parametrize("bits", [0, 3, 6, 9, 18])
@pytest.mark.parametrize("width", [2, 11, 24, 25])
def test_against_sorting_everything(width, bits, monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BITS", bits)
    laid, order = Layout(LABELS), np.lexsort((LABELS.worker, LABELS.label, LABELS.task))
    cells, cell, size = np.unique([LABELS.worker, LABELS.label], axis=1, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal([laid.cell_worker, laid.cell_label, laid.cell_size], [*cells, size])
    expected = [LABELS.worker[order], LABELS.label[order], cell[order]]
    np.testing.assert_array_equal([laid.cell_worker[laid.cell], laid.label, laid.cell], expected)
    np.testing.assert_array_equal(np.diff(laid.task_start), LABELS.per_task)
    belief, counts = np.random.default_rng(1).random((1000, width), np.float32), np.zeros((len(size), width))
    np.add.at(counts, cell, belief[LABELS.task])
    np.testing.assert_allclose(laid.count(belief, None), counts, rtol=1e-5)


@pytest.mark.parametrize("model", [Hierarchical, DawidSkene])
def test_a_fit_in_many_blocks(model, monkeypatch):
    seasons = {"task": WHOLE.tasks.tolist(), "season": [f"s{number % 3}" for number in range(1000)]}
    expected = fit_of(model(max_iter=8, tol=0).fit(LABELS, task_prior=pl.DataFrame(seasons))).consensus.shares
    monkeypatch.setattr(layout, "BLOCK_BITS", 5)
    monkeypatch.setattr(prior, "_TASKS_AT_ONCE", 7)
    found = fit_of(model(max_iter=8, tol=0).fit(LABELS, task_prior=pl.DataFrame(seasons))).consensus.shares
    np.testing.assert_allclose(found, expected, atol=1e-5)
