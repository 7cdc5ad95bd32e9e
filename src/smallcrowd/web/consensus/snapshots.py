"""Summaries that read every task, kept so that a page of a large site need not wait for them.

A small site works them out for each page. A large one shows the last result with its time, and takes a new one in the
background. They are kept in the cache, which may be emptied at any time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.core.cache import cache
from django.utils import timezone

import smallcrowd
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus.models import Project, Task
from smallcrowd.web.jobs.queue import enqueue, every, job

T = TypeVar("T")
SMALL = 1000
"""The most tasks of a small project. Past ones do not count, since the summaries pass over them."""
FRESH = timedelta(minutes=5)
_summaries: dict[str, Callable[[Project], Any]] = {}


@dataclass(frozen=True)
class Snapshot(Generic[T]):
    value: T
    taken_at: datetime | None = None
    """None where it was worked out just now."""


def summary(function: Callable[[Project], T]) -> Callable[[Project], T]:
    """Its module must be imported by every process that runs jobs."""
    _summaries[function.__name__] = function
    return function


def snapshot(function: Callable[[Project], T], project: Project) -> Snapshot[T]:
    kept: Snapshot[T] | None = cache.get(_key(function.__name__, project))
    if kept is None or kept.taken_at is None:
        return Snapshot(_take(function.__name__, project) if _is_large(project) else function(project))
    if kept.taken_at < timezone.now() - FRESH:
        enqueue(take_snapshot, key="snapshot", name=function.__name__, project=project.pk)
    return kept


@job
def take_snapshot(name: str, project: int) -> None:
    for found in Project.objects.filter(pk=project):
        kept = cache.get(_key(name, found))
        if kept is None or kept.taken_at < timezone.now() - FRESH:
            _take(name, found)


@every(timedelta(hours=1))
def renew_snapshots() -> None:
    """Only those that someone has asked for, so that projects which nobody looks at cost nothing."""
    for project in Project.objects.all():
        for name in _summaries:
            if cache.has_key(_key(name, project)):
                take_snapshot(name, project.pk)


def forget_snapshots(project: Project) -> None:
    cache.delete_many([_key(name, project) for name in _summaries])


def _take(name: str, project: Project) -> Any:
    now, value = timezone.now(), _summaries[name](project)
    with writing():
        cache.set(_key(name, project), Snapshot(value, now), timeout=None)
    return value


def _key(name: str, project: Project) -> str:
    """Another release may give a summary another shape."""
    return f"snapshot:{smallcrowd.__version__}:{name}:{project.pk}"


def _is_large(project: Project) -> bool:
    if not Task.objects.order_by("pk")[SMALL:].exists():
        return False
    # Finding out may read every past task.
    live = project.tasks.filter(past=False)[SMALL:]
    return bool(cache.get_or_set(_key("large", project), live.exists, FRESH.total_seconds()))
