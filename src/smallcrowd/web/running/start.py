"""Pointing Django at a site's folder, and bringing its database up to date."""

import os
from collections.abc import Iterable
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.config import DATABASE_FILE, FOLDER_VARIABLE, UNFINISHED_FILE, read_config
from smallcrowd.web.base.database import alone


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
