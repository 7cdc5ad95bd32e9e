"""Output of commands whose result is more than one table."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smallcrowd.cli.console import printable, say
from smallcrowd.cli.output import check_output, emit
from smallcrowd.io.suffixes import SUFFIXES

if TYPE_CHECKING:
    from smallcrowd.data.display import TextTable

AsJson = Annotated[bool, typer.Option("--json", help="Write the whole result as JSON. So does `-o FILE.json`.")]


def check_nested_output(path: Path | None, as_json: bool, inputs: Iterable[Path | None]) -> None:
    check_output(path, inputs, (".json",) if as_json else SUFFIXES)


def emit_nested(
    whole: Mapping[str, Any],
    main_rows: Sequence[Mapping[str, Any]],
    readable: Iterable["TextTable | str"],
    path: Path | None,
    as_json: bool,
) -> None:
    """JSON holds the `whole` result. A table file or a pipe gets `main_rows`, and people get `readable` beside it."""
    import polars as pl

    from smallcrowd.io.write import write_json

    to_file = path is not None and str(path) != "-"
    if as_json or (path is not None and path.suffix.lower() == ".json"):
        write_json(whole, path if to_file else None)
        if to_file:
            say(f"Wrote {path}.")
        return
    on_terminal = path is None and sys.stdout.isatty()
    _show(readable, stderr=not on_terminal)
    if not on_terminal:
        emit(pl.DataFrame(main_rows, infer_schema_length=None), path)


def _show(parts: Iterable["TextTable | str"], stderr: bool) -> None:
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
