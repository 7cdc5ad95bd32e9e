"""The log of changes, and word of them for the layers above."""

from typing import Any

from django.dispatch import Signal

from smallcrowd.web.consensus.models import Event, Project

answered = Signal()
"""Sent inside the transaction, with `project` and the `states` whose answer, or whether it is gold, has changed."""
shown_again = Signal()
"""The same, for tasks that are no longer paused."""


def record_event(project: Project | None, by: str, action: str, task_id: int | None = None, **detail: Any) -> None:
    Event.objects.create(project=project, task_id=task_id, by=by, action=action, detail=detail)
