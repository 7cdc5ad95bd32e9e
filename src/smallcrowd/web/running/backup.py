"""Backups: one zip of the settings, the secret, every table and the photos.

Tables are stored as JSON lines with the migrations that shaped them. So a backup restores into either database, and
a later release restores it by making those tables, filling them, and migrating onwards.
"""

import base64
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

import smallcrowd
from smallcrowd.data import InputError, count
from smallcrowd.io.write import atomic_path
from smallcrowd.web.base.config import SECRET_FILE, SETTINGS_FILE, read_secret
from smallcrowd.web.base.database import pieces
from smallcrowd.web.base.storage import read_file
from smallcrowd.web.running import start
from smallcrowd.web.running.create import new_folder, write_private
from smallcrowd.web.running.start import reporting_outages

T = TypeVar("T")
FORMAT = 1
_REMADE = ("auth", "contenttypes", "sessions")
"""Apps whose rows Django makes afresh, or that should not outlive a restore."""
_PHOTO = re.compile(r"photos/([0-9a-f]{2}/[0-9a-f]{32}-[a-z]+\.(?:jpg|flac))")


def back_up(folder: Path, target: Path) -> str:
    """The site must be open, and may be serving. Says what was saved."""
    from smallcrowd.web.records.photos import check_mark

    if target.exists():
        raise InputError(f"{target} exists. Choose a new name, so that no backup is overwritten.")
    with reporting_outages("No backup was made."), atomic_path(target) as temporary:
        temporary.chmod(0o600)
        check_mark()
        try:
            with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
                manifest = _write(archive, folder)
        except OSError as error:
            raise InputError(f"No backup was made: {error.strerror} ({error.filename or target}).") from error
    return _summary(manifest)


def _each(function: Callable[[str], T], names: list[str]) -> Iterator[tuple[str, T]]:
    """Several files at a time, since each takes a round trip to a bucket, but few enough to hold in memory."""
    with ThreadPoolExecutor(8) as pool:
        for part in pieces(names, 32):
            yield from zip(part, pool.map(function, part), strict=True)


def _write(archive: zipfile.ZipFile, folder: Path) -> dict[str, Any]:
    from smallcrowd.web.collecting.models import copy_names

    archive.writestr(SETTINGS_FILE, (folder / SETTINGS_FILE).read_bytes())
    archive.writestr(SECRET_FILE, f"{read_secret(folder)}\n")
    tables = {}
    with _snapshot():
        loader = MigrationLoader(connection)
        applied = sorted(loader.applied_migrations)
        models = _models(loader, applied)
        for name, model in models.items():
            columns, rows = [field.attname for field in model._meta.concrete_fields], 0
            with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as file:
                for row in model._base_manager.order_by("pk").values_list(*columns).iterator(500):
                    file.write(json.dumps(row, default=_as_text).encode() + b"\n")
                    rows += 1
            tables[name] = {"columns": columns, "rows": rows}
        photos = models["records.photo"]._base_manager.order_by("pk")
        files = [(pk, "jpg") for pk in photos.values_list("pk", flat=True)]
        if items := models.get("collecting.item"):
            files += items._base_manager.exclude(suffix="").values_list("pk", "suffix")
    missing = []
    for name, content in _each(read_file, [name for file in files for name in copy_names(*file).values()]):
        if content is None:
            missing.append(name)
        else:
            archive.writestr(zipfile.ZipInfo(f"photos/{name}"), content)
    made = {"format": FORMAT, "release": smallcrowd.__version__, "made": timezone.now().isoformat()}
    manifest = {**made, "migrations": applied, "tables": tables, "missing": missing}
    archive.writestr("manifest.json", json.dumps(manifest, indent=1))
    return manifest


@contextmanager
def _snapshot() -> Iterator[None]:
    """All tables as of one moment, without holding up a writer."""
    database: Any = connection
    database.ensure_connection()
    mode, database.transaction_mode = getattr(database, "transaction_mode", None), None
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        database.transaction_mode = mode


def _models(loader: MigrationLoader, applied: list[tuple[str, str]]) -> dict[str, Any]:
    start.refuse_later_releases(loader, applied, "data")
    models = loader.project_state(applied).apps.get_models(include_auto_created=True)
    return {model._meta.label_lower: model for model in models if model._meta.app_label not in _REMADE}


def restore(source: Path, folder: Path) -> str:
    """Into a new folder, and into the empty database and the bucket that the environment names, if any.

    Says what was restored.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise InputError(f"{source} was made by smallcrowd {manifest['release']}. Upgrade to restore it.")
            if damaged := archive.testzip():
                raise InputError(f"{source} is damaged, at {damaged}. Use another backup.")
            with new_folder(folder), reporting_outages("Nothing was restored."):
                _read(archive, manifest, folder)
            from smallcrowd.web.records.photos import check_mark

            with reporting_outages("The site was restored, but its photo store could not be marked."):
                check_mark()
    except OSError as error:
        raise InputError(f"Nothing was restored: {error.strerror} ({error.filename or source}).") from error
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, DatabaseError) as error:
        raise InputError(f"{source} is not a whole backup from `smallcrowd backup` ({error}).") from error
    return _summary(manifest)


def _read(archive: zipfile.ZipFile, manifest: dict[str, Any], folder: Path) -> None:
    for name in (SETTINGS_FILE, SECRET_FILE):
        write_private(folder / name, archive.read(name))
    start.configure(folder)
    from smallcrowd.web.records.photos import mark_anew

    start.require_empty_database()
    start.require_unused_store()
    executor, applied = MigrationExecutor(connection), [(app, name) for app, name in manifest["migrations"]]
    models = _models(executor.loader, applied)
    # The photos go first and the mark last, so that a restore which the bucket cuts short can simply be run again.
    names = [photo[1] for name in archive.namelist() if (photo := _PHOTO.fullmatch(name))]
    list(_each(lambda name: default_storage.save(name, ContentFile(archive.read(f"photos/{name}"))), names))
    # SQLite's database needs no transaction, since it goes with its unfinished folder.
    with transaction.atomic() if connection.vendor == "postgresql" else nullcontext():
        executor.migrate(applied, plan=_plan(executor, applied))
        _fill(archive, manifest, models)
        if connection.vendor == "postgresql":
            # No table can be altered while checks on its rows are put off.
            connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
        start.migrate()
        mark_anew()


def _fill(archive: zipfile.ZipFile, manifest: dict[str, Any], models: dict[str, Any]) -> None:
    with transaction.atomic():
        for name, table in manifest["tables"].items():
            readers = [models[name]._meta.get_field(column).to_python for column in table["columns"]]
            with archive.open(f"tables/{name}.jsonl") as file:
                while lines := list(islice(file, 2000)):
                    rows = (zip(table["columns"], readers, json.loads(line), strict=True) for line in lines)
                    models[name]._base_manager.bulk_create(
                        models[name](**{key: None if value is None else read(value) for key, read, value in row})
                        for row in rows
                    )
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            connection.cursor().execute(statement)


def _as_text(value: object) -> str:
    """Exactly. Django's own serializers round times to the millisecond."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, date | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


def _plan(executor: MigrationExecutor, applied: list[tuple[str, str]]) -> Any:
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    return [step for step in everything if (step[0].app_label, step[0].name) in applied]


def _summary(manifest: dict[str, Any]) -> str:
    nouns = {"records.record": "record", "records.photo": "photo", "consensus.label": "label"}
    nouns["accounts.user"] = "account"
    if manifest["tables"].get("collecting.item", {}).get("rows"):
        nouns["collecting.item"] = "collected item"
    text = ", ".join(count(manifest["tables"][name]["rows"], noun) for name, noun in nouns.items())
    if missing := manifest["missing"]:
        text += f". Warning: {count(len(missing), 'photo file')} could not be found, such as {missing[0]}"
    return text
