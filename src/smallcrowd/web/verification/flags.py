"""Records outside a class's known range or season. A flag is a reason to look twice, and is for experts only.

What is known comes from the scheme where it gives a class's `range` or `months`, and otherwise from the site's own
verified records.
"""

import calendar
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from django.db.models import Count, F
from django.db.models.functions import ExtractMonth, Floor

from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.snapshots import snapshot, summary
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.public import KM_PER_DEGREE
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.schemes.recording import in_boxes

FEWEST_RECORDS = 20
"""With fewer verified records of a class, a gap in them means little."""
RANGE_KM, CELL_DEGREES = 50, 0.1
Cell = tuple[int, int]


@dataclass
class Known:
    """The number of verified records of one class, by month and by cell."""

    months: Counter[int] = field(default_factory=Counter)
    cells: Counter[Cell] = field(default_factory=Counter)


@summary
def known_by_class(project: Project) -> dict[int, Known]:
    verified = Record.objects.filter(task__answer__isnull=False, task__paused=False, task__suspended=False)
    known = defaultdict[int, Known](Known)
    for code, month, n in verified.values_list("task__answer", ExtractMonth("seen_on")).annotate(Count("pk")):
        known[code].months[month] = n
    cell = Floor(F("latitude") / CELL_DEGREES), Floor(F("longitude") / CELL_DEGREES)
    for code, row, column, n in verified.values_list("task__answer", *cell).annotate(Count("pk")):
        known[code].cells[int(row), int(column)] = n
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
        elif others >= FEWEST_RECORDS and not _has_neighbour(known.cells, record, own):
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


def _has_neighbour(cells: Counter[Cell], record: Record, own: int) -> bool:
    """Distances are between the centres of cells, which is right to about 10 km."""
    row, column = math.floor(record.latitude / CELL_DEGREES), math.floor(record.longitude / CELL_DEGREES)
    reach, squeeze = RANGE_KM / KM_PER_DEGREE / CELL_DEGREES, max(math.cos(math.radians(record.latitude)), 0.05)
    found = 0
    for up in sorted(range(-int(reach), int(reach) + 1), key=abs):
        wide = int(math.sqrt(reach**2 - up**2) / squeeze)
        found += sum(cells.get((row + up, column + across), 0) for across in range(-wide, wide + 1))
        if found > own:
            return True
    return False
