"""Summaries, warnings and progress, all on standard error."""

import re
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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
