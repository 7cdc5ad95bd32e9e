"""`smallcrowd project`: projects that take their labels from the HTTP API, Zooniverse or Label Studio."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import smallcrowd
from smallcrowd.cli.help import App, Command, option, parameters_of, with_options
from smallcrowd.cli.modelling import TAXONOMY
from smallcrowd.cli.output import printable, say
from smallcrowd.cli.reading import PolicyFile, parse_classes, parse_renames
from smallcrowd.cli.site import SiteFolder, next_serve, open_site
from smallcrowd.data import InputError, count

if TYPE_CHECKING:
    from smallcrowd.web.api.models import Source

app = App(help="Make and manage projects for the HTTP API, Zooniverse and Label Studio.")

Slug = Annotated[str, option("SLUG", "The project's name in addresses, such as `camera-traps`.")]


def _settings(
    target_accuracy: float | None = None,
    overall_accuracy: float | None = None,
    per_class: bool | None = None,
    pooled: bool | None = None,
    multiple: bool | None = None,
    audit_share: float | None = None,
    rename: list[str] | None = None,
    ignore_label: list[str] | None = None,
    shadow: bool | None = None,
) -> dict[str, Any]:
    """What both `create` and `set` take. Returns those that were given, as `api.projects` takes them.

    Options:
        --target-accuracy A: The share of accepted labels that must be right. Default: the rule's, or 0.9.
        --overall-accuracy A: Promise instead this share of all tasks, counting experts' verdicts as right.
        --per-class/--no-per-class: Keep the promise for each class.
        --pooled/--no-pooled: Count every task, even where one class dominates.
        --multiple/--no-multiple: Let an answer name several classes. Default: on.
        --audit-share P: The share of new tasks to audit. Default: 0.1. With 0, no refit is certified.
        --rename OLD=NEW: The class for a platform's answer or its index. Repeatable.
        --ignore-label LABEL: Leave this answer of a platform out. Repeatable.
        --shadow/--no-shadow: Tell Caesar to do nothing, and record what it would have done. Default: while uncertified.
    """
    renames, ignored = parse_renames(rename or []), ignore_label or []
    if both := [each for each in ignored if each in renames]:
        raise InputError(f"{both[0]!r} is given to both --rename and --ignore-label. Keep one.")
    if target_accuracy is not None and overall_accuracy is not None:
        raise InputError("Give either --target-accuracy or --overall-accuracy, not both.")
    settings: dict[str, Any] = {"per_class": per_class, "pooled": pooled, "audit_share": audit_share, "shadow": shadow}
    if (accuracy := target_accuracy if overall_accuracy is None else overall_accuracy) is not None:
        settings |= {"target_accuracy": accuracy, "overall": overall_accuracy is not None}
    settings |= {"renames": renames | dict.fromkeys(ignored), "multiple": multiple}
    return {name: value for name, value in settings.items() if value is not None}


def _takes_settings(command: Command) -> Command:
    return with_options(command, "settings", parameters_of(_settings), lambda flags, _: _settings(**flags))


def open_project(folder: Path, slug: str) -> "Source":
    open_site(folder)
    from smallcrowd.web.api import projects

    return projects.find(slug)


@app.command()
@_takes_settings
def create(
    folder: SiteFolder,
    slug: Slug,
    rule: Path | None = None,
    classes: str | None = None,
    taxonomy: Annotated[Path | None, TAXONOMY] = None,
    policy: PolicyFile = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Make a project, and print its token.

    Options:
        --rule RULE.npz: A rule from `smallcrowd fit`.
        --classes A,B,...: To start without a rule: every class, or a file of them.

    Example: `smallcrowd project create site camera-traps --rule rule.npz`
    """
    if (rule is None) == (classes is None):
        raise InputError("Give either --rule, from `smallcrowd fit`, or --classes to start without gold.")
    open_site(folder)
    from smallcrowd.stopping.policy import Policy
    from smallcrowd.web.api import projects, summary
    from smallcrowd.web.consensus.rules import is_certified, what_counts

    loaded = None if rule is None else smallcrowd.load_rule(rule)
    names = () if classes is None else [name.strip() for name in parse_classes(classes)]
    settings |= {"policy": Policy.read(policy).as_mapping()} if policy else {}
    token = projects.create(slug, rule=loaded, classes=names, taxonomy=taxonomy, **settings)
    print(token)
    say(f"Made {slug}, at /api/v1/projects/{slug}. Keep its token: it cannot be shown again.")
    source = projects.find(slug)
    if loaded is None or loaded.accepts_nothing:
        say("Every task goes to an expert until there is enough gold to certify the target.")
    elif loaded.certified and not is_certified(source.project):
        say("The rule promises less than the project asks. It accepts, uncertified, until a refit certifies that.")
    for line in filter(None, [what_counts(source.project), *summary.describe(source, "shadow_mode")]):
        say(line)
    next_serve(folder)


@app.command("set")
@_takes_settings
def change(folder: SiteFolder, slug: Slug, add_class: list[str] | None = None, *, settings: dict[str, Any]) -> None:
    """Change a project, also while it is served.

    After a stricter promise, nothing is accepted until a refit on the project's own audit certifies it.

    Options:
        --add-class NAME: A new class, which goes to experts until a refit knows it. Repeatable.

    Example: `smallcrowd project set site camera-traps --no-shadow`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api import projects, summary

    projects.change(source, new_classes=[name.strip() for name in add_class or ()], **settings)
    say("\n".join(summary.describe(source, "settings")))


@app.command()
def show(folder: SiteFolder, slug: str | None = None) -> None:
    """Show a project's settings, progress and tokens.

    Options:
        [SLUG]: Without one, list the projects.

    Example: `smallcrowd project show site camera-traps`
    """
    open_site(folder)
    from smallcrowd.web.api import models, projects, summary

    slugs = models.Source.objects.order_by("pk").values_list("project__slug", flat=True)
    for line in slugs if slug is None else summary.describe(projects.find(slug)):
        print(printable(line))


@app.command()
def load(
    folder: SiteFolder, slug: Slug, export: Path, workflow: str | None = None, question: str | None = None
) -> None:
    """Add the classifications from before Caesar was set up. Those that the project has already count once.

    Options:
        EXPORT: A Zooniverse classification export.
        --workflow ID: The workflow to read, if the export has several.
        --question KEY: The question to read, if the workflow has several.

    Example: `smallcrowd project load site camera-traps classifications.csv --workflow 12 --question T0`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.caesar import load_export

    new, total = load_export(source, export, workflow, question)
    say(f"Loaded {new:,} new of {count(total, 'classification')}.")


@app.command()
def reopen(folder: SiteFolder, slug: Slug, dry_run: bool = False) -> None:
    """Take back the answers accepted since accuracy fell, and send them to experts.

    Options:
        --dry-run: List the tasks, and change nothing.

    Example: `smallcrowd project reopen site camera-traps`
    """
    project = open_project(folder, slug).project
    from smallcrowd.web.api.projects import BY
    from smallcrowd.web.consensus import drift, gold

    if dry_run:
        for key in drift.doubted_tasks(project).values_list("key", flat=True):
            print(printable(key))
    else:
        say(f"Reopened {count(gold.reopen_doubted(project, by=BY), 'answer')}.")


@app.command()
def token(folder: SiteFolder, slug: Slug, note: str = "") -> None:
    """Make another token, and print it.

    Options:
        --note TEXT: Who or what the token is for.

    Example: `smallcrowd project token site camera-traps --note Caesar`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.projects import issue_token

    number, secret = issue_token(source, note)
    print(secret)
    say(f"This is token {number}. Keep it: it cannot be shown again.")


@app.command()
def revoke(folder: SiteFolder, slug: Slug, token: str) -> None:
    """Stop a token from working, at once.

    Options:
        TOKEN: Its number in `project show`, or the token itself.

    Example: `smallcrowd project revoke site camera-traps 1`
    """
    source = open_project(folder, slug)
    from smallcrowd.web.api.projects import revoke_token

    say(f"Token {revoke_token(source, token).pk} is revoked.")
