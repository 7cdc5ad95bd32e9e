"""Reading feedback, choosing how much of it comes by mail, and an expert's own words."""

import uuid
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt

from smallcrowd.web.accounts import ANYONE, Role, SignedIn, allow
from smallcrowd.web.learning import feedback, mail
from smallcrowd.web.learning.models import Mailing, Message
from smallcrowd.web.learning.outcomes import identifications_by
from smallcrowd.web.learning.wording import WORDS
from smallcrowd.web.pages.shared.forms import done, telling
from smallcrowd.web.pages.shared.lookups import find_record, note_told, page_of, photos_of
from smallcrowd.web.records import cover_photos, current_scheme


class MailingForm(forms.Form):
    mailing = forms.TypedChoiceField(
        choices=Mailing, coerce=Mailing, label="Send feedback by email", show_hidden_initial=True
    )
    summary = forms.BooleanField(
        required=False,
        show_hidden_initial=True,
        label="With a weekly summary of how my identifications turned out",
        help_text="It comes only when there is news, and not if you chose never.",
    )


class MessageForm(forms.Form):
    body = forms.CharField(max_length=5000, label="Message", widget=forms.Textarea({"rows": 14}))
    seen = forms.IntegerField(widget=forms.HiddenInput)


@allow(Role.VOLUNTEER, "GET", "POST")
def inbox(request: SignedIn) -> HttpResponse:
    chosen: dict[str, Any] = {"mailing": mail.mailing_for(request.user), "summary": mail.wants_summary(request.user)}
    form = MailingForm(request.POST or None, initial=chosen)
    if form.is_valid():
        # What was left alone on this page may since have been changed elsewhere, as by the link in a mail.
        changed = ("initial-summary" in request.POST and form.changed_data) or form.fields
        mail.set_mailing(request.user, **chosen | {name: form.cleaned_data[name] for name in changed})
        return done(request, "Your choice is saved.", "inbox")
    own = Message.objects.filter(record__recorder=request.user).select_related("record__task")
    page = page_of(request, own.order_by("-pk"), 15)
    covers = cover_photos(each.record_id for each in page)
    shown = {"form": form, "page": page, "rows": [(each, covers.get(each.record_id)) for each in page]}
    feedback.mark_read(request.user, Q(pk__in=[each.pk for each in page]))
    return render(request, "guide/inbox.html", shown, status=400 if form.errors else 200)


@allow(Role.VOLUNTEER)
def outcomes(request: SignedIn) -> HttpResponse:
    scheme, rows = current_scheme(), []
    page = page_of(request, identifications_by(request.user), 15)
    covers = cover_photos(uuid.UUID(label.task.key) for label in page)
    for label in page:
        task = label.task
        row = {"task": task, "photo": covers.get(uuid.UUID(task.key)), "outcome": WORDS.outcome(scheme, label)}
        rows.append(row | {"right": task.answer in scheme.codes_within(label.label)})
    return render(request, "guide/outcomes.html", {"page": page, "rows": rows})


@csrf_exempt  # Mail programs post here without a session. The signed address is the proof.
@allow(ANYONE, "GET", "POST")
def stop_mail(request: HttpRequest, token: str) -> HttpResponse:
    if (user := mail.user_of(token)) is None:
        raise Http404
    if request.method == "POST":
        mail.set_mailing(user, Mailing.NONE)
    return render(request, "guide/stop_mail.html", {"stopped": mail.mailing_for(user) == Mailing.NONE})


@allow(Role.EXPERT, "GET", "POST")
def write(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record = find_record(record_id, request.user)
    draft = None if record.task.answer is None else feedback.draft_for(current_scheme(), record)
    if draft is None and request.method != "POST":
        messages.info(request, "Feedback can be written once the record has an answer.")
        return redirect("review", record_id)
    if draft:
        note_told(request.user, [record.task_id])
    data = request.POST.copy() if request.method == "POST" else None
    form = MessageForm(data, initial={"body": draft and draft.body, "seen": record.task.answer})
    if data is not None and form.is_valid():
        with telling(form):
            feedback.send_edited(request.user, record_id, **form.cleaned_data)
            return done(request, mail.how_it_reaches(record.recorder), "queue")
        data["seen"] = str(record.task.answer or 0)
    sent = record.messages.order_by("-pk")
    shown = {"form": form, "draft": draft, "record": record, "photos": photos_of(record_id), "sent": sent}
    return render(request, "guide/write.html", shown, status=400 if form.errors else 200)
