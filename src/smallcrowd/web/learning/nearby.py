"""What else has been recorded around a record.

Anyone can send a record from anywhere to see what this says, so it knows no more than the public view does. It leaves
out coarse records too, and measures from the record's own coarse cell.
"""

import uuid
from calendar import month_name
from collections import Counter

from django.db.models import Count

from smallcrowd.web.learning.wording import WORDS, named
from smallcrowd.web.records.public import by_month, near, rough_view, verified_records
from smallcrowd.web.records.scheme import LiveScheme

FEWEST_FOR_A_SEASON = 5


def context_of(scheme: LiveScheme, record_id: uuid.UUID, code: int | None) -> str:
    """`code` is the class that the record has, or that its recorder believes it to have."""
    spec, here = scheme.spec, rough_view(scheme, record_id)
    each = None if code is None else scheme.of_code(code)
    if here is None or (each and each.unusable):
        return ""
    if each and each.sensitive:
        return WORDS.nearby_private(named(spec, each))
    others = verified_records(scheme).filter(coarse=False).exclude(id=record_id)
    # A smaller circle about the cell's centre might not even hold the record.
    km = max(spec.feedback.nearby_km, 2 * spec.privacy.sensitive_blur_km)
    others = near(others, here["rough_latitude"], here["rough_longitude"], km)
    if each is None or spec.is_group(each):
        found = others.values_list("answer").annotate(records=Count("id")).order_by("-records", "answer")[:3]
        return WORDS.nearby_classes([f"{named(spec, scheme.of_code(code))} ({n:,})" for code, n in found], km)
    numbers = Counter({month_name[month]: n for month, n in sorted(by_month(others.filter(answer=code)).items())})
    peaks = [month for month, n in numbers.items() if n == max(numbers.values())]
    own = month_name[here["month"].month]
    odd_month = own if own not in numbers and numbers.total() >= FEWEST_FOR_A_SEASON else None
    return WORDS.nearby_records(named(spec, each), numbers.total(), km, list(numbers), peaks, odd_month)
