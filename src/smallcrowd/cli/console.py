"""Summaries, warnings and progress, all on standard error."""

import re
import shlex
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_READING = "format|(?:prediction-)?(?:task|label)|worker|worksheet|question|workflow|content|rename|ignore-label"
_CHOICE = re.compile(rf"""^  ((?:--(?:{_READING}) (?:'[^'\n]*'|"'"|[^\s'"])+ )+)(?= )""", re.MULTILINE)
"""A line of a refusal that gives the options for one reading. Text from a file can thus set no other kind of option."""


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
