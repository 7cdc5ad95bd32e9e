"""Groups of workers, and of tasks."""

from typing import Any

from smallcrowd.data import Labels
from smallcrowd.data.side import Feature
from smallcrowd.io import compound, names
from smallcrowd.io.side.tables import feature_of, open_side_table, split_ids, value_column
from smallcrowd.io.sources.arrays import side_frame


def read_worker_groups(source: Any, encoding: str | None = None) -> Feature:
    """From a file or frame of `worker,group`, or a dict or pandas Series from worker to group."""
    if isinstance(source, Feature):
        return source
    with open_side_table(source, "worker groups", encoding) as table:
        worker, columns = split_ids(table, names.WORKER + names.ROW_ID, "worker", headless=True)
        group = value_column(table, columns, names.GROUP, "worker groups need the columns worker and group")
        return feature_of(table, worker, columns[group], "group", "worker")


def read_task_groups(source: Any, labels: Labels) -> tuple[Feature, ...]:
    """From a table of `task` and columns such as site or month, or a dict or pandas Series from task to group."""
    with open_side_table(side_frame(source, "task groups", labels.tasks), "task groups", labels.encoding) as opened:
        table = compound.keyed(opened, labels.headings.get("task"))
        task, columns = split_ids(table, names.TASK, "task")
        if not columns:
            raise table.error("it needs a column such as site or month beside the task.")
        return tuple(feature_of(table, task, column, table.header[place], "task") for place, column in columns.items())
