"""The one public view of records. Every page, filter, message or export for others' eyes starts here.

Rows are dictionaries, not `Record`s, so a template cannot reach an exact value by accident. Filter and sort on their
keys only: a filter on the exact place or date would give it away a bit at a time.

id                   the record's
settled              it has an answer, or an expert has called one plausible
answer               the class code, once settled
by_expert            whether an expert gave that answer, and was sure of it
machine              for `stages.voices`
verdict_status       the expert's, or empty
collecting           it has a verdict, but the audit still wants identifications from people who have not seen it
probability          the crowd's, where the crowd gave it
n_labels             once settled
coarse               an identification has named a sensitive class, or nobody's has settled it yet
blur_km              the side of the cell
vagueness            how far off the recorder's own place may be, to the nearest 100 m. Where coarse it is to the
                     nearest half cell, since the same figure on their other records would tell whose it is
cell_latitude, cell_longitude     the cell's centre
rough_latitude, rough_longitude   the centre of the coarse cell, whatever the record
day                  None where coarse
month                its first day
credit               the recorder's name; empty where coarse, since their other records of the day would show the place
licence, individual_count, sex, life_stage
"""

import math
import uuid
from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any, TypeVar

from django.db.models import Case, Count, F, FloatField, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, Cos, ExtractMonth, Floor, Greatest, Least, Radians, Sin, TruncMonth

from smallcrowd.web.accounts import User
from smallcrowd.web.base.database import marks, select, uuid_value
from smallcrowd.web.consensus import Confirmation, Task, note_seen
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.places import KM_PER_DEGREE
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.records.sensitivity import named

Rows = QuerySet[Any, dict[str, Any]]


def public_records(scheme: LiveScheme) -> Rows:
    """All but hidden records. Only signed-in people may see those that are not `settled`."""
    return _view(scheme).all()


def verified_records(scheme: LiveScheme) -> Rows:
    """What lists and maps show: records of a usable class that the crowd, or an expert who was sure, has settled."""
    unusable = scheme.codes_where("unusable")
    return public_records(scheme).filter(task__answer__isnull=False).exclude(task__answer__in=unusable)


def published_records(scheme: LiveScheme) -> Rows:
    """What is exported, and has a page that anyone may see: the verified records, and the plausible ones."""
    return public_records(scheme).filter(_SETTLED).exclude(answer__in=scheme.codes_where("unusable"))


def with_comments(rows: Rows) -> Rows:
    """Adds the expert's `comment`, which is withheld where coarse, and the number of `confirmations` by others."""
    others = Confirmation.objects.filter(task=OuterRef("task")).values("task").annotate(n=Count("pk")).values("n")
    comment = Case(When(coarse=False, then="task__verdict_comment"), default=Value(""), output_field=TextField())
    more: Rows = rows.annotate(comment=comment, confirmations=Coalesce(Subquery(others), 0))
    return more


def note_shown(user: object, rows: Iterable[dict[str, Any]]) -> None:
    """Call it with the rows whose answers a page shows. Whoever has seen one is not asked to identify it."""
    if isinstance(user, User) and (collecting := [row["id"] for row in rows if row["collecting"]]):
        note_seen(user.worker, Task.objects.filter(record__in=collecting))


def rough_view(scheme: LiveScheme, record: uuid.UUID) -> dict[str, Any] | None:
    """For someone about to identify it. These keys are the same whatever others have said, and so give no hint."""
    query, parameters = _rough(scheme)
    for _, month, latitude, longitude in select(query, [*parameters, uuid_value(record)]):
        first_day = date.fromisoformat(str(month)[:10])
        return {"id": record, "month": first_day, "rough_latitude": latitude, "rough_longitude": longitude}
    return None


@lru_cache(maxsize=2)
def _rough(scheme: LiveScheme) -> tuple[str, tuple[Any, ...]]:
    """Compiled once, since that costs many times more than running it."""
    query, parameters = _view(scheme).values("id", "month", "rough_latitude", "rough_longitude").query.sql_with_params()
    return f"SELECT * FROM ({query}) rough WHERE id = %s", parameters


def cover_photos(records: Iterable[uuid.UUID]) -> dict[uuid.UUID | None, uuid.UUID]:
    """The first photo of each record."""
    ids = [uuid_value(each) for each in records]
    query = f"SELECT record_id, id FROM records_photo WHERE record_id IN ({marks(ids)})"
    query += " ORDER BY created_at DESC, id DESC"
    return {uuid.UUID(str(record)): uuid.UUID(str(photo)) for record, photo in (select(query, ids) if ids else ())}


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


_SETTLED = Q(task__answer__isnull=False) | Q(task__plausible_label__isnull=False)
_BY_MACHINE = Q(task__answer__isnull=False, task__verdict_status="", task__n_labels=0)


@lru_cache(maxsize=2)
def _view(scheme: LiveScheme) -> Rows:
    privacy, coarse = scheme.spec.privacy, ~_SETTLED | Q(once_sensitive=True)
    if codes := scheme.codes_where("sensitive"):
        # A machine knows rare classes least, so it cannot vouch alone that a record is of none of these.
        coarse |= named(codes) | _BY_MACHINE
    rough, fine = _cell(privacy.sensitive_blur_km), _cell(privacy.blur_km)

    def either(if_coarse: Any, otherwise: Any) -> Case:
        return Case(When(coarse, then=if_coarse), default=otherwise)

    columns: dict[str, Any] = {
        "settled": _SETTLED,
        "answer": Coalesce("task__answer", "task__plausible_label"),
        "by_expert": Q(task__gold__isnull=False),
        "machine": F("task__machine"),
        "verdict_status": F("task__verdict_status"),
        "collecting": ~Q(task__verdict_status="") & Q(task__wants_labels=True),
        "probability": Case(When(_SETTLED & Q(task__verdict_status=""), then=F("task__probability"))),
        "n_labels": Case(When(_SETTLED, then=F("task__n_labels"))),
        "coarse": either(True, False),
        "blur_km": either(privacy.sensitive_blur_km, privacy.blur_km),
        "vagueness": either(_vagueness(privacy.sensitive_blur_km * 500), _vagueness(100)),
        "cell_latitude": either(rough[0], fine[0]),
        "cell_longitude": either(rough[1], fine[1]),
        "rough_latitude": rough[0],
        "rough_longitude": rough[1],
        "day": either(None, F("seen_on")),
        "month": TruncMonth("seen_on"),
        "credit": either(Value(""), F("recorder__name")),
    }
    shown = Record.objects.filter(task__paused=False, recorder__is_active=True)
    rows: Any = shown.annotate(**columns).values("id", "licence", "individual_count", "sex", "life_stage", *columns)
    return rows  # type: ignore[no-any-return]


def _cell(km: float) -> tuple[Any, Any]:
    """The centre of a cell of a fixed grid. Random offsets would average out over several records of one place."""
    step = km / KM_PER_DEGREE
    latitude = (Floor(F("latitude") / step) + 0.5) * step
    across = step / Greatest(Cos(Radians(latitude)), 0.05, output_field=FloatField())
    longitude = (Floor(F("longitude") / across) + 0.5) * across
    return _clip(latitude, 90.0), _clip(longitude, 180.0)


def _vagueness(step: float) -> Any:
    return Floor(Coalesce("uncertainty", 0.0) / step + 0.5) * float(step)


def _clip(value: Any, limit: float) -> Least:
    return Least(Greatest(value, -limit, output_field=FloatField()), limit, output_field=FloatField())
