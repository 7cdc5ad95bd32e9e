"""A program written against a release still finds every name, member, argument, column, command and flag."""

import json
from pathlib import Path

import pytest
from release_surface import commands, library

RECORDS = sorted(Path(__file__).parent.glob("*/surface.json"))
BY_PLACE = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")


def losses(then, now):
    for name, was in then.items():
        if name not in now:
            yield f"{name} is lost"
            continue
        for aspect, value in (was or {}).items():
            found = (now[name] or {}).get(aspect)
            if found is None or not KEPT.get(aspect, lambda old, new: old == new)(value, found):
                yield f"{name}: {aspect} was {value}, and is {found}"


def same_calls(old, new):
    """Every call that worked means the same: nothing is renamed, moved or given another default, or newly needed."""
    if any(name.startswith("_") and not default for name, _, *default in old):
        return True  # It needed a private argument, so no program could call it.
    by_name, placed = {each[0]: each for each in new}, [each[0] for each in old if each[1] in BY_PLACE]
    known = {each[0] for each in old}
    return (
        [each[0] for each in new if each[1] in BY_PLACE][: len(placed)] == placed
        and all(name in by_name for name in known)
        and all(by_name[name][1] in (kind, "POSITIONAL_OR_KEYWORD") for name, kind, *_ in old)
        and all(by_name[name][2:] == default for name, _, *default in old if default)
        and all(name in known or default or kind.startswith("VAR") for name, kind, *default in new)
    )


KEPT = {
    "arguments": same_calls,
    "columns": lambda old, new: set(old) <= set(new),
    "choices": lambda old, new: set(old) <= set(new),
    "is": lambda old, new: set(old) <= set(new),
    "required": lambda old, new: set(new) <= set(old),
    "many": lambda old, new: new or not old,
}


def test_nothing_that_was_released_is_lost():
    assert RECORDS
    now = library() | commands()
    assert [loss for record in RECORDS for loss in losses(json.loads(record.read_text()), now)] == []


LABELS, SEED = ["labels", "POSITIONAL_OR_KEYWORD"], ["seed", "KEYWORD_ONLY", "0"]


@pytest.mark.parametrize(
    ("arguments", "lost"),
    [
        ([LABELS, ["gold", "POSITIONAL_OR_KEYWORD", "None"], SEED], False),
        ([[*LABELS, "None"], ["seed", "POSITIONAL_OR_KEYWORD", "0"]], False),
        ([LABELS], True),
        ([LABELS, ["seed", "KEYWORD_ONLY", "1"]], True),
        ([["labels", "KEYWORD_ONLY"], SEED], True),
        ([["gold", "POSITIONAL_OR_KEYWORD"], LABELS, SEED], True),
        ([LABELS, SEED, ["gold", "KEYWORD_ONLY"]], True),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(arguments, lost):
    assert bool(list(losses({"f": {"arguments": [LABELS, SEED]}}, {"f": {"arguments": arguments}}))) == lost
