"""The task prior of new tasks, which must be of the kind that the rule was fitted with."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.data.side import Feature
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.models.engine.groups import check_known
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.evidence.priors import with_given
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.predicted import stated_shares

_MOST_LACKING = 0.1
"""The share of tasks that may lack a prior, beyond the share that lacked one in the fit."""


def with_task_prior(rule: RuleParts, table: Labels, source: Any) -> Problem:
    """For a table that is coded by the rule's classes."""
    if not _is_needed(rule, source):
        return Problem.plain(table)
    problem = Problem.of(replace(table, gold=None, declared=True), None, source)
    check_known(problem)
    _check_features(rule, [each.name for each in problem.features])
    if (share := problem.with_prior.mean()) < rule.stated - _MOST_LACKING:
        raise InputError(
            f"Only {share:.0%} of the tasks have a task prior, against {rule.stated:.0%} when the rule was "
            "fitted, so its figures would not hold. Give the prior of the others, or decide them by a rule without one."
        )
    return replace(problem, labels=table)


def live_prior(rule: RuleParts, predicted: Floats | None, given: Any) -> Floats | None:
    """(class,) The machines' prior of one task, joined with what `Rule.start` was given. None if there is neither."""
    if not _is_needed(rule, given):
        return predicted
    if not isinstance(given, Mapping):
        raise InputError(f"The task prior must be a dict with {rule.prior_needed}, or an empty one if none is known.")
    if not given:
        return predicted
    prior, first = rule.scorer.evidence.prior, np.zeros(1, dtype=np.int32)
    problem = Problem.plain(replace(no_labels(), tasks=Ids(first), classes=rule.tree))
    if prior.features:
        _check_features(rule, [*given])
        values = {name: Ids([value]) for name, value in given.items() if value is not None}
        problem = replace(problem, features=tuple(Feature(name, Ids(first), first, values[name]) for name in values))
    else:
        problem = replace(problem, priors=Known(first, stated_shares(given, rule.tree)[None]))
        check_known(problem)
    shares = prior.by_slot[0, :-1] if predicted is None else predicted
    return np.asarray(with_given(shares[None], prior, problem, first)[0])


def _is_needed(rule: RuleParts, given: Any) -> bool:
    if given is None and rule.prior_needed:
        raise InputError(
            f"The rule was fitted with a task prior, and its figures hold only with one. Give {rule.prior_needed} "
            "with --task-prior, or in Python with task_prior=."
        )
    if given is not None and not rule.prior_needed:
        raise InputError("This rule was fitted without a task prior, so it cannot weigh one. Fit it again with it.")
    return given is not None


def _check_features(rule: RuleParts, names: list[str]) -> None:
    if set(names) != set(rule.scorer.evidence.prior.features):
        raise InputError(f"The rule was fitted with {rule.prior_needed} as its task prior. Give just those.")
