"""Clearing old drafts, and embedding photos for the machine."""

from contextlib import suppress
from datetime import timedelta

import numpy as np
from django.utils import timezone
from PIL import Image

from smallcrowd.data import InputError
from smallcrowd.encoders import cached_encoder
from smallcrowd.encoders.pictures import open_picture
from smallcrowd.web.base.storage import read_file
from smallcrowd.web.consensus import changing, use_encoder
from smallcrowd.web.consensus.machine import add_embeddings, note_fault, unembedded
from smallcrowd.web.jobs.queue import every
from smallcrowd.web.records.models import SIZES, DraftText, Photo
from smallcrowd.web.records.photos import remove_photos
from smallcrowd.web.records.scheme import current_scheme, request_embeddings

DRAFT_DAYS = 7
BATCH = 16
"""Records in one job. A new one waits for no more than these."""


@every(timedelta(days=1))
def clear_drafts() -> None:
    """A form lasts, whole, until this long after its latest photo. A correction's photos wait for their expert."""
    waiting = Photo.objects.filter(record__isnull=True)
    recent = waiting.filter(created_at__gte=timezone.now() - timedelta(DRAFT_DAYS))
    in_use = recent.exclude(draft=None).values("draft")
    asked_for = waiting.filter(draft=None, draft_for__posts__correction__isnull=False)
    remove_photos(waiting.exclude(pk__in=recent).exclude(draft__in=in_use).exclude(pk__in=asked_for))
    DraftText.objects.exclude(key__in=in_use).delete()


@every(timedelta(hours=1))
def embed_photos() -> None:
    """A record's embedding is the mean of its photos'. The encoder runs outside any transaction."""
    scheme = current_scheme()
    if not scheme.spec.policy.machine:
        return
    photos = {key: _photos_of(key) for key in unembedded(scheme.project).values_list("key", flat=True)[:BATCH]}
    pictures = {key: [each for photo in own if (each := _picture(photo))] for key, own in photos.items()}
    try:
        encoder = cached_encoder(scheme.spec.policy.encoder, "picture")
        embeddings = {
            key: np.asarray_chkfinite(encoder.encode(own)).mean(0) if own else () for key, own in pictures.items()
        }
    except Exception as error:  # Whatever ails the encoder, the site goes on without it, and tries again later.
        note_fault(scheme.project, str(error) or type(error).__name__)
        return
    with changing(scheme.project):
        # The scheme, or a record's photos, may have changed meanwhile.
        if current_scheme().revision == scheme.revision:
            use_encoder(scheme.project, encoder.name)
            add_embeddings(scheme.project, {key: embeddings[key] for key in photos if photos[key] == _photos_of(key)})
        if unembedded(scheme.project).exists():
            request_embeddings()


def _photos_of(record: str) -> list[Photo]:
    return list(Photo.objects.filter(record__id=record))


def _picture(photo: Photo) -> Image.Image | None:
    """None for a file that is lost or damaged."""
    with suppress(InputError):
        return open_picture(read_file(photo.file_name("small")) or b"", SIZES["small"])
    return None
