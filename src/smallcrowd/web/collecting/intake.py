"""Making a collection, and bringing it up to date with the user's files on each later run."""

import random
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from django.db.models import Max

from smallcrowd.data import Classes, Ids, InputError, Labels, count, fold, some, warn
from smallcrowd.data.labels import one_per_row
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.io.side.task_ids import match_files, no_match
from smallcrowd.web.api.models import Source
from smallcrowd.web.base.database import insert, pieces, stamp, writing
from smallcrowd.web.base.storage import read_file
from smallcrowd.web.collecting import checking, organising
from smallcrowd.web.collecting.content import GONE, copies_of, request_content
from smallcrowd.web.collecting.members import add_member
from smallcrowd.web.collecting.models import Collection, Item, Role, copy_names
from smallcrowd.web.collecting.planning import HEAD_START, MOST_UNPLANNED, open_tasks
from smallcrowd.web.collecting.sources import Listing, first_classes
from smallcrowd.web.consensus import Label, Settings, Task, add_labels, changing, check_key, request_refit, use_encoder
from smallcrowd.web.consensus.machine import note_fault
from smallcrowd.web.consensus.models import Embedding
from smallcrowd.web.consensus.projects import change_settings, create_project
from smallcrowd.web.consensus.store import revise

TARGET = 0.95
EXPERT_COST = 10
"""The labels that one check is worth. It is made on the same screen as a label, but experts are scarcer."""


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. What they left out stays as it was."""

    classes: Classes
    target_accuracy: float | None = None
    pooled: bool = False
    encoder: str | None = None
    labels: Labels | None = None
    predictions: Sequence[Path] = ()
    prediction_columns: tuple[str | None, str | None] = (None, None)


def take_in(slug: str, listing: Listing, wishes: Wishes) -> tuple[Collection, int]:
    """All or nothing. Also says how many tasks are new."""
    with writing():
        collection = _find(slug, listing) or _create(slug, listing, wishes)
        _apply(collection, wishes)
        with changing(collection.project) as change:
            collection.project = project = change.project
            n_new = _add_items(collection, listing, stamp(change.now))
            collection.folder, collection.hurried = str(listing.folder), collection.hurried and not n_new
            collection.save(update_fields=["folder", "hurried", "encoder"])
            project.epoch += 1
            project.save(update_fields=["epoch"])
            if n_new:
                checking.take_in_tasks(project)
        if wishes.labels:
            _add_labels(collection, wishes.labels, Ids(list(listing.items)))
        if not checking.frozen_answers(project) and not project.tasks.filter(wants_labels=True).exists():
            unlabelled = project.tasks.filter(n_labels=0, label=None).order_by("pk").values_list("pk", flat=True)
            open_tasks(project, list(unlabelled[: min(int(HEAD_START * len(listing.items)) + 1, MOST_UNPLANNED)]))
        request_refit(project)
        request_content(project.pk)
    return Collection.objects.select_related("project").get(pk=project.pk), n_new


def _find(slug: str, listing: Listing) -> Collection | None:
    found = Collection.objects.select_related("project").filter(project__slug=slug).first()
    if found is None:
        return None
    keys = found.project.tasks.values_list("key", flat=True)
    if found.kind != listing.kind or (found.folder != str(listing.folder) and not listing.items.keys() & set(keys)):
        raise InputError(f"{slug} has other {found.noun}s, from {found.folder}. Give these another --slug.")
    return found


def _create(slug: str, listing: Listing, wishes: Wishes) -> Collection:
    classes = wishes.classes
    shape: dict[str, Any] = {"scale": list(classes.scale), "multiple": classes.multiple}
    shape |= {"target_accuracy": TARGET, "audit_share": 0, "policy": {"expert_cost": EXPERT_COST}}
    project = create_project(slug, classes=first_classes(classes), by=organising.BY, collects=True, **shape)
    Source.objects.create(project=project)
    collection = Collection.objects.create(project=project, kind=listing.kind, outlook={"labels": len(listing.items)})
    add_member(collection, organising.BY, Role.ORGANISER)
    return collection


def _apply(collection: Collection, wishes: Wishes) -> None:
    project, classes = collection.project, wishes.classes
    if (classes.multiple and not project.multiple) or (classes.scale and not project.scale):
        raise InputError(f"{project.slug} began without --multiple or --ordinal. For that, start another with --slug.")
    known, renames = set(map(fold, project.classes)), Source.objects.get(pk=project.pk).renames
    for name in classes.take(~classes.is_set).text:
        if fold(renames.get(fold(name), name)) not in known:
            organising.add_class(collection, name)
    project.refresh_from_db()
    target, pooled = wishes.target_accuracy or project.target_accuracy, wishes.pooled or project.pooled
    change_settings(project, replace(Settings.of(project), target_accuracy=target, pooled=pooled), by=organising.BY)
    if wishes.encoder not in (None, collection.encoder):
        collection.encoder = wishes.encoder or ""
        use_encoder(project, "")
    note_fault(project, "")
    for path in wishes.predictions:
        stored = {"content": path.read_bytes(), "columns": wishes.prediction_columns}
        collection.predictions.update_or_create(name=path.name, defaults=stored)


def _add_items(collection: Collection, listing: Listing, now: object) -> int:
    project, stored = collection.project, collection.items.filter(task__isnull=False)
    old = {key: tuple(rest) for key, *rest in stored.values_list("task__key", "content", "size")}
    old |= dict.fromkeys(stored.filter(fault=GONE).values_list("task__key", flat=True), ())
    _update_items(collection, listing, [key for key, item in listing.items.items() if old.get(key, item) != item])
    _note_missing(collection, [key for key in old if key not in listing.items])
    new = [check_key("task", key) for key in listing.items if key not in old]
    random.shuffle(new)  # Tasks are given out in the order of their rows, and a folder's order could hint at classes.
    last = Task.objects.aggregate(last=Max("pk"))["last"] or 0
    columns = "project_id", "key", "owner", "audit", "past", "rule_version", "created_at"
    insert(Task, columns, ((project.pk, key, "", False, False, 1, now) for key in new))
    made = project.tasks.filter(pk__gt=last).values_list("pk", "key")
    rows = sorted((secrets.token_hex(16), project.pk, task, *listing.items[key]) for task, key in made)
    insert(Item, ("id", "collection_id", "task_id", "content", "size"), rows)
    return len(new)


def _note_missing(collection: Collection, keys: list[str]) -> None:
    """No answer is lost, and nobody is asked about a file that was taken away before it had one."""
    for part in pieces(keys):
        free = collection.project.tasks.filter(key__in=part, n_labels=0, verdict_status="", label=None)
        collection.items.filter(task__in=free).update(fault=GONE)
        revise(collection.project, free, paused=True)
    if keys:
        warn(f"No longer there: {some(keys, 5)}. Those that have an answer stay, and the others are left out.")


def _update_items(collection: Collection, listing: Listing, keys: list[str]) -> None:
    """Answers are about what people saw. So a file may change only if it looks the same, or has no answers yet."""
    changed = []
    for key in keys:
        item = collection.items.select_related("task").get(task__key=key)
        assert item.task is not None
        before, (item.content, item.size) = item.content, listing.items[key]
        same = _reads_the_same(before, item.content) if listing.kind == "text" else _looks_the_same(item, listing)
        if item.fault or not same:
            if not item.fault and (item.task.n_labels or item.task.verdict_status or item.task.status != "ask"):
                changed.append(key)
            item.suffix = item.fault = ""
            Embedding.objects.filter(task=item.task).delete()
            revise(collection.project, Task.objects.filter(pk=item.task.pk), paused=False)
        item.save()
    if changed:
        raise InputError(
            f"{count(len(changed), collection.noun)} changed after being answered: {some(changed, 5)}. Put the old "
            "ones back, and give the new ones other names."
        )


def _reads_the_same(old: str, new: str) -> bool:
    """But for a few accents, as after a wrong encoding."""
    plain = [text.encode("ascii", "ignore") for text in (old, new)]
    return plain[0] == plain[1] and len(plain[1]) >= 0.8 * len(new)


def _looks_the_same(item: Item, listing: Listing) -> bool:
    with suppress(InputError):
        copy = item.suffix and read_file(copy_names(item.pk, item.suffix)["full"])
        return bool(copy) and copies_of(listing.folder / item.content, listing.kind)[1]["full"] == copy
    return False


def _add_labels(collection: Collection, labels: Labels, keys: Ids) -> None:
    project, labels = collection.project, one_per_row(labels)
    key_of = dict(zip(match_files(keys, labels.tasks, "--labels").tolist(), keys.text, strict=True))
    if lost := labels.tasks.take(np.setdiff1d(np.arange(len(labels.tasks)), list(key_of))):
        if len(lost) == len(labels.tasks):
            raise no_match("The collection", keys, lost, "--task names the labels' field with the file's name or id")
        warn(f"{count(len(lost), 'task')} of --labels cannot be shown, and are left out: {some(lost.head(3))}.")
    renames = Source.objects.get(pk=project.pk).renames
    held = [members_of_set(name) if project.multiple else [name] for name in labels.classes.text]
    held = [[renames.get(fold(name), name) for name in names] for names in held]
    names = [set_name(each) if project.multiple else each[0] for each in held]
    # A worker has one label a task here. Counts of votes, and ratings that were repeated on purpose, have more.
    times, rows, workers = Counter[tuple[int, int]](), [], labels.workers.text
    for task, worker, label in zip(labels.task.tolist(), labels.worker.tolist(), labels.label.tolist(), strict=True):
        times[task, worker] += 1
        if task in key_of:
            repeat = f" #{times[task, worker]}" * (times[task, worker] > 1)
            rows.append((key_of[task], workers[worker] + repeat, names[label]))
    if sum(sum(add_labels(project, part).stored) for part in pieces(rows, 5000)):
        Collection.objects.filter(pk=project.pk).update(last_imported=Label.objects.aggregate(last=Max("pk"))["last"])
