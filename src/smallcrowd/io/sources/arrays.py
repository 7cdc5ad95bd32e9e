"""NumPy arrays as frames. An array has no ids, so its tasks, workers and classes are numbered from 0."""

from typing import Any

import numpy as np

from smallcrowd.data import Array, Bools, Ids, InputError, check_polars, count, some
from smallcrowd.data.frames import to_frame


def label_frame(array: Array, format: str | None) -> tuple[Any, bool]:
    """`task, worker, label`, and whether the array had a row for each task and a column for each worker."""
    check_polars()
    if array.dtype.names:
        return to_frame({name: array[name] for name in array.dtype.names}), False
    if array.ndim == 1 and format != "long":  # One worker's, as cleanlab takes them.
        array = array[:, None]
    if array.ndim != 2 or format not in (None, "wide", "long") or (format == "long" and array.shape[1] != 3):
        raise InputError(
            "An array of labels needs a row for each task and a column for each worker or, with format='long', the "
            f"three columns task, worker and label. This one has the shape {array.shape}."
        )
    values, given = _values(array)
    if format == "long":
        columns = (values if given.all() else np.where(given, values, np.array(None))).T
        return to_frame(dict(zip(("task", "worker", "label"), columns, strict=True))), False
    if format is None and array.shape[1] == 3 and len(set(map(tuple, values[:, :2].tolist()))) > len(array) / 2:
        raise InputError(
            "This array could hold three workers' labels, or the columns task, worker and label. Say which, with "
            "read_labels(array, format='wide') or read_labels(array, format='long')."
        )
    task, worker = np.nonzero(given)
    return to_frame({"task": task, "worker": worker, "label": values[given]}), True


def side_frame(source: Any, what: str, owners: Ids | None, classes: Ids | None = None, whose: str = "task") -> Any:
    """For an array with a row for each of `owners`: a value each, or numbers. Any other source is left as it is.

    With `classes`, the numbers are their probabilities.
    """
    if not isinstance(source, np.ndarray):
        return source
    check_polars()
    if source.dtype.names:
        return to_frame({name: source[name] for name in source.dtype.names})
    if source.ndim not in (1, 2) or (source.ndim == 2 and source.dtype.kind not in "biuf"):
        raise InputError(f"As an array, the {what} must have a value, or a row of numbers, for each {whose}.")
    if owners is not None:
        _check_numbered(owners, len(source), what, "row", whose)
    if source.ndim == 1:
        values, given = _values(source)
        return to_frame({whose: np.flatnonzero(given), "group" if "groups" in what else "label": values[given]})
    numbers = np.ma.filled(source.astype(float), np.nan)
    rows = np.flatnonzero(~np.isnan(numbers).all(axis=1))
    if classes is not None:
        _check_numbered(classes, source.shape[1], what, "column", "class")
        if not np.allclose(numbers[rows].sum(axis=1), 1, atol=0.02):
            raise InputError(f"As an array with columns, the {what} must have probabilities that sum to 1 in each row.")
    prefix = "" if classes is None else "p_"
    return to_frame({whose: rows} | {f"{prefix}{place}": column for place, column in enumerate(numbers[rows].T)})


def _check_numbered(ids: Ids, size: int, what: str, axis: str, noun: str) -> None:
    """Ids that count from 1 would each get their neighbour's values."""
    if len(stray := np.flatnonzero(Ids(np.arange(size)).find(ids) < 0)):
        raise InputError(
            f"The {what} array has {count(size, axis)}, numbered from 0, so there is none for the {noun} "
            f"{some(ids.take(stray[:1]).text)}. Give a data frame, which can name each {noun}."
        )


def _values(array: Array) -> tuple[Array, Bools]:
    """The values, and where there is one. Whole numbers that were floats only to allow for NaN become integers."""
    values = np.asarray(array)
    given = ~np.ma.getmaskarray(array)
    if values.dtype == object:
        given &= ~np.vectorize(_is_missing, otypes=[bool])(values)
    elif values.dtype.kind == "f":
        given &= ~np.isnan(values)
        if ((values[given] == np.rint(values[given])) & (abs(values[given]) < 2**53)).all():
            values = np.where(given, values, 0).astype(np.int64)
    return values, given


def _is_missing(value: Any) -> bool:
    """None, NaN, or the NA of pandas, which is neither equal nor unequal to itself."""
    same = value == value
    return value is None or not isinstance(same, bool | np.bool_) or not same
