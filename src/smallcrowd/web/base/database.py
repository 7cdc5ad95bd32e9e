"""Transactions, locks, and bulk statements for where building model instances costs more than the work."""

import hashlib
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from typing import Any, TypeVar, cast

from django.db import Error, connection, models, transaction
from django.utils import timezone
from filelock import FileLock

T = TypeVar("T")
_writer = threading.Lock()


@contextmanager
def writing(dry_run: bool = False) -> Iterator[None]:
    """One transaction. SQLite makes a waiting writer sleep and poll, so this process's writers queue on a lock.

    A dry run does all the work and takes it back, so that it cannot differ from the real thing.
    """
    queue = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _writer if queue else nullcontext(), transaction.atomic():
        yield
        if dry_run:
            transaction.set_rollback(True)


@contextmanager
def not_waiting_for_disk() -> Iterator[None]:
    """For a transaction that a power cut may undo without harm. SQLite's one writer then holds nobody up."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    select("PRAGMA synchronous=NORMAL", [])
    try:
        yield
    finally:
        select("PRAGMA synchronous=FULL", [])


@contextmanager
def alone(name: str) -> Iterator[None]:
    """A lock among all of a site's processes, freed when its holder ends. It is no transaction, and holds up no writer.

    On PostgreSQL the lock belongs to the holder's connection. One who loses the lock can therefore write no more.
    """
    if connection.vendor != "postgresql":
        with FileLock(f"{connection.settings_dict['NAME']}-{name}.lock"):
            yield
        return
    number = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())
    select("SELECT pg_advisory_lock(%s)", [number])
    try:
        yield
    finally:
        # A broken connection has freed it already, and the error that broke it is the one to report.
        with suppress(Error):
            select("SELECT pg_advisory_unlock(%s)", [number])


def shared_now() -> datetime:
    """The time by the database's clock, for deadlines that processes on different machines compare."""
    if connection.vendor != "postgresql":
        return timezone.now()
    return cast(datetime, select("SELECT clock_timestamp()", [])[0][0])


def pieces(items: Sequence[T], size: int = 900) -> Iterator[Sequence[T]]:
    """Runs short enough for the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def marks(items: Sequence[Any]) -> str:
    return ", ".join(["%s"] * len(items))


def select(sql: str, parameters: Sequence[Any] | dict[str, Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def execute(sql: str, rows: Iterable[Sequence[Any]]) -> None:
    if rows := list(rows):
        with connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def insert(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Values must be ready for the database: see `stamp`."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    execute(f"INSERT INTO {connection.ops.quote_name(model._meta.db_table)} ({names}) VALUES ({marks(columns)})", rows)


def uuid_value(value: uuid.UUID) -> Any:
    """A UUID as the database takes it."""
    return value if connection.features.has_native_uuid_field else value.hex


def stamp(moment: Any) -> Any:
    """A time as the database takes it."""
    return connection.ops.adapt_datetimefield_value(moment)
