"""The built-in map, and what the record form says of a place while it is being given."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.access import ANYONE, SignedIn, allow
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.geography.doubts import doubts_about, doubts_about_photos, probably_meant
from smallcrowd.web.geography.gazetteer import Town, describe, find_towns
from smallcrowd.web.geography.tiles import MOST_ZOOM, draw_tile
from smallcrowd.web.pages.volunteers.forms import ids_in
from smallcrowd.web.records.models import Photo, Record
from smallcrowd.web.records.places import Place, is_grid_reference, may_be_postcode, read_place
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.schemes.spec import Spec


@dataclass
class Reading:
    """What a typed place was taken to mean."""

    place: Place | None = None
    doubts: list[str] = field(default_factory=list)
    offers: list[Town] = field(default_factory=list)
    """Towns of that name, or what doubtful coordinates may have meant."""

    @property
    def where(self) -> str:
        return describe(self.place) if self.place else ""

    @property
    def precision(self) -> str:
        metres = (self.place and self.place.uncertainty) or 0
        return f"{math.ceil(metres)} m" if metres < 1000 else f"{metres / 1000:,.1f} km".replace(".0 ", " ")

    @property
    def token(self) -> str:
        """The value of "Yes, this is right", which so cannot vouch for another place or a later doubt."""
        return hashlib.sha256(repr((self.place, self.doubts)).encode()).hexdigest()[:16]


def read(spec: Spec, text: str, photos: Iterable[Photo], saved: Record | None = None) -> Reading:
    """Nothing is asked again about the place of the record that is `saved`."""
    reading = Reading()
    try:
        reading.place = place = read_place(text[:80])
    except InputError:
        reading.offers = find_towns(text[:80], Place(*spec.centre))
    else:
        if not (saved and place.is_same(saved.position)):
            reading.doubts = doubts_about(spec, place)
            reading.doubts += ["This was read as a 5 km grid square, and not as a postcode."] * may_be_postcode(text)
        if reading.doubts and not is_grid_reference(text) and (meant := probably_meant(spec, place)):
            reading.offers = [Town(f"{meant.latitude:g}, {meant.longitude:g} ({describe(meant)})", meant)]
    taken = [read_place(photo.hints["place"]) for photo in photos if "place" in photo.hints]
    reading.doubts += doubts_about_photos(taken, reading.place)
    return reading


@allow(Role.VOLUNTEER, "POST")
def place(request: SignedIn) -> HttpResponse:
    """For `place.js`. It is posted so that exact places stay out of proxies' logs."""
    photos = request.user.photos.filter(pk__in=ids_in(request.POST.getlist("photo")))
    record = request.user.records.filter(pk__in=ids_in(request.POST.getlist("editing"))).first()
    reading = read(current_scheme().spec, request.POST.get("place", ""), photos, record)
    html = render_to_string("parts/reading.html", {"reading": reading})
    return JsonResponse({"html": html, "place": reading.place and vars(reading.place)})


@allow(ANYONE)
def tile(request: HttpRequest, zoom: int, x: int, y: int) -> HttpResponse:
    if zoom > MOST_ZOOM or max(x, y) >= 2**zoom:
        raise Http404
    kept = {"Cache-Control": "public, max-age=2592000"}
    return HttpResponse(draw_tile(zoom, x, y), content_type="image/svg+xml", headers=kept)
