"""Adding jobs, running one, and the threads that run them for as long as the process lives."""

import json
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any, TypeVar

from django.db import DatabaseError, Error, IntegrityError, close_old_connections, connection, transaction
from django.db.models import QuerySet

from smallcrowd.web.base.database import alone, insert, pieces, shared_now, stamp, writing
from smallcrowd.web.jobs.models import Job

F = TypeVar("F", bound=Callable[..., object])
MOST_ATTEMPTS = 16
"""With the waits below, a job is tried for about two days."""
LEASE = timedelta(seconds=30)
"""A running job whose process has not renewed this is free for another."""
added = threading.Event()
log = logging.getLogger(__name__)
_functions: dict[str, Callable[..., object]] = {}
_periods: dict[str, timedelta] = {}
_in_hand: list[Job] = []


def job(function: F) -> F:
    """Jobs are stored by the function's name, so a queued job outlives a move to another module but not a new name."""
    if _functions.setdefault(function.__name__, function) is not function:
        raise ValueError(f"There is already a job called {function.__name__}.")
    return function


def every(period: timedelta) -> Callable[[F], F]:
    def register(function: F) -> F:
        _periods[function.__name__] = period
        return job(function)

    return register


def enqueue(
    function: Callable[..., object] | str, *, key: str = "", delay: timedelta = timedelta(), **arguments: Any
) -> int:
    """Returns the job's id. Jobs with one `key` never run at the same time, and one waiting twin is enough.

    Code that the job itself is built on gives the function's name, since it cannot import the function.
    """
    name, due = function if isinstance(function, str) else function.__name__, shared_now() + delay
    with writing() if key else nullcontext():
        if key:
            twins = _waiting([key]).filter(name=name, arguments=arguments, due_at__lte=due)
            # The lock keeps the twin from starting before the caller's change is committed, and so from missing it.
            for twin in twins.select_for_update().order_by("pk")[:1]:
                return twin.pk
        new = Job.objects.create(name=name, arguments=arguments, key=key, due_at=due)
        if not delay:
            transaction.on_commit(added.set)
    return new.pk


def reschedule(function: Callable[..., object], arguments: Mapping[str, dict[str, Any]], delay: timedelta) -> None:
    """A job for each key of `arguments`, in place of any that wait with that key. A batch takes a few statements."""
    name, due = function.__name__, stamp(shared_now() + delay)
    with writing():
        for keys in pieces(list(arguments)):
            _waiting(keys).delete()
        rows = ((name, json.dumps(each), key, Job.State.WAITING.value, due, 0, "") for key, each in arguments.items())
        insert(Job, ("name", "arguments", "key", "state", "due_at", "attempts", "error"), rows)
        if not delay:
            transaction.on_commit(added.set)


def _waiting(keys: Sequence[str]) -> QuerySet[Job]:
    """Asked for the state that is wanted, SQLite goes by that and not by the key, and reads the whole backlog."""
    return Job.objects.filter(key__in=keys).exclude(state__in=[Job.State.RUNNING, Job.State.FAILED])


def cancel(number: int) -> None:
    Job.objects.filter(pk=number, state=Job.State.WAITING).delete()


def schedule_periodic() -> None:
    with alone("periodic"):
        for name in _periods:
            if not Job.objects.filter(name=name).exclude(state=Job.State.FAILED).exists():
                enqueue(name, key=name)


def retry_failed() -> int:
    with writing():
        failed = Job.objects.exclude(error="").exclude(state=Job.State.RUNNING)
        return failed.update(state=Job.State.WAITING, attempts=0, due_at=shared_now())


def run_due(only: Callable[..., object] | None = None) -> int:
    """Runs jobs in this thread until none is due, and returns how many."""
    return sum(iter(lambda: run_one(only), False))


def run_one(only: Callable[..., object] | None = None) -> bool:
    if (claimed := _claim(only)) is None:
        return False
    mine = _as_claimed(claimed)
    try:
        if claimed.attempts > MOST_ATTEMPTS:
            raise RuntimeError("The process ended each time that this job ran.")
        with _kept_alive(claimed):
            _functions[claimed.name](**claimed.arguments)
    except Exception as error:
        log.warning("The job %s failed on attempt %d: %r", claimed.name, claimed.attempts, error)
        wait = timedelta(seconds=min(10 * 2**claimed.attempts, 8 * 3600))
        state = Job.State.WAITING if claimed.attempts < MOST_ATTEMPTS else Job.State.FAILED
        with writing():
            mine.update(state=state, due_at=shared_now() + wait, error=repr(error)[:1000])
    else:
        with writing():
            if mine.delete()[0] and claimed.name in _periods:
                enqueue(claimed.name, key=claimed.name, delay=_periods[claimed.name])
    return True


def _as_claimed(claimed: Job) -> QuerySet[Job]:
    """Empty once the job has been handed back, or taken over by another process."""
    return Job.objects.filter(pk=claimed.pk, attempts=claimed.attempts, state=Job.State.RUNNING)


def _claim(only: Callable[..., object] | None = None) -> Job | None:
    due = Job.objects.filter(due_at__lte=shared_now(), **({"name": only.__name__} if only else {}))
    busy = Job.objects.filter(state=Job.State.RUNNING).exclude(key="").values("key")
    # One state at a time is read in the order of the index. Both at once would sort the whole backlog for each job.
    for free in (due.filter(state=Job.State.RUNNING), due.filter(state=Job.State.WAITING).exclude(key__in=busy)):
        # Looking first keeps an idle worker from taking SQLite's one lock for writing.
        while free.exists():
            # The error means that another worker has just started a job with this key.
            with suppress(IntegrityError), writing():
                if (found := free.select_for_update(skip_locked=True).order_by("due_at", "pk").first()) is None:
                    break
                found.state, found.attempts, found.due_at = Job.State.RUNNING, found.attempts + 1, shared_now() + LEASE
                found.save(update_fields=["state", "attempts", "due_at"])
                return found
    return None


@contextmanager
def _kept_alive(claimed: Job) -> Iterator[None]:
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(LEASE.total_seconds() / 5):
            try:
                _as_claimed(claimed).update(due_at=shared_now() + LEASE)
            except DatabaseError as error:
                log.warning("A job's lease could not be renewed: %r", error)
            finally:
                connection.close()

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    _in_hand.append(claimed)
    try:
        yield
    finally:
        _in_hand.remove(claimed)
        finished.set()
        thread.join()


def start_workers(stop: threading.Event) -> list[threading.Thread]:
    """Refits and embeddings each take one at most, so with three no other job waits behind them."""
    schedule_periodic()
    threads = [threading.Thread(target=_work, args=(stop,), name="jobs", daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    return threads


def end_workers(threads: list[threading.Thread], may_wait: Callable[[], bool]) -> None:
    """Once `stop` is set. A job that does not finish in time is handed back, and the process must then end."""
    for thread in threads:
        while thread.is_alive() and may_wait():
            added.set()
            thread.join(0.1)
    try:
        # Others may then take them up now, without waiting for their leases.
        for claimed in list(_in_hand):
            with writing():
                _as_claimed(claimed).update(state=Job.State.WAITING, due_at=shared_now())
    except Error as error:
        log.warning("An unfinished job will be taken up when its lease ends: %s", error)


def _work(stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            close_old_connections()
            added.clear()
            if not run_one():
                added.wait(2)
        except Exception as error:
            log.error("The job worker will try again: %s", error, exc_info=not isinstance(error, Error))
            connection.close()
            stop.wait(5)
    connection.close()
