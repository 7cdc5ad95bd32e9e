"""Choosing a table's format, and testing the result: where it is not like crowd labels, another reading or a refusal.

What the user named with an option is never doubted.
"""

import re
import shlex
import warnings
from dataclasses import replace

import numpy as np

from smallcrowd.data.arrays import Bools
from smallcrowd.data.errors import DataWarning, InputError, some
from smallcrowd.io import compound, names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.formats import FORMATS, counts
from smallcrowd.io.guessing.roles import Doubt, doubt_roles
from smallcrowd.io.options import Format
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table
from smallcrowd.io.values import tidy_ids

PLAIN = frozenset({"long", "wide", "counts"})
"""The formats that belong to no platform."""
_WORDING = re.compile(r"(\S+ ){2,}\S*\?.*|(\S+ ){5,}.*|(Open-Ended )?Response|\{.*ImportId.*", re.DOTALL)


def detect(table: Table, request: Request, forced: Format | None) -> tuple[Format, Table]:
    if not table.header:
        raise table.error("there are no labels to read.")
    keyed = compound.keyed(table, request.task)
    for entry in [forced] if forced else map(Format.named, FORMATS):
        seen = keyed if entry.name in PLAIN else table
        found = forced is not None or entry.matches(seen, request)
        if entry.name == "wide" and not forced:
            _refuse_tallies(seen, request)
        if entry.name == "wide" and not forced and (found or _has_a_row_per_task(seen, request)):
            _refuse_counts(seen, request)
        if found:
            return entry, seen
    return Format.named("long"), keyed


def read_checked(entry: Format, table: Table, request: Request) -> Rows | None:
    if entry.name not in PLAIN:
        return _read_export(entry, table, request)
    notes = len(table.notes)
    rows = entry.read(table, request)
    if rows is None:
        return None
    if (doubt := doubt_roles(table, request, rows)) is None:
        return _without_wordings(table, request, rows)
    if doubt.mended is None:
        raise _refusal(table, doubt)
    del table.notes[notes:]
    role, name = doubt.mended
    table.note(f"{doubt.cause}, so {name!r} is read as the {role}.")
    return read_checked(entry, table, replace(request, **{role: name}))  # type: ignore[arg-type]


def refuse_shared_headings(parts: list[tuple[Format, Rows]], request: Request) -> None:
    """Each person's copy of one sheet, with two columns of answers, would pass for two workers repeating themselves."""
    if len(parts) < 2 or request.forced or request.worker is not None or request.repeats_expected:
        return
    if any(entry.name != "wide" or rows.numbered for entry, rows in parts):
        return
    first, second = (
        {(rows.task.value(at), rows.worker.value(at)): rows.label.value(at) for at in range(min(len(rows.task), 500))}
        for _, rows in parts[:2]
    )
    both = first.keys() & second.keys()
    table, heads = request.tables[0], parts[0][1].worker.ids.head(12)
    if len(both) > 0.8 * max(len(first), len(second)) and any(first[cell] != second[cell] for cell in both):
        lines = [
            f"\n  --label {shlex.quote(head)}  (each file is one worker's, and this is the label)"
            for head in heads
            if head in table.header
        ]
        raise table.error(
            f"{request.tables[1].name} has other answers for the same tasks and columns. Say what the files are:"
            f"{''.join(lines)}\n  --format wide  (the same workers again, whose first answers count)"
        )


def _refusal(table: Table, doubt: Doubt) -> InputError:
    lines = [f"\n  --{role} {shlex.quote(name)}  ({result})" for role, name, result in doubt.candidates[:12]]
    return table.error(f"{doubt.cause[0].lower()}{doubt.cause[1:]}. Say which is meant:{''.join(lines)}")


def _has_a_row_per_task(table: Table, request: Request) -> bool:
    """And is not one of several workers' files, in which numbers beside the label describe the task."""
    if len(request.tables) > 1 and table.find(*names.LABEL) is not None:
        return False
    ids = counts.id_column(table, request)
    return ids is not None and bool(table.all_columns[ids].counts().max(initial=0) == 1)


def _refuse_tallies(table: Table, request: Request) -> None:
    if request.worker is None and (tally := counts.unnamed_tally(table, request)) is not None:
        name = table.header[tally]
        raise table.error(
            f"no two rows have the same answers, so {name!r} may say how often each was given. Say what a row is:\n"
            f"  --format counts  (as many tasks as {name!r} says)\n"
            "  --format wide  (one task)"
        )


def _refuse_counts(table: Table, request: Request) -> None:
    if (
        request.worker is None
        and table.keys[0] not in names.WORKER
        and (heads := counts.looks_like_counts(table, request))
    ):
        if set(heads) <= set(table.column(0).ids.head(len(heads) + 1)):
            raise table.error(
                "its rows and columns name the same classes, as when one worker's labels are tabulated against "
                "another's. Give a row for each cell instead, under the header rater1,rater2,n."
            )
        header = "there seems to be no header, and " * (not table.typed and all(map(str.isdecimal, table.header)))
        what = "the columns" if header else some(heads, 3)
        workers = "--format wide" if header else "--format wide --worker " + shlex.quote(",".join(heads[:40]))
        raise table.error(
            f"{header}{what} look like counts of votes for each class. Say which they are:\n"
            "  --format counts  (votes for each class)\n"
            f"  {workers if len(heads) <= 40 else '--format wide'}  (each a worker's labels)"
        )


def _without_wordings(table: Table, request: Request, rows: Rows) -> Rows:
    """Survey tools put the questions' wordings under the header, where they would pass for a worker or a task."""
    label = rows.label
    if (
        not len(label)
        or not _WORDING.fullmatch(label.value(0))
        or names.key(label.value(0)) in map(names.key, request.keep)
    ):
        return rows
    wordy = label.where(_WORDING.fullmatch)
    for owner in (rows.worker, rows.task):
        first = owner.codes == owner.codes[0]
        rest = label.filled & ~first
        if rest.any() and not wordy[rest].any() and wordy[first].mean() > 0.5 and _is_new(label, first, rest):
            table.note(f"The first row holds wordings, such as {some([label.value(0)])}, and is left out.")
            rows.label = label.mark(first & label.filled, Aside.NOT_A_CLASS)
            break
    return rows


def _is_new(label: Column, first: Bools, rest: Bools) -> bool:
    return not np.isin(label.codes[first], label.codes[rest]).any()


def _read_export(entry: Format, table: Table, request: Request) -> Rows | None:
    """Only its format knows where an export keeps its fields, so for `--task a+b` it is read once for each."""
    if request.task is None or "+" not in request.task or request.task in table.header:
        return entry.read(table, request)
    failures = []
    for choice in request.task.split(","):
        first, *others = compound.parts_of(choice)
        try:
            rows = entry.read(table, replace(request, task=first))
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                more = [entry.read(table, replace(request, task=other)) for other in others]
        except InputError as error:
            failures.append(error)
            continue
        if rows is not None and others:
            rows.task = compound.joined([tidy_ids(table, part.task, "task") for part in (rows, *more) if part])
            rows.detail += f", joined with {some(others)}"
        return rows
    raise failures[0]
