"""The formats that can be exported. A new one is a function and a line here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.conf import settings

from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus import record_event
from smallcrowd.web.publishing.darwin_core import REMARKS, archive, nbn
from smallcrowd.web.publishing.labels import labels
from smallcrowd.web.records import LiveScheme, current_scheme


@dataclass(frozen=True)
class Format:
    title: str
    about: str
    suffix: str
    media_type: str
    stream: Callable[[LiveScheme, bool], Iterator[bytes]]


FORMATS = {
    "dwca": Format("Darwin Core Archive", "The records, for GBIF.", ".zip", "application/zip", archive),
    "nbn": Format("NBN Atlas table", "The records, as CSV for the NBN Atlas.", ".csv", "text/csv", nbn),
    "labels": Format("Labels with gold", "Each identification, for the analysis commands.", ".csv", "text/csv", labels),
}


def export(name: str, *, full: bool, by: str) -> Iterator[bytes]:
    """Whether the caller may have it is for them to check. The log says who took exact places."""
    scheme = current_scheme()
    if full:
        with writing():
            record_event(scheme.project, by, "exported at full resolution", format=name)
    return FORMATS[name].stream(scheme, full)


def shortcomings(scheme: LiveScheme, name: str) -> list[str]:
    """What the receiver of this format is likely to object to."""
    remarks = "" if name == "labels" else REMARKS.shortcomings(scheme, settings.SITE, name)
    return remarks.split("\n\n") if remarks else []
