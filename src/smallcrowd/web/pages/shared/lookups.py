"""What several pages share."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from smallcrowd.web.accounts import User
from smallcrowd.web.base.database import select, uuid_value
from smallcrowd.web.consensus import Task, load_labels, note_seen
from smallcrowd.web.records import LiveScheme, Record, cover_photos
from smallcrowd.web.records.public import note_shown
from smallcrowd.web.schemes.spec import SchemeClass


@dataclass(frozen=True)
class Votes:
    answer: SchemeClass
    number: int
    total: int
    mine: bool


def votes_on(scheme: LiveScheme, task_id: int, user: User) -> tuple[list[Votes], SchemeClass | None]:
    """The tally, the most named first, and this person's own answer."""
    labels = load_labels(scheme.project, [task_id])[task_id]
    mine = next((label for worker, label, _ in labels if worker == user.worker), None)
    # A discounted person still sees their own vote, and so has no cue to start another account.
    named = [label for worker, label, counted in labels if counted or worker == user.worker]
    order = sorted(dict.fromkeys(named), key=named.count, reverse=True)
    votes = [Votes(scheme.classes[key], named.count(key), len(named), key == mine) for key in order]
    return votes, None if mine is None else scheme.classes[mine]


def find_record(record_id: uuid.UUID, user: User) -> Record:
    """A hidden record exists only for its recorder and coordinators."""
    record = get_object_or_404(Record.objects.select_related("task", "recorder"), pk=record_id)
    if record.task.paused and record.recorder_id != user.pk and not user.is_coordinator:
        raise Http404
    return record


def note_told(user: User, tasks: Iterable[Any]) -> None:
    """The page gives a hint of these tasks' answers, so this person can no longer be one of their crowd."""
    note_seen(user.worker, Task.objects.filter(pk__in=tasks))


def cards_of(request: HttpRequest, scheme: LiveScheme, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rows of the public view, each with its first photo and its class."""
    note_shown(request.user, rows)
    covers = cover_photos(row["id"] for row in rows)
    return [{**row, "photo": covers.get(row["id"]), "answer": scheme.of_code(row["answer"])} for row in rows]


def with_covers(records: Sequence[Record]) -> list[dict[str, Any]]:
    """The rows of a list whose reader may see the records themselves."""
    covers = cover_photos(each.id for each in records)
    return [{"record": each, "photo": covers.get(each.id)} for each in records]


def photos_of(record_id: uuid.UUID) -> list[tuple[uuid.UUID, int, int]]:
    query = "SELECT id, width, height FROM records_photo WHERE record_id = %s ORDER BY created_at, id"
    return [(uuid.UUID(str(photo)), width, height) for photo, width, height in select(query, [uuid_value(record_id)])]


def page_of(request: HttpRequest, rows: Any, size: int = 30) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def map_of(scheme: LiveScheme, **shown: float | None) -> dict[str, Any]:
    """For `map.js`. `shown` may have `latitude`, `longitude` and `radius`."""
    tiles = settings.SITE.map
    opening = {"centre": scheme.spec.centre, "zoom": scheme.spec.zoom}
    return {"tiles": tiles.tiles, "attribution": tiles.attribution, **opening, **shown}


def search_query(request: HttpRequest) -> str:
    """The experts' search in force, to carry from their list to a record and on to the next."""
    kept = {name: text for name, text in request.GET.items() if text and name not in ("page", "answered", "photos")}
    return f"?{urlencode(kept)}" if kept else ""
