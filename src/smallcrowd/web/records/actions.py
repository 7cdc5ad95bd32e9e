"""What people do to records. Each function takes the acting user, checks that they may, and is one transaction."""

import uuid
from collections.abc import Container, Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.dispatch import receiver

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, User, require
from smallcrowd.web.base.errors import Conflict, NotFound
from smallcrowd.web.consensus import Label, Lease, Machine, Project, State, answered, changing, labels, leases, tasks
from smallcrowd.web.consensus.machine import await_embedding
from smallcrowd.web.records import sensitivity
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.models import Photo, Record
from smallcrowd.web.records.photos import check_number, drafts_of, remove_photos
from smallcrowd.web.records.scheme import SITE_SLUG, LiveScheme, current_scheme, request_embeddings


def submit_record(
    user: User, photos: Sequence[uuid.UUID], *, record_id: uuid.UUID | None = None, **said: Any
) -> Record:
    """`photos` are the user's drafts, and `said` the fields of `Details`. A `record_id` can be used once."""
    require(user, Role.VOLUNTEER)
    scheme, details, record = current_scheme(), Details(**said), Record(id=record_id or uuid.uuid4(), recorder=user)
    details.check(scheme)
    details.write_to(record)
    with changing(scheme.project):
        if Record.objects.filter(pk=record.id).exists():
            raise Conflict("This form has already been sent. Look under My records before you send it again.")
        drafts, label = drafts_of(user).filter(pk__in=photos), details.label
        check_number(len(set(photos)))
        if drafts.count() != len(set(photos)):
            raise InputError("A photo is no longer here. Add it again.")
        record.task_id = tasks.add_tasks(scheme.project, [record.key], owner=user.worker)[record.key].id
        record.save(force_insert=True)
        drafts.update(record=record, draft=None, sighting=0, hints={})
        show_to_machine(scheme, record)
        if (label and scheme.classes[label].sensitive) or sensitivity.has_marked_twin(record.id):
            sensitivity.mark(Q(pk=record.id))
            record.once_sensitive = True
        if label:
            labels.add_label(scheme.project, record.key, user.worker, label)
    return record


def show_to_machine(scheme: LiveScheme, record: Record) -> None:
    """For a record whose photos are new."""
    if scheme.spec.policy.machine:
        await_embedding(scheme.project, record.key)
        request_embeddings()


def delete_records(user: User, records: QuerySet[Record], note: str = "") -> None:
    project, detail = current_scheme().project, {}
    with changing(project):
        if others := records.exclude(recorder=user).first():
            require(user, Role.COORDINATOR)
            detail = {"recorder": others.recorder.worker, "note": note}
        keys = [str(each) for each in records.values_list("pk", flat=True)]
        remove_photos(Photo.objects.filter(Q(record__in=records) | Q(draft_for__in=records)))
        tasks.delete_tasks(project, keys, by=user.worker, **detail)


def next_record(user: User) -> uuid.UUID | None:
    require(user, Role.VOLUNTEER)
    key = leases.lease_next(current_scheme().project, user.worker)
    return None if key is None else uuid.UUID(key)


def identify(user: User, record_id: uuid.UUID, label: str) -> bool:
    """False if they had given another answer, which stands.

    Only a record that was offered can be identified, so nobody picks one whose answers they have seen.
    """
    require(user, Role.VOLUNTEER)
    scheme = current_scheme()
    check_among(scheme.offered, label)
    with changing(scheme.project) as change:
        state = change.one(str(record_id))
        if state.paused:
            raise NotFound("A coordinator has hidden this record.")
        if not leases.was_offered(state.id, user.worker):
            if first := Label.objects.filter(task_id=state.id, worker=user.worker).first():
                return first.label == scheme.codes[label]
            if Lease.objects.filter(task_id=state.id, worker=user.worker).exists():
                raise Conflict(
                    "That answer was not counted. Since the record was offered to you, you have skipped it or seen "
                    "its answer, or its photos have changed."
                )
            raise PermissionDenied("This record was not offered to you.")
        labels.store_rows(change, {state.key: state}, [(state.key, user.worker, label)], [scheme.codes[label]])
        note_sensitive(scheme, record_id, label)
    return True


def skip(user: User, record_id: uuid.UUID) -> None:
    require(user, Role.VOLUNTEER)
    leases.skip_task(current_scheme().project, str(record_id), user.worker)


def check_among(answers: Container[str], label: str) -> None:
    if label not in answers:
        raise InputError("Choose one of the answers listed.")


def note_sensitive(scheme: LiveScheme, record_id: uuid.UUID, label: str) -> None:
    if scheme.classes[label].sensitive:
        sensitivity.mark(Q(pk=record_id))


@receiver(answered)
def _note_sensitive_answers(project: Project, states: Sequence[State], **_: Any) -> None:
    """The machine can give an answer that no label has named."""
    if project.slug == SITE_SLUG:
        for state in states:
            if state.answer and state.machine == Machine.HEARD:
                note_sensitive(current_scheme(), uuid.UUID(state.key), state.answer)
