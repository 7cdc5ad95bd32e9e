"""Places that read well and are still mistakes."""

import re

import pytest

from smallcrowd.data.errors import InputError
from smallcrowd.web.geography.gazetteer import describe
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
    return " ".join(reading.doubts), [each.title for each in filter(None, [reading.town, *reading.offers])]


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
        ("Perth, Scotland", "Perth, near Dundee, United Kingdom"),
        ("perth scotland", "Perth, near Dundee, United Kingdom"),
        ("York, UK", "York, United Kingdom"),
        ("York, Yorkshire", "York, United Kingdom"),
        ("Ennis, Co. Clare", "Ennis, Ireland"),
        ("Perth, Wales", None),
        ("by the pond", None),
        ("|", None),
    ],
)
def test_towns_are_found_by_name(text, first):
    assert read(BEES, text)[1][:1] == [first] * bool(first)


def test_places_that_are_already_stored_can_still_be_exported():
    assert [grid_reference(text) for text in ("SW19", "0,0")] == ["SW19", ""]


@pytest.mark.parametrize(
    ("text", "latitude"),
    [("St Ives, Cornwall", 50.21), ("St Ives Cambridgeshire", 52.33), ("Stratford, Warwickshire", 52.19)],
)
def test_a_county_tells_towns_of_one_name_apart(text, latitude):
    assert maps.read(parse_scheme(BEES), text, []).place.latitude == pytest.approx(latitude, abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "57 09.900N 2 06.060W",
        "57 09.900 N, 002 06.060 W",
        "N57 09.900 W002 06.060",
        "N 57° 09.900' W 002° 06.060'",
        "57°09.900N 2°06.060W",
        "57 9 54N 2 6 3.6W",
        "57:09:54n 2:06:03.6w",
        "2 06.060W 57 09.900N",
        "N57.165 W2.101",
    ],
)
def test_degrees_and_minutes_as_receivers_show_them(text):
    place = read_place(text)
    assert (place.latitude, place.longitude) == pytest.approx((57.165, -2.101))


@pytest.mark.parametrize("text", ["57 69.900N 2 06.060W", "57 09.900 2 06.060", "57 09.900N 2 06.060N"])
def test_minutes_that_could_be_misread_are_refused(text):
    with pytest.raises(InputError):
        read_place(text)


def test_the_nearest_town_may_lie_across_the_date_line():
    assert describe(read_place("-16.5, -179.9")).endswith("Fiji")
    assert describe(read_place("-16.5, 180")) == describe(read_place("-16.5, -180"))
