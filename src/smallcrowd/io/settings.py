"""TOML files of settings, as dataclasses whose types msgspec has checked: a policy, a site's settings, a scheme."""

import dataclasses
import sys
import tomllib
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from smallcrowd.data import InputError, suggest
from smallcrowd.io.sources import encoding

T = TypeVar("T")
MOST_BYTES = 2_000_000
_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false", tuple: "a list"}
_FINITE = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_WITHOUT_NUL = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]
_hints: Callable[[Any], dict[str, Any]] = cache(partial(get_type_hints, include_extras=True))


class Must(NamedTuple):
    """A condition on a key, as in `Annotated[int, Must("even", lambda number: number % 2 == 0)]`."""

    be: str
    test: Callable[[Any], object]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"The file is larger than {MOST_BYTES // 10**6} MB.")
        return encoding.read_text(path)
    except OSError as error:
        raise InputError(f"The file cannot be read ({error.strerror}).") from error


def parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid TOML: {error}. Put quotes around names with spaces.") from error


def build(shape: type[T], table: Any, where: str) -> T:
    """A dataclass from a table. An unknown key is probably misspelt, so it is refused."""
    fields = {each.name: each for each in dataclasses.fields(shape)}  # type: ignore[arg-type]
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be a table with some of the keys {', '.join(fields)}.")
    for key in table:
        if key not in fields:
            advice = f"{suggest(str(key), fields)} The keys are {', '.join(fields)}."
            raise InputError(f"{where} has no key {key!r}.{advice}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{where} needs the key {name!r}.")
    return shape(**{key: _value(_hints(shape)[key], value, key, where) for key, value in table.items()})


def _value(hint: Any, value: Any, key: str, where: str) -> Any:
    """Tables are entered here and not by msgspec, which passes over unknown keys and does not tell a table's name."""
    kind = get_args(hint)[0] if type(None) in get_args(hint) and value is not None else hint
    if get_origin(kind) is Annotated:
        plain, must = get_args(kind)
        if not must.test(converted := _value(plain, value, key, where)):
            raise InputError(f"{where}: {key} must be {must.be}, not {value!r:.200}.")
        return converted
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        named = f" {value['name']!r}" if isinstance(value, dict) and "name" in value else ""
        return build(kind, value, f"[{key}]{named}")
    if get_origin(kind) is tuple and isinstance(value, list):
        what = f"each item of {key}" if get_origin(each := get_args(kind)[0]) is Annotated else key
        return tuple(_value(each, item, what, where) for item in value)
    if get_origin(kind) is dict and isinstance(value, dict) and get_origin(each := get_args(kind)[1]) is Annotated:
        return {name: _value(each, item, f"{name!r} in {key}", where) for name, item in value.items()}
    exact = {float: _FINITE, str: _WITHOUT_NUL}.get(kind, kind)
    try:
        return msgspec.convert(value.item() if hasattr(value, "item") else value, exact)
    except msgspec.ValidationError as error:
        wanted = _WORDS.get(get_origin(kind) or kind, "a table" if not isinstance(value, dict) else "a table of texts")
        raise InputError(f"{where}: {key} must be {wanted}, not {value!r}.") from error
