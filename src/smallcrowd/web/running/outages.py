"""What visitors and load balancers are told while the database or the photo store is out of reach."""

import logging
import sys
from collections.abc import Callable

from django.db import Error, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from smallcrowd.web.base import errors
from smallcrowd.web.base.database import select
from smallcrowd.web.base.storage import StoreError, read_mark

log = logging.getLogger(__name__)
OUTAGES = (OperationalError, InterfaceError, StoreError)


class Outages:
    """It comes first among the middleware, since a load balancer asks by a machine's address and not the site's."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path_info != "/healthz":
            return self.get_response(request)
        fault = _fault(photos="photos" in request.GET)
        text, headers = f"{fault or 'ok'}\n", {"Cache-Control": "no-store"}
        return HttpResponse(text, "text/plain", 503 if fault else 200, headers=headers | {"Content-Length": len(text)})

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OUTAGES):
            return None
        log.error("%s", error)
        return _unavailable(error)


def _fault(photos: bool) -> str:
    """The photo store is asked only on request. All processes share it, and most of the site works without it."""
    if errors.is_full():
        return errors.FULL
    try:
        select("SELECT 1 FROM records_scheme", [])
        return "The photos are gone from their store." if photos and read_mark() is None else ""
    except (Error, StoreError) as error:
        log.error("%s", error)
        return f"The {_part(error)} does not answer."


def _part(error: BaseException) -> str:
    return "photo store" if isinstance(error, StoreError) else "database"


def _unavailable(error: BaseException) -> HttpResponse:
    page = render_to_string("503.html", {"part": _part(error), "full": errors.note_failure(error) and errors.FULL})
    return HttpResponse(page, status=503, headers={"Retry-After": "5", "Cache-Control": "no-store"})


def last_resort(request: HttpRequest) -> HttpResponse:
    """For a fault outside any view, such as in reading a session."""
    error = sys.exception()
    return _unavailable(error) if isinstance(error, OUTAGES) else server_error(request)
