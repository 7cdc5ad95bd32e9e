"""A Darwin Core Archive: the occurrences, `meta.xml` to name their columns, and `eml.xml` to describe the data set."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from django.conf import settings
from django.utils import timezone

from smallcrowd.web.publishing.occurrences import dataset_of, occurrences, one_line, optional_terms, publisher_of
from smallcrowd.web.publishing.streams import csv_stream, zip_stream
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
_DUBLIN_CORE = ("license", "rightsHolder", "references")
_LICENCES: dict[str, str] = {
    Licence.BY_NC: "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
    Licence.BY: "http://creativecommons.org/licenses/by/4.0/legalcode",
    Licence.ZERO: "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
}
"""The strictest first."""


def archive(scheme: LiveScheme, full: bool) -> Iterator[bytes]:
    rows = (row | {"license": _LICENCES[row["license"]]} for row in occurrences(scheme, full))
    terms = (*TERMS, *optional_terms(scheme))
    members = {"meta.xml": [_meta(terms)], "eml.xml": [_eml(scheme, full)], "occurrence.txt": csv_stream(terms, rows)}
    return zip_stream(members)


def _meta(terms: tuple[str, ...]) -> bytes:
    root = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    layout = {"fieldsTerminatedBy": ",", "linesTerminatedBy": "\\n", "fieldsEnclosedBy": '"', "ignoreHeaderLines": "1"}
    core = SubElement(root, "core", layout, encoding="UTF-8", rowType="http://rs.tdwg.org/dwc/terms/Occurrence")
    _add(core, "files/location", "occurrence.txt")
    SubElement(core, "id", index="0")
    for place, term in enumerate(terms):
        space = "http://purl.org/dc/terms/" if term in _DUBLIN_CORE else "http://rs.tdwg.org/dwc/terms/"
        SubElement(core, "field", index=str(place), term=space + term)
    return _text(root)


def _eml(scheme: LiveScheme, full: bool) -> bytes:
    site, spec = settings.SITE, scheme.spec
    # The project's salt is secret, but its time of making is not, and names this site for good.
    package = f"{site.host or 'smallcrowd'}/{scheme.project.created_at:%Y%m%d%H%M%S}/{'full' if full else 'public'}"
    spaces = {
        "xmlns:eml": "eml://ecoinformatics.org/eml-2.1.1",
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:schemaLocation": "eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd",
        "xml:lang": "en",
    }
    root = Element("eml:eml", spaces, packageId=package, system="http://gbif.org", scope="system")
    dataset = SubElement(root, "dataset")

    def party(role: str) -> None:
        element = SubElement(dataset, role)
        _add(element, "organizationName", publisher_of(scheme))
        for name, value in (("electronicMailAddress", site.contact), ("onlineUrl", site.url)):
            if value:
                _add(element, name, one_line(value))

    _add(dataset, "title", dataset_of(scheme))
    party("creator")
    party("metadataProvider")
    _add(dataset, "pubDate", timezone.localdate().isoformat())
    _add(dataset, "language", "en")
    abstract = _add(dataset, "abstract")
    about = f"Records that volunteers sent with photos to {dataset_of(scheme)}."
    _add(abstract, "para", one_line(spec.publishing.abstract) or about)
    _add(abstract, "para", "Each was identified by an expert, a consensus of volunteers or a machine, and says which.")
    fine, coarse = spec.privacy.blur_km, spec.privacy.sensitive_blur_km
    blurred = f"Places are blurred to {fine:g} km, or to {coarse:g} km where a record may be sensitive."
    _add(abstract, "para", "Places are exact, also for sensitive records. Do not publish this." if full else blurred)
    licence = next((each for each in _LICENCES if published_records(scheme).filter(licence=each).exists()), Licence.BY)
    rights = _add(dataset, "intellectualRights/para", "Each record states its licence. The strictest of them is ")
    link = SubElement(rights, "ulink", url=_LICENCES[licence])
    _add(link, "citetitle", str(licence))
    party("contact")
    return _text(root)


def _add(parent: Element, path: str, text: str | None = None) -> Element:
    for name in path.split("/"):
        parent = SubElement(parent, name)
    parent.text = text
    return parent


def _text(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))
