"""Threads that run jobs for as long as the process lives."""

import threading
from collections.abc import Callable

from django.db import Error, close_old_connections, connection

from smallcrowd.web.jobs import queue


def start_workers(stop: threading.Event, how_many: int = 3) -> list[threading.Thread]:
    """Refits and embeddings each take one at most, so with three no other job waits behind them."""
    queue.schedule_periodic()
    threads = [threading.Thread(target=_work, args=(stop,), name="jobs", daemon=True) for _ in range(how_many)]
    for thread in threads:
        thread.start()
    return threads


def end_workers(threads: list[threading.Thread], may_wait: Callable[[], bool]) -> None:
    """Once `stop` is set. A job that does not finish in time is handed back, and the process must then end."""
    for thread in threads:
        while thread.is_alive() and may_wait():
            queue.added.set()
            thread.join(0.1)
    try:
        queue.hand_back()
    except Error as error:
        queue.log.warning("An unfinished job will be taken up when its lease ends: %s", error)


def _work(stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            close_old_connections()
            queue.added.clear()
            if not queue.run_one():
                queue.added.wait(2)
        except Exception as error:
            queue.log.error("The job worker will try again: %s", error, exc_info=not isinstance(error, Error))
            connection.close()
            stop.wait(5)
    connection.close()
