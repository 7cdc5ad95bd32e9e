"""The changes made to partitions so far, on this machine's disk, from which a lost partition is made again."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple


class _Entry(NamedTuple):
    number: int
    start: int
    end: int
    afresh: bool


class Journal:
    """It takes at most half of the free space. Past that, or if it cannot be written, it is no longer `complete`."""

    def __init__(self) -> None:
        self.complete = True
        self._entries: list[_Entry] = []
        self._file: IO[bytes] | None = None

    @property
    def size(self) -> int:
        return self._entries[-1].end if self._entries else 0

    def add(self, number: int, call: bytes, afresh: bool) -> None:
        """An `afresh` change replaces the last one, if that was `afresh` too."""
        if not self.complete:
            return
        if afresh and self._entries and self._entries[-1].afresh:
            self._entries.pop()
        with suppress(OSError):
            if self.size + 2 * len(call) <= shutil.disk_usage(tempfile.gettempdir()).free:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                self._file.seek(self.size)
                self._file.write(call)
                self._file.flush()
                self._entries.append(_Entry(number, self.size, self.size + len(call), afresh))
                return
        self.close()

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each change's number and call."""
        for entry in self._entries:
            assert self._file is not None
            self._file.seek(entry.start)
            yield entry.number, self._file.read(entry.end - entry.start)

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
        self.complete, self._entries, self._file = False, [], None
