"""CSV and zip files, made a piece at a time so that their size does not matter."""

import codecs
import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

from smallcrowd.io.write import spreadsheet_text

ROWS_IN_A_PIECE = 200


def csv_stream(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    # A writer returns whatever its file's `write` does.
    writer = csv.DictWriter(SimpleNamespace(write=str.encode), columns, extrasaction="ignore", lineterminator="\n")
    lines = chain([writer.writeheader()], map(writer.writerow, rows))
    return iter(lambda: b"".join(islice(lines, ROWS_IN_A_PIECE)), b"")


def spreadsheet_stream(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """With a byte-order mark, and no text that would run as a formula. The library's readers undo both."""
    yield codecs.BOM_UTF8
    yield from csv_stream(columns, ({name: spreadsheet_text(str(cell)) for name, cell in row.items()} for row in rows))


def zip_stream(members: Mapping[str, Iterable[bytes]]) -> Iterator[bytes]:
    written = io.BytesIO()
    # This file cannot seek, so zipfile writes each member's size after its data.
    with zipfile.ZipFile(SimpleNamespace(write=written.write, flush=written.flush), "w") as archive:
        for name, pieces in members.items():
            entry = zipfile.ZipInfo(name)
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with archive.open(entry, "w") as member:
                for piece in pieces:
                    member.write(piece)
                    if content := written.getvalue():
                        yield content
                        written.seek(written.truncate(0))
    yield written.getvalue()
