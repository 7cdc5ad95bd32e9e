"""What an organiser changes. Each is one transaction."""

from typing import IO

from django.conf import settings

from smallcrowd.data import NOTHING_HERE, InputError, fold
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.web.api.models import Source
from smallcrowd.web.collecting.content import store_copies
from smallcrowd.web.collecting.models import Collection, Item, Member, Role
from smallcrowd.web.consensus import Lease, Settings, changing, record_event, request_refit, withdraw_verdict
from smallcrowd.web.consensus.discounts import discount_worker
from smallcrowd.web.consensus.projects import add_classes, check_classes
from smallcrowd.web.consensus.store import stop_accepting
from smallcrowd.web.records import clean_image

BY = "organiser"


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
