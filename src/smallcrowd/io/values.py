"""What a cell means: a missing value, a flag, an id, or one answer."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Bools
from smallcrowd.data.errors import count, some
from smallcrowd.data.ids import Ids, fold
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.sources.records import as_cell, parse_cell
from smallcrowd.io.table import Table

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N"})
"""How R, pandas, Python, databases and spreadsheets write a missing value. `none` is too often a class."""
NOTHING_HERE = "nothing here"
"""The class of an answer that chooses nothing."""
_DRAWN = frozenset({"x", "x1", "tool", "points", "start"})
_CHOSEN = ("choice", "choices", "label", "rating", "number", "value", "selection")
ERRORS = frozenset({"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"})
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})")
_EXPONENT = re.compile(r"-?\d(?:[.,](\d{1,20}))?[eE]\+(\d\d)")
_FRACTION = re.compile(r"-?\d+(?:[.,]\d+|(?:[.,]\d+)?[eE]\+\d\d)")
_GROUPED = re.compile(r"0|[1-9]\d{0,2}(?:[.,' \xa0\u202f\u2019]\d{3})*")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def without_missing(table: Table, column: Column) -> Column:
    """For a platform's own fields, in which `NA` or `None` can only mean missing."""
    return column if table.typed else column.map(lambda value: None if value in MISSING else value)


def is_true(column: Column) -> Bools:
    return column.where(lambda text: fold(text) in ("true", "t", "1", "yes"))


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
    if table.in_memory:
        return column
    style = IdStyle.of(table, column.ids)
    style.tell(table, what)
    return style.tidy(column)


@dataclass(frozen=True)
class IdStyle:
    """How a column's ids are written. The styles of its parts, joined in order, give that of the whole."""

    floats: bool = False
    fractional: bool = False
    """Whether any id is a number that is not whole."""
    words: frozenset[str] = frozenset()
    """Those that elsewhere mean a missing value."""
    rounded: tuple[str, ...] = ()
    marked: bool = False
    """Whether any id has a character that number formats use."""
    point: bool = False
    grouped: bool = True
    """Whether all could be numbers with a thousands separator."""
    example: str = ""
    decimals: bool = False

    @classmethod
    def of(cls, table: Table, ids: Ids) -> "IdStyle":
        values = ids.values
        if values.dtype.kind == "f":
            return cls(True, not ((np.abs(values) < 2**53).all() and (values == np.round(values)).all()))
        if table.typed or not ids.may_be_text or not len(values) or not isinstance(values[0], str):
            return cls()
        return reduce(cls.join, map(cls._of_text, ids.batches()))

    @classmethod
    def _of_text(cls, texts: list[str]) -> "IdStyle":
        joined = "".join(texts)
        marked = any(mark in joined for mark in ".,+ '\xa0\u202f\u2019")
        grouped = all(map(_GROUPED.fullmatch, texts))
        decimals = list(filter(_FRACTION.fullmatch, texts)) if marked else []
        return cls(
            fractional=any(whole(text) == text for text in decimals),
            words=(MISSING | ERRORS).intersection(texts),
            rounded=tuple(text for text in texts if _ROUNDED.fullmatch(whole(text))) if "E+" in joined else (),
            marked=marked,
            point="." in joined,
            grouped=grouped,
            example=next((text for text in texts if not text.isdecimal()), "") if grouped else "",
            decimals=bool(decimals),
        )

    def join(self, later: "IdStyle") -> "IdStyle":
        return IdStyle(
            self.floats or later.floats,
            self.fractional or later.fractional,
            self.words | later.words,
            tuple(dict.fromkeys(self.rounded + later.rounded)) if later.rounded else self.rounded,
            self.marked or later.marked,
            self.point or later.point,
            self.grouped and later.grouped,
            self.example or later.example,
            self.decimals or later.decimals,
        )

    def tell(self, table: Table, what: str) -> None:
        for word in sorted(self.words):
            table.note(f"{word!r} is read as the id of one {what}. If it means that the id is missing, empty the cell.")
        if self.rounded:
            raise table.error(
                f"a spreadsheet has rounded long {what} ids, such as {some(self.rounded, 1)}, so different ones may "
                "have merged. Use the original file, or format the column as text before saving."
            )
        if self.marked and self.grouped:
            kept = "are kept as written. If the point marks thousands, save without it."
            table.note(
                f"Ids such as {self.example!r} {kept if self.point else 'are read without the thousands separator.'}"
            )

    def tidy(self, column: Column) -> Column:
        if self.floats:
            return column if self.fractional else Column(column.codes, Ids(column.ids.values.astype(np.int64)))
        if self.marked and self.grouped:
            return column if self.point else column.map(lambda text: re.sub(r"\D", "", text))
        # Beside real decimals, as in section numbers, `1.0` is an id of its own.
        return column.map(whole) if self.decimals and not self.fractional else column


def drop_missing_words(table: Table, column: Column, keep: Collection[str]) -> Column:
    """Without the words for a missing value, unless kept by name (folded) or also written as a plain word."""
    if table.typed:
        return column
    texts = column.ids.text
    gone = [code for code, text in enumerate(texts) if text in MISSING or text in ERRORS]
    if not gone:
        return column
    words = {fold(text) for text in texts if text not in MISSING and text not in ERRORS} | set(keep)
    lookup = np.arange(len(texts), dtype=np.int32)
    for code in gone:
        if fold(texts[code]) not in words:
            lookup[code] = Aside.MISSING_WORD
            table.missing_words.add(texts[code])
    return column.recode(lookup, column.ids)


def note_missing_words(table: Table, label: Column, advice: str) -> Column:
    """Tells of the words that were taken as missing in the column that was chosen, and makes those rows empty."""
    rows = label.codes == Aside.MISSING_WORD
    tell_missing_words(table, int(rows.sum()), advice)
    return label.mark(rows, Aside.EMPTY)


def tell_missing_words(table: Table, cells: int, advice: str) -> None:
    if cells:
        words = sorted(table.missing_words)
        table.note(f"{count(cells, 'cell')} with {some(words)} counted as empty. {advice.format(words[0])}")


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
        return NOTHING_HERE if found else Aside.EMPTY
    if len(named) == 1 and not named[0][1] and not re.search(r"^\[|;", str(named[0][0])):
        return named[0][0]
    return as_cell([{"choice": name, "answers": follow_ups} if follow_ups else name for name, follow_ups in named])


def split_list(text: str) -> list[str]:
    """The names in `a;b`."""
    return [name.strip() for name in text.split(";") if name.strip()]


def choices(value: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each class in a JSON value, with the answers to its follow-up questions. An empty list gives the class `None`."""
    if isinstance(value, list):
        for each in value:
            yield from choices(each)
        if not value:
            yield None, {}
    elif isinstance(value, dict):
        follow_ups = value.get("answers")
        for name, _ in choices(_chosen_in(value)):
            yield name, follow_ups if isinstance(follow_ups, dict) else {}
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
