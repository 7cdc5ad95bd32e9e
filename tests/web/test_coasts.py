"""The map of a site that has no tile server."""

import math
from xml.etree import ElementTree

import pytest
from matplotlib.path import Path

from smallcrowd.web.geography.coasts import SIDE, rings_in
from smallcrowd.web.geography.tiles import names_in


def is_land(latitude, longitude, zoom):
    north = math.asinh(math.tan(math.radians(latitude))) / math.tau
    (x, across), (y, down) = (divmod(share * 2**zoom, 1) for share in (longitude / 360 + 0.5, 0.5 - north))
    point = across * SIDE, down * SIDE
    return [False, *(land for land, ring in rings_in(zoom, int(x), int(y)) if Path(ring).contains_point(point))][-1]


@pytest.mark.parametrize("zoom", [3, 7, 12])
def test_towns_are_on_land_and_seas_and_lakes_are_not(zoom):
    birmingham, tirana, lima, alice_springs = (52.48, -1.9), (41.33, 19.82), (-12.0, -76.7), (-23.7, 133.9)
    north_sea, irish_sea, lake_victoria = (56, 3), (53.7, -5), (-1.2, 33)
    assert all(is_land(*place, zoom) for place in (birmingham, tirana, lima, alice_springs))
    assert not any(is_land(*place, zoom) for place in (north_sea, irish_sea, lake_victoria))


def test_towns_are_named_inland_and_a_cut_name_goes_on_in_the_next_tile(cast):
    assert "Birmingham" in cast.visitor.get("/map/7/63/42.svg").text
    cut = 0
    for x in range(503, 509):
        right = {(name, round(across + SIDE)) for name, across, _ in names_in(10, x + 1, 335)}
        crossing = {(name, round(across)) for name, across, _ in names_in(10, x, 335) if abs(across - SIDE) < 10}
        assert crossing <= right
        cut += len(crossing)
    assert cut


def test_a_tile_is_a_small_drawing_that_browsers_keep(cast):
    reply = cast.visitor.get("/map/5/15/10.svg")
    assert len(ElementTree.fromstring(reply.content).findall(".//{*}path")) > 2
    assert (len(reply.content) < 100_000, "public" in reply["Cache-Control"]) == (True, True)
    for beyond in ("13/0/0", "2/4/0", "99999999999/0/0"):
        assert cast.visitor.get(f"/map/{beyond}.svg").status_code == 404
