"""What experts do to records. Each function takes the acting user, checks that they may, and is one transaction."""

import uuid

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User
from smallcrowd.web.base.errors import Conflict, NotFound
from smallcrowd.web.consensus import SURE, Task, VerdictStatus, changing, gold
from smallcrowd.web.records import Record, acting, check_among, current_scheme, note_sensitive
from smallcrowd.web.records.actions import skip
from smallcrowd.web.verification.discussion import make_correction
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

    Agreeing with another expert's verdict is stored as a confirmation, and then this returns True.
    """
    scheme = current_scheme()
    with changing(scheme.project):
        record = _record_for(user, record_id)
        if status != VerdictStatus.UNABLE_TO_VERIFY:
            check_among(scheme.offered, label)
            note_sensitive(scheme, record_id, label)
        by = user.worker
        if confirming := record.task.gold_by != by and agrees(record.task, scheme.codes.get(label), status):
            gold.confirm_verdict(scheme.project, record.key, by=by, status=status, comment=comment)
        else:
            gold.give_verdict(scheme.project, record.key, label, by=by, seen=seen, status=status, comment=comment)
        gold.query_task(scheme.project, record.key, False)
        skip(user, record_id)
    return confirming


def agrees(task: Task, code: int | None, status: VerdictStatus) -> bool:
    """Whether this says what the task's verdict does. The two sure statuses count as one."""
    if status in SURE:
        return task.gold is not None and task.gold == code
    return task.verdict_status == status and task.plausible_label in (None, code)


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
    with acting(user, Role.EXPERT) as project:
        record = _record_for(user, record_id)
        gold.reopen_task(project, record.key, by=user.worker, note=note)
        gold.query_task(project, record.key, False)
        make_correction(record)


def _record_for(user: User, record_id: uuid.UUID) -> Record:
    record = Record.objects.select_related("task").filter(pk=record_id).first()
    if record is None or (record.task.paused and not user.is_coordinator):
        raise NotFound("This record has just been removed.")
    check_not_own(user, record)
    return record
