"""The scheme's `[recording]`, `[feedback]` and `[publishing]` tables, and the boxes that say where."""

import re
from dataclasses import dataclass
from typing import Annotated

from smallcrowd.io.settings import Must
from smallcrowd.web.base.tables import Line, between, one_of

MOST_LETTERS = 40


def _is_box(box: tuple[float, ...]) -> bool:
    return len(box) == 4 and -90 <= box[0] < box[2] <= 90 and -180 <= box[1] < box[3] <= 180


def _are_choices(choices: tuple[str, ...]) -> bool:
    return len(set(choices)) == len(choices) and all(len(each) <= MOST_LETTERS for each in choices)


_BOX = Must("a box of south, west, north and east, such as [49.8, -8.7, 61, 1.8]", _is_box)
_COUNTRY = Must('two capital letters, such as "GB"', re.compile(r"([A-Z]{2})?").fullmatch)
Boxes = tuple[Annotated[tuple[float, ...], _BOX], ...]
"""In degrees."""
_Choices = Annotated[tuple[Line, ...], Must(f"all different, with up to {MOST_LETTERS} characters each", _are_choices)]


def in_boxes(boxes: Boxes, latitude: float, longitude: float) -> bool:
    return any(south <= latitude <= north and west <= longitude <= east for south, west, north, east in boxes)


@dataclass(frozen=True)
class Recording:
    """The optional fields of the record form. One without choices is not asked for."""

    count: bool = False
    """Ask how many there were."""
    sexes: _Choices = ()
    """The choices, such as `["female", "male"]`."""
    life_stages: _Choices = ()
    """The choices, such as `["larva", "adult"]`."""


@dataclass(frozen=True)
class Feedback:
    countable: bool = False
    """Whether the classes' names are nouns that take "a" or "an". Otherwise they are put in quotation marks."""
    hold_minutes: Annotated[float, between(0, 7 * 24 * 60)] = 5.0
    """How long an expert has to edit the message about their verdict."""
    nearby_km: Annotated[float, between(1, 1000)] = 25.0
    """The radius within which other records count as nearby. It is never less than twice `sensitive_blur_km`."""


@dataclass(frozen=True)
class Publishing:
    dataset: str = ""
    """Published as `datasetName`. Default: the scheme's name."""
    publisher: str = ""
    """Published as `institutionCode`, and the archive's contact. Default: the scheme's name."""
    abstract: str = ""
    """The archive's description. Default: general wording."""
    kingdom: str = ""
    """Given to every record."""
    country_code: Annotated[str, _COUNTRY] = ""
    """Given to every record, so leave it out if they come from several countries.

    `GB` is given only in Great Britain and its islands, and not in Northern Ireland.
    """
    crowd_status: Annotated[str, one_of("Accepted", "Unconfirmed - plausible")] = "Unconfirmed - plausible"
    """The verification status of a record that volunteers settled. It can also be `"Accepted"`."""
