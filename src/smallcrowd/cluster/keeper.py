"""The workers' side of `Held`. Calls arrive pickled, so that the scheduler neither opens them nor imports their code.

A state is kept here rather than as the result of a task, which Dask would feel free to copy or spill while it changes.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Kept:
    state: Any
    change: int | None = 0
    """The number of the last change made, or None while one is under way or has failed."""
    reply: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Missing:
    """The reply of a worker that does not have the state asked for, as after a restart at the same address."""


_kept: dict[bytes, _Kept] = {}


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    return pickle.dumps((function, arguments), protocol=5)


def keep(key: bytes, source: Any, call: bytes) -> None:
    """Runs as the task `key`, and keeps what the call makes of `source` for as long as Dask keeps that task."""
    from distributed import get_worker

    worker = get_worker()
    _kept[key] = _Kept(_apply(call, source))
    worker.loop.add_callback(_drop_when_released, worker, key)


def ask(key: bytes, after: int, call: bytes) -> Any:
    kept = _kept.get(key) or _Kept(None, None)
    with kept.lock:
        return _apply(call, kept.state) if kept.change == after else Missing()


def change(key: bytes, after: int, number: int, replying: bool, call: bytes) -> Any:
    """A change that is sent again, because another worker was lost, is made only once."""
    kept = _kept.get(key) or _Kept(None, None)
    with kept.lock:
        if kept.change == after:
            kept.change = None
            kept.reply = _apply(call, kept.state)
            kept.change = number
        if kept.change != number:
            return Missing()
        return kept.reply if replying else None


def n_kept() -> int:
    """The number of states in this process."""
    return len(_kept)


def _apply(call: bytes, first: Any) -> Any:
    function, arguments = pickle.loads(call)
    return function(first, *arguments)


async def _drop_when_released(worker: Any, key: bytes) -> None:
    """Dask releases the task also when the client dies."""
    while key.decode() in worker.state.tasks:
        await asyncio.sleep(0.5)
    _kept.pop(key, None)
