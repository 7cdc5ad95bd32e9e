"""Records outside a class's known range or season. A flag is a reason to look twice, and is for experts only.

What is known comes from the scheme where it gives a class's `range` or `months`, and otherwise from the site's own
verified records.
"""

import calendar
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from django.db.models import Count, F
from django.db.models.functions import ExtractMonth, Floor
from numpy.typing import NDArray

from smallcrowd.web.consensus import Project, snapshot
from smallcrowd.web.consensus.snapshots import summary
from smallcrowd.web.records import LiveScheme, Record
from smallcrowd.web.schemes.sections import in_boxes

FEWEST_RECORDS = 20
"""With fewer verified records of a class, a gap in them means little."""
RANGE_KM, CELL_DEGREES = 50, 0.1


@dataclass
class Known:
    """The number of verified records of one class, by month and by cell."""

    months: Counter[int] = field(default_factory=Counter)
    cells: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 3), np.int32))
    """Each cell's row, column and number."""


@summary
def known_by_class(project: Project) -> dict[int, Known]:
    verified = Record.objects.filter(task__answer__isnull=False, task__paused=False, task__suspended=False)
    known = defaultdict[int, Known](Known)
    for code, month, n in verified.values_list("task__answer", ExtractMonth("seen_on")).annotate(Count("pk")):
        known[code].months[month] = n
    cell = Floor(F("latitude") / CELL_DEGREES), Floor(F("longitude") / CELL_DEGREES)
    cells = np.array(list(verified.values_list("task__answer", *cell).annotate(Count("pk"))), np.int32).reshape(-1, 4)
    for code, each in known.items():
        each.cells = cells[cells[:, 0] == code, 1:]
    return dict(known)


class Flags:
    """Reads what is known once, for any number of records."""

    def __init__(self, scheme: LiveScheme) -> None:
        self._scheme, self._snapshot = scheme, snapshot(known_by_class, scheme.project)

    def as_class(self, record: Record, code: int) -> list[str]:
        """What would be unusual, were the record of this class. No identification of the record plays a part."""
        each, month, flags = self._scheme.of_code(code), record.seen_on.month, []
        if each.unusable:
            return []
        known, own = self._snapshot.value.get(code, Known()), int(self._counted_as(record) == code)
        others, name = known.months.total() - own, calendar.month_name[month]
        if each.range:
            if not in_boxes(each.range, record.latitude, record.longitude):
                flags.append("Outside its known range")
        elif others >= FEWEST_RECORDS and _records_near(known.cells, record) <= own:
            flags.append(f"No other verified record within {RANGE_KM} km")
        if each.months:
            if month not in each.months:
                flags.append(f"Out of season in {name}")
        elif others >= FEWEST_RECORDS and known.months[month] <= own:
            flags.append(f"No other verified record in {name}")
        return flags

    def _counted_as(self, record: Record) -> int | None:
        """A record is no evidence for itself."""
        task, taken = record.task, self._snapshot.taken_at
        counted = task.answered_at and (taken is None or task.answered_at <= taken)
        return task.answer if counted and not task.paused and not task.suspended else None


def _records_near(cells: NDArray[np.int32], record: Record) -> int:
    """Distances are to the centres of cells, which is right to about 10 km."""
    km = record.position.rough_km_to(*(cells.T[:2] + 0.5) * CELL_DEGREES)
    return int(cells[km <= RANGE_KM, 2].sum())
