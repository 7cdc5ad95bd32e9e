"""Which records are before an expert, and narrowing them down.

A verdict in the audit must owe nothing to the crowd. So whatever shows or goes by the class that volunteers favour
leaves out the `BLIND` tasks, which an expert meets one at a time and without a hint.
"""

import math
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Coalesce, Cos, Radians, Sin

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.gold import expert_queue
from smallcrowd.web.consensus.models import Project, Task, VerdictStatus
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.places import Place
from smallcrowd.web.records.public import KM_PER_DEGREE

BLIND = Q(verdict_status="") & (Q(audit=True) | Q(reopened=True) | Q(n_labels=0) | Q(label__isnull=True))
"""A reopened record is to get a fresh look, and one that nobody has identified has no class to show."""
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


@dataclass(frozen=True)
class Search:
    """All that is given must hold."""

    code: int | None = None
    near: Place | None = None
    km: float = 10
    since: date | None = None
    until: date | None = None
    recorder: str = ""
    words: str = ""
    """A record's address or id, or words of its notes, place, verdict's comment or recorder's name."""
    codes_named: tuple[int, ...] = ()
    """The classes with all of `words` in their names. Their records match too."""
    status: str = ""
    """A `VerdictStatus`, or `accepted` for the crowd's answers."""

    def apply(self, tasks: QuerySet[Task]) -> QuerySet[Task]:
        tests = {"record__seen_on__gte": self.since, "record__seen_on__lte": self.until}
        tasks = tasks.filter(**{test: value for test, value in tests.items() if value})
        if self.code is not None:
            tasks = tasks.alias(shown=PROPOSED).filter(shown=self.code)
        if self.status:
            tasks = tasks.filter(verdict_status=self.status if self.status in VerdictStatus.values else "")
        if self.recorder:
            tasks = tasks.filter(_sent_by(self.recorder))
        if self.near:
            tasks = _near(tasks, self.near, self.km)
        with suppress(ValueError):
            return tasks.filter(key=str(uuid.UUID(self.words.strip("/").rpartition("/")[2])))
        found = Q()
        for word in self.words.split():
            texts = "record__notes", "record__place", "verdict_comment"
            found &= Q(_sent_by(word), *((f"{text}__icontains", word) for text in texts), _connector=Q.OR)
        if self.codes_named:
            return tasks.alias(shown=PROPOSED).filter(found | Q(shown__in=self.codes_named))
        return tasks.filter(found)

    @property
    def by_class(self) -> bool:
        return self.code is not None or bool(self.codes_named)


def _sent_by(name: str) -> Q:
    return Q(owner__in=User.objects.filter(name__icontains=name).values("worker"))


def _near(tasks: QuerySet[Task], place: Place, km: float) -> QuerySet[Task]:
    """By the exact place, which experts may see. A grid square or a vague place adds its own radius."""
    degrees = min((km + (place.uncertainty or 0) / 1000) / KM_PER_DEGREE, 180)
    there, here = Radians("record__latitude"), math.radians(place.latitude)
    apart = Cos(Radians(F("record__longitude") - place.longitude))
    closeness = Sin(there) * math.sin(here) + Cos(there) * math.cos(here) * apart
    # The strip is only for speed: it spares most rows the trigonometry.
    strip = tasks.filter(record__latitude__range=(place.latitude - degrees, place.latitude + degrees))
    return strip.alias(closeness=closeness).filter(closeness__gte=math.cos(math.radians(degrees)))
