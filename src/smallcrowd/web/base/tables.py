"""What the settings file and the scheme file share: a format number, and checked dataclasses."""

from typing import Any

from smallcrowd.data.errors import InputError
from smallcrowd.io import settings


def parse(text: str, newest_format: int) -> dict[str, Any]:
    table = settings.parse(text)
    version = table.pop("format", 1)
    if type(version) is not int or not 1 <= version <= newest_format:
        raise InputError(f"The file has format {version!r}, and this release reads up to {newest_format}. Upgrade it.")
    return table


def within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{name} must be between {least:g} and {most:g}, not {value!r}.")
