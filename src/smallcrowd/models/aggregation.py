"""The library's form of `smallcrowd aggregate`."""

import inspect
from collections.abc import Mapping
from typing import Any

from smallcrowd.data.errors import InputError, suggest
from smallcrowd.data.labels import Labels
from smallcrowd.io.read import read_labels
from smallcrowd.models.estimator import Estimator, fit_of
from smallcrowd.models.registry import DEFAULT, make_model


def aggregate(
    labels: Any,
    gold: Any = None,
    *,
    model: str | Estimator = DEFAULT,
    task_prior: Any = None,
    worker_groups: Any = None,
    proba: bool = False,
    scheduler: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> Any:
    """Each task's most likely class: `task, label, probability, n_labels, tied`, and `p_<class>` with `proba`.

    The frame is of the kind given, and polars for files. A model given as an instance is fitted in place.

    With `scheduler`, the address of a Dask scheduler or a `distributed.Client`, the labels are read and held by its
    workers. `reading` takes the options of `read_labels`, for files that are too large to read here first.
    """
    fitted = make_model(model)
    if reading:
        _check_reading(reading, labels)
    if scheduler is None:
        table = read_labels(labels, **reading) if reading else labels
        fitted.fit(table, gold, task_prior=task_prior, worker_groups=worker_groups)
    else:
        from smallcrowd.cluster.fitting import fit_on_cluster

        told = (lambda _: None) if reading else None  # As read_labels, which does not warn of its summary.
        sides = gold, task_prior, worker_groups
        fit_on_cluster(fitted, scheduler, labels, *sides, shares=proba, reading=reading, on_read=told)
    return fit_of(fitted).consensus.table(proba)


def _check_reading(reading: Mapping[str, Any], labels: Any) -> None:
    if isinstance(labels, Labels):
        raise InputError("These labels have been read already. Give the options in `reading` to read_labels instead.")
    options = [
        name for name, each in inspect.signature(read_labels).parameters.items() if each.kind == each.KEYWORD_ONLY
    ]
    for name in reading:
        if name not in options:
            raise InputError(f"There is no reading option {name!r}.{suggest(name, options)} Use {', '.join(options)}.")
