"""Every counted label with its task's gold, as one table that serves the analysis commands as both."""

from collections.abc import Iterator
from typing import Any

from django.utils.crypto import salted_hmac

from smallcrowd.web.consensus import Label
from smallcrowd.web.publishing.streams import spreadsheet_stream
from smallcrowd.web.records import LiveScheme, published_records

COLUMNS = ("task", "worker", "label", "gold", "verified_by", "verified_as", "verified_probability", "verified_after")
VERDICT_COLUMNS = ("verdict_status", "verdict_comment", "plausible_as")
_FIELDS = (
    *("task__key", "worker", "label", "task__gold", "task__answer", "task__probability", "task__n_labels"),
    *("task__plausible_label", "task__verdict_status", "task__verdict_comment"),
)
_BATCH = 500


def labels(scheme: LiveScheme, full: bool) -> Iterator[bytes]:
    counted = Label.objects.filter(task__project=scheme.project, counted=True, task__paused=False)
    if not full:
        return spreadsheet_stream((*COLUMNS, *VERDICT_COLUMNS), _public(scheme, counted))
    rows = counted.order_by("pk").values_list(*_FIELDS, "created_at").iterator()
    timed = (_row(scheme, *row[:-1]) | {"time": row[-1].isoformat()} for row in rows)
    return spreadsheet_stream((*COLUMNS, "time", *VERDICT_COLUMNS), timed)


def _public(scheme: LiveScheme, counted: Any) -> Iterator[dict[str, Any]]:
    """Without times, and under names that lead to no account.

    A recorder's own labels go under a second name, since the record's credit would tell whose the first is. On a
    coarse record every name is used once only: the same people's other labels would show its recorder and its day.
    """
    records = published_records(scheme).order_by("id").values_list("id", "coarse")
    batch = list(records[:_BATCH])
    while batch:
        coarse = {str(record): flag for record, flag in batch}
        found = counted.filter(task__key__in=list(coarse)).order_by("task__key", "pk")
        for owner, task, worker, *rest, comment in found.values_list("task__owner", *_FIELDS):
            scope = task if coarse[task] else "own" * (worker == owner)
            name = salted_hmac("published worker", f"{worker} {scope}", algorithm="sha256").hexdigest()[:16]
            yield _row(scheme, task, f"w{name}", *rest, "" if coarse[task] else comment)
        batch = list(records.filter(id__gt=batch[-1][0])[:_BATCH])


def _row(scheme: LiveScheme, task: str, worker: str, label: int, *decision: Any) -> dict[str, Any]:
    gold, answer, probability, n_labels, plausible, status, comment = decision
    row: dict[str, Any] = {"task": task, "worker": worker, "label": scheme.of_code(label).name}
    names = {"gold": gold, "verified_as": answer, "plausible_as": plausible}
    row |= {column: scheme.of_code(code).name for column, code in names.items() if code is not None}
    if answer is not None:
        row |= {"verified_by": "expert" if status else "crowd", "verified_after": n_labels}
        row |= {"verified_probability": "" if status else f"{probability:.6g}"}
    return row | {"verdict_status": status, "verdict_comment": comment}
