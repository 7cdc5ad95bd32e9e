"""The experts' lists: what is waiting and what has been answered, as rows or as thumbnails to confirm."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from smallcrowd.data import InputError, count
from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.consensus import Task, VerdictStatus
from smallcrowd.web.pages.experts.forms import ConfirmForm, SearchForm
from smallcrowd.web.pages.shared.forms import unchanged
from smallcrowd.web.pages.shared.log_wording import events_for_experts
from smallcrowd.web.pages.shared.lookups import note_told, page_of, search_query, with_covers
from smallcrowd.web.records import LiveScheme, current_scheme
from smallcrowd.web.verification import verdicts
from smallcrowd.web.verification.flags import Flags
from smallcrowd.web.verification.queue import BLIND, answered, may_judge_own, waiting_for

PAGE, PAGES_AHEAD = 24, 3
_SHOWN = (
    *("key", "owner", "paused", "suspended", "queried", "priority", "wait_cause", "wants_labels", "n_labels", "label"),
    *("probability", "answer", "answered_at", "gold", "gold_by", "verdict_status", "plausible_label", "machine"),
    *("record__seen_on", "record__place", "record__latitude", "record__longitude", "record__task"),
)


@allow(Role.EXPERT, versioned=True)
def queue(request: SignedIn) -> HttpResponse:
    scheme, user = current_scheme(), request.user
    form, closed, grid = SearchForm(scheme, request.GET), "answered" in request.GET, "photos" in request.GET
    tasks, narrowed = form.apply((answered if closed else waiting_for)(user, scheme.project)), form.narrows
    found, more = (tasks.exclude(BLIND) if grid else tasks).values_list("pk", flat=True), False
    if closed or grid or narrowed:
        found, more = _first_of(request, found)
    page = page_of(request, found, PAGE)
    ids = list(page)
    loaded = Task.objects.select_related("record").only(*_SHOWN).annotate(name=F("record__recorder__name")).in_bulk(ids)
    listed = [loaded[each] for each in ids if each in loaded]
    if (closed or grid or form.by_class) and any(task.wants_labels for task in listed):
        note_told(user, ids)
    rows = with_covers([task.record for task in listed])
    shown = {"page": page, "rows": rows, "answered": closed, "grid": grid, "form": form}
    shown |= {"narrowed": narrowed, "more": more, "query": search_query(request)}
    if grid:
        _propose(request, scheme, rows)
        shown["confirm"] = ConfirmForm(initial={"status": VerdictStatus.CONSIDERED_CORRECT}, auto_id="confirm_%s")
    return render(request, "experts/queue.html", shown, status=400 if form.errors else 200)


def _first_of(request: HttpRequest, ids: Any) -> tuple[Any, bool]:
    """To a few pages past this one, and whether there are more. Counting all would read every record of the site."""
    number = request.GET.get("page", "")
    most = PAGE * (PAGES_AHEAD + (int(number[:6]) if number.isdecimal() else 1))
    first = list(ids[: most + 1])
    return first[:most], len(first) > most


def _propose(request: SignedIn, scheme: LiveScheme, rows: list[dict[str, Any]]) -> None:
    user, flags = request.user, Flags(scheme)
    own_allowed = may_judge_own(user)
    confirmed = Task.objects.filter(pk__in=[row["record"].task_id for row in rows], confirmations__by=user.worker)
    done = set(confirmed.values_list("pk", flat=True))
    for row in rows:
        task = row["record"].task
        code = task.verdict if task.verdict_status else task.label
        if code is not None:
            each = scheme.of_code(code)
            free = verdicts.can_be_ticked(user, task) and (own_allowed or task.owner != user.worker)
            row |= {"proposed": each, "flags": flags.as_class(task.record, code)}
            if free and task.pk not in done and each in scheme.verdicts.values():
                row["tick"] = f"{task.key} {code}"


@allow(Role.EXPERT, "POST")
def confirm(request: SignedIn) -> HttpResponse:
    """Each record stands alone, so one that has changed meanwhile does not hold up the rest."""
    form, ticked = ConfirmForm(request.POST), request.POST.getlist("record")[:PAGE]
    back = redirect(f"{reverse('queue')}?{request.GET.urlencode()}")
    if not form.is_valid() or not ticked:
        messages.error(request, "Nothing was saved. Tick at least one record, and keep a comment to 500 characters.")
        return back
    refusals = []
    for each in ticked:
        try:
            _confirm_one(request, each, form)
        except InputError as error:
            refusals.append(str(error))
    if saved := len(ticked) - len(refusals):
        messages.success(request, f"You confirmed {count(saved, 'record')}.")
    if refusals:
        reasons = " ".join(list(dict.fromkeys(refusals))[:3])
        messages.error(request, f"{count(len(refusals), 'record')} could not be confirmed. {reasons}")
    return back


def _confirm_one(request: SignedIn, tick: str, form: ConfirmForm) -> None:
    key, _, number = tick.partition(" ")
    try:
        record_id, code = uuid.UUID(key), int(number[:9])
    except ValueError:
        raise InputError("The page was not understood.") from None
    task = Task.objects.filter(record=record_id).values_list("pk", flat=True).first()
    with unchanged(request, events_for_experts(task or 0)):
        verdicts.confirm_proposed(request.user, record_id, code, **form.cleaned_data)
