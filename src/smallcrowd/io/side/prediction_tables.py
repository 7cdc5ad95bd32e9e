"""One machine's table: which columns hold its tasks, classes and probabilities, and what each task gets."""

import re
import shlex
from collections.abc import Collection, Mapping
from functools import reduce
from itertools import product

import numpy as np

from smallcrowd.data import Floats, Ints, Labels, count, fold, some
from smallcrowd.data.sets import set_name
from smallcrowd.data.side import ROUNDED_ONE, ClassShares
from smallcrowd.io import compound, names
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.detectors import NO_ANIMAL, Scores, together
from smallcrowd.io.side.probabilities import as_number, holds_shares, is_numeric, numbers, values_of
from smallcrowd.io.side.tables import find_column, matching_ids, named_ids, split_ids
from smallcrowd.io.table import Table

_TASK = ("task", "filepath", "beginpath", "infile", *names.TASK)
_SHARE = (*names.SHARE, "confidence", "conf", "score", "predictionscore")
_SHARE_WORDS = {"probability", "prob", "proba", "confidence", "conf", "score", "certainty"}
_CLASS_WORDS = {"label", "class", "answer", "species", "category", "output", "response", "guess", "top"}
_PREDICTED = {"prediction", "predictions", "predicted", "predict", "pred", "preds", "yhat"}
_MACHINES = {"model", "machine", "classifier", "llm", "gpt", "ai", "auto"}
_PEOPLE = {"human", "manual", "expert", "gold", "true", "truth", "actual", "sure"}
_PART = re.compile(r"b?box([xywh\d].*)?|[xy](min|max|center)|frame(no|number|id|index)?|observationlevel")

Columns = dict[int, Column]
Choices = list[tuple[Column, Floats]]
"""A class and its probability for each row: once, or once for each rank, or once for each class."""


def has_parts(table: Table) -> bool:
    """Whether a row is a box, frame or stretch of sound, of which a task may have several."""
    return any(map(_PART.fullmatch, table.keys)) or _window(table) is not None


def _window(table: Table) -> int | None:
    """The column that says where a stretch of sound starts, as BirdNET's tables have it."""
    if table.find("ends", "endtimes", "endtime", "end", "duration") is None:
        return None
    plain = ("start", "starttime", "offset") if table.find("commonname", "scientificname") is not None else ()
    return table.find("fileoffsets", "starts", "begintimes", *plain)


def task_ids(table: Table, labels: Labels, named: str | None) -> tuple[Column, Columns]:
    """The ids, and the other columns."""
    if named is not None:
        return named_ids(table, named, "--prediction-task")
    fractions = {key for at, key in enumerate(table.keys) if key in _TASK and holds_shares(table.all_columns[at])}
    usual = tuple(name for name in _TASK if name not in fractions)  # A class may be called `no`.
    task, columns = split_ids(table, usual, "task", headless=True)
    if (start := _window(table)) is not None:
        seconds = table.all_columns[start].map(lambda value: as_number(str(value)))
        if (lost := task.filled & ~seconds.filled).any():
            raise table.error(f"{table.header[start]!r} must be a plain number of seconds.", int(lost.argmax()))
        windows = seconds if table.find(*usual) is None else compound.joined([task, seconds])
        return matching_ids(table, labels, (windows, columns), (task, columns))
    if table.find(*usual) is None and 0 not in columns and table.header[0]:
        every = [task, *filter(is_numeric, columns.values())]
        is_class = table.keys[0] in _PREDICTED or not _CLASS_WORDS.isdisjoint(names.words(table.header[0]))
        if is_class or holds_shares(task) or (is_numeric(task) and _sum_to_one(every)):
            raise table.error(
                f"no column holds the tasks' ids. The columns are {table.listing()}. Add one named task, since the "
                "order of the rows is no safe guide, or name it with --prediction-task."
            )
    return matching_ids(table, labels, (task, columns))


def read_shares(
    table: Table, task: Column, columns: Columns, known: Collection[str], named: str | None, sets: bool = False
) -> ClassShares:
    """`known` are the folded names of the classes. A task without a prediction is kept, without shares."""
    if not task.filled.any():
        raise table.error("it holds no predictions.")
    if len(columns) > 1 and re.fullmatch(r"0[.,]\d+", table.header[-1]) and not names.roles(table.header):
        raise table.error("it seems to have no header. Add one, such as task,label,probability.")
    if table.has("observationtype", "scientificname") and named is None:
        task, columns, named = _observations(table, task, columns)
    by_class = {} if named else _matrix(table, columns, known)
    if by_class:
        choices = [(Column.constant(name, len(task)), numbers(table, columns, at)) for name, at in by_class.items()]
        _check_gaps(table, [share for _, share in choices])
    else:
        at = table.named(named, "--prediction-label") if named else _label_column(table, columns, known)
        if at not in columns:
            raise table.error(f"{table.header[at]!r} cannot hold both the ids and the classes. Give --prediction-task.")
        if (lists := columns[at].where(lambda text: text.startswith('["'))).any():
            raise table.error(
                "this is a list of classes. Give a row for each, with its probability.", int(lists.argmax())
            )
        choices = _ranked(table, columns, at)
    row = np.tile(np.arange(len(task)), len(choices))
    label, share = Column.stack([label for label, _ in choices]), np.concatenate([share for _, share in choices])
    if not len(said := np.flatnonzero(label.filled & (share > 0))):
        raise table.error("it holds no predictions.")
    return _gathered(table, task, row[said], label.take(said).compact(), share[said], has_parts(table), sets)


def _check_gaps(table: Table, shares: list[Floats]) -> None:
    """Where most rows give every class, a lost cell may have been the highest."""
    gaps = np.count_nonzero([np.isnan(each) for each in shares], axis=0)
    lost = (gaps > 0) & (gaps < len(shares)) & (sum(map(np.nan_to_num, shares)) + reduce(np.fmax, shares) < 1)
    if lost.any() and np.mean(gaps == 0) > 0.5:
        raise table.error("a probability is missing. Fill it in, or delete the row.", int(lost.argmax()))


def _observations(table: Table, task: Column, columns: Columns) -> tuple[Column, Columns, str]:
    """Camtrap DP gives the type where there is no species, and keeps people's observations beside the machine's."""
    kind, name = (table.keys.index(key) for key in ("observationtype", "scientificname"))
    unsaid = columns[kind].where({"unknown", "unclassified"}.__contains__)
    if (method := table.find("classificationmethod")) is not None:
        if (by_people := columns[method].where("human".__eq__)).any():
            table.note(f"Left out {count(int(by_people.sum()), 'observation')} by people, as no machine's.")
        task = task.mark(by_people, Aside.EMPTY)
    label = columns[name].otherwise(columns[kind]).mark(unsaid | ~task.filled, Aside.EMPTY)
    return task, columns | {name: label}, table.header[name]


def _has_numbers(column: Column) -> bool:
    """One bad cell is to be named, and must not hide its column."""
    return 2 * sum(as_number(text) is not None for text in column.ids.head(9)) > min(len(column.ids), 9)


def _sum_to_one(columns: Collection[Column]) -> bool:
    totals = sum(np.nan_to_num(each.spread(values_of(each), 0), posinf=2) for each in columns)
    return len(columns) > 1 and bool(np.sum(np.abs(totals - 1) <= 0.02) > 0.9 * np.count_nonzero(totals))


def _matrix(table: Table, columns: Columns, known: Collection[str]) -> Mapping[str, int]:
    """The column of each class, in a table that has one for each."""
    if len(prefixed := probabilities.class_columns(table, columns, known)) > 1:
        return prefixed
    share, named = find_column(table, columns, _SHARE), _named_labels(table, columns)
    numeric = [at for at in columns if _has_numbers(columns[at]) and at != share]
    classes = {*known, *(fold(text) for at in named for text in columns[at].ids.head(1000))}
    is_known = {at: fold(table.header[at]) in classes for at in numeric}
    numeric = [at for at in numeric if is_known[at] or (at not in named and table.keys[at] not in ("total", "sum"))]
    if len(numeric) < 2 or (has_parts(table) and named):
        return {}
    small = [at for at in numeric if is_known[at] or np.nanmax(values_of(columns[at])) <= 1]
    runs = [small[start : len(small) - end] for start, end in sorted(product(range(3), repeat=2), key=sum)]
    for places in (numeric, small, [at for at in numeric if is_known[at]], *runs[1:]):
        if _sum_to_one([columns[at] for at in places]) and (not named or any(map(is_known.get, places))):
            return {table.header[at]: at for at in places}
    if sum(is_known.values()) < 2:
        if named or (share is not None and len(columns) > len(numeric) + 1):
            return {}
        totals = np.nansum([numbers(table, columns, at) for at in numeric], axis=0)
        totals, stems = np.extract(totals, totals), {table.keys[at].strip("0123456789") for at in numeric}
        if all(abs(np.nansum(numbers(table, columns, at)) - 1) < 0.02 for at in numeric):
            raise table.error("its columns sum to 1, and not its rows. Give a row for each task, not for each class.")
        is_series = len(stems) == 1 and any(stems)
        if (is_series or small != numeric) and len(totals) and np.ptp(totals) > 0.04 * totals.max():
            raise table.error(
                f"{some([table.header[at] for at in numeric])} look like grades, not probabilities, since the rows "
                f"sum to between {totals.min():g} and {totals.max():g}. To take one as the class:"
                f"{_flags(table, columns, numeric)}\nIf the headings are classes, list them with --classes."
            )
    return {table.header[at]: at for at in numeric}


def _named_labels(table: Table, columns: Columns) -> list[int]:
    """The columns whose headings suggest a class, the likeliest first. Those of a second choice are left out."""

    def suggests(at: int) -> bool:
        words = set(names.words(table.header[at]))
        is_later = any(word.isdecimal() and int(word) > 1 for word in words) and _first_choice(table, at) is not None
        plain = table.keys[at] in names.LABEL or _is_machines(table.header[at]) or words & _CLASS_WORDS
        return bool(plain) and not (words & _SHARE_WORDS or is_later or holds_shares(columns[at]))

    return sorted(filter(suggests, columns), key=lambda at: [*names.LABEL, table.keys[at]].index(table.keys[at]))


def _first_choice(table: Table, place: int) -> int | None:
    return table.find(*(re.sub(r"\d+", first, table.keys[place]) for first in ("", "1")))


def _is_machines(heading: str) -> bool:
    """`pred` and `model_label` are, but neither `prediction_time` nor `model`, which may hold the model's name."""
    words = {word for word in names.words(heading) if len(word) > 1 and word.isalpha()}
    if words & _CLASS_WORDS or not words - _PREDICTED - _MACHINES:
        return bool(words & _PREDICTED or (words & _MACHINES and words & _CLASS_WORDS))
    return False


def _label_column(table: Table, columns: Columns, known: Collection[str]) -> int:
    """The one that says it is the machine's, or the only one with classes that does not say it is a person's."""
    values = {at: set(map(fold, column.ids.head(1000))) for at, column in columns.items()}
    named, share = _named_labels(table, columns), find_column(table, columns, _SHARE)
    others = [at for at in columns if at != share and at not in named]
    if not (found := [at for at in named if _is_machines(table.header[at])]):
        classes = {*known, *(values[named[0]] if named else ())}
        words = [at for at in others if not is_numeric(columns[at]) and _first_choice(table, at) in (at, None)]
        found = named + [at for at in words if 2 * len(values[at] & classes) > len(values[at])]
        found = [at for at in found if _PEOPLE.isdisjoint(names.words(table.header[at]))]
    found = [at for at in found if not values[at].isdisjoint(known)] or found
    if found and is_numeric(columns[found[0]]) and values[found[0]].isdisjoint(known) and table.find("name") in others:
        found[0] = table.keys.index("name")  # As YOLO gives a class by its number too.
    if not named and not found and len(others) == 1 and not holds_shares(columns[others[0]]):
        return others[0]
    rivals = [at for at in found[1:] if _disputes(columns[at], columns[found[0]], table.header[at])]
    if found and not rivals:
        if passed := [table.header[at] for at in named if at not in found and values[at] & values[found[0]]]:
            table.note(f"The predictions are taken from {table.header[found[0]]!r}, not from {some(passed)}.")
        return found[0]
    if offered := found[:1] + rivals or [at for at in named + others if not holds_shares(columns[at])]:
        raise table.error(f"say which column holds the machine's class:{_flags(table, columns, offered)}")
    raise table.error(
        "predictions need the columns task and label, with probability if there is one, or else a column of "
        f"probabilities for each class. It has {table.listing()}."
    )


def _disputes(one: Column, other: Column, heading: str) -> bool:
    """Other names for the same classes are no second opinion, and nor is a detector's category beside a species."""
    own, theirs = np.split(Column.stack([one, other]).codes, 2)
    if np.isin(own[(own != theirs) & one.filled], theirs).any():
        return True
    return "label" in names.words(heading) and one.n_pairs(other) > min(len(one.ids), len(other.ids))


def _flags(table: Table, columns: Columns, places: list[int]) -> str:
    lines = (f"{shlex.quote(table.header[at])}  ({some(columns[at].ids.head(3))})" for at in places[:12])
    return "".join(f"\n  --prediction-label {line}" for line in lines)


def _ranked(table: Table, columns: Columns, label: int) -> Choices:
    def stem(at: int) -> set[str]:
        return set(names.words(table.header[at])) - _SHARE_WORDS - _CLASS_WORDS - _PREDICTED

    first, others = probabilities.tidy_classes(table, columns[label]), [at for at in columns if at != label]
    numeric = [at for at in others if _has_numbers(columns[at])]
    worded = [at for at in numeric if _SHARE_WORDS.intersection(names.words(table.header[at]))]
    # `bert_score` goes with `bert_label`, and with no other machine's.
    owned = [at for at in worded if stem(at) and any(stem(at) == stem(each) for each in _named_labels(table, columns))]
    own, free = [at for at in owned if stem(at) == stem(label)], [at for at in worded if at not in owned]
    share = own[0] if own else find_column(table, [at for at in others if len(columns[at].ids)], _SHARE)
    if share is None and len(free) == 1 and np.nanmax(values_of(columns[free[0]])) <= 1:
        share = free[0]
    if share is None:
        if numeric:
            unused = some([table.header[at] for at in numeric])
            table.note(f"These columns are not used: {unused}. Name a confidence 'probability'.")
        return [(first, np.ones(len(first)))]
    choices = [(first, numbers(table, columns, share))]
    if (lacking := first.filled & np.isnan(choices[0][1])).any():
        raise table.error("the probability is missing. Fill it in, or delete the row.", int(lacking.argmax()))
    while True:
        number = str(len(choices) + 1)
        named, scored = (table.find(re.sub("1|$", number, table.keys[at], count=1)) for at in (label, share))
        if named not in columns or scored not in columns:
            return choices
        choices.append((probabilities.tidy_classes(table, columns[named]), numbers(table, columns, scored)))


def _gathered(
    table: Table, task: Column, row: Ints, label: Column, share: Floats, in_parts: bool, sets: bool
) -> ClassShares:
    """Totals short of 1 stay so. Percentages and counts are scaled down."""
    probabilities.check_ids(table, task, row, "task")
    if in_parts:  # Each class counts by its surest part, and a part that is empty only if all are.
        empty = label.where(lambda text: fold(text) in NO_ANIMAL[0])
        kept = np.flatnonzero(~empty | ~np.isin(task.codes[row], task.codes[row[~empty]]))
        kept = kept[np.argsort(-share[kept], kind="stable")]
        row, label, share = row[kept], label.take(kept).compact(), share[kept]
    first = probabilities.first_entries(table, task, row, label, None if in_parts else share)
    owner = task.compact().take(row)
    code, share = owner.codes[first], share[first]
    total: Floats = np.bincount(code, share).astype(float)
    if share.max() > 1.01 and (in_parts or np.bincount(code).max() == 1 or 50 < total.max() <= 102):
        if total[code].min() <= ROUNDED_ONE or not 10 < share.max() <= 100:
            raise table.error(
                f"the probabilities run from {share.min():g} to {share.max():g}. Give all of them from 0 to 1, or all "
                "as percentages. Divide a rating by the top of its scale."
            )
        share, total = share / 100, total / 100
    if sets and share.max() <= 1 and (in_parts or total.max() > ROUNDED_ONE):
        return _as_sets(Column(code, owner.ids), label.take(first), share)
    if in_parts:
        share = _surest_first(code, share)
        total = np.bincount(code, share).astype(float)
    elif n_over := np.count_nonzero(total > ROUNDED_ONE):
        table.note(f"The probabilities of {count(int(n_over), 'task')} sum to more than 1, and were scaled down.")
    return ClassShares(code, label.codes[first], share / np.maximum(total, 1)[code], owner.ids, label.ids)


def _as_sets(task: Column, label: Column, score: Floats) -> ClassShares:
    """From the chance that each class is there, whatever else is."""
    parts: dict[int, list[Scores]] = {}
    for code, name, each in zip(task.codes.tolist(), label.ids.take(label.codes).text, score.tolist(), strict=True):
        parts.setdefault(code, []).append({name: each})
    found = ((code, held, share) for code, own in parts.items() for held, share in together(own).items())
    sets = [(code, set_name(held), share) for code, held, share in found if held and share]
    codes, names, shares = zip(*sets, strict=True)
    label = Column.of(names)
    return ClassShares(np.array(codes, np.int32), label.codes, np.array(shares), task.ids, label.ids)


def _surest_first(task: Ints, score: Floats) -> Floats:
    """Scores of different parts need not sum to 1. The highest is kept, and the others share what it leaves."""
    top = np.zeros(task.max() + 1)
    np.maximum.at(top, task, score)
    lower = score < top[task]
    room = np.maximum(1 - top, 1e-6) / np.maximum(np.bincount(task, score * lower), 1e-12)
    return np.where(lower, score * np.minimum(room, 1)[task], score)
