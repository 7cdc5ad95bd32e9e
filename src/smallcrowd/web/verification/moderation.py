"""Reports, and what coordinators do about them."""

from django.db.models import QuerySet

from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus import labels, tasks
from smallcrowd.web.consensus.events import shown_again
from smallcrowd.web.records.actions import skip
from smallcrowd.web.records.models import Record, Report
from smallcrowd.web.records.scheme import current_scheme


def report_record(user: User, record: Record, reason: str) -> None:
    require(user, Role.VOLUNTEER)
    with writing():
        skip(user, record.id)
        Report.objects.update_or_create(record=record, reporter=user, defaults={"reason": reason})


def hide_records(user: User, records: QuerySet[Record], hidden: bool = True) -> None:
    """Either way, the reports about them have been dealt with."""
    require(user, Role.COORDINATOR)
    project = current_scheme().project
    with writing():
        for record in list(records):
            state = tasks.pause_task(project, record.key, hidden, by=user.worker)
            if not hidden:
                shown_again.send(Record, project=project, states=[state])
            record.reports.all().delete()


def discount(user: User, volunteer: User, discounted: bool = True) -> int:
    require(user, Role.COORDINATOR)
    return labels.discount_worker(current_scheme().project, volunteer.worker, discounted, by=user.worker)
