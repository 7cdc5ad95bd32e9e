"""Exports that are read together: when equal ids are the same task or worker, and when they are a coincidence."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from smallcrowd.data import as_text, some, warn
from smallcrowd.io.cleaning import steps
from smallcrowd.io.columns import Column
from smallcrowd.io.rows import Request, Rows


def keep_platforms_apart(parts: Sequence[tuple[str, Rows]], request: Request, notes: list[str]) -> None:
    """Platforms number their users and tasks independently. Each part comes with its platform's name."""
    platforms = sorted({platform for platform, _ in parts})
    if len(platforms) < 2:
        return

    def shared(role: str) -> list[str]:
        found = {(platform, text) for platform, rows in parts for text in getattr(rows, role).ids.text}
        return sorted(text for text, uses in Counter(text for _, text in found).items() if uses > 1)

    if request.worker is None and (clashes := [text for text in shared("worker") if not steps.is_address(text)]):
        notes.append(f"Worker ids such as {clashes[0]!r} occur on several platforms, and got the platform as a prefix.")
        for platform, rows in parts:
            rows.worker = _prefix(rows.worker, platform, set(clashes))
    advice = "To join them on a field such as the image address, give --task its name on each, with commas between."
    tasks = shared("task")
    if not tasks:
        warn(f"The exports from {' and '.join(platforms)} have no task in common. {advice}")
    elif request.task is None:
        warn(f"Task ids such as {tasks[0]!r} occur on several platforms, and count as one task. {advice}")


def keep_servers_apart(parts: Sequence[Rows], request: Request, notes: list[str]) -> None:
    """Anybody can run a server of their own, on which they are user 1 and the first picture is task 1."""
    exports = [rows for rows in parts if rows.origin is not None]
    if len(exports) < 2:
        return
    _match_by_content(exports, request, notes)
    if request.worker is not None:
        return
    servers, certain, clashing = _servers(exports)
    numbers = {(server, text) for server, rows in zip(servers, exports, strict=True) for text in rows.worker.ids.text}
    shared = {text for text, uses in Counter(text for _, text in numbers).items() if uses > 1 and text.isdecimal()}
    if not shared or not (certain or clashing):
        return
    for server, rows in zip(servers, exports, strict=True):
        rows.worker = _prefix(rows.worker, server, shared)
    (notes.append if certain else warn)(
        f"User {some(sorted(shared), 3)} is in several exports, which seem to come from different servers or people, "
        "and got the file's name as a prefix. If it is one person, pass --worker annotator."
    )


def _servers(exports: Sequence[Rows]) -> tuple[list[str], bool, bool]:
    """A name for each export's server, which exports with an annotation in common share.

    Also whether an annotation's number was used twice, and whether a user labelled a task on two of them.
    """
    known: dict[tuple[str, str], str] = {}
    by_number: dict[str, str] = {}
    by_pair: dict[tuple[str, str], str] = {}
    servers, certain, clashing = [], False, False
    for rows in exports:
        assert rows.origin is not None
        labelled = np.flatnonzero(rows.origin.annotation.filled).tolist()
        marks = [(rows.origin.annotation.value(row), rows.origin.created.value(row)) for row in labelled]
        server = next((known[mark] for mark in marks if mark in known), rows.origin.file)
        servers.append(server)
        for row, mark in zip(labelled, marks, strict=True):
            known.setdefault(mark, server)
            certain |= by_number.setdefault(mark[0], server) != server
            clashing |= by_pair.setdefault((rows.task.value(row), rows.worker.value(row)), server) != server
    return servers, certain, clashing


def _match_by_content(exports: Sequence[Rows], request: Request, notes: list[str]) -> None:
    """Names the tasks by what was shown, where the exports' own ids disagree with that."""
    contents = [rows.origin.content for rows in exports if rows.origin is not None and rows.origin.content is not None]
    if len(contents) < len(exports):
        return
    task, content = Column.stack([rows.task for rows in exports]), Column.stack(contents)
    pairs, tasks = task.n_pairs(content), np.count_nonzero(task.counts())
    if pairs == tasks == np.count_nonzero(content.counts()):
        return
    reused = pairs > tasks
    alone = all(rows.task.n_pairs(rows.worker) == np.count_nonzero(rows.task.counts()) for rows in exports)
    if not reused and not alone:  # Projects of one server, each with its own crowd, whose files share names.
        return
    for rows, shown in zip(exports, contents, strict=True):
        rows.task = shown
    (notes.append if reused or request.task else warn)(
        f"The exports name their tasks differently, so tasks are matched by what was shown, such as "
        f"{some(content.ids.head(1))}. To keep their own numbers, pass --task id."
    )


def _prefix(worker: Column, prefix: str, clashing: Collection[str]) -> Column:
    return worker.map(lambda value: f"{prefix}:{as_text(value)}" if as_text(value) in clashing else value)
