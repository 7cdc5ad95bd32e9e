"""A project's tables, in the shapes that the commands read."""

import tempfile
from pathlib import Path
from typing import Any, Literal

import polars as pl
from django.db.models import QuerySet

from smallcrowd.io.write import write_frame
from smallcrowd.web.api.models import Reduction
from smallcrowd.web.api.schemas import Decision, decision_of
from smallcrowd.web.consensus import Label, Project
from smallcrowd.web.consensus.store import COLUMNS, state_from

Table = Literal["decisions", "labels", "gold", "caesar"]
Format = Literal["csv", "excel.csv", "json", "parquet"]
MEDIA = {
    "csv": "text/csv",
    "excel.csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
}
_KINDS: dict[str, Any] = {"probability": float, "time": pl.Datetime("us", "UTC")}
_KINDS |= dict.fromkeys(["n_labels", "n_labels_now", "rule_version"], int)
_KINDS |= dict.fromkeys(["wants_labels", "wants_expert", "shadow"], bool)


def as_bytes(frame: pl.DataFrame, form: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"table.{form}"
        write_frame(frame, path)
        return path.read_bytes()


def _decisions(project: Project) -> pl.DataFrame:
    rows = project.tasks.order_by("pk").values_list(*COLUMNS).iterator()
    kinds = {name: _KINDS.get(name, str) for name in Decision.model_fields}
    return pl.DataFrame((decision_of(state_from(row, project)) for row in rows), kinds)


def _frame(project: Project, rows: QuerySet[Any], *own: str, **others: str) -> pl.DataFrame:
    """With the fields that are the rows' `own`, and `others` under new names. Classes are given by name."""
    fields = {"task": "task__key", **{name: name for name in own}, **others}
    classes = [name for name in fields if name in ("label", "label_now", "gold")]
    kinds = {name: int if name in classes else _KINDS.get(name, str) for name in fields}
    frame = pl.DataFrame(rows.order_by("pk").values_list(*fields.values()).iterator(), kinds, orient="row")
    # The classes are read after the rows, so that one added meanwhile is among them.
    project.refresh_from_db(fields=["classes"])
    return frame.with_columns(pl.Series(name, project.classes, pl.String).gather(frame[name]) for name in classes)


def table_of(project: Project, table: Table) -> pl.DataFrame:
    if table == "decisions":
        return _decisions(project)
    if table == "labels":
        labels = Label.objects.filter(task__project=project, counted=True)
        return _frame(project, labels, "worker", "label", time="created_at")
    if table == "gold":
        return _frame(project, project.tasks.filter(gold__isnull=False), task="key", label="gold")
    then = "shadow", "action", "label", "probability", "n_labels"
    now = {"label_now": "task__label", "n_labels_now": "task__n_labels", "gold": "task__gold"}
    return _frame(project, Reduction.objects.filter(task__project=project), *then, time="created_at", **now)
