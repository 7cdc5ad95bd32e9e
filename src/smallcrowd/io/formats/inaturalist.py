"""iNaturalist's identifications, from its API or as a table of them. One that is not `current` was withdrawn."""

from dataclasses import replace

from smallcrowd.io.columns import Aside
from smallcrowd.io.formats import long
from smallcrowd.io.rows import Request, Rows, require
from smallcrowd.io.sources.records import RecordTable, objects_in
from smallcrowd.io.table import Table
from smallcrowd.io.values import TRUE


def matches(table: Table, request: Request) -> bool:
    table = _identifications(table)
    return table.has("current", "observationid") and any(name.startswith("taxon") for name in table.keys)


def read(table: Table, request: Request) -> Rows:
    table = _identifications(table)
    current, observation = require(table, "a table of iNaturalist identifications", "current", "observation_id")
    worker, label = table.find("userlogin", "userid"), table.find("taxonname", "scientificname", "taxonid")
    named = replace(
        request,
        task=request.task or table.header[observation],
        worker=request.worker or (None if worker is None else table.header[worker]),
        label=request.label or (None if label is None else table.header[label]),
    )
    rows = long.read(table, named)
    withdrawn = table.column(current).among("false", "f", "0", "no")
    rows.label = request.without_missing(table, rows.label).mark(withdrawn, Aside.WITHDRAWN)
    if (hidden := table.find("hidden")) is not None:
        rows.label = rows.label.mark(table.column(hidden).among(*TRUE), Aside.REJECTED)
    table.note("People on iNaturalist see earlier identifications, so their agreement overstates how sure a task is.")
    return rows


def _identifications(table: Table) -> Table:
    """The API's observations hold theirs in a list."""
    if not table.has("identifications") or not isinstance(table, RecordTable):
        return table
    listed = ((task, each) for task in table.records for each in objects_in(task, "identifications"))
    records = [{"observation_id": task.get("id"), **each} for task, each in listed]
    return RecordTable(table.name, records).standing_for(table)
