"""How a project is doing: the site's own, or any other in its database."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from smallcrowd.data import count
from smallcrowd.web.accounts import Role, SignedIn, User, allow
from smallcrowd.web.consensus import Project, Settings, expert_queue, reopen_doubted, rules, snapshot
from smallcrowd.web.consensus.drift import doubted_tasks, finding, latest_drift
from smallcrowd.web.consensus.figures import RECENT, Figures, Period, figures
from smallcrowd.web.consensus.machine import unembedded
from smallcrowd.web.consensus.refitting import is_refitting
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.pages.shared.forms import done
from smallcrowd.web.pages.shared.lookups import page_of
from smallcrowd.web.pages.templatetags.site import duration
from smallcrowd.web.records import SITE_SLUG, current_scheme
from smallcrowd.web.verification.queue import waiting_for

LEFT, RIGHT, TOP, BOTTOM = 46, 350, 12, 150
_ACCURACIES, _PERCENT = ("recent", "accuracy"), "{:.0%}".format
FIGURES: dict[str, Callable[[float], str]] = {
    **dict.fromkeys([*_ACCURACIES, "saved"], _PERCENT),
    "labels_per_task": lambda value: f"{round(value, 1):g}",
    "backlog": "{:,.0f}".format,
    "median_hours": duration,
}
"""Those of a period that have a chart, and how each is written."""
MOST_CLASSES_SHOWN = 25


def line_chart(periods: Sequence[Period], figure: str, target: float | None) -> dict[str, Any]:
    """Only an accuracy has a band, and a line at the target."""
    days, values = [each.start for each in periods], [getattr(each, figure) for each in periods]
    write, intervals = FIGURES[figure], []
    if figure in _ACCURACIES:
        values, intervals = [each.share for each in values], [each.interval for each in values]
    else:
        target = None
    known = [(place, value) for place, value in enumerate(values) if value is not None]
    spans = [(place, *intervals[place]) for place, _ in known] if intervals else []
    low, high = 0.0, 1.0 if write is _PERCENT else _round_up(max((value for _, value in known), default=0))
    if target is not None:
        lowest = min([target - 0.05, *(value for _, value in known), *(span[1] for span in spans[-1:])])
        low = max(0.0, math.floor(lowest * 5) / 5)

    def across(place: int) -> float:
        return round(LEFT + 6 + (RIGHT - LEFT - 12) * (place / (len(days) - 1) if len(days) > 1 else 0.5), 1)

    def up(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * max(0.0, value - low) / (high - low), 1)

    ends = [(LEFT, days[0], "start"), (RIGHT, days[-1], "end")] if len(days) > 1 else [(across(0), days[0], "middle")]
    band = [(place, top) for place, _, top in spans] + [(place, bottom) for place, bottom, _ in reversed(spans)]
    return {
        "points": [(across(place), up(value)) for place, value in known],
        "band": [(across(place), up(value)) for place, value in band],
        "target": None if target is None else up(target),
        "ticks": [(up(tick), write(tick)) for tick in (low, (low + high) / 2, high)],
        "dates": ends,
        "rows": [(days[place], write(value)) for place, value in known],
    }


def _round_up(value: float) -> float:
    """To a round number whose half is whole."""
    unit = 10 ** max(0, math.floor(math.log10(max(value, 1))))
    return float(next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= value))


@allow(Role.COORDINATOR)
def dashboard(request: SignedIn, slug: str = SITE_SLUG) -> HttpResponse:
    project = get_object_or_404(Project, slug=slug)
    kept, drift, certified = snapshot(figures, project), latest_drift(project), rules.is_certified(project)
    seen, accuracy = kept.value, kept.value.overall.accuracy
    # A certified rule may promise more than the project asks, and the audit counts what it promised.
    promise = Settings(**Settings.promised_by(rules.rule_of(project))) if certified else Settings.of(project)
    shown = {
        "project": project,
        "projects": Project.objects.order_by("pk").values_list("slug", flat=True),
        "rule": project.rules.defer("content").get(version=project.rule_version),
        "certified": certified,
        "promise": promise,
        "counting": rules.what_counts(project, "records", class_namer(project)),
        "fitting": is_refitting(project),
        "failed_jobs": Job.objects.filter(state=Job.State.FAILED).count(),
        "figures": seen,
        "taken_at": kept.taken_at,
        **_waiting(request.user, project),
        "machine": _machine(project),
        "more": rules.gold_still_needed(project),
        "drift": drift,
        "finding": drift and finding(drift),
        "doubted": doubted_tasks(project).count() if drift else 0,
        "below_target": project.accepts and accuracy.checked and accuracy.interval[1] < (promise.target_accuracy or 0),
        "worst_accuracy": accuracy.right / max(accuracy.checked + seen.audit_unsure, 1),
        # Drawing these takes longer than the rest of the page, so it is done once for each snapshot.
        "plots_kept": 3600 if kept.taken_at else 0,
        "charts": lambda: {name: line_chart(seen.periods, name, promise.target_accuracy) for name in FIGURES},
        "recent": RECENT,
        "confusion": lambda: _confusion(seen, class_namer(project)),
    }
    return render(request, "coordinators/dashboard.html", shown)


@allow(Role.COORDINATOR, "GET", "POST")
def doubted(request: SignedIn, slug: str) -> HttpResponse:
    """The answers that a fall in accuracy has put in doubt."""
    project = get_object_or_404(Project, slug=slug)
    if request.method == "POST":
        reopened = reopen_doubted(project, by=request.user.worker)
        return done(request, f"Reopened {count(reopened, 'answer')}, for experts to decide.", "project", slug)
    page, name = page_of(request, doubted_tasks(project).annotate(record_id=F("record"))), class_namer(project)
    rows = [(task, name(project.classes[task.answer]), task.record_id) for task in page]
    return render(request, "coordinators/doubted.html", {"project": project, "page": page, "rows": rows})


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
    pair, asked = rules.rules_of(project), project.slug == SITE_SLUG and current_scheme().spec.policy.machine
    if not (asked or rules.reads_embeddings(pair.main)):
        return {}
    without = None if pair.fallback is pair.main else rules.forecast_of(pair.fallback)
    return {"votes": rules.reads_embeddings(pair.main), "unseen": unembedded(project).count(), "without": without}


def _confusion(seen: Figures, name: Callable[[str], str]) -> dict[str, Any]:
    weight = Counter(key for pair in seen.confusion.elements() for key in pair)
    keys = sorted(weight, key=lambda key: (-weight[key], key))[:MOST_CLASSES_SHOWN]
    rows = []
    for true in keys:
        numbers = [seen.confusion[true, given] for given in keys]
        shades = [min(3, 1 + int(4 * number / max(sum(numbers), 1))) if number else 0 for number in numbers]
        rows.append((name(true), list(zip(numbers, shades, (given == true for given in keys), strict=True))))
    return {"names": [name(key) for key in keys], "rows": rows, "left_out": len(weight) - len(keys)}
