"""The screen on which helpers label and experts judge. It is never told another answer, or a file's name."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from pydantic import BaseModel, Field, ValidationError

from smallcrowd.data import NOTHING_HERE, InputError
from smallcrowd.data.sets import set_name
from smallcrowd.web.base.database import not_waiting_for_disk, writing
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.base.storage import read_file
from smallcrowd.web.collecting.checking import checks_left, frozen_answers
from smallcrowd.web.collecting.content import prepare, unembedded
from smallcrowd.web.collecting.members import Visit, allow
from smallcrowd.web.collecting.models import Collection, Item, Role, copy_names
from smallcrowd.web.consensus import Lease, Project, VerdictStatus, changing, expert_queue, lease_next, withdraw_verdict
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.labels import replace_label, withdraw_label
from smallcrowd.web.consensus.leases import LEASE, skip_task
from smallcrowd.web.consensus.store import revise
from smallcrowd.web.pages.templatetags.site import shortcuts

EVERYONE, EXPERTS = (Role.HELPER, Role.EXPERT, Role.ORGANISER), (Role.EXPERT, Role.ORGANISER)
EXPERT = "\n"
"""Sets an expert's leases apart from those that they hold as a helper. No worker's key begins so."""
IN_HAND, MOST_TRIES = 3, 20
"""The tasks that a screen holds, and how many are tried for them, since a file may prove unreadable."""


class Answer(BaseModel):
    item: uuid.UUID
    classes: list[int] | None = None
    """Their codes, which outlast a new name. None where the person cannot tell."""
    undo: bool = False
    correcting: bool = False


class Sent(BaseModel):
    answers: list[Answer] = Field([], max_length=1000)
    leaving: bool = False


def classes_shown(collection: Collection) -> list[dict[str, Any]]:
    project = collection.project
    examples = dict(collection.items.filter(task=None).values_list("example_of", "pk"))
    names = [*project.scale, *(name for name in project.plain_classes if name not in project.scale)]
    rows = zip(map(project.classes.index, names), names, shortcuts(names), strict=True)
    return [{"code": code, "name": name, "key": key, "example": examples.get(code)} for code, name, key in rows]


def _screen(request: Visit, judging: bool) -> HttpResponse:
    collection, project = request.collection, request.collection.project
    classes = classes_shown(collection)
    shown = {"collection": collection, "classes": classes, "judging": judging, "blank": NOTHING_HERE}
    shown["examples"] = [each for each in classes if each["example"]]
    if judging:
        frozen = frozen_answers(project)
        shown["ends_labelling"] = frozen and not frozen.begun and collection.outlook.get("labels")
        with suppress(ValueError):
            item = get_object_or_404(collection.items, pk=uuid.UUID(request.GET.get("item", "")), task__isnull=False)
            shown["single"] = prepare(collection, item) and _describe(collection, item)
    return render(request, "collecting/answer.html", shown)


@allow(*EVERYONE)
def label(request: Visit) -> HttpResponse:
    return _work(request, False) if request.method == "POST" else _screen(request, False)


@allow(*EXPERTS)
def check(request: Visit) -> HttpResponse:
    return _work(request, True) if request.method == "POST" else _screen(request, True)


def _work(request: Visit, judging: bool) -> HttpResponse:
    """Stores the answers, which are safe to send again, and gives the tasks that this person now holds."""
    collection, name, notes = request.collection, request.member.name, []
    try:
        sent = Sent.model_validate_json(request.POST.get("sent", ""))
    except ValidationError:
        return JsonResponse({"detail": "These are no answers."}, status=400)
    holder = EXPERT * judging + name
    with changing(collection.project):
        for answer in sent.answers:
            try:
                with writing():
                    (_judge if judging else _label)(collection, name, answer)
            except (InputError, Item.DoesNotExist) as error:
                notes.append(str(error))
        if sent.leaving:
            Lease.objects.filter(task__project=collection.pk, worker=holder, skipped=False).delete()
    tasks = [] if sent.leaving else [_describe(collection, item) for item in _hold(collection, holder, judging)]
    project = Project.objects.get(pk=collection.pk)
    reply = {"tasks": tasks, "notes": notes, "standing": _standing(collection, project, judging) if not tasks else ""}
    return JsonResponse(reply | {"left": checks_left(project) if judging else None, "classes": project.plain_classes})


def _read(collection: Collection, answer: Answer) -> tuple[str, str | None]:
    """The task's key, and the class or set."""
    item, project = collection.items.get(pk=answer.item, task__isnull=False), collection.project
    assert item.task is not None
    if answer.classes is None:
        return item.task.key, None
    if not all(0 <= code < len(project.classes) for code in answer.classes):
        raise InputError("An answer named no class of this collection.")
    names = [project.classes[code] for code in answer.classes]
    return item.task.key, set_name(names) if project.multiple else "".join(names[:1])


def _label(collection: Collection, worker: str, answer: Answer) -> None:
    project, (task, named) = collection.project, _read(collection, answer)
    if named is not None:
        replace_label(project, task, worker, named)
        return
    with suppress(NotFound):
        withdraw_label(project, task, worker, by=worker)
    if answer.undo:
        Lease.objects.filter(task__item=answer.item, worker=worker).delete()
    else:
        skip_task(project, task, worker)
        revise(project, project.tasks.filter(key=task), wants_labels=False)


def _judge(collection: Collection, expert: str, answer: Answer) -> None:
    """Only a correction replaces another expert's verdict."""
    project, (task, named) = collection.project, _read(collection, answer)
    own = project.tasks.filter(key=task, gold_by=expert).exists()
    if answer.undo and own:
        withdraw_verdict(project, task, by=expert)
    elif not answer.undo:
        status = VerdictStatus.UNABLE_TO_VERIFY if named is None else VerdictStatus.CORRECT
        seen = None if own or answer.correcting else ""
        give_verdict(project, task, named or "", by=expert, seen=seen, status=status)


def _hold(collection: Collection, holder: str, judging: bool) -> list[Item]:
    held: dict[str, Item] = {}
    for _ in range(MOST_TRIES):
        key = len(held) < IN_HAND and (_lease_check if judging else lease_next)(collection.project, holder, held)
        if not key:
            break
        item = Item.objects.select_related("task").get(task__project=collection.pk, task__key=key)
        # The others are copied when the screen fetches them, so that the first need not wait.
        if held or prepare(collection, item):
            held[key] = item
    return list(held.values())


def _lease_check(project: Project, holder: str, besides: Iterable[str]) -> str | None:
    """As `lease_next`, so that no two experts are asked about one task."""
    with not_waiting_for_disk(), changing(project) as change:
        held = Lease.objects.filter(task=OuterRef("pk"), expires_at__gt=change.now, worker__startswith=EXPERT)
        free = expert_queue(project).exclude(key__in=besides).filter(~Exists(held.exclude(worker=holder)))
        if task := free.filter(Exists(held)).first() or free.first():
            Lease.objects.update_or_create(task=task, worker=holder, defaults={"expires_at": change.now + LEASE})
    return task.key if task else None


def _describe(collection: Collection, item: Item) -> dict[str, str]:
    if collection.kind == "text":
        return {"item": str(item.pk), "text": item.content}
    address = reverse("collecting:content", args=[collection.project.slug, item.pk, "full"])
    return {"item": str(item.pk), "address": address}


def _standing(collection: Collection, project: Project, judging: bool) -> str:
    """Why there is nothing to do. The screen has the words."""
    frozen = frozen_answers(project)
    if project.finished:
        return "finished"
    if judging:
        return "early" if not frozen else "blocked" if project.outlook.get("blocked") else "shared"
    if frozen and not project.tasks.filter(wants_labels=True).exists():
        return "done"
    return "machine" if unembedded(collection).exists() else "others"


@allow(*EVERYONE)
def content(request: Visit, item: uuid.UUID, size: str) -> HttpResponse:
    found = get_object_or_404(request.collection.items, pk=item)
    name = prepare(request.collection, found) and found.suffix and copy_names(item, found.suffix).get(size)
    if not name or (copy := read_file(name)) is None:
        raise Http404
    media = "image/jpeg" if found.suffix == "jpg" else "audio/flac"
    return HttpResponse(copy, media, headers={"Cache-Control": "private, max-age=3600"})
