"""What experts do to records. Each function takes the acting user, checks that they may, and is one transaction."""

import uuid

from django.db.models import QuerySet

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus import gold
from smallcrowd.web.consensus.models import Task
from smallcrowd.web.records.actions import check_offered, note_sensitive, skip
from smallcrowd.web.records.scheme import current_scheme


def may_judge_own(user: User) -> bool:
    """Only a site's one expert may, since their records would otherwise wait for ever."""
    return not User.objects.filter(role__gte=Role.EXPERT, is_active=True).exclude(pk=user.pk).exists()


def queue_for(user: User) -> QuerySet[Task]:
    """The experts' queue, less the records of suspended people and this expert's own."""
    require(user, Role.EXPERT)
    waiting = gold.expert_queue(current_scheme().project).filter(record__recorder__is_active=True)
    return waiting if may_judge_own(user) else waiting.exclude(owner=user.worker)


def give_verdict(user: User, record_id: uuid.UUID, label: str, seen: str = "") -> None:
    """`seen` is the verdict that the expert was shown, if any."""
    require(user, Role.EXPERT)
    scheme = current_scheme()
    check_offered(scheme, label)
    if user.records.filter(pk=record_id).exists() and not may_judge_own(user):
        raise InputError("This record is your own, so another expert must give its verdict.")
    with writing():
        gold.give_verdict(scheme.project, str(record_id), label, by=user.worker, seen=seen)
        note_sensitive(scheme, record_id, label)
        skip(user, record_id)


def reopen(user: User, record_id: uuid.UUID, note: str = "") -> None:
    require(user, Role.EXPERT)
    gold.reopen_task(current_scheme().project, str(record_id), by=user.worker, note=note)
