"""Who may call, and how often."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.http import HttpRequest
from ninja.security import HttpBearer

from smallcrowd.web.api.models import Usage
from smallcrowd.web.api.secrecy import digest_of
from smallcrowd.web.api.wire import Refused
from smallcrowd.web.base.database import not_waiting_for_disk, select, shared_now, writing
from smallcrowd.web.consensus import Project

_PROJECT = """
    SELECT p.id, p.slug, k.id FROM api_token k JOIN consensus_project p ON p.id = k.source_id
    WHERE k.digest = %s AND k.revoked_at IS NULL
"""
BURST_SECONDS = 10
DRAWS_A_SECOND = 10


class Allowance:
    """One process's share of a token bucket in the database.

    A write for each request would slow every one of them. So a process draws a tenth of a second's worth at a time, and
    spends that from memory. What it has drawn counts as used, whether or not it lives to spend it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._in_hand = Counter[int]()
        self._empty_until: dict[int, float] = {}

    def wait(self, project: int, rate: int) -> float:
        """Takes one request and returns 0, or returns the seconds until there is room."""
        with self._lock:
            if self._in_hand[project]:
                self._in_hand[project] -= 1
                return 0
            # A flood is turned away without asking the database.
            if (early := self._empty_until.get(project, 0) - time.monotonic()) > 0:
                return early
        requests = math.ceil(rate / DRAWS_A_SECOND)
        early = _draw(project, requests / rate)
        with self._lock:
            if early:
                self._empty_until[project] = time.monotonic() + early
            else:
                self._in_hand[project] += requests - 1
        return early


def _draw(project: int, seconds: float) -> float:
    with not_waiting_for_disk(), writing():
        usage, _ = Usage.objects.select_for_update().get_or_create(source_id=project)
        now = shared_now().timestamp()
        # More than a burst can be owed only after the clock was set back, which must not lock a project out.
        owed = min(max(usage.full_at - now, 0), BURST_SECONDS)
        early = owed + seconds - BURST_SECONDS
        granted = early < 1e-4
        usage.full_at = now + owed + seconds * granted
        usage.save(update_fields=["full_at"])
    return 0 if granted else early


@dataclass(frozen=True)
class Caller:
    handle: Project
    """Its id and slug only. That is enough for a change, which reads the project afresh under its lock."""
    name: str
    """For the project's log."""

    @cached_property
    def project(self) -> Project:
        return Project.objects.get(pk=self.handle.pk)


class Call(HttpRequest):
    auth: Caller


allowance = Allowance()


def admit(slug: str, token: str) -> Caller:
    found = select(_PROJECT, [digest_of(token.strip())])
    if not found:
        raise Refused(401, "The token is unknown or has been revoked.", {"WWW-Authenticate": "Bearer"})
    project, own_slug, number = found[0]
    # The same answer whether or not the other project exists.
    if own_slug != slug:
        raise Refused(403, "The token belongs to another project.")
    rate = settings.SITE.limits.api_requests_per_second
    if wait := allowance.wait(project, rate):
        message = f"A project may make {rate:,} requests a second. Wait, or send labels in batches."
        raise Refused(429, message, {"Retry-After": str(math.ceil(wait))})
    return Caller(Project(pk=project, slug=slug), f"token {number}")


class ProjectToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        assert request.resolver_match is not None
        return admit(request.resolver_match.kwargs["slug"], token)
