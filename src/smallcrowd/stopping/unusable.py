"""Answers that give no label, such as several species where a task has one, cast doubt on those that do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from smallcrowd.data import as_text, count
from smallcrowd.data.sets import members_of_set
from smallcrowd.stopping.task import Decision, Task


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
