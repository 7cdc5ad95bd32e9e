"""Adding records and editing one. `open_form` keeps all that arrives, so an error loses nothing."""

import uuid
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers
from django.utils.formats import localize

from smallcrowd.data import InputError
from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.base.texts import Texts
from smallcrowd.web.pages.shared.discussion import check_message_rate
from smallcrowd.web.pages.shared.forms import done
from smallcrowd.web.pages.shared.lookups import find_record, map_of
from smallcrowd.web.pages.volunteers.forms import DetailsForm, ids_in
from smallcrowd.web.pages.volunteers.open_form import Card, OpenForm
from smallcrowd.web.records import Details, Record, current_scheme, editing, read_place
from smallcrowd.web.verification import discussion

_WORDS = Texts("pages/volunteers/record_form.jinja", localize, TITLES=editing.TITLES)


@allow(Role.VOLUNTEER, "GET", "POST")
def submit(request: SignedIn) -> HttpResponse:
    opened = OpenForm(request)
    if "discard" in request.POST:
        opened.draft.discard()
        return redirect("submit")
    sent = opened.sent if opened.is_sending and not opened.problems else None
    if sent and not opened.draft.photos.exclude(digest__in=sent.photos.values("digest")):
        return _sent_again(opened)
    if opened.is_sending and not opened.photos and not opened.problems:
        opened.refuse("Add at least one photo.")
    if opened.is_ready(cards := _cards(opened)):
        try:
            opened.draft.send([(card.photos, card.form.details) for card in cards])
        except InputError as error:
            # The same form in another tab may just have been sent.
            if request.user.records.filter(pk=opened.draft.key).exists():
                return _sent_again(opened)
            opened.refuse(str(error))
        else:
            messages.success(request, _WORDS.sent(len(cards)))
            return redirect("my_records") if len(cards) > 1 else redirect("record", opened.draft.key)
    return _page(opened, cards)


def _cards(opened: OpenForm) -> list[Card]:
    if opened.is_sending and opened.has_news and not opened.problems:
        messages.info(opened.request, "Nothing is sent yet. Check the photos, date and place, and send again.")
        opened.is_sending = False
    return opened.cards()


def _page(opened: OpenForm, cards: list[Card], **more: Any) -> HttpResponse:
    if opened.request.method == "POST":
        opened.keep()
    shown = _shown(opened, cards) | {"map": map_of(opened.scheme), "unsent": opened.draft.others(), **more}
    name, status = "edit" if opened.draft.editing else "submit", max(opened.status, 400 if opened.is_sending else 200)
    # Back must show the form as it is now, and not as it first came.
    add_never_cache_headers(page := render(opened.request, f"volunteers/{name}.html", shown, status=status))
    return page


def _shown(opened: OpenForm, cards: list[Card]) -> dict[str, Any]:
    record, dropped = opened.draft.editing, ids_in(opened.data.getlist("drop"))
    saved = [(each, each.pk in dropped) for each in record.photos.all()] if record else []
    order = {number: place for place, number in enumerate(opened.sightings, 1)}
    places = [(card, order[card.number]) for card in cards]
    return {"opened": opened, "cards": places, "order": order, "form": cards[0].form, "record": record, "saved": saved}


def _sent_again(opened: OpenForm) -> HttpResponse:
    opened.draft.discard()
    messages.info(opened.request, _WORDS.sent_again())
    return redirect("my_records")


@allow(Role.VOLUNTEER, "GET", "POST")
def edit(request: SignedIn, record_id: uuid.UUID) -> HttpResponse:
    record = _own(request, record_id)
    version, opened = editing.version_of(current_scheme(), record), OpenForm(request, record)
    if "discard" in request.POST:
        opened.draft.discard()
        return redirect("edit" if request.POST["discard"] == "afresh" else "record", record.id)
    seen, (card,), more = opened.data.get("seen"), _cards(opened), dict[str, Any]()
    opened.data["seen"], form = seen or version, card.form
    if opened.is_ready([card]):
        try:
            add, drop = [each.pk for each in card.photos], ids_in(opened.data.getlist("drop"))
            if "ask" in opened.data:
                return _ask(opened, form, record, add=add, drop=drop)
            edited = editing.edit_record(request.user, record.id, form.details, add=add, drop=drop, seen=seen)
        except InputError as error:
            form.add_error(None, str(error))
            if isinstance(error, editing.Outdated | editing.Verified):
                opened.data["seen"] = version
                more = {"changes": _changes(opened, form), "may_ask": isinstance(error, editing.Verified)}
        else:
            opened.draft.discard()
            return done(request, _WORDS.saved(edited), "record", record.id)
    return _page(opened, [card], **more)


def _own(request: SignedIn, record_id: uuid.UUID) -> Record:
    record = find_record(record_id, request.user)
    if record.recorder_id != request.user.pk:
        raise PermissionDenied("Only its recorder can change a record.")
    return record


def _changes(opened: OpenForm, form: DetailsForm, *, for_mail: bool = False) -> list[str]:
    """How the form differs from what is saved, in words. A mail may be passed on, so it names no place."""
    if opened.before is None or set(form.errors) - {"__all__"}:
        return []
    record, details = opened.draft.editing, form.details
    moved_km = read_place(details.place).km_from(record.position) if for_mail and record else None
    names = details.changed_from(opened.before)
    changes = [_WORDS.change(opened.scheme, name, opened.before, details, moved_km) for name in names]
    return changes + ["the photos"] * (bool(opened.photos) or "drop" in opened.data)


def _ask(opened: OpenForm, form: DetailsForm, record: Record, **photos: list[uuid.UUID]) -> HttpResponse:
    check_message_rate(opened.request)
    changes = "; ".join(_changes(opened, form, for_mail=True))
    text = f"Please reopen this record, so that I can correct {changes or 'it'}."
    changed = form.details.changed_from(Details.of(opened.scheme, record))
    details = {name: getattr(form.details, name) for name in changed}
    discussion.write(opened.request.user, record.id, text, {"details": details, **photos})
    opened.draft.hand_over()
    said = "The experts have your request. Your changes are saved when one reopens the record."
    return done(opened.request, said, "discussion", record.id)


@allow(Role.VOLUNTEER, "POST")
def drafts(request: SignedIn, one_card: bool = False) -> HttpResponse:
    """For `draft.js`: stores a photo that comes alone, or else keeps the whole form and draws its cards afresh."""
    editing_ids = ids_in(request.POST.getlist("editing"))
    opened = OpenForm(request, _own(request, editing_ids[0]) if editing_ids else None)
    reply: dict[str, Any] = {"problems": opened.problems, "sent": opened.sent is not None}
    if "sighting" in request.POST:
        opened.is_sending, reply["kept"] = False, opened.keep()
        wanted = [each for each in opened.sightings if not one_card or str(each) == request.POST.get("redraw")]
        if wanted:
            reply["html"] = render_to_string("parts/cards.html", _shown(opened, opened.cards(wanted)), request)
    return JsonResponse(reply, status=opened.status)
