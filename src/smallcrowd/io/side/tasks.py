"""`--tasks`: all tasks with their content and fields, from a folder of files or from a table."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Ids, InputError, Labels, Tasks, count, some, warn
from smallcrowd.data.tasks import Kind
from smallcrowd.io import names
from smallcrowd.io.fields import one_per_task
from smallcrowd.io.options import field_names
from smallcrowd.io.side.probabilities import check_ids
from smallcrowd.io.side.tables import Split, matching_ids, named_ids, open_side_table, split_ids
from smallcrowd.io.side.task_ids import match_files, near_misses, no_match
from smallcrowd.io.table import Table, match

_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "picture": (".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
    "sound": (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac"),
    "text": (".txt",),
}
_HIDDEN = (".", "~$", "__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini")
_TEXTS = (*names.CONTENT, "content", "tweet", "message", "review", "body", "abstract")
_FILES = ("filepath", "path", "sound", "recording", *names.THINGS, "id")


def read_tasks(
    source: Any,
    *,
    task: str | None = None,
    content: str | None = None,
    keep: str | Iterable[str] = (),
    encoding: str | None = None,
) -> Tasks:
    """Reads all the tasks of a job, labelled or not, for the keyword `tasks` of other functions.

    Args:
        source: A folder of pictures, sounds or .txt files, in which a task's id is its path below the folder. Or a
            table with a row for each task, in which the paths of files start from the table's own folder.
        task, content: The columns with the ids, and with the texts or the files' paths; found by name by default.
        keep: The table's fields that results with a row per task then carry.
        encoding: Of text files; a table's is detected by default.
    """
    if isinstance(source, Tasks):
        return source
    if _is_folder(source):
        if task or content or keep:
            raise InputError(f"{source}: a folder has no columns to choose from. Its files are the tasks.")
        return _in_folder(Path(source).expanduser(), encoding)
    with open_side_table(source, "tasks", encoding) as table:
        ids = named_ids(table, task, "--task") if task else split_ids(table, names.TASK, "task")
        return _in_table(table, source, ids, content, field_names(keep))


def fields_in(source: Any, keep: str | Iterable[str], encoding: str | None) -> tuple[list[str], list[str]]:
    """The names in `keep` that the tasks have, and the others, which the labels must have."""
    wanted, header = field_names(keep), []
    if wanted and source is not None and not isinstance(source, Tasks) and not _is_folder(source):
        with open_side_table(source, "tasks", encoding) as table:
            header, table.notes = table.header, []
    return [name for name in wanted if match(name, header)], [name for name in wanted if not match(name, header)]


def with_tasks(labels: Labels, source: Any, keep: Sequence[str] = ()) -> Labels:
    """The labels with their `listed` tasks, which go by the labels' ids where they match, and with their fields."""
    if source is None:
        return labels
    if isinstance(source, Tasks) or _is_folder(source):
        tasks = read_tasks(source, encoding=labels.encoding)
    else:
        with open_side_table(source, "tasks", labels.encoding) as table:
            split = matching_ids(table, labels, split_ids(table, names.TASK, "task"))
            tasks = _in_table(table, source, split, None, keep)
    codes = match_files(tasks.ids, labels.tasks, tasks.name)
    lost = labels.tasks.take(np.setdiff1d(np.arange(len(labels.tasks)), codes))
    if len(lost):
        near = near_misses(tasks.ids.take(codes < 0), lost, "task")
        if len(lost) == len(labels.tasks):
            raise no_match(tasks.name, tasks.ids, lost, "--task chooses the id column of both")
        warn(
            f"{tasks.name} lacks {len(lost):,} of the {count(len(labels.tasks), 'task')} with labels, such as "
            f"{some(lost.head(3))}. They stay in the result. {near}".strip()
        )
    known = [*labels.tasks.tolist(), None]
    ids = Ids([own if code < 0 else known[code] for own, code in zip(tasks.ids.tolist(), codes.tolist(), strict=True)])
    fields = tuple(replace(each, owners=ids.take(tasks.ids.find(each.owners))) for each in tasks.fields)
    return replace(labels, listed=replace(tasks, ids=ids, fields=fields), fields=labels.fields + fields)


def _is_folder(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(os.path.expanduser(source)).is_dir()  # noqa: PTH111


def _in_table(table: Table, source: Any, split: Split, content: str | None, keep: Sequence[str]) -> Tasks:
    columns, task = table.all_columns | split[1], split[0].compact()
    check_ids(table, task, np.flatnonzero(np.any([each.filled for each in (task, *split[1].values())], axis=0)), "task")
    if not len(task.ids):
        raise table.error("it lists no tasks.")
    fields = tuple(one_per_task(name, task, columns[table.named(name, "--keep")]) for name in keep)
    if content is None:
        files = (table.find(name) for name in _FILES)
        at = next((at for at in files if at is not None and _kind_of_files(columns[at].ids.text)), table.find(*_TEXTS))
    else:
        at = table.named(content, "--content")
    if at is None:
        return Tasks(table.name, task.ids, None, [None] * len(task.ids), fields)
    own = one_per_task(table.header[at], task, columns[at], flag="--tasks")
    values: list[str | None] = [*own.values.text]
    if kind := _kind_of_files(own.values.text):
        folder = Path(source).expanduser().absolute().parent if isinstance(source, str | os.PathLike) else Path.cwd()
        values = [None if "://" in path else str(folder / path.replace("\\", "/")) for path in own.values.text]
    values.append(None)
    return Tasks(table.name, task.ids, kind or "text", [values[code] for code in own.codes_for(task.ids)], fields)


def _kind_of_files(paths: Sequence[str]) -> Kind | None:
    """Where most are pictures, or most are sounds."""
    for kind in ("picture", "sound"):
        if 2 * sum(path.lower().endswith(_SUFFIXES[kind]) for path in paths) > len(paths):
            return kind
    return None


def _in_folder(folder: Path, encoding: str | None) -> Tasks:
    try:
        files = sorted(_files_below(folder, "", {folder.resolve()}))
        found = {kind: [path for path in files if path.lower().endswith(ends)] for kind, ends in _SUFFIXES.items()}
        # Beside pictures, a .txt file is a note or a list of boxes.
        kind = max(found, key=lambda kind: (len(found[kind]) > 0 and kind != "text", len(found[kind])))
        if not (paths := found[kind]):
            raise InputError(f"{folder}: this folder holds no pictures, sounds or .txt files. List tasks in a table.")
        start = os.path.join(folder.absolute(), "")  # noqa: PTH118 (a Path for each file takes most of the time)
        content = [_text_of(folder / path, encoding) if kind == "text" else start + path for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename}: it cannot be read ({error.strerror}).") from error
    if others := sorted(set(files) - set(paths)):
        warn(f"{folder}: the {kind}s are the tasks, which leaves out {count(len(others), 'file')}: {some(others, 3)}.")
    # As tables are read: macOS writes accents apart from their letters. Bytes that are no text become escapes.
    ids = [unicodedata.normalize("NFC", os.fsencode(path).decode(errors="backslashreplace")) for path in paths]
    return Tasks(str(folder), Ids(ids), kind, content)


def _files_below(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    """A link to a folder is followed, unless it leads back to one that is `above`."""
    for entry in list(os.scandir(folder)):
        if entry.name.lower().startswith(_HIDDEN):
            continue
        if entry.is_file():
            yield prefix + entry.name
        elif entry.is_dir() and (real := Path(entry).resolve()) not in above:
            yield from _files_below(real, f"{prefix}{entry.name}/", above | {real})


def _text_of(path: Path, encoding: str | None) -> str:
    try:
        return path.read_text(encoding=encoding or "utf-8-sig").strip()
    except UnicodeError:
        raise InputError(f"{path}: it is not in {encoding or 'UTF-8'}. Name its encoding with --encoding.") from None
