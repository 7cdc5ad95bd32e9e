"""Refusing work that cannot be held in memory, and handing freed memory back to the system."""

import ctypes
import os
import sys
from pathlib import Path

from smallcrowd.data.errors import InputError


def available_memory() -> float:
    """Bytes of physical memory, or the container's limit where that is lower."""
    try:
        memory = float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    except (AttributeError, ValueError, OSError):
        return float("inf")
    try:
        return min(memory, float(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return memory


def require_bytes(needed: float, what: str, advice: str) -> None:
    if needed > available_memory():
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and this machine has "
            f"{available_memory() / 2**30:,.1f} GiB. {advice}"
        )


def release_freed_memory() -> None:
    """glibc keeps what the threads of a long read have freed, and the large arrays of a fit cannot reuse it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)) is not None:
        trim(0)
