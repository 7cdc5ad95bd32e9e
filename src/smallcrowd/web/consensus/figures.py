"""How a project is doing. Past, paused and suspended tasks are left out."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from django.db.models import Q
from django.utils import timezone

from smallcrowd.quality.intervals import wilson
from smallcrowd.web.consensus.drift import latest_drift, since_drift
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.snapshots import summary

MOST_PERIODS = 26
RECENT = 50
"""The checks that recent accuracy is taken over."""


@dataclass(frozen=True)
class Accuracy:
    """Of the audited tasks that the rule in force would have accepted, how many an expert then found right.

    Under an overall promise it is of all audited tasks, and those that the rule left to an expert count as right.
    """

    right: int
    checked: int

    @property
    def share(self) -> float | None:
        return self.right / self.checked if self.checked else None

    @property
    def interval(self) -> tuple[float, float]:
        low, high = wilson(self.right, self.checked)
        return float(low), float(high)


@dataclass(frozen=True)
class Period:
    """Figures for the tasks answered in a period. Accuracy and backlog are as they stood at its end."""

    start: date
    answered: int
    by_crowd: int
    labels_per_task: float | None
    median_hours: float | None
    accuracy: Accuracy
    recent: Accuracy
    backlog: int

    @property
    def saved(self) -> float | None:
        return self.by_crowd / self.answered if self.answered else None


@dataclass(frozen=True)
class Figures:
    tasks: int
    labels: int
    with_crowd: int
    with_experts: int
    audited: int
    """Audited tasks with gold and a complete crowd: what a rule can be certified on. Past ones count here."""
    audit_pending: int
    audit_unsure: int
    """Audited tasks that the rule would have accepted, but on which the expert was unsure. No accuracy counts them."""
    overall: Period
    periods: list[Period]
    days_per_period: int
    confusion: Counter[tuple[str, str]]
    """Audited tasks by (gold, the crowd's leading class), since the latest drift began."""


@dataclass(frozen=True, slots=True)
class _Answer:
    day: date
    hours: float
    n_labels: int
    by_crowd: bool
    right: bool | None


@summary
def figures(project: Project) -> Figures:
    live = project.tasks.filter(past=False, paused=False, suspended=False)
    drift = latest_drift(project)
    zone, answers, arrivals = timezone.get_current_timezone(), [], Counter[date]()
    confusion, waiting, n_labels = Counter[tuple[str, str]](), Counter[bool](), 0
    columns = "created_at", "answered_at", "n_labels", "gold", "audit", "label", "stop_status", "stop_label", "priority"
    for row in live.values_list(*columns, "verdict_status").order_by("answered_at", "pk").iterator():
        created, answered, n, gold, audit, label, stop, stop_label, priority, judged = row
        arrivals[created.astimezone(zone).date()] += 1
        n_labels += n
        if answered is None:
            waiting[priority is not None] += 1
            continue
        checked = audit and gold is not None
        covered = stop == "accepted" or (project.overall and stop == "expert")
        right = stop == "expert" or stop_label == gold if checked and covered else None
        hours = (answered - created).total_seconds() / 3600
        answers.append(_Answer(answered.astimezone(zone).date(), hours, n, not judged, right))
        if checked and label is not None and (drift is None or answered >= drift.began_at):
            confusion[project.classes[gold], project.classes[label]] += 1
    today = timezone.localdate()
    first = min(arrivals, default=today)
    span = (today - first).days + 1
    days = 1 if span <= MOST_PERIODS else 7 * -(-span // (7 * MOST_PERIODS))
    starts = [first + timedelta(offset) for offset in range(0, span, days)]
    periods = [_period(start, start + timedelta(days), answers, arrivals) for start in starts]
    audit = project.tasks.filter(audit=True, paused=False, suspended=False)
    audited = audit.filter(since_drift(project), gold__isnull=False, wants_labels=False, n_labels__gt=0).count()
    pending = audit.filter(Q(gold__isnull=True, verdict_status="") | Q(gold__isnull=False, wants_labels=True)).count()
    unsure = audit.filter(gold__isnull=True, stop_status="accepted").exclude(verdict_status="").count()
    overall = _period(first, date.max, answers, arrivals)
    return Figures(
        arrivals.total(),
        n_labels,
        waiting[False],
        waiting[True],
        audited,
        pending,
        unsure,
        overall,
        periods,
        days,
        confusion,
    )


def _period(start: date, end: date, answers: list[_Answer], arrivals: Counter[date]) -> Period:
    so_far = [each for each in answers if each.day < end]
    within = [each for each in so_far if each.day >= start]
    checks = [each.right for each in so_far if each.right is not None]
    return Period(
        start,
        len(within),
        sum(each.by_crowd for each in within),
        sum(each.n_labels for each in within) / len(within) if within else None,
        median(each.hours for each in within) if within else None,
        Accuracy(sum(checks), len(checks)),
        Accuracy(sum(checks[-RECENT:]), len(checks[-RECENT:])),
        sum(n for day, n in arrivals.items() if day < end) - len(so_far),
    )
