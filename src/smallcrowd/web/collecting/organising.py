"""The organiser's pages, and what they change. Each change is one transaction."""

from collections import Counter
from typing import IO, Any

import segno
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.db.models.functions import Coalesce
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.data import NOTHING_HERE, InputError, fold, stated
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.web.api.exports import MEDIA, as_bytes
from smallcrowd.web.api.models import Source
from smallcrowd.web.base.database import writing
from smallcrowd.web.collecting import results
from smallcrowd.web.collecting.answering import classes_shown
from smallcrowd.web.collecting.checking import checks_left, frozen_answers
from smallcrowd.web.collecting.content import store_copies, unembedded
from smallcrowd.web.collecting.members import Visit, admit, allow, link_for
from smallcrowd.web.collecting.models import Collection, Item, Member, Role
from smallcrowd.web.consensus import Label, Lease, Settings, changing, record_event, request_refit, withdraw_verdict
from smallcrowd.web.consensus.discounts import discount_worker
from smallcrowd.web.consensus.projects import add_classes, check_classes
from smallcrowd.web.consensus.store import stop_accepting
from smallcrowd.web.records import clean_image

BY = "organiser"
PAGE = 48
LONGEST_INSTRUCTIONS = 10_000
_OTHER_GROUPS = {
    "unlabelled": Q(paused=False, verdict_status="", label=None),
    "unsure": Q(paused=False, gold=None) & ~Q(verdict_status=""),
    "unreadable": Q(paused=True),
}


def replace_link(collection: Collection, role: Role) -> None:
    with changing(collection.project):
        collection.refresh_from_db(fields=["links"])
        collection.links[role] = collection.links.get(role, 0) + 1
        collection.save(update_fields=["links"])
        record_event(collection.project, BY, "link replaced", role=role)


def set_role(collection: Collection, member: Member, role: Role, discard: bool = False) -> None:
    """With `discard` their labels no longer count, and their verdicts are withdrawn."""
    with changing(project := collection.project):
        collection.members.filter(pk=member.pk).exclude(role=Role.ORGANISER).update(role=role)
        record_event(project, BY, "role changed", worker=member.name, role=role)
        if discard:
            discount_worker(project, member.name, by=BY)
            for task in project.tasks.filter(gold_by=member.name).values_list("key", flat=True):
                withdraw_verdict(project, task, by=BY)
        request_refit(project)


def hurry(collection: Collection) -> None:
    with changing(collection.project):
        Collection.objects.filter(pk=collection.pk).update(hurried=True)
        request_refit(collection.project)


def add_class(collection: Collection, name: str) -> None:
    """On a scale it comes last. Whoever could not tell may now be able to."""
    with changing(collection.project) as change:
        if name in change.project.classes:
            raise InputError(f"There is already a class called {name!r}.")
        project = add_classes(change.project, [name], by=BY)
        project.scale = project.scale and [*project.scale, name]
        project.save(update_fields=["scale"])
        Lease.objects.filter(task__project=project, skipped=True).delete()
        source = Source.objects.get(pk=project.pk)
        source.renames.pop(fold(name), None)
        source.save()


def rename_class(collection: Collection, code: int, new: str) -> None:
    """Answers are stored by code, so they all follow. The old name still works in files and on the command line."""
    with changing(collection.project) as change:
        project, old = change.project, change.project.classes[code]
        if project.multiple and old == NOTHING_HERE:
            raise InputError(f"{old!r} is the answer that names no class, and keeps its name.")
        check_classes(plain := [new if name == old else name for name in project.plain_classes])
        project.scale = [new if name == old else name for name in project.scale]
        Settings.of(project).checked(plain)
        held = [members_of_set(name) if project.multiple else [name] for name in project.classes]
        held = [[new if name == old else name for name in names] for names in held]
        project.classes = [set_name(names) if project.multiple else names[0] for names in held]
        source = Source.objects.get(pk=project.pk)
        source.renames = {name: new if to == old else to for name, to in (source.renames | {fold(old): old}).items()}
        source.renames.pop(fold(new), None)
        source.save()
        stop_accepting(project)
        record_event(project, BY, "class renamed", changes={"class": [old, new]})


def set_example(collection: Collection, code: int, file: IO[bytes] | None) -> None:
    item = Item(collection=collection, example_of=code)
    if file:
        store_copies(item, "jpg", clean_image(file, settings.SITE.limits).files)
    with changing(collection.project):
        collection.items.filter(task=None, example_of=code).exclude(pk=item.pk).delete()


@allow(Role.ORGANISER)
def progress(request: Visit) -> HttpResponse:
    collection, project = request.collection, request.collection.project
    if request.method == "POST":
        return _act(request, "collecting:progress")
    counts = project.tasks.aggregate(
        all=Count("pk"),
        answered=Count("pk", filter=Q(label__isnull=False) | Q(gold__isnull=False)),
        judged=Count("pk", filter=~Q(verdict_status="")),
        **{name: Count("pk", filter=which) for name, which in _OTHER_GROUPS.items()},
    )
    labels = Counter(Label.objects.filter(task__project=project).values_list("worker", flat=True).iterator())
    verdicts = Counter(project.tasks.exclude(gold_by="").values_list("gold_by", flat=True))
    members, accuracy = {each.name: each for each in collection.members.all()}, collection.outlook.get("workers", {})
    names = dict.fromkeys([*members, *(name for name, _ in labels.most_common(PAGE))])
    people = [(name, members.get(name), labels[name], verdicts[name], accuracy.get(name)) for name in names]
    shared = settings.SITE.url or settings.SHARED_ADDRESS
    address = shared or request.build_absolute_uri("/")
    links = {role: link_for(collection, role, address) for role in (Role.HELPER, Role.ORGANISER)}
    shown = {"counts": counts, "n_labels": labels.total(), "people": people, "checks": checks_left(project)}
    shown |= {"frozen": frozen_answers(project), "unembedded": unembedded(collection).count()}
    shown |= {"links": links, "code": segno.make_qr(links[Role.HELPER]).svg_data_uri(scale=4, light="white")}
    shown |= {"per_task": labels.total() / counts["all"], "target": stated(project.target_accuracy or 0)}
    shown |= {"discarded": set(project.discounts.values_list("worker", flat=True)), "is_local": not shared}
    shown |= {"findings": results.findings(project) if project.finished else None}
    return render(request, "collecting/progress.html", {"collection": collection, **shown})


@allow(Role.ORGANISER)
def classes(request: Visit) -> HttpResponse:
    if request.method == "POST":
        return _act(request, "collecting:classes")
    shown = {"collection": request.collection, "classes": classes_shown(request.collection)}
    return render(request, "collecting/classes.html", shown | {"longest": LONGEST_INSTRUCTIONS})


def _act(request: Visit, page: str) -> HttpResponse:
    collection, said = request.collection, request.POST
    name, number = " ".join(said.get("name", "").split()), said.get("number", "")
    try:
        match said.get("do", "").split():
            case ["hurry"]:
                hurry(collection)
            case ["link", Role.HELPER | Role.ORGANISER as role]:
                replace_link(collection, Role(role))
            case ["role", Role.HELPER | Role.EXPERT | Role.REMOVED as role, *discard] if number.isdecimal():
                member = get_object_or_404(collection.members, pk=number)
                set_role(collection, member, Role(role), bool(discard))
            case ["instruct"]:
                collection.instructions = said.get("text", "").replace("\0", "")[:LONGEST_INSTRUCTIONS].strip()
                with writing():
                    collection.save(update_fields=["instructions"])
            case ["add"]:
                add_class(collection, name)
            case ["class", *clear] if number in [str(each["code"]) for each in classes_shown(collection)]:
                if name != collection.project.classes[int(number)]:
                    rename_class(collection, int(number), name)
                if (example := request.FILES.get("example")) or clear:
                    set_example(collection, int(number), None if clear else example)
            case _:
                raise Http404
    except InputError as error:
        messages.error(request, str(error))
        return redirect(page, collection.project.slug)
    messages.success(request, "Saved.")
    return admit(collection, request.member, page)


@allow(Role.ORGANISER)
def gallery(request: Visit) -> HttpResponse:
    """Once the checks have begun, the tasks that wait for one are left out, so that the organiser can judge blind."""
    collection, project = request.collection, request.collection.project
    tasks, frozen = project.tasks.annotate(shown=Coalesce("gold", "label")), frozen_answers(project)
    tasks = tasks.filter(priority=None) if frozen and frozen.begun else tasks
    classed = tasks.filter(paused=False).exclude(_OTHER_GROUPS["unsure"])
    held, sizes = dict[str, list[int]](), Counter[str]()
    for code, size in classed.exclude(shown=None).values_list("shown").annotate(Count("pk")).order_by():
        for name in members_of_set(project.class_at(code)) if project.multiple else [project.class_at(code)]:
            held.setdefault(name, []).append(code)
            sizes[name] += size
    group, chosen = request.GET.get("group", ""), request.GET.get("class") or next(iter(sizes.most_common()), [""])[0]
    if group in _OTHER_GROUPS or not chosen:
        listed, group = tasks.filter(_OTHER_GROUPS[group := group or "unlabelled"]), group
    else:
        listed = classed.filter(shown__in=held.get(chosen, []))
    page = Paginator(listed.select_related("item").order_by("verdict_status", "probability", "key"), PAGE)
    shown: dict[str, Any] = {"page": page.get_page(request.GET.get("page")), "group": group, "chosen": chosen}
    shown |= {"sizes": [(each["name"], sizes[each["name"]]) for each in classes_shown(collection)], "frozen": frozen}
    return render(request, "collecting/gallery.html", {"collection": collection, **shown})


@allow(Role.ORGANISER)
def download(request: Visit, table: str, suffix: str) -> HttpResponse:
    project = request.collection.project
    if (table, suffix) == ("certificate", "html") and project.finished:
        content, media = results.certificate(request.collection), "text/html"
    elif table in results.TABLES and suffix in ("csv", "xlsx"):
        frame = results.TABLES[table](request.collection)
        # Helpers choose their own names, and no spreadsheet must run one as a formula.
        content = as_bytes(frame, suffix.replace("csv", "excel.csv"))
        media = MEDIA.get(suffix, "application/octet-stream")
        if table == "labels":
            table += "-certified" if frame["certified"].any() else "-estimate"
    else:
        raise Http404
    saved_as = f'attachment; filename="{project.slug}-{table}.{suffix}"'
    return HttpResponse(content, media, headers={"Content-Disposition": saved_as})
