"""The built-in map, and what the record form says of a place while it is being given."""

import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from django.http import Http404, HttpRequest, HttpResponse

from smallcrowd.data import InputError
from smallcrowd.web.accounts import ANYONE, User, allow
from smallcrowd.web.geography.doubts import doubts_about, doubts_about_photos, probably_meant
from smallcrowd.web.geography.gazetteer import Town, describe, locate
from smallcrowd.web.geography.tiles import MOST_ZOOM, draw_tile
from smallcrowd.web.records import Photo, Place, Record, read_place
from smallcrowd.web.records.places import is_grid_reference, may_be_postcode
from smallcrowd.web.schemes.spec import Spec

RECENT_PLACES, SAME_PLACE_KM = 4, 0.2


@dataclass
class Reading:
    """What a typed place and date were taken to mean."""

    place: Place | None = None
    town: Town | None = None
    """If the place was given by its name."""
    error: str = ""
    day: date | None = None
    doubts: list[str] = field(default_factory=list)
    offers: list[Town] = field(default_factory=list)
    """Towns of that name, or what doubtful coordinates may have meant."""

    @property
    def for_map(self) -> str:
        return json.dumps(self.place and vars(self.place))

    @property
    def precision(self) -> str:
        metres = (self.place and self.place.uncertainty) or 0
        return f"{math.ceil(metres)} m" if metres < 1000 else f"{metres / 1000:,.1f} km".replace(".0 ", " ")

    @property
    def token(self) -> str:
        """The value of "Yes, this is right", which so cannot vouch for another place or a later doubt."""
        return hashlib.sha256(repr((self.place, self.doubts)).encode()).hexdigest()[:16]


def read_typed(spec: Spec, text: str) -> Reading:
    """A name that can mean only one town needs no tap."""
    try:
        place, towns = locate(text, Place(*spec.centre))
    except InputError as error:
        return Reading(error=str(error))
    if not towns:
        return Reading(place)
    if len(meant := [each for each in towns if each.whole] or towns) > 1:
        return Reading(offers=towns, error="Several towns fit this name. Choose one of them.")
    return Reading(meant[0].place, meant[0], offers=[each for each in towns if each is not meant[0]])


def read(spec: Spec, text: str, photos: Sequence[Photo], saved: Record | None = None, day: object = "") -> Reading:
    """Nothing is asked again about the place of the record that is `saved`."""
    reading = read_typed(spec, text[:80]) if text.strip() else Reading()
    if (place := reading.place) and not (saved and place.is_same(saved.position)):
        reading.doubts = doubts_about(spec, place)
        reading.doubts += ["This was read as a 5 km grid square, and not as a postcode."] * may_be_postcode(text)
        if reading.doubts and not (reading.town or is_grid_reference(text)) and (meant := probably_meant(spec, place)):
            reading.offers = [Town(f"{meant.latitude:g}, {meant.longitude:g} ({describe(meant)})", meant)]
    with suppress(ValueError):
        reading.day = date.fromisoformat(str(day))
    taken = [read_place(photo.hints["place"]) for photo in photos if "place" in photo.hints]
    reading.doubts += doubts_about_photos(taken, place) + _other_doubts(photos, saved, reading.day)
    return reading


def _other_doubts(photos: Sequence[Photo], saved: Record | None, day: date | None) -> list[str]:
    if not photos:
        return []
    doubts, which = [], "One of these photos" if len(photos) > 1 else "This photo"
    days = {date.fromisoformat(each.hints["seen_on"]) for each in photos if "seen_on" in each.hints}
    if day and (other := min(days - {day}, default=None)):
        doubts.append(f"{which} was taken on {other.day} {other:%B %Y}, but the date is {day.day} {day:%B %Y}.")
    # Only their own records are looked at: anything else would tell them what others have sent.
    same = Photo.objects.filter(uploader=photos[0].uploader_id, digest__in=[each.digest for each in photos])
    if sent := same.exclude(record=None).exclude(record=saved).values_list("record__seen_on", flat=True).first():
        doubts.append(f"{which} is already in your record of {sent.day} {sent:%B %Y}.")
    return doubts


def recent_places(user: User) -> list[tuple[str, Record]]:
    """Those of their own latest records, each by name. A day out leaves many that would read alike."""
    found = dict[tuple[str, date], Record]()
    for record in user.records.order_by("-created_at")[:200]:
        others = (each.position for each in found.values())
        if len(found) < RECENT_PLACES and all(record.position.km_from(each) > SAME_PLACE_KM for each in others):
            found.setdefault((describe(record.position, country=False), record.seen_on), record)
    return [(name, each) for (name, _), each in found.items()]


@allow(ANYONE)
def tile(request: HttpRequest, zoom: int, x: int, y: int) -> HttpResponse:
    if zoom > MOST_ZOOM or max(x, y) >= 2**zoom:
        raise Http404
    kept = {"Cache-Control": "public, max-age=2592000"}
    return HttpResponse(draw_tile(zoom, x, y), content_type="image/svg+xml", headers=kept)
