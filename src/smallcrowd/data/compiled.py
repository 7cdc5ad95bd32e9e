"""Compiling kernels and spreading them over the cores.

Kernels are serial and release the interpreter lock. They run over chunks that depend on the data alone, and partial
sums are added in chunk order, so results do not depend on the thread count. numba's own `parallel=True` gives neither
that nor safety under threads and forks.
"""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from smallcrowd.data.arrays import Ints
from smallcrowd.data.errors import InputError
from smallcrowd.data.progress import remark

CHUNK = 1 << 15
"""Labels per chunk: enough to hide the cost of a call, few enough to keep many cores busy."""

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

int64: Callable[[Any], int] = cast(Any, np.int64)
"""A callee is compiled once for each type of integer that it is given, constants included. This makes them one type."""

_RELEASE = "_" + re.sub(r"\W", "_", version("smallcrowd"))
"""Ends each kernel's name, and so those of its cache files. They outlast an upgrade, and must not serve new code."""
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


class _FirstRun(event.Listener):  # type: ignore[misc]
    """Explains the wait while kernels are compiled, once."""

    said = False
    afterwards = "Each kind of work needs this once."

    def on_start(self, _event: object) -> None:
        self.said = self.said or remark(f"Compiling for this machine, which can take up to a minute. {self.afterwards}")

    def on_end(self, _event: object) -> None:
        pass


event.register("numba:run_pass", _FirstRun())


def kernel(function: Function, **options: Any) -> Function:
    function.__qualname__ += _RELEASE
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:
        _FirstRun.afterwards = "Set NUMBA_CACHE_DIR to a folder that can be written, or every run will need this."
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def step(function: Function) -> Function:
    """A kernel that becomes part of each kernel that calls it, which then counts fewer references to its arrays."""
    return kernel(function, inline="always")


def thread_count() -> int:
    setting = os.environ.get("SMALLCROWD_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"SMALLCROWD_THREADS must be a whole number of 1 or more, not {setting!r}.")
    return int(setting)


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="smallcrowd")


def chunks(start: Ints, size: int = CHUNK) -> list[tuple[int, int]]:
    """Ranges of the groups that begin at `start`, each holding about `size` members."""
    cuts = np.searchsorted(start, np.arange(size, start[-1], size))
    return list(pairwise(sorted({0, *cuts.tolist(), len(start) - 1}))) or [(0, 0)]


def even_chunks(length: int, size: int = CHUNK // 2) -> list[tuple[int, int]]:
    return [(first, min(first + size, length)) for first in range(0, length, size)] or [(0, 0)]


def spread(function: Callable[..., Result], ranges: list[tuple[int, int]], *arguments: Any) -> list[Result]:
    """Calls `function(first, last, *arguments)` for each range, on all cores. Results keep the ranges' order."""
    threads = thread_count()
    if threads == 1 or len(ranges) == 1:
        return [function(*span, *arguments) for span in ranges]
    return list(_pool(threads, os.getpid()).map(lambda span: function(*span, *arguments), ranges))
