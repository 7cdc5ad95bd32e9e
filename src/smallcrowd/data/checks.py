"""Checks on settings, worded alike for the library and the command."""

import math
from numbers import Integral, Real

from smallcrowd.data.errors import InputError


def whole(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {limit}, not {value!r}.")
    return int(value)


def number(name: str, value: object, least: float = 0.0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) < math.inf:
        raise InputError(f"{name} must be a number of {least:g} or more, not {value!r}.")
    return float(value)


def share(name: str, value: object, *, ends: bool = False) -> float:
    """A number between 0 and 1; with `ends`, those two are allowed as well."""
    if isinstance(value, Real) and not isinstance(value, bool):
        given = float(value)
        if 0 < given < 1 or (ends and given in (0, 1)):
            return given
        if 1 < given < 100:
            raise InputError(f"{name} must lie between 0 and 1. For {given:g}%, give {given / 100:g}.")
    raise InputError(f"{name} must lie {'' if ends else 'strictly '}between 0 and 1, not {value!r}.")
