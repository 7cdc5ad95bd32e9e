"""The rule in force for each project."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any, NamedTuple

from smallcrowd.data import as_text
from smallcrowd.data.sets import members_of_set
from smallcrowd.stopping.dominance import DOMINANT
from smallcrowd.stopping.fitting.certify import first_guess_at_gold
from smallcrowd.stopping.rule import Rule, load_rule
from smallcrowd.stopping.task import Task
from smallcrowd.web.consensus.models import Project, RuleVersion
from smallcrowd.web.consensus.settings import PROMISE, Settings
from smallcrowd.web.consensus.snapshots import forget_snapshots

FILES_KEPT = 20


class Rules(NamedTuple):
    main: Rule
    fallback: Rule
    """For the tasks without an embedding. Where the main rule reads embeddings, its promise rests on having them, so
    this is certified by itself, on the crowd alone. Otherwise, and for a rule that was given, the two are one."""


_loaded: dict[int, tuple[str, Rules]] = {}


def rules_of(project: Project) -> Rules:
    if not project.rule_digest:  # A collection begins without a rule, whose kernels would hold up its first start.
        return _blank_rules(tuple(project.plain_classes))
    digest, rules = _loaded.get(project.pk, ("", None))
    if rules is None or digest != project.rule_digest:
        stored = project.rules.get(version=project.rule_version)
        main = load_rule(bytes(stored.content))
        rules = Rules(main, load_rule(bytes(stored.fallback)) if stored.fallback else main)
        _loaded[project.pk] = project.rule_digest, rules
    return rules


@lru_cache(maxsize=8)
def _blank_rules(classes: tuple[str, ...]) -> Rules:
    return Rules(rule := Rule.blank(classes), rule)


def rule_of(project: Project) -> Rule:
    return rules_of(project).main


def reads_embeddings(rule: Rule) -> bool:
    panel = rule.parts.scorer.panel
    return panel is not None and panel.classifier is not None and bool(panel.trust.heeded[-1])


def start_with(rule: Rule, prediction: Any = None, embedding: Any = None, prior: str = "") -> Task:
    """`prior` is JSON. A task without one is decided as one of which nothing is known."""
    return rule.start(prediction, embedding, task_prior=json.loads(prior or "{}") if rule.parts.prior_needed else None)


@lru_cache(maxsize=8)
def class_keys(rule: Rule) -> frozenset[str]:
    """A rule made from a data frame may have numbers for classes."""
    return frozenset(map(as_text, rule.classes))


def knows(rule: Rule, key: str) -> bool:
    """Whether the rule can weigh this label."""
    return key in class_keys(rule) or (rule.multiple and class_keys(rule).issuperset(members_of_set(key)))


def without_machines(policy: dict[str, Any]) -> dict[str, Any]:
    """Only a machine can settle a task that has no label."""
    return policy | {"min_labels": max(policy["min_labels"], 1)}


def blank_rule(classes: Sequence[str], policy: dict[str, Any]) -> Rule:
    return Rule.blank(classes, without_machines(policy))


def forecast_of(rule: Rule) -> dict[str, Any]:
    dominant = None if rule.dominant_class is None else as_text(rule.dominant_class)
    return {**asdict(rule.forecast), "certified": rule.certified, "dominant_class": dominant} if rule.forecast else {}


def what_counts(project: Project, tasks: str = "tasks", name: Callable[[str], str] = str) -> str:
    """Where one class dominates, what the rule in force makes of that, in a sentence or two."""
    own = forecast_of(rule_of(project)) if project.accepts else project.outlook
    if key := own.get("dominant_class"):
        return f"Most {tasks} are '{name(key)}', so only those count that are of another class or are given one."
    most = [each["label"] for each in own.get("classes", ()) if each["n_gold"] > DOMINANT * own["n_gold"]]
    if own.get("certified") and (key := project.outlook.get("dominant_class") or next(iter(most), None)):
        return f"The promise counts all {tasks}. Most are '{name(key)}', so it says little about the other classes."
    return ""


def is_certified(project: Project) -> bool:
    """Whether the rule in force vouches for the project's promise. One that was given may promise less."""
    if not (rule := rule_of(project)).certified:
        return False
    own = Settings(**Settings.promised_by(rule))
    if project.per_class:
        covers = own.per_class and own.overall == project.overall
    else:
        covers = project.overall or not own.overall
    as_high = (own.target_accuracy or 0) >= (project.target_accuracy or 0)
    return covers and as_high and own.confidence >= project.confidence


def rule_outlasts(project: Project, proposed: Project) -> bool:
    """Whether the rule in force can go on accepting under other settings, until a refit is known to certify them.

    It vouches only for the policy that it was fitted with. But it sends any class that it lacks to an expert.
    """
    newer = set(proposed.plain_classes) - class_keys(rule_of(project))
    old, new = (
        each.policy | {"classes": {key: table for key, table in each.policy["classes"].items() if key not in newer}}
        for each in (project, proposed)
    )
    same_promise = all(getattr(project, name) == getattr(proposed, name) for name in PROMISE)
    unpooled = project.pooled and not proposed.pooled and rule_of(project).dominant_class is None
    kept = set(proposed.parents.values()) - newer == set(project.parents.values()) - newer
    return project.accepts and kept and old == new and (same_promise or (is_certified(proposed) and not unpooled))


def gold_still_needed(project: Project) -> int | None:
    """Roughly how many more audited tasks would certify the target. None where more are unlikely to help."""
    if project.target_accuracy is None:
        return None
    if not project.outlook:
        return first_guess_at_gold(project.target_accuracy, project.confidence)
    more: int | None = project.outlook["more_gold"]
    return more


def _promise(rule: Rule) -> tuple[Any, ...]:
    return rule.accepts_nothing, rule.dominant_class, *Settings.promised_by(rule).values()


def install(project: Project, rule: Rule, origin: RuleVersion.Origin, fallback: Rule | None = None) -> None:
    """Puts a rule in force. The project must be locked."""
    content, spare = rule.to_bytes(), fallback.to_bytes() if fallback and fallback is not rule else b""
    if not project.rule_version or _promise(rule) != _promise(rule_of(project)):
        project.promised_from = project.rule_version + 1
        forget_snapshots(project)
    project.rule_version += 1
    project.rule_digest, project.accepts = hashlib.sha256(content + spare).hexdigest(), not rule.accepts_nothing
    project.save()
    project.rules.create(
        version=project.rule_version,
        origin=origin,
        content=content,
        fallback=spare,
        certified=rule.certified,
        forecast=forecast_of(rule),
    )
    project.rules.filter(version=project.rule_version - FILES_KEPT).update(content=b"", fallback=b"")
    _loaded[project.pk] = project.rule_digest, Rules(rule, fallback or rule)
