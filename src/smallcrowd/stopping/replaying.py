"""Many live tasks decided in one go, as `Task` would decide each, for a batch of new labels."""

from collections.abc import Sequence

import numpy as np

from smallcrowd.data import Ids
from smallcrowd.models.evidence.sequences import Sequences
from smallcrowd.stopping.conditions import STATUS
from smallcrowd.stopping.reasons import explain, facts_of
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.task import CAUSES, Decision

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
