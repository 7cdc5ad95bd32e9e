"""The command that a user is likely to want next, written so that it runs when it is pasted."""

import os
import shlex
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from typing import Any

from smallcrowd.cli.output import printable, say
from smallcrowd.io.suffixes import SUFFIXES


def as_words(options: dict[str, Any]) -> list[Any]:
    """Options that are None, False or empty are left out, and a list repeats its option."""
    parts = []
    for name, value in options.items():
        flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            if each is True or (each is False and name == "multiple"):
                parts.append(flag if each else "--no-multiple")
            elif each is not None and each is not False and each != "":
                parts += [flag, each]
    return parts


def command_line(*words: str | Path, **options: Any) -> str | None:
    """There is none if an input cannot be read a second time, or has a name that cannot be shown."""
    parts = [*words, *as_words(options)]
    if any(isinstance(part, Path) and is_stream(part) for part in parts):
        return None
    program = ["smallcrowd"] if shutil.which("smallcrowd") else [sys.executable, "-m", "smallcrowd"]
    texts = [f"./{part}" if isinstance(part, Path) and str(part)[0] == "-" else str(part) for part in parts]
    line = (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*program, *texts])
    return line if line == printable(line) else None


def next_step(purpose: str, *words: str | Path, **options: Any) -> None:
    """`purpose` continues the word "Next,"."""
    if line := command_line(*words, **options):
        say(f"\nNext, {purpose}:\n  {line}")


def is_stream(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdin") or path.is_fifo()


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the whole suffix, which for `.excel.csv` has two parts."""
    size = len(next((each for each in SUFFIXES if path.name.lower().endswith(each)), path.suffix))
    return path.name[: len(path.name) - size], path.name[len(path.name) - size :]


def unused(name: str | Path) -> Path:
    """The name, numbered if need be, so that a pasted command replaces nothing."""
    path = Path(name)
    stem, suffix = split_name(path)
    numbered = (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if path.exists() else path


def next_aggregate(*files: Path, **options: Any) -> None:
    next_step("to get each task's most likely class", "aggregate", *files, **options, output=unused("consensus.csv"))


def next_verify(purpose: str, *files: Path, **options: Any) -> None:
    start = {"target_accuracy": 0.95, "state": unused("verify.state"), "sheet": unused("round-1.xlsx")}
    next_step(purpose, "verify", *files, **options, **start, output=unused("verified.csv"))
