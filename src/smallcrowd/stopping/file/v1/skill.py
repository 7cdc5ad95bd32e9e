"""The one thing that version 1 still learns when a rule is updated: the skill of the workers who gave the labels."""

from collections.abc import Callable

import numpy as np

from smallcrowd.data.arrays import Array, Floats

_STEPS = 8


def refit_skill(
    skill: Floats, level: Floats, right: Array, expected: Callable[[Floats], tuple[Floats, Floats]]
) -> Floats:
    """(worker,) Newton steps on the log odds of a right label, under a standard normal prior around `level`.

    `right` counts each worker's right labels. `expected` gives their mean and variance at a given skill.
    """
    for _ in range(_STEPS):
        mean, variance = expected(skill)
        skill = skill + np.clip((right - mean - (skill - level)) / (variance + 1), -1, 1)
    return skill
