"""Coordinators' pages for reports, hidden records and the log."""

import uuid

from django.http import HttpResponse
from django.shortcuts import redirect, render

from smallcrowd.data.errors import count
from smallcrowd.web.accounts.access import SignedIn, allow
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.models import Event
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import retry_failed
from smallcrowd.web.pages.coordinators.forms import reason_in
from smallcrowd.web.pages.shared.forms import done, telling
from smallcrowd.web.pages.shared.log_wording import describe_events
from smallcrowd.web.pages.shared.lookups import find_record, note_told, page_of
from smallcrowd.web.pages.shared.stale_forms import unchanged
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.public import cover_photos
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification import moderation

_BEARING_ON_HIDING = (moderation.REPORTED, moderation.DISMISSED, "hidden", "shown again", "edited")


@allow(Role.COORDINATOR, versioned=True)
def reports(request: SignedIn) -> HttpResponse:
    hidden = "hidden" in request.GET
    records = Record.objects.filter(task__paused=True) if hidden else moderation.reported()
    records = records.select_related("recorder", "task").prefetch_related("reports__reporter")
    page = page_of(request, records.order_by("created_at", "pk"))
    covers = cover_photos(each.id for each in page)
    rows = [{"record": each, "photo": covers.get(each.id)} for each in page]
    return render(request, "coordinators/reports.html", {"page": page, "rows": rows, "hidden": hidden})


@allow(Role.COORDINATOR, "GET", "POST", versioned=True)
def hide(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record, action = find_record(record_id, request.user), request.POST.get("action")
    if action in ("hide", "show"):
        with telling(request):
            with unchanged(request, record.task.events.filter(action__in=_BEARING_ON_HIDING)):
                records = Record.objects.filter(pk=record_id)
                moderation.hide_records(request.user, records, action == "hide", reason_in(request.POST))
            return done(request, "The record is hidden." if action == "hide" else "The record is shown.", "reports")
        return redirect("hide", record_id)
    rows = [{"record": record, "photo": cover_photos([record_id]).get(record_id)}]
    return render(request, "coordinators/reports.html", {"rows": rows, "single": True})


@allow(Role.COORDINATOR, "GET", "POST")
def log(request: SignedIn) -> HttpResponse:
    if request.method == "POST":
        return done(request, f"{count(retry_failed(), 'job')} will be tried again.", "log")
    page = page_of(request, Event.objects.select_related("project", "task").order_by("-pk"), 50)
    named = [each.task_id for each in page if each.detail.get("label") or each.detail.get("before")]
    note_told(request.user, named)
    troubled = Job.objects.exclude(error="").order_by("state", "pk")[:20]
    shown = {"page": page, "entries": describe_events(current_scheme(), page), "jobs": troubled}
    return render(request, "coordinators/log.html", shown)
