"""Identifying others' records, one after another."""

import uuid
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.consensus import Label
from smallcrowd.web.pages.shared.lookups import find_record, photos_of, votes_on
from smallcrowd.web.pages.volunteers.forms import ids_in
from smallcrowd.web.records import actions, current_scheme, rough_view, stage_of


@allow(Role.VOLUNTEER)
def next_record(request: SignedIn) -> HttpResponse:
    scheme = current_scheme()

    def page(record_id: uuid.UUID, **more: Any) -> HttpResponse | None:
        shown = {"scheme": scheme, "record": rough_view(scheme, record_id), "photos": photos_of(record_id), **more}
        return render(request, "volunteers/identify.html", shown) if shown["record"] else None

    # `undo.js` leaves this address for the Back button. Another record there would get the answer meant for this.
    for answered in ids_in(request.GET.getlist("answered"))[:1]:
        label = Label.objects.filter(task__record=answered, worker=request.user.worker).first()
        if label and (again := page(answered, first=scheme.of_code(label.label))):
            return again
    while (record_id := actions.next_record(request.user)) is not None:
        if offered := page(record_id):
            return offered
        actions.skip(request.user, record_id)  # Its recorder is suspended.
    return render(request, "volunteers/all_done.html")


@allow(Role.VOLUNTEER, "POST")
def identify(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    try:
        if "skip" not in request.POST:
            counted = actions.identify(request.user, record_id, request.POST.get("label", ""))
            return redirect(reverse("tally", args=[record_id], query={} if counted else {"again": 1}))
        actions.skip(request.user, record_id)
    except NotFound:
        messages.info(request, "That record has just been removed.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("identify")


@allow(Role.VOLUNTEER)
def tally(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    scheme, record = current_scheme(), find_record(record_id, request.user)
    votes, mine = votes_on(scheme, record.task_id, request.user)
    if mine is None:
        return redirect("record", record_id)
    shown = {"votes": votes, "mine": mine, "stage": stage_of(record.task, scheme), "photos": photos_of(record_id)}
    shown |= {"record_id": record_id, "refused": "again" in request.GET}
    return render(request, "volunteers/tally.html", shown)
