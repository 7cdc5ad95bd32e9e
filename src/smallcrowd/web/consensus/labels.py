"""Storing labels and deciding their tasks, in one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from smallcrowd.data import InputError, some
from smallcrowd.web.base.database import execute, insert, marks, pieces, select, stamp
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.base.spelling import plain, spellings, to_store
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Label, Lease, Project
from smallcrowd.web.consensus.state import State, WaitCause
from smallcrowd.web.consensus.store import Change, changing, check_key, class_finder, load_labels, request_refit

Row = tuple[str, str, str]
"""Task, worker and class."""


@dataclass(frozen=True)
class Added:
    states: dict[str, State]
    """Each task of the batch, after all of it."""
    stored: list[bool]
    """For each row, False if the worker had already labelled the task. Their first label stands."""


def add_label(project: Project, task: str, worker: str, label: str) -> State:
    return add_labels(project, [(task, worker, label)]).states[task]


def add_labels(project: Project, rows: Sequence[Row]) -> Added:
    with changing(project) as change:
        codes = check_rows(change.project, rows)
        return store_rows(change, change.load_or_create(row[0] for row in rows), rows, codes)


def check_rows(project: Project, rows: Sequence[Row]) -> list[int]:
    """The class code of each row."""
    find, check, codes = cache(class_finder(project)), cache(check_key), list[int]()
    try:
        for task, worker, label in rows:
            check("task", task)
            check("worker", worker)
            codes.append(find(label))
    except InputError as error:
        raise InputError(f"Label {len(codes) + 1:,}: {error}" if len(rows) > 1 else str(error)) from None
    return codes


def store_rows(change: Change, states: dict[str, State], rows: Sequence[Row], codes: Sequence[int]) -> Added:
    project, now = change.project, stamp(change.now)
    labels = load_labels(project, [state.id for state in states.values() if state.rule_version])
    heard = {(task, plain(label[0])) for task, given in labels.items() for label in given}
    discounted = {row[0] for row in select("SELECT worker FROM consensus_discount WHERE project_id = %s", [project.pk])}
    new, stored, touched = [], [], {}
    for (key, given, _), code in zip(rows, codes, strict=True):
        state, worker = states[key], to_store(given)
        stored.append((pair := (state.id, plain(worker))) not in heard)
        if stored[-1]:
            heard.add(pair)
            labels[state.id].append((worker, project.classes[code], worker not in discounted))
            new.append((state.id, worker, code, worker not in discounted, now))
            touched[key] = state
            if state.answer is not None:
                state.wait_cause = WaitCause.LATE_LABEL.value
    insert(Label, ("task_id", "worker", "label", "counted", "created_at"), new)
    for part in pieces([state.id for state in touched.values() if state.rule_version]):
        leases = select(f"SELECT id, task_id, worker FROM consensus_lease WHERE task_id IN ({marks(part)})", part)
        ended = [(lease,) for lease, task, worker in leases if (task, plain(worker)) in heard]
        execute("DELETE FROM consensus_lease WHERE id = %s", ended)
    change.decide(touched.values(), labels)
    return Added(states, stored)


def replace_label(project: Project, task: str, worker: str, label: str) -> State:
    """For platforms on which a worker can change their answer. Adds the label if there was none."""
    with changing(project) as change:
        (code,) = check_rows(change.project, [(task, worker, label)])
        states = change.load_or_create([task])
        Label.objects.filter(task_id=states[task].id, worker=worker).exclude(label=code).delete()
        return store_rows(change, states, [(task, worker, label)], [code]).states[task]


def withdraw_label(project: Project, task: str, worker: str, *, by: str) -> State:
    with changing(project) as change:
        state = change.one(task)
        if not Label.objects.filter(task_id=state.id, worker__in=spellings(check_key("worker", worker))).delete()[0]:
            raise NotFound(f"The worker {some([worker])} has no label on the task {some([task])}.")
        change.decide([state])
        record_event(project, by, "label withdrawn", state.id, worker=worker)
    return state


def withdraw_worker(project: Project, worker: str, *, by: str) -> int:
    """Deletes all of a worker's labels, and returns how many."""
    with changing(project) as change:
        labels = Label.objects.filter(task__project=project, worker=check_key("worker", worker))
        keys = list(labels.values_list("task__key", flat=True))
        labels.delete()
        Lease.objects.filter(task__project=project, worker=worker).delete()
        for part in pieces(keys):
            decide_again(change, change.load(part).values())
        if keys:
            request_refit(project)
        record_event(project, by, "labels withdrawn", number=len(keys))
    return len(keys)


def decide_again(change: Change, states: Iterable[State]) -> None:
    """After labels were taken away or given back."""
    states = list(states)
    for state in states:
        if state.answer is not None:
            state.wait_cause = WaitCause.LABELS_CHANGED.value
    change.decide(states)
