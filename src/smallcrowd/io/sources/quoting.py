"""Text as people type it, put into the strict form of CSV that polars takes, a piece at a time."""

import re
from collections.abc import Iterator
from typing import IO

from smallcrowd.data import InputError
from smallcrowd.io import limits

PIECE_BYTES = 2**22
"""Larger pieces are no quicker, and polars keeps the memory that it needed for one."""
_INNER = rb'[^"]*+(?:""[^"]*+)*+'
_NOT_CLOSED = (
    "a quotation mark opens a cell and is not closed where the cell ends. Close it, and write a quotation mark inside "
    'a quoted cell as two (""). If the file was cut short, export it again.'
)


def strict_pieces(file: IO[bytes], name: str, separator: str, *, odd: bool) -> Iterator[bytes]:
    """Whole rows from the file's place on. `odd` text has bare CRs, or spaces between its cells.

    Each piece starts with an empty line, so that polars cannot take its start for a byte-order mark or a packer's.
    """
    edges, longest = separator.encode() + b"\r\n", 4 * limits.CELL_CHARACTERS
    within = b"[^%s]" % re.escape(edges)
    strict = re.compile(rb'(?:[^"]*+(?<!%s)"%s"(?!%s))*+[^"]*+' % (within, _INNER, within))
    loose = re.compile(rb' *"(%s)"(%s*)|(?! *")(%s*)' % (_INNER, within, within))
    spaces = rb"|(?<![^\r\n]) +| +(?![^ \r\n])" * (separator == " ")

    def extended(text: bytes, size: int) -> bytes:
        more = file.read(size), file.readline(longest)
        if len(more[1]) == longest:
            raise InputError(f"{name}: {too_long()}")
        return b"".join([text, *more]).rstrip(b"\x1a\0")  # DOS ends a file with Ctrl-Z.

    while len(text := extended(b"\n", PIECE_BYTES)) > 1:
        parts, done = list[bytes](), 0
        while text.find(b'"', done) >= 0 and (run := strict.match(text, done)) and run.end() < len(text):
            start = run.end()
            while text[start - 1] not in edges:
                start -= 1
            cell, left = loose.match(text, start), len(text) - start
            if cell is None and left < longest and len(longer := extended(text, left)) > len(text):
                text, parts, done = longer, [*parts, text[done:start]], start
                continue
            # A stray quote is forgiven, so long as it swallows no line's end.
            if cell is None or (cell[1] and cell[2].strip() and re.search(rb"[\r\n]", cell[1])):
                cause = too_long() if cell is None and left >= longest else _NOT_CLOSED
                raise InputError(f"{name}, line {_line_at(file, file.tell() - left):,}: {cause}")
            parts += [text[done:start], b'"', cell[1] or b"", (cell[2] or cell[3] or b"").replace(b'"', b'""'), b'"']
            done = cell.end()
        text = b"".join([*parts, text[done:]])
        yield re.sub(rb'("[^"]*")|(\r\n?)' + spaces, lambda at: at[1] or b"\n" * bool(at[2]), text) if odd else text


def _line_at(file: IO[bytes], place: int) -> int:
    file.seek(0)
    blocks = (file.read(min(PIECE_BYTES, place - start)) for start in range(0, place, PIECE_BYTES))
    return 1 + sum(block.count(b"\n") or block.count(b"\r") for block in blocks)


def too_long() -> str:
    return (
        f"a cell is longer than {limits.CELL_CHARACTERS:,} characters, which is the limit. "
        "Look for a quotation mark that is never closed."
    )
