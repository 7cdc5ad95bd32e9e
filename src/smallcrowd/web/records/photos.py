"""Storing and removing photos. A file is written before its row and removed after it, so no row lacks its file."""

import hashlib
import secrets
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import IO

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from smallcrowd.data import InputError, count
from smallcrowd.web.accounts import User
from smallcrowd.web.base.bucket import PREFIX
from smallcrowd.web.base.database import alone, not_waiting_for_disk, writing
from smallcrowd.web.base.storage import MARK_FILE, place_of_photos, read_file, read_mark
from smallcrowd.web.jobs.queue import cancel, enqueue, job
from smallcrowd.web.records.images import clean_image
from smallcrowd.web.records.models import SIZES, Photo, Record, Store
from smallcrowd.web.records.places import read_place

GRACE = timedelta(hours=6)
"""Files outlive their rows by this long, unreachable, so that a backup under way finds all that its snapshot names."""
MOST_IN_A_FORM = 100
APART_SECONDS, APART_KM = 60, 0.05
"""Close, since two subjects in one record are worse than one subject in two."""
_ADVICE = (
    f"Give every command the site's {PREFIX} variables. To move photos, copy all files, {MARK_FILE} among them, or "
    "restore a backup."
)


def drafts_of(user: User, editing: Record | None = None) -> QuerySet[Photo]:
    """Those in any form for new records, or in one record's edit forms."""
    return Photo.objects.filter(uploader=user, record__isnull=True, draft_for=editing)


def check_number(photos: int) -> None:
    if photos > (most := settings.SITE.limits.photos_per_record):
        raise InputError(f"A record can have up to {count(most, 'photo')}. Remove one first.")
    if not photos:
        raise InputError("Add at least one photo.")


def add_photo(user: User, file: IO[bytes], editing: Record | None = None, draft: uuid.UUID | None = None) -> Photo:
    """Keeps a photo in a `draft` of new records, or of an edit. The same one twice is kept once."""
    cleaned = clean_image(file, settings.SITE.limits)
    digest = hashlib.sha256(cleaned.files["full"]).hexdigest()
    photo = Photo(uploader=user, digest=digest, width=cleaned.width, height=cleaned.height, hints=cleaned.hints)
    photo.draft_for, photo.draft, names = editing, draft, [photo.file_name(size) for size in SIZES]
    # If this process dies between the files and their row, nothing else would know to delete them.
    with not_waiting_for_disk(), writing():
        sweep = enqueue(delete_photo_files, delay=GRACE, names=names)
    for size, content in cleaned.files.items():
        default_storage.save(photo.file_name(size), ContentFile(content))
    with writing():
        User.objects.select_for_update(no_key=True).get(pk=user.pk)
        waiting = list(drafts_of(user, editing).filter(draft=draft))
        if same := next((each for each in waiting if each.digest == digest), None):
            return same
        if len(waiting) >= MOST_IN_A_FORM:
            raise InputError(f"A form can hold {MOST_IN_A_FORM} photos. Send these, and then add the rest.")
        photo.sighting = 0 if editing else sighting_for(photo, waiting)
        photo.save(force_insert=True)
        cancel(sweep)
    return photo


def sighting_for(photo: Photo, earlier: Sequence[Photo]) -> int:
    """A first guess: that of the latest photo which nothing sets apart, if it has room, or else a new one."""
    numbers = [each.sighting for each in earlier]
    # Without a time to go by, only the photo that was chosen just before says anything.
    timed = [each for each in earlier if "taken_at" in each.hints and "taken_at" in photo.hints]
    for other in reversed([*timed, *earlier[-1:]]):
        if numbers.count(other.sighting) < settings.SITE.limits.photos_per_record and not _apart(photo, other):
            return other.sighting
    return max(numbers, default=-1) + 1


def _apart(*pair: Photo) -> bool:
    times = [datetime.fromisoformat(each.hints["taken_at"]) for each in pair if "taken_at" in each.hints]
    places = [read_place(each.hints["place"]) for each in pair if "place" in each.hints]
    later = len(times) == 2 and abs((times[0] - times[1]).total_seconds()) > APART_SECONDS
    return later or (len(places) == 2 and places[0].km_from(places[1]) > APART_KM)


def remove_photos(photos: QuerySet[Photo]) -> None:
    with writing():
        if names := [photo.file_name(size) for photo in photos for size in SIZES]:
            photos.delete()
            enqueue(delete_photo_files, delay=GRACE, names=names)


@job
def delete_photo_files(names: list[str]) -> None:
    for name in names:
        default_storage.delete(name)


def check_mark() -> None:
    """Makes sure that this process has the site's own photos, and not an empty folder or another site's bucket.

    Among them lies a small file, the mark, whose random text is in the database. A site without one is given one.
    """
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
