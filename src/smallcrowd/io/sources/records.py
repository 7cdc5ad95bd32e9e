"""JSON and JSON Lines as tables, and JSON inside cells."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import InputError
from smallcrowd.io import limits
from smallcrowd.io.columns import Column
from smallcrowd.io.names import WORKER, key, roles
from smallcrowd.io.table import Table

Record = dict[str, Any]
_LAX_JSON, _JSON_TEXT = json.JSONDecoder(strict=False), json.JSONEncoder(ensure_ascii=False, default=str)

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_SPACE = re.compile(r"\s*")


def _check_depth(text: str, place: str) -> None:
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return
    plain = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(plain.translate(None, _NOT_STRUCTURE).replace(b'""', b""), dtype=np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]
    steps = np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))
    if np.cumsum(steps, dtype=np.int32).max(initial=0) > limits.JSON_DEPTH:
        raise InputError(f"{place}: the JSON is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")


def parse_cell(text: str, place: str) -> Any:
    """The list or object that a cell holds as JSON; any other cell as it is."""
    if not text.startswith(("[", "{")):
        return text
    _check_depth(text, place)
    try:
        return _LAX_JSON.decode(text)
    except ValueError:
        return text


def as_cell(value: Any) -> Any:
    """Lists and objects become JSON text, as they would in a CSV file."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return _JSON_TEXT.encode(value) if isinstance(value, list | dict | tuple) else value


def flatten(record: Record, prefix: str = "") -> Record:
    """`{"info": {"answer": 1}}` becomes `{"info.answer": 1}`."""
    flat: Record = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def object_in(record: Record, name: str) -> Record:
    """Empty if the field holds anything else."""
    return value if isinstance(value := record.get(name), dict) else {}


def objects_in(record: Record, name: str) -> list[Record]:
    """Those in the field's list, such as a task's annotations."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value := record.get(name), list) else []


class RecordTable(Table):
    """A row per JSON object."""

    typed = True

    def __init__(self, name: str, records: list[Record], envelope: Record | None = None) -> None:
        self.records = records
        self.envelope = envelope or {}
        """The object that held the records, in a file that is a single one."""
        self._flat = [flatten(record) if dict in map(type, record.values()) else record for record in records]
        self._names = list(dict.fromkeys(name for record in self._flat for name in record))
        super().__init__(name, self._names)

    def _load(self, places: Sequence[int]) -> list[Column]:
        return [Column.of(_cells(self._flat, self._names[place])) for place in places]


def _cells(records: list[Record], name: str) -> list[Any]:
    values = [record.get(name) for record in records]
    kinds = set(map(type, values))
    if list in kinds or bool in kinds:
        return [json.dumps(value) if isinstance(value, bool) else as_cell(value) for value in values]
    if int in kinds and any(type(value) is int and abs(value) >= 2**63 for value in values):
        return [str(value) if type(value) is int else value for value in values]  # Too long for any frame's integers.
    return values


def is_json(start: str, suffix: str) -> bool:
    start = start.lstrip()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return re.search(r"^\s*[\[{]", start, re.MULTILINE) is not None
    return re.match(r'\{\s*["}]|\[\s*[\[{\]]', start) is not None


def json_table(path: Path, name: str) -> Table:
    text = path.read_text(encoding="utf-8-sig")
    _check_depth(text, name)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        text = re.sub(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)", _mend_surrogate, text)
    try:
        documents = list(_documents(text))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno:,}, column {error.colno:,}: this is not valid JSON ({error.msg}). "
            "If the file was cut short or edited, export it again."
        ) from error
    except ValueError as error:
        raise InputError(f"{name}: this JSON holds a number too long to read.") from error
    envelope = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else None
    if envelope is not None:
        documents = [_unwrap(envelope)]
    rows = [row for document in documents for row in (document if _is_rows(document) else [document])]
    if rows and all(isinstance(row, list) for row in rows):
        rows = [dict(zip(map(str, rows[0]), row, strict=False)) for row in rows[1:]]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(
                f'{name}, record {number:,}: expected an object such as {{"task": 1, "worker": "a", "label": "x"}}.'
            )
    return RecordTable(name, rows, envelope)


def _mend_surrogate(escape: re.Match[str]) -> str:
    """Half an emoji, left where a platform cut a text short, could not be written out again."""
    return "\ufffd" if escape[1] else escape[0]


def _is_rows(document: Any) -> bool:
    return isinstance(document, list) and (not document or isinstance(document[0], dict | list))


def _documents(text: str) -> Iterator[Any]:
    decode = json.JSONDecoder(strict=False).raw_decode
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decode(text, space.end())
        yield document


def _unwrap(document: Record) -> list[Any]:
    """The rows of a file that is a single object."""
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    if "data" in document and isinstance(document.get("columns"), list) and _is_rows(document["data"]):
        return [document["columns"], *document["data"]]
    if isinstance(document.get("data"), dict) or "completed_by" in document:
        return [document]
    nested = [value for value in lists if value and isinstance(value[0], dict)]
    if len(nested) == len(values) > 1 and nested[0][0].keys() == nested[1][0].keys():  # Each worker's, or each task's.
        role = "task" if set(map(key, nested[0][0])) & set(WORKER) else "worker"
        return [{role: name, **row} for name, rows in document.items() for row in rows if isinstance(row, dict)]
    if len(nested) == 1 or (nested and "data" in document and _is_rows(document["data"])):
        return list(nested[0] if len(nested) == 1 else document["data"])
    if lists and len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    by_column = roles(list(document)) >= 2
    if values and all(isinstance(value, dict) for value in values):
        if by_column:
            return [{name: cells.get(row) for name, cells in document.items()} for row in values[0]]
        return [
            {"id": name, **{head: _label_in(cell) for head, cell in cells.items()}} for name, cells in document.items()
        ]
    inner: list[Any] = [value for value in values if isinstance(value, dict | list)]
    wrapped = len(inner) == 1 and isinstance(inner[0], dict) and not by_column
    if wrapped and all(isinstance(each, dict | list) for each in inner[0].values()):
        return _unwrap(inner[0]) if inner[0] else [document]  # Beside a version or a date.
    return [document] if by_column else [{"id": name, "value": value} for name, value in document.items()]


def _label_in(cell: Any) -> Any:
    """Where a cell of a table that is keyed both ways also holds a time or a remark."""
    return cell["label"] if isinstance(cell, dict) and "label" in cell else cell
