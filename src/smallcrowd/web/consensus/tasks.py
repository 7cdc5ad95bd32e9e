"""Adding, reading, pausing and deleting tasks."""

from collections.abc import Iterable, Sequence

from django.db.models import OuterRef, QuerySet

from smallcrowd.web.base.database import pieces
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Event, Project, Task
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import COLUMNS, changing, check_key, load_states, revise, state_from


def add_tasks(project: Project, keys: Iterable[str], *, owner: str = "") -> dict[str, State]:
    """Tasks without labels yet, to be leased. Those that exist are left as they are. A label adds its task too."""
    with changing(project) as change:
        states = change.load_or_create(keys, owner and check_key("worker", owner))
        change.decide(state for state in states.values() if not state.rule_version)
    return states


def read_states(project: Project, keys: Iterable[str]) -> dict[str, State]:
    """Unknown keys are left out."""
    return load_states(project, [check_key("task", key) for key in keys])


def states_of(project: Project, tasks: QuerySet[Task]) -> list[State]:
    """For any filtered, ordered or sliced `project.tasks`."""
    return [state_from(row, project) for row in tasks.values_list(*COLUMNS)]


def pause_task(project: Project, key: str, paused: bool = True, *, by: str, note: str = "") -> State:
    """A paused task is offered to nobody."""
    with changing(project) as change:
        state = change.one(key)
        if state.paused != paused:
            state.paused = paused
            change.save([state])
            record_event(project, by, "hidden" if paused else "shown again", state.id, note=note)
    return state


def suspend_owner(worker: str, suspended: bool = True) -> None:
    """In every project. Nobody is asked about their tasks until this is undone."""
    owned = Task.objects.filter(owner=check_key("worker", worker), suspended=not suspended)
    for project in Project.objects.filter(pk__in=owned.values("project")).order_by("pk"):
        revise(project, owned.filter(project=project), suspended=suspended)


def delete_tasks(project: Project, keys: Sequence[str], *, by: str, **detail: str) -> None:
    """With their labels. The log keeps what people did to them, and gains `detail`."""
    with changing(project):
        for part in pieces(keys):
            doomed = project.tasks.filter(key__in=part)
            Event.objects.filter(task__in=doomed).update(deleted_task=doomed.filter(pk=OuterRef("task")).values("key"))
            doomed.delete()
        if keys:
            record_event(project, by, "tasks deleted", None, number=len(keys), **detail)
