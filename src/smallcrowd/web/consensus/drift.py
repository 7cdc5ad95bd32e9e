"""Watching the audit for a fall in accuracy, and what follows from one. The test is `stopping.drift`'s.

The ids of `Decision` rows serve as the clock. They follow the order in which the rule stopped on tasks, also within one
batch, and whatever the order in which experts come to them.
"""

from typing import Any

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from smallcrowd.data import count, stated
from smallcrowd.stopping.dominance import coverage
from smallcrowd.stopping.drift import Check, Promise
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Decision, Drift, Project, Task
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.store import Change, stop_accepting
from smallcrowd.web.jobs.queue import enqueue

MOST_CHECKS = 5000
"""Only the latest are read, so that a verdict takes no longer in a project's tenth year."""


def watch(change: Change) -> None:
    """Stops accepting if the audit shows that the promise no longer holds.

    The test starts afresh each time, so a verdict that was corrected or withdrawn leaves no trace.
    """
    project = change.project
    if (promise := Promise.of(rule_of(project))) is None:
        return
    checks, clock = _checks(project)
    if (alarm := promise.first_alarm(checks)) is None:
        return
    last_good = clock[alarm.start - 1] if alarm.start else 0
    after = Decision.objects.filter(task__project=project, pk__gt=last_good, rule_version__gte=project.promised_from)
    first = after.earliest("pk")
    drift = project.drifts.create(
        first_decision=first.pk,
        rule_version=project.rule_version,
        label=alarm.label or "",
        target=alarm.target,
        right=alarm.right,
        checked=alarm.checked,
        began_at=first.created_at,
    )
    stop_accepting(project)
    record_event(project, "", "accepting stopped", note=finding(drift))
    enqueue("mail_drift", drift=drift.pk)


def audit_meets_target(project: Project) -> bool:
    promise = Promise.of(rule_of(project))
    return promise is not None and promise.is_met_by(_checks(project)[0])


def checked_tasks(project: Project) -> QuerySet[Any]:
    """Audited tasks on which a rule stopped before their gold, with that decision's id `first` and rule `version`."""
    audited = project.tasks.filter(audit=True, gold__isnull=False, paused=False, suspended=False)
    version = Coalesce(Min("decisions__rule_version"), "rule_version")
    return audited.exclude(stop_status="").annotate(first=Min("decisions__id"), version=version)


def _checks(project: Project) -> tuple[list[Check], list[int]]:
    """Those of the present promise, the oldest first, and the id of each one's first decision."""
    present = checked_tasks(project).filter(version__gte=project.promised_from, first__isnull=False)
    latest = present.order_by("-first")[:MOST_CHECKS]
    rows = list(latest.values_list("stop_status", "stop_label", "gold", "first", "pk"))[::-1]
    name = project.class_at
    checks = [Check(name(label) if stop == "accepted" else None, name(gold)) for stop, label, gold, *_ in rows]
    return checks, [row[3] for row in rows]


def finding(drift: Drift) -> str:
    forecast = drift.project.rules.values_list("forecast", flat=True).get(version=drift.rule_version)
    of_class = f" for the class {drift.label!r}" if drift.label else coverage(forecast.get("dominant_class"))
    return (
        f"The audit found {drift.right:,} right of {count(drift.checked, 'check')}{of_class}, "
        f"where {stated(drift.target)} was promised."
    )


def latest_drift(project: Project) -> Drift | None:
    return project.drifts.order_by("pk").last()


def since_drift(project: Project) -> Q:
    """The tasks that can vouch for a rule: those from after the latest change, or all if there was none."""
    if (drift := latest_drift(project)) is None:
        return Q()
    return Q(~Exists(Decision.objects.filter(task=OuterRef("pk"), pk__lt=drift.first_decision)), past=False)


def doubted_tasks(project: Project) -> QuerySet[Task]:
    """Those whose answer was given between a likely change and its alarm, and has not been looked at since."""
    doubted = Q(pk__in=[])
    for drift in project.drifts.all():
        accepted = Decision.objects.filter(task=OuterRef("pk"), status="accepted", pk__gte=drift.first_decision)
        doubted |= Q(Exists(accepted), rule_version__lte=drift.rule_version)
    return project.tasks.filter(doubted, answer__isnull=False, gold__isnull=True).order_by("pk")
