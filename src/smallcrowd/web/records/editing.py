"""A recorder's changes to their own record, and what follows for its identifications and its answer."""

import hashlib
import uuid
from collections.abc import Collection
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils import timezone

from smallcrowd.data import InputError
from smallcrowd.web.accounts import User
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus import Label, Lease, Machine, State, changing, gold, labels, leases, record_event
from smallcrowd.web.consensus.state import Priority
from smallcrowd.web.records import sensitivity
from smallcrowd.web.records.actions import note_sensitive, show_to_machine
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.models import Photo, Record
from smallcrowd.web.records.photos import check_number, drafts_of, remove_photos
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.scheme import LiveScheme, current_scheme

TITLES = {"seen_on": "date", "label": "identification", "individual_count": "count", "life_stage": "life stage"}


class Outdated(Conflict):
    """The record has been edited since the form was opened."""


class Verified(Conflict):
    """The change would undermine an expert's verdict."""


@dataclass(frozen=True)
class Edited:
    changed: list[str]
    """The fields of `Details`, and `photos`."""
    reopened: bool = False
    first_vote_stands: bool = False
    withdrawn: int = 0
    """Identifications that were of photos which have all gone."""


def version_of(scheme: LiveScheme, record: Record) -> str:
    photos = list(record.photos.values_list("pk", flat=True))
    return hashlib.sha256(repr((Details.of(scheme, record), photos)).encode()).hexdigest()[:16]


def edit_record(
    user: User,
    record_id: uuid.UUID,
    details: Details,
    *,
    add: Collection[uuid.UUID] = (),
    drop: Collection[uuid.UUID] = (),
    seen: str | None = None,
) -> Edited:
    """`add` are drafts for this record, and `drop` its photos. `seen` is the `version_of` it that was edited.

    A new date, place, photo or identification sends a closed record to an expert, and is refused for a verified one.
    """
    scheme = current_scheme()
    with changing(scheme.project) as change:
        record = Record.objects.select_related("recorder").get(pk=record_id)
        if record.recorder_id != user.pk:
            raise PermissionDenied("Only its recorder can change a record.")
        before, state = Details.of(scheme, record), change.one(record.key)
        details.check(scheme, before)
        added, dropped = _photos(user, record, add, drop)
        if not (changed := details.changed_from(before) + ["photos"] * bool(added or dropped)):
            return Edited(changed)
        if seen not in (None, version_of(scheme, record)):
            raise Outdated("Nothing was saved, because you have changed this record since you opened the page.")
        moved = "place" in changed and not read_place(details.place).is_same(record.position)
        disputes = "label" in changed and details.label not in ("", state.verdict or state.answer)
        new = {"date": "seen_on" in changed, "place": moved, "photos": "photos" in changed, "identification": disputes}
        weighty = [name for name in new if new[name]]
        if weighty and state.verdict is not None:
            raise Verified(f"An expert has verified this record, and must reopen it for its {weighty[0]} to change.")
        if reopened := bool(weighty) and state.closed:
            note = f"The recorder changed the {' and '.join(weighty)}."
            gold.reopen_task(scheme.project, record.key, by=user.worker, note=note)
        details.write_to(record)
        record.save()
        if added or dropped:
            show_to_machine(scheme, record)
        withdrawn = _change_photos(scheme, record, added, dropped)
        stands = "label" in changed and _change_label(scheme, record, state, details.label)
        record_event(scheme.project, user.worker, "edited", record.task_id, fields=[TITLES.get(e, e) for e in changed])
    return Edited(changed, reopened, stands, withdrawn)


def _photos(
    user: User, record: Record, add: Collection[uuid.UUID], drop: Collection[uuid.UUID]
) -> tuple[list[Photo], list[Photo]]:
    """Those to add and to drop. A photo that the record has, or is given again, is neither."""
    own, drafts = list(record.photos.all()), list(drafts_of(user, record).filter(pk__in=add))
    if set(add) - {photo.pk for photo in own + drafts}:
        raise InputError("A photo is no longer here. Add it again.")
    added = [photo for photo in drafts if photo.digest not in {each.digest for each in own}]
    dropped = [photo for photo in own if photo.pk in drop and photo.digest not in {each.digest for each in drafts}]
    remove_photos(Photo.objects.filter(pk__in=[photo.pk for photo in drafts if photo not in added]))
    if added or dropped:
        check_number(len(own) + len(added) - len(dropped))
    return added, dropped


def _change_photos(scheme: LiveScheme, record: Record, added: list[Photo], dropped: list[Photo]) -> int:
    """Withdraws the identifications of people who saw none of the photos that remain, and returns how many."""
    for photo in added:
        photo.record, photo.draft_for, photo.hints, photo.created_at = record, None, {}, timezone.now()
        photo.draft = None
        photo.save()
    if added and (record.once_sensitive or sensitivity.has_marked_twin(record.id)):
        sensitivity.mark(Q(pk=record.id) | Q(pk__in=sensitivity.twins(record.id)))
    if not dropped:
        return 0
    remove_photos(Photo.objects.filter(pk__in=[photo.pk for photo in dropped]))
    oldest, recorder = record.photos.all()[0], record.recorder.worker
    earlier = Label.objects.filter(task=record.task_id, created_at__lt=oldest.created_at).exclude(worker=recorder)
    workers = list(earlier.values_list("worker", flat=True))
    for worker in workers:
        labels.withdraw_label(scheme.project, record.key, worker, by=recorder)
    # They have seen the tally, or are looking at the old photos now.
    looking = Lease.objects.filter(task=record.task_id).values_list("worker", flat=True) if oldest in added else []
    for worker in {*workers, *looking}:
        leases.skip_task(scheme.project, record.key, worker)
    return len(workers)


def _change_label(scheme: LiveScheme, record: Record, state: State, label: str) -> bool:
    """True if the vote stays as it was. A recorder who followed the tally or the machine would count it twice."""
    worker, given = record.recorder.worker, Label.objects.filter(task=record.task_id)
    if label:
        note_sensitive(scheme, record.id, label)
    hinted = state.machine == Machine.HEARD and state.priority == Priority.FLAGGED_CLASS
    stands = state.closed or hinted or given.exclude(worker=worker).exists()
    Record.objects.filter(pk=record.pk).update(revised_label=label if stands else None)
    if stands:
        return True
    if label:
        labels.replace_label(scheme.project, record.key, worker, label)
    elif given.exists():
        labels.withdraw_label(scheme.project, record.key, worker, by=worker)
    return False
