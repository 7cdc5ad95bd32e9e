"""How an API project is doing, in a few numbers for the API, and in lines of text for `project show`."""

from smallcrowd.data import count
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.stopping.rule import known_workers
from smallcrowd.web.api.caesar import shadow_of, tally_unusable
from smallcrowd.web.api.extracts import EMPTY_OR_UNSEEN
from smallcrowd.web.api.models import Source
from smallcrowd.web.api.schemas import Drift, Summary
from smallcrowd.web.consensus.drift import doubted_tasks, finding, latest_drift
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.consensus.rules import forecast_of, gold_still_needed, is_certified, rule_of, what_counts


def summary_of(project: Project) -> Summary:
    seen, certified, drift = figures(project), project.finished or is_certified(project), latest_drift(project)
    own, overall = forecast_of(rule_of(project)) if project.accepts else project.outlook, seen.overall
    derived = {
        "classes": project.plain_classes,
        "target_accuracy": None if project.overall else project.target_accuracy,
        "overall_accuracy": project.target_accuracy if project.overall else None,
        "dominant_class": own.get("dominant_class"),
        "counting": what_counts(project),
        "certified": certified,
        "gold_needed": 0 if certified else gold_still_needed(project),
        "answered": overall.answered,
        "drift": drift and Drift(**vars(drift), finding=finding(drift), doubted=doubted_tasks(project).count()),
    }
    audit = {f"audit_{name}": n for name, n in vars(overall.accuracy).items()}
    recent = {f"recent_{name}": n for name, n in vars(overall.recent).items()}
    # The other fields are the project's, the policy's or the figures', under the same names.
    return Summary(**project.policy | vars(project) | vars(seen) | audit | recent | derived)


def recognised_workers(project: Project) -> tuple[int, int]:
    """How many of the project's workers the rule knows, and how many there are. None known hints at other ids."""
    workers = set(Label.objects.filter(task__project=project).values_list("worker", flat=True).distinct())
    return len(workers.intersection(known_workers(rule_of(project)))), len(workers)


def describe(source: Source) -> list[str]:
    return [*describe_settings(source), *_progress(source), *_unread(source), *_tokens(source)]


def describe_settings(source: Source) -> list[str]:
    project = source.project
    target = f"{100 * project.target_accuracy:g}%" if project.target_accuracy else "none, so the rule is never refitted"
    return [
        f"Classes: {', '.join(project.plain_classes)}",
        f"{'Overall' if project.overall else 'Target'} accuracy: {target}{', for each class' * project.per_class}"
        f"{', pooled' * project.pooled}. "
        f"Audit: {100 * project.audit_share:g}% of tasks.",
        *(f"Answer {answer!r}: {name or 'left out'}" for answer, name in source.renames.items()),
        *describe_shadow(source),
    ]


def describe_shadow(source: Source) -> list[str]:
    until = "" if source.shadow else " until a rule is certified, or `smallcrowd project set` has --no-shadow"
    return [f"Shadow mode: Zooniverse's Caesar is told to do nothing{until}."] * source.in_shadow(source.project)


def _progress(source: Source) -> list[str]:
    project = source.project
    seen, shadow = summary_of(project), shadow_of(project)
    if project.collects:
        standing = "certified" if project.finished else "an estimate so far"
        return [f"A collection of {count(seen.tasks, 'task')}, with {count(seen.labels, 'label')}. It is {standing}."]
    of_rule = "It accepts nothing, so every task goes to an expert."
    if project.accepts:
        known, workers = recognised_workers(project)
        of_rule = f"It knows {known:,} of the project's {count(workers, 'worker')}."
    lines = [
        f"Rule: version {seen.rule_version}, {'' if seen.certified else 'un'}certified. {of_rule}",
        *filter(None, [seen.counting]),
        f"{count(seen.tasks, 'task')} and {count(seen.labels, 'label')}: {seen.answered:,} answered, "
        f"{seen.with_crowd:,} with the crowd, {seen.with_experts:,} with experts.",
    ]
    if seen.audit_checked:
        lines.append(f"Audit: {seen.audit_right:,} right of {seen.audit_checked:,} checked.")
    if seen.audit_checked > seen.recent_checked:
        lines.append(f"Recently: {seen.recent_right:,} right of the last {seen.recent_checked:,}.")
    if drift := seen.drift:
        since = (
            f"A rule was certified again on {drift.ended_at:%Y-%m-%d}."
            if drift.ended_at
            else "Nothing is accepted until gold from after it certifies a rule."
        )
        lines.append(f"Drift: accuracy fell, most likely on {drift.began_at:%Y-%m-%d}. {drift.finding} {since}")
        if drift.doubted:
            lines.append(
                f"In doubt: {count(drift.doubted, 'answer')}. `smallcrowd project reopen` sends them to experts, "
                "and with --dry-run lists them."
            )
    if shadow["retired"] or shadow["to_experts"]:
        lines.append(
            f"Shadow mode would have retired {count(shadow['retired'], 'subject')} and sent {shadow['to_experts']:,} "
            f"to experts, saving {count(shadow['labels_saved'], 'label')}. Of the retired, {shadow['changed']:,} have "
            "another class by now."
        )
    return lines


def _unread(source: Source) -> list[str]:
    lines, unknown = [], tally_unusable(source.project)
    several_too = "" if source.project.multiple else ", or several, which `smallcrowd project set --multiple` allows"
    if unanswered := unknown.pop("", 0):
        lines.append(f"Unusable: {count(unanswered, 'classification')} with no answer{several_too}.")
    if empty := unknown.pop(NOTHING_HERE, 0):
        lines.append(f"Unusable: {count(empty, 'empty survey')}, since {NOTHING_HERE!r} is no class of the project.")
    if unclear := unknown.pop(EMPTY_OR_UNSEEN, 0):
        lines.append(
            f"Unusable: {count(unclear, 'survey')} left empty or never shown. Add the extractor `shown` to tell which. "
            f"If every volunteer meets the survey, use --rename '{EMPTY_OR_UNSEEN}={NOTHING_HERE}'."
        )
    lines += [f"Unknown answer {text!r}: {count(number, 'time')}." for text, number in unknown.most_common(50)]
    if unknown:
        lines.append(
            "Their subjects are not retired until `smallcrowd project set` has --rename, --ignore-label or --add-class "
            "for them. A number is an answer's index, counted from 0, as in --rename 0=CLASS."
        )
    notices = source.notices.order_by("-seen_at")
    return lines + [f"Not read from Caesar, last at {each.seen_at:%Y-%m-%d %H:%M} UTC: {each.text}" for each in notices]


def _tokens(source: Source) -> list[str]:
    return [
        f"Token {each.pk}: made {each.created_at:%Y-%m-%d}"
        + (f", revoked {each.revoked_at:%Y-%m-%d}" if each.revoked_at else "")
        + (f" ({each.note})" if each.note else "")
        for each in source.tokens.order_by("pk")
    ]
