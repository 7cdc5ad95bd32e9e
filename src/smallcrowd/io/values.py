"""What a cell means: a missing value, a flag, an id, or one answer."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from smallcrowd.data import NOTHING_HERE as NOTHING_HERE
from smallcrowd.data import Bools, Ids, count, fold, some
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.sources.records import as_cell, parse_cell
from smallcrowd.io.table import Table

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N"})
"""How R, pandas, Python, databases and spreadsheets write a missing value. `none` is too often a class."""
TRUE = ("true", "t", "1", "yes")
_DRAWN = frozenset({"x", "x1", "tool", "points", "start"})
_CHOSEN = ("choice", "choices", "label", "rating", "number", "value", "selection")
ERRORS = frozenset({"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"})
_GAPS = MISSING | ERRORS
_NUMBER_MARKS = ("E+", *".,+ '\xa0\u202f\u2019")
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})")
_EXPONENT = re.compile(r"-?\d(?:[.,](\d{1,20}))?[eE]\+(\d\d)")
_FRACTION = re.compile(r"-?\d+(?:[.,]\d+|(?:[.,]\d+)?[eE]\+\d\d)")
_GROUPED = re.compile(r"0|[1-9]\d{0,2}(?:[.,' \xa0\u202f\u2019]\d{3})*")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def without_missing(table: Table, column: Column) -> Column:
    """For a platform's own fields, in which `NA` or `None` can only mean missing."""
    return column if table.typed else column.map(lambda value: None if value in MISSING else value)


def says(columns: Mapping[int, Column], place: int | None, *words: str) -> Bools:
    """The rows in which a status, if the table has that column, is one of these folded words."""
    return np.zeros(len(next(iter(columns.values()))), dtype=bool) if place is None else columns[place].among(*words)


def whole(text: str) -> str:
    """`3` for `3.0` or `3.00e+00`. `3.000` may be three thousand, and `1.2E+17` has lost digits, so both stay."""
    if found := _WHOLE.fullmatch(text):
        return found[1]
    found = _EXPONENT.fullmatch(text)
    if found and len(found[1] or "") >= int(found[2]):
        number = Decimal(text.replace(",", "."))
        return str(int(number)) if number == int(number) else text
    return text


def tidy_ids(table: Table, column: Column, what: str) -> Column:
    """Ids of tasks or workers, without the number formats that spreadsheets and data frames give them."""
    ids, values = column.ids, column.ids.values
    if table.in_memory:
        return column
    if values.dtype.kind == "f":
        are_whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
        return Column(column.codes, Ids(values.astype(np.int64))) if are_whole else column
    if table.typed or not ids.may_be_text or not len(values) or not isinstance(values[0], str):
        return column
    words, marks = set[str](), set[str]()
    for texts in ids.batches():
        words |= _GAPS.intersection(texts)
        marks.update(filter("".join(texts).__contains__, _NUMBER_MARKS))
    for word in sorted(words):
        table.note(f"{word!r} is read as the id of one {what}. If it means that the id is missing, empty the cell.")
    if not marks:
        return column
    if "E+" in marks and (rounded := [text for text in ids.each() if _ROUNDED.fullmatch(whole(text))]):
        raise table.error(
            f"a spreadsheet has rounded long {what} ids, such as {some(rounded, 1)}, so different ones may "
            "have merged. Use the original file, or format the column as text before saving."
        )
    if all(map(_GROUPED.fullmatch, ids.each())):
        example = next(text for text in ids.each() if not text.isdecimal())
        if "." in marks:
            table.note(f"Ids such as {example!r} are kept as written. If the point marks thousands, save without it.")
            return column
        table.note(f"Ids such as {example!r} are read without the thousands separator.")
        return column.map(lambda text: re.sub(r"\D", "", text))
    # Beside real decimals, as in section numbers, `1.0` is an id of its own.
    are_whole = {whole(text) != text for text in filter(_FRACTION.fullmatch, ids.each())}
    return column.map(whole) if are_whole == {True} else column


def drop_missing_words(table: Table, column: Column, keep: Collection[str]) -> Column:
    """Without the words for a missing value, unless kept by name (folded) or also written as a plain word."""
    if table.typed or _GAPS.isdisjoint(column.ids.text):
        return column
    words = {fold(text) for text in column.ids.text if text not in _GAPS} | set(keep)
    gone = {text for text in _GAPS.intersection(column.ids.text) if fold(text) not in words}
    table.missing_words.update(gone)
    return column.mark(column.where(gone.__contains__), Aside.MISSING_WORD)


def note_missing_words(table: Table, label: Column, advice: str) -> Column:
    """Tells of the words that were taken as missing in the column that was chosen, and makes those rows empty."""
    if (rows := label.codes == Aside.MISSING_WORD).any():
        words = sorted(table.missing_words)
        table.note(f"{count(int(rows.sum()), 'cell')} with {some(words)} counted as empty. {advice.format(words[0])}")
    return label.mark(rows, Aside.EMPTY)


def one_answer(value: Any) -> Any:
    """The single class in a JSON value, or the `Aside` that says why there is none. One given twice is one."""
    names = list({fold(str(name)): name for name, _ in choices(value) if name is not None}.values())
    if any(name is Aside.NOT_A_CLASS for name in names):
        return Aside.NOT_A_CLASS
    return Aside.MULTIPLE_ANSWERS if len(names) > 1 else names[0] if names else Aside.EMPTY


def whole_answer(value: Any) -> Any:
    """As `one_answer`, where several classes may be named. More than one plain name becomes a JSON list."""
    found = list(choices(value))
    named = [(name, follow_ups) for name, follow_ups in found if name is not None]
    if any(name is Aside.NOT_A_CLASS for name, _ in named):
        return Aside.NOT_A_CLASS
    if not named:
        return Aside.NO_CHOICE if found else Aside.EMPTY
    if len(named) == 1 and not named[0][1] and not re.search(r"^\[|;", str(named[0][0])):
        return named[0][0]
    return as_cell([{"choice": name, "answers": follow_ups} if follow_ups else name for name, follow_ups in named])


def choices(value: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each class in a JSON value, with the answers to its follow-up questions. An empty list gives the class `None`."""
    if isinstance(value, list):
        for each in value:
            yield from choices(each)
        if not value:
            yield None, {}
    elif isinstance(value, dict):
        follow_ups = given if isinstance(given := value.get("answers"), dict) else {}
        if isinstance(name := value.get("choice"), str) and name.strip() and _DRAWN.isdisjoint(value):
            yield name.strip(), follow_ups  # A survey's choice, of which an export has millions.
        else:
            yield from ((name, follow_ups) for name, _ in choices(_chosen_in(value)))
    elif isinstance(value, bool):
        yield "true" if value else "false", {}
    elif isinstance(value, str):
        if value.strip():
            yield value.strip(), {}
    elif value is not None:
        yield str(value) if isinstance(value, int) and abs(value) >= 2**63 else value, {}


def _chosen_in(value: dict[str, Any]) -> Any:
    if all(isinstance(ticked, bool) for ticked in value.values()):
        return [name for name, ticked in value.items() if ticked] if value else None
    if not _DRAWN.isdisjoint(value):
        return Aside.NOT_A_CLASS
    if "taxonomy" in value:  # Each choice is a path from the root.
        paths = value["taxonomy"]
        if not isinstance(paths, list) or not all(isinstance(path, list) for path in paths):
            return Aside.NOT_A_CLASS
        return [" > ".join(map(str, path)) for path in paths]
    return next((value[name] for name in _CHOSEN if name in value), Aside.NOT_A_CLASS)


def structure(table: Table, value: Any) -> Any:
    """The list or object in a cell, written as JSON or as Python prints it; any other cell as it is."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    parsed = parse_cell(value, table.name)
    if isinstance(parsed, str) and "'" in value and len(value) < 100_000:
        try:
            literal = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return value
        return literal if isinstance(literal, list | dict) else value
    return parsed


def answers(table: Table, column: Column, answer_in: Callable[[Any], Any] = one_answer) -> Column:
    """With each cell that holds a list or an object replaced by its answer."""

    def answer(value: Any) -> Any:
        parsed = structure(table, value)
        return value if parsed is value else answer_in(parsed)

    return column.map(answer) if column.ids.may_be_text else column


def fields_of(cells: Column, objects: list[dict[str, Any]]) -> dict[str, Column]:
    """A column for each field, given the object that each distinct cell holds."""
    names = dict.fromkeys(name for fields in objects for name in fields)
    found = {name: Column.of(as_cell(fields.get(name)) for fields in objects) for name in names}
    return {name: cells.recode(field.codes, field.ids) for name, field in found.items()}
