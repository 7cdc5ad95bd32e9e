"""All the tasks of a job, labelled or not, and the results that have a row for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from smallcrowd.data.errors import InputError, count, some
from smallcrowd.data.frames import Backend, to_frame
from smallcrowd.data.ids import Ids
from smallcrowd.data.side import Feature

Kind = Literal["picture", "sound", "text"]


@dataclass(frozen=True, eq=False, repr=False)
class Tasks:
    """What `read_tasks` returns.

    Attributes:
        ids: each task once. `ids.tolist()` gives them as plain values.
        kind: `picture`, `sound` or `text`, or None where the tasks have no content.
        content: for each task the absolute path of its picture or sound, or its text, or None.
    """

    name: str
    ids: Ids
    kind: Kind | None
    content: Sequence[str | None]
    fields: tuple[Feature, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Tasks: {count(len(self), self.kind or 'task')} in {self.name}>"


def with_rows(frame: Any, tasks: Ids, cells: Mapping[str, Any]) -> Any:
    """A result that has a column `task`, with a further row for each of `tasks`, which is empty but for `cells`."""
    if not len(tasks):
        return frame
    import narwhals as nw

    result, columns = nw.from_native(frame, eager_only=True), {}
    for column in result.iter_columns():
        gap = np.nan if column.dtype.is_float() and result.implementation.is_pandas() else None
        more = tasks.tolist() if column.name == "task" else [cells.get(column.name, gap)] * len(tasks)
        columns[column.name] = Ids([*column.to_list(), *more]).values
    return to_frame(columns, cast(Backend, result.implementation.value))


def with_fields(frame: Any, fields: Sequence[Feature]) -> Any:
    """A result that has a column `task`, with a further column for each of the tasks' fields."""
    if not fields:
        return frame
    import narwhals as nw

    result = nw.from_native(frame, eager_only=True)
    if taken := [field.name for field in fields if field.name in result.columns]:
        raise InputError(
            f"--keep cannot add {some(taken)}, since the result has a column of that name. Rename the field."
        )
    tasks = Ids(result["task"].to_numpy())
    values = {field.name: np.array([*field.values.tolist(), None], object)[field.codes_for(tasks)] for field in fields}
    added = nw.from_native(to_frame(values, cast(Backend, result.implementation.value)), eager_only=True)
    return result.with_columns(*added.iter_columns()).to_native()
