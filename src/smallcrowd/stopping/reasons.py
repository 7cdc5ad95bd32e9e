"""Each decision's reason, in plain words."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from smallcrowd.data import count
from smallcrowd.stopping import kernels
from smallcrowd.stopping.conditions import Outcomes
from smallcrowd.stopping.forecast import percent
from smallcrowd.stopping.parts import RuleParts

SEVERAL_NAMED = "Someone named several classes, and this rule was fitted for one."


def facts_of(rule: RuleParts, outcomes: Outcomes) -> Iterator[tuple[Any, ...]]:
    """For each run, the arguments of `explain` after the rule."""
    trace, runs = outcomes.trace, outcomes.trace.sequences
    watched = np.flatnonzero((runs.given >= 0) & (rule.conditions.flags[runs.given] & kernels.WATCHED > 0))
    named = np.append(runs.given[watched], -1)[np.searchsorted(watched, runs.start[:-1])]
    standing = trace.label, trace.probability, trace.score
    facts = outcomes.reason, *(each[outcomes.place] for each in standing), outcomes.n_labels, named
    return zip(*(each.tolist() for each in facts), strict=True)


def explain(
    rule: RuleParts, reason: int, label: int, probability: float, score: float, n_labels: int, named: int
) -> str:
    conditions, names = rule.conditions, rule.tree.text
    if reason == kernels.NAMED:
        return f"Someone named '{names[named]}', which an expert always checks."
    if reason == kernels.SEVERAL:
        return SEVERAL_NAMED
    if reason == kernels.TOO_FEW:
        return f"Needs at least {count(conditions.least, 'label')} and has {n_labels or 'none'}."
    after = f"after {count(n_labels, 'label')}" if n_labels else "before any label"
    if reason == kernels.RARE:
        voice = "crowd" if n_labels else "machine"
        return f"The {voice} says '{names[label]}' {after}, a class that an expert always checks."
    unusable = "" if rule.usable[label] else " The record is unusable."
    if reason == kernels.AT_ONCE:
        return f"'{names[label]}' leads {after}, and that class stops a task at once.{unusable}"
    if conditions.accepts_nothing:
        why = "No accuracy can be promised yet, so an expert decides"
        return f"{why} once {len(conditions.floor)} labels are in." if reason == kernels.UNSURE else f"{why}."
    standing = f"The leading classes are tied {after}" if n_labels else "There is no label or telling prediction"
    if score > -math.inf:
        has, needs = _measures(rule, label, probability, score, conditions.bar_of(label, n_labels))
        standing = f"'{names[label]}' {has} {after}, and {needs}"
    if reason == kernels.SURE:
        return f"Sure enough: {standing}.{unusable}"
    if reason == kernels.COARSE:
        return f"No one class could be settled, but the group is sure enough: {standing}.{unusable}"
    if reason == kernels.UNSURE:
        return f"Not sure yet. {standing}."
    if reason == kernels.LIMIT:
        return f"Still not sure, and no more labels are allowed. {standing}."
    return f"More labels are unlikely to settle this. {standing}."


def _measures(rule: RuleParts, label: int, probability: float, score: float, bar: float) -> tuple[str, str]:
    if rule.scorer.by_margin:
        return f"leads by {count(round(score), 'vote')}", f"a lead of {math.floor(bar) + 1} is needed"
    if rule.aim.kind == "odds":
        return f"has odds of {math.exp(min(score, 700)):.3g}", f"more than {math.exp(bar):.3g} are needed"
    needed = 1 / (1 + math.exp(-bar))
    has, needs = percent(probability), percent(needed)
    if has == needs and score <= bar:
        has, needs = f"{probability:.2%}", f"{needed:.2%}"
    standing = f"has {has} of the votes" if rule.scorer.evidence.link == "votes" else f"is {has} likely"
    return standing, f"{needs} is needed"
