from datetime import timedelta

from django.utils import timezone

from smallcrowd.web.jobs.queue import every
from smallcrowd.web.records.models import DraftText, Photo
from smallcrowd.web.records.photos import remove_photos

DRAFT_DAYS = 7


@every(timedelta(days=1))
def clear_drafts() -> None:
    """A form lasts, whole, until this long after its latest photo. A correction's photos wait for their expert."""
    waiting = Photo.objects.filter(record__isnull=True)
    recent = waiting.filter(created_at__gte=timezone.now() - timedelta(DRAFT_DAYS))
    in_use = recent.exclude(draft=None).values("draft")
    asked_for = waiting.filter(draft=None, draft_for__posts__correction__isnull=False)
    remove_photos(waiting.exclude(pk__in=recent).exclude(draft__in=in_use).exclude(pk__in=asked_for))
    DraftText.objects.exclude(key__in=in_use).delete()
