"""Experts' verdicts. Nothing but another expert's deliberate act changes one."""

from django.db.models import QuerySet

from smallcrowd.data import InputError
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus.drift import doubted_tasks, watch
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import SURE, Confirmation, Project, Task, VerdictStatus
from smallcrowd.web.consensus.state import Move, State
from smallcrowd.web.consensus.store import Change, changing, check_key, class_namer, revise


def give_verdict(
    project: Project,
    task: str,
    label: str,
    *,
    by: str,
    seen: str | None = None,
    status: VerdictStatus = VerdictStatus.CORRECT,
    comment: str = "",
) -> State:
    """Gives or corrects a task's verdict, which is gold if its status is sure. Giving the same again changes nothing.

    `label` is ignored where the expert is unable to verify. `seen` is the gold that the expert had before them, or
    empty for none. If this would replace other gold, it raises `Conflict`. None skips that check.
    """
    with changing(project) as change:
        state = change.one(task)
        unable = status == VerdictStatus.UNABLE_TO_VERIFY
        named = None if unable else class_namer(change.project, verdicts=True)(label)
        gold = named if status in SURE else None
        if (state.verdict, state.verdict_status, state.verdict_comment) == (named, status, comment):
            return state
        if seen is not None and state.gold not in (None, seen, gold):
            raise Conflict("Another expert has just given a different verdict, which still stands.")
        action = "verdict corrected" if state.verdict_status else "verdict given"
        record_event(project, by, action, state.id, label=named, status=status.value, note=comment, **_before(state))
        if (gold, named) != (state.gold, state.verdict):
            Confirmation.objects.filter(task_id=state.id).delete()
        state.gold, state.plausible_label = gold, named if gold is None else None
        state.gold_by, state.verdict_status, state.verdict_comment = check_key("worker", by), status.value, comment
        state.queried = False
        state.move(Move.VERDICT)
        change.save([state])
        if state.audit and state.stop_status == "accepted" and gold not in (None, state.stop_label):
            watch(change)
    return state


def confirm_verdict(project: Project, task: str, *, by: str, status: VerdictStatus, comment: str = "") -> None:
    """Stores that another expert agrees with the task's verdict. The first verdict stands as it is."""
    with changing(project) as change:
        state = change.one(task)
        if state.gold_by in ("", by) or (status in SURE) != (state.gold is not None):
            raise InputError("Only another expert's verdict can be confirmed, and only by one who is as sure.")
        said = {"status": status.value, "comment": comment}
        if not Confirmation.objects.filter(task_id=state.id, by=by, **said).exists():
            Confirmation.objects.update_or_create(task_id=state.id, by=by, defaults=said)
            detail = {"label": state.verdict, "status": status.value, "note": comment}
            record_event(project, by, "verdict confirmed", state.id, **detail)


def reopen_task(project: Project, task: str, *, by: str, note: str = "") -> State:
    """Takes back a task's answer and puts it at the head of the experts' queue. The log keeps what the answer was."""
    with changing(project) as change:
        state = change.one(task)
        if not state.reopened:
            _reopen(change, [state], by, note)
    return state


def reopen_doubted(project: Project, *, by: str) -> int:
    """Reopens all answers that a drift has put in doubt, in short transactions, and returns how many."""
    reopened = 0
    while True:
        with changing(project) as change:
            if not (keys := list(doubted_tasks(change.project).values_list("key", flat=True)[:300])):
                return reopened
            _reopen(change, list(change.load(keys).values()), by, "The audit showed a fall in accuracy.")
        reopened += len(keys)


def withdraw_verdict(project: Project, task: str, *, by: str) -> State:
    """The task waits for another verdict. One that has none is left as it is."""
    with changing(project) as change:
        state = change.one(task)
        if state.verdict_status:
            _reopen(change, [state], by, "The verdict was withdrawn.")
    return state


def _reopen(change: Change, states: list[State], by: str, note: str) -> None:
    Confirmation.objects.filter(task_id__in=[state.id for state in states]).delete()
    for state in states:
        record_event(change.project, by, "reopened", state.id, note=note, **_before(state))
        state.gold = state.plausible_label = None
        state.gold_by = state.verdict_status = state.verdict_comment = ""
        state.move(Move.REOPEN)
    change.save(states)


def _before(state: State) -> dict[str, str | None]:
    return {"before": state.verdict or state.answer, "status_before": state.verdict_status}


def query_task(project: Project, task: str, queried: bool = True) -> None:
    """Puts a task before the experts, or takes it away again, and leaves its answer as it is."""
    revise(project, project.tasks.filter(key=task, queried=not queried), queried=queried)


def expert_queue(project: Project) -> QuerySet[Task]:
    """The most urgent first, and then the oldest."""
    return Task.objects.filter(project=project, priority__isnull=False).order_by("priority", "pk")
