"""Reading request bodies and writing answers.

Bodies are read here, not by django-ninja, so that they have a limit of their own and a fault is named by its place.
"""

from collections.abc import Callable, Mapping
from functools import cache, wraps
from typing import Annotated, Any, TypeVar, cast, get_origin
from urllib.parse import quote

import numpy as np
from django.http import HttpRequest, HttpResponse
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from smallcrowd.data import InputError

T = TypeVar("T")
MOST_BYTES = 16_000_000
MOST_ITEMS = 50_000
BATCH = Field(max_length=MOST_ITEMS, fail_fast=True)
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)).difference(b'[]{},"'))


class Refused(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def answer(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> HttpResponse:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return HttpResponse(to_json(content), content_type="application/json", status=status, headers=headers)


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> HttpResponse:
    return answer({"detail": message.encode(errors="replace").decode()}, status, headers)


def read_json(request: HttpRequest) -> Any:
    """Whatever the content type says, since `curl -d` calls everything a form."""
    if (size := int(request.META.get("CONTENT_LENGTH") or 0)) > MOST_BYTES:
        raise Refused(413, f"The body has {size:,} bytes, and the limit is {MOST_BYTES:,}. Send smaller batches.")
    body = request.read(MOST_BYTES).removeprefix(b"\xef\xbb\xbf")
    if body.count(b",") >= MOST_ITEMS and (items := _count_items(body)) > MOST_ITEMS:
        raise Refused(413, f"The list has {items:,} items, and the limit is {MOST_ITEMS:,}. Split it.")
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise Refused(400, f"The body is not JSON in UTF-8: {error}.") from None


def _count_items(body: bytes) -> int:
    """In the list that the body is, or that it holds. Parsed, a body can take 25 times its size."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(_BRACES_AS_BRACKETS, _NOT_STRUCTURE), dtype="S1")
    marks = marks[~np.logical_xor.accumulate(marks == b'"')]
    depth = np.cumsum((marks == b"[").view(np.int8) - (marks == b"]").view(np.int8), dtype=np.int8)
    return 1 + int(np.count_nonzero((marks == b",") & (depth == (1 if body.lstrip().startswith(b"[") else 2))))


def naming_ignored_parameters(route: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """In a header, since a refusal would break clients that have always sent them."""

    @wraps(route)
    def named(request: HttpRequest, **known: Any) -> HttpResponse:
        response = route(request, **known)
        if ignored := [quote(name[:60], safe="") for name in request.GET if name not in known]:
            response["Ignored-Parameters"] = ", ".join(ignored[:10])
        return response

    return named


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[shape, BATCH] if get_origin(shape) is list else shape)


def one_or_many(request: HttpRequest, shape: type[T], item: str) -> tuple[list[T], bool]:
    """The items of the body, and whether it is a list."""
    if isinstance(content := read_json(request), list):
        return checked(list[shape], content, item), True  # type: ignore[valid-type]
    return [checked(shape, content)], False


def checked(shape: type[T], content: Any, item: str = "Item") -> T:
    try:
        return cast(T, _adapter(cast(Any, shape)).validate_python(content))
    except ValidationError as error:
        raise InputError(describe(error.errors(include_input=False)[0], item)) from None


def describe(fault: Mapping[str, Any], item: str = "Item") -> str:
    place = [f"{item} {part + 1:,}" if isinstance(part, int) else part[:60] for part in fault["loc"]]
    cause = "Give an object" if fault["type"] in ("model_type", "dict_type") else fault["msg"]
    return f"{', '.join(place) or 'The body'}: {cause.removeprefix('Value error, ')}."


def body_of(*shapes: Any) -> dict[str, Any]:
    """The OpenAPI description of a body with any of these shapes."""
    schemas = [_inlined(own := _adapter(each).json_schema(), own.pop("$defs", {})) for each in shapes]
    schema = schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _inlined(schema: Any, named: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(each, named) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(named[schema["$ref"].rpartition("/")[2]], named)
    return {key: _inlined(value, named) for key, value in schema.items()}
