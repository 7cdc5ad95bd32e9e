import math
from itertools import product

import numpy as np
import pytest

from smallcrowd.stopping.drift import THRESHOLD, WORSE, Alarm, Check, Promise

RIGHT, WRONG, LEFT = Check("cat", "cat"), Check("cat", "fox"), Check(None, "fox")


def by_definition(right, target):
    """The first end for which some start gives a likelihood ratio over the threshold, and the best such start."""
    fallen = [1 / (1 + factor * (1 - target) / target) for factor in WORSE]
    ratios = [[math.log(low / target if each else (1 - low) / (1 - target)) for each in right] for low in fallen]
    for end, steps in product(range(1, len(right) + 1), ratios):
        best, start = max((sum(steps[start:end]), start) for start in range(end))
        if best >= math.log(THRESHOLD):
            return Alarm(start, sum(right[start:end]), end - start, target, None)
    return None


@pytest.mark.parametrize("target", [0.7, 0.9, 0.98])
def test_the_alarm_is_the_likelihood_ratio_test_at_every_start(target):
    rng, alarms = np.random.default_rng(0), []
    for after in np.linspace(target - 0.4, target, 12):
        right = (rng.random(120) < np.repeat([target, after], 60)).tolist()
        alarms.append(Promise(target).first_alarm([RIGHT if each else WRONG for each in right]))
        assert alarms[-1] == by_definition(right, target)
    assert None in alarms
    assert any(alarms)


def test_a_long_good_history_buys_no_credit():
    assert Promise(0.9).first_alarm([RIGHT] * 5000 + [WRONG] * 7) == Alarm(5000, 0, 7, 0.9, None)
    assert Promise(0.9).first_alarm([WRONG] * 6) is None


def test_a_small_fall_is_noticed_too():
    assert Promise(0.9).first_alarm([WRONG, *[RIGHT] * 5] * 100).checked < 400
    assert Promise(0.9).first_alarm([WRONG, *[RIGHT] * 9] * 500) is None


def test_tasks_left_to_experts_count_only_under_an_overall_promise():
    checks = [WRONG, *[LEFT] * 9] * 50
    assert Promise(0.9).first_alarm(checks).checked == 7
    assert Promise(0.9, overall=True).first_alarm(checks) is None


@pytest.mark.parametrize(("overall", "label"), [(True, "fox"), (False, "cat")])
def test_one_class_can_break_its_promise_while_the_whole_holds(overall, label):
    checks, classes = [WRONG, *[Check("dog", "dog")] * 19] * 10, dict.fromkeys(["cat", "dog", "fox"], 0.9)
    assert Promise(0.9, overall).first_alarm(checks) is None
    assert Promise(0.9, overall, classes).first_alarm(checks).label == label


def test_a_class_with_a_lower_target_is_held_to_that_alone():
    assert Promise(0.95, by_class={"cat": 0.7}).first_alarm([WRONG, RIGHT, RIGHT, RIGHT] * 100) is None
