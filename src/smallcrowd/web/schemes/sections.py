"""The scheme's `[recording]`, `[feedback]` and `[publishing]` tables, and the boxes that say where."""

import re
from dataclasses import dataclass

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.tables import within
from smallcrowd.web.schemes.features import check_line

CROWD_STATUSES = ("Accepted", "Unconfirmed - plausible")
Boxes = tuple[tuple[float, ...], ...]
"""Each is south, west, north and east, in degrees."""
MOST_LETTERS = 40


def check_boxes(what: str, boxes: Boxes) -> None:
    for box in boxes:
        if len(box) != 4 or not (-90 <= box[0] < box[2] <= 90 and -180 <= box[1] < box[3] <= 180):
            raise InputError(f"{what} must be boxes of south, west, north and east, such as [[49.8, -8.7, 61, 1.8]].")


def in_boxes(boxes: Boxes, latitude: float, longitude: float) -> bool:
    return any(south <= latitude <= north and west <= longitude <= east for south, west, north, east in boxes)


@dataclass(frozen=True)
class Recording:
    """The optional fields of the record form. One without choices is not asked for."""

    count: bool = False
    """Ask how many there were."""
    sexes: tuple[str, ...] = ()
    """The choices, such as `["female", "male"]`."""
    life_stages: tuple[str, ...] = ()
    """The choices, such as `["larva", "adult"]`."""

    def __post_init__(self) -> None:
        for key, choices in (("sexes", self.sexes), ("life_stages", self.life_stages)):
            for choice in choices:
                check_line(f"Each of the {key}", choice)
                if len(choice) > MOST_LETTERS or choices.count(choice) > 1:
                    raise InputError(f"The {key} must differ, and have up to {MOST_LETTERS} characters: {choice!r}.")


@dataclass(frozen=True)
class Feedback:
    countable: bool = False
    """Whether the classes' names are nouns that take "a" or "an". Otherwise they are put in quotation marks."""
    hold_minutes: float = 5.0
    """How long an expert has to edit the message about their verdict."""
    nearby_km: float = 25.0
    """The radius within which other records count as nearby. It is never less than twice `sensitive_blur_km`."""

    def __post_init__(self) -> None:
        within("hold_minutes", self.hold_minutes, 0, 7 * 24 * 60)
        within("nearby_km", self.nearby_km, 1, 1000)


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
    country_code: str = ""
    """Given to every record, so leave it out if they come from several countries.

    `GB` is given only in Great Britain and its islands, and not in Northern Ireland.
    """
    crowd_status: str = "Unconfirmed - plausible"
    """The verification status of a record that volunteers settled. It can also be `"Accepted"`."""

    def __post_init__(self) -> None:
        if self.crowd_status not in CROWD_STATUSES:
            choices = " or ".join(f'"{each}"' for each in CROWD_STATUSES)
            raise InputError(f"crowd_status must be {choices}, not {self.crowd_status!r}.")
        if not re.fullmatch(r"([A-Z]{2})?", self.country_code):
            raise InputError(f'country_code must be two capital letters, such as "GB", not {self.country_code!r}.')
