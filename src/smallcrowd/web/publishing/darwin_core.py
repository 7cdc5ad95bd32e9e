"""The occurrences as a Darwin Core Archive, and as the NBN Atlas's flat table."""

from collections.abc import Iterator

from django.conf import settings
from django.utils import timezone

from smallcrowd.web.base.texts import markup
from smallcrowd.web.publishing.occurrences import dataset_of, occurrences, one_line, optional_terms, publisher_of
from smallcrowd.web.publishing.streams import csv_stream, spreadsheet_stream, zip_stream
from smallcrowd.web.records.models import Licence
from smallcrowd.web.records.public import published_records
from smallcrowd.web.records.scheme import LiveScheme

TERMS = (
    *("occurrenceID", "basisOfRecord", "occurrenceStatus", "datasetName", "institutionCode", "license", "rightsHolder"),
    *("scientificName", "identificationQualifier", "vernacularName", "taxonID", "taxonRank", "kingdom", "eventDate"),
    *("countryCode", "decimalLatitude", "decimalLongitude", "geodeticDatum", "coordinateUncertaintyInMeters"),
    *("recordedBy", "identifiedBy", "identificationVerificationStatus", "identificationRemarks", "dynamicProperties"),
    *("informationWithheld", "dataGeneralizations", "references", "associatedMedia"),
)
NBN_COLUMNS = (*TERMS[: (_at := TERMS.index("decimalLatitude"))], "gridReference", *TERMS[_at:])
_NBN_LICENCES: dict[str, str] = {Licence.BY: "CC-BY", Licence.BY_NC: "CC-BY-NC", Licence.ZERO: "CC0"}
_LICENCES: dict[str, str] = {
    Licence.BY_NC: "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
    Licence.BY: "http://creativecommons.org/licenses/by/4.0/legalcode",
    Licence.ZERO: "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
}
"""The strictest first."""


def archive(scheme: LiveScheme, full: bool) -> Iterator[bytes]:
    """Beside the occurrences, `meta.xml` names their columns and `eml.xml` describes the data set."""
    rows = (row | {"license": _LICENCES[row["license"]]} for row in occurrences(scheme, full))
    terms = (*TERMS, *optional_terms(scheme))
    meta, eml = markup("publishing/meta.xml.jinja", terms=terms).encode(), _eml(scheme, full).encode()
    return zip_stream({"meta.xml": [meta], "eml.xml": [eml], "occurrence.txt": csv_stream(terms, rows)})


def _eml(scheme: LiveScheme, full: bool) -> str:
    licence = next((each for each in _LICENCES if published_records(scheme).filter(licence=each).exists()), Licence.BY)
    shown = {"scheme": scheme, "site": settings.SITE, "full": full, "today": timezone.localdate(), "licence": licence}
    shown |= {"legal_code": _LICENCES[licence], "title": dataset_of(scheme), "publisher": publisher_of(scheme)}
    return markup("publishing/eml.xml.jinja", one_line=one_line, **shown)


def nbn(scheme: LiveScheme, full: bool) -> Iterator[bytes]:
    """It is usually opened in a spreadsheet on its way there."""
    rows = occurrences(scheme, full)
    rows = (row | {"license": _NBN_LICENCES[row["license"]], "geodeticDatum": "WGS84"} for row in rows)
    return spreadsheet_stream((*NBN_COLUMNS, *optional_terms(scheme)), rows)
