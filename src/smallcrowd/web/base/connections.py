"""Which database a site uses, and how its connections behave when a machine or the network fails."""

import hashlib
import os
from pathlib import Path
from typing import Any

import dj_database_url
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from smallcrowd.data import InputError

NAME_PREFIX = "smallcrowd site "
# By default each end waits two hours for a peer that has vanished. These make it about 25 seconds, after which the
# server frees that peer's locks, and a client answers with an error.
_PATIENCE = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 25_000}


def application_name(secret: str) -> str:
    """What a process calls itself to PostgreSQL. Processes agree on it if they have the same secret."""
    return NAME_PREFIX + hashlib.sha256(f"application name {secret}".encode()).hexdigest()[:12]


def database_settings(sqlite_file: Path | None, secret: str) -> dict[str, Any]:
    if url := os.environ.get("DATABASE_URL"):
        try:
            if not url.startswith(("postgres://", "postgresql://")):
                raise ValueError
            found: dict[str, Any] = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
        except ValueError:
            # The address holds a password, so it is not repeated.
            raise InputError("DATABASE_URL must be like postgresql://USER:PASSWORD@HOST/NAME, or unset.") from None
        options = {"connect_timeout": 5, "application_name": application_name(secret), **_PATIENCE}
        return found | {"OPTIONS": options | found.get("OPTIONS", {})}
    # Without IMMEDIATE, a transaction that reads and then writes fails at once when another has written meanwhile.
    options = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=FAST",
    }
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(sqlite_file or ":memory:"),
        "OPTIONS": options,
        "CONN_MAX_AGE": None,
        "TEST": {"NAME": sqlite_file and str(sqlite_file.with_stem("test"))},
    }


@receiver(connection_created)
def _watch_for_lost_clients(connection: Any, **_: Any) -> None:
    """The server's end is set after connecting, because connection poolers refuse these as options."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("; ".join(f"SET tcp_{key.removeprefix('tcp_')} = {n}" for key, n in _PATIENCE.items()))
