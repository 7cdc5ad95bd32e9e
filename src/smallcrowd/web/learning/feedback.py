"""Telling a recorder what became of their record.

A message is due whenever the record's `Standing` differs from the one in its last message. So a job that runs twice, or
after an expert has sent their own words, finds nothing to do.
"""

import uuid
from calendar import month_name
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, Q
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import reverse

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User
from smallcrowd.web.base.database import select, writing
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus import Label, Project, State, Task, changing, record_event, standing_changed
from smallcrowd.web.jobs.queue import enqueue, job, reschedule
from smallcrowd.web.learning import mail
from smallcrowd.web.learning.models import OPEN, REOPENED, Mailing, Message, Standing
from smallcrowd.web.learning.wording import WORDS, named
from smallcrowd.web.records import SITE_SLUG, LiveScheme, Record, acting, current_scheme, rough_view
from smallcrowd.web.records.public import by_month, near, verified_records

FEWEST_FOR_A_SEASON = 5


@dataclass(frozen=True)
class Draft:
    subject: str
    body: str
    due: bool
    """False once the recorder has been told of this."""


def label_by(task_id: int, worker: str) -> int | None:
    return Label.objects.filter(task_id=task_id, worker=worker).values_list("label", flat=True).first()


def draft_for(scheme: LiveScheme, record: Record) -> Draft | None:
    """None while there has never been anything to tell. It names neither the place nor the date."""
    now, last = Standing.of(record.task), record.messages.order_by("pk").last()
    if last is None and now.status == OPEN:
        return None
    task, told = record.task, last.standing if last else Standing(None, OPEN, "")
    if told == now:
        return Draft(WORDS.follow_up(scheme, now), "", due=False)
    given = None if task.answer is None else label_by(task.pk, task.owner)
    edits = _edits(task) if now.status == REOPENED else []
    subject, _, body = WORDS.feedback(scheme, task, told, now, given, edits).partition("\n\n")
    return Draft(subject, body, due=True)


def _edits(task: Task) -> list[str]:
    """The fields that have been changed since it was last reopened."""
    since = task.events.filter(action="reopened").values_list("pk", flat=True).last() or 0
    edits = task.events.filter(action="edited", pk__gt=since).values_list("detail", flat=True)
    return list(dict.fromkeys(name for each in edits for name in each["fields"]))


@receiver(standing_changed)
def on_standing_changed(project: Project, states: Sequence[State], **_: Any) -> None:
    """All but the crowd's answer waits a while, so that an expert can edit the message and a slip is never told."""
    if project.slug != SITE_SLUG:
        return
    for held in (False, True):
        if tasks := [state.id for state in states if held == (state.answer is None or state.gold is not None)]:
            hold = timedelta(minutes=current_scheme().spec.feedback.hold_minutes if held else 0)
            reschedule(write_feedback, {f"standing {task}": {"task": task} for task in tasks}, hold)


@job
def write_feedback(task: int, by_mail: bool = True) -> None:
    scheme = current_scheme()
    with changing(scheme.project):
        record = Record.objects.select_related("task", "recorder").filter(task_id=task, task__paused=False).first()
        if record and (draft := draft_for(scheme, record)) and draft.due:
            _send(record, by_mail, subject=draft.subject, body=draft.body)


def send_edited(user: User, record_id: uuid.UUID, body: str, *, seen: int) -> None:
    """In place of the message that is due or, if that has gone, after it. `seen` is the answer written about."""
    with acting(user, Role.EXPERT) as project:
        if not (body := body.strip().replace("\r\n", "\n")):
            raise InputError("The message is empty.")
        record = Record.objects.select_related("task", "recorder").get(pk=record_id)
        if (draft := draft_for(current_scheme(), record)) is None or record.task.answer != seen:
            raise Conflict("The record's answer has changed since you began, so nothing was sent. Check your text.")
        _send(record, True, subject=draft.subject, body=body, edited=True)
        record_event(project, user.worker, "wrote to the recorder", record.task_id)


def _send(record: Record, by_mail: bool, **fields: Any) -> None:
    fields |= Standing.of(record.task)._asdict() | {"to_mail": by_mail and mail.wants_mail(record.recorder)}
    message = record.messages.create(unread_by=record.recorder, **fields)
    if message.to_mail:
        enqueue(mail_feedback, key=f"feedback {record.key}", message=message.pk)


def count_unread(user: User) -> int:
    ((number,),) = select("SELECT COUNT(*) FROM learning_message WHERE unread_by_id = %s", [user.pk])
    return int(number)


def mark_read(user: User, shown: Q) -> None:
    if unread := list(user.unread_messages.filter(shown).values_list("pk", flat=True)):
        with writing():
            Message.objects.filter(pk__in=unread).update(unread_by=None)


@job
def mail_feedback(message: int) -> None:
    """With any others of its record that are waiting, in order: a retry may be hours later than a newer message.

    While the mail server was down, the person may have left or opted out, or the answer been corrected.
    """
    if (record := Record.objects.select_related("recorder").filter(messages=message).first()) is None:
        return
    for each in list(record.messages.filter(to_mail=True).order_by("pk")):
        corrected = any(later.standing.claim != each.standing.claim for later in record.messages.filter(pk__gt=each.pk))
        if not corrected and mail.wants_mail(record.recorder):
            _mail(record, f"{each.subject}\n\n{each.body}", each.token)
        with writing():
            Message.objects.filter(pk=each.pk).update(to_mail=False)


def _mail(record: Record, letter: str, token: uuid.UUID) -> None:
    mail.send(record.recorder, letter, token, ("See your record", reverse("record", args=[record.id])))


def receipt_for(scheme: LiveScheme, record: Record) -> str:
    """Context for the record's answer or, until it has one, for its recorder's own identification."""
    if (code := Standing.of(record.task).answer) is None:
        code = label_by(record.task_id, record.task.owner)
    return context_of(scheme, record.id, code)


@receiver(post_save, sender=Record)
def on_saved(instance: Record, created: bool, **_: Any) -> None:
    if created and mail.mailing_for(instance.recorder) == Mailing.ALL:
        enqueue(mail_receipt, record=instance.key)


@job
def mail_receipt(record: str) -> None:
    found = Record.objects.select_related("task", "recorder").filter(pk=record).first()
    if found and mail.mailing_for(found.recorder) == Mailing.ALL:
        _mail(found, WORDS.receipt(found.messages.exists(), receipt_for(current_scheme(), found)), found.id)


def context_of(scheme: LiveScheme, record_id: uuid.UUID, code: int | None) -> str:
    """`code` is the class that the record has, or that its recorder believes it to have.

    Anyone can send a record from anywhere to see what this says of others nearby, so it knows no more than the public
    view does. It leaves out coarse records too, and measures from the record's own coarse cell.
    """
    spec, here = scheme.spec, rough_view(scheme, record_id)
    each = None if code is None else scheme.of_code(code)
    if here is None or (each and each.unusable):
        return ""
    if each and each.sensitive:
        return WORDS.nearby_private(named(spec, each))
    others = verified_records(scheme).filter(coarse=False).exclude(id=record_id)
    # A smaller circle about the cell's centre might not even hold the record.
    km = max(spec.feedback.nearby_km, 2 * spec.privacy.sensitive_blur_km)
    others = near(others, here["rough_latitude"], here["rough_longitude"], km)
    if each is None or spec.is_group(each):
        found = others.values_list("answer").annotate(records=Count("id")).order_by("-records", "answer")[:3]
        return WORDS.nearby_classes([f"{named(spec, scheme.of_code(code))} ({n:,})" for code, n in found], km)
    numbers = Counter({month_name[month]: n for month, n in sorted(by_month(others.filter(answer=code)).items())})
    peaks = [month for month, n in numbers.items() if n == max(numbers.values())]
    own = month_name[here["month"].month]
    odd_month = own if own not in numbers and numbers.total() >= FEWEST_FOR_A_SEASON else None
    return WORDS.nearby_records(named(spec, each), numbers.total(), km, list(numbers), peaks, odd_month)
