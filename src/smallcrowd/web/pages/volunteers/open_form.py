"""The form that adds records or edits one, with a card for each sighting. A single record is a day out with one card.

Every request may carry the whole form and one of its buttons, so it works alike with scripts and without.
"""

import logging
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product, takewhile
from typing import Any

from django.conf import settings
from django.http import QueryDict

from smallcrowd.data import InputError
from smallcrowd.web.accounts import SignedIn
from smallcrowd.web.accounts.access import within_rate
from smallcrowd.web.base.storage import StoreError
from smallcrowd.web.pages.volunteers import maps
from smallcrowd.web.pages.volunteers.forms import DetailsForm, ids_in
from smallcrowd.web.records import Details, Draft, Photo, Record, add_photo, current_scheme
from smallcrowd.web.records.photos import MOST_IN_A_FORM, remove_photos

log = logging.getLogger(__name__)
HINTED = ("seen_on", "place")
"""The fields that a photo can fill in. A card remembers what it was given in `photo_seen_on` and `photo_place`."""
BUTTONS = ("remove", "move", "join", "split", "spread", "use_place", "redraw")
"""Those that change the form without sending it."""


def field(number: int, name: str) -> str:
    return f"s{number}-{name}" if number else name


@dataclass
class Card:
    number: int
    photos: list[Photo]
    form: DetailsForm
    values: dict[str, Any]
    reading: maps.Reading
    place_before: str
    """That of the latest card before it which has one."""

    @property
    def is_doubted(self) -> bool:
        return bool(self.reading.doubts) and self.values.get("sure") != self.reading.token

    @property
    def needs_a_look(self) -> bool:
        return self.is_doubted or not (self.reading.place and self.reading.day) or bool(self.form.errors)


class OpenForm:
    """The form once a request has stored, removed or moved its photos. `record` is the one being edited."""

    def __init__(self, request: SignedIn, record: Record | None = None) -> None:
        self.request, self.scheme, self.problems, self.status = request, current_scheme(), list[str](), 200
        (key,) = ids_in([request.GET.get("draft", "")]) or [uuid.uuid4()]
        used = Record.objects.filter(pk=key).first()
        self.sent = used if used and used.recorder_id == request.user.pk else None
        """The first record that this form made, if it has been sent. What comes now goes into a new form."""
        self.draft = Draft(request.user, uuid.uuid4() if used else key, record)
        posted = request.method == "POST"
        self.data = request.POST.copy() if posted else QueryDict(self.draft.typed(), mutable=True)
        self.is_sending = posted and not any(any(request.POST.getlist(name)) for name in BUTTONS)
        self.shown = set(ids_in(request.POST.getlist("photo")))
        if unwanted := ids_in(request.POST.getlist("remove")):
            remove_photos(self.draft.photos.filter(pk__in=unwanted))
        self._add_files()
        try:
            self._press_buttons()
        except InputError as error:
            self.refuse(str(error))
        self.sightings = self.draft.sightings()
        self.has_news = self._follow_photos() or self.shown != {each.pk for each in self.photos}
        """Whether it holds something that its sender has not seen."""

    @property
    def photos(self) -> list[Photo]:
        return [photo for group in self.sightings.values() for photo in group]

    @cached_property
    def before(self) -> Details | None:
        return Details.of(self.scheme, self.draft.editing) if self.draft.editing else None

    @cached_property
    def recent_places(self) -> list[tuple[str, Record]]:
        return maps.recent_places(self.request.user)

    @property
    def unplaced(self) -> int:
        return sum(not self.data.get(field(number, "place")) for number in self.sightings)

    def refuse(self, problem: str, status: int = 400) -> None:
        self.problems.append(problem)
        self.status = status

    def cards(self, numbers: Iterable[int] | None = None) -> list[Card]:
        return [self._card(number) for number in (self.sightings if numbers is None else numbers)]

    def is_ready(self, cards: list[Card]) -> bool:
        return not self.problems and all(card.form.is_valid() and not card.is_doubted for card in cards)

    def keep(self) -> bool:
        typed = self.data.copy()
        for name in self.data:
            of_card = re.match(r"s(\d{1,9})-", name)
            if name in (*BUTTONS, "csrfmiddlewaretoken") or (of_card and int(of_card[1]) not in self.sightings):
                del typed[name]
        return self.draft.keep(typed.urlencode())

    def _card(self, number: int) -> Card:
        prefix, photos = field(number, ""), self.sightings[number]
        typed = {name.removeprefix(prefix): value for name, value in self.data.items() if name.startswith(prefix)}
        values: dict[str, Any] = (vars(self.before) if self.before else {}) | typed
        values["licence"] = self.data.get("licence") or (self.before or self._latest).licence
        form = DetailsForm(self.scheme, self.data if self.is_sending else None, self.before, prefix, initial=values)
        place, day = values.get("place", ""), values.get("seen_on")
        reading = maps.read(self.scheme.spec, place, photos, self.draft.editing, day)
        earlier = (self.data.get(field(each, "place")) for each in takewhile(number.__ne__, self.sightings))
        return Card(number, photos, form, values, reading, ["", *filter(None, earlier)][-1])

    @cached_property
    def _latest(self) -> Record:
        return self.request.user.records.order_by("-created_at").first() or Record(licence=Details.licence)

    def _add_files(self) -> None:
        for file in self.request.FILES.getlist("files"):
            try:
                if not within_rate(self.request, "upload"):
                    most = settings.SITE.limits.uploads_per_hour
                    return self.refuse(f"{file.name}: The limit is {most} photos an hour. Please try later.", 429)
                self.shown.add(add_photo(self.request.user, file, self.draft.editing, self.draft.key).pk)
            except InputError as error:
                self.refuse(f"{file.name}: {error}")
            except StoreError as error:
                log.error("%s", error)
                return self.refuse(f"{file.name}: Photos cannot be stored just now. Add it again in a moment.", 503)
        return None

    def _press_buttons(self) -> None:
        """A button's value names a card or a photo, and after a space where it is to go."""
        cards = self.data.getlist("sighting")[:MOST_IN_A_FORM]
        numbers = {each: int(each) for each in cards if re.fullmatch(r"[0-9]{1,9}", each)}

        def pressed(name: str, known: dict[str, Any]) -> list[tuple[Any, str]]:
            values = (each.partition(" ") for each in self.request.POST.getlist(name)[:MOST_IN_A_FORM])
            return [(known[subject], rest) for subject, _, rest in values if subject in known]

        for number, place in pressed("use_place", numbers):
            self.data[field(number, "place")] = place
        if self.draft.editing:
            return
        for (number, _), other in product(pressed("spread", numbers), numbers.values()):
            self._fill(other, number, HINTED)
        for photo, to in pressed("move", {str(each.pk): each for each in self.draft.photos}):
            self._move([photo], photo.sighting, numbers.get(to))
        for number, to in pressed("join", numbers):
            self._move(list(self.draft.photos.filter(sighting=number)), number, numbers.get(to, number))
        for number, _ in pressed("split", numbers):
            for photo in list(self.draft.photos.filter(sighting=number))[1:]:
                self._move([photo], number, None)

    def _move(self, photos: list[Photo], source: int, to: int | None) -> None:
        """A card that is emptied hands on all that it says, and a new one takes its date and place from the old."""
        target = self.draft.move(photos, to)
        if not self.draft.photos.filter(sighting=source):
            notes = dict.fromkeys(self.data.get(field(each, "notes"), "") for each in (target, source))
            self.data[field(target, "notes")] = "\n".join(filter(None, notes))
            self._fill(target, source, DetailsForm.base_fields)
        self._fill(target, source, [*HINTED, *(f"photo_{name}" for name in HINTED)])

    def _fill(self, target: int, source: int, names: Iterable[str]) -> None:
        for own, other in ((field(target, name), field(source, name)) for name in names):
            self.data[own] = self.data.get(own) or self.data.get(other, "")

    def _follow_photos(self) -> bool:
        """What the person typed stays, and what a photo gave goes when that photo does. True if anything changed."""
        changed = False
        for number, photos in () if self.draft.editing else self.sightings.items():
            for name in HINTED:
                hint = next((each.hints[name] for each in photos if name in each.hints), "")
                value, given = (self.data.get(field(number, each), "") for each in (name, f"photo_{name}"))
                if hint != given and value in ("", given):
                    self.data[field(number, name)], changed = hint, True
                self.data[field(number, f"photo_{name}")] = hint
        return changed
