"""The user's folder or table as a list of items that all lie within it. This needs no site."""

import os
import stat
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from smallcrowd.data import NOTHING_HERE, Classes, InputError, Tasks, some, warn


@dataclass(frozen=True)
class Listing:
    folder: Path
    kind: str
    items: dict[str, tuple[str, int]]
    """For each task: its text, or its file's path below the folder; and that file's size."""


def first_classes(classes: Classes) -> list[str]:
    """Those that a new collection begins with."""
    names = classes.take(~classes.is_set).text
    if len(names) < (1 if classes.multiple else 2):
        raise InputError("Name at least two classes, as in --classes daisy,rose,tulip, or a .txt file with one a line.")
    return names + [NOTHING_HERE] * (classes.multiple and NOTHING_HERE not in names)


def _size_of(path: str, found: os.stat_result) -> int:
    """Uncompressed files may all be of one size, so for those a checksum of their start stands in."""
    if not path.lower().endswith((".wav", ".bmp", ".tif", ".tiff")) or not stat.S_ISREG(found.st_mode):
        return found.st_size
    with Path(path).open("rb") as file:
        return found.st_size + zlib.crc32(file.read(1 << 14))


def list_items(source: Path, tasks: Tasks) -> Listing:
    """A table's files must lie in or below its own folder. Links count as where they lead."""
    if tasks.kind is None:
        raise InputError(f"{source} has no texts, or paths of pictures or sounds. Name their column with --content.")
    folder = source.resolve() if source.is_dir() else source.absolute().parent.resolve()
    inside, real_folder = os.path.join(folder, ""), cache(os.path.realpath)  # noqa: PTH118 (Paths are too slow here)
    items, left_out = {}, dict[str, list[str]]()
    for key, content in zip(tasks.ids.text, tasks.content, strict=True):
        try:
            if not content:
                raise InputError(f"have no {tasks.kind} on this machine")
            is_file = tasks.kind != "text"
            if is_file or source.is_dir():
                above, name = os.path.split(content if is_file else inside + key)
                path = os.path.join(real_folder(above), name)  # noqa: PTH118
                if stat.S_ISLNK((found := os.lstat(path)).st_mode):
                    found = os.lstat(path := os.path.realpath(path))
                if not path.startswith(inside):
                    raise InputError(f"lie outside {folder}, and so cannot be served")
            stored = os.fsencode(path[len(inside) :]).decode() if is_file else content.replace("\0", "")
            items[key] = stored, _size_of(path, found) if is_file else 0
        except InputError as error:
            left_out.setdefault(str(error), []).append(key)
        except (OSError, ValueError):
            left_out.setdefault("have a file that is missing, or whose name is not UTF-8", []).append(key)
    told = [f"These {cause}: {some(keys, 3)}." for cause, keys in left_out.items()]
    if not items:
        raise InputError(f"{source} has nothing to show: {' '.join(told)}")
    for sentence in told:
        warn(f"{source}: {sentence} They are left out.")
    return Listing(folder, tasks.kind, items)
