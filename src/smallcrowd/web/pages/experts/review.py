"""An expert's page for one record. A first verdict is given blind, or the audit would only measure an echo."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, SignedIn, User, allow
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus import SURE, Task, VerdictStatus, changing
from smallcrowd.web.pages.experts.forms import ReopenForm, SearchForm, VerdictForm
from smallcrowd.web.pages.shared.discussion import thread_of
from smallcrowd.web.pages.shared.forms import PostForm, done, reason_in, unchanged
from smallcrowd.web.pages.shared.log_wording import describe_events, events_for_experts
from smallcrowd.web.pages.shared.lookups import find_record, map_of, note_told, search_query, votes_on
from smallcrowd.web.records import LiveScheme, Record, current_scheme, stage_of
from smallcrowd.web.verification import verdicts
from smallcrowd.web.verification.accuracy import track_record
from smallcrowd.web.verification.flags import Flags
from smallcrowd.web.verification.queue import is_barred, waiting_for


@allow(Role.EXPERT, "GET", "POST", versioned=True)
def review(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    if request.method != "POST":
        return _page(request, record_id)
    scheme, record = current_scheme(), find_record(record_id, request.user)
    if "skip" in request.POST:
        return _next_after(request, record.task)
    form, label = VerdictForm(request.POST), request.POST.get("label", "")
    try:
        confirmed = _save(request, scheme, record, form, label)
    except InputError as error:
        return _page(request, record_id, error, form=form, chosen=label if label in scheme.offered else "")
    messages.success(request, _saved(request.user, scheme, record, label, form.cleaned_data["status"], confirmed))
    return redirect("record", record_id) if record.task.priority is None else _next_after(request, record.task)


def _save(request: SignedIn, scheme: LiveScheme, record: Record, form: VerdictForm, label: str) -> bool:
    user, about, seen = request.user, events_for_experts(record.task_id), request.POST.get("seen", "")
    with changing(scheme.project):
        if form.is_valid() and _replaces_nothing(user, record, scheme.codes.get(label), **form.cleaned_data):
            about = about.exclude(action__startswith="verdict")
        with unchanged(request, about):
            if not form.is_valid():
                raise InputError("Choose one of the statuses, and keep the comment to 500 characters of plain text.")
            return verdicts.give_verdict(user, record.id, label, seen, **form.cleaned_data)


def _replaces_nothing(user: User, record: Record, code: int | None, status: VerdictStatus, comment: str) -> bool:
    """A second click, or agreement with a colleague who got there first."""
    if (task := Task.objects.filter(pk=record.task_id).first()) is None:
        return False
    if task.gold_by != user.worker:
        return verdicts.agrees(task, code, status)
    named = None if status == VerdictStatus.UNABLE_TO_VERIFY else code
    return (task.verdict, task.verdict_status, task.verdict_comment) == (named, status, comment)


def _saved(user: User, scheme: LiveScheme, record: Record, label: str, status: VerdictStatus, confirmed: bool) -> str:
    shown = {"record": record, "status": status, "sure": status in SURE, "confirmed": confirmed}
    shown["replaced"] = record.task.gold_by not in ("", user.worker) and not confirmed
    if status != VerdictStatus.UNABLE_TO_VERIFY:
        remarks = [status.value] * (status != VerdictStatus.CORRECT)
        remarks += [flag[0].lower() + flag[1:] for flag in Flags(scheme).as_class(record, scheme.codes[label])]
        shown |= {"answer": scheme.classes[label], "remarks": remarks}
    return render_to_string("experts/saved.html", shown)


def _page(request: SignedIn, record_id: uuid.UUID, error: InputError | None = None, **kept: Any) -> HttpResponse:
    """`kept` is what the expert had entered in a form that was refused."""
    scheme, record = current_scheme(), find_record(record_id, request.user)
    if error:
        messages.error(request, str(error))
    user, task = request.user, record.task
    if task.wants_labels:
        # They are about to see the notes, and perhaps the answer, so they cannot be one of its crowd.
        note_told(user, [task.pk])
    flags = Flags(scheme)
    unusual = [(key, each, flags.as_class(record, scheme.codes[key])) for key, each in scheme.usable.items()]
    shown = thread_of(request, record, PostForm()) | {"form": VerdictForm(), "reopen": ReopenForm()}
    shown |= {"barred": is_barred(user, record), "unusual": [row for row in unusual if row[2]]}
    shown["map"] = map_of(scheme, latitude=record.latitude, longitude=record.longitude, radius=record.uncertainty)
    if task.answered_at is not None:
        shown |= _once_answered(scheme, record, user)
    elif task.reopened:
        shown["reopening"] = task.events.filter(action="reopened").last()
    status = 409 if isinstance(error, Conflict) else 400 if error else 200
    return render(request, "experts/review.html", shown | kept, status=status)


def _once_answered(scheme: LiveScheme, record: Record, user: User) -> dict[str, Any]:
    task, classes = record.task, scheme.project.classes
    code = task.plausible_label if task.answer is None else task.answer
    shown: dict[str, Any] = {"stage": stage_of(task, scheme), "votes": votes_on(scheme, task.pk, user)[0]}
    shown |= {"chosen": "" if code is None else classes[code], "seen": "" if task.gold is None else classes[task.gold]}
    if task.verdict_status:
        given = [(task.gold_by, task.verdict_status, task.verdict_comment)]
        given += task.confirmations.order_by("pk").values_list("by", "status", "comment")
        names = dict(User.objects.filter(worker__in=[each[0] for each in given]).values_list("worker", "name"))
        shown["verdicts"] = [(names.get(by, "A former member"), status, comment) for by, status, comment in given]
        said = task.events.filter(action__in=("verdict given", "verdict corrected", "verdict confirmed"))
        standing = said.exclude(action="verdict confirmed").values_list("pk", flat=True).last() or 0
        earlier = said.filter(pk__lt=standing).select_related("project", "task")
        shown["replaced"] = describe_events(scheme, earlier.order_by("pk"))
        shown["track"] = track_record(record, code)
        for by, status, comment in given:
            if by == user.worker:
                shown["form"] = VerdictForm(initial={"status": status, "comment": comment})
    return shown


def _next_after(request: SignedIn, task: Task) -> HttpResponse:
    """Onwards rather than back to the head, so that a skipped record does not come round again at once."""
    scheme, query = current_scheme(), search_query(request)
    waiting = SearchForm(scheme, request.GET).apply(waiting_for(request.user, scheme.project))
    if task.priority is not None:
        waiting = waiting.filter(Q(priority__gt=task.priority) | Q(priority=task.priority, pk__gt=task.pk))
    following = waiting.exclude(pk=task.pk).values_list("key", flat=True).first()
    return redirect((reverse("review", args=[following]) if following else reverse("queue")) + query)


@allow(Role.EXPERT, "POST", versioned=True)
def reopen(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record = find_record(record_id, request.user)
    try:
        with unchanged(request, events_for_experts(record.task_id)):
            verdicts.reopen(request.user, record.id, reason_in(request.POST))
    except InputError as error:
        return _page(request, record_id, error, reopen=ReopenForm(request.POST))
    back = reverse("queue") + search_query(request)
    return done(request, "The record is reopened, and is at the head of the queue.", back)
