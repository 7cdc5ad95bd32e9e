"""The options of `read_labels`, checked, and what they do to the classes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Unpack

from smallcrowd.data import Ids, InputError, as_text, fold, suggest
from smallcrowd.io.cleaning.classes import declare, merge_spellings, rename_classes, whole_numbers
from smallcrowd.io.columns import Column
from smallcrowd.io.formats import FORMATS
from smallcrowd.io.guessing.choice import Candidate
from smallcrowd.io.keywords import Keywords, with_defaults
from smallcrowd.io.names import key
from smallcrowd.io.rows import Request, Rows
from smallcrowd.io.sources.encoding import check_encoding
from smallcrowd.io.sources.sheets import SheetChoice
from smallcrowd.io.table import Table
from smallcrowd.io.values import NOTHING_HERE


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    matches: Callable[[Table, Request], object]
    read: Callable[[Table, Request], Rows | None]
    """Gives `None` for a file that only accompanies another."""
    propose: Callable[[Table, Request], Iterable[Candidate]]

    @classmethod
    def named(cls, name: str) -> "Format":
        found = next((each for each in FORMATS if key(each) == key(name)), None)
        if found is None:
            raise InputError(f"There is no format {name!r}.{suggest(name, FORMATS)} Choose from {', '.join(FORMATS)}.")
        module = import_module(f"smallcrowd.io.formats.{found}")
        matches, propose = (getattr(module, name, lambda *_: ()) for name in ("matches", "propose"))
        return cls(found, FORMATS[found], matches, module.read, propose)


def field_names(keep: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, keep.split(",") if isinstance(keep, str) else keep))))


def _listed(value: Any) -> Iterable[Any]:
    if value is None:
        return ()
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True)
class Options:
    forced: Format | None
    asked: Request
    declared: Ids | None
    renamed: Mapping[str, Any]
    duplicates: str
    encoding: str | None
    sheets: SheetChoice

    @classmethod
    def of(cls, **keywords: Unpack[Keywords]) -> "Options":
        given = SimpleNamespace(**with_defaults(keywords))
        if given.duplicates not in ("first", "last", "all"):
            raise InputError(f"--duplicates must be first, last or all, not {given.duplicates!r}.")
        declared = None if given.classes is None else declare(given.classes)
        renamed = {as_text(old).strip(): new for old, new in (given.rename or {}).items()}
        # An option that `Request` has a field for is the name of something in the file.
        named: dict[str, Any] = {
            name: as_text(value)
            for name, value in keywords.items()
            if value is not None and name not in ("keep", "multiple") and name in Request.__annotations__
        }
        asked = Request(
            **named,
            keep=frozenset(map(fold, [*renamed, *(declared.text if declared else ())])),
            ignored=frozenset(fold(as_text(value)) for value in _listed(given.ignore_label)),
            multiple=True,
            sets=given.multiple,
            forced=given.format is not None,
            repeats_expected=given.duplicates != "first",
            fields=tuple(field_names(given.keep or ())),
        )
        forced = None if given.format is None else Format.named(given.format)
        encoding = None if given.encoding is None else check_encoding(given.encoding)
        columns = [name for name in (asked.task, asked.worker, asked.answer) if name is not None]
        sheets = SheetChoice(None if given.worksheet is None else as_text(given.worksheet), columns)
        return cls(forced, asked, declared, renamed, given.duplicates, encoding, sheets)

    def request(self, tables: Sequence[Table]) -> Request:
        return replace(self.asked, tables=tables)

    @property
    def remembered(self) -> dict[str, Any]:
        """The fields of `Labels` by which gold is read as the labels were."""
        named = (("task", self.asked.task), ("label", self.asked.label or self.asked.question))
        headings = {role: name for role, name in named if name is not None}
        return {"renamed": self.renamed, "ignored": self.asked.ignored, "headings": headings, "encoding": self.encoding}

    @property
    def nothing(self) -> str:
        """The class of an empty picture, after renaming."""
        return as_text(next((new for old, new in self.renamed.items() if fold(old) == NOTHING_HERE), NOTHING_HERE))

    def rename(self, label: Column, *, in_memory: bool = False) -> Column:
        return rename_classes(label if in_memory else whole_numbers(label), self.renamed, self.asked.ignored)

    def merge_spellings(self, label: Column) -> tuple[Column, list[str]]:
        return merge_spellings(label, {as_text(new) for new in self.renamed.values()})

    def note_unused_names(self, given: Ids, notes: list[str]) -> None:
        if not self.renamed and not self.asked.ignored:
            return
        present = {fold(text) for text in [*given.text, *map(as_text, self.renamed.values())]}
        for flag, wanted in (
            ("--rename", [old for old, new in self.renamed.items() if old != as_text(new)]),
            ("--ignore-label", sorted(self.asked.ignored)),
        ):
            for name in wanted:
                if fold(name) not in present:
                    notes.append(f"No label is {name!r}, which {flag} names.{suggest(name, given.text[:5000])}")
