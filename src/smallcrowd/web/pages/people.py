"""Coordinators' pages about people and what they send."""

import uuid

from django.contrib import messages
from django.db.models import Count, F, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.data.errors import InputError, count
from smallcrowd.web.accounts import actions as accounts
from smallcrowd.web.accounts.access import SignedIn, allow
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.models import Event, Label
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import retry_failed
from smallcrowd.web.pages.history import describe_events
from smallcrowd.web.pages.showing import find_record, page_of
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.public import cover_photos
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification import moderation


def _with_work(users: list[User]) -> list[dict[str, object]]:
    project, workers = current_scheme().project, [user.worker for user in users]
    settled = Q(task__gold__isnull=False, task__wants_labels=False)
    counts = (
        Label.objects.filter(task__project=project, worker__in=workers)
        .values("worker")
        .annotate(
            given=Count("pk"), checked=Count("pk", settled), right=Count("pk", settled & Q(label=F("task__gold")))
        )
    )
    work = {row["worker"]: row for row in counts}
    discounted = set(project.discounts.filter(worker__in=workers).values_list("worker", flat=True))
    return [{"person": user, "discounted": user.worker in discounted, **work.get(user.worker, {})} for user in users]


@allow(Role.COORDINATOR)
def people(request: SignedIn) -> HttpResponse:
    words = request.GET.get("q", "").replace("\x00", "").strip()[:200]
    users = User.objects.filter(Q(name__icontains=words) | Q(email__icontains=words)).order_by("-role", "-joined_at")
    page = page_of(request, users)
    return render(request, "manage/people.html", {"page": page, "rows": _with_work(list(page)), "words": words})


@allow(Role.COORDINATOR, "GET", "POST")
def person(request: SignedIn, user_id: int) -> HttpResponse:
    found = get_object_or_404(User, pk=user_id)
    if request.method != "POST":
        shown = {**_with_work([found])[0], "roles": Role.choices, "records": found.records.count()}
        return render(request, "manage/person.html", shown)
    try:
        messages.success(request, _act_on(request, found))
    except InputError as error:
        messages.error(request, str(error))
    stepped_down = found == request.user and not User.objects.get(pk=user_id).is_coordinator
    return redirect("home") if stepped_down else redirect("person", user_id)


def _act_on(request: SignedIn, found: User) -> str:
    action, role = request.POST.get("action"), request.POST.get("role", "")
    if action == "role" and role in [str(value) for value in Role.values]:
        accounts.set_role(request.user, found, Role(int(role)))
        return "The role is changed."
    if action in ("discount", "count"):
        return f"{count(moderation.discount(request.user, found, action == 'discount'), 'record')} decided again."
    if action in ("suspend", "restore"):
        accounts.set_active(request.user, found, action == "restore")
        return "The account is restored." if action == "restore" else "The account is suspended."
    if action == "hide":
        moderation.hide_records(request.user, found.records.all())
        return "Their records are hidden."
    raise InputError("Choose one of the actions on this page.")


@allow(Role.COORDINATOR)
def reports(request: SignedIn) -> HttpResponse:
    hidden = "hidden" in request.GET
    records = Record.objects.filter(task__paused=True) if hidden else Record.objects.filter(reports__isnull=False)
    records = records.distinct().select_related("recorder", "task").prefetch_related("reports__reporter")
    page = page_of(request, records.order_by("created_at"))
    covers = cover_photos(each.id for each in page)
    rows = [{"record": each, "photo": covers.get(each.id)} for each in page]
    return render(request, "manage/reports.html", {"page": page, "rows": rows, "hidden": hidden})


@allow(Role.COORDINATOR, "POST")
def hide(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    hidden = request.POST.get("action") == "hide"
    moderation.hide_records(request.user, Record.objects.filter(pk=find_record(record_id, request.user).id), hidden)
    messages.success(request, "The record is hidden." if hidden else "The record is shown.")
    return redirect("reports")


@allow(Role.COORDINATOR, "GET", "POST")
def log(request: SignedIn) -> HttpResponse:
    if request.method == "POST":
        messages.success(request, f"{count(retry_failed(), 'job')} will be tried again.")
        return redirect("log")
    page = page_of(request, Event.objects.select_related("project", "task").order_by("-pk"), 50)
    troubled = Job.objects.exclude(error="").order_by("state", "pk")[:20]
    shown = {"page": page, "entries": describe_events(current_scheme(), page), "jobs": troubled}
    return render(request, "manage/log.html", shown)
