"""Deciding live tasks again: many in one go, as `Task` would decide each, or one with answers that gave no label."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from smallcrowd.data import Ids, as_text, count
from smallcrowd.data.sets import members_of_set
from smallcrowd.models import Sequences
from smallcrowd.stopping.conditions import STATUS
from smallcrowd.stopping.reasons import explain, facts_of
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.task import CAUSES, Decision, Task

Replayed = tuple[Decision, str, object]
"""The decision on all of a task's labels, then the first status other than `ask`, or empty, and the label with it."""


def replay_many(rule: Rule, tasks: Sequence[Sequence[tuple[str, str]]]) -> list[Replayed]:
    """Each task has one (worker, class) or more, by distinct workers, and no prediction. The classes are the rule's."""
    parts, given = rule.parts.meeting(label for task in tasks for _, label in task)
    workers, start = dict[str, int](), np.cumsum([0, *map(len, tasks)])
    worker = np.array([workers.setdefault(who, len(workers)) for task in tasks for who, _ in task], dtype=np.int32)
    trace = parts.scorer.trace(Sequences(np.arange(len(tasks)), start, worker, np.array(given)), Ids(list(workers)))
    parts = parts.over(parts.scorer.classes)
    last, first = parts.conditions.settle(trace, early=False), parts.conditions.settle(trace, early=True)
    stops = np.where(first.open, -1, first.reason).tolist(), first.label.tolist()
    replayed: list[Replayed] = []
    for row, stop, stop_label in zip(facts_of(parts, last), *stops, strict=True):
        reason, label, probability, _, n_labels, _ = row
        told = explain(parts, *row), parts.usable[label], CAUSES[reason]
        decision = Decision(STATUS[reason], parts.classes[label], probability, n_labels, *told)
        replayed.append((decision, "", None) if stop < 0 else (decision, STATUS[stop], parts.classes[stop_label]))
    return replayed


def weigh_unusable(
    decision: Decision, labels: Sequence[tuple[str, str]], unusable: int, start: Callable[[], Task], max_labels: int
) -> Decision:
    """Each unusable answer cancels a label that names a leading class, the latest first. The rest must still suffice.

    `decision` is the rule's on `labels`, which are (worker, class). `start` gives the task without any label.
    """
    if decision.status == "expert" or not unusable:
        return decision
    if decision.status == "accepted":
        rest = start()
        held = members_of_set if rest.rule.tree.multiple else lambda name: [name]
        leading = set(held(as_text(decision.label)))
        cancelled = [each for each in labels if leading.intersection(held(each[1]))][-unusable:]
        for each in labels:
            if each not in cancelled:
                rest.add(*each)
        if (rest.decision.status, rest.decision.label) == ("accepted", decision.label):
            return decision
    why = f"with {count(unusable, 'answer')} that named no one class."
    if decision.n_labels + unusable >= max_labels:
        return replace(decision, status="expert", reason=f"Still not sure, {why}", cause="limit")
    return replace(decision, status="ask", reason=f"Not sure yet, {why}", cause="unsure")
