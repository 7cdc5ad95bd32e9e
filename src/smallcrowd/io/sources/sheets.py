"""Workbooks as tables."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from smallcrowd.data.errors import InputError, some
from smallcrowd.data.forks import check_polars
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.names import GOLD, LABEL, REMARKS, TASK, TIME, WORKER, key, roles
from smallcrowd.io.sources.frames import column_of
from smallcrowd.io.sources.header import SAMPLE_ROWS, find_header, note_title
from smallcrowd.io.table import Table

if TYPE_CHECKING:
    import polars as pl


_SHEET_NAMES = {
    "gold": GOLD,
    "task prior": ("prior", "priors", "taskprior"),
    "worker groups": ("groups", "workergroups", "workers"),
}


class SheetTable(Table):
    def __init__(self, name: str, sheet: str, cells: "pl.DataFrame") -> None:
        rows = [[cell or "" for cell in row] for row in cells.head(SAMPLE_ROWS).iter_rows()]
        start = find_header(rows)
        super().__init__(name, rows[start], first_row=start + 2)
        note_title(self, rows[:start])
        self.sheet = sheet
        self._cells = cells.slice(start + 1)

    def _load(self, places: Sequence[int]) -> list[Column]:
        return [column_of(self._cells.to_series(place)) for place in places]


def sheet_tables(path: Path, name: str, what: str) -> list[Table]:
    """The sheet named for `what` is wanted, if there is one.

    Otherwise the sheet that looks most like labels, and those laid out like it, such as a sheet per worker.
    """
    sheets = _read_sheets(path, name)
    if not sheets:
        raise InputError(f"{name}: the workbook is empty.")
    if named := [sheet for sheet in sheets if key(sheet.sheet) in _SHEET_NAMES.get(what, ())]:
        return [named[0]]
    best = max(sheets, key=lambda sheet: (min(roles(sheet.header), 3), len(sheet.header) > 1))
    alike = [sheet for sheet in sheets if _is_like(sheet, best)]
    chosen = [sheet for sheet in alike if key(sheet.sheet) not in GOLD] or [best]
    best = chosen[0]
    others = [sheet.sheet for sheet in sheets if sheet not in chosen]
    if others:
        best.note(f"These sheets were not read, since they hold other things than {best.sheet!r}: {some(others)}.")
    if len(chosen) > 1:
        for sheet in chosen:
            sheet.name, sheet.owner = f"{name}, sheet {sheet.sheet}", sheet.sheet
    return list(chosen)


def _is_like(sheet: Table, best: Table) -> bool:
    """Whether the labels are in the same columns, whatever else a sheet has."""
    ours, theirs = (
        [next(filter(table.has, usual), None) for usual in (TASK, WORKER, LABEL)] for table in (sheet, best)
    )
    if ours != theirs:
        return False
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
        rows, columns, tail = 1, 26, b""
        with archive.open(member) as file:
            while chunk := file.read(2**22):
                if not member.startswith("xl/worksheets/"):
                    continue
                text, tail = tail + chunk, chunk[-40:]
                for letters in set(re.findall(rb' r="([A-Z]{2,4})\d+"[^>/]*>', text)):
                    columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])))
                last = text.rfind(b"</c>")
                found = re.findall(rb' r="[A-Z]+(\d{1,10})"', text[max(last - 4096, 0) : max(last, 0)])
                rows = max([rows, *map(int, found)])
        if rows * columns > limits.SHEET_CELLS:
            raise InputError(
                f"{name}: a sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
                f"{limits.SHEET_CELLS:,} cells. Delete stray cells far from the table, or save it as CSV."
            )
