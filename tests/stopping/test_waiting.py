from types import SimpleNamespace

import numpy as np
import pytest

from smallcrowd.stopping.conditions import bar_for, probability_of
from smallcrowd.stopping.fitting.certify import evenly_along
from smallcrowd.stopping.fitting.giving_up import SimulatedContinuations
from smallcrowd.stopping.policy import Policy


class Runs(list):
    n_labels = np.arange(1, 4)


def bars(probabilities):
    """After one, two and three labels, for tasks whose probability takes these courses."""
    score = np.array([[bar_for(each) for each in course] for course in probabilities])
    trace = SimpleNamespace(sequences=Runs(probabilities), score=score.ravel())
    return probability_of(SimulatedContinuations(trace, Policy(max_labels=3)).bars(0.9, 0.03, rising=False)[1:])


def test_a_rule_does_not_wait_for_labels_that_only_confirm():
    assert bars([[0.92, 0.95, 0.98]] * 10) == pytest.approx(0.9)


def test_a_rule_waits_where_a_label_may_overturn_the_answer():
    assert bars([[0.92, 0.98, 0.99]] * 9 + [[0.92, 0.5, 0.5]]) == pytest.approx([0.92, 0.9, 0.9], abs=1e-4)


def test_candidates_fill_the_jumps_between_the_best_bars():
    path = np.array([[4.0, 2.0], [4.0, 2.0], [1.0, 0.5], [0.0, 0.0]])
    assert np.array(evenly_along(path, 5)) == pytest.approx(np.outer([4, 3, 2, 1, 0], [1, 0.5]))
