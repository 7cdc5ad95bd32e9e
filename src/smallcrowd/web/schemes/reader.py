"""Reading a scheme, remarking on it, and changing its policy without disturbing its comments."""

from collections.abc import Mapping
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any

import tomlkit

from smallcrowd.data import InputError, some, suggest
from smallcrowd.io.settings import build, read_text
from smallcrowd.web.base import tables
from smallcrowd.web.consensus import Settings
from smallcrowd.web.schemes.spec import FORMAT, SchemeClass, Spec

MOST_PAIRS = 30
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def read_scheme(source: str | Path) -> str:
    """The checked text of a shipped scheme, or of a file."""
    path = SHIPPED.get(str(source), Path(source))
    if not path.exists():
        names = " or ".join(SHIPPED)
        raise InputError(f"There is no scheme {source}. Give {names}, or a TOML file.{suggest(str(source), SHIPPED)}")
    try:
        text = read_text(path)
        parse_scheme(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return text


def parse_scheme(text: str) -> Spec:
    spec = build(Spec, tables.parse(text, FORMAT), "The scheme")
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


def remarks_on(spec: Spec) -> list[str]:
    """What a valid feature table still cannot do."""
    if not spec.features:
        return []
    usable = [each for each in spec.classes if not (each.unusable or each.retired or spec.is_group(each))]
    pairs = filter(None, (_alike(*pair) for pair in combinations([each for each in usable if each.looks], 2)))
    remarks = list(islice(pairs, MOST_PAIRS))
    if next(pairs, None):
        remarks.append("There are more pairs that the features cannot tell apart.")
    if bare := [each.name for each in usable if not each.looks]:
        remarks.append(f"No features are given for {some(bare)}, so the key never rules them out.")
    return remarks


def _alike(first: SchemeClass, second: SchemeClass) -> str:
    same = [(one, other) for one, other in product(first.looks, second.looks) if not one.differences(other)]
    if not same:
        return ""
    forms = (", ".join(dict.fromkeys(look.name for look in looks)) for looks in zip(*same, strict=True))
    names = (f"{each.name} ({own})" if own else each.name for each, own in zip((first, second), forms, strict=True))
    return f"The features cannot always tell {' from '.join(names)}."
