"""From what machines say of one live task to its prior."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import InputError, count, some, suggest
from smallcrowd.data.ids import Ids, as_text, fold
from smallcrowd.data.predictions import OTHER, Groups, members_of
from smallcrowd.models.machines.opinions import with_rest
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
    for place, own in enumerate(given):
        if own is not None:
            shares[place] = _shares(
                own if isinstance(own, Mapping) else {own: 1.0}, classes, panel.machines[place].groups
            )
    if embedding is not None:
        shares[-1] = _classified(embedding, panel.classifier)
    present = shares.any(axis=2) & panel.trust.heeded[:, None]
    return panel.trust.prior(shares, present)[0] if present.any() else None


def _shares(prediction: Mapping[Any, Any], classes: Ids, groups: Groups) -> Floats:
    shares, total = np.zeros(len(classes)), 0.0
    for name, share in prediction.items():
        if not (type(share) is float or isinstance(share, Real)) or not 0 <= float(share) <= 1.01:
            raise InputError(f"{share!r} for {name!r} is not a probability. Give numbers from 0 to 1.")
        total += float(share)
        code = classes.code_of(name, loosely=True)
        if code >= 0 and not (isinstance(classes, Classes) and classes.is_group[code]):
            shares[code] += float(share)
        elif code >= 0 or fold(as_text(name)) in groups or len(groups[OTHER]) < len(classes):
            shares[members_of(as_text(name), classes, groups)] += float(share)
        else:
            raise InputError(
                f"{name!r} is not a class of this rule.{suggest(str(name), classes.text)} "
                f"It has {some(classes.text, 30)}."
            )
    return with_rest(shares, total) / max(total, 1) if total else shares


def _classified(embedding: Any, classifier: Classifier | None) -> Floats:
    if classifier is None:
        raise InputError("This rule was fitted without embeddings, so it cannot use one. Fit it again with them.")
    values = np.asarray(embedding)
    if values.shape != (len(classifier.columns),) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"An embedding is {count(len(classifier.columns), 'number')}, in the fitted columns' order.")
    return classifier.shares(values.astype(np.float32))
