"""The NBN Atlas's flat table. It is usually opened in a spreadsheet on its way there."""

from collections.abc import Iterator

from smallcrowd.web.publishing.archive import TERMS
from smallcrowd.web.publishing.occurrences import occurrences, optional_terms
from smallcrowd.web.publishing.streams import spreadsheet_stream
from smallcrowd.web.records.models import Licence
from smallcrowd.web.records.scheme import LiveScheme

COLUMNS = (*TERMS[: (_at := TERMS.index("decimalLatitude"))], "gridReference", *TERMS[_at:])
_LICENCES: dict[str, str] = {Licence.BY: "CC-BY", Licence.BY_NC: "CC-BY-NC", Licence.ZERO: "CC0"}


def nbn(scheme: LiveScheme, full: bool) -> Iterator[bytes]:
    rows = (row | {"license": _LICENCES[row["license"]], "geodeticDatum": "WGS84"} for row in occurrences(scheme, full))
    return spreadsheet_stream((*COLUMNS, *optional_terms(scheme)), rows)
