"""Where one class dominates, as blanks do, naming it would keep a promise. So its right answers earn nothing."""

from typing import Any

DOMINANT = 0.75
"""A class dominates if it has more than this share of the tasks."""


def counts(answer: Any, truth: Any, dominant: Any) -> Any:
    """Whether a promise counts a task: it is of another class, or is given one. Classes are names, codes or arrays."""
    return (answer != dominant) | (truth != dominant)


def coverage(dominant: Any) -> str:
    """What `counts` counts, as words that can follow a figure."""
    return "" if dominant is None else f", counting only tasks that are not {dominant!r} or are given another class"
