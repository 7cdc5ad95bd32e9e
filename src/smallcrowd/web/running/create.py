"""Making a site's folder."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.config import NO_TILES, SECRET_FILE, SETTINGS_FILE, Map, settings_text
from smallcrowd.web.running.checks import reporting_outages, require_unused_store
from smallcrowd.web.running.start import configure, migrate, require_empty_database


def new_password() -> str:
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(5)) for _ in range(3))


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        what = "is already a site" if (folder / SETTINGS_FILE).exists() else "exists and is not an empty folder"
        raise InputError(f"{folder} {what}. Choose a new folder.")


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """A folder that only its owner can read, left as it was found if anything goes wrong."""
    existed = folder.exists()
    try:
        require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"{folder}: the folder cannot be made ({error.strerror}).") from error
    try:
        yield
    except BaseException:
        for each in list(folder.iterdir()):
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        if not existed:
            folder.rmdir()
        raise


def write_private(path: Path, content: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(content)


def create_site(
    folder: Path, scheme: str, email: str, password: str, *, url: str = "", demo: bool = False, tiles: Map = NO_TILES
) -> None:
    """`scheme` is the text of a scheme file. The site is open afterwards, as after `open_site`."""
    settings = settings_text(url, demo, tiles)
    with new_folder(folder), reporting_outages("No site was made."):
        write_private(folder / SETTINGS_FILE, settings.encode())
        write_private(folder / SECRET_FILE, f"{secrets.token_urlsafe(50)}\n".encode())
        configure(folder)
        from smallcrowd.web.accounts.actions import check_login, put_user
        from smallcrowd.web.accounts.models import Role
        from smallcrowd.web.records.mark import check_mark
        from smallcrowd.web.records.scheme import create_scheme

        check_login(email.strip(), password)
        require_empty_database()
        require_unused_store()
        migrate()
        create_scheme(scheme)
        put_user(email, Role.COORDINATOR, password)
        check_mark()
