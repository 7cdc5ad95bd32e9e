"""Which records are before an expert, and narrowing them down.

A verdict in the audit must owe nothing to the crowd. So whatever shows or goes by the class that volunteers favour
leaves out the `BLIND` tasks, which an expert meets one at a time and without a hint.
"""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User, require
from smallcrowd.web.base.database import marks
from smallcrowd.web.base.spelling import search_words
from smallcrowd.web.consensus import Project, Task, expert_queue
from smallcrowd.web.records import Record
from smallcrowd.web.records.words import among, having_all, ids_if_few

BLIND = Q(verdict_status="") & (Q(audit=True) | Q(reopened=True) | Q(label__isnull=True))
"""A reopened record is to get a fresh look, and one that nothing has identified has no class to show."""
PROPOSED = Case(
    When(BLIND, then=None),
    When(verdict_status="", then=F("label")),
    default=Coalesce("gold", "plausible_label"),
)
"""The class that a list may show for a task: its verdict, or else the crowd's leading class."""


def may_judge_own(user: User) -> bool:
    """Only a site's one expert may, since their records would otherwise wait for ever."""
    return not User.objects.filter(role__gte=Role.EXPERT, is_active=True).exclude(pk=user.pk).exists()


def is_barred(user: User, record: Record) -> bool:
    return record.recorder_id == user.pk and not may_judge_own(user)


def check_not_own(user: User, record: Record) -> None:
    require(user, Role.EXPERT)
    if is_barred(user, record):
        raise InputError("This record is your own, so another expert must give, change or reopen its verdict.")


def waiting_for(user: User, project: Project) -> QuerySet[Task]:
    """The experts' queue, less this expert's own records."""
    require(user, Role.EXPERT)
    waiting = expert_queue(project)
    return waiting if may_judge_own(user) else waiting.exclude(owner=user.worker)


def answered(user: User, project: Project) -> QuerySet[Task]:
    """The latest first."""
    require(user, Role.EXPERT)
    tasks = project.tasks.filter(answered_at__isnull=False, past=False, paused=False, suspended=False)
    return tasks.order_by("-answered_at", "-pk")


def with_words(tasks: QuerySet[Task], text: str, codes: Sequence[int]) -> QuerySet[Task]:
    """`text` is a record's address or id, or words for `having_all`. Records of the classes `codes` match too."""
    with suppress(ValueError):
        return tasks.filter(key=str(uuid.UUID(text.strip("/").rpartition("/")[2])))
    if not (words := search_words(text)):
        return tasks.none()
    found, few = having_all(words)
    if codes:
        tasks, found = tasks.alias(shown=PROPOSED), Q(shown__in=codes) | found
        by_class = f"SELECT id FROM consensus_task WHERE COALESCE(gold, plausible_label, label) IN ({marks(codes)})"
        few = None if few is None or (named := ids_if_few(by_class, codes)) is None else few + named
    if few is None:
        return tasks.filter(found)
    # Given the list's own conditions, SQLite would read all of the list's index to spare itself the sorting.
    listed = Exists(tasks.filter(found, pk=OuterRef("pk")))
    return Task.objects.filter(listed, among(few)).order_by(*tasks.query.order_by)
