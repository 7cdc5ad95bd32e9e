"""Columns of pandas, polars and Arrow frames to integer codes, and result columns back to frames.

A pandas frame never passes through polars, which cannot work in a forked child of a process that has used it.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from smallcrowd.data import ids
from smallcrowd.data.arrays import Array, Ints
from smallcrowd.data.ids import BATCH, PACKED, Ids, as_text, encode_values

Backend = Literal["pandas", "polars", "pyarrow", "numpy"]
"""With `numpy`, a model gives arrays, and tables are polars frames."""


class Coded(NamedTuple):
    """The column `ids.values[codes]`. In a polars frame, its rows share the text of their ids."""

    codes: Ints
    ids: Ids


Columns = Mapping[str, Array | Coded]


def encode_pandas(series: Any) -> tuple[Ints, Ids]:
    """Codes in order of first appearance, and the distinct values. Missing values get -1."""
    codes, distinct = series.factorize()
    values = np.asarray(distinct)
    if values.dtype != object or distinct.inferred_type == "string":
        return codes.astype(np.int32), Ids(values)
    merged, merged_ids = encode_values(values)  # An object column may hold both 7 and "7".
    return np.append(merged, np.int32(-1))[codes], merged_ids


def encode_polars(series: Any) -> tuple[Ints, Ids]:
    """As `encode_pandas`."""
    import polars as pl

    if series.dtype == pl.Object:
        return encode_values(series.to_list())
    series = plain_series(series)
    for keys in (series.hash(), series):  # Grouping by hash takes half the time, and is right but for collisions.
        rows = pl.DataFrame({"key": keys}).with_row_index()
        first = rows.select(pl.col("index").first().over("key")).to_series().to_numpy()
        if series.gather(first).equals(series):
            break
    known = series.is_not_null().to_numpy()
    new = known & (first == np.arange(len(first), dtype=first.dtype))
    return np.cumsum(new, dtype=np.int32).take(first) * known - np.int32(1), Ids(to_array(series.filter(new)))


def plain_series(series: Any) -> Any:
    """With text as strings, and null for NaN."""
    import polars as pl

    if series.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return series.cast(pl.String)
    return series.fill_nan(None) if series.dtype.is_float() else series


def to_array(series: Any, *, pack: bool = False) -> Array:
    """Of a polars Series without nulls. Many texts come back packed, having passed through Python in batches."""
    import polars as pl

    if series.dtype != pl.String or (len(series) < ids.MANY and not pack):
        return np.asarray(series.to_numpy())
    values = np.empty(len(series), PACKED)
    for start in range(0, len(series), BATCH):
        values[start : start + BATCH] = series.slice(start, BATCH).to_list()
    return values


def to_frame(columns: Columns, backend: Backend = "polars") -> Any:
    """A native frame of the kind that the user gave. `None` in an object column is a missing value."""
    if backend in ("polars", "numpy"):
        import polars as pl

        return pl.DataFrame({name: to_series(values) for name, values in columns.items()})
    import narwhals as nw

    arrays = {name: _plain(values) for name, values in columns.items()}
    if backend != "pandas":
        arrays = {name: _uniform(values) for name, values in arrays.items()}
    return nw.from_dict(arrays, backend=backend).to_native()


def to_series(values: Array | Coded) -> Any:
    """A polars Series. Packed text passes through Python a batch at a time."""
    import polars as pl

    if isinstance(values, Coded):
        return to_series(values.ids.values).gather(values.codes)
    if values.dtype.kind != "T":
        return pl.Series(_uniform(values))
    starts = range(0, max(len(values), 1), BATCH)
    return pl.concat([pl.Series(values[start : start + BATCH].tolist(), dtype=pl.String) for start in starts])


def _plain(values: Array | Coded) -> Array:
    if isinstance(values, Coded):
        return _plain(values.ids.values)[values.codes]
    return values.astype(object) if values.dtype.kind == "T" else values


def _uniform(values: Array) -> Any:
    """Arrow columns hold one type, so a mixture becomes text."""
    if values.dtype != object:
        return values
    plain = values.tolist()
    if len(set(map(type, plain)) - {type(None)}) > 1:
        return [None if value is None else as_text(value) for value in plain]
    return plain
