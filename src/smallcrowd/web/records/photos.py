"""Storing and removing photos. A file is written before its row and removed after it, so no row lacks its file."""

import hashlib
from datetime import timedelta
from typing import IO

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from smallcrowd.data.errors import InputError, count
from smallcrowd.web.accounts.models import User
from smallcrowd.web.base.database import not_waiting_for_disk, writing
from smallcrowd.web.jobs.queue import cancel, enqueue, job
from smallcrowd.web.records.images import clean_image
from smallcrowd.web.records.models import SIZES, Photo, Record

GRACE = timedelta(hours=6)
"""Files outlive their rows by this long, unreachable, so that a backup under way finds all that its snapshot names."""


def drafts_of(user: User, editing: Record | None = None) -> QuerySet[Photo]:
    """Those in the form for a new record, or in one record's edit form."""
    return Photo.objects.filter(uploader=user, record__isnull=True, draft_for=editing)


def check_number(photos: int) -> None:
    if photos > (most := settings.SITE.limits.photos_per_record):
        raise InputError(f"A record can have up to {count(most, 'photo')}. Remove one first.")
    if not photos:
        raise InputError("Add at least one photo.")


def add_photo(user: User, file: IO[bytes], editing: Record | None = None) -> Photo:
    """Keeps a photo for the user's next record, or the one that they are editing. The same one twice is kept once."""
    cleaned = clean_image(file, settings.SITE.limits)
    digest = hashlib.sha256(cleaned.files["full"]).hexdigest()
    photo = Photo(uploader=user, digest=digest, width=cleaned.width, height=cleaned.height, hints=cleaned.hints)
    photo.draft_for, names = editing, [photo.file_name(size) for size in SIZES]
    # If this process dies between the files and their row, nothing else would know to delete them.
    with not_waiting_for_disk(), writing():
        sweep = enqueue(delete_photo_files, delay=GRACE, names=names)
    for size, content in cleaned.files.items():
        default_storage.save(photo.file_name(size), ContentFile(content))
    with writing():
        User.objects.select_for_update(no_key=True).get(pk=user.pk)
        if same := drafts_of(user, editing).filter(digest=digest).first():
            return same
        check_number(drafts_of(user, editing).count() + 1)
        photo.save(force_insert=True)
        cancel(sweep)
    return photo


def remove_photos(photos: QuerySet[Photo]) -> None:
    with writing():
        if names := [photo.file_name(size) for photo in photos for size in SIZES]:
            photos.delete()
            enqueue(delete_photo_files, delay=GRACE, names=names)


@job
def delete_photo_files(names: list[str]) -> None:
    for name in names:
        default_storage.delete(name)
