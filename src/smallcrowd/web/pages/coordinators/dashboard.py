"""How a project is doing: the site's own, or any other in its database."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from smallcrowd.web.accounts.access import SignedIn, allow
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.drift import doubted_tasks, finding, latest_drift
from smallcrowd.web.consensus.figures import RECENT, Accuracy, Figures, figures
from smallcrowd.web.consensus.gold import expert_queue
from smallcrowd.web.consensus.jobs import is_refitting
from smallcrowd.web.consensus.machine import unembedded
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.rules import (
    forecast_of,
    gold_still_needed,
    is_certified,
    reads_embeddings,
    rule_of,
    rules_of,
    what_counts,
)
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.snapshots import snapshot
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.pages.coordinators.charts import Chart, line_chart
from smallcrowd.web.pages.templatetags.site import duration
from smallcrowd.web.records.scheme import SITE_SLUG, current_scheme
from smallcrowd.web.verification.queue import waiting_for

MOST_CLASSES_SHOWN = 25


@allow(Role.COORDINATOR)
def dashboard(request: SignedIn, slug: str = SITE_SLUG) -> HttpResponse:
    project = get_object_or_404(Project, slug=slug)
    kept, more = snapshot(figures, project), gold_still_needed(project)
    seen, drift = kept.value, latest_drift(project)
    certified, accuracy = is_certified(project), seen.overall.accuracy
    # A certified rule may promise more than the project asks, and the audit counts what it promised.
    promise = Settings(**Settings.promised_by(rule_of(project))) if certified else Settings.of(project)
    target = promise.target_accuracy
    shown = {
        "project": project,
        "projects": Project.objects.order_by("pk").values_list("slug", flat=True),
        "rule": project.rules.defer("content").get(version=project.rule_version),
        "certified": certified,
        "promise": promise,
        "counting": what_counts(project, "records", class_namer(project)),
        "fitting": is_refitting(project),
        "failed_jobs": Job.objects.filter(state=Job.State.FAILED).count(),
        "figures": seen,
        "taken_at": kept.taken_at,
        **_waiting(request.user, project),
        "machine": _machine(project),
        "more": more,
        "goal": seen.audited + (more or 0),
        "drift": drift,
        "finding": drift and finding(drift),
        "doubted": doubted_tasks(project).count() if drift else 0,
        "below_target": project.accepts
        and target is not None
        and accuracy.checked > 0
        and accuracy.interval[1] < target,
        "worst_accuracy": accuracy.right / max(accuracy.checked + seen.audit_unsure, 1),
        # Drawing these takes longer than the rest of the page, so it is done once for each snapshot.
        "plots_kept": 3600 if kept.taken_at else 0,
        "charts": lambda: _charts(seen, promise),
        "confusion": lambda: _confusion(seen, class_namer(project)),
    }
    return render(request, "coordinators/dashboard.html", shown)


def class_namer(project: Project) -> Callable[[str], str]:
    classes = current_scheme().classes
    return (lambda key: classes[key].title) if project.slug == SITE_SLUG else str


def _waiting(user: User, project: Project) -> dict[str, int]:
    """Counted now and as the queue does, however old the other figures are."""
    listed = waiting_for(user, project).count()
    with_crowd = project.tasks.filter(wants_labels=True, priority__isnull=True, answered_at__isnull=True)
    return {"with_experts": listed, "own": expert_queue(project).count() - listed, "with_crowd": with_crowd.count()}


def _machine(project: Project) -> dict[str, Any]:
    """Empty for a project that has none."""
    rules, asked = rules_of(project), project.slug == SITE_SLUG and current_scheme().spec.policy.machine
    if not (asked or reads_embeddings(rules.main)):
        return {}
    without = None if rules.fallback is rules.main else forecast_of(rules.fallback)
    return {"votes": reads_embeddings(rules.main), "unseen": unembedded(project).count(), "without": without}


def _charts(seen: Figures, promise: Settings) -> list[Chart]:
    periods, percent = seen.periods, "{:.0%}".format
    days = [each.start for each in periods]
    which = (
        ", the share that would have ended up right without the audit"
        if promise.overall
        else " that would have been accepted, the share that an expert agreed with"
    )

    def accuracy_chart(title: str, records: str, found: list[Accuracy]) -> Chart:
        about, shares = f"Of {records}{which}. The band is a 95% interval.", [each.share for each in found]
        bands = [each.interval for each in found]
        return line_chart(
            title, about, days, shares, percent, share=True, target=promise.target_accuracy, intervals=bands
        )

    return [
        accuracy_chart("Recent accuracy", f"the last {RECENT} audited records", [each.recent for each in periods]),
        accuracy_chart(
            "Audited accuracy", "all audited records under this promise", [each.accuracy for each in periods]
        ),
        line_chart(
            "Expert work saved",
            "The share of answers that needed no expert.",
            days,
            [each.saved for each in periods],
            percent,
            share=True,
        ),
        line_chart(
            "Identifications per record",
            "For answered records, the audit's full crowds included.",
            days,
            [each.labels_per_task for each in periods],
            lambda value: f"{round(value, 1):g}",
        ),
        line_chart("Backlog", "Records without an answer.", days, [each.backlog for each in periods], "{:,.0f}".format),
        line_chart(
            "Time to an answer",
            "The median, from sending a record to its answer.",
            days,
            [each.median_hours for each in periods],
            duration,
        ),
    ]


def _confusion(seen: Figures, name: Callable[[str], str]) -> dict[str, Any]:
    weight: dict[str, int] = {}
    for pair, number in seen.confusion.items():
        for key in pair:
            weight[key] = weight.get(key, 0) + number
    keys = sorted(weight, key=lambda key: (-weight[key], key))[:MOST_CLASSES_SHOWN]
    rows = []
    for true in keys:
        numbers = [seen.confusion[true, given] for given in keys]
        shades = [min(3, 1 + int(4 * number / max(sum(numbers), 1))) if number else 0 for number in numbers]
        rows.append((name(true), list(zip(numbers, shades, (given == true for given in keys), strict=True))))
    return {"names": [name(key) for key in keys], "rows": rows, "left_out": len(weight) - len(keys)}
