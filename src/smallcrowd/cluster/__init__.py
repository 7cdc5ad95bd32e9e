"""All that knows of Dask. `fitting` runs a fit: a `connection`, `reading` the labels, and passes over `partitions`."""

from smallcrowd.data import InputError

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise InputError(
        f"--scheduler needs Dask ({error}). In the project's folder, run: pip install '.[dask]'"
    ) from error
