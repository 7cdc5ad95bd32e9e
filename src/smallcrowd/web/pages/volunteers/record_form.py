"""Adding and editing a record. Photos are kept as drafts from the moment that they arrive, so an error loses none."""

import logging
import uuid
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Max
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.formats import localize

from smallcrowd.data.errors import InputError, count
from smallcrowd.web.accounts.access import SignedIn, allow, within_rate
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.base.storage import StoreError
from smallcrowd.web.consensus.errors import Conflict
from smallcrowd.web.pages.shared.lookups import find_record, map_of
from smallcrowd.web.pages.volunteers import maps
from smallcrowd.web.pages.volunteers.forms import DetailsForm, ids_in
from smallcrowd.web.records import editing
from smallcrowd.web.records.actions import submit_record
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.photos import add_photo, drafts_of, remove_photos
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification import discussion

log = logging.getLogger(__name__)
HINTED = ("seen_on", "place")
"""The fields that a photo can fill in. The form remembers what it gave in `photo_seen_on` and `photo_place`."""


class Draft:
    """A record form as it stands, with its photos stored or removed. `record` is the one being edited."""

    def __init__(self, request: SignedIn, record: Record | None = None) -> None:
        self.request, self.record, self.scheme = request, record, current_scheme()
        self.data, self.problems, self.status = request.POST.copy(), list[str](), 200
        self.drafts = drafts_of(request.user, record)
        self.photos = ids_in(self.data.getlist("photo"))
        self.before = Details.of(self.scheme, record) if record else None
        if unwanted := ids_in(self.data.getlist("remove")):
            remove_photos(self.drafts.filter(pk__in=unwanted))
        self._add_files()
        if "use_place" in self.data:
            self.data["place"] = request.POST.get("use_place", "")
        self.is_sent = request.method == "POST" and not {"remove", "use_place"} & set(self.data)

    def _add_files(self) -> None:
        for file in self.request.FILES.getlist("files"):
            try:
                if not within_rate(self.request, "upload"):
                    most = settings.SITE.limits.uploads_per_hour
                    return self.refuse(f"{file.name}: The limit is {most} photos an hour. Please try later.", 429)
                self.photos.append(add_photo(self.request.user, file, self.record).pk)
            except InputError as error:
                self.refuse(f"{file.name}: {error}")
            except StoreError as error:
                log.error("%s", error)
                return self.refuse(f"{file.name}: Photos cannot be stored just now. Add it again in a moment.", 503)
        return None

    def refuse(self, problem: str, status: int = 400) -> None:
        self.problems.append(problem)
        self.status = status

    def hints(self) -> dict[str, str]:
        """The first photo has the last word."""
        return {name: value for photo in self.drafts.reverse() for name, value in photo.hints.items()}

    def follow_photos(self) -> bool:
        """What the person typed stays, and what a photo gave goes when that photo does. True if anything changed."""
        hints, changed = self.hints(), False
        for name in HINTED:
            if (value := self.data.get(name, "")) in ("", self.data.get(f"photo_{name}")):
                self.data[name] = self.data[f"photo_{name}"] = hints.get(name, "")
                changed |= self.data[name] != value
        return changed

    def form(self) -> DetailsForm:
        if self.is_sent:
            return DetailsForm(self.scheme, self.data, self.before)
        return DetailsForm(self.scheme, None, self.before, initial=self.values())

    def values(self) -> dict[str, Any]:
        return (asdict(self.before) if self.before else {}) | self.data.dict()

    def reading(self) -> maps.Reading:
        return maps.read(self.scheme.spec, self.values().get("place", ""), self.drafts.all(), self.record)

    def is_ready(self, form: DetailsForm) -> bool:
        if not form.is_valid() or self.problems:
            return False
        reading = self.reading()
        return not reading.doubts or self.data.get("sure") == reading.token

    def page(self, form: DetailsForm, **more: Any) -> HttpResponse:
        shown = {"form": form, "problems": self.problems, "drafts": self.drafts.all(), "map": map_of(self.scheme)}
        shown |= {"data": self.data, "reading": self.reading(), "sure": self.data.get("sure"), **more}
        if self.record:
            dropped = ids_in(self.data.getlist("drop"))
            shown |= {
                "record": self.record,
                "photos": [(each, each.pk in dropped) for each in self.record.photos.all()],
            }
        status = max(self.status, 400 if form.is_bound else 200)
        return render(self.request, f"volunteers/{'edit' if self.record else 'submit'}.html", shown, status=status)


@allow(Role.VOLUNTEER, "GET", "POST")
def submit(request: SignedIn) -> HttpResponse:
    draft = Draft(request)
    (record_id,) = ids_in([draft.data.get("record_id", "")]) or [uuid.uuid4()]
    if sent := Record.objects.filter(pk=record_id).first():
        fresh = draft.drafts.filter(pk__in=draft.photos)
        is_repeat = sent.recorder_id == request.user.pk and not fresh.exclude(digest__in=sent.photos.values("digest"))
        if is_repeat and draft.is_sent and not draft.problems:
            remove_photos(fresh)
            return _sent_again(draft, sent)
        if not is_repeat:
            # The browser's Back button has brought an old form's id to new photos.
            record_id, draft.photos = uuid.uuid4(), [photo.pk for photo in fresh]
    draft.data["record_id"] = str(record_id)
    if request.method != "POST" and (last := request.user.records.order_by("-created_at").first()):
        draft.data["licence"] = last.licence
    if draft.follow_photos() and draft.is_sent and not draft.problems:
        messages.info(request, "The date and place follow your photos. Check them, then send the record.")
        draft.is_sent = False
    if draft.is_sent and not draft.photos and not draft.problems:
        draft.refuse("Add at least one photo.")
    if draft.is_ready(form := draft.form()):
        try:
            record = submit_record(request.user, draft.photos, record_id=record_id, **asdict(form.details))
        except InputError as error:
            # Of two requests at once, as from a double click, the other may just have made the record.
            if isinstance(error, Conflict) and (sent := request.user.records.filter(pk=record_id).first()):
                return _sent_again(draft, sent)
            draft.refuse(str(error))
        else:
            messages.success(request, "Thank you. Your record is on its way to be identified.")
            return redirect("record", record.id)
    return draft.page(form)


def _sent_again(draft: Draft, record: Record) -> HttpResponse:
    """It may be a correction, or another record whose photos were forgotten, so the recorder is asked."""
    draft.record, draft.before = record, Details.of(draft.scheme, record)
    draft.drafts, form = drafts_of(draft.request.user, record), draft.form()
    if form.is_valid() and not form.details.changed_from(draft.before):
        messages.success(draft.request, "You had already sent this record, and we have it just once.")
        return redirect("record", record.id)
    draft.data["seen"], draft.status = editing.version_of(draft.scheme, record), 409
    return draft.page(form, resent=True, changes=_changes(draft, form))


@allow(Role.VOLUNTEER, "GET", "POST")
def edit(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record = _own(request, record_id)
    version, draft = editing.version_of(current_scheme(), record), Draft(request, record)
    seen, form, more = draft.data.get("seen"), draft.form(), dict[str, Any]()
    draft.data["seen"] = seen or version
    if draft.is_ready(form):
        try:
            if "ask" in draft.data:
                return _ask(draft, form, record)
            dropped = ids_in(draft.data.getlist("drop"))
            done = editing.edit_record(request.user, record.id, form.details, add=draft.photos, drop=dropped, seen=seen)
        except InputError as error:
            form.add_error(None, str(error))
            if isinstance(error, editing.Outdated | editing.Verified):
                draft.data["seen"] = version
                more = {"changes": _changes(draft, form), "may_ask": isinstance(error, editing.Verified)}
        else:
            messages.success(request, _outcome(done))
            return redirect("record", record.id)
    return draft.page(form, **more)


def _own(request: SignedIn, record_id: uuid.UUID) -> Record:
    record = find_record(record_id, request.user)
    if record.recorder_id != request.user.pk:
        raise PermissionDenied("Only its recorder can change a record.")
    return record


def _changes(draft: Draft, form: DetailsForm, *, for_mail: bool = False) -> list[str]:
    """How the form differs from what is saved, in words. A mail may be passed on, so it names no place."""
    if draft.before is None or set(form.errors) - {"__all__"}:
        return []

    def written(details: Details, name: str) -> str:
        value = getattr(details, name)
        return str(localize(draft.scheme.classes[value].name if value and name == "label" else value or "nothing"))

    changes = []
    for name in form.details.changed_from(draft.before):
        values = "" if name == "notes" else f", from {written(draft.before, name)} to {written(form.details, name)}"
        if name == "place" and for_mail and draft.record:
            values = f", by {read_place(form.details.place).km_from(draft.record.position):,.1f} km"
        changes.append(f"the {editing.TITLES.get(name, name)}{values}")
    return changes + ["the photos"] * (draft.drafts.exists() or "drop" in draft.data)


def _ask(draft: Draft, form: DetailsForm, record: Record) -> HttpResponse:
    if not within_rate(draft.request, "message"):
        raise InputError("You have sent many messages in the last hour. Please try again later.")
    changes = "; ".join(_changes(draft, form, for_mail=True))
    text = f"Please reopen this record, so that I can correct {changes or 'it'}."
    # A double click asks once. Once someone else has acted on the record, the same words are a new request.
    latest = record.task.events.exclude(by=draft.request.user.worker).aggregate(pk=Max("pk"))["pk"]
    details = {
        name: getattr(form.details, name) for name in form.details.changed_from(Details.of(draft.scheme, record))
    }
    correction = {"details": details, "add": draft.photos, "drop": ids_in(draft.data.getlist("drop"))}
    discussion.write(draft.request.user, record.id, text, uuid.uuid5(record.id, f"{latest}"), correction)
    messages.success(
        draft.request, "The experts have your request. Your changes are saved when one reopens the record."
    )
    return redirect("discussion", record.id)


def _outcome(done: editing.Edited) -> str:
    said = ["Your changes are saved." if done.changed else "The record already says all of this."]
    said += ["An expert will take a fresh look."] * done.reopened
    said += ["Others have answered by now, so the vote stays as it was. Experts will see your new identification."] * (
        done.first_vote_stands
    )
    said += [f"We withdrew {count(done.withdrawn, 'identification')} of the old photos."] * bool(done.withdrawn)
    return " ".join(said)


@allow(Role.VOLUNTEER, "POST")
def drafts(request: SignedIn) -> HttpResponse:
    """Adds or removes photos for the form's script."""
    editing_ids = ids_in(request.POST.getlist("editing"))
    draft = Draft(request, _own(request, editing_ids[0]) if editing_ids else None)
    html = render_to_string("parts/drafts.html", {"drafts": draft.drafts.all()})
    return JsonResponse({"html": html, "problems": draft.problems, "hints": draft.hints()}, status=draft.status)
