"""A scheme's own photos of its classes, shown beside the drawings."""

import uuid
from typing import IO, Any

from django.conf import settings
from django.db.models import QuerySet

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User
from smallcrowd.web.consensus import record_event
from smallcrowd.web.learning.models import Picture
from smallcrowd.web.records import acting, clean_image

MOST_PER_CLASS = 12


def pictures() -> QuerySet[Picture, Any]:
    return Picture.objects.order_by("created_at", "id").values("id", "label", "form", "credit")


def add_picture(user: User, code: int, file: IO[bytes], *, credit: str, form: str = "") -> Picture:
    content = clean_image(file, settings.SITE.limits).files["small"]
    with acting(user, Role.COORDINATOR) as project:
        if Picture.objects.filter(label=code).count() >= MOST_PER_CLASS:
            raise InputError(f"A class can have up to {MOST_PER_CLASS} photos. Remove one first.")
        record_event(project, user.worker, "guide photo added", label=project.classes[code])
        return Picture.objects.create(label=code, form=form, credit=credit, content=content)


def remove_picture(user: User, picture: uuid.UUID) -> None:
    with acting(user, Role.COORDINATOR) as project:
        for found in Picture.objects.filter(pk=picture).defer("content"):
            found.delete()
            record_event(project, user.worker, "guide photo removed", label=project.classes[found.label])
