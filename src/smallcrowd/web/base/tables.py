"""What the settings file and the scheme file share: a format number, and conditions on keys."""

from typing import Annotated, Any

from smallcrowd.data import InputError
from smallcrowd.io import settings
from smallcrowd.io.settings import Must

_LINE = Must(
    "one line of 1 to 120 printable characters", lambda text: text.strip() and len(text) <= 120 and text.isprintable()
)
Line = Annotated[str, _LINE]
LineOrEmpty = Annotated[str, Must(_LINE.be, lambda text: not text or _LINE.test(text))]


def parse(text: str, newest_format: int) -> dict[str, Any]:
    table = settings.parse(text)
    version = table.pop("format", 1)
    if type(version) is not int or not 1 <= version <= newest_format:
        raise InputError(f"The file has format {version!r}, and this release reads up to {newest_format}. Upgrade it.")
    return table


def between(least: float, most: float) -> Must:
    return Must(f"between {least:g} and {most:g}", lambda value: least <= value <= most)


def one_of(*choices: str) -> Must:
    *first, last = (f'"{each}"' for each in choices)
    return Must(f"{', '.join(first)} or {last}", lambda value: value in choices)


def within(name: str, value: float, least: float, most: float) -> None:
    """For what is not one key's own value, such as the length of a list."""
    if not least <= value <= most:
        raise InputError(f"{name} must be between {least:g} and {most:g}, not {value!r}.")
