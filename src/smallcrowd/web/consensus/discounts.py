"""Giving a worker's labels no weight, and undoing that.

The rule is refitted after a discount, so deciding a task again would not always give back the answer that it had. Its
decision is therefore saved, and put back when exactly the same labels count again.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from smallcrowd.web.base.database import execute, pieces, stamp
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.labels import decide_again
from smallcrowd.web.consensus.models import Label, Project, SavedDecision, Task
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import Change, changing, check_key, load_labels, load_states, request_refit

_SAVED = (
    *("status", "label", "probability", "n_labels", "reason", "cause", "rule_version", "stop_status", "stop_label"),
    "overdue",
)


@dataclass(frozen=True)
class Effect:
    """What discounting does to the tasks that are not past."""

    labels: int
    answers_withdrawn: int
    answers_changed: int


def effect_of_discounting(project: Project, worker: str) -> Effect:
    """Changes nothing. The project must be freshly read."""
    keys = list(_labels(project, worker, True).filter(task__past=False).values_list("task__key", flat=True))
    rule, withdrawn, changed = rule_of(project), 0, 0
    for part in pieces(keys):
        accepted = [each for each in load_states(project, part).values() if each.answer and each.gold is None]
        labels = load_labels(project, [state.id for state in accepted])
        for state in accepted:
            before = state.answer
            state.decide(rule, 0, ((who, label) for who, label, counts in labels[state.id] if counts and who != worker))
            state.route(project)
            withdrawn += state.answer is None
            changed += state.answer not in (None, before)
    return Effect(len(keys), withdrawn, changed)


def discount_worker(project: Project, worker: str, discounted: bool = True, *, by: str, note: str = "") -> int:
    """Keeps a worker's labels, past and future, but gives them no weight. Returns the number of tasks affected."""
    with changing(project) as change:
        discount = project.discounts.filter(worker=check_key("worker", worker))
        if discount.exists() == discounted:
            return 0
        if discounted:
            project.discounts.create(worker=worker)
        else:
            discount.delete()
        labels = _labels(project, worker, discounted)
        keys, withdrawn, restored = list(labels.values_list("task__key", flat=True)), 0, 0
        for part in pieces(keys):
            states = list(change.load(part).values())
            answered = {state.id for state in states if state.answer is not None and not state.past}
            if discounted:
                _save([state for state in states if state.id in answered], change.project)
            labels.filter(task__in=[state.id for state in states]).update(counted=not discounted)
            decide_again(change, states if discounted else _restore(change, states))
            withdrawn += sum(state.answer is None and state.id in answered for state in states)
            restored += sum(
                state.answer is not None and state.id not in answered and not state.past for state in states
            )
        if keys:
            request_refit(change.project)
        effect = {"answers_withdrawn": withdrawn} if discounted else {"answers_restored": restored}
        action = "labels discounted" if discounted else "labels counted again"
        record_event(project, by, action, worker=worker, labels=len(keys), note=note, **effect)
    return len(keys)


def _labels(project: Project, worker: str, counted: bool) -> QuerySet[Label]:
    return Label.objects.filter(task__project=project, worker=worker, counted=counted)


def _digests(project: Project, states: Sequence[State]) -> dict[int, str]:
    labels = load_labels(project, [state.id for state in states])
    counted = {state.id: [each[:2] for each in labels[state.id] if each[2]] for state in states}
    return {task: hashlib.sha256(json.dumps(given).encode()).hexdigest() for task, given in counted.items()}


def _save(states: Sequence[State], project: Project) -> None:
    digests = _digests(project, states)
    times: dict[int, Any] = dict(Task.objects.filter(pk__in=digests).values_list("pk", "answered_at"))
    SavedDecision.objects.bulk_create(
        SavedDecision(
            task_id=state.id,
            labels_digest=digests[state.id],
            fields={name: getattr(state, name) for name in (*_SAVED, "gold")},
            answered_at=times[state.id],
        )
        for state in states
    )


def _restore(change: Change, states: Sequence[State]) -> Iterable[State]:
    """Returns those that have no decision to go back to. A verdict given or taken back meanwhile is respected."""
    digests, left = _digests(change.project, states), {state.id: state for state in states}
    saved = SavedDecision.objects.filter(task__in=digests).order_by("pk")
    matching, restored, times = [each for each in saved if each.labels_digest == digests[each.task_id]], [], []
    for each in matching:
        state = left.get(each.task_id)
        if state and state.gold == each.fields["gold"] and not state.reopened:
            for name in _SAVED:
                setattr(state, name, each.fields[name])
            restored.append(left.pop(state.id))
            times.append((stamp(each.answered_at), state.id))
    change.save(restored)
    execute("UPDATE consensus_task SET answered_at = %s WHERE id = %s AND answer IS NOT NULL", times)
    SavedDecision.objects.filter(pk__in=[each.pk for each in matching]).delete()
    return left.values()
