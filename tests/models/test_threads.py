"""Compiled kernels under threads, forks and read-only installs."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from smallcrowd import DawidSkene, Hierarchical, InputError, simulate
from smallcrowd.data import compiled
from smallcrowd.models.estimator import fit_of

LABELS = simulate("custom", tasks=30_000, classes=5, workers=3000).coded


@pytest.mark.parametrize("model", [DawidSkene, Hierarchical])
def test_the_thread_count_changes_no_bit(model, monkeypatch):
    results = []
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("SMALLCROWD_THREADS", threads)
        results.append(fit_of(model(max_iter=5, tol=0).fit(LABELS)).consensus.shares.tobytes())
    assert len(set(results)) == 1


def test_fits_can_run_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(
            lambda _: fit_of(Hierarchical(max_iter=4, tol=0).fit(LABELS)).consensus.shares.tobytes(), range(4)
        )
    assert len(set(fits)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_can_fit(tmp_path):
    LABELS.to_frame().write_csv(tmp_path / "labels.csv")
    program = """
        import multiprocessing, pandas, smallcrowd
        labels = pandas.read_csv("labels.csv")
        def fit(_):
            return list(smallcrowd.DawidSkene(max_iter=3, tol=0).fit_predict(labels))
        first = fit(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(fit, range(2)) == [first, first]
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], cwd=tmp_path, timeout=120, check=False)
    assert done.returncode == 0


def test_a_kernel_without_a_cache_folder_still_compiles():
    names = {}
    exec("def double(x):\n    return 2 * x", names)  # numba has nowhere to cache a function without a file.
    assert compiled.kernel(names["double"])(4) == 8


def test_chunks_cover_every_group_once():
    assert compiled.chunks(np.array([0, 2, 2, 9, 10]), size=3) == [(0, 3), (3, 4)]


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("SMALLCROWD_THREADS", "many")
    with pytest.raises(InputError, match="SMALLCROWD_THREADS"):
        DawidSkene().fit(LABELS)
