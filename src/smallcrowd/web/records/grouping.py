"""Which of a form's photos are of one sighting. It is a first guess, which the recorder sees and can mend."""

from collections.abc import Sequence
from datetime import datetime

from django.conf import settings

from smallcrowd.web.records.models import Photo
from smallcrowd.web.records.places import read_place

APART_SECONDS, APART_KM = 60, 0.05
"""Close, since two subjects in one record are worse than one subject in two."""


def sighting_for(photo: Photo, earlier: Sequence[Photo]) -> int:
    """That of the latest photo which nothing sets apart from this one, if it has room, or else a new one."""
    numbers = [each.sighting for each in earlier]
    # Without a time to go by, only the photo that was chosen just before says anything.
    timed = [each for each in earlier if "taken_at" in each.hints and "taken_at" in photo.hints]
    for other in reversed([*timed, *earlier[-1:]]):
        if numbers.count(other.sighting) < settings.SITE.limits.photos_per_record and not _apart(photo, other):
            return other.sighting
    return max(numbers, default=-1) + 1


def _apart(*pair: Photo) -> bool:
    times = [datetime.fromisoformat(each.hints["taken_at"]) for each in pair if "taken_at" in each.hints]
    places = [read_place(each.hints["place"]) for each in pair if "place" in each.hints]
    later = len(times) == 2 and abs((times[0] - times[1]).total_seconds()) > APART_SECONDS
    return later or (len(places) == 2 and places[0].km_from(places[1]) > APART_KM)
