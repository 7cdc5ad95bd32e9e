"""No staff form overwrites what its sender has not seen.

Every change of shared state is in the log. A `versioned` view notes the log's latest entry before all else, and its
forms send that number back (`parts/version.html`). A form is refused if the log has a later entry about the same thing.
A view that draws such a form again after a POST must have called `unchanged` first.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet
from django.http import HttpRequest

from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus.models import Event
from smallcrowd.web.consensus.store import changing
from smallcrowd.web.pages.shared.log_wording import WORDS, describe_events
from smallcrowd.web.records.scheme import current_scheme

MOST_QUOTED = 3


class Stale(Conflict):
    """Its message says who did what meanwhile."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        latest = describe_events(current_scheme(), events[-MOST_QUOTED:])
        super().__init__(WORDS.stale(latest, len(events) - MOST_QUOTED))


@contextmanager
def unchanged(request: HttpRequest, about: QuerySet[Event]) -> Iterator[None]:
    """One transaction for the check and the change. A request that comes from no page has no version to check."""
    with changing(current_scheme().project):
        if (version := request.POST.get("version")) is not None:
            seen = int(version) if version.isascii() and version.isdigit() and len(version) < 19 else 0
            if later := list(about.filter(pk__gt=seen).select_related("project", "task").order_by("pk")):
                raise Stale(later)
        yield
