"""Choosing a worker's next task, and holding it for them briefly so that a task gets no more labels than it needs."""

from collections.abc import Container
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from smallcrowd.web.base.database import execute, not_waiting_for_disk, select, stamp, writing
from smallcrowd.web.base.spelling import plain, spellings
from smallcrowd.web.consensus.events import nothing_to_offer
from smallcrowd.web.consensus.models import Lease, Project, Task
from smallcrowd.web.consensus.rules import knows, rules_of
from smallcrowd.web.consensus.state import start_task
from smallcrowd.web.consensus.store import changing, check_key, counted, load_labels, load_states, voting_embeddings

LEASE = timedelta(minutes=2)
WINDOW = 12
"""The choice is among this many of the oldest tasks, so none waits for ever and the cost does not grow."""

_HELD = """
    SELECT t.key FROM consensus_lease h JOIN consensus_task t ON t.id = h.task_id
    WHERE h.worker = %s AND h.expires_at > %s AND NOT h.skipped AND t.project_id + 0 = %s AND t.wants_labels
    ORDER BY t.id
"""
# A task has room for one lease at a time, or for as many as the labels that it is sure to need.
_FREE = """
    SELECT t.id, t.key, t.audit FROM consensus_task t
    WHERE t.project_id = %(project)s AND t.wants_labels AND t.owner <> %(worker)s AND t.gold_by <> %(worker)s
    AND NOT EXISTS (
        SELECT 1 FROM consensus_label l WHERE l.task_id = t.id AND l.worker IN (%(worker)s, %(given)s, %(nfd)s))
    AND NOT EXISTS (SELECT 1 FROM consensus_lease s WHERE s.task_id = t.id AND s.worker = %(worker)s AND s.skipped)
    AND (SELECT COUNT(*) FROM consensus_lease h WHERE h.task_id = t.id AND h.expires_at > %(now)s) < CASE
        WHEN t.audit THEN %(most)s - t.n_labels WHEN t.n_labels < %(least)s THEN %(least)s - t.n_labels ELSE 1 END
    ORDER BY t.id LIMIT %(window)s
"""
_PUT = """
    INSERT INTO consensus_lease (task_id, worker, expires_at, skipped) VALUES (%s, %s, %s, %s)
    ON CONFLICT (task_id, worker) DO UPDATE SET expires_at = excluded.expires_at, skipped = excluded.skipped
"""


def lease_next(project: Project, worker: str, besides: Container[str] = ()) -> str | None:
    """The key of the task that gains most from this worker, or None. Asking again gives the same one while it is held.

    It is never their own, nor one that they have labelled or skipped. `besides` are those that they have in hand.
    """
    given, worker, nfd = spellings(check_key("worker", worker))
    with not_waiting_for_disk(), changing(project) as change:
        project, now = change.project, stamp(change.now)
        if held := [key for (key,) in select(_HELD, [worker, now, project.pk]) if key not in besides]:
            return str(held[0])
        most = 1 if project.collects else project.policy["max_labels"]
        least = project.policy["min_labels"] if project.accepts else most
        asker = {"project": project.pk, "worker": worker, "given": given, "nfd": nfd}
        free = select(_FREE, {**asker, "now": now, "most": most, "least": least, "window": WINDOW})
        if not free:
            if project.collects:
                nothing_to_offer.send(Project, project=project)
            return None
        # The audit must be a fair sample of crowds too, so its tasks are given to whoever comes, in order.
        ids: dict[str, int] = {key: task for task, key, _ in free}
        chosen: str = next((key for _, key, audit in free if audit), "") or _best(project, worker, list(ids))
        execute(_PUT, [(ids[chosen], worker, stamp(change.now + LEASE), False)])
    return chosen


def _best(project: Project, worker: str, keys: list[str]) -> str:
    if len(keys) == 1 or not project.accepts:
        return keys[0]
    rules, states, tasks = rules_of(project), load_states(project, keys), {}
    labels = load_labels(project, [state.id for state in states.values()])
    embeddings = voting_embeddings(rules, states.values())
    for key, state in states.items():
        rule = rules.main if state.id in embeddings else rules.fallback
        tasks[key] = start_task(rule, state, embeddings.get(state.id))
        for someone, label in counted(labels[state.id]):
            if knows(rule, label):
                tasks[key].add(plain(someone), label)
    ranked = rules.main.rank(worker, tasks)
    return ranked[0][0] if ranked else keys[0]


def skip_task(project: Project, task: str, worker: str) -> None:
    """The task is free for others, and is not offered to this worker again."""
    with changing(project) as change:
        execute(_PUT, [(change.one(task).id, check_key("worker", worker), stamp(change.now), True)])


def note_seen(worker: str, tasks: QuerySet[Task]) -> None:
    """The worker is being shown these tasks' answers, so those that still want labels must get them from others."""
    known = Lease.objects.filter(task=OuterRef("pk"), worker=worker, skipped=True)
    if fresh := list(tasks.filter(~Exists(known), wants_labels=True).order_by("pk").values_list("pk", flat=True)):
        with writing():
            execute(_PUT, [(task, worker, stamp(timezone.now()), True) for task in fresh])


def was_offered(task_id: int, worker: str) -> bool:
    """Whether the worker was given this task and has neither labelled nor skipped it, however long ago."""
    query = "SELECT 1 FROM consensus_lease WHERE task_id = %s AND worker = %s AND NOT skipped"
    return bool(select(query, [task_id, worker]))


def forget_old_leases() -> None:
    Lease.objects.filter(skipped=False, expires_at__lt=timezone.now() - timedelta(days=7)).delete()
