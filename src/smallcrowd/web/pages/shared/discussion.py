"""A record's discussion: on the site, and from the link in a mail."""

import uuid
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from smallcrowd.data import InputError
from smallcrowd.web.accounts import ANYONE, Role, SignedIn, allow
from smallcrowd.web.accounts.access import within_rate
from smallcrowd.web.learning.mail import how_it_reaches, wants_mail
from smallcrowd.web.pages.shared.forms import PostForm, done, telling, unchanged
from smallcrowd.web.pages.shared.log_wording import events_for_experts
from smallcrowd.web.pages.shared.lookups import find_record, note_told, photos_of, search_query
from smallcrowd.web.records import Record
from smallcrowd.web.verification import discussion
from smallcrowd.web.verification.notices import REPLY_DAYS, question_of


def check_message_rate(request: HttpRequest, action: str = "message") -> None:
    if not within_rate(request, action):
        raise InputError("You have sent many messages in the last hour, so this one was not sent. Try it again later.")


@allow(Role.VOLUNTEER, "GET", "POST", versioned=True)
def thread(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    user, record = request.user, find_record(record_id, request.user)
    discussion.check_may_read(user, record)
    own, writing = record.recorder_id == user.pk, request.method == "POST" and "read" not in request.POST
    form, status = PostForm(request.POST if writing else None), 400 if request.method == "POST" else 200
    if request.method == "POST":
        with telling(request):
            if sent := _as_recorder(request, record, form) if own and writing else _as_expert(request, record, form):
                return sent
        record = find_record(record_id, user)
    if not own:
        note_told(user, [record.task_id])
    return render(request, "shared/discussion.html", thread_of(request, record, form) | {"own": own}, status=status)


def thread_of(request: HttpRequest, record: Record, form: PostForm) -> dict[str, Any]:
    """For any page that shows a record with its discussion."""
    shown = {"record": record, "photos": photos_of(record.id), "posts": list(record.posts.select_related("author"))}
    return shown | {"post": form, "by_mail": wants_mail(record.recorder), "query": search_query(request)}


def _as_recorder(request: SignedIn, record: Record, form: PostForm) -> HttpResponse | None:
    if not form.is_valid():
        return None
    check_message_rate(request)
    discussion.write(request.user, record.id, **form.cleaned_data)
    said = "Your message is sent, and the record is at the head of the experts' queue."
    return done(request, said, "discussion", record.id)


def _as_expert(request: SignedIn, record: Record, form: PostForm) -> HttpResponse | None:
    """Either takes the recorder's message off the queue, so neither may pass over one that has just come."""
    with unchanged(request, events_for_experts(record.task_id).exclude(by=request.user.worker)):
        if not form.is_bound:
            discussion.mark_read(request.user, record)
            return done(request, "The message is marked as read.", reverse("queue") + search_query(request))
        if not form.is_valid():
            return None
        discussion.write(request.user, record.id, **form.cleaned_data)
    said = f"{how_it_reaches(record.recorder)} A reply brings the record to the head of the queue."
    return done(request, said, reverse("review", args=[record.id]) + search_query(request))


@allow(ANYONE, "GET", "POST")
def reply(request: HttpRequest, token: str) -> HttpResponse:
    """The signed address is the proof. A mail may be passed on, so this shows nothing that the mail did not."""
    if (question := question_of(token)) is None:
        if len(token.split(":")) != 3:
            raise Http404
        return render(request, "shared/reply.html", {"days": REPLY_DAYS}, status=410)
    form = PostForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with telling(form):
            check_message_rate(request, "reply")
            discussion.write(question.record.recorder, question.record_id, **form.cleaned_data)
            return done(request, "Thank you. Your reply is with the experts.", "reply", token)
    shown = {"question": question.text, "post": form}
    return render(request, "shared/reply.html", shown, status=400 if form.errors else 200)
