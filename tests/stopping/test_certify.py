"""The statistics behind the promise."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.stats import binom, binomtest

from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration.calibration import Calibration, Examples
from smallcrowd.models.engine.known import Known
from smallcrowd.models.evidence.sequences import Sequences, Trace
from smallcrowd.stopping import kernels
from smallcrowd.stopping.conditions import Outcomes
from smallcrowd.stopping.fitting.certify import by_chance_of_passing, from_three_starts, passed_in_order
from smallcrowd.stopping.tally import Proportion, Tally


def tally(right, accepted):
    return Proportion(right / accepted, accepted)


def test_the_test_and_bounds_are_the_exact_binomial_ones():
    assert tally(96, 100).p_value(0.9) == pytest.approx(binom.sf(95, 100, 0.9))
    assert tally(96, 100).bounds(0.9) == pytest.approx(tuple(binomtest(96, 100).proportion_ci(0.8)))
    assert tally(22, 22).p_value(0.9) < 0.1 < tally(21, 21).p_value(0.9)


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_bad_rule_is_certified_no_more_often_than_allowed_where_a_plain_scan_fails(calibrated):
    random = np.random.default_rng(0)
    sizes = np.arange(25, 1001, 25)
    chosen = scanned = 0
    for _ in range(600):
        right = np.cumsum(random.random(1000) < 0.8999)
        tallies = [tally(right[size - 1], size) for size in sizes]
        believed = [Proportion(0.97 - size / 15000, size) for size in sizes]
        orders = [by_chance_of_passing(believed, 0.9, 0.1, alone=True)] if calibrated else from_three_starts(sizes)
        chosen += bool(passed_in_order(tallies, orders, 0.9, 0.1))
        scanned += any(each.p_value(0.9) <= 0.1 for each in tallies)
    assert chosen / 600 < 0.12 < 0.25 < scanned / 600


def test_tasks_that_ran_out_of_labels_hand_their_weight_on():
    # Four tasks are rightly accepted at once. Of four hard ones, two have a second label, and one of those is wrong.
    length = np.array([1, 1, 1, 1, 1, 1, 2, 2])
    start = np.concatenate([[0], np.cumsum(length)])
    runs = Sequences(np.arange(8), start, np.zeros(10, int), np.zeros(10, int))
    trace = Trace(runs, np.array([0] * 9 + [1]), np.full(10, 0.9), np.zeros(10))
    reasons = np.array([kernels.SURE] * 4 + [kernels.UNSURE] * 2 + [kernels.SURE] * 2)
    found = Tally.of(
        Outcomes(trace, start[1:] - 1, reasons), Known(np.zeros(8, np.int32), np.array([[1.0, 0.0]])), Ids([0, 1])
    )
    assert (found.accepted, found.labels) == (1, 1.5)
    for (each,) in (found.precision(np.zeros(2, int)), found.overall(np.zeros(2, int))):
        assert (each.accuracy, each.n) == pytest.approx((6 / 8, 8**2 / 12))


def examples(size):
    """The model's log likelihoods are twice as confident as they should be."""
    random = np.random.default_rng(0)
    logs = random.normal(size=(size, 3)) * 1.5
    truth = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    features = np.stack([2 * logs, np.zeros_like(logs), random.integers(0, 3, logs.shape)], axis=1).astype(np.float32)
    listed = np.tile(np.arange(3, dtype=np.int32), (size, 1))
    return Examples(features, listed, random.integers(1, 6, size), np.eye(3)[truth], np.ones(size))


def calibrate(given):
    return Calibration.none(3).fitted(given, np.full(3, 1 / 3))


def test_calibration_undoes_overconfidence():
    np.testing.assert_allclose(calibrate(examples(20_000)).weights[1:, [0, 2]], [[0.5, 0]] * 5, atol=0.05)


def test_the_calibrations_gradient(monkeypatch):
    import scipy.optimize

    real, errors = scipy.optimize.minimize, []

    def checking(loss, start, **settings):
        point = np.random.default_rng(1).normal(0, 0.3, len(start))
        error = check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], point, epsilon=1e-3)
        errors.append(error / np.linalg.norm(loss(point)[1]))
        return real(loss, start, **settings)

    monkeypatch.setattr(scipy.optimize, "minimize", checking)
    calibrate(examples(200))
    assert errors[0] < 0.01
