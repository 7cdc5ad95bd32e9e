"""Reading label files on a cluster (`labels`).

Dask workers profile the pieces of the files (`profiles`). From that the caller decides what one machine would decide
from the whole (`plans`). Dask workers then read each piece again, and partition its rows by task (`shuffle`).
"""
