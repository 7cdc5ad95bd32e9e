"""Remembering for good that a record may be sensitive, whatever later becomes of the identification that said so."""

import uuid
from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q

from smallcrowd.web.consensus.models import Label
from smallcrowd.web.records.models import Photo, Record


def named(codes: Sequence[int]) -> Q:
    """The records whose answer or verdict, or any of whose labels, is one of these classes."""
    labels = Label.objects.filter(task=OuterRef("task"), label__in=codes)
    return Q(task__answer__in=codes) | Q(task__plausible_label__in=codes) | Q(Exists(labels))


def mark(which: Q) -> None:
    """With their recorders' other records of the same photo, which would show the same place."""
    for record in list(Record.objects.filter(which, once_sensitive=False).values_list("pk", flat=True)):
        Record.objects.filter(pk__in=[record, *twins(record)]).update(once_sensitive=True)


def has_marked_twin(record: uuid.UUID) -> bool:
    return Record.objects.filter(pk__in=twins(record), once_sensitive=True).exists()


def twins(record: uuid.UUID) -> list[uuid.UUID]:
    own = Photo.objects.filter(record=record)
    same = Photo.objects.filter(uploader__in=own.values("uploader"), digest__in=own.values("digest"))
    return [each for each in same.values_list("record", flat=True) if each not in (None, record)]
