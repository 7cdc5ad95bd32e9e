"""Opening a site: pointing Django at its folder, updating its database, and what a process checks before it works."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.migrations.loader import MigrationLoader

from smallcrowd.data import InputError
from smallcrowd.web.base.config import DATABASE_FILE, FOLDER_VARIABLE, SECRET_FILE, UNFINISHED_FILE, read_config
from smallcrowd.web.base.connections import NAME_PREFIX, application_name
from smallcrowd.web.base.database import alone, select
from smallcrowd.web.base.storage import MARK_FILE, StoreError, place_of_photos, read_mark


def configure(folder: Path) -> None:
    read_config(folder)
    if settings.configured and folder.resolve() != settings.SITE_FOLDER:
        raise InputError(f"This process already has the site {settings.SITE_FOLDER} open, and can open only one.")
    os.environ[FOLDER_VARIABLE] = str(folder.resolve())
    os.environ["DJANGO_SETTINGS_MODULE"] = "smallcrowd.web.settings"
    try:
        django.setup()
        connection.ensure_connection()
    except ImproperlyConfigured as error:
        raise InputError(f"{error}. PostgreSQL needs the postgres extra: pip install '.[web,postgres]'.") from error
    except DatabaseError as error:
        raise InputError(f"The site's database cannot be opened: {error}") from error


def open_site(folder: Path, *, upgrade: bool = True) -> None:
    """After this, the modules of `smallcrowd.web` that have models can be imported and used."""
    if (folder / UNFINISHED_FILE).exists():
        raise InputError(f"{folder}: its `restore` or `init` has not finished. If it was cut short, run it again.")
    read_config(folder)
    # SQLite would make an empty file, and the site would seem to have lost everything.
    if not os.environ.get("DATABASE_URL") and not (folder / DATABASE_FILE).exists():
        raise InputError(f"{folder} has no {DATABASE_FILE}. If the site is on PostgreSQL, set DATABASE_URL.")
    configure(folder)
    if "records_scheme" not in connection.introspection.table_names():
        raise InputError(f"The database holds no site. Check DATABASE_URL, or restore a backup of {folder} into it.")
    if upgrade:
        migrate()


def require_empty_database() -> None:
    if connection.introspection.table_names():
        raise InputError("The database that DATABASE_URL names is not empty. Give each site a new database.")


def refuse_later_releases(loader: MigrationLoader, applied: Iterable[tuple[str, str]], what: str) -> None:
    if unknown := sorted(set(applied) - set(loader.disk_migrations)):
        raise InputError(f"The {what} is from a later release (it has {'.'.join(unknown[0])}). Upgrade smallcrowd.")


def migrate() -> None:
    with alone("migrate"):
        refuse_later_releases(loader := MigrationLoader(connection), loader.applied_migrations, "database")
        call_command("migrate", verbosity=0, interactive=False)
        call_command("createcachetable", verbosity=0)


@contextmanager
def reporting_outages(outcome: str = "") -> Iterator[None]:
    """For commands, which end with the cause and not with a traceback."""
    try:
        yield
    except StoreError as error:
        raise InputError(f"{outcome} {error}".strip()) from error
    except (OperationalError, InterfaceError) as error:
        raise InputError(f"{outcome} The database failed: {error}".strip()) from error


def check_process() -> None:
    """That this process can share the site with any others."""
    from smallcrowd.web.records.photos import check_mark

    with reporting_outages():
        _check_secret()
        _try_store()
        check_mark()


def require_unused_store() -> None:
    if read_mark() is not None:
        raise InputError(
            f"A site already keeps its photos in {place_of_photos()}. Give each site its own bucket, or its own folder "
            f"in one. If that site is gone for good, delete the file {MARK_FILE} there."
        )
    _try_store()


def _try_store() -> None:
    name = default_storage.save(f"trial-{uuid.uuid4().hex}", ContentFile(b"A process is starting."))
    try:
        store: Any = default_storage
        if settings.BUCKET and store.is_public(name):
            raise InputError(
                f"Anyone can read {place_of_photos()} without a key, and so see drafts and hidden records. Make the "
                "bucket private: the site serves the photos itself."
            )
    finally:
        default_storage.delete(name)


def _check_secret() -> None:
    """With two secrets, people would be signed out whenever they came to the other machine."""
    query = "SELECT application_name FROM pg_stat_activity WHERE datname = current_database()"
    names = {name or "" for (name,) in select(query, [])} if connection.vendor == "postgresql" else set()
    if any(name.startswith(NAME_PREFIX) for name in names - {application_name(settings.SECRET_KEY)}):
        raise InputError(
            f"Another process is running this site with a different secret. Give all the same {SECRET_FILE} or "
            "SMALLCROWD_SECRET. To change the secret, stop them all first."
        )
