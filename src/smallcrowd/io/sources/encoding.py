"""Text files in any encoding, as UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from smallcrowd.data.errors import InputError

_CHUNK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WESTERN = {"cp1252": "Windows-1252", "mac_roman": "Mac Roman", "cp850": "DOS code page 850"}
_NATIONAL = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "cp950", "gb18030"]
"""What spreadsheets write where the alphabet is not Latin."""
_COMMON = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüßÄÅÇÉÑÖØÜ\u2019\u201c\u201d\u2013\u2014…€£°\xa0")


def as_utf8(path: Path, name: str, spare: Callable[[], Path]) -> tuple[Path, str | None]:
    """The file itself, or a UTF-8 copy at a path from `spare`, and a note if the encoding had to be guessed."""
    with path.open("rb") as file:
        start = file.read(4096)
    encoding = _wide_encoding(start)
    if encoding:
        try:
            return _transcode(path, spare(), encoding), None
        except UnicodeError as error:
            raise InputError(f"{name}: this {encoding.upper()} text is damaged. Save it again as CSV UTF-8.") from error
    text = start.rstrip(b"\0")
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", text)) > 1 + len(text) / 25 or start.startswith(
        (b"%PDF", b"\x89PNG", b"\xff\xd8\xff")
    ):
        raise InputError(
            f"{name}: this is not a table. Give CSV, TSV, xlsx, Parquet or JSON, plain, gzipped or zipped."
        )
    if _is_utf8(path):
        return path, None
    encoding = _guess(path)
    target = spare()
    with path.open("rb") as file, target.open("wb") as copy:
        # Line by line, because files that were pasted together can mix UTF-8 with another encoding.
        for line in file:
            copy.write(line if _decodes(line) and encoding in _WESTERN else line.decode(encoding, "replace").encode())
    return target, (
        f"The text is not UTF-8, and was read as {_WESTERN.get(encoding, encoding)}. "
        "If letters look wrong, save it as CSV UTF-8."
    )


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _transcode(path: Path, copy: Path, encoding: str) -> Path:
    with copy.open("wb") as file:
        for text in codecs.iterdecode(_chunks(path), encoding):
            file.write(text.encode())
    return copy


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _chunks(path):
            if not chunk.isascii() or decoder.getstate()[0]:
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _decodes(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def _guess(path: Path) -> str:
    """Detectors mistake a few accents among plain letters, so they are asked only about other alphabets."""
    sample = bytearray()
    with path.open("rb") as file:
        for line in file:
            if not _decodes(line):
                sample += line[:_CHUNK]
            if len(sample) > 2**16:
                break
    runs = re.findall(rb"[\x80-\xff]+", sample)
    high = b"".join(runs)
    if sum(len(run) for run in runs if len(run) > 2) > len(high) / 2:
        from charset_normalizer import from_bytes

        best = from_bytes(bytes(sample), cp_isolation=_NATIONAL).best() or from_bytes(bytes(sample)).best()
        if best is not None:
            return best.encoding
    fit = {name: sum(letter in _COMMON for letter in high.decode(name, "replace")) for name in _WESTERN}
    return "cp1252" if fit["cp1252"] >= 0.6 * max(fit.values()) else max(fit, key=fit.__getitem__)
