"""Workbooks as tables."""

import re
import shlex
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from smallcrowd.data import InputError, check_polars, some
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.deferred import pl
from smallcrowd.io.names import GOLD, LABEL, REMARKS, SUMMARIES, TASK, TIME, WORKER, key, roles
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.sources.header import SAMPLE_ROWS, find_header, note_title
from smallcrowd.io.table import Table, match

_SHEET_NAMES = {
    "gold": GOLD,
    "task prior": ("prior", "priors", "taskprior"),
    "worker groups": ("groups", "workergroups", "workers"),
}


class SheetTable(Table):
    others: Sequence["SheetTable"] = ()
    """The sheets of the workbook that are not read."""

    def __init__(self, name: str, sheet: str, cells: "pl.DataFrame") -> None:
        rows = [[cell or "" for cell in row] for row in cells.head(SAMPLE_ROWS).iter_rows()]
        start = find_header(rows)
        super().__init__(name, rows[start], first_row=start + 2)
        note_title(self, rows[:start])
        self.sheet, self.length = sheet, len(cells)
        self._cells = cells.slice(start + 1)

    def _load(self, places: Sequence[int]) -> list[Column]:
        return [column_of(self._cells.to_series(place)) for place in places]

    def error(self, cause: str, row: int | None = None) -> InputError:
        alike: dict[str, list[str]] = {}
        for other in self.others:
            alike.setdefault(other.listing(), []).append(other.sheet)
        lines = [f"\n  --worksheet {shlex.quote(','.join(own))}  ({heads})" for heads, own in [*alike.items()][:12]]
        more = f"\nThe labels may be on another sheet:{''.join(lines)}" if lines and row is None else ""
        return super().error(cause + more, row)


@dataclass(frozen=True)
class SheetChoice:
    sheets: str | None = None
    """Their names, with commas between them."""
    columns: Sequence[str] = ()
    """Those that the user named."""


def sheet_tables(path: Path, name: str, what: str, choice: SheetChoice) -> list[Table]:
    """The sheets that the user chose, or that named for `what` is wanted.

    Otherwise the sheet that looks most like labels, and those laid out like it, such as a sheet per worker.
    """
    sheets = _read_sheets(path, name)
    if not sheets:
        raise InputError(f"{name}: the workbook is empty.")
    if meant := [sheet for sheet in sheets if key(sheet.sheet) in _SHEET_NAMES.get(what, ())]:
        return [meant[0]]
    if choice.sheets is not None:
        chosen = _named(name, sheets, choice.sheets)
    else:
        found = {sheet: sum(_has(sheet, wanted) for wanted in choice.columns) for sheet in sheets}
        small = max(sheet.length for sheet in sheets) / 4  # As a list of codes is, beside the labels.
        named = {sheet: min(roles(sheet.header), 3) for sheet in sheets}
        rank = {sheet: (found[sheet], named[sheet] == 3, sheet.length > small, named[sheet]) for sheet in sheets}
        best = max(sheets, key=lambda sheet: (*rank[sheet], len(sheet.header) > 1))
        alike = [sheet for sheet in sheets if found[sheet] == found[best] and _is_like(sheet, best)]
        chosen = [sheet for sheet in alike if key(sheet.sheet) not in (*GOLD, *SUMMARIES, "master")] or [best]
    others = [sheet for sheet in sheets if sheet not in chosen]
    for sheet in chosen:
        sheet.name = f"{name}, sheet {sheet.sheet}" if len(sheets) > 1 else name
        sheet.owner = sheet.sheet if len(chosen) > 1 else sheet.owner
        sheet.others = others if choice.sheets is None and what == "frame" else ()
    if others and choice.sheets is None:
        chosen[0].note(f"These sheets hold other things, and were not read: {some([each.sheet for each in others])}.")
    return list(chosen)


def _named(name: str, sheets: list[SheetTable], wanted: str) -> list[SheetTable]:
    known = {sheet.sheet: sheet for sheet in sheets}
    parts = [wanted] if wanted in known else wanted.split(",")
    found = [match(part.strip(), known) for part in parts]
    if None in found:
        raise InputError(
            f"{name}: there is no sheet {parts[found.index(None)]!r}. The sheets are {some([*known], 40)}."
        )
    return [sheet for sheet in sheets if sheet.sheet in found]


def _has(sheet: Table, wanted: str) -> bool:
    """Whether it has the column, one that fits the pattern, or all that plus signs join."""
    if "*" in wanted:
        return any(fnmatchcase(heading.casefold(), wanted.casefold()) for heading in sheet.header)
    return bool(match(wanted, sheet.header)) or all(match(part, sheet.header) for part in wanted.split("+"))


def _is_like(sheet: Table, best: Table) -> bool:
    """Whether the labels are in the same columns, whatever else a sheet has."""
    ours, theirs = (
        [next(filter(table.has, usual), None) for usual in (TASK, WORKER, LABEL)] for table in (sheet, best)
    )
    if ours != theirs:  # A worker may have reworded the heading of their label.
        two_columns = len(sheet.header) == len(best.header) == 2
        return two_columns and ours[0] == theirs[0] is not None and (theirs[2] or " ") in sheet.keys[1]
    fewer, more = sorted((set(table.keys) - {"", *REMARKS, *TIME} for table in (sheet, best)), key=len)
    return all(ours) or fewer == more or (len(fewer) >= 3 and fewer < more and roles([*fewer]) == roles([*more]))


def _read_sheets(path: Path, name: str) -> list[SheetTable]:
    import fastexcel

    check_polars()
    try:
        # As bytes, because the reader would trust a path's suffix.
        workbook = fastexcel.read_excel(path.read_bytes())
        sheets = []
        for sheet in workbook.sheet_names:
            loaded = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
            if loaded.visible == "visible" and loaded.width and loaded.height:
                sheets.append(SheetTable(name, sheet, loaded.to_polars()))
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{name}: this workbook cannot be read ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV, without a password."
        ) from error
    return sheets


def check_extent(archive: zipfile.ZipFile, name: str) -> None:
    """The reader allots memory to every cell up to the furthest, so one stray value far away could exhaust it.

    Reading every member to its end also proves the sizes that the archive states.
    """
    for member in archive.namelist():
        last, rows, letters, tail = 1, 1, {b"A"}, b""
        with archive.open(member) as file:
            while chunk := file.read(2**22):
                if member.startswith("xl/worksheets/"):
                    text, tail, rows = tail + chunk, chunk[-40:], rows + chunk.count(b"</row>")
                    letters.update(re.findall(rb' r="([A-Z]{1,4})\d+"[^>/]*>', text))
                    end = max(text.rfind(b"</c>"), 0)
                    found = re.findall(rb' r="[A-Z]+(\d{1,10})"[^>/]*>', text[max(end - 4096, 0) : end])
                    last = max([last, *map(int, found)])
        furthest = max(letters, key=lambda column: (len(column), column))
        cells = last * sum((letter - 64) * 26**place for place, letter in enumerate(furthest[::-1]))
        if cells > min(limits.SHEET_CELLS, max(limits.FREE_SHEET_CELLS, limits.SHEET_RATIO * rows * len(letters))):
            raise InputError(
                f"{name}: a sheet reaches to row {last:,} and column {furthest.decode()}, which makes {cells:,} cells. "
                f"The limit is {limits.SHEET_CELLS:,}, or {limits.FREE_SHEET_CELLS:,} if nearly all rows or columns "
                "are empty. Delete stray cells far from the table, or save it as CSV."
            )
