"""The scheme's `[feedback]` and `[publishing]` tables."""

import re
from dataclasses import dataclass

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.tables import within

CROWD_STATUSES = ("Accepted", "Unconfirmed - plausible")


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
