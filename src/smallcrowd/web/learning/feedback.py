"""Telling a recorder what became of their record.

A message is due whenever the record's answer differs from the one in its last message. So a job that runs twice, or
after an expert has sent their own words, finds nothing to do.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.urls import reverse

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.base.database import select, writing
from smallcrowd.web.consensus.errors import Conflict
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Label, Project, Task
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import changing
from smallcrowd.web.jobs.queue import enqueue, job
from smallcrowd.web.learning import mail
from smallcrowd.web.learning.models import Mailing, Message
from smallcrowd.web.learning.nearby import context_of
from smallcrowd.web.learning.wording import Result, lesson, named, verdict
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.scheme import SITE_SLUG, LiveScheme, current_scheme
from smallcrowd.web.schemes.spec import SchemeClass

THANKS = "Thank you for your record."


@dataclass(frozen=True)
class Draft:
    subject: str
    body: str
    due: bool
    """False once the recorder has been told of this answer."""


def result_of(scheme: LiveScheme, task: Task) -> Result | None:
    if task.answer is None:
        return None
    return Result(scheme.of_code(task.answer), task.gold is not None, task.probability, task.n_labels)


def label_by(task_id: int, worker: str) -> int | None:
    return Label.objects.filter(task_id=task_id, worker=worker).values_list("label", flat=True).first()


def draft_for(scheme: LiveScheme, record: Record) -> Draft | None:
    """None while the record has no answer. It names neither the place nor the date."""
    spec, task = scheme.spec, record.task
    if (result := result_of(scheme, task)) is None:
        return None
    last, title = record.messages.order_by("pk").last(), result.answer.name
    code = label_by(task.pk, task.owner)
    given: SchemeClass | None = None if code is None else scheme.of_code(code)
    teaching = lesson(spec, given, result.answer)
    if task.verdict_comment:
        teaching.insert(0, f"The expert adds: {task.verdict_comment}")
    if result.answer.unusable:
        teaching.append("We cannot use it as a record, but please do keep sending them.")
    if last is None:
        return Draft(f"Your record: {title}", "\n\n".join([f"{THANKS} {verdict(spec, result)}", *teaching]), True)
    if last.answer != task.answer:
        start = f"This is a correction: we told you that your record was {named(spec, scheme.of_code(last.answer))}."
        return Draft(f"A correction: {title}", "\n\n".join([f"{start} {verdict(spec, result)}", *teaching]), True)
    if result.by_expert and not last.by_expert:
        return Draft(
            f"Confirmed: {title}", f"{THANKS} {verdict(spec, result)} That confirms what volunteers said.", True
        )
    return Draft(f"More about your record: {title}", "", False)


def on_answered(project: Project, states: Sequence[State], **_: Any) -> None:
    if project.slug != SITE_SLUG:
        return
    for state in states:
        if state.answer is not None:
            by_expert = state.gold is not None
            hold = timedelta(minutes=current_scheme().spec.feedback.hold_minutes if by_expert else 0)
            enqueue(write_feedback, delay=hold, task=state.id, answer=state.answer, by_expert=by_expert)


@job
def write_feedback(task: int, answer: str, by_expert: bool) -> None:
    scheme = current_scheme()
    with changing(scheme.project):
        record = Record.objects.select_related("task", "recorder").filter(task_id=task, task__paused=False).first()
        # A later answer has a job of its own, and its expert has their own time to edit.
        if record and (record.task.answer, record.task.gold is not None) == (scheme.codes[answer], by_expert):
            draft = draft_for(scheme, record)
            if draft and draft.due:
                _send(record, scheme.codes[answer], subject=draft.subject, body=draft.body)


def send_edited(user: User, record_id: uuid.UUID, body: str, *, seen: int, token: uuid.UUID) -> None:
    """In place of the message that is due or, if that has gone, after it. `seen` is the answer written about."""
    require(user, Role.EXPERT)
    scheme = current_scheme()
    if not (body := body.strip().replace("\r\n", "\n")):
        raise InputError("The message is empty.")
    # A form that is sent again with other words is a new message.
    token = uuid.uuid5(token, body)
    with changing(scheme.project):
        if Message.objects.filter(token=token).exists():
            return
        record = Record.objects.select_related("task", "recorder").get(pk=record_id)
        if (draft := draft_for(scheme, record)) is None or record.task.answer != seen:
            raise Conflict("The record's answer has changed since you began, so nothing was sent. Check your text.")
        _send(record, seen, subject=draft.subject, body=body, edited=True, token=token)
        record_event(scheme.project, user.worker, "wrote to the recorder", record.task_id)


def _send(record: Record, answer: int, **fields: Any) -> None:
    wanted, by_expert = mail.mailing_for(record.recorder) != Mailing.NONE, record.task.gold is not None
    fields |= {"answer": answer, "by_expert": by_expert, "to_mail": wanted, "unread_by": record.recorder}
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
        corrected = record.messages.filter(pk__gt=each.pk).exclude(answer=each.answer).exists()
        if not corrected and mail.mailing_for(record.recorder) != Mailing.NONE:
            _mail(record, each.subject, each.body, each.token)
        with writing():
            Message.objects.filter(pk=each.pk).update(to_mail=False)


def _mail(record: Record, subject: str, body: str, token: uuid.UUID) -> None:
    mail.send(record.recorder, subject, body, token, ("See your record", reverse("record", args=[record.id])))


def receipt_for(scheme: LiveScheme, record: Record) -> str:
    """Context for the record's answer or, until it has one, for its recorder's own identification."""
    code = record.task.answer if record.task.answer is not None else label_by(record.task_id, record.task.owner)
    return context_of(scheme, record.id, None if code is None else scheme.project.classes[code])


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
