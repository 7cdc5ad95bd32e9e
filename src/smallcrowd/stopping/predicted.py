"""From what machines say of one live task to its prior."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Floats
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError, count, some, suggest
from smallcrowd.data.ids import Ids, as_text, fold
from smallcrowd.data.predictions import OTHER, Groups, members_of
from smallcrowd.models.machines.opinions import add_rest
from smallcrowd.models.machines.panel import Panel
from smallcrowd.models.machines.regression import Classifier


def prior_of(panel: Panel | None, classes: Ids, prediction: Any, embedding: Any) -> Floats | None:
    """(class,) None where no machine with any weight has seen the task. `Rule.start` explains the arguments."""
    if prediction is None and embedding is None:
        return None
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
            present[place, 0] = _fill(shares[place, 0], named, classes, panel.machines[place].groups) and heeded[place]
    if embedding is not None:
        shares[-1], present[-1] = _classified(embedding, panel.classifier), heeded[-1]
    return panel.trust.prior(shares, present)[0] if np.count_nonzero(present) else None


def stated_shares(given: Mapping[Any, Any], classes: Ids) -> Floats:
    """(class,) One task's stated prior, which may sum to less than 1."""
    shares = np.zeros(len(classes))
    for name, share in given.items():
        if (code := classes.code_of(name, loosely=True)) < 0:
            raise no_class(name, classes)
        shares[code] += checks.share(f"The prior of {name!r}", share, ends=True)
    return np.asarray(shares / max(shares.sum(), 1))


def no_class(name: Any, classes: Ids) -> InputError:
    close = suggest(as_text(name), classes.text)
    return InputError(f"{name!r} is not a class of this rule.{close} It has {some(classes.text, 30)}.")


def _fill(shares: Floats, prediction: Mapping[Any, Any], classes: Ids, groups: Groups) -> bool:
    """Whether the prediction says anything."""
    codes = {} if isinstance(classes, Classes) and classes.parents else classes.codes  # A class may be a group.
    found, total = [0.0] * len(shares), 0.0
    for name, given in prediction.items():
        if not (type(given) is float or isinstance(given, Real)) or not 0 <= (share := float(given)) <= 1.01:
            raise InputError(f"{given!r} for {name!r} is not a probability. Give numbers from 0 to 1.")
        total += share
        if (code := codes.get(str(name))) is not None:
            found[code] += share
            continue
        text = as_text(name)
        if classes.code_of(text, loosely=True) < 0 and fold(text) not in groups and len(groups[OTHER]) == len(classes):
            raise no_class(name, classes)
        for code in members_of(text, classes, groups):
            found[code] += share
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
