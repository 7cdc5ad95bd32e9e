"""The experts' pages. A first verdict is given blind to the crowd, or the audit would only measure an echo."""

import uuid

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import SignedIn, allow
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.models import Task
from smallcrowd.web.consensus.state import Priority
from smallcrowd.web.pages.forms import ReopenForm
from smallcrowd.web.pages.showing import find_record, page_of, photos_of, votes_on
from smallcrowd.web.records import actions
from smallcrowd.web.records.public import cover_photos
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.records.stages import QUEUE_REASONS, stage_of
from smallcrowd.web.verification import verdicts


@allow(Role.EXPERT)
def queue(request: SignedIn) -> HttpResponse:
    scheme, answered = current_scheme(), "answered" in request.GET
    tasks = verdicts.queue_for(request.user)
    if answered:
        known = Q(wants_labels=False) | Q(gold_by=request.user.worker)
        tasks = scheme.project.tasks.filter(known, answer__isnull=False, past=False, paused=False).order_by(
            "-answered_at"
        )
    page = page_of(request, tasks.select_related("record"))
    covers = cover_photos(task.record.id for task in page)
    rows = [
        {"task": task, "photo": covers.get(task.record.id), "reason": _reason(task), "stage": stage_of(task, scheme)}
        for task in page
    ]
    return render(request, "pages/queue.html", {"page": page, "rows": rows, "answered": answered})


def _reason(task: Task) -> str:
    return "" if task.priority is None else QUEUE_REASONS[Priority(task.priority)]


@allow(Role.EXPERT, "GET", "POST")
def review(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    scheme, record = current_scheme(), find_record(record_id, request.user)
    task = record.task
    if request.method == "POST":
        if "skip" in request.POST:
            return _next_after(request.user, task)
        label = request.POST.get("label", "")
        try:
            verdicts.give_verdict(request.user, record_id, label, request.POST.get("seen", ""))
        except InputError as error:
            messages.error(request, str(error))
            return redirect("review", record_id)
        saved = 'Your verdict is saved: {}. <a href="{}">See the votes, or change it</a>'
        saved += ' · <a href="{}">Edit the feedback</a>'
        feedback = reverse("write_feedback", args=[record_id])
        messages.success(request, format_html(saved, scheme.classes[label].name, request.path, feedback))
        return redirect("record", record_id) if task.priority is None else _next_after(request.user, task)
    if task.wants_labels:
        # They are about to see the notes, and perhaps the answer, so they cannot be one of its crowd.
        actions.skip(request.user, record_id)
    shown = {"record": record, "photos": photos_of(record_id), "reason": _reason(task), "reopen": ReopenForm()}
    shown["barred"] = record.recorder_id == request.user.pk and not verdicts.may_judge_own(request.user)
    if task.answer is not None:
        votes, _ = votes_on(scheme, task.pk, request.user)
        shown |= {"stage": stage_of(task, scheme), "votes": votes, "chosen": scheme.project.classes[task.answer]}
        shown["seen"] = "" if task.gold is None else shown["chosen"]
    elif task.reopened:
        shown["reopening"] = task.events.filter(action="reopened").last()
    return render(request, "pages/review.html", shown)


def _next_after(user: User, task: Task) -> HttpResponse:
    """Onwards rather than back to the head, so that a skipped record does not come round again at once."""
    priority = -1 if task.priority is None else task.priority
    later = Q(priority__gt=priority) | Q(priority=priority, pk__gt=task.pk)
    key = verdicts.queue_for(user).filter(later).exclude(pk=task.pk).values_list("key", flat=True).first()
    return redirect("queue") if key is None else redirect("review", key)


@allow(Role.EXPERT, "POST")
def reopen(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record, form = find_record(record_id, request.user), ReopenForm(request.POST)
    if not form.is_valid():
        messages.error(request, "The note must be plain text of up to 500 characters.")
        return redirect("review", record_id)
    verdicts.reopen(request.user, record.id, form.cleaned_data["note"])
    messages.success(request, "The record is reopened, and is at the head of the queue.")
    return redirect("queue")
