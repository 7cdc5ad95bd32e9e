"""Whether a word such as `None` or `-1` is a class or a gap. Workers agree on a class, and not on a gap."""

import shlex
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from smallcrowd.data import InputError, as_text, count, fold, some
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.agreement import alpha
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.values import ERRORS, MISSING, whole

EITHER = frozenset({"None", "N/A", "n/a", *(f"-{n}{end}" for n in (1, 9, 99, 999, 9999) for end in ("", ".0"))})
"""These are as often a class as a gap. The other words for a missing value are only programs'."""
SUSPECTS = MISSING | ERRORS | EITHER
MARKS = frozenset({"-", ".", "?", "99", "999", "9999"})
"""These are classes, unless the user says otherwise when asked."""
KEEP_WORD = "If it is a class, name it in --classes, or pass --rename {0}={0}."
_TASKS_SCORED = 100_000


def kept_as_classes(known: Iterable[Any]) -> dict[Any, Any]:
    """The `rename` by which classes that a model or a rule already has are never taken for gaps."""
    return {name: name for name in known if as_text(name) in SUSPECTS}


def find_gaps(rows: Rows, request: Request, name: str, *, words: bool, grid: bool) -> list[str]:
    """The labels that mean no label. `words` says whether a source lacked another way to write a gap than as text.

    `grid` says whether the labels were cells of a grid, in which a gap must be written somehow.
    """
    label, counts = rows.label, rows.label.counts()
    present = {text: code for code, text in enumerate(label.ids.each()) if counts[code]}
    plain = {fold(text) for text in present if text not in SUSPECTS}
    settled = plain | request.keep | request.ignored
    on_a_scale = any(text[0] == "-" and text[1:2].isdigit() for text in plain) or plain == {"1"}
    suspects = [text for text in present if text in SUSPECTS and fold(whole(text)) not in settled]
    suspects = [text for text in suspects if (not on_a_scale if text[0] == "-" else words)]
    gaps = [text for text in suspects if _is_gap(rows, text, suspects, name, grid=grid)]
    # With no cell left empty, any value may stand for one, as 0 does beside classes that count from 1.
    if not gaps and rows.weight is None and counts.sum() == len(rows.task.ids) * len(rows.worker.ids) > 0:
        commonest = counts.argmax()
        for text, code in present.items():
            marked = text in MARKS and counts[code] > 0.02 * counts.sum()
            open_to_doubt = (marked or code == commonest) and fold(whole(text)) not in request.keep | request.ignored
            if open_to_doubt and _evidence(rows, text, [text], 1 / 3 if marked else 0.1) == "gap":
                raise _question(name, text, label, "Workers agree on the other labels, and not on this one")
    return gaps


def _is_gap(rows: Rows, text: str, suspects: Collection[str], name: str, *, grid: bool) -> bool:
    found = _evidence(rows, text, suspects)
    if text not in EITHER:
        if found == "class" and text in MISSING:
            raise _question(name, text, rows.label, "It usually means no label, but workers agree on it as on a class")
        return True
    share = rows.label.where(text.__eq__).sum() / rows.label.filled.sum()
    scale = set(map(whole, rows.label.ids.text)) <= {"-1", "0", "1"} and share < 0.5
    if scale and not grid:
        return False
    # A rare class gets no agreement either. And where a gap needs a number, workers may all abstain on hard tasks.
    may_be_rare = found == "gap" and (scale or (not grid and share < 0.25))
    may_be_abstention = found == "class" and grid and text[0] == "-" and share > 0.4
    if not found or may_be_rare or may_be_abstention:
        raise _question(name, text, rows.label, "How the workers agree does not tell")
    return found == "gap"


def _evidence(rows: Rows, text: str, suspects: Collection[str], little: float = 1 / 3) -> str:
    """`class`, `gap` or nothing, by how workers agree on this label beside how they agree on the others."""
    chosen = rows.label.filled & rows.task.filled & (rows.task.codes % (len(rows.task.ids) // _TASKS_SCORED + 1) == 0)
    task, worker, label = rows.task.codes[chosen], rows.worker.codes[chosen], rows.label.take(chosen)
    weight, marked = None if rows.weight is None else rows.weight[chosen], label.where(text.__eq__)
    others = label.mark(label.where(suspects.__contains__), Aside.EMPTY).codes
    own, rest = alpha(task, marked, weight), alpha(task, others, weight)
    if not (own.above_chance() and own.value > 0.6 * rest.value):
        return "gap" if own.error and rest.above_chance() and own.value + own.error < little * rest.value else ""
    # Gaps can gather in tasks too, as when some columns or the last rows are unused. Each sign is unlike a class.
    task = np.unique(task, return_inverse=True)[1]
    share, sizes = np.bincount(task, marked) / np.bincount(task), np.bincount(task)
    unanimous = np.bincount(task, label.codes != label.codes[np.unique(task, return_index=True)[1]][task]) == 0
    signs = (
        3 * alpha(worker, marked, weight).value > own.value,  # It goes with certain workers,
        alpha(np.arange(len(share)) // 2, share >= 0.5).exceeds(own, 0.75, 3),  # or with a stretch of the table.
        rest.error and own.value - own.error > (1 + rest.value) / 2,  # It is hardly ever mixed with labels,
        not (share[sizes > 1] == 1).any() and unanimous[sizes > 1].sum() >= 5,  # or it always is.
        alpha(task, np.where(share[task] >= 0.5, others, -1), weight).exceeds(rest, 0.5),  # Those beside it agree.
    )
    return "" if any(signs) else "class"


def _question(name: str, text: str, label: Column, cause: str) -> InputError:
    word, cells = shlex.quote(whole(text)), count(int(label.where(text.__eq__).sum()), "cell")
    return InputError(
        f"{name}: {text!r}, in {cells}, may be a class or a gap. {cause}. Say which it is:\n"
        f"  --ignore-label {word}  (a gap: no label was given)\n"
        f"  --rename {shlex.quote(f'{whole(text)}={whole(text)}')}  (a class)"
    )


def without_gaps(label: Column, gaps: list[str], name: str, notes: list[str]) -> Column:
    if not gaps:
        return label
    rows, advice = label.where(gaps.__contains__), KEEP_WORD.format(whole(min(gaps)))
    notes.append(f"{name}: {count(int(rows.sum()), 'cell')} with {some(sorted(gaps))} counted as empty. {advice}")
    return label.mark(rows, Aside.EMPTY)
