"""How an API project is doing, in a few numbers."""

from smallcrowd.stopping.rule import known_workers
from smallcrowd.web.api.schemas import Drift, Summary
from smallcrowd.web.consensus.drift import doubted_tasks, finding, latest_drift
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.consensus.rules import forecast_of, gold_still_needed, is_certified, rule_of, what_counts


def summary_of(project: Project) -> Summary:
    seen, certified = figures(project), is_certified(project)
    return Summary(
        slug=project.slug,
        classes=project.classes,
        parents=project.parents,
        min_labels=project.policy["min_labels"],
        max_labels=project.policy["max_labels"],
        target_accuracy=None if project.overall else project.target_accuracy,
        overall_accuracy=project.target_accuracy if project.overall else None,
        per_class=project.per_class,
        pooled=project.pooled,
        dominant_class=(forecast_of(rule_of(project)) if project.accepts else project.outlook).get("dominant_class"),
        counting=what_counts(project),
        audit_share=project.audit_share,
        rule_version=project.rule_version,
        certified=certified,
        gold_needed=0 if certified else gold_still_needed(project),
        tasks=seen.tasks,
        labels=seen.labels,
        answered=seen.overall.answered,
        with_crowd=seen.with_crowd,
        with_experts=seen.with_experts,
        audit_checked=seen.overall.accuracy.checked,
        audit_right=seen.overall.accuracy.right,
        recent_checked=seen.overall.recent.checked,
        recent_right=seen.overall.recent.right,
        drift=_drift_of(project),
    )


def _drift_of(project: Project) -> Drift | None:
    if (drift := latest_drift(project)) is None:
        return None
    times = {name: getattr(drift, name) for name in ("began_at", "noticed_at", "ended_at")}
    return Drift(**times, finding=finding(drift), doubted=doubted_tasks(project).count())


def recognised_workers(project: Project) -> tuple[int, int]:
    """How many of the project's workers the rule knows, and how many there are. None known hints at other ids."""
    workers = set(Label.objects.filter(task__project=project).values_list("worker", flat=True).distinct())
    return len(workers.intersection(known_workers(rule_of(project)))), len(workers)
