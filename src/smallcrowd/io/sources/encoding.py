"""The one place where bytes become text. chardet tells the encoding, unless the user does."""

import codecs
import io
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from smallcrowd.data.errors import InputError, some

_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac_roman", "cp850", "cp1251", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "cp950", "gb18030"),
)
"""Unicode, and what spreadsheets write."""
_PRIOR = {"cp1252": 1.2}
"""A few accents fit several encodings about equally, and most such files come from Windows."""
_CELL = re.compile(rb'[^,;\t\r\n"]+')
_ASCII_TEXT = re.compile(rb"(?!%PDF)[\t-\r\x1a -~]*")


def check_encoding(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except (LookupError, TypeError, ValueError):
        raise InputError(f"There is no encoding {name!r}. Give a name such as windows-1251 or shift_jis.") from None


def as_utf8(
    path: Path, name: str, spare: Callable[[], Path], given: str | None = None, *, unless_unicode: bool = False
) -> tuple[Path, str | None]:
    """The file itself, or a UTF-8 copy at a path from `spare`; and a note if the encoding is a guess.

    Gold is read in the encoding `given` for the labels `unless_unicode`, since another program may have written it.
    """
    start, cells = _evidence(path)
    if given is None and not cells and _ASCII_TEXT.fullmatch(start):
        return path, None
    found = _detect(start, cells) if given is None or unless_unicode else None
    encoding = found if given is None or (found or "").startswith("utf") else given
    if encoding is None:
        raise InputError(f"{name}: this is not a table or text. Give CSV, TSV, xlsx, Parquet or JSON.")
    try:
        with path.open(encoding=encoding, newline="") as text:
            if codecs.lookup(encoding).name.startswith("utf-8"):
                while text.read(2**20):  # Only to find a fault now, while it can be explained.
                    pass
                return path, None
            with (copy := spare()).open("w", encoding="utf-8", newline="") as file:
                file.writelines(map(_pasted_utf8, text) if encoding == "cp1252" and not given else text)
    except UnicodeError as error:
        raise InputError(
            f"{name}: not all of this is {encoding} text. Name its encoding with --encoding, or save it again as UTF-8."
        ) from error
    if given or encoding.startswith("utf"):
        return copy, None
    examples = some([cell.decode(encoding, "replace") for cell in cells[:3]])
    return copy, f"The text is not UTF-8, and was read as {encoding}: {examples}. If that is wrong, pass --encoding."


def read_text(path: Path, encoding: str | None = None) -> str:
    """The whole of a small file, with plain line ends."""
    with tempfile.TemporaryDirectory() as folder:
        return as_utf8(path, path.name, lambda: Path(folder, "copy"), encoding)[0].read_text(encoding="utf-8-sig")


def _evidence(path: Path) -> tuple[bytes, list[bytes]]:
    """The first bytes, and cells from all over the file that are not ASCII. The other cells would drown them."""
    cells: dict[bytes, None] = {}
    with path.open("rb") as file:
        start = file.peek(32)[:32]
        while len(cells) < 2000 and (chunk := file.read(2**20) + file.readline()):
            if not chunk.isascii():
                lines = b"".join(islice((line for line in io.BytesIO(chunk) if not line.isascii()), 100))
                found = (cell[0] for cell in _CELL.finditer(lines) if not cell[0].isascii())
                cells |= dict.fromkeys(islice(found, 500))
    return start, list(cells)


def _detect(start: bytes, cells: list[bytes]) -> str | None:
    import chardet

    # A byte-order mark, a wide encoding and another kind of file all show at the start.
    heading = re.split(rb"(?<=.{3})[\n\x80-\xff]", start)[0] if start[:3].isascii() else b""
    sample = start if b"\0" in start else b" ".join([heading, *cells, b""]).lstrip(b" ")
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CANDIDATES, compat_names=False)
    return max(found, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"] or "", 1))["encoding"]


def _pasted_utf8(line: str) -> str:
    """Files that were pasted together can mix the two encodings, which would split a class in two."""
    with suppress(UnicodeError):
        return line.encode("cp1252").decode()
    return line
