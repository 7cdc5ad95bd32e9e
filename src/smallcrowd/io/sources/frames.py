"""Tables over pandas, polars and Arrow frames. Nothing here touches polars on behalf of a pandas frame."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from smallcrowd.data import InputError, as_text, check_polars
from smallcrowd.data.frames import encode_pandas, encode_polars
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.sources.records import as_cell
from smallcrowd.io.table import Table


def frame_table(source: Any, name: str) -> Table | None:
    """A table over a frame, or over a pandas Series and its index; `None` for anything else."""
    import narwhals as nw

    if nw.dependencies.is_pandas_series(source):
        levels = ["id"] if source.index.nlevels == 1 else list(source.index.names)
        return PandasTable(name, source.rename("value").rename_axis(levels).to_frame())
    if nw.dependencies.is_pandas_dataframe(source):
        return PandasTable(name, source)
    if nw.dependencies.is_polars_dataframe(source) or nw.dependencies.is_polars_lazyframe(source):
        return PolarsTable(name, source)
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype"):
        check_polars()
        table = PolarsTable(name, pl.DataFrame(source))
        table.backend = "pyarrow" if type(source).__module__.startswith("pyarrow") else "polars"
        return table
    return None


class PandasTable(Table):
    typed = True
    in_memory = True
    backend = "pandas"

    def __init__(self, name: str, frame: Any) -> None:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame
        super().__init__(name, [as_text(column) for column in self._frame.columns], first_row=0)
        self.zoned = [place for place, kind in enumerate(self._frame.dtypes) if getattr(kind, "tz", None)]

    def _load(self, places: Sequence[int]) -> list[Column]:
        series = [self._frame.iloc[:, place] for place in places]
        if len(self._frame) < 100_000:
            return list(map(_encode_pandas, series))
        with ThreadPoolExecutor(3) as pool:  # Hashing a column releases the interpreter's lock.
            return list(pool.map(_encode_pandas, series))

    def row_ids(self, length: int) -> Column:
        return _encode_pandas(self._frame.index.to_series())


def _encode_pandas(series: Any) -> Column:
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    try:
        return Column(*encode_pandas(series))
    except (TypeError, NotImplementedError):  # Lists cannot be hashed.
        return Column.of(as_cell(value) for value in series.astype(object).where(series.notna(), None))


class PolarsTable(Table):
    typed = True
    in_memory = True

    def __init__(self, name: str, frame: "pl.DataFrame | pl.LazyFrame") -> None:
        check_polars()
        super().__init__(name, frame.collect_schema().names(), first_row=0)
        self._frame = frame
        self.zoned = [at for at, kind in enumerate(frame.collect_schema().dtypes()) if getattr(kind, "time_zone", None)]

    def _load(self, places: Sequence[int]) -> list[Column]:
        frame = self._frame.select(pl.nth(places))
        with naming_faults(self.name, "it cannot be read"):
            if isinstance(frame, pl.LazyFrame):  # Its text is coded as it streams past, and never held whole.
                coded = pl.col(pl.String).cast(pl.Categorical(pl.Categories.random()))
                frame = frame.with_columns(coded).collect(engine="streaming")
            return list(map(column_of, frame))


@contextmanager
def naming_faults(name: str, cause: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name}: {cause} ({str(error).splitlines()[0]}).") from error


def column_of(series: "pl.Series") -> Column:
    if len(series) < 2000 and series.dtype.to_python() is str:  # A query would cost more, in each of many columns.
        return Column.of(series.to_list())
    return Column(*encode_polars(nested_as_text(series).rechunk()))


def nested_as_text(series: "pl.Series") -> "pl.Series":
    return pl.Series(series.name, map(as_cell, series.to_list()), pl.String) if series.dtype.is_nested() else series
