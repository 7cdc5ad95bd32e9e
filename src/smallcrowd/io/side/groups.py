"""Worker groups."""

from typing import Any

from smallcrowd.data.side import Feature
from smallcrowd.io import names
from smallcrowd.io.side.tables import feature_of, find_column, open_side_table, split_ids


def read_worker_groups(source: Any, encoding: str | None = None) -> Feature:
    """From a file or frame of `worker,group`, or a dict or pandas Series from worker to group."""
    if isinstance(source, Feature):
        return source
    with open_side_table(source, "worker groups", encoding) as table:
        worker, columns = split_ids(table, names.WORKER + names.ROW_ID, "worker", headless=True)
        group = next(iter(columns)) if len(columns) == 1 else find_column(table, columns, names.GROUP)
        if group is None:
            raise table.error(f"worker groups need the columns worker and group. It has {table.listing()}.")
        return feature_of(table, worker, columns[group], "group", "worker")
