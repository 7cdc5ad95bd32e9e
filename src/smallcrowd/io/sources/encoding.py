"""The one place where bytes become text. Of what is not UTF-8, chardet tells the encoding, unless the user does."""

import codecs
import io
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from smallcrowd.data import InputError, some

_CANDIDATES = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac_roman", "cp850"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "cp950", "gb18030"),
)
"""What spreadsheets write. With the Central European or Turkish code page, more Western files would be misread."""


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
    block, mixed = _first_fault(path)
    if not block and (given is None or unless_unicode or codecs.lookup(given).name.startswith("utf-8")):
        return path, None
    import chardet

    found = chardet.detect(block, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    encoding = found if given is None or (unless_unicode and str(found).startswith("utf")) else given
    if encoding is None:
        raise InputError(f"{name}: this is not a table or text. Give CSV, TSV, xlsx, Parquet or JSON.")
    guessed, copy = given is None and not encoding.startswith("utf"), spare()
    advice = "Name its encoding with --encoding, or save it again as UTF-8."
    try:
        with path.open(encoding=encoding, newline="") as text, copy.open("w", encoding="utf-8", newline="") as file:
            while chunk := text.read(2**20):
                # Files that were pasted together would have each accented name in two spellings.
                if guessed and (mixed or re.search("Ã[\xa1-\xbf]", chunk)):
                    raise InputError(f"{name}: only some of its lines are UTF-8. {advice}")
                file.write(chunk)
    except UnicodeError as error:
        raise InputError(f"{name}: not all of this is {encoding} text. {advice}") from error
    words = list(dict.fromkeys(re.findall(r"\w{0,20}[^\0-\x7f]\w{0,20}", block[: 2**15].decode(encoding, "replace"))))
    note = f"The text is not UTF-8, and was read as {encoding}: {some(words[:3])}. If that is wrong, pass --encoding."
    return copy, note if guessed else None


def read_text(path: Path, encoding: str | None = None) -> str:
    """The whole of a small file, with plain line ends."""
    with tempfile.TemporaryDirectory() as folder:
        return as_utf8(path, path.name, lambda: Path(folder, "copy"), encoding)[0].read_text(encoding="utf-8-sig")


def _first_fault(path: Path) -> tuple[bytes, bool]:
    """The first block that is not UTF-8, if any, and whether a line before its fault is UTF-8 and not ASCII."""
    with path.open("rb") as file:
        if re.match(rb"%PDF|.{0,3}\0", file.peek(4), re.DOTALL):  # These may decode, as UTF-16 in English does.
            return file.read(2**14), False
        plain = True
        while block := file.read(2**14) + file.readline():
            try:
                plain &= block.isascii() or block.decode().isascii()
            except UnicodeDecodeError as error:
                return block, not (plain and block[: block.rfind(b"\n", 0, error.start) + 1].isascii())
    return b"", False
