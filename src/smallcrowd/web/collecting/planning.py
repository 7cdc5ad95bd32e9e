"""Learning from the answers so far, and choosing what to ask the crowd next, or that its work is done.

Tasks are opened a batch at a time, in the order of `smallcrowd next`, while a label is worth more than it costs. When
no open task is left for anyone who is at work, the consensus is frozen for the experts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from django.db.models import F, Max, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from smallcrowd.data import Bools, Floats, Ints, mix
from smallcrowd.models.calibration.folds import FEWEST_GOLD
from smallcrowd.models.machines.teaching import by_gain
from smallcrowd.quality.choosing import label_gains, lone_labels
from smallcrowd.quality.verify.worth import checks_saved, forecast_checks, label_strength
from smallcrowd.quality.workers import worker_columns
from smallcrowd.web.base.database import pieces, writing
from smallcrowd.web.collecting import checking
from smallcrowd.web.collecting.content import request_content, unembedded
from smallcrowd.web.collecting.gathering import Learned, learn
from smallcrowd.web.collecting.models import Collection, Role
from smallcrowd.web.consensus import Label, Lease, Project, State, changing, expert_queue, request_refit
from smallcrowd.web.consensus.events import nothing_to_offer, tasks_touched
from smallcrowd.web.jobs.queue import every, job

AT_WORK = timedelta(hours=1)
"""Whoever has joined or labelled this recently is taken to be there still."""
HEAD_START = 0.25
"""The share of the tasks that may be labelled before the machine has seen them, so that nobody waits for it."""
MOST_UNPLANNED = 2000
"""The most tasks that are open merely because nothing is known of them."""
MOST_SKIPS = 2
"""A task is left to the experts once so many more helpers could not tell than could."""
GUESSED_ACCURACY = 0.8
"""Of a label, before there is any."""


@dataclass(frozen=True, eq=False)
class Plan:
    opened: Ints
    """The row ids of the tasks to ask about."""
    batch: int
    crowd_done: bool
    outlook: dict[str, Any]


@job
def plan_collection(project: int) -> None:
    """Learns outside any transaction, so that answers keep coming in."""
    before = Collection.objects.select_related("project").get(pk=project)
    last_label = Label.objects.aggregate(last=Max("pk"))["last"] or 0
    learned = learn(before)
    plan = _plan(before, learned)
    with changing(before.project) as change:
        now = change.project
        if now.epoch != before.project.epoch:
            return  # Whatever changed it has asked for another plan.
        label, frozen = checking.answer_codes(now, learned), checking.frozen_answers(now)
        if frozen and frozen.begun and checking.promise_of(now).items() <= frozen.settings.items():
            checking.play_audit(now)
        else:
            since = Label.objects.filter(pk__gt=last_label).values_list("task", flat=True)
            open_tasks(now, np.setdiff1d(plan.opened, list(since)).tolist())
            if plan.crowd_done:
                checking.freeze(now, learned)
            else:
                checking.thaw(now)
                now.outlook = {"more_gold": plan.outlook["checks"]}
                now.save(update_fields=["outlook"])
        due = before.n_answers + max(min(plan.batch, len(plan.opened) or plan.batch) // 2, 1)
        Collection.objects.filter(pk=project).update(plan_due=due, outlook=plan.outlook)
        if Collection.objects.filter(pk=project, n_answers__gte=due).exists():
            request_refit(now)
    if learned.consensus is not None:
        _show_changed(before.project, learned, label)


def open_tasks(project: Project, ids: Sequence[int]) -> None:
    """The crowd is asked about these, and no others."""
    project.tasks.filter(wants_labels=True).update(wants_labels=False)
    for part in pieces(ids):
        project.tasks.filter(pk__in=part, verdict_status="", paused=False).update(wants_labels=True)


def _show_changed(project: Project, learned: Learned, label: Ints) -> None:
    """In short transactions. Most estimates move too little to be worth writing."""
    assert learned.consensus is not None
    probability = learned.consensus.probability[: len(label)] * learned.known
    shown = {row[0]: row[1:] for row in project.tasks.filter(status="ask").values_list("pk", "label", "probability")}
    old = np.array([shown.get(task, (np.nan, np.nan)) for task in learned.ids.tolist()], dtype=float).reshape(-1, 2)
    changed = (np.nan_to_num(old[:, 0], nan=-1) != label) | (np.abs(old[:, 1] - probability) > 0.005)
    for part in pieces(np.flatnonzero(changed & ~np.isnan(old[:, 1])).tolist(), 300):
        with writing():
            checking.show_estimates(learned.ids[part], label[part], probability[part])


def _plan(collection: Collection, learned: Learned) -> Plan:
    project, ids, n_labels = collection.project, learned.ids, len(learned.labels)
    per_task, at_work = learned.labels.per_task[: len(ids)], _at_work(collection)
    skips = Lease.objects.filter(task__project=project, skipped=True)
    answers = Label.objects.filter(task__project=project)
    n_skips, unseen = _per_task(ids, skips), _per_task(ids, unembedded(collection)) > 0
    n_asked = _per_task(ids, skips.filter(worker__in=at_work)) + _per_task(ids, answers.filter(worker__in=at_work))

    worth, checks = _worth(project, learned)
    askable = ~learned.judged & (per_task + n_skips < project.policy["max_labels"]) & (n_skips < per_task + MOST_SKIPS)
    wanted = askable & (worth * project.policy["expert_cost"] >= 1) & ~unseen
    batch = max(n_labels // 5, len(ids) // 100, 10 * (len(at_work) + 1))
    # Tasks that are still open may be waiting for someone who has left, so they take no room from the others.
    waiting = wanted & (_per_task(ids, project.tasks.filter(wants_labels=True), "pk") > 0) & (n_asked > 0)
    spent = wanted & (n_asked >= len(at_work)) & (n_asked > 0)
    if unseen.any():
        # A label's worth depends on all tasks. Judged on a part of them, errors seem dearer than they are.
        room = int(HEAD_START * len(ids)) - answers.filter(pk__gt=collection.last_imported).count()
        opened = np.flatnonzero(askable & (per_task == 0) & (wanted | unseen))[: np.clip(room, 0, MOST_UNPLANNED)]
    else:
        best = _best(learned, wanted & ~waiting & ~spent, worth, batch)
        # Without a machine each task needs a first label, so nobody has to wait for a plan to say so.
        firsts = np.flatnonzero(wanted & ~learned.known & (not collection.has_encoder))[:MOST_UNPLANNED]
        opened = np.unique(np.concatenate([np.flatnonzero(waiting | spent)[: 10 * batch], best, firsts]))

    goes_on = unseen.any() or (wanted & ((n_asked < len(at_work)) | (~learned.known & (n_skips == 0)))).any()
    held_back = bool(unseen.any() or len(opened) < wanted.sum())
    outlook: dict[str, Any] = {"labels": int(wanted.sum()), "checks": checks, "held_back": held_back}
    outlook |= {"n_answers": collection.n_answers, "at_work": len(at_work), "workers": _workers(learned)}
    done = bool(learned.known.any() and (collection.hurried or not goes_on))
    return Plan(ids[opened], batch, done, outlook)


def _at_work(collection: Collection) -> set[str]:
    since = timezone.now() - AT_WORK
    labels = Label.objects.filter(task__project=collection.pk, pk__gt=collection.last_imported, created_at__gt=since)
    workers = set(labels.filter(counted=True).values_list("worker", flat=True).distinct())
    workers.update(collection.members.filter(role=Role.HELPER, joined_at__gt=since).values_list("name", flat=True))
    return workers - set(collection.members.filter(role=Role.REMOVED).values_list("name", flat=True))


def _per_task(ids: Ints, rows: QuerySet[Any], field: str = "task") -> Ints:
    tasks = np.array(rows.order_by().values_list(field, flat=True), dtype=np.int64)
    return np.bincount(np.searchsorted(ids, tasks[np.isin(tasks, ids)]), minlength=len(ids))


def _worth(project: Project, learned: Learned) -> tuple[Floats, int]:
    """(task,) The checks that a label would save, and the checks that certifying would take just now."""
    consensus, known, labels = learned.consensus, learned.known, learned.labels
    if consensus is None or not known.any() or project.target_accuracy is None:
        return np.ones(len(known)), int((~learned.judged).sum())
    tasks, n_classes, worth = np.flatnonzero(known), len(project.plain_classes), np.ones(len(known))
    commonest = 0 if project.pooled else int(np.bincount(consensus.label[tasks]).max())
    promise = project.target_accuracy, project.confidence
    checks, price = forecast_checks(consensus.probability[tasks], commonest, *promise)
    strength = np.full(len(known), (n_classes - 1) * GUESSED_ACCURACY / (1 - GUESSED_ACCURACY))
    if learned.fitted:
        fit, problem = learned.fitted
        # The consensus also keeps back some doubt for the model's own faults, which no label removes.
        consensus, strength = fit.posterior(problem), label_strength(fit, labels)
    shares, label_cost = (consensus.shares * (consensus.slots >= 0))[tasks], 1 / project.policy["expert_cost"]
    worth[tasks] = checks_saved(shares, n_classes, strength[tasks], price, label_cost)
    if learned.fitted:
        lone = lone_labels(fit, problem)[: len(known)]
        # Second labels also show how good the crowd is, which until then is a mere guess.
        is_rated = np.count_nonzero(labels.per_task > 1) >= FEWEST_GOLD * n_classes
        worth[lone] = worth[lone].mean() if is_rated and lone.any() else 1
        # A classifier that has met few classes is sure that every task is of one of them.
        if fit.machines and fit.machines.ridge and len(labels) < FEWEST_GOLD * n_classes:
            worth[labels.per_task[: len(known)] == 0] = 1
    return worth, checks + int((~known & ~learned.judged).sum())


def _best(learned: Learned, among: Bools, worth: Floats, budget: int) -> Ints:
    tasks, lots = np.flatnonzero(among), mix(learned.labels.tasks.hashes, 0)
    bits, features = label_gains(*learned.fitted) if learned.fitted and len(tasks) > budget else (worth, None)
    return by_gain(tasks, bits, lots, features, budget)[0]


def _workers(learned: Learned) -> dict[str, list[float]]:
    """The accuracy of each who has labels that something else can check, and its interval."""
    if not learned.fitted:
        return {}
    rated = worker_columns(*learned.fitted, margin=0.1)
    rows = zip(*(rated[name].tolist() for name in ("worker", "n_checked", "accuracy", "low", "high")), strict=True)
    return {worker: figures for worker, n_checked, *figures in rows if n_checked}


@receiver(tasks_touched)
def _follow(project: Project, changes: list[tuple[State, State]], **_: Any) -> None:
    """In the transaction that changed them, so that no certificate outlives a verdict that it rests on."""
    judged = [old for old, new in changes if (old.verdict_status, old.gold) != (new.verdict_status, new.gold)]
    if any(old.wants_expert for old in judged):
        checking.begin(project)
    bears = judged or any(old.paused != new.paused for old, new in changes)
    if bears and checking.frozen_answers(project) and (project.finished or not expert_queue(project).exists()):
        checking.play_audit(project)
    collection = Collection.objects.filter(pk=project.pk)
    collection.update(n_answers=F("n_answers") + len(changes))
    n_answers, due = collection.values_list("n_answers", "plan_due").get()
    if n_answers - len(changes) < due <= n_answers or project.finished:
        request_refit(project)


@receiver(nothing_to_offer)
def _look_further(project: Project, **_: Any) -> None:
    """Someone has been turned away, so plan again if anything has happened since, or if tasks were held back."""
    n_answers, outlook = Collection.objects.values_list("n_answers", "outlook").get(pk=project.pk)
    frozen, is_new = checking.frozen_answers(project), outlook.get("n_answers") != n_answers
    if not (frozen and frozen.begun) and (is_new or outlook.get("held_back")):
        request_refit(project, timedelta(seconds=0 if is_new else 3))


@every(AT_WORK)
def tend_collections() -> None:
    """People leave without a word, and content may be waiting for a machine that has the originals."""
    for collection in Collection.objects.select_related("project"):
        request_content(collection.pk)
        if collection.outlook.get("at_work"):
            request_refit(collection.project)
