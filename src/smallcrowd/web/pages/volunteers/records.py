"""The front page, a record's page and photos, and what its recorder and others can do there."""

import uuid
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.db.models import Q
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from smallcrowd.web.accounts import ANYONE, Role, SignedIn, User, allow
from smallcrowd.web.accounts.access import within_rate
from smallcrowd.web.consensus.leases import was_offered
from smallcrowd.web.learning.feedback import mark_read
from smallcrowd.web.pages.shared.forms import done, reason_in, telling, unchanged
from smallcrowd.web.pages.shared.log_wording import history_of
from smallcrowd.web.pages.shared.lookups import cards_of, find_record, map_of, note_told, photos_of, votes_on
from smallcrowd.web.pages.volunteers.forms import ReportForm
from smallcrowd.web.records import LiveScheme, Photo, Record, actions, current_scheme, published_records, stage_of
from smallcrowd.web.records.models import SIZES
from smallcrowd.web.records.public import public_records, verified_records, with_comments
from smallcrowd.web.verification import moderation


@allow(ANYONE)
def home(request: HttpRequest) -> HttpResponse:
    scheme = current_scheme()
    # A coarse record among the newest would give away the day that it was sent.
    # Everyone sees this page unasked, and so would learn the answers that the audit still wants from them.
    latest = list(verified_records(scheme).filter(coarse=False, collecting=False).order_by("-task_id")[:8])
    return render(request, "volunteers/home.html", {"latest": cards_of(request, scheme, latest)})


@allow(ANYONE)
def record(request: HttpRequest, record_id: uuid.UUID) -> HttpResponse:
    scheme, user = current_scheme(), request.user
    shown: dict[str, Any] = {"record_id": record_id, "photos": photos_of(record_id)}
    if isinstance(user, User):
        shown |= _for_member(scheme, find_record(record_id, user), user)
    if "exact" not in shown:
        rows = public_records(scheme) if isinstance(user, User) else published_records(scheme)
        if (row := with_comments(rows).filter(id=record_id).first()) is None:
            raise Http404
        cell = {"latitude": row["cell_latitude"], "longitude": row["cell_longitude"], "radius": row["blur_km"] * 707}
        shown |= {"public": row, "map": map_of(scheme, **cell)}
        shown["comment"] = row["comment"]
        if row["settled"]:
            shown["answer"] = scheme.of_code(row["answer"])
    return render(request, "volunteers/record.html", shown)


def _for_member(scheme: LiveScheme, record: Record, user: User) -> dict[str, Any]:
    """Nobody sees the votes on an open record before giving their own. Whoever sees a verdict is asked for none."""
    task, own, shown = record.task, record.recorder_id == user.pk, dict[str, Any]()
    votes, mine = votes_on(scheme, task.pk, user)
    stage, answered = stage_of(task, scheme), task.answered_at is not None
    if answered and task.wants_labels and not own and not mine:
        note_told(user, [task.pk])
    if own:
        mark_read(user, Q(record=record))
    if own or mine or answered:
        shown |= {"stage": stage, "answer": stage.answer}
        if answered or not user.is_expert:
            shown["votes"] = votes
        if answered and user.is_expert:
            shown["history"] = history_of(scheme, task)
    if own or user.is_expert:
        place = map_of(scheme, latitude=record.latitude, longitude=record.longitude, radius=record.uncertainty)
        shown |= {"exact": record, "own": own, "map": place, "notes": record.notes if "stage" in shown else ""}
        shown |= {"comment": task.verdict_comment, "last_post": record.posts.last()}
        if record.revised_label is not None and "votes" in shown:
            shown["revised"] = scheme.classes[record.revised_label].title if record.revised_label else "Not sure"
    return shown


@allow(ANYONE)
def photo(request: HttpRequest, photo_id: uuid.UUID, size: str) -> HttpResponseBase:
    photos = Photo.objects.select_related("record__task", "record__recorder")
    found, user = get_object_or_404(photos, pk=photo_id), request.user
    if isinstance(user, User):
        allowed = found.uploader_id == user.pk or (found.record is not None and _is_shared(found.record, user))
    else:
        allowed = published_records(current_scheme()).filter(id=found.record_id).exists()
    if not allowed or size not in SIZES:
        raise Http404
    file = default_storage.open(found.file_name(size))
    return FileResponse(file, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _is_shared(record: Record, user: User) -> bool:
    if record.task.paused:
        return user.is_coordinator
    return record.recorder.is_active or user.is_expert


@allow(Role.VOLUNTEER, "GET", "POST", versioned=True)
def delete(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    found = find_record(record_id, request.user)
    own = found.recorder_id == request.user.pk
    if not own and not request.user.is_coordinator:
        raise PermissionDenied("Only its recorder or a coordinator can delete a record.")
    if request.method != "POST":
        return render(request, "volunteers/delete.html", {"record_id": record_id, "own": own})
    with telling(request):
        # A recorder may always delete their own, and must not be shown the log.
        with unchanged(request, found.task.events.none() if own else found.task.events.all()):
            actions.delete_records(request.user, Record.objects.filter(pk=record_id), reason_in(request.POST))
        return done(request, "The record and its photos are deleted.", "my_records" if own else "reports")
    note_told(request.user, [found.task_id])
    return redirect("delete", record_id)


@allow(Role.VOLUNTEER, "GET", "POST")
def report(request: SignedIn, record_id: uuid.UUID) -> HttpResponseBase:
    found = find_record(record_id, request.user)
    earlier = found.reports.filter(reporter=request.user).first()
    form = ReportForm(request.POST or None, initial={"reason": earlier.reason} if earlier else None)
    if not form.is_valid():
        # Others may have settled it by now, and its page would show their answer to someone who is yet to give one.
        asked = was_offered(found.task_id, request.user.worker)
        back = reverse("identify") if asked else reverse("record", args=[record_id])
        return render(request, "volunteers/report.html", {"form": form, "back": back})
    if not within_rate(request, "report"):
        return render(request, "429.html", status=429)
    moderation.report_record(request.user, found, form.cleaned_data["reason"])
    return done(request, "Thank you. A coordinator will look at it.", "identify")
