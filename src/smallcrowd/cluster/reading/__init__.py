"""Reading label files on a cluster (`labels`).

Dask workers survey the pieces of the files (`surveys`). From that the caller decides what one machine would decide from
the whole (`plans`). Dask workers then read each piece again, and sort its rows into partitions by task (`shuffle`).
"""
