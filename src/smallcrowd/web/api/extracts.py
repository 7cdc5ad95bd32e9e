"""What Caesar's extracts, or a Zooniverse export, say that each volunteer answered."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from smallcrowd.data import InputError, as_text, some
from smallcrowd.io.columns import Aside
from smallcrowd.io.formats import zooniverse
from smallcrowd.io.read import open_labels
from smallcrowd.io.rows import Request, require
from smallcrowd.io.sources.records import parse_cell
from smallcrowd.io.values import NOTHING_HERE, choices, without_missing
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.api.schemas import Extract
from smallcrowd.web.consensus import KEY_LENGTH

_NAMED_ANSWER = ("choice", "answer")
"""Where aggregation-for-caesar's survey extractor puts the answer, and where a pluck-field extractor is to."""
EMPTY_OR_UNSEEN = "empty or never shown"
"""Caesar sends the same for both. An export has the first as `NOTHING_HERE`, and the second as no answer at all."""


class Answer(NamedTuple):
    subject: str
    worker: str
    text: str
    """Several are `a;b`. It is empty where the volunteer gave none, or several where the project takes one."""


class Unreadable(Exception):
    """Caesar is set up in a way that gives no labels. It never shows a refusal, so the message is kept instead."""


def answers_in(extracts: Sequence[Extract], wanted: str | None, shown: str | None, naming: Naming) -> list[Answer]:
    """Those of the extractor that is wanted, or else of the one that can be meant.

    The extractor `shown` has an extract for just those classifications in which the volunteer met the task.
    """
    met = {each.classification_id for each in extracts if each.extractor_key == shown}
    extracts = [each for each in extracts if shown is None or each.extractor_key != shown]
    chosen = [each for each in extracts if wanted in (None, each.extractor_key)]
    keys = list(dict.fromkeys(each.extractor_key for each in chosen or extracts))
    if not chosen:
        raise Unreadable(f"The reducer's address names the extractor {some([wanted])}, but Caesar sent {some(keys)}.")
    read = [(each, text) for each in chosen if (text := _text_of(each.data, naming.multiple)) is not None]
    if not read:
        raise Unreadable(
            f"No answer could be read from the extractor {some(keys)}. Use a question or survey extractor."
        )
    keys = list(dict.fromkeys(each.extractor_key for each, _ in read))
    known = {each.extractor_key for each, text in read if each.data and text and naming.knows_from_caesar(text)}
    keys = [key for key in keys if key in known] or keys
    if len(keys) > 1:
        raise Unreadable(
            f"Answers came from several extractors: {some(keys)}. Add ?extractor=KEY to the reducer's address."
        )
    read = [(each, text) for each, text in read if each.extractor_key in keys]
    if shown is not None:
        if {text for each, text in read if each.classification_id not in met} - {EMPTY_OR_UNSEEN, NOTHING_HERE}:
            raise Unreadable(f"An answer came without an extract from {some([shown])}. Check the reducer's filter.")
        read = [(each, text) for each, text in read if each.classification_id in met]
        read = [(each, NOTHING_HERE if text == EMPTY_OR_UNSEEN else text) for each, text in read]
    return [Answer(each.subject_id, _worker(each.user_id, each.classification_id), text) for each, text in read]


def _worker(user: str | None, classification: str) -> str:
    return user or f"anonymous-{classification}"


def _text_of(data: object, multiple: bool) -> str | None:
    """None for data that holds no answers, such as a drawing's."""
    if data is None:
        return ""
    if isinstance(data, list):
        texts = [_text_of(each, multiple) for each in data] or [EMPTY_OR_UNSEEN]
        return None if None in texts else _joined(texts, multiple)
    if not isinstance(data, dict):
        return None
    if "aggregation_version" in data:
        # That extractor writes None for a question that was left unanswered.
        data = {"" if key == "None" else key: value for key, value in data.items() if key != "aggregation_version"}
    if not data:
        return EMPTY_OR_UNSEEN
    if key := next((key for key in _NAMED_ANSWER if key in data), None):
        named = data[key] if isinstance(data[key], list) else [] if data[key] is None else [data[key]]
        if not all(type(each) in (str, int) for each in named):
            return None
        data = Counter(map(str, named))
    if not all(type(number) is int for number in data.values()):
        return None
    return _joined((text.strip().replace("\0", "")[:KEY_LENGTH] for text in data if data[text] > 0), multiple)


def _joined(names: Iterable[str | None], multiple: bool) -> str:
    given = sorted(set(filter(None, names)))
    return ";".join(given) if multiple or len(given) == 1 else ""


def answers_in_export(path: Path, workflow: str | None, question: str | None, multiple: bool) -> Iterator[Answer]:
    """Volunteers are named as in extracts, so that a classification that comes both ways counts once."""
    request = Request(worker="user_id", workflow=workflow, question=question, multiple=multiple)
    with open_labels(path) as tables:
        for table in tables:
            if not zooniverse.matches(table, request):
                raise InputError(f"{table.name} is no Zooniverse classification export.")
            rows = zooniverse.read(table, request)
            places = require(table, "a Zooniverse classification export", "user_id", "classification_id")
            users, numbers = map(table.columns(places).__getitem__, places)
            users, texts = without_missing(table, users), rows.label.ids.text
            if multiple:
                listed = (parse_cell(text, table.name) if text[:1] == "[" else text for text in texts)
                texts = [_joined((as_text(name) for name, _ in choices(each)), multiple) for each in listed]
            for row, (code, _) in enumerate(zip(rows.label.codes.tolist(), numbers.codes, strict=True)):
                if code >= 0 or code in (Aside.EMPTY, Aside.NO_CHOICE, Aside.MULTIPLE_ANSWERS):
                    worker = _worker(users.value(row), numbers.value(row))
                    yield Answer(rows.task.value(row), worker, texts[code] if code >= 0 else "")
