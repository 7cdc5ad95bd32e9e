"""A private thread on each record, between its recorder and the experts."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus import query_task, record_event
from smallcrowd.web.jobs.queue import enqueue
from smallcrowd.web.records import Details, Record, acting, current_scheme, edit_record
from smallcrowd.web.verification.models import Post
from smallcrowd.web.verification.notices import mail_post
from smallcrowd.web.verification.queue import check_not_own

MOST_CHARACTERS = 2000


def check_may_read(user: User, record: Record) -> None:
    if record.recorder_id != user.pk and not user.is_expert:
        raise PermissionDenied("Only its recorder and the experts can see this.")


def write(user: User, record_id: uuid.UUID, text: str, correction: dict[str, Any] | None = None) -> None:
    """A recorder's message puts the record at the head of the experts' queue, and leaves its answer as it is.

    An expert's takes it from there again. A `correction` replaces any that the recorder asked for before.
    """
    if not 0 < len(text := text.strip().replace("\r\n", "\n")) <= MOST_CHARACTERS:
        raise InputError(f"A message has 1 to {MOST_CHARACTERS:,} characters.")
    with acting(user, Role.VOLUNTEER) as project:
        record = Record.objects.select_related("task").get(pk=record_id)
        check_may_read(user, record)
        if record.task.paused:
            raise Conflict("A coordinator has hidden this record, so no expert would see a message about it.")
        if correction:
            record.posts.update(correction=None)
        own = record.recorder_id == user.pk
        post = Post.objects.create(record=record, author=user, by_recorder=own, text=text, correction=correction)
        query_task(project, record.key, own)
        record_event(project, user.worker, "wrote to the experts" if own else "asked the recorder", record.task_id)
        for reader in _experts_of(record).values_list("pk", flat=True) if own else [record.recorder_id]:
            enqueue(mail_post, post=post.pk.hex, user=reader)


def make_correction(record: Record) -> None:
    """Saves the edit that its recorder asked for, now that it is reopened. Photos that have gone hold up no more."""
    for post in record.posts.filter(correction__isnull=False):
        asked, now = post.correction, Details.of(current_scheme(), record)
        details = replace(now, **asked["details"])
        details = replace(details, seen_on=date.fromisoformat(str(details.seen_on)))
        photos = {name: [uuid.UUID(each) for each in asked[name]] for name in ("add", "drop")}
        with suppress(InputError):
            edit_record(record.recorder, record.id, details)
            edit_record(record.recorder, record.id, details, add=photos["add"], drop=photos["drop"])
    record.posts.update(correction=None)


def _experts_of(record: Record) -> QuerySet[User]:
    """Those who have written on it or gave its verdict. The rest find it in the queue."""
    involved = Q(pk__in=record.posts.values("author")) | Q(worker=record.task.gold_by)
    return User.objects.filter(involved, role__gte=Role.EXPERT).exclude(pk=record.recorder_id)


def questions_unanswered(records: Sequence[uuid.UUID]) -> set[uuid.UUID]:
    """Those on which an expert has had the last word."""
    last = dict(Post.objects.filter(record__in=records).values_list("record", "by_recorder"))
    return {record for record, by_recorder in last.items() if not by_recorder}


def mark_read(user: User, record: Record) -> None:
    """For a recorder's message that needs neither a reply nor a new verdict."""
    check_not_own(user, record)
    with acting(user, Role.EXPERT) as project:
        if project.tasks.filter(pk=record.task_id, queried=True).exists():
            query_task(project, record.key, False)
            record_event(project, user.worker, "read the recorder's message", record.task_id)
