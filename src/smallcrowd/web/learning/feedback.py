"""Telling a recorder what became of their record.

A message is due whenever the record's `Standing` differs from the one in its last message. So a job that runs twice, or
after an expert has sent their own words, finds nothing to do.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import reverse

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.base.database import select, writing
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus.events import record_event, standing_changed
from smallcrowd.web.consensus.models import SURE, Label, Project, Task, VerdictStatus
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import changing
from smallcrowd.web.jobs.queue import enqueue, job, reschedule
from smallcrowd.web.learning import mail
from smallcrowd.web.learning.models import OPEN, REOPENED, Mailing, Message, Standing
from smallcrowd.web.learning.nearby import context_of
from smallcrowd.web.learning.wording import Result, lesson, listing, named, verdict
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.scheme import SITE_SLUG, LiveScheme, current_scheme

THANKS = "Thank you for your record."


@dataclass(frozen=True)
class Draft:
    subject: str
    body: str
    due: bool
    """False once the recorder has been told of this."""


def result_of(scheme: LiveScheme, task: Task) -> Result | None:
    if task.answer is None:
        return None
    return Result(scheme.of_code(task.answer), task.gold is not None, task.probability, task.n_labels, task.machine)


def label_by(task_id: int, worker: str) -> int | None:
    return Label.objects.filter(task_id=task_id, worker=worker).values_list("label", flat=True).first()


def draft_for(scheme: LiveScheme, record: Record) -> Draft | None:
    """None while there has never been anything to tell. It names neither the place nor the date."""
    now, last = Standing.of(record.task), record.messages.order_by("pk").last()
    if last is None and now.status == OPEN:
        return None
    told, title = last.standing if last else Standing(None, OPEN, ""), _title(scheme, now)
    if told == now:
        return Draft(f"More about your record: {title}", "", False)
    news, *teaching = _news(scheme, record, now)
    if told.status in (OPEN, REOPENED):
        subject, start = "Your record", THANKS
    elif now.status in (OPEN, REOPENED):
        subject, start = "Your record", f"We told you that your record {_claim(scheme, told)}."
    elif told.answer == now.answer and told.status not in SURE and now.status in SURE:
        subject, start = "Confirmed", THANKS
    elif told.claim == now.claim:
        subject, start = "More about your record", "The verdict has been amended, but its answer is the same."
    else:
        subject, start = "A correction", f"This is a correction: we told you that your record {_claim(scheme, told)}."
    return Draft(f"{subject}: {title}", "\n\n".join([f"{start} {news}", *teaching]), True)


def _title(scheme: LiveScheme, now: Standing) -> str:
    if now.answer is None:
        return now.status or "open again"
    return scheme.of_code(now.answer).name + f" ({now.status})" * (now.status == VerdictStatus.PLAUSIBLE)


def _claim(scheme: LiveScheme, told: Standing) -> str:
    if told.answer is None:
        return "could not be verified"
    verb = "may well be" if told.status == VerdictStatus.PLAUSIBLE else "was"
    return f"{verb} {named(scheme.spec, scheme.of_code(told.answer))}"


def _news(scheme: LiveScheme, record: Record, now: Standing) -> list[str]:
    """Paragraphs. Only a sure answer has a lesson."""
    task, added = record.task, [f"The expert adds: {now.comment}"] * bool(now.comment)
    if result := result_of(scheme, task):
        code = label_by(task.pk, task.owner)
        unsure = now.status == VerdictStatus.CONSIDERED_CORRECT
        considered = " They consider this correct, but are not certain." * unsure
        teaching = lesson(scheme.spec, None if code is None else scheme.of_code(code), result.answer)
        teaching += ["We cannot use it as a record, but please do keep sending them."] * result.answer.unusable
        return [verdict(scheme.spec, result) + considered, *added, *teaching]
    if now.status == REOPENED:
        since = task.events.filter(action="reopened").values_list("pk", flat=True).last() or 0
        edits = task.events.filter(action="edited", pk__gt=since).values_list("detail", flat=True)
        saved = list(dict.fromkeys(name for each in edits for name in each["fields"]))
        news = (
            "It has been reopened, and has no answer until an expert has taken a fresh look. You can edit it till then."
        )
        return [news, *([f"Your change to the {listing(saved)} is saved."] if saved else [])]
    if now.status == OPEN:
        return ["The identifications that count for it have since changed, so it has no answer for now."]
    if now.answer is None:
        return ["An expert could not tell what it is, so it is not published.", *added]
    return [f"An expert thinks that it {_claim(scheme, now)}, but cannot be sure from the photos.", *added]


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
    require(user, Role.EXPERT)
    scheme = current_scheme()
    if not (body := body.strip().replace("\r\n", "\n")):
        raise InputError("The message is empty.")
    with changing(scheme.project):
        record = Record.objects.select_related("task", "recorder").get(pk=record_id)
        if (draft := draft_for(scheme, record)) is None or record.task.answer != seen:
            raise Conflict("The record's answer has changed since you began, so nothing was sent. Check your text.")
        _send(record, True, subject=draft.subject, body=body, edited=True)
        record_event(scheme.project, user.worker, "wrote to the recorder", record.task_id)


def _send(record: Record, by_mail: bool, **fields: Any) -> None:
    wanted = by_mail and mail.wants_mail(record.recorder)
    fields |= Standing.of(record.task)._asdict() | {"to_mail": wanted, "unread_by": record.recorder}
    message = Message.objects.create(record=record, **fields)
    if wanted:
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
    record = Record.objects.select_related("recorder").filter(messages=message).first()
    if record is None:
        return
    for each in list(record.messages.filter(to_mail=True).order_by("pk")):
        corrected = any(later.standing.claim != each.standing.claim for later in record.messages.filter(pk__gt=each.pk))
        if not corrected and mail.wants_mail(record.recorder):
            _mail(record, each.subject, each.body, each.token)
        with writing():
            Message.objects.filter(pk=each.pk).update(to_mail=False)


def _mail(record: Record, subject: str, body: str, token: uuid.UUID) -> None:
    mail.send(record.recorder, subject, body, token, ("See your record", reverse("record", args=[record.id])))


def receipt_for(scheme: LiveScheme, record: Record) -> str:
    """Context for the record's answer or, until it has one, for its recorder's own identification."""
    if (code := Standing.of(record.task).answer) is None:
        code = label_by(record.task_id, record.task.owner)
    return context_of(scheme, record.id, None if code is None else scheme.project.classes[code])


@receiver(post_save, sender=Record)
def on_saved(instance: Record, created: bool, **_: Any) -> None:
    if created and mail.mailing_for(instance.recorder) == Mailing.ALL:
        enqueue(mail_receipt, record=instance.key)


@job
def mail_receipt(record: str) -> None:
    found = Record.objects.select_related("task", "recorder").filter(pk=record).first()
    if found and mail.mailing_for(found.recorder) == Mailing.ALL:
        promise = " We will write again when it is identified." * (not found.messages.exists())
        paragraphs = [THANKS + promise, receipt_for(current_scheme(), found)]
        _mail(found, "Thank you for your record", "\n\n".join(filter(None, paragraphs)), found.id)
