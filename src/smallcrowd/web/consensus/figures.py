"""How a project is doing. Past, paused and suspended tasks are left out."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from django.db.models import Q
from django.utils import timezone

from smallcrowd.quality.intervals import wilson
from smallcrowd.stopping.dominance import counts
from smallcrowd.web.consensus.drift import checked_tasks, latest_drift, since_drift
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.snapshots import summary
from smallcrowd.web.consensus.state import Phase

MOST_PERIODS = 26
RECENT = 50
"""The checks that recent accuracy is taken over."""


@dataclass(frozen=True)
class Accuracy:
    """Of the audited tasks that the rule in force would have accepted, how many an expert then found right.

    Under an overall promise it is of all audited tasks, and those that the rule left to an expert count as right.
    It counts the tasks that the promise does, and starts afresh with each new one.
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
    """Without an expert."""
    by_machine: int
    """Of those, without a label either."""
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
    confusion: Counter[tuple[str, str]]
    """Audited tasks by (gold, the crowd's leading class), since the latest drift began."""


@dataclass(frozen=True, slots=True)
class _Answer:
    day: date
    hours: float
    n_labels: int
    by_crowd: bool
    right: bool | None
    promised: bool
    """Whether it tests the present promise, and not an earlier one."""


@summary
def figures(project: Project) -> Figures:
    live = project.tasks.filter(past=False, paused=False, suspended=False)
    drift, checks = latest_drift(project), _checks(project)
    zone, answers, arrivals = timezone.get_current_timezone(), [], Counter[date]()
    confusion, waiting, n_labels = Counter[tuple[str, str]](), Counter[bool](), 0
    columns = "created_at", "answered_at", "n_labels", "gold", "audit", "label", "pk", "priority", "verdict_status"
    for row in live.values_list(*columns).order_by("answered_at", "pk").iterator():
        created, answered, n, gold, audit, label, pk, priority, judged = row
        arrivals[created.astimezone(zone).date()] += 1
        n_labels += n
        if answered is None:
            waiting[priority is not None] += 1
            continue
        checked = audit and gold is not None
        hours = (answered - created).total_seconds() / 3600
        answers.append(_Answer(answered.astimezone(zone).date(), hours, n, not judged, *checks.get(pk, (None, False))))
        if checked and label is not None and (drift is None or answered >= drift.began_at):
            confusion[project.class_at(gold), project.class_at(label)] += 1
    today = timezone.localdate()
    first = min(arrivals, default=today)
    span = (today - first).days + 1
    days = 1 if span <= MOST_PERIODS else 7 * -(-span // (7 * MOST_PERIODS))
    starts = [first + timedelta(offset) for offset in range(0, span, days)]
    periods = [_period(start, start + timedelta(days), answers, arrivals) for start in starts]
    audit = project.tasks.filter(audit=True, paused=False, suspended=False)
    audited = audit.filter(since_drift(project), gold__isnull=False, phase=Phase.JUDGED, n_labels__gt=0).count()
    pending = audit.filter(Q(gold__isnull=True, verdict_status="") | Q(gold__isnull=False, phase=Phase.FILLING)).count()
    unsure = audit.filter(gold__isnull=True, stop_status="accepted").exclude(verdict_status="").count()
    overall = _period(first, date.max, answers, arrivals)
    return Figures(
        arrivals.total(), n_labels, waiting[False], waiting[True], audited, pending, unsure, overall, periods, confusion
    )


def _checks(project: Project) -> dict[int, tuple[bool, bool]]:
    """For each task that a promise counts: whether it was right, and whether that promise is the present one.

    While nothing is accepted there is none, and the earlier ones stand in.
    """
    accepting = project.rules.filter(Q(certified=True) | Q(version=project.rule_version if project.accepts else 0))
    if (last := accepting.defer("content").order_by("version").last()) is None:
        return {}
    overall = rule_of(project).overall_accuracy is not None if project.accepts else project.overall
    since, checks = project.promised_from if project.accepts else 0, {}
    rows = checked_tasks(project).filter(past=False, version__lte=last.version)
    for pk, stop, label, gold, version in rows.values_list("pk", "stop_status", "stop_label", "gold", "version"):
        answer = label if stop == "accepted" else gold
        covered = stop == "accepted" or (overall and version >= since)
        if covered and counts(project.class_at(answer), project.class_at(gold), last.forecast.get("dominant_class")):
            checks[pk] = answer == gold, version >= since
    return checks


def _period(start: date, end: date, answers: list[_Answer], arrivals: Counter[date]) -> Period:
    so_far = [each for each in answers if each.day < end]
    within = [each for each in so_far if each.day >= start]
    checks = [bool(each.right) for each in so_far if each.promised]
    # The chart of recent accuracy goes back to earlier promises too, so that a fall stays in view.
    recent = (checks or [each.right for each in so_far if each.right is not None and end < date.max])[-RECENT:]
    return Period(
        start,
        len(within),
        sum(each.by_crowd for each in within),
        sum(each.by_crowd and not each.n_labels for each in within),
        sum(each.n_labels for each in within) / len(within) if within else None,
        median(each.hours for each in within) if within else None,
        Accuracy(sum(checks), len(checks)),
        Accuracy(sum(recent), len(recent)),
        sum(n for day, n in arrivals.items() if day < end) - len(so_far),
    )
