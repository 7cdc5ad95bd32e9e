"""Places that read well and are still mistakes."""

import re

import pytest

from smallcrowd.data.errors import InputError
from smallcrowd.web.pages.volunteers import maps
from smallcrowd.web.records.places import grid_reference, read_place
from smallcrowd.web.schemes.reader import parse_scheme, read_scheme


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sw19", "may be a postcode.* write SW 19"),
        ("N16", "may be a postcode"),
        ("D04", "may be a postcode"),
        *(
            (code, "A postcode cannot")
            for code in ("SW19 5AE", "sw195ae", "EC1A 1BB", "W1A", "SE1", "SE1 6NE", "D02 X285")
        ),
        *((zero, "has no position") for zero in ("0,0", "0.000 -0.0 ±5 m", "0°N 0°E")),
    ],
)
def test_postcodes_and_zeros_are_refused_with_advice(text, message):
    with pytest.raises(InputError, match=message):
        read_place(text)


@pytest.mark.parametrize(
    ("text", "radius"), [("SW 19", 7071.1), ("NJ90", 7071.1), ("SP46Q", 1414.2), ("O15Q", 1414.2), ("D145515", 70.7)]
)
def test_grid_squares_that_resemble_postcodes_are_still_read(text, radius):
    assert (read_place(text).uncertainty, grid_reference(text)) == (radius, text.replace(" ", ""))


@pytest.mark.parametrize(
    ("text", "centre"), [("SJ46NE", "SJ475675"), ("sj 46 sw", "SJ425625"), ("SJ46NW", "SJ425675"), ("J46SE", "J475625")]
)
def test_five_kilometre_squares(text, centre):
    place = read_place(text)
    assert (place.uncertainty, grid_reference(text)) == (3535.5, text.replace(" ", "").upper())
    assert place.km_from(read_place(centre)) < 0.08


def read(scheme, text):
    spec = parse_scheme(scheme)
    reading = maps.read(spec, text, [])
    return " ".join(reading.doubts), [each.title for each in reading.offers]


BEES = read_scheme("bumblebees")
STORED_BEES = re.sub(r"\nregion = .*", "", BEES)


@pytest.mark.parametrize("scheme", [BEES, STORED_BEES], ids=["by region", "by country code"])
@pytest.mark.parametrize(
    ("text", "doubt", "offer"),
    [
        ("NK 939 082", "in the sea", None),
        ("-2.101, 57.165", "in the sea", "57.165, -2.101 (2 km north of Aberdeen"),
        ("57.165, 2.101", "in the sea", "57.165, -2.101"),
        ("48.85, 2.35", "outside the area that Bumblebee Records covers", None),
        ("SE16NE", "not as a postcode", None),
    ],
)
def test_unlikely_places_are_asked_about(scheme, text, doubt, offer):
    doubts, offers = read(scheme, text)
    assert doubt in doubts
    assert [each.startswith(offer) for each in offers] == [True] * bool(offer)


@pytest.mark.parametrize(
    "text", ["NJ 939 082", "SJ46NE", "NK16", "HZ2172", "SV9010", "NF1099", "TR3865", "WV6548", "O1534"]
)
def test_coasts_and_small_islands_are_not(text):
    assert read(BEES, text) == ("", [])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("aberdeen", "Aberdeen, United Kingdom"),
        ("St. Andrews", "Saint Andrews, near Dundee, United Kingdom"),
        ("Caerdydd", "Cardiff, United Kingdom"),
        ("durres", "Durrës, Albania"),
        ("Perth, Australia", "Perth, Australia"),
        ("Newport, Southampton", "Newport, near Southampton, United Kingdom"),
        ("by the pond", None),
        ("|", None),
    ],
)
def test_towns_are_found_by_name(text, first):
    assert read(BEES, text)[1][:1] == [first] * bool(first)


def test_places_that_are_already_stored_can_still_be_exported():
    assert [grid_reference(text) for text in ("SW19", "0,0")] == ["SW19", ""]
