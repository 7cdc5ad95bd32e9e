"""What a command gives out: its result, and on standard error its summaries, warnings and progress."""

import os
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from smallcrowd.cli.help import option
from smallcrowd.data import InputError, count, some
from smallcrowd.data.display import Part
from smallcrowd.io.deferred import pl
from smallcrowd.io.suffixes import SUFFIXES, table_suffix

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_READING = "format|(?:prediction-)?(?:task|label)|worker|worksheet|question|workflow|content|rename|ignore-label"
_CHOICE = re.compile(rf"""^  ((?:--(?:{_READING}) (?:'[^'\n]*'|"'"|[^\s'"])+ )+)(?= )""", re.MULTILINE)
"""A line of a refusal that gives the options for one reading. Text from a file can thus set no other kind of option."""
_OUTPUT = "Write to this .csv, .tsv, .parquet, .json, .jsonl or .xlsx file. `.excel.csv` is CSV for spreadsheets."
Output = Annotated[Path | None, option("--output -o FILE", _OUTPUT)]

_MOST_ROWS = 40
_MOST_CHARACTERS = 40
_MOST_WRAPPED = 400
_PROSE_WIDTH = 32
_GAP = 2


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


@cache
def error_console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str, style: str | None = None) -> None:
    if sys.stderr.isatty():
        for line in printable(text).split("\n"):
            # An indented line is a command or a row of a table, which a line break would spoil.
            error_console().print(line, style=style, soft_wrap=line.startswith("  "))
    else:
        print(printable(text), file=sys.stderr)


def pick(refusal: str) -> list[str]:
    """At a terminal, lets the user choose among the readings that a refusal lists, and gives that one's options."""
    choices = {str(number): found for number, found in enumerate(_CHOICE.findall(refusal), 1)}
    if not (choices and sys.stdin.isatty() and sys.stderr.isatty()):
        return []
    from rich.prompt import Prompt

    numbers = iter(choices)
    say(_CHOICE.sub(lambda found: f"  {next(numbers)}. {found[1]}", refusal))
    try:
        chosen = Prompt.ask("Its number, or q to stop", console=error_console(), choices=[*choices, "q"])
    except (EOFError, KeyboardInterrupt):
        chosen = "q"
    if chosen == "q":
        sys.exit(2)
    say(f"To read it so without being asked, add {choices[chosen].strip()}")
    return shlex.split(choices[chosen])


def check_output(path: Path | None, inputs: Iterable[Path | None] = (), suffixes: tuple[str, ...] = SUFFIXES) -> None:
    """Refuses, before any work is done, an output that could not be written or would replace an input."""
    if path is None or str(path) == "-":
        return
    try:
        if path.is_dir():
            raise InputError(
                f"{path}: this is a folder. Name a file in it, such as {path / ('result' + suffixes[-1])}."
            )
        table_suffix(path, suffixes)
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{path}: you may not write there. Choose another place.")
        for source in inputs:
            if source is not None and source.is_file() and path.exists() and path.samefile(source):
                raise InputError(f"{path}: the output would replace an input. Choose another name.")
            if source is not None and source.is_dir() and path.resolve().is_relative_to(source.resolve()):
                raise InputError(f"{path}: the output would lie among the inputs in {source}. Choose another folder.")
    except OSError as error:
        raise InputError(f"{path}: it cannot be written ({error.strerror}).") from error


def emit(frame: "pl.DataFrame", path: Path | None, *, spare: Sequence[str] = (), wrap: Collection[str] = ()) -> None:
    """Writes or shows a result.

    On a narrow terminal, the columns in `wrap` take several lines, and those in `spare` go, in that order; `a+b` go
    together. All others stay. Without `spare`, columns go from the right.
    """
    from smallcrowd.io.write import write_frame

    if path is not None and str(path) != "-":
        write_frame(frame, path)
        say(f"Wrote {count(len(frame), 'row')} to {path}.")
    elif path is None and sys.stdout.isatty():
        _show(frame, spare, wrap)
    else:
        write_frame(frame, None)


def _cell(value: object, most: int = _MOST_CHARACTERS) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = f"{value:.3f}" if isinstance(value, float) else printable(" ".join(str(value).split()))
    # Long ids, such as addresses, mostly differ at the end.
    return text if len(text) <= most else f"{text[:12]}…{text[13 - most :]}"


def _widths(full: dict[str, int], least: dict[str, int], spare: Sequence[str], room: int) -> dict[str, int]:
    """The columns to show, each with its width."""
    widths = dict(least)

    def free() -> int:
        return room - sum(widths.values()) - _GAP * (len(widths) - 1)

    for names in spare or list(full)[:2:-1]:
        if free() < 0:
            for name in names.split("+") if spare else [names]:
                widths.pop(name, None)
    while free() < 0 and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    for name in sorted(widths, key=full.__getitem__):
        widths[name] = min(full[name], widths[name] + max(free(), 0))
    return widths


def _show(frame: "pl.DataFrame", spare: Sequence[str], wrap: Collection[str]) -> None:
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    cells, full, least = {}, {}, {}
    for series in frame.head(_MOST_ROWS):
        name = series.name
        cells[name] = [_cell(value, _MOST_WRAPPED if name in wrap else _MOST_CHARACTERS) for value in series]
        full[name] = least[name] = max(1, *map(cell_len, [_cell(name), *cells[name]]))
        if name in wrap:
            words = [word for cell in [name, *cells[name]] for word in cell.split()]
            least[name] = _PROSE_WIDTH if full[name] > _MOST_CHARACTERS else max(map(cell_len, words))
    widths = _widths(full, least, spare, console.width - 1)  # The last column is padded too.
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, _GAP - 1, 0, 0))
    for name, width in widths.items():
        numeric = frame.schema[name].is_numeric()
        table.add_column(_cell(name), justify="right" if numeric else "left", overflow="fold", width=width)
    for row in zip(*(cells[name] for name in widths), strict=True):
        table.add_row(*row)
    console.print(table)
    unseen = [_cell(name) for name in frame.columns if name not in widths]
    hidden = [count(len(frame) - _MOST_ROWS, "more row")] * (len(frame) > _MOST_ROWS)
    hidden += [f"{count(len(unseen), 'more column')} ({some(unseen)})"] * bool(unseen)
    if hidden:
        say(f"{' and '.join(hidden)}. Pass -o FILE, or pipe the output, to get everything.", style="dim")


def show_parts(parts: Iterable[Part], stderr: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    for part in parts:
        console.print()
        if isinstance(part, str):
            console.print(printable(part))
            continue
        console.print(printable(part.title), style="bold")
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for place, name in enumerate(part.header):
            table.add_column(printable(name), justify="left" if place < part.n_names else "right", overflow="fold")
        for row in part.rows:
            table.add_row(*map(printable, row))
        console.print(table)
