"""The formats that can be exported. A new one is a file and a line here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.conf import settings

from smallcrowd.data.errors import some
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.publishing.archive import archive
from smallcrowd.web.publishing.labels import labels
from smallcrowd.web.publishing.nbn import nbn
from smallcrowd.web.records.scheme import LiveScheme, current_scheme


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
    if name == "labels":
        return []
    usable, found = list(scheme.usable.values()), []
    if unnamed := [each.name for each in usable if not each.scientific_name]:
        found.append(f"The scheme gives no scientific_name for {some(unnamed)}, so the class's own name stands in.")
    if not scheme.spec.publishing.publisher:
        found.append("The scheme names no publisher under [publishing], so its own name stands in.")
    if name == "dwca" and not settings.SITE.contact:
        found.append("site.toml has no contact, so the archive gives no address for questions about the data.")
    if not settings.SITE.url:
        found.append("site.toml has no url, so the records do not link to their pages and photos.")
    if name == "nbn" and (unkeyed := [each.name for each in usable if not each.taxon_id]):
        found.append(f"The scheme gives no taxon_id, the UK Species Inventory's key, for {some(unkeyed, 2)}.")
    return found
