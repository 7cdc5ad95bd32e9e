"""The log of changes, and word of them for the layers above."""

from typing import Any

from django.dispatch import Signal

from smallcrowd.web.consensus.models import Event, Project

answered = Signal()
"""Sent inside the transaction, with `project` and the `states` whose answer, or whether it is gold, has changed."""
standing_changed = Signal()
"""The same, for any change to an answer or a verdict, with its status and comment, and for reopening and pausing."""
tasks_touched = Signal()
"""For a collection, in place of those: with the `changes`, as pairs of an old and a new state."""
nothing_to_offer = Signal()
"""With the `project`, when a collection has no task for a worker who asks."""


def record_event(project: Project | None, by: str, action: str, task_id: int | None = None, **detail: Any) -> None:
    """In `detail`, `note` says why, `worker` whom it concerns, and `changes` is from `differences`."""
    Event.objects.create(project=project, task_id=task_id, by=by, action=action, detail=detail)


def differences(old: Any, new: Any, path: str = "") -> dict[str, list[Any]]:
    """The old and new value of everything that differs between two nested dictionaries, by its dotted path."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return {} if old == new else {path: [old, new]}
    found: dict[str, list[Any]] = {}
    for key in old | new:
        found |= differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    return found
