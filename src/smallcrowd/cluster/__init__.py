"""All that knows of Dask. `fitting` runs a fit: a `connection`, `reading` the labels, and passes over `partitions`."""
