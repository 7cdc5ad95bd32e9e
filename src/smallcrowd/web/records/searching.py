"""Narrowing and ordering the public view, by its own keys only."""

import math
from datetime import date

from django.db.models import F, FloatField, Q
from django.db.models.functions import Cos, Radians, Sin

from smallcrowd.web.records.public import KM_PER_DEGREE, Rows

CELL_DIGITS = 4
"""The decimals of a degree that tell the smallest cells apart."""


def near(rows: Rows, latitude: float, longitude: float, km: float) -> Rows:
    """Those whose cell has its centre within a great-circle distance."""
    there, here = Radians(F("cell_latitude")), math.radians(latitude)
    apart = Cos(Radians(F("cell_longitude") - longitude), output_field=FloatField())
    closeness = Sin(there) * math.sin(here) + Cos(there) * math.cos(here) * apart
    degrees = km / KM_PER_DEGREE
    # The strip is only for speed: it spares most rows the trigonometry.
    strip = rows.filter(cell_latitude__range=(latitude - degrees, latitude + degrees))
    within: Rows = strip.alias(closeness=closeness).filter(closeness__gte=math.cos(math.radians(degrees)))
    return within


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


def newest_first(rows: Rows) -> Rows:
    """Ties go by the random id. The order of arrival would date a coarse record by its neighbours."""
    return rows.order_by("-month", F("day").desc(nulls_last=True), "id")
