"""Making sure that a process has the site's own photos, and not an empty folder or another site's bucket.

The place that holds them also holds a small file, the mark, whose random text is in the database. It goes along when
the photos are copied.
"""

import secrets

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from smallcrowd.data import InputError
from smallcrowd.web.base.bucket import PREFIX
from smallcrowd.web.base.database import alone
from smallcrowd.web.base.storage import MARK_FILE, place_of_photos, read_file, read_mark
from smallcrowd.web.records.models import Photo, Store

_ADVICE = (
    f"Give every command the site's {PREFIX} variables. To move photos, copy all files, {MARK_FILE} among them, or "
    "restore a backup."
)


def check_mark() -> None:
    """A site that has no mark yet is given one."""
    with alone("mark"):
        store = Store.objects.first() or _adopt()
        if store.in_bucket and not settings.BUCKET:
            raise InputError(f"This site keeps its photos in a bucket, and {PREFIX}BUCKET is not set. {_ADVICE}")
        if (found := read_mark()) is None and store.written:
            raise InputError(
                f"This site's photos are not in {place_of_photos()}. {_ADVICE} If they are lost for good, put the "
                f"text {store.mark} there in a file called {MARK_FILE}."
            )
        if found is None:
            default_storage.save(MARK_FILE, ContentFile(store.mark.encode()))
        elif found != store.mark:
            raise InputError(f"Another site keeps its photos in {place_of_photos()}. {_ADVICE}")
        if (store.written, store.in_bucket) != (True, bool(settings.BUCKET)):
            Store.objects.update(written=True, in_bucket=bool(settings.BUCKET))


def mark_anew() -> None:
    """For a restored site, which must not be taken for the one that it is a copy of. `check_mark` writes it."""
    Store.objects.all().delete()
    Store.objects.create(mark=secrets.token_hex(16), written=False)


def _adopt() -> Store:
    newest = Photo.objects.last()
    there = newest is None or read_file(newest.file_name("small")) is not None
    return Store.objects.create(mark=secrets.token_hex(16), written=not there)
