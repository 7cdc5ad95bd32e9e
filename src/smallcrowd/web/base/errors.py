"""The site's own errors, and telling a full disk from a busy database, since trying again helps only with one."""

import shutil
import time

from django.conf import settings
from django.db import connection

from smallcrowd.data import InputError

FULL = "The site cannot save anything, because its disk is full or faulty. Whoever runs it must free some space."
LEAST_FREE = 2**20
REMEMBERED_SECONDS = 30
_SIGNS = ("disk is full", "disk I/O error", "No space left", "quota exceeded")
_failed_at = float("-inf")


class NotFound(InputError):
    """There is no such project, task, label or record."""


class Conflict(InputError):
    """The request is sound, but what is stored rules it out."""


def note_failure(error: BaseException) -> bool:
    """Whether the disk is the cause of this error."""
    global _failed_at
    if full := any(sign in str(error) for sign in _SIGNS):
        _failed_at = time.monotonic()
    return full


def is_full() -> bool:
    """A database server's disk, or a quota, shows only in a write that fails."""
    local = connection.vendor == "sqlite" or not settings.BUCKET
    lately = time.monotonic() - _failed_at < REMEMBERED_SECONDS
    return lately or (local and shutil.disk_usage(settings.SITE_FOLDER).free < LEAST_FREE)
