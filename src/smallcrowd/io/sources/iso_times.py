"""Times in ISO 8601, which polars reads as a file streams past."""

import numpy as np

from smallcrowd.data import Array
from smallcrowd.io.deferred import pl

TIME = "datetime64[us]"
NO_TIME = np.datetime64("NaT", "us")
_ISO = ("%FT%T%.fZ", "%F %T%.f", "%FT%T%.f", "%F %T%.f UTC", "%FT%T%.f%#z", "%F %T%.f%#z", "%F", "%F %R", "%FT%R")
TAKEN = "1970-01-01"
"""Stands for a time that `split_off_times` took."""


def split_off_times(cells: "pl.Series") -> tuple["pl.Series", Array]:
    """The cells with one text in place of all that polars can read as times, and those times.

    Nearly every row has a time of its own, so their text would cost more memory than the labels do.
    """
    times = np.full(len(cells), NO_TIME)
    if cells.dtype in (pl.Datetime, pl.Date):
        times, cells = cells.to_numpy().astype(TIME), pl.Series(dtype=pl.String).extend_constant(None, len(cells))
    elif cells.dtype == pl.String:
        left = cells.str.contains(r"^\d{4}-").arg_true().to_numpy()
        for layout in _ISO:
            if len(left):
                found = cells.gather(left).str.to_datetime(layout, time_unit="us", strict=False, cache=False)
                times[left] = found.to_numpy()
                left = left[np.isnat(times[left])]
    else:
        return cells, times
    return pl.select(pl.when(pl.Series(np.isnat(times))).then(cells).otherwise(pl.lit(TAKEN))).to_series(), times
