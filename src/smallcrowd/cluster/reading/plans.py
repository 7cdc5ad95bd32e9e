"""The caller's side: which tables can be read in pieces, and from their profiles, how."""

from collections.abc import Sequence
from dataclasses import dataclass

from smallcrowd.cluster.reading.profiles import Profile, Source, UnsplittableError
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids, fold
from smallcrowd.io import compound, times
from smallcrowd.io.columns import Column
from smallcrowd.io.compound import CompoundKeyTable
from smallcrowd.io.detection import detect
from smallcrowd.io.formats import FORMATS, long
from smallcrowd.io.guessing.gaps import EITHER
from smallcrowd.io.options import Options
from smallcrowd.io.pieces import Piece
from smallcrowd.io.rows import Request, choose_question
from smallcrowd.io.sources.delimited import DelimitedTable
from smallcrowd.io.table import Table
from smallcrowd.io.time_pieces import UnclearTimesError
from smallcrowd.io.values import IdStyle, answers


class _Headings(Table):
    """A table's header alone, so that deciding cannot load its rows by the way."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.name, table.header, table.first_row)
        self.typed, self.owner, self.notes = table.typed, table.owner, list(table.notes)

    def _load(self, places: Sequence[int]) -> list[Column]:
        raise UnsplittableError("its header alone does not show a row per label (--task, --worker and --label would)")


@dataclass(frozen=True)
class SplitTable:
    table: Table
    """Takes the notes, and has no rows."""
    source: Source
    pieces: Sequence[Piece]


def split(opened: Table, request: Request, options: Options) -> SplitTable:
    pieces = opened.shared_pieces()
    if pieces is None:
        raise UnsplittableError("it is not a Parquet file, or a regular CSV file in UTF-8")
    entry, table = detect(_Headings(opened), request, options.forced), compound.keyed(_Headings(opened), request.task)
    if entry is None or entry.name != "long":
        raise UnsplittableError("its header alone does not show a row per label (--task, --worker and --label would)")
    layout = long.lay_out(table, request)
    if "worker" not in layout.places:
        raise UnsplittableError("no column names the worker")
    task = table.parts if isinstance(table, CompoundKeyTable) else [layout.places["task"]]
    guarded = isinstance(opened, DelimitedTable) and opened.for_spreadsheets
    return SplitTable(table, Source(opened.name, opened.header, opened.typed, guarded, layout, task), pieces)


@dataclass(frozen=True)
class Plan:
    """How to read every piece of one table."""

    source: Source
    styles: list[IdStyle]
    given: Ids
    """The labels as they are written."""
    label: Column
    """What each of those means."""
    other_workflows: frozenset[str]
    question: str | None
    clock: tuple[int, str] | None
    """The column of times, or of dates beside times of day, and the way to read it."""


def plan(whole: SplitTable, found: Profile, request: Request) -> tuple[Plan, str]:
    """Follows `long.read`, and says the same in the same order. Also gives the table's line in the summary."""
    table, source, layout = whole.table, whole.source, whole.source.layout
    table.notes += sorted(found.notes)  # The note on invisible characters comes before that on the header.
    if isinstance(table, CompoundKeyTable):
        for style in found.styles[:-1]:
            style.tell(table, "task")
    if layout.headless and long.names_itself(table, layout, found.again):
        raise UnsplittableError("its columns are given by number, and it has a header")
    given = found.values[layout.places["label"]]
    if any(fold(text) not in request.keep | request.ignored for text in EITHER.intersection(given.ids.text)):
        raise UnsplittableError("some labels may be gaps (--ignore-label or --classes would say)")
    label = answers(table, request.without_missing(table, given))
    others: list[str] = []
    if layout.workflow is not None:
        workflow = found.values[layout.workflow]
        others = workflow.ids.take(~long.keep_workflow(table, request, workflow, workflow).filled).text
    question = None if layout.question is None else _question(table, request, found.values[layout.question].ids)
    clock = _clock(table, layout, found)
    long.note_rivals(table, request, layout.spare, table.header[layout.places["label"]])
    if not isinstance(table, CompoundKeyTable):
        found.styles[0].tell(table, "task")
    found.styles[-1].tell(table, "worker")
    detail = layout.detail(table, headless=layout.headless, timed=clock is not None)
    line = f"{table.name}: {FORMATS['long']} ({detail})"
    return Plan(source, found.styles, given.ids, label, frozenset(others), question, clock), line


def _question(table: Table, request: Request, questions: Ids) -> str | None:
    if request.question is None and len(questions) < 2:
        return None
    try:
        if request.question is not None:
            return choose_question(table, request.question, dict.fromkeys(questions.text, Column.of([])))
    except InputError:
        pass  # The message lists each question's answers, which takes the rows.
    raise UnsplittableError("it has several questions, and --question names none")


def _clock(table: Table, layout: long.ColumnRoles, found: Profile) -> tuple[int, str] | None:
    if layout.time is None:
        return None
    place = layout.date if layout.date is not None and found.times[layout.time].of_day else layout.time
    seen = found.times[place]
    alone = layout.date in (None, place)
    if alone and not seen.known:
        return None
    if alone and not seen.ways.left and times.holds_no_dates(seen.first):
        times.note_no_dates(table, table.header[place], seen.first[0])
        return None
    try:
        return place, seen.ways.choose()
    except UnclearTimesError:
        raise UnsplittableError(f"the times in {table.header[place]!r} are ambiguous or irregular") from None
