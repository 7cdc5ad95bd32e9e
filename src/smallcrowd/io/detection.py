"""Finding a table's format: a platform's by its marks, and a plain layout by trying each reading that is proposed.

What a flag or a plain header names is never doubted.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from smallcrowd.data import DataWarning, InputError, some
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.io import compound, names
from smallcrowd.io.cleaning import steps
from smallcrowd.io.columns import Aside
from smallcrowd.io.formats import FORMATS, PLAIN, long, wide
from smallcrowd.io.guessing.choice import Candidate, Standing, Trial, as_flags, choose
from smallcrowd.io.options import Format
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.table import Table
from smallcrowd.io.values import tidy_ids

_WORDING = re.compile(r"(\S+ ){2,}\S*\?.*|(\S+ ){5,}.*|(Open-Ended )?Response|\{.*ImportId.*", re.DOTALL)
_TABLES_SCORED = 12


def detect(table: Table, request: Request, forced: Format | None) -> Format | None:
    """The format, if a flag, a platform's marks or the header settles it."""
    if not table.header:
        raise table.error("there are no labels to read.")
    if forced is not None:
        return forced
    keyed = compound.keyed(table, request.task)
    known = map(Format.named, FORMATS)
    return next((each for each in known if each.matches(keyed if each.name in PLAIN else table, request)), None)


def read_each(
    tables: Sequence[Table], request: Request, forced: Format | None
) -> Iterator[tuple[Format, Table, Request, Rows | None]]:
    """Tables with one header are read in one way, which is settled on their labels together."""
    settled: dict[tuple[str, ...], tuple[Format, Request]] = {}
    for table in tables:
        header, notes = tuple(table.header), len(table.notes)
        if header not in settled:
            entry = detect(table, request, forced)
            candidates = _candidates(table, request, entry)
            if entry is not None and not candidates:
                seen, rows = _read(entry, table, request)
                told = len(table.notes)
                if entry.name != "long" or rows is None or not (candidates := long.rivals(seen, request, rows)):
                    yield entry, seen, request, rows
                    continue
                del table.notes[notes:told]
            alike = [each for each in tables if each.header == table.header]
            settled[header] = _settle(alike[:_TABLES_SCORED], request, candidates)
        entry, asked = settled[header]
        seen, rows = _read(entry, table, asked)
        yield entry, seen, asked, rows


def _candidates(table: Table, request: Request, entry: Format | None) -> list[Candidate]:
    """`--format wide` covers a table that is turned, but only by its headings."""
    if entry is not None and entry.name != "wide":
        return [] if entry.name in PLAIN else list(entry.propose(table, request))
    layouts = PLAIN if entry is None else ("wide", "form")
    keyed = compound.keyed(table, request.task)
    found: list[Candidate] = []
    for name in layouts:
        with suppress(InputError):  # A flag may be meant for another layout.
            found += Format.named(name).propose(keyed, request)
    found.sort(key=lambda each: each.standing.value)
    usual = [replace(each, standing=Standing.NAMED) for each in found if each.standing.is_usual]
    if entry is None:
        formats = [each.options["format"] for each in usual]
        if found and "form" not in formats and request.worker is None:
            wide.refuse_second_header(table)
        return usual[:1] if formats[:1] == ["choices"] and found[0].standing is Standing.NAMED else found
    return [each for each in found if each.doubt] or usual[:1]


def _settle(tables: Sequence[Table], request: Request, candidates: Sequence[Candidate]) -> tuple[Format, Request]:
    table, trials, cause = tables[0], list[Trial](), None
    if len(candidates) == 1 and candidates[0].standing is Standing.NAMED:
        return _following(candidates[0], request)
    likeliest = next((each for each in candidates if each.standing.is_usual), None)
    for candidate in candidates:
        try:
            trials.append(Trial(candidate, _try(tables, *_following(candidate, request)), request.repeats_expected))
        except InputError as error:
            if candidate is likeliest:
                cause = error
    if not trials:
        return _following(candidates[0], request) if cause else (Format.named("long"), request)
    chosen = choose(table, trials, cause)
    if not chosen.candidate.standing.is_usual:
        table.note(f"It is read with {as_flags(chosen.candidate.options)}, since only then do its workers agree.")
    return _following(chosen.candidate, request)


def _following(candidate: Candidate, request: Request) -> tuple[Format, Request]:
    options = dict(candidate.options)
    return Format.named(options.pop("format")), replace(request, **options)  # type: ignore[arg-type]


def _try(tables: Sequence[Table], entry: Format, request: Request) -> Rows:
    """The labels of a reading, which leaves no trace on the tables."""
    parts = []
    for table in tables:
        notes, first_row = list(table.notes), table.first_row
        try:
            with collecting_warnings():
                parts.append(_read(entry, table, request)[1])
        finally:
            table.notes[:], table.first_row = notes, first_row
    with collecting_warnings():
        steps.number_apart(found := [rows for rows in parts if rows is not None], [])
    return steps.join(found, tables[0].name)


def _read(entry: Format, table: Table, request: Request) -> tuple[Table, Rows | None]:
    if entry.name not in PLAIN:
        return table, _read_export(entry, table, request)
    table = compound.keyed(table, request.task)
    rows = entry.read(table, request)
    return table, rows and _without_wordings(table, request, rows)


def _without_wordings(table: Table, request: Request, rows: Rows) -> Rows:
    """Survey tools put the questions' wordings under the header, where they would pass for a worker or a task."""
    label = rows.label
    first = label.value(0) if len(label) else ""
    if not _WORDING.fullmatch(first) or names.key(first) in map(names.key, request.keep):
        return rows
    wordy = label.where(_WORDING.fullmatch)
    for owner in (rows.worker, rows.task):
        own = owner.codes == owner.codes[0]
        rest = label.filled & ~own
        stands_out = rest.any() and not wordy[rest].any() and wordy[own].mean() > 0.5
        if stands_out and not np.isin(label.codes[own], label.codes[rest]).any():
            table.note(f"The first row holds wordings, such as {some([first])}, and is left out.")
            rows.label = label.mark(own & label.filled, Aside.NOT_A_CLASS)
            break
    return rows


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
