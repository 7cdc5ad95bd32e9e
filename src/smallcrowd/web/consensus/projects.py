"""Making a project and changing its settings."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db import IntegrityError
from django.db.models import Q

from smallcrowd.data import InputError, as_text, fold, some
from smallcrowd.stopping.rule import Rule
from smallcrowd.web.base.database import writing
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus.events import differences, record_event
from smallcrowd.web.consensus.models import Project, RuleVersion
from smallcrowd.web.consensus.rules import blank_rule, forecast_of, install, rule_of, rule_outlasts
from smallcrowd.web.consensus.settings import PROMISE, Settings
from smallcrowd.web.consensus.store import changing, check_key, request_refit, stop_accepting


def create_project(
    slug: str,
    *,
    classes: Sequence[str] = (),
    rule: Rule | None = None,
    by: str = "",
    collects: bool = False,
    **settings: Any,
) -> Project:
    """From a class list, to start cold, or from a rule, which brings its classes, policy and target.

    A given rule stays in force until a refit on the project's own audit is certified, or the audit shows that its
    promise does not hold. See `Settings` for the rest.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", slug):
        raise InputError(f"A project's slug is up to 50 lower-case letters, digits and hyphens, not {some([slug])}.")
    if rule is not None:
        if classes or "policy" in settings:
            raise InputError("A rule brings its own classes and policy. Give the rule alone.")
        classes = [as_text(each) for each in rule.classes]
        order = {"scale": list(rule.parts.tree.scale), "parents": rule.parts.tree.parent_names()}
        settings = {"policy": rule.policy, "multiple": rule.multiple, **order, **Settings.promised_by(rule), **settings}
        if rule.multiple and not settings["multiple"]:
            raise InputError("This rule decides on sets of classes, so its project must take them.")
    check_classes(classes)
    chosen = Settings(**settings).checked(classes)
    first = None if collects else rule or blank_rule(classes, chosen.policy)
    try:
        with writing():
            project = Project.objects.create(
                slug=slug,
                classes=list(classes),
                salt=secrets.token_hex(16),
                outlook=forecast_of(first) if first else {},
                collects=collects,
                rule_version=int(collects),
                **asdict(chosen),
            )
            if first:
                install(project, first, RuleVersion.Origin.GIVEN if rule else RuleVersion.Origin.BLANK)
            record_event(project, by, "project created")
    except IntegrityError:
        raise Conflict(f"There is already a project called {slug}.") from None
    return project


def change_settings(project: Project, settings: Settings, *, by: str | None) -> Project:
    """Queues a refit if they bear on the rule. Unless the rule outlasts them, nothing is accepted until then.

    `by` is None for a caller that logs the change in its own terms.
    """
    with changing(project) as change:
        old, new = asdict(Settings.of(before := change.project)), asdict(settings.checked(before.plain_classes))
        project = before.but_with(**new)
        if old == new:
            return project
        if project.plain_classes != before.plain_classes or (rule_of(before).multiple and not project.multiple):
            raise InputError("Its answers or its rule already name several classes, so the project must take them.")
        groups = [code for code in project.groups if code not in before.groups]
        if groups and project.tasks.filter(Q(answer__in=groups) | Q(plausible_label__in=groups)).exists():
            names = some([project.classes[code] for code in groups])
            raise InputError(f"A class that is the answer of some task cannot become a group. See {names}.")
        if any(old[name] != new[name] for name in ("policy", "scale", "parents", *PROMISE)):
            if project.target_accuracy is None:
                raise InputError("Give a target accuracy too: without one the rule cannot be fitted again.")
            if rule_outlasts(before, project):
                project.epoch += 1
                request_refit(project)
            else:
                stop_accepting(project)
        project.save()
        if by is not None:
            record_event(project, by, "settings changed", changes=differences(old, new))
    return project


def add_classes(project: Project, keys: Sequence[str], *, by: str) -> Project:
    """Until the next rule knows a new class, a task on which it is named goes to an expert."""
    with changing(project) as change:
        project = change.project
        if new := [key for key in keys if key not in project.classes]:
            check_classes(plain := [*project.plain_classes, *new])
            Settings.of(project).checked(plain)
            project.classes = [*project.classes, *new]
            project.epoch += 1
            project.save()
            request_refit(project)
            record_event(project, by, "classes added", classes=new)
    return project


def check_classes(classes: Sequence[str]) -> None:
    if len(classes) < 2:
        raise InputError("A project needs two classes or more.")
    seen: dict[str, int] = {}
    for place, key in enumerate(classes):
        if (first := seen.setdefault(fold(check_key("class", key)), place)) != place:
            raise InputError(f"The classes {classes[first]!r} and {key!r} are the same. List each class once.")
