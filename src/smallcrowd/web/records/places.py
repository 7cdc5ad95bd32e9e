"""Reading a place as people write it: coordinates, or a British, Irish or Channel Islands grid reference."""

import math
import re
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from pyproj import Geod, Transformer

from smallcrowd.data import Floats, InputError

_LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_TETRADS = "ABCDEFGHIJKLMNPQRSTUVWXYZ"
_BRITISH, _IRISH, _CHANNEL = 27700, 29903, 23030
_NUMBER = r"\d{1,3}(?:\.\d*)?"
_ANGLE = (
    rf"([NSEW]?)\s*([-+]?)({_NUMBER})"
    rf"""(?:\s*[°º](?:\s*({_NUMBER})\s*['\u2032\u2019](?:\s*({_NUMBER})\s*(?:''|["\u2033\u201d]))?)?)?"""
)
_SUFFIXED = re.compile(rf"{_ANGLE}\s*([NSEW]?)[\s,;/]+{_ANGLE}\s*([NSEW]?)")
_PARTS = (
    r"(\d{1,3})[\s:°º]+(\d{1,2}(?:\.\d+)?)(?:[\s:'\u2032\u2019]+(\d{1,2}(?:\.\d+)?))?['\"\u2032\u2033\u2019\u201d]*"
)
_SPACED = re.compile(rf"{_PARTS}\s*([NSEW])[\s,;/]*{_PARTS}\s*([NSEW])")
"""Degrees, minutes and perhaps seconds, as a GPS receiver shows them. Only the letters say where each angle ends."""
_HINT = "Give latitude and longitude, such as 57.165, -2.101, or a grid reference, such as NJ 939 082."
_GRID = re.compile(r"([A-HJ-Z]{1,2})\s*(\d+)\s*(\d*)\s*([NS][EW]|[A-NP-Z]?)", re.ASCII)
_POSTCODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d]?\s*\d[A-Z]{2}|[A-Z]{1,2}\d[A-Z]?|[A-Z]\d[\dW]\s*(?=.*[A-Z])[A-Z\d]{4}")
"""British postcodes, whole or in their first half, and Eircodes. None of these is a grid reference."""
_DISTRICT = re.compile(r"([A-Z]|H[ADGPRSUX]|JE|N[EGNPRW]|O[LX]|S[AEGKLMNOPRSTWY]|T[ADFNQRSW]|W[AV])(\d\d)")
"""The first half of a postcode or Eircode that would also read as a 10 km square."""
_QUADRANT = re.compile(r"[A-HJ-Z]{1,2}\s*\d\d\s*[NS][EW]")
"""A 5 km square. A postcode of this shape has a space between its two digits."""
# The grids overlap, so lines through the sea divide them: Ireland's eastern limit by latitude, and Britain's southern
# limit by longitude.
_IRISH_SEA = (51.2, 52.2, 53.5, 54.5, 55.0, 55.3, 55.45, 55.6), (-6.5, -5.9, -5.3, -5.3, -5.6, -6.0, -6.6, -7.2)
_CHANNEL_SEA = (-9.0, -4.0, 0.8, 1.4, 2.5), (49.7, 49.8, 50.55, 50.95, 51.4)
_EARTH = Geod(ellps="WGS84")
KM_PER_DEGREE = 111.32


def _letter(across: int, up: int) -> str:
    """Of a square in a block of five by five, which is lettered in rows from the north-west."""
    return _LETTERS[(4 - up % 5) * 5 + across % 5]


_SQUARES = {(_CHANNEL, 5, 55): "WA", (_CHANNEL, 5, 54): "WV"}
"""The letters of each 100 km square, by its coordinate system and its place across and up."""
_SQUARES |= {(_IRISH, x, y): _letter(x, y) for x, y in product(range(5), range(5))}
_SQUARES |= {(_BRITISH, x, y): _letter(x // 5 + 2, y // 5 + 1) + _letter(x, y) for x, y in product(range(7), range(13))}
_CORNERS = {letters: (system, x * 100_000, y * 100_000) for (system, x, y), letters in _SQUARES.items()}


@dataclass(frozen=True)
class Place:
    latitude: float
    longitude: float
    uncertainty: float | None = None
    """A radius in metres."""

    def is_same(self, other: "Place") -> bool:
        """However each was written. Another version of the grids' formulas may move a place by a hair."""
        return self.uncertainty == other.uncertainty and self.km_from(other) < 1e-4

    def km_from(self, other: "Place") -> float:
        return float(_EARTH.inv(self.longitude, self.latitude, other.longitude, other.latitude)[2]) / 1000

    def rough_km_to(self, latitudes: Floats, longitudes: Floats) -> Floats:
        """On a flat map, which is enough for telling the near from the far."""
        east = ((longitudes - self.longitude + 180) % 360 - 180) * math.cos(math.radians(self.latitude))
        return np.asarray(np.hypot(latitudes - self.latitude, east) * KM_PER_DEGREE)

    def bearing_from(self, other: "Place") -> float:
        return float(_EARTH.inv(other.longitude, other.latitude, self.longitude, self.latitude)[0])


def read_place(text: str) -> Place:
    text = _tidy(text)
    if district := _DISTRICT.fullmatch(text):
        square = " ".join(district.groups())
        raise InputError(f"{text} may be a postcode, which cannot be used. For the 10 km grid square, write {square}.")
    if _POSTCODE.fullmatch(text) and not _QUADRANT.fullmatch(text):
        raise InputError(f"A postcode cannot be used. {_HINT}")
    grid = _GRID.fullmatch(text)
    place = _grid_square(*grid.groups()) if grid else _coordinates(text)
    if place.latitude == place.longitude == 0:
        raise InputError(f"0, 0 is in the open sea, and is what a device gives when it has no position. {_HINT}")
    return place


def _tidy(text: str) -> str:
    return text.strip().upper().replace("\u2212", "-")


def write_place(latitude: float, longitude: float, uncertainty: float | None = None) -> str:
    return f"{latitude:.5f}, {longitude:.5f}" + ("" if uncertainty is None else f" ±{uncertainty:.0f} m")


def may_be_postcode(text: str) -> bool:
    """For a place that can be read: whether it is a 5 km square written just as a postcode could be."""
    text = _tidy(text)
    return bool(_QUADRANT.fullmatch(text) and _DISTRICT.fullmatch(text[:-2]))


def is_grid_reference(text: str) -> bool:
    return _GRID.fullmatch(_tidy(text)) is not None


def grid_reference(text: str) -> str:
    """A place as a grid reference no finer than it is known, or empty if it lies on none of the three grids."""
    if grid := _GRID.fullmatch(_tidy(text)):
        return "".join(grid.groups())
    place = _coordinates(_tidy(text))
    if (system := _grid_under(place.latitude, place.longitude)) is None:
        return ""
    east, north = map(math.floor, _transformer(system).transform(place.longitude, place.latitude, direction="INVERSE"))
    if not (letters := _SQUARES.get((system, east // 100_000, north // 100_000))):
        return ""
    # Typed coordinates say nothing of their accuracy, so they get the customary 100 m square.
    radius = 100 if place.uncertainty is None else place.uncertainty
    digits = next((digits for digits in (5, 4, 3, 2, 1) if radius <= 10 ** (5 - digits)), 0)
    return letters + f"{east % 100_000:05}"[:digits] + f"{north % 100_000:05}"[:digits] if digits else ""


def in_great_britain(latitude: float, longitude: float) -> bool:
    """With its islands and inshore waters, but not the Isle of Man."""
    return _grid_under(latitude, longitude) == _BRITISH and not (53.95 < latitude < 54.5 and -5 < longitude < -4.2)


def _grid_under(latitude: float, longitude: float) -> int | None:
    if 48.85 < latitude < 49.8 and -2.9 < longitude < (-2.1 if latitude > 49.35 else -1.8):
        return _CHANNEL
    if 51.2 < latitude < 55.6 and -11 < longitude < np.interp(latitude, *_IRISH_SEA):
        return _IRISH
    return _BRITISH if -9 < longitude < 2.5 and np.interp(longitude, *_CHANNEL_SEA) < latitude < 61.5 else None


def _coordinates(text: str) -> Place:
    radius = re.search(r"\s*±\s*(\d{1,7})\s*M$", text)
    text = (text[: radius.start()] if radius else text).strip("() ")
    if re.fullmatch(r"-?\d+,\d+[;,]?\s+-?\d+,\d+|-?\d+,\d+;-?\d+,\d+", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if spaced := _SPACED.fullmatch(re.sub(r"^([NSEW])\s*(.*?)[\s,;/]*([NSEW])\s*(.*\d\W*)$", r"\2\1 \4\3", text)):
        text = "{}°{}'{}''{} {}°{}'{}''{}".format(*spaced.groups("0"))
    if not (found := _SUFFIXED.fullmatch(text)):
        raise InputError(f"This place was not understood. {_HINT}")
    (latitude, first), (longitude, second) = _angle(*found.groups()[:6]), _angle(*found.groups()[6:])
    if first in ("E", "W") or second in ("N", "S"):
        (latitude, first), (longitude, second) = (longitude, second), (latitude, first)
    if first in ("E", "W") or second in ("N", "S") or abs(latitude) > 90 or abs(longitude) > 180:
        raise InputError("Latitude comes first and runs from -90 to 90. Longitude runs from -180 to 180.")
    return Place(latitude, longitude, float(radius[1]) if radius else None)


def _angle(
    before: str, sign: str, degrees: str, minutes: str | None, seconds: str | None, after: str
) -> tuple[float, str]:
    parts = float(minutes or 0), float(seconds or 0)
    if max(parts) >= 60 or (before and after):
        raise InputError(f"This place was not understood. {_HINT}")
    size, side = float(degrees) + parts[0] / 60 + parts[1] / 3600, before or after
    return -size if sign == "-" or side in ("S", "W") else size, side


def _grid_square(letters: str, first: str, second: str, part: str) -> Place:
    """`part` is a tetrad's letter or a quadrant's two, after a 10 km square."""
    digits, half = first + second, len(first + second) // 2
    if len(digits) % 2 or half > 5 or (second and len(first) != len(second)) or (part and half != 1):
        raise InputError("A grid reference has 2, 4, 6, 8 or 10 digits, half for east and half for north.")
    if letters not in _CORNERS:
        raise InputError(f"There is no grid square {letters}. {_HINT}")
    system, east, north = _CORNERS[letters]
    size = 10 ** (5 - half)
    east, north = east + int(digits[:half]) * size, north + int(digits[half:]) * size
    if part:
        quadrant = part[-1] == "E", part[0] == "N"
        size, (across, up) = (5000, quadrant) if len(part) == 2 else (2000, divmod(_TETRADS.index(part), 5))
        east, north = east + across * size, north + up * size
    longitude, latitude = _transformer(system).transform(east + size / 2, north + size / 2)
    return Place(latitude, longitude, round(size / math.sqrt(2), 1))


@cache
def _transformer(system: int) -> Transformer:
    return Transformer.from_crs(system, 4326, always_xy=True)
