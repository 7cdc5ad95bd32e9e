"""Reports, and what coordinators do about them. Everything here can be undone."""

from collections.abc import Iterable

from django.db.models import QuerySet

from smallcrowd.web.accounts import Role, User
from smallcrowd.web.consensus import discounts, record_event, tasks
from smallcrowd.web.jobs.queue import enqueue
from smallcrowd.web.records import Record, Report, acting
from smallcrowd.web.records.actions import skip
from smallcrowd.web.verification.models import HiddenWithAll
from smallcrowd.web.verification.notices import mail_report

REPORTED, DISMISSED = "reported", "reports dismissed"


def report_record(user: User, record: Record, reason: str) -> None:
    """Coordinators are mailed when a record joins their list, and not for each further report of it."""
    with acting(user, Role.VOLUNTEER) as project:
        skip(user, record.id)
        first = not record.reports.exists()
        report, _ = Report.objects.update_or_create(record=record, reporter=user, defaults={"reason": reason})
        record_event(project, user.worker, REPORTED, record.task_id, note=reason)
        if first:
            for coordinator in User.objects.filter(role=Role.COORDINATOR, is_active=True).exclude(pk=user.pk):
                enqueue(mail_report, report=report.pk, user=coordinator.pk)


def reported() -> QuerySet[Record]:
    """The records that wait for a coordinator. A hidden one keeps its reports, to say why it was hidden."""
    return Record.objects.filter(pk__in=Report.objects.values("record"), task__paused=False)


def hide_records(user: User, records: Iterable[Record], hidden: bool = True, note: str = "") -> None:
    """Showing a record, hidden or not, says that it is fine, and so dismisses its reports."""
    with acting(user, Role.COORDINATOR) as project:
        for record in list(records):
            tasks.pause_task(project, record.key, hidden, by=user.worker, note=note)
            HiddenWithAll.objects.filter(record=record).delete()
            if not hidden and (number := record.reports.all().delete()[0]):
                record_event(project, user.worker, DISMISSED, record.task_id, reports=number, note=note)


def hide_all(user: User, recorder: User, note: str = "") -> int:
    """Returns how many records were showing until now."""
    with acting(user, Role.COORDINATOR) as project:
        records = list(recorder.records.filter(task__paused=False))
        for record in records:
            tasks.pause_task(project, record.key, by=user.worker, note=note)
        HiddenWithAll.objects.bulk_create(HiddenWithAll(record=record) for record in records)
        detail = {"worker": recorder.worker, "records": len(records), "note": note}
        record_event(project, user.worker, "all records hidden", None, **detail)
    return len(records)


def undo_hide_all(user: User, recorder: User, note: str = "") -> int:
    """Records that were hidden one by one stay hidden, and reports that were open are open again."""
    with acting(user, Role.COORDINATOR) as project:
        marks = HiddenWithAll.objects.filter(record__recorder=recorder)
        keys = [str(each) for each in marks.values_list("record", flat=True)]
        for key in keys:
            tasks.pause_task(project, key, False, by=user.worker, note=note)
        marks.delete()
        record_event(project, user.worker, "hiding all undone", worker=recorder.worker, records=len(keys), note=note)
    return len(keys)


def discount(user: User, volunteer: User, discounted: bool = True, note: str = "") -> discounts.Effect:
    with acting(user, Role.COORDINATOR) as project:
        return discounts.discount_worker(project, volunteer.worker, discounted, by=user.worker, note=note)
