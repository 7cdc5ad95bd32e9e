"""Loading, deciding and saving many tasks at a time. Everything that writes a task goes through `Change`."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import fields
from datetime import timedelta
from functools import cache, lru_cache
from itertools import chain, product
from operator import attrgetter
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from smallcrowd.data import NOTHING_HERE, Classes, Floats, Ids, InputError, some, suggest
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.web.base.database import execute, insert, marks, pieces, select, stamp, writing
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.base.spelling import plain, spellings, to_store
from smallcrowd.web.consensus.events import answered, standing_changed, tasks_touched
from smallcrowd.web.consensus.models import KEY_LENGTH, Decision, Machine, Project, RuleVersion, Task
from smallcrowd.web.consensus.rules import Rules, blank_rule, install, reads_embeddings, rules_of
from smallcrowd.web.consensus.state import Phase, State, decide_all
from smallcrowd.web.jobs.queue import enqueue

COLUMNS = [field.name for field in fields(State)]
_CLASS_PLACES = [COLUMNS.index(name) for name in ("label", "stop_label", "gold", "plausible_label", "answer")]
_FIXED = COLUMNS.index("paused")
_values = attrgetter(*COLUMNS)
_standing = attrgetter("answer", "plausible_label", "verdict_status", "verdict_comment", "reopened", "paused")
_UPDATE = (
    f"UPDATE consensus_task SET {', '.join(f'{name} = %s' for name in COLUMNS[_FIXED:])}, "
    "answered_at = CASE WHEN %s THEN COALESCE(answered_at, %s) END WHERE id = %s"
)
Given = dict[int, list[tuple[str, str, bool]]]
"""Each task's (worker, class, whether it counts), in the order given."""
GROWTH, FEWEST_NEW = 0.15, 20
"""A refit is due when gold has grown by this share, and by this many tasks."""


def check_key(what: str, key: str) -> str:
    if not isinstance(key, str) or not 0 < len(key) <= KEY_LENGTH:
        raise InputError(f"A {what} is named by 1 to {KEY_LENGTH} characters, not {some([key])}.")
    if not key.isprintable() and any(each == "\x00" or "\ud800" <= each <= "\udfff" for each in key):
        raise InputError(f"The {what} {some([key])} holds a character that cannot be stored.")
    return key


def class_namer(project: Project, verdicts: bool = False) -> Callable[[str], str]:
    """From a class, or a set as `a;b`, to its key. As elsewhere, case and spacing do not matter."""
    ids, refused = Ids(project.plain_classes), set(project.parents.values()) if verdicts else ()

    def plain_key(label: str) -> str:
        if (code := ids.code_of(label, loosely=True)) < 0:
            hint = suggest(str(label)[:KEY_LENGTH], ids.text)
            raise InputError(f"{some([label])} is not a class of this project.{hint} It has {some(ids.text, 30)}.")
        if ids.text[code] in refused:
            raise InputError(f"{some([label])} is a group, and a verdict must name a class.")
        return ids.text[code]

    def key(label: str) -> str:
        if not project.multiple or (";" not in label and label != NOTHING_HERE):
            return plain_key(label)
        nothing = Classes(ids.values).as_sets(NOTHING_HERE).nothing
        held = [each for each in members_of_set(label) or [label] if each != NOTHING_HERE]
        return set_name(map(plain_key, held or [nothing]), nothing)

    return key


def class_finder(project: Project, verdicts: bool = False) -> Callable[[str], int]:
    """The same to its code, for which the project must be locked."""
    key = class_namer(project, verdicts)
    return lambda label: project.code_for(key(label))


def state_from(row: Sequence[Any], project: Project) -> State:
    values = list(row)
    for place in _CLASS_PLACES:
        if values[place] is not None:
            values[place] = project.class_at(values[place])
    return State(*values)


def load_states(project: Project, keys: Sequence[str]) -> dict[str, State]:
    """By the keys as they were asked for. Two spellings of one key share a state."""
    query = f"SELECT {', '.join(COLUMNS)} FROM consensus_task WHERE project_id = %s AND key IN "
    asked = {key: (key,) if key.isascii() else spellings(key) for key in keys}
    wanted = list(dict.fromkeys(chain.from_iterable(asked.values())))
    rows = [row for some_ in pieces(wanted) for row in select(f"{query}({marks(some_)})", [project.pk, *some_])]
    found = {row[1]: state_from(row, project) for row in rows}
    return {key: found[each] for key, stored in asked.items() for each in reversed(stored) if each in found}


def load_labels(project: Project, ids: Sequence[int]) -> Given:
    labels = defaultdict(list)
    for part in pieces(ids):
        query = f"SELECT task_id, worker, label, counted FROM consensus_label WHERE task_id IN ({marks(part)})"
        for task, worker, code, counts in select(f"{query} ORDER BY id", part):
            labels[task].append((worker, project.class_at(code), counts))
    return labels


def load_embeddings(ids: Sequence[int]) -> dict[int, Floats]:
    query = "SELECT task_id, numbers FROM consensus_embedding WHERE task_id IN "
    rows = (row for part in pieces(ids) for row in select(f"{query}({marks(part)})", part))
    return {task: np.frombuffer(numbers, "<f4") for task, numbers in rows if numbers}


def voting_embeddings(rules: Rules, states: Iterable[State]) -> dict[int, Floats]:
    heard = [state.id for state in states if state.machine != Machine.LATE] if reads_embeddings(rules.main) else []
    return load_embeddings(heard)


def counted(labels: Iterable[tuple[str, str, bool]]) -> list[tuple[str, str]]:
    return [(worker, label) for worker, label, counts in labels if counts]


def decide_states(project: Project, rules: Rules | None, states: Sequence[State], labels: Given | None = None) -> None:
    """A collection has no `rules`. Its task is closed by a new label, until a plan opens it again."""
    labels = load_labels(project, [state.id for state in states]) if labels is None else labels
    given = [(state, counted(labels[state.id])) for state in states]
    if rules:
        decide_all(rules, project.rule_version, given, voting_embeddings(rules, states))
    for state, own in () if rules else given:
        state.wants_labels, state.n_labels = state.wants_labels and len(own) <= state.n_labels, len(own)


def request_refit(project: Project, delay: timedelta = timedelta()) -> None:
    # One key for all projects, so that workers do other jobs and do not stand in line for the refit's lock.
    enqueue("plan_collection" if project.collects else "refit_project", key="refit", delay=delay, project=project.pk)


def stop_accepting(project: Project) -> None:
    """Until a refit, which this queues, is certified. One that is under way is dropped. The project must be locked."""
    project.epoch, project.outlook, project.finished = project.epoch + 1, {}, False
    install(project, blank_rule(project.plain_classes, project.policy), RuleVersion.Origin.BLANK)
    request_refit(project)


@contextmanager
def changing(project: Project) -> Iterator["Change"]:
    """One transaction with the project locked and read afresh, so that no decision is made with a replaced rule."""
    with writing():
        lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
        found = select(f"SELECT * FROM consensus_project WHERE id = %s{lock}", [project.pk])
        if not found:
            raise NotFound(f"The project {project.slug} is gone.")
        yield Change(copy(_project_with(project.pk, found[0])))


def revise(project: Project, tasks: QuerySet[Task], *, decide: bool = False, **values: Any) -> None:
    """Sets these fields of each task's state, in short transactions. One that has left `tasks` by then is spared."""
    for part in pieces(list(tasks.values_list("pk", flat=True)), 300):
        with changing(project) as change:
            states = change.load(list(tasks.filter(pk__in=part).values_list("key", flat=True))).values()
            for state, (name, value) in product(states, values.items()):
                setattr(state, name, value)
            (change.decide if decide else change.save)(states)


@lru_cache(maxsize=64)
def _project_with(pk: int, _row: tuple[Any, ...]) -> Project:
    """Built only when its row has changed, since that takes a sixth of a single label's time."""
    return Project.objects.get(pk=pk)


class Change:
    """Load states, alter them, then `decide` or `save` them."""

    def __init__(self, project: Project) -> None:
        self.project, self.now = project, timezone.now()
        self._before: dict[int, State] = {}

    def load(self, keys: Sequence[str]) -> dict[str, State]:
        states = load_states(self.project, keys)
        self._before.update((state.id, State(*_values(state))) for state in states.values())
        return states

    def one(self, key: str) -> State:
        if (state := self.load([check_key("task", key)]).get(key)) is None:
            raise NotFound(f"The project has no task {some([key])}.")
        return state

    def load_or_create(self, keys: Iterable[str], owner: str = "", past: bool = False) -> dict[str, State]:
        """New tasks have `rule_version` 0, and must be decided before the transaction ends."""
        keys = [check_key("task", key) for key in dict.fromkeys(keys)]
        states = self.load(keys)
        if new := [key for key in keys if key not in states]:
            if self.project.collects:
                raise NotFound(f"The collection has no task {some(new)}. `smallcrowd collect` adds its tasks.")
            now = stamp(self.now)
            first: dict[str, str] = {}
            for key in new:
                first.setdefault(plain(key), to_store(key))
            rows = ((self.project.pk, key, owner, not past and self._drawn(key), past, now) for key in first.values())
            insert(Task, ("project_id", "key", "owner", "audit", "past", "created_at"), rows)
            states |= self.load(new)
        return states

    def add_to_sample(self, past: Iterable[State]) -> None:
        execute("UPDATE consensus_task SET audit = %s WHERE id = %s AND past", ((True, state.id) for state in past))

    def _drawn(self, key: str) -> bool:
        project = self.project
        share = project.audit_share
        if not project.accepts and share > 0:
            share = max(share, project.warm_up_share)
        lot = hashlib.blake2b(key.encode(), key=project.salt.encode(), digest_size=6).digest()
        return int.from_bytes(lot) < share * 2**48

    def decide(self, states: Iterable[State], labels: Given | None = None) -> None:
        rules = None if self.project.collects else rules_of(self.project)
        decide_states(self.project, rules, states := list(states), labels)
        self.save(states)

    def save(self, states: Iterable[State]) -> None:
        project, now = self.project, stamp(self.now)
        code = cache(lambda key: None if key is None else project.code_for(key))
        updates, decisions, news, changed, touched, new_gold = [], [], [], [], [], 0
        for state in states:
            state.route(project)
            before = self._before[state.id]
            if state == before:
                continue
            row = list(_values(state))
            self._before[state.id] = State(*row)
            for place in _CLASS_PLACES:
                row[place] = code(row[place])
            updates.append((*row[_FIXED:], state.closed, now, state.id))
            if project.collects:
                touched.append((before, state))
            if state.past or project.collects:
                continue
            if state.status != before.status or (state.status == "accepted" and state.label != before.label):
                decision = state.status, code(state.label), state.probability, state.n_labels, state.rule_version
                decisions.append((state.id, *decision, now))
            if (state.answer, state.gold) != (before.answer, before.gold):
                news.append(state)
            if _standing(state) != _standing(before):
                changed.append(state)
            new_gold += _finished_gold(state) != _finished_gold(before)
        execute(_UPDATE, updates)
        columns = "task_id", "status", "label", "probability", "n_labels", "rule_version", "created_at"
        insert(Decision, columns, decisions)
        if new_gold:
            project.new_gold += new_gold
            project.save(update_fields=["new_gold"])
            if project.new_gold >= max(FEWEST_NEW, GROWTH * project.fitted_gold):
                request_refit(project)
        for signal, about in ((answered, news), (standing_changed, changed)):
            if about:
                signal.send(Project, project=project, states=about)
        if touched:
            tasks_touched.send(Project, project=project, changes=touched)


def _finished_gold(state: State) -> str | None:
    return state.gold if state.phase == Phase.JUDGED else None
