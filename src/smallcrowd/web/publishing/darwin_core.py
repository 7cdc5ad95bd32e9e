"""Published records as a Darwin Core Archive, and as the NBN Atlas's table. Notes and addresses are in neither."""

import json
import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from smallcrowd.web.accounts import User
from smallcrowd.web.base.texts import Texts, markup
from smallcrowd.web.consensus import VerdictStatus
from smallcrowd.web.publishing.streams import csv_stream, spreadsheet_stream, zip_stream
from smallcrowd.web.records import Licence, LiveScheme, Photo, Record, published_records
from smallcrowd.web.records.places import grid_reference, in_great_britain
from smallcrowd.web.records.public import with_comments
from smallcrowd.web.records.stages import voices

Row = dict[str, Any]
_BATCH = 500
REMARKS = Texts("publishing/remarks.jinja")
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
_STATUSES: dict[str, str] = {
    VerdictStatus.CORRECT: "Accepted - correct",
    VerdictStatus.CONSIDERED_CORRECT: "Accepted - considered correct",
    VerdictStatus.PLAUSIBLE: "Unconfirmed - plausible",
}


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


@lru_cache(maxsize=1024)
def one_line(text: str) -> str:
    """Neither XML nor most readers of tables can take control characters."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def publisher_of(scheme: LiveScheme) -> str:
    return one_line(scheme.spec.publishing.publisher) or scheme.spec.name


def dataset_of(scheme: LiveScheme) -> str:
    return (one_line(scheme.spec.publishing.dataset) or scheme.spec.name) + " (simulated)" * settings.SITE.demo


def optional_terms(scheme: LiveScheme) -> list[str]:
    """Those that the scheme asks for, or that a record has from when it did."""
    asked, records = scheme.spec.recording, Record.objects
    wanted = {
        "individualCount": asked.count or records.exclude(individual_count=None).exists(),
        "sex": asked.sexes or records.exclude(sex="").exists(),
        "lifeStage": asked.life_stages or records.exclude(life_stage="").exists(),
    }
    return [term for term, is_wanted in wanted.items() if is_wanted]


def occurrences(scheme: LiveScheme, full: bool) -> Iterator[Row]:
    """In the order of their random ids: the order of arrival would date a coarse record by its neighbours."""
    rows, site = with_comments(published_records(scheme)).order_by("id").iterator(_BATCH), settings.SITE.url.rstrip("/")
    experts = dict(User.objects.values_list("worker", "name")) if full else {}
    while batch := list(islice(rows, _BATCH)):
        ids, media = [row["id"] for row in batch], dict[Any, list[str]]()
        exact = Record.objects.select_related("task", "recorder").in_bulk(ids if full else [])
        for record, photo in Photo.objects.filter(record__in=ids if site else []).values_list("record", "id"):
            media.setdefault(record, []).append(site + reverse("photo", args=[photo, "full"]))
        for row in batch:
            if full and row["id"] not in exact:
                continue  # It has just been deleted.
            comment = exact[row["id"]].task.verdict_comment if full else row["comment"]
            terms = _common(scheme, row, one_line(comment))
            terms |= _exact(exact[row["id"]], experts) if full else _blurred(row)
            terms["countryCode"] = _country(scheme, float(terms["decimalLatitude"]), float(terms["decimalLongitude"]))
            terms["rightsHolder"] = terms["recordedBy"] or publisher_of(scheme)
            terms["recordedBy"] = terms["recordedBy"] or "Withheld"
            terms["references"] = site and site + reverse("record", args=[row["id"]])
            terms["associatedMedia"] = " | ".join(media.get(row["id"], ()))
            yield terms


def _common(scheme: LiveScheme, row: Row, comment: str) -> Row:
    each, chosen, labels = scheme.of_code(row["answer"]), scheme.spec.publishing, row["n_labels"]
    expert, who = row["verdict_status"], voices(labels, row["machine"])
    verifier = "expert" if row["by_expert"] else None if expert else "crowd" if labels else "machine"
    status = _STATUSES[expert] if expert else chosen.crowd_status if labels else "Unconfirmed - not reviewed"
    probability = None if expert else float(f"{row['probability']:.6g}")
    return {
        "occurrenceID": row["id"].urn,
        "basisOfRecord": "HumanObservation",
        "occurrenceStatus": "present",
        "datasetName": dataset_of(scheme),
        "institutionCode": publisher_of(scheme),
        "license": row["licence"],
        "scientificName": one_line(each.scientific_name) or each.name,
        "vernacularName": each.name,
        "taxonID": one_line(each.taxon_id),
        "taxonRank": one_line(each.taxon_rank) if each.scientific_name else "",
        "identificationQualifier": one_line(each.qualifier),
        "kingdom": one_line(chosen.kingdom),
        "individualCount": str(row["individual_count"] or ""),
        "sex": row["sex"],
        "lifeStage": row["life_stage"],
        "geodeticDatum": "EPSG:4326",
        "identifiedBy": f"{'An expert' if expert else who.capitalize()} of {scheme.spec.name}",
        "identificationVerificationStatus": status,
        "identificationRemarks": REMARKS.identification(row, who, comment),
        "dynamicProperties": json.dumps({"verifiedBy": verifier, "probability": probability, "labels": labels}),
    }


def _country(scheme: LiveScheme, latitude: float, longitude: float) -> str:
    """British schemes get records from Ireland and the islands too. GBIF fills a gap, but flags a wrong country."""
    code = scheme.spec.publishing.country_code
    return "" if code == "GB" and not in_great_britain(latitude, longitude) else code


def _blurred(row: Row) -> Row:
    """It has no grid reference. The squares of a second grid would cut the cell, and so narrow the place down."""
    withheld = "The exact place, the day and the recorder are" if row["coarse"] else "The exact place is"
    return {
        "eventDate": row["day"].isoformat() if row["day"] else row["month"].isoformat()[:7],
        "decimalLatitude": f"{row['cell_latitude']:.5f}",
        "decimalLongitude": f"{row['cell_longitude']:.5f}",
        "coordinateUncertaintyInMeters": f"{row['blur_km'] * 1000 / math.sqrt(2) + row['vagueness']:.1f}",
        "recordedBy": one_line(row["credit"]),
        "informationWithheld": f"{withheld} withheld.",
        "dataGeneralizations": f"The place is the centre of a cell of {row['blur_km']:g} km.",
    }


def _exact(record: Record, experts: dict[str, str]) -> Row:
    terms = {
        "eventDate": record.seen_on.isoformat(),
        "decimalLatitude": f"{record.latitude:.6f}",
        "decimalLongitude": f"{record.longitude:.6f}",
        # Darwin Core forbids zero, and asks for nothing where it is unknown.
        "coordinateUncertaintyInMeters": f"{record.uncertainty:.1f}" if record.uncertainty else "",
        "gridReference": grid_reference(record.place),
        "recordedBy": one_line(record.recorder.name),
    }
    expert = experts.get(record.task.gold_by)
    return terms | ({"identifiedBy": one_line(expert)} if expert else {})
