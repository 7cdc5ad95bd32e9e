"""The errors and warnings that users see, and help for wording them."""

import difflib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and what to try; the command exits with 2."""


class DataWarning(UserWarning):
    """Input that can be used, but is probably not what was meant."""


class NoOverlapWarning(DataWarning):
    """No task has two labels. That is a problem for fitting, and normal for tasks that are only being decided."""


class ConvergenceWarning(UserWarning):
    """A fit stopped at the iteration cap."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str, kind: type[DataWarning] = DataWarning) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, kind, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gathers what `warn` says in this thread alone. `catch_warnings` would take those of a whole server."""
    token = _collected.set(collected := list[str]())
    try:
        yield collected
    finally:
        _collected.reset(token)


def overlap_not_needed() -> "warnings.catch_warnings[None]":
    return warnings.catch_warnings(action="ignore", category=NoOverlapWarning)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 task`, `1,200 tasks`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in map(str, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the closest choice, with a leading space, or nothing."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def stated(share: float) -> str:
    """A share that someone chose, which must not be rounded."""
    return f"{100 * share:g}%"
