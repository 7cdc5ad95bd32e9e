"""Making a site's folder."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from smallcrowd.data import InputError
from smallcrowd.web.base import config
from smallcrowd.web.base.config import DATABASE_FILE, SECRET_FILE, SETTINGS_FILE, UNFINISHED_FILE
from smallcrowd.web.running import start
from smallcrowd.web.running.start import reporting_outages


def new_password() -> str:
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(5)) for _ in range(3))


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - set(_unfinished_parts(folder))):
        finished = (folder / SETTINGS_FILE).exists() and not (folder / UNFINISHED_FILE).exists()
        what = "is already a site" if finished else "exists and is not an empty folder"
        raise InputError(f"{folder} {what}. Choose a new folder.")


def _unfinished_parts(folder: Path) -> list[Path]:
    """What has been made of a site that is not finished. The file that says so comes last."""
    names = SETTINGS_FILE, SECRET_FILE, f"{DATABASE_FILE}*", "photos", UNFINISHED_FILE
    return [path for name in names for path in folder.glob(name)] if (folder / UNFINISHED_FILE).exists() else []


def _clear(folder: Path) -> None:
    for each in _unfinished_parts(folder)[:-1]:
        shutil.rmtree(each) if each.is_dir() else each.unlink()


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """A folder that only its owner can read, emptied again if anything goes wrong.

    It is marked as unfinished until the end. So if the process is killed, nothing opens it, and the next try clears it.
    """
    existed, mark = folder.exists(), folder / UNFINISHED_FILE
    try:
        require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        held = FileLock(mark, timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another process is making a site in {folder}.") from None
    except OSError as error:
        raise InputError(f"{folder}: the folder cannot be made ({error.strerror}).") from error
    try:
        with held:
            try:
                _clear(folder)
                yield
            except BaseException:
                _clear(folder)
                raise
    finally:
        mark.unlink(missing_ok=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


def write_private(path: Path, content: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(content)


def create_site(folder: Path, scheme: str = "", email: str = "", password: str = "", **settings: Any) -> None:
    """`scheme` is the text of a scheme file. Without one the site is for collections alone, and has no accounts.

    `settings` are those of `settings_text`. The site is open afterwards, as after `open_site`.
    """
    text = config.settings_text(recording=bool(scheme), **settings)
    with new_folder(folder), reporting_outages("No site was made."):
        write_private(folder / SETTINGS_FILE, text.encode())
        write_private(folder / SECRET_FILE, f"{secrets.token_urlsafe(50)}\n".encode())
        start.configure(folder)
        from smallcrowd.web.accounts import Role
        from smallcrowd.web.accounts.actions import check_login, put_user
        from smallcrowd.web.records.photos import check_mark
        from smallcrowd.web.records.scheme import create_scheme

        if scheme:
            check_login(email.strip(), password)
        start.require_empty_database()
        start.require_unused_store()
        start.migrate()
        if scheme:
            create_scheme(scheme)
            put_user(email, Role.COORDINATOR, password)
        check_mark()
