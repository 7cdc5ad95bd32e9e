"""From labels as they were written to a list of classes."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Ids, InputError, as_text, count, fold, some, warn
from smallcrowd.data.sets import members_of_set
from smallcrowd.io import limits
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.rows import Request
from smallcrowd.io.sources.encoding import read_text
from smallcrowd.io.values import whole

_FEW_CLASSES = 20


def rename_classes(label: Column, renamed: Mapping[str, Any], ignored: Collection[str] = ()) -> Column:
    """Old names match loosely. All renames apply at once, so two classes can swap. `ignored` holds folded names."""
    if not renamed and not ignored:
        return label
    loose = {fold(old): new for old, new in renamed.items()}

    def change(value: Any) -> Any:
        text = as_text(value)
        new = renamed.get(text, loose.get(fold(text), value))
        return Aside.IGNORED if fold(text) in ignored or fold(as_text(new)) in ignored else new

    return label.map(change)


def merge_spellings(label: Column, preferred: Collection[str] = ()) -> tuple[Column, list[str]]:
    """One class for labels that differ only in case or spacing, under its commonest spelling; and a note."""
    if not label.ids.may_be_text:
        return label, []
    if len({fold(text).rstrip(".,;") for text in label.ids.text}) == len(label.ids):
        return label, []
    texts, values, counts = label.ids.text, label.ids.tolist(), label.counts().tolist()
    groups: dict[str, list[int]] = {}
    for code, text in enumerate(texts):
        if counts[code]:
            groups.setdefault(fold(text), []).append(code)
    new, merges = list(values), []
    for codes in groups.values():
        best = min(codes, key=lambda code: (texts[code] not in preferred, -counts[code], texts[code]))
        for code in codes:
            new[code] = values[best]
        if len(codes) > 1:
            merges.append(f"{some(sorted(texts[code] for code in codes if code != best), 3)} into {texts[best]!r}")
    alike = [
        f"{word!r} and {word.rstrip('.,;')!r} are kept apart, though they differ only in punctuation."
        for word in sorted(groups)
        if word.endswith((".", ",", ";")) and word.rstrip(".,;") in groups
    ][:3]
    if not merges:
        return label, alike
    more = f"; and {len(merges) - 5:,} more" if len(merges) > 5 else ""
    note = f"Labels that differ only in case or spacing were merged: {'; '.join(sorted(merges)[:5])}{more}."
    return label.with_values(values, new), [note, *alike]


def split_joined(label: Column, request: Request, notes: list[str], signs: Sequence[str]) -> Column:
    """`fox#owl` names two classes if most such parts are also given alone, or if they come in another order too.

    For `;` it is enough that the user says so, or that some part comes both first and later.
    """
    texts = set(label.ids.text) if label.ids.may_be_text else set()
    for sign in signs:
        split = members_of_set if sign == ";" else partial(_parts, sign)
        lists = {text: split(text) for text in texts if sign in text and text[0] not in "[{"}
        lists = {
            text: parts for text, parts in lists.items() if parts and all(parts) and fold(text) not in request.keep
        }
        if not lists:
            continue
        parts = set().union(*lists.values())
        alone = {fold(part) for part in parts} & {*map(fold, texts), *request.keep}
        moves = {each[0] for each in lists.values()} & {part for each in lists.values() for part in each[1:]}
        reordered = len({*map(frozenset, lists.values())}) < len(lists)
        if 2 * len(alone) > len(parts) or reordered or (sign == ";" and (request.sets or moves)):
            told = f"Labels such as {min(lists)!r} name several classes. If they are one, list them in --classes."
            notes += [told] * (sign != ";" or not request.sets)
            old = label.ids.tolist()
            label = label.with_values(old, [request.answer_in(lists[text]) if text in lists else text for text in old])
            texts -= lists.keys()
        elif sign == ";" and alone:
            notes.append(f"A label such as {min(lists)!r} counts as one class. If it names several, give --multiple.")
    return label


def _parts(sign: str, text: str) -> list[str]:
    return [part.strip() for part in text.split(sign)]


def whole_numbers(label: Column) -> Column:
    """For files, in which a gap in a column makes its whole numbers into decimals."""
    return label.map(_whole_number)


def _whole_number(value: Any) -> Any:
    if isinstance(value, str):
        return whole(value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def in_natural_order(label: Column) -> Column:
    used = np.flatnonzero(label.counts())
    return label.reorder(used[label.ids.take(used).natural_order()])


def declare(classes: Any) -> Ids:
    """The user's class list, given as a sequence or with commas between the names."""
    if isinstance(classes, Ids):
        return classes
    given = classes.split(",") if isinstance(classes, str) else list(classes)
    declared = Ids([name.strip() if isinstance(name, str) else name for name in given])
    folded = Column.of(map(fold, declared.text))
    if not len(declared) or "" in declared.codes:
        raise InputError("--classes needs names with commas between them, such as --classes cat,dog.")
    if len(folded.ids) < len(declared):
        raise InputError(f"--classes names a class twice: {some(folded.ids.take(folded.counts() > 1).text)}.")
    return declared


def check_class_count(label: Column, source: str) -> None:
    """A column of ids or free text must not be taken for classes."""
    if len(label.ids) < _FEW_CLASSES:
        return
    counts = label.counts()
    classes, labels = int(np.count_nonzero(counts)), int(counts.sum())
    if classes <= limits.CLASSES and (classes < _FEW_CLASSES or classes < 0.8 * labels):
        return
    message = (
        f"{source}: {count(labels, 'label')} fall into {count(classes, 'class', 'classes')}, such as "
        f"{some(label.ids.take(np.flatnonzero(counts)[:3]).text)}. That looks like ids or free text. Choose the right "
        "column with --label or --question or, if these are the classes, list them with --classes."
    )
    if classes >= 10 * _FEW_CLASSES:
        raise InputError(message)
    warn(message)


def read_class_list(path: Path, encoding: str | None) -> list[str]:
    """A file with a class on each line."""
    try:
        text = read_text(path, encoding)
    except OSError as error:
        raise InputError(f"{path}: the class list cannot be read ({error.strerror}).") from error
    return [line.strip().strip('"') for line in text.splitlines() if line.strip()]
