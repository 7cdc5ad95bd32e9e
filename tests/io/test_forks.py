"""polars would hang in a forked child of a process that has used it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, sys
import polars, smallcrowd

def child(path):
    try:
        return len(smallcrowd.read_labels(path).to_frame())
    except smallcrowd.InputError as error:
        return "spawn" in str(error)

def in_children():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(child, ["a.csv", "a.parquet"]).get(60))

in_children()
polars.scan_csv("a.csv").sort("label").collect(engine="streaming")
in_children()
"""


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs fork and named threads")  # noqa: PTH112
def test_a_forked_child_reads_or_says_why_not(tmp_path):
    import polars as pl

    frame = pl.DataFrame({"task": [f"task {n // 2}" for n in range(40_000)], "worker": ["a", "b"] * 20_000, "label": 1})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout == "40000 40000\n40000 True\n", done.stderr
