"""The prior of new tasks, as stated or from machines. It must be of the kind that the rule was fitted with."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from smallcrowd.data import SEVERAL, Classes, Feature, Floats, Ids, InputError, Labels, as_text, checks, count, fold
from smallcrowd.data.sets import BLANKS, members_of_set, set_name
from smallcrowd.data.side import OTHER, ROUNDED_ONE, Groups
from smallcrowd.io.side.detectors import together
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.models import Known, Problem, check_known
from smallcrowd.models.evidence.priors import with_given
from smallcrowd.models.machines.opinions import add_rest, meant_by
from smallcrowd.models.machines.regression import Classifier
from smallcrowd.stopping.parts import RuleParts, no_class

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
    problem = Problem.plain(replace(no_labels(), tasks=Ids(first), classes=rule.tree.single))
    if prior.features:
        _check_features(rule, [*given])
        values = {name: Ids([value]) for name, value in given.items() if value is not None}
        problem = replace(problem, features=tuple(Feature(name, Ids(first), first, values[name]) for name in values))
    else:
        problem = replace(problem, priors=Known(first, _stated_shares(given, rule.tree.single)[None]))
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


def predicted_prior(rule: RuleParts, prediction: Any, embedding: Any) -> Floats | None:
    """(class,) None where no machine with any weight has seen the task. `Rule.start` explains the arguments."""
    if prediction is None and embedding is None:
        return None
    panel, classes = rule.scorer.panel, rule.scorer.evidence.classes
    if panel is None or (prediction is not None and not panel.n_predicting):
        raise InputError("This rule was fitted without predictions, so it cannot weigh one. Fit it again with them.")
    given = [None] * panel.n_predicting if prediction is None else prediction
    given = given if isinstance(given, list | tuple) else [given]
    if len(given) != panel.n_predicting:
        raise InputError(
            f"Give a list of {count(panel.n_predicting, 'prediction')}, with None for any that is missing."
        )
    shares = np.zeros((len(panel.machines), 1, len(classes)))
    present, heeded = np.zeros(shares.shape[:2], dtype=bool), panel.trust.heeded
    for place, own in enumerate(given):
        if own is not None:
            named = own if isinstance(own, (dict, Mapping)) else {own: 1.0}
            named = by_set(named) if rule.tree.multiple else named
            present[place, 0] = _fill(shares[place, 0], named, classes, panel.machines[place].groups) and heeded[place]
    if embedding is not None:
        shares[-1], present[-1] = _classified(embedding, panel.classifier), heeded[-1]
    return panel.trust.prior(shares, present)[0] if np.count_nonzero(present) else None


def _stated_shares(given: Mapping[Any, Any], classes: Ids) -> Floats:
    """(class,) One task's stated prior, which may sum to less than 1."""
    shares = np.zeros(len(classes))
    for name, share in given.items():
        if (code := classes.code_of(name, loosely=True)) < 0:
            raise no_class(name, classes)
        shares[code] += checks.share(f"The prior of {name!r}", share, ends=True)
    return np.asarray(shares / max(shares.sum(), 1))


def by_set(prediction: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Scores that sum to more than 1 are each the chance that a class is there, whatever else is."""
    scores = prediction.values()
    if not all(isinstance(each, Real) and 0 <= float(each) <= 1 for each in scores) or sum(scores) <= ROUNDED_ONE:
        return prediction
    found = together({as_text(name): share} for name, share in prediction.items() if fold(as_text(name)) not in BLANKS)
    return {set_name(held): share for held, share in found.items() if held and share}


def _fill(shares: Floats, prediction: Mapping[Any, Any], classes: Classes, groups: Groups) -> bool:
    """Whether the prediction says anything."""
    codes = {} if classes.parents else classes.codes  # A class may be a group.
    found, total = [0.0] * len(shares), 0.0
    for name, given in prediction.items():
        if not (type(given) is float or isinstance(given, Real)) or not 0 <= (share := float(given)) <= 1.01:
            raise InputError(f"{given!r} for {name!r} is not a probability. Give numbers from 0 to 1.")
        total += share
        if (code := codes.get(str(name))) is not None:
            found[code] += share
            continue
        text = as_text(name)
        for each in members_of_set(text) if SEVERAL in classes.codes else [text]:
            known = classes.code_of(each, loosely=True) >= 0 or fold(each) in groups
            if not known and len(groups[OTHER]) == len(classes):
                raise no_class(each, classes)
        for code, weight in meant_by(text, classes, groups).items():
            found[code] += share * weight
    shares[:] = found
    add_rest(shares, total)
    if total > 1:
        shares /= total
    return total > 0


def _classified(embedding: Any, classifier: Classifier | None) -> Floats:
    if classifier is None:
        raise InputError("This rule was fitted without embeddings, so it cannot use one. Fit it again with them.")
    values = np.asarray(embedding)
    if values.shape != (len(classifier.columns),) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"An embedding is {count(len(classifier.columns), 'number')}, in the fitted columns' order.")
    return classifier.shares(values.astype(np.float32))
