"""Fits on Dask. `link`, `held`, `journal` and `keeper` know nothing of labels, and `job` nothing of models."""
