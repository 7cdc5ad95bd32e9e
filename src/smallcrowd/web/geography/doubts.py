"""Places that read well and are probably mistakes. Any may be true, so the recorder is asked, and never refused."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from smallcrowd.web.geography.coasts import at_sea
from smallcrowd.web.geography.gazetteer import may_be_in
from smallcrowd.web.records import Place
from smallcrowd.web.schemes.sections import in_boxes
from smallcrowd.web.schemes.spec import Spec

OFFSHORE_KM = 2
"""Twice the shorelines' error, so that nobody on a beach is asked."""
APART_KM = 1


def doubts_about(spec: Spec, place: Place) -> list[str]:
    doubts = []
    if at_sea(place.latitude, place.longitude, OFFSHORE_KM + _km(place)):
        doubts.append("This place seems to be in the sea.")
    if not _in_region(spec, place):
        doubts.append(f"This place is outside the area that {spec.name} covers.")
    return doubts


def doubts_about_photos(taken: Sequence[Place], place: Place | None) -> list[str]:
    """`taken` is where the photos say that they were taken."""
    if (apart := max((one.km_from(other) for one, other in combinations(taken, 2)), default=0)) > APART_KM:
        return [f"Your photos were taken {apart:,.0f} km apart. A record is of one subject, in one place."]
    if taken and place and (away := place.km_from(taken[0])) > APART_KM + _km(place):
        return [f"Your photo was taken {away:,.0f} km from this place."]
    return []


def probably_meant(spec: Spec, place: Place) -> Place | None:
    """Doubtful coordinates, with a lost minus sign restored or the two swapped, if that settles every doubt."""
    north, east = place.latitude, place.longitude
    for latitude, longitude in ((north, -east), (east, north), (-north, east)):
        other = replace(place, latitude=latitude, longitude=longitude)
        if abs(latitude) <= 90 and not doubts_about(spec, other):
            return other
    return None


def _in_region(spec: Spec, place: Place) -> bool:
    if spec.region:
        return in_boxes(spec.region, place.latitude, place.longitude)
    return not spec.publishing.country_code or may_be_in(place, spec.publishing.country_code)


def _km(place: Place) -> float:
    return (place.uncertainty or 0) / 1000
