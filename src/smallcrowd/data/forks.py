"""A forked child inherits the thread pools of polars without their threads, and would wait for them for ever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from smallcrowd.data.errors import InputError

_state = {"started": False, "stranded": False}


def _before_fork() -> None:
    _state["started"] = "polars" in sys.modules
    with suppress(OSError):  # Where threads have names, they show whether polars was used or only imported.
        names = [(thread / "comm").read_text() for thread in Path("/proc/self/task").iterdir()]
        _state["started"] &= any(name.startswith(("polars-0", "async-exec", "tokio")) for name in names)


def _in_child() -> None:
    _state["stranded"] |= _state["started"]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def polars_works() -> bool:
    return not _state["stranded"]


def check_polars() -> None:
    if not polars_works():
        raise InputError(
            "This needs polars, which cannot work in a process that was forked after using it. Start the processes "
            'with multiprocessing.get_context("spawn"), or give a pandas frame.'
        )
