"""Zooniverse's older surveys drop the vowels from their keys, so one export can have both `GRFF` and `GIRAFFE`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from smallcrowd.data import NOTHING_HERE, fold, some
from smallcrowd.io.options import Options


def merging_old_codes(options: Options, classes: list[str], replies: list[dict[str, Any]], notes: list[str]) -> Options:
    """Classes are merged by renaming, which gold and predictions follow. The follow-up `replies` are changed."""
    questions, merged = set[str]().union(*replies), list[str]()
    # `B` and `AB` may be two answers. Only a longer code shows that the export has an older survey in it.
    old = any(len(code) > 2 and code in {*classes, *questions} for code in map(_code, _full({*classes, *questions})))

    def twins(codes: Iterable[Any], names: Iterable[Any]) -> dict[str, str]:
        found, full = {}, _full(names)
        for code in sorted({*map(_code, full)}.intersection(codes)):
            forms = [name for name in full if _code(name) == code and fold(code) not in options.asked.keep]
            if old and len(forms) == 1:
                found[code] = forms[0]
                merged.append(f"{code} as {forms[0]}")
            elif forms:
                notes.append(f"Is {code} {some(forms)} without its vowels? If so, add --rename {code}={forms[0]}.")
        return found

    new = twins(classes, classes)
    if blank := [name for name in ("NOTHINGHERE", "NTHNGHR") if name in classes and (old or NOTHING_HERE in classes)]:
        new |= {name: NOTHING_HERE for name in blank if fold(name) not in options.asked.keep}
    for code, name in twins(questions, questions).items():
        ticks = twins(*([tick for each in replies for tick in _listed(each.get(own))] for own in (code, name)))
        for each in (each for each in replies if code in each):
            each[name] = [ticks.get(tick, tick) for tick in _listed(each.pop(code))] or None
    if merged:
        notes.append(f"Older surveys drop vowels. Read {', '.join(dict.fromkeys(merged))}.")
    loose = {fold(name): meant for name, meant in options.renamed.items()}
    renamed = {code: loose.get(fold(name), name) for code, name in new.items()}
    return replace(options, renamed=renamed | {**options.renamed})


def _code(name: str) -> str:
    return re.sub("[AEIOUY]", "", name)


def _full(names: Iterable[Any]) -> list[str]:
    return sorted({name for name in names if str(name).isupper() and _code(name) != name})


def _listed(reply: Any) -> list[str]:
    return [str(each) for each in (reply if isinstance(reply, list) else [reply]) if each not in (None, "")]
