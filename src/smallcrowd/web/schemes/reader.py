"""Reading a scheme, and changing its policy without disturbing its comments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from smallcrowd.data.errors import InputError, suggest
from smallcrowd.web.base import tables
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.schemes.spec import FORMAT, Spec

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def read_scheme(source: str | Path) -> str:
    """The checked text of a shipped scheme, or of a file."""
    path = SHIPPED.get(str(source), Path(source))
    if not path.exists():
        names = " or ".join(SHIPPED)
        raise InputError(f"There is no scheme {source}. Give {names}, or a TOML file.{suggest(str(source), SHIPPED)}")
    try:
        text = tables.read_text(path)
        parse_scheme(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return text


def parse_scheme(text: str) -> Spec:
    spec = tables.build(Spec, tables.parse(text, FORMAT), "The scheme")
    names = [each.name for each in spec.classes]
    Settings(**spec.settings(dict(zip(names, names, strict=True)))).checked(names)
    return spec


def with_policy(text: str, values: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    policy = document.setdefault("policy", tomlkit.table())
    for key, value in values.items():
        if value is None:
            policy.pop(key, None)
        elif policy.get(key) != value:
            policy[key] = value
    return tomlkit.dumps(document)
