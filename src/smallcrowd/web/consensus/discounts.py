"""Giving a worker's labels no weight, and undoing that.

The rule is refitted after a discount, so deciding a task again would not always give back the answer that it had. Its
decision is therefore saved, and put back when exactly the same labels count again.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from smallcrowd.web.base.database import execute, pieces, stamp, writing
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.labels import decide_again
from smallcrowd.web.consensus.models import Label, Project, SavedDecision, Task
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import Change, changing, check_key, counted, load_labels, request_refit

_DECISION = "status", "label", "probability", "n_labels", "reason", "cause", "rule_version", "stop_status", "stop_label"


@dataclass
class Effect:
    """What discounting, or undoing it, does to the answers of the tasks that are not past."""

    labels: int = 0
    answers_withdrawn: int = 0
    answers_changed: int = 0
    answers_restored: int = 0
    answers_new: int = 0


def effect_of_discounting(project: Project, worker: str, discounted: bool = True) -> Effect:
    with writing(dry_run=True):
        return discount_worker(project, worker, discounted, by="")


def discount_worker(project: Project, worker: str, discounted: bool = True, *, by: str, note: str = "") -> Effect:
    """Keeps a worker's labels, past and future, but gives them no weight."""
    with changing(project) as change:
        discount = project.discounts.filter(worker=check_key("worker", worker))
        if discount.exists() == discounted:
            return Effect()
        if discounted:
            project.discounts.create(worker=worker)
        else:
            discount.delete()
        labels = Label.objects.filter(task__project=project, worker=worker, counted=discounted)
        keys = list(labels.values_list("task__key", flat=True))
        effect = Effect(len(keys))
        for part in pieces(keys):
            states = list(change.load(part).values())
            before = [(state, state.answer) for state in states if not state.past]
            if discounted:
                _save([state for state, _ in before if state.closed], change.project)
            labels.filter(task__in=[state.id for state in states]).update(counted=not discounted)
            restored = set() if discounted else _restore(change, states)
            decide_again(change, (state for state in states if state.id not in restored))
            for state, answer in before:
                if state.answer != answer:
                    effect.answers_withdrawn += state.answer is None
                    effect.answers_changed += None not in (answer, state.answer)
                    effect.answers_restored += answer is None and state.id in restored
                    effect.answers_new += answer is None and state.id not in restored
        if keys:
            request_refit(change.project)
        numbers = {name: number for name, number in asdict(effect).items() if number}
        action = "labels discounted" if discounted else "labels counted again"
        record_event(project, by, action, None, worker=worker, **numbers, note=note)
    return effect


def _digests(project: Project, states: Sequence[State]) -> dict[int, str]:
    labels = load_labels(project, [state.id for state in states])
    return {state.id: hashlib.sha256(json.dumps(counted(labels[state.id])).encode()).hexdigest() for state in states}


def _save(states: Sequence[State], project: Project) -> None:
    digests = _digests(project, states)
    times: dict[int, Any] = dict(Task.objects.filter(pk__in=digests).values_list("pk", "answered_at"))
    SavedDecision.objects.bulk_create(
        SavedDecision(
            task_id=state.id,
            labels_digest=digests[state.id],
            fields={name: getattr(state, name) for name in (*_DECISION, "machine", "gold")},
            answered_at=times[state.id],
        )
        for state in states
    )


def _restore(change: Change, states: Sequence[State]) -> set[int]:
    """Returns the ids of those that had a decision to go back to. A change of verdict meanwhile is respected."""
    digests, left = _digests(change.project, states), {state.id: state for state in states}
    saved = SavedDecision.objects.filter(task__in=digests).order_by("pk")
    matching, restored, times = [each for each in saved if each.labels_digest == digests[each.task_id]], [], []
    for each in matching:
        state = left.get(each.task_id)
        if state and state.gold == each.fields["gold"] and not state.reopened:
            for name, value in each.fields.items():
                setattr(state, name, value)
            restored.append(left.pop(state.id))
            times.append((stamp(each.answered_at), state.id))
    change.save(restored)
    execute("UPDATE consensus_task SET answered_at = %s WHERE id = %s AND answer IS NOT NULL", times)
    SavedDecision.objects.filter(pk__in=[each.pk for each in matching]).delete()
    return {state.id for state in restored}
