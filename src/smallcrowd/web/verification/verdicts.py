"""What experts do to records. Each function takes the acting user, checks that they may, and is one transaction."""

import uuid
from datetime import timedelta

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.models import User
from smallcrowd.web.consensus import gold
from smallcrowd.web.consensus.errors import Conflict, NotFound
from smallcrowd.web.consensus.models import SURE, Task, VerdictStatus
from smallcrowd.web.consensus.store import changing
from smallcrowd.web.jobs.queue import enqueue
from smallcrowd.web.records.actions import check_offered, note_sensitive, skip
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification.notices import mail_unsure_verdict
from smallcrowd.web.verification.queue import PROPOSED, check_not_own


def give_verdict(
    user: User,
    record_id: uuid.UUID,
    label: str,
    seen: str = "",
    *,
    status: VerdictStatus = VerdictStatus.CORRECT,
    comment: str = "",
) -> bool:
    """`seen` is the gold that the expert was shown, if any.

    Agreeing with another expert's sure verdict is stored as a confirmation, and then this returns True.
    """
    scheme = current_scheme()
    with changing(scheme.project):
        record = _record_for(user, record_id)
        if status != VerdictStatus.UNABLE_TO_VERIFY:
            check_offered(scheme, label)
            note_sensitive(scheme, record_id, label)
        task, by = record.task, user.worker
        confirming = status in SURE and task.gold == scheme.codes[label] and task.gold_by != by
        if confirming:
            gold.confirm_verdict(scheme.project, record.key, by=by, status=status, comment=comment)
        else:
            gold.give_verdict(scheme.project, record.key, label, by=by, seen=seen, status=status, comment=comment)
        gold.query_task(scheme.project, record.key, False)
        skip(user, record_id)
        if status not in SURE:
            hold = timedelta(minutes=scheme.spec.feedback.hold_minutes)
            event = task.events.filter(action__startswith="verdict").latest("pk").pk
            enqueue(mail_unsure_verdict, delay=hold, record=record.key, status=status.value, event=event)
    return confirming


def confirm_proposed(user: User, record_id: uuid.UUID, code: int, *, status: VerdictStatus, comment: str) -> None:
    """Agrees with the class that a list showed for a record. One that must be judged blind is refused."""
    scheme = current_scheme()
    with changing(scheme.project):
        task = _record_for(user, record_id).task
        if not Task.objects.alias(shown=PROPOSED).filter(pk=task.pk, shown=code).exists():
            raise Conflict("This is no longer the class proposed for the record.")
        if status not in SURE or not can_be_ticked(user, task):
            raise InputError("This record must be opened to give it a verdict.")
        give_verdict(user, record_id, scheme.project.classes[code], status=status, comment=comment)


def can_be_ticked(user: User, task: Task) -> bool:
    """A recorder's message and a colleague's doubt must be read first, and nobody confirms their own verdict."""
    return not task.queried and (not task.verdict_status or (task.gold is not None and task.gold_by != user.worker))


def reopen(user: User, record_id: uuid.UUID, note: str = "") -> None:
    project = current_scheme().project
    with changing(project):
        record = _record_for(user, record_id)
        gold.reopen_task(project, record.key, by=user.worker, note=note)
        gold.query_task(project, record.key, False)


def _record_for(user: User, record_id: uuid.UUID) -> Record:
    record = Record.objects.select_related("task").filter(pk=record_id).first()
    if record is None or (record.task.paused and not user.is_coordinator):
        raise NotFound("This record has just been removed.")
    check_not_own(user, record)
    return record
