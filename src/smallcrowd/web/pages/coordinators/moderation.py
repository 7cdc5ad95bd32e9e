"""Coordinators' pages for people, reports, hidden records and the log."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import Case, Q, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.data import InputError, count
from smallcrowd.web.accounts import Role, SignedIn, User, allow, named_like
from smallcrowd.web.accounts import actions as accounts
from smallcrowd.web.consensus import Event, snapshot
from smallcrowd.web.consensus.discounts import effect_of_discounting
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import retry_failed
from smallcrowd.web.pages.shared.forms import done, reason_in, telling, unchanged
from smallcrowd.web.pages.shared.log_wording import describe_events
from smallcrowd.web.pages.shared.lookups import find_record, note_told, page_of, with_covers
from smallcrowd.web.records import LiveScheme, Record, current_scheme
from smallcrowd.web.verification import moderation
from smallcrowd.web.verification.accuracy import NO_WORK, work_by_worker, work_of

_ASKED_FIRST = ("discount", "count", "hide")
_BEARING_ON_HIDING = (moderation.REPORTED, moderation.DISMISSED, "hidden", "shown again", "edited")


@allow(Role.COORDINATOR)
def people(request: SignedIn) -> HttpResponse:
    words, project = request.GET.get("q", "").replace("\x00", "").strip()[:200], current_scheme().project
    users = User.objects.filter(named_like(words) | Q(email__icontains=words)) if words else User.objects.all()
    page, work = page_of(request, users.order_by("-role", "-joined_at", "pk")), snapshot(work_by_worker, project)
    discounted = set(project.discounts.values_list("worker", flat=True))
    rows = [(user, user.worker in discounted, *work.value.get(user.worker, NO_WORK)) for user in page]
    shown = {"page": page, "rows": rows, "words": words, "taken_at": work.taken_at}
    return render(request, "coordinators/people.html", shown)


@allow(Role.COORDINATOR, "GET", "POST", versioned=True)
def person(request: SignedIn, user_id: int) -> HttpResponse:
    found, scheme = get_object_or_404(User, pk=user_id), current_scheme()
    action = (request.POST if request.method == "POST" else request.GET).get("action", "")
    if action in _ASKED_FIRST and "confirmed" not in request.POST:
        return _ask_first(request, scheme, found, action)
    if request.method != "POST":
        return _page(request, scheme, found)
    with telling(request):
        with unchanged(request, Event.objects.filter(task__isnull=True, detail__worker=found.worker)):
            said = _act_on(request, found, action, reason_in(request.POST))
        messages.success(request, said)
    now = User.objects.get(pk=request.user.pk)
    return redirect("person", user_id) if now.is_coordinator and now.is_active else redirect("home")


def _page(request: SignedIn, scheme: LiveScheme, found: User) -> HttpResponse:
    identifications = "identifications" in request.GET
    if identifications:
        records = Record.objects.filter(task__labels__worker=found.worker).order_by("-task__labels")
        # An open record's identifications stay hidden, since a coordinator may yet have to give their own.
        records = records.annotate(said=Case(When(task__answered_at__isnull=False, then="task__labels__label")))
    else:
        records = found.records.order_by("-task")
    page = page_of(request, records.select_related("task"), 20)
    note_told(request.user, [each.task_id for each in page if each.task.answered_at])
    given, checked, right = work_of(scheme.project, found)
    shown: dict[str, Any] = {"person": found, "roles": Role.choices, "given": given, "checked": checked, "right": right}
    shown |= {"discounted": scheme.project.discounts.filter(worker=found.worker).exists()}
    shown |= {"records": found.records.count(), "showing": found.records.filter(task__paused=False).exists()}
    shown |= {"hidden_with_all": found.records.filter(hidden_with_all__isnull=False).count()}
    shown |= {"page": page, "rows": with_covers(page), "identifications": identifications}
    return render(request, "coordinators/person.html", shown)


def _ask_first(request: SignedIn, scheme: LiveScheme, found: User, action: str) -> HttpResponse:
    shown: dict[str, Any] = {"person": found, "action": action}
    if action != "hide":
        shown["effect"] = effect_of_discounting(scheme.project, found.worker, action == "discount")
    else:
        showing = found.records.filter(task__paused=False)
        shown |= {"records": showing.count(), "answered": showing.filter(task__answered_at__isnull=False).count()}
    return render(request, "coordinators/ask_first.html", shown)


def _act_on(request: SignedIn, found: User, action: str, note: str) -> str:
    actor, role = request.user, request.POST.get("role", "")
    if action == "role" and role in [str(value) for value in Role.values]:
        accounts.set_role(actor, found, Role(int(role)), note)
        return f"Their role is now {Role(int(role)).label.lower()}."
    if action in ("discount", "count"):
        number = count(moderation.discount(actor, found, action == "discount", note).labels, "record")
        return f"Their identifications {'count again' if action == 'count' else 'are discounted'}, on {number}."
    if action in ("suspend", "restore"):
        accounts.set_active(actor, found, action == "restore", note)
        return "The account is restored." if action == "restore" else "The account is suspended."
    if action == "hide":
        return f"{count(moderation.hide_all(actor, found, note), 'record')} hidden."
    if action == "unhide":
        return f"{count(moderation.undo_hide_all(actor, found, note), 'record')} shown again."
    raise InputError("Choose one of the actions on this page.")


@allow(Role.COORDINATOR, versioned=True)
def reports(request: SignedIn) -> HttpResponse:
    hidden = "hidden" in request.GET
    records = Record.objects.filter(task__paused=True) if hidden else moderation.reported()
    records = records.select_related("recorder", "task").prefetch_related("reports__reporter")
    page = page_of(request, records.order_by("created_at", "pk"))
    return render(request, "coordinators/reports.html", {"page": page, "rows": with_covers(page), "hidden": hidden})


@allow(Role.COORDINATOR, "GET", "POST", versioned=True)
def hide(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record, action = find_record(record_id, request.user), request.POST.get("action")
    if action in ("hide", "show"):
        with telling(request):
            with unchanged(request, record.task.events.filter(action__in=_BEARING_ON_HIDING)):
                moderation.hide_records(request.user, [record], action == "hide", reason_in(request.POST))
            return done(request, "The record is hidden." if action == "hide" else "The record is shown.", "reports")
        return redirect("hide", record_id)
    return render(request, "coordinators/reports.html", {"rows": with_covers([record]), "single": True})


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
