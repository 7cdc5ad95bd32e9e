"""What else has been recorded around a record.

Anyone can send a record from anywhere to see what this says, so it knows no more than the public view does. It leaves
out coarse records too, and measures from the record's own coarse cell.
"""

import calendar
import uuid
from collections import Counter

from django.db.models import Count

from smallcrowd.data.errors import count
from smallcrowd.web.learning.wording import capital, listing, named
from smallcrowd.web.records.public import by_month, near, rough_view, verified_records
from smallcrowd.web.records.scheme import LiveScheme

FEWEST_FOR_A_SEASON = 5


def context_of(scheme: LiveScheme, record_id: uuid.UUID, key: str | None) -> str:
    """`key` is the class that the record has, or that its recorder believes it to have."""
    spec, here = scheme.spec, rough_view(scheme, record_id)
    each = None if key is None else scheme.classes[key]
    if here is None or (each is not None and each.unusable):
        return ""
    if each is not None and each.sensitive:
        return f"Places are kept private for records of {named(spec, each)}, so we do not say what is nearby."
    others = verified_records(scheme).filter(coarse=False).exclude(id=record_id)
    # A smaller circle about the cell's centre might not even hold the record.
    km = max(spec.feedback.nearby_km, 2 * spec.privacy.sensitive_blur_km)
    others = near(others, here["rough_latitude"], here["rough_longitude"], km)
    around = f"within about {km:g} km"
    if each is None or key is None or spec.is_group(each):
        found = others.values_list("answer").annotate(records=Count("id")).order_by("-records", "answer")[:3]
        if not (common := [f"{named(spec, scheme.of_code(code))} ({number:,})" for code, number in found]):
            return f"We have no other verified records to show {around}, so yours helps to fill a gap."
        return f"Verified records {around} are most often of {listing(common, 'or')}."
    if not (months := by_month(others.filter(answer=scheme.codes[key]))):
        return f"We have no other verified records of {named(spec, each)} to show {around}."
    times = {1: "once", 2: "twice"}.get(months.total()) or count(months.total(), "time")
    return f"{capital(named(spec, each))} has been recorded {times} {around}{_when(months, here['month'].month)}"


def _when(months: Counter[int], own: int) -> str:
    names = [calendar.month_name[month] for month in sorted(months)]
    peaks = [calendar.month_name[month] for month in sorted(months) if months[month] == max(months.values())]
    peaked = len(peaks) <= 3 < len(names)
    when = f", most often in {listing(peaks)}." if peaked else f", in {listing(names)}."
    unusual = own not in months and months.total() >= FEWEST_FOR_A_SEASON
    return when + f" None of those records is from {calendar.month_name[own]}." * unusual
