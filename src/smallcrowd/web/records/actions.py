"""What people do to records. Each function takes the acting user, checks that they may, and is one transaction."""

import uuid
from collections.abc import Sequence
from datetime import date, timedelta

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.utils import timezone

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus import gold, labels, leases, tasks
from smallcrowd.web.consensus.errors import Conflict, NotFound
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Label
from smallcrowd.web.consensus.store import changing
from smallcrowd.web.records import sensitivity
from smallcrowd.web.records.models import Licence, Photo, Record
from smallcrowd.web.records.photos import drafts_of, remove_photos
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.scheme import LiveScheme, current_scheme


def check_date(seen_on: date) -> None:
    # It is already tomorrow somewhere.
    if not date(1850, 1, 1) <= seen_on <= timezone.localdate() + timedelta(1):
        raise InputError("The date must be today or earlier, and no earlier than 1850.")


def submit_record(
    user: User,
    photos: Sequence[uuid.UUID],
    *,
    seen_on: date,
    place: str,
    licence: str = Licence.BY,
    notes: str = "",
    label: str = "",
    record_id: uuid.UUID | None = None,
) -> Record:
    """`photos` are the user's drafts. Sending the same `record_id` again returns the first record."""
    require(user, Role.VOLUNTEER)
    scheme, record = current_scheme(), Record(id=record_id or uuid.uuid4(), recorder=user)
    _describe(record, seen_on, place, licence, notes)
    if label and label not in scheme.usable:
        raise InputError("Your own identification must be one of those listed. Leave it empty if you are unsure.")
    with changing(scheme.project):
        if earlier := Record.objects.filter(pk=record.id).first():
            if earlier.recorder_id != user.pk or drafts_of(user).filter(pk__in=photos).exists():
                raise Conflict("This form was already used for another record. Send it again to make a new one.")
            return earlier
        drafts = drafts_of(user).filter(pk__in=photos)
        if not photos or drafts.count() != len(set(photos)):
            raise InputError("A photo is no longer here. Add it again." if photos else "Add at least one photo.")
        record.task_id = tasks.add_tasks(scheme.project, [record.key], owner=user.worker)[record.key].id
        record.save(force_insert=True)
        drafts.update(record=record, hints={})
        if (label and scheme.classes[label].sensitive) or sensitivity.has_marked_twin(record.id):
            sensitivity.mark(Q(pk=record.id))
            record.once_sensitive = True
        if label:
            labels.add_label(scheme.project, record.key, user.worker, label)
    return record


def edit_record(user: User, record: Record, *, seen_on: date, place: str, licence: str, notes: str) -> None:
    """A new date or place sends an accepted record to an expert, and is refused once an expert has verified it."""
    if record.recorder_id != user.pk:
        raise PermissionDenied("Only its recorder can change a record.")
    project, before = current_scheme().project, (record.seen_on, record.place)
    _describe(record, seen_on, place, licence, notes)
    with changing(project) as change:
        state = change.one(record.key)
        if (record.seen_on, record.place) != before:
            if state.gold is not None:
                raise Conflict("An expert has verified this record, so its date and place stay unless one reopens it.")
            if state.answer is not None:
                gold.reopen_task(project, record.key, by=user.worker, note="The recorder changed the date or place.")
        record.save(update_fields=["seen_on", "place", "latitude", "longitude", "uncertainty", "licence", "notes"])
        record_event(project, user.worker, "edited", record.task_id)


def _describe(record: Record, seen_on: date, place: str, licence: str, notes: str) -> None:
    check_date(seen_on)
    if licence not in Licence.values:
        raise InputError(f"The licence must be one of {', '.join(Licence.values)}.")
    where = read_place(place)
    record.latitude, record.longitude, record.uncertainty = where.latitude, where.longitude, where.uncertainty
    record.seen_on, record.place, record.licence, record.notes = seen_on, place.strip(), licence, notes


def delete_records(user: User, records: QuerySet[Record]) -> None:
    project = current_scheme().project
    with changing(project):
        if records.exclude(recorder=user).exists():
            require(user, Role.COORDINATOR)
        keys = [str(each) for each in records.values_list("pk", flat=True)]
        remove_photos(Photo.objects.filter(record__in=records))
        tasks.delete_tasks(project, keys, by=user.worker)


def next_record(user: User) -> uuid.UUID | None:
    require(user, Role.VOLUNTEER)
    key = leases.lease_next(current_scheme().project, user.worker)
    return None if key is None else uuid.UUID(key)


def identify(user: User, record_id: uuid.UUID, label: str) -> None:
    """Only a record that was offered can be identified, so nobody picks one whose answers they have seen."""
    require(user, Role.VOLUNTEER)
    scheme = current_scheme()
    check_offered(scheme, label)
    with changing(scheme.project) as change:
        state = change.one(str(record_id))
        if state.paused:
            raise NotFound("A coordinator has hidden this record.")
        if not leases.was_offered(state.id, user.worker):
            if Label.objects.filter(task_id=state.id, worker=user.worker).exists():
                return  # A second click. The first answer stands.
            raise PermissionDenied("This record was not offered to you.")
        labels.store_rows(change, {state.key: state}, [(state.key, user.worker, label)], [scheme.codes[label]])
        note_sensitive(scheme, record_id, label)


def skip(user: User, record_id: uuid.UUID) -> None:
    require(user, Role.VOLUNTEER)
    leases.skip_task(current_scheme().project, str(record_id), user.worker)


def check_offered(scheme: LiveScheme, label: str) -> None:
    if label not in scheme.offered:
        raise InputError("Choose one of the answers listed.")


def note_sensitive(scheme: LiveScheme, record_id: uuid.UUID, label: str) -> None:
    if scheme.classes[label].sensitive:
        sensitivity.mark(Q(pk=record_id))
