"""Narrowing and ordering the public view, by its own keys only."""

import math
from collections import Counter
from datetime import date
from typing import Any, TypeVar

from django.db.models import Count, F, FloatField, Q, QuerySet
from django.db.models.functions import Cos, ExtractMonth, Radians, Sin

from smallcrowd.web.records.public import KM_PER_DEGREE, Rows

Found = TypeVar("Found", bound=QuerySet[Any, Any])
CELL_DIGITS = 4
"""The decimals of a degree that tell the smallest cells apart."""


def near(rows: Found, latitude: float, longitude: float, km: float, *, of: str = "cell_") -> Found:
    """Those whose cell has its centre within a great-circle distance. `of` begins the coordinates' names."""
    there, here = Radians(F(f"{of}latitude")), math.radians(latitude)
    apart = Cos(Radians(F(f"{of}longitude") - longitude), output_field=FloatField())
    closeness = Sin(there) * math.sin(here) + Cos(there) * math.cos(here) * apart
    degrees = min(km / KM_PER_DEGREE, 180)
    # The strip is only for speed: it spares most rows the trigonometry.
    strip = rows.filter(**{f"{of}latitude__range": (latitude - degrees, latitude + degrees)})
    return strip.alias(closeness=closeness).filter(closeness__gte=math.cos(math.radians(degrees)))


def in_cell(rows: Rows, latitude: float, longitude: float, *, rough: bool = False) -> Rows:
    """Those whose cell, or whose cell of the coarse grid, has this centre."""
    grid, slack = "rough" if rough else "cell", 10**-CELL_DIGITS
    centre = {"latitude": latitude, "longitude": longitude}
    return rows.filter(**{f"{grid}_{axis}__range": (value - slack, value + slack) for axis, value in centre.items()})


def between(rows: Rows, since: date | None, until: date | None) -> Rows:
    """A coarse record counts if any day of its month does, so that narrowing the dates does not find its day."""
    if since:
        rows = rows.filter(Q(day__gte=since) | Q(coarse=True, month__gte=since.replace(day=1)))
    if until:
        rows = rows.filter(Q(day__lte=until) | Q(coarse=True, month__lte=until))
    return rows


def by_month(rows: Rows) -> Counter[int]:
    return Counter(dict(rows.values_list(ExtractMonth("month")).annotate(Count("id"))))


def newest_first(rows: Rows) -> Rows:
    """Ties go by the random id. The order of arrival would date a coarse record by its neighbours."""
    return rows.order_by("-month", F("day").desc(nulls_last=True), "id")
