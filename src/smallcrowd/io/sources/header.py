"""Where the table starts, in a sheet or text file that has a title above it."""

from collections import Counter

from smallcrowd.io.names import roles
from smallcrowd.io.table import Table

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30


def find_header(rows: list[list[str]]) -> int:
    """The place of the header, or of the first row of a table that has none."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    sizes = sorted(len(cells) for cells in filled if cells)
    if not sizes:
        return 0
    usual = sizes[len(sizes) // 2]
    seen = Counter(cell for cells in filled for cell in set(cells))
    start = next(place for place, cells in enumerate(filled) if cells)
    candidates = range(start, min(len(rows), start + _MOST_TITLE_ROWS))
    for place in candidates:
        named = roles([cell for cell in filled[place] if cell.lower() not in ("no", "true")]) >= 2
        if named and len(filled[place]) >= min(usual, 3):
            return place
        if len(filled[place]) > 3 and len(set(filled[place])) == len(filled[place]) >= usual:
            break
    for place in candidates:
        cells = filled[place]
        short = len(cells) < min(max(usual, 2), 3) and rows[place][:1] != [""]
        remark = bool(cells) and cells[0].startswith("# ")
        # The first row of a sparse table without a header is short too, but its values come again.
        if cells and not remark and not ((short or len(cells) == 1) and all(seen[cell] == 1 for cell in cells)):
            return place
    return start


def note_title(table: Table, above: list[list[str]]) -> None:
    titles = [text for row in above if (text := " ".join(" ".join(row).split()))]
    if titles:
        table.note(f"The table starts at row {len(above) + 1}, below {titles[0][:60]!r}.")
