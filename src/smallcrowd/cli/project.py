"""`smallcrowd project`: projects that take their labels from the HTTP API, Zooniverse or Label Studio."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smallcrowd.cli.console import printable, say
from smallcrowd.cli.help import App
from smallcrowd.cli.modelling import TAXONOMY
from smallcrowd.cli.options import PolicyFile
from smallcrowd.cli.reading import parse_classes, parse_renames
from smallcrowd.cli.site import SiteFolder, next_serve, open_site
from smallcrowd.data.errors import InputError, count

if TYPE_CHECKING:
    from smallcrowd.web.api.models import Source

app = App(help="Make and manage projects for the HTTP API, Zooniverse and Label Studio.")

Slug = Annotated[str, typer.Argument(metavar="SLUG", help="The project's name in addresses, such as `camera-traps`.")]
_Target = Annotated[
    float | None,
    typer.Option(
        "--target-accuracy",
        metavar="A",
        help="The share of accepted labels that a refitted rule must promise to be right. Default: the rule's, or 0.9.",
    ),
]
_Overall = Annotated[
    float | None,
    typer.Option(
        "--overall-accuracy",
        metavar="A",
        help="Promise instead this share of all tasks, counting experts' verdicts as right.",
    ),
]
_PerClass = Annotated[
    bool | None, typer.Option("--per-class/--no-per-class", help="Keep the promise for each class.", show_default=False)
]
_Pooled = Annotated[
    bool | None,
    typer.Option("--pooled/--no-pooled", help="Count every task, even where one class dominates.", show_default=False),
]
_Audit = Annotated[
    float | None,
    typer.Option(
        "--audit-share",
        metavar="P",
        help="The share of new tasks drawn for the audit. Default: 0.1. With 0, no refit can be certified.",
    ),
]
_Rename = Annotated[
    list[str] | None,
    typer.Option("--rename", metavar="OLD=NEW", help="The class for a platform's answer or its index. Repeatable."),
]
_Ignore = Annotated[
    list[str] | None,
    typer.Option("--ignore-label", metavar="LABEL", help="Leave this answer of a platform out. Repeatable."),
]
_Shadow = Annotated[
    bool | None,
    typer.Option(
        "--shadow/--no-shadow",
        help="Tell Caesar to do nothing, and record what would have been done. Default: while uncertified.",
        show_default=False,
    ),
]


def _renames(pairs: list[str] | None, ignored: list[str] | None) -> dict[str, str | None]:
    renames = parse_renames(pairs or [])
    if both := [each for each in ignored or () if each in renames]:
        raise InputError(f"{both[0]!r} is given to both --rename and --ignore-label. Keep one.")
    return {**renames, **dict.fromkeys(ignored or ())}


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _promise(target: float | None, overall: float | None, per_class: bool | None) -> dict[str, Any]:
    if target is not None and overall is not None:
        raise InputError("Give either --target-accuracy or --overall-accuracy, not both.")
    share = target if overall is None else overall
    return _given(target_accuracy=share, overall=None if share is None else overall is not None, per_class=per_class)


def open_project(folder: Path, slug: str) -> "Source":
    open_site(folder)
    from smallcrowd.web.api import projects

    return projects.find(slug)


@app.command()
def create(
    folder: SiteFolder,
    slug: Slug,
    rule: Annotated[
        Path | None, typer.Option(metavar="RULE.npz", readable=False, help="A rule from `smallcrowd fit`.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="To start without a rule: every class, or a file of them.")
    ] = None,
    taxonomy: Annotated[Path | None, TAXONOMY] = None,
    policy: PolicyFile = None,
    target_accuracy: _Target = None,
    overall_accuracy: _Overall = None,
    per_class: _PerClass = None,
    pooled: _Pooled = None,
    audit_share: _Audit = None,
    rename: _Rename = None,
    ignore_label: _Ignore = None,
    shadow: _Shadow = None,
) -> None:
    """Make a project, and print its token.

    Example: `smallcrowd project create site camera-traps --rule rule.npz`
    """
    if (rule is None) == (classes is None):
        raise InputError("Give either --rule, from `smallcrowd fit`, or --classes to start without gold.")
    open_site(folder)
    from smallcrowd.stopping.policy import Policy
    from smallcrowd.stopping.rule import load_rule
    from smallcrowd.web.api import projects
    from smallcrowd.web.consensus.rules import is_certified, what_counts

    loaded = None if rule is None else load_rule(rule)
    token = projects.create(
        slug,
        rule=loaded,
        classes=() if classes is None else [name.strip() for name in parse_classes(classes)],
        taxonomy=taxonomy,
        renames=_renames(rename, ignore_label),
        shadow=shadow,
        **_promise(target_accuracy, overall_accuracy, per_class),
        **_given(policy=policy and Policy.read(policy).as_mapping(), pooled=pooled, audit_share=audit_share),
    )
    print(token)
    say(f"Made {slug}, at /api/v1/projects/{slug}. Keep its token: it cannot be shown again.")
    source = projects.find(slug)
    if loaded is None or loaded.accepts_nothing:
        say("Every task goes to an expert until there is enough gold to certify the target.")
    elif loaded.certified and not is_certified(source.project):
        say("The rule promises less than the project asks. It accepts, uncertified, until a refit certifies that.")
    for line in filter(None, [what_counts(source.project), *_shadow(source)]):
        say(line)
    next_serve(folder)


@app.command("set")
def change(
    folder: SiteFolder,
    slug: Slug,
    target_accuracy: _Target = None,
    overall_accuracy: _Overall = None,
    per_class: _PerClass = None,
    pooled: _Pooled = None,
    audit_share: _Audit = None,
    add_class: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A new class. Until a refit knows it, a task on which it is named goes to an expert. Repeatable.",
        ),
    ] = None,
    rename: _Rename = None,
    ignore_label: _Ignore = None,
    shadow: _Shadow = None,
) -> None:
    """Change a project, also while it is served.

    After a stricter promise, nothing is accepted until a refit on the project's own audit certifies it.

    Example: `smallcrowd project set site camera-traps --no-shadow`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api import projects

    projects.change(
        source,
        new_classes=[name.strip() for name in add_class or ()],
        renames=_renames(rename, ignore_label),
        shadow=shadow,
        **_promise(target_accuracy, overall_accuracy, per_class),
        **_given(pooled=pooled, audit_share=audit_share),
    )
    say("\n".join(_settings(source)))


@app.command()
def show(
    folder: SiteFolder,
    slug: Annotated[
        str | None, typer.Argument(metavar="[SLUG]", help="The project's name. Without one, list the projects.")
    ] = None,
) -> None:
    """Show a project's settings, progress and tokens.

    Example: `smallcrowd project show site camera-traps`
    """
    if slug is None:
        open_site(folder)
        from smallcrowd.web.api.models import Source

        lines = list(Source.objects.order_by("pk").values_list("project__slug", flat=True))
    else:
        source = open_project(folder, slug)
        lines = [*_settings(source), *_progress(source), *_unread(source), *_tokens(source)]
    for line in lines:
        print(printable(line))


def _settings(source: "Source") -> list[str]:
    project = source.project
    target = f"{100 * project.target_accuracy:g}%" if project.target_accuracy else "none, so the rule is never refitted"
    return [
        f"Classes: {', '.join(project.classes)}",
        f"{'Overall' if project.overall else 'Target'} accuracy: {target}{', for each class' * project.per_class}"
        f"{', pooled' * project.pooled}. "
        f"Audit: {100 * project.audit_share:g}% of tasks.",
        *(f"Answer {answer!r}: {name or 'left out'}" for answer, name in source.renames.items()),
        *_shadow(source),
    ]


def _shadow(source: "Source") -> list[str]:
    until = "" if source.shadow else " until a rule is certified, or `smallcrowd project set` has --no-shadow"
    return [f"Shadow mode: Zooniverse's Caesar is told to do nothing{until}."] * source.in_shadow(source.project)


def _progress(source: "Source") -> list[str]:
    from smallcrowd.web.api.caesar import shadow_of
    from smallcrowd.web.api.summary import recognised_workers, summary_of

    project = source.project
    seen, shadow = summary_of(project), shadow_of(project)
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
    if shadow.retired or shadow.to_experts:
        lines.append(
            f"Shadow mode would have retired {count(shadow.retired, 'subject')} and sent {shadow.to_experts:,} to "
            f"experts, saving {count(shadow.labels_saved, 'label')}. Of the retired, {shadow.changed:,} have another "
            "class by now."
        )
    return lines


def _unread(source: "Source") -> list[str]:
    from smallcrowd.io.values import NOTHING_HERE
    from smallcrowd.web.api.answers import tally_unusable
    from smallcrowd.web.api.extracts import EMPTY_OR_UNSEEN

    lines, unknown = [], tally_unusable(source.project)
    if several := unknown.pop("", 0):
        lines.append(f"Unusable: {count(several, 'classification')} with no answer, or several.")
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


def _tokens(source: "Source") -> list[str]:
    return [
        f"Token {each.pk}: made {each.created_at:%Y-%m-%d}"
        + (f", revoked {each.revoked_at:%Y-%m-%d}" if each.revoked_at else "")
        + (f" ({each.note})" if each.note else "")
        for each in source.tokens.order_by("pk")
    ]


@app.command()
def load(
    folder: SiteFolder,
    slug: Slug,
    export: Annotated[
        Path, typer.Argument(metavar="EXPORT", readable=False, help="A Zooniverse classification export.")
    ],
    workflow: Annotated[
        str | None, typer.Option(metavar="ID", help="The workflow to read, if the export has several.")
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="KEY", help="The question to read, if the workflow has several.")
    ] = None,
) -> None:
    """Add the classifications from before Caesar was set up. Those that the project has already count once.

    Example: `smallcrowd project load site camera-traps classifications.csv --workflow 12 --question T0`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.answers import load_export

    new, total = load_export(source, export, workflow, question)
    say(f"Loaded {new:,} new of {count(total, 'classification')}.")


@app.command()
def reopen(
    folder: SiteFolder,
    slug: Slug,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the tasks, and change nothing.")] = False,
) -> None:
    """Take back the answers accepted since accuracy fell, and send them to experts.

    Example: `smallcrowd project reopen site camera-traps`
    """
    project = open_project(folder, slug).project
    from smallcrowd.web.api.projects import BY
    from smallcrowd.web.consensus.drift import doubted_tasks
    from smallcrowd.web.consensus.gold import reopen_doubted

    if dry_run:
        for key in doubted_tasks(project).values_list("key", flat=True):
            print(printable(key))
    else:
        say(f"Reopened {count(reopen_doubted(project, by=BY), 'answer')}.")


@app.command()
def token(
    folder: SiteFolder,
    slug: Slug,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Who or what the token is for.")] = "",
) -> None:
    """Make another token, and print it.

    Example: `smallcrowd project token site camera-traps --note Caesar`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.projects import issue_token

    number, secret = issue_token(source, note)
    print(secret)
    say(f"This is token {number}. Keep it: it cannot be shown again.")


@app.command()
def revoke(
    folder: SiteFolder,
    slug: Slug,
    which: Annotated[str, typer.Argument(metavar="TOKEN", help="Its number in `project show`, or the token itself.")],
) -> None:
    """Stop a token from working, at once.

    Example: `smallcrowd project revoke site camera-traps 1`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.projects import revoke_token

    say(f"Token {revoke_token(source, which).pk} is revoked.")
