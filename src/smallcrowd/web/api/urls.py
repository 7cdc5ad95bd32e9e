"""The API as a whole: its description, its docs page, and the status that each kind of fault gets."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import RedirectView
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, ValidationError

from smallcrowd.data import InputError
from smallcrowd.web.api.routes import router
from smallcrowd.web.api.wire import MOST_BYTES, MOST_ITEMS, Refused, describe, refusal
from smallcrowd.web.base.errors import FULL, Conflict, NotFound, note_failure

log = logging.getLogger(__name__)
api = NinjaAPI(
    title="smallcrowd",
    version="1",
    urls_namespace="api",
    description=(
        "Post each label as it is given, and learn whether its task is settled, needs another worker, or needs an "
        "expert. `smallcrowd project create` makes a project and prints its token.\n\n"
        f"A body holds up to {MOST_BYTES // 10**6} MB and {MOST_ITEMS:,} items. A refused request changes nothing, and "
        "its `detail` says why."
    ),
    # By default the page would send the description's address to an online validator.
    docs=Swagger({"validatorUrl": None, "defaultModelsExpandDepth": 0}),
)
api.add_router("projects/", router)


def _fault(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case Refused():
            return refusal(error.status, str(error), error.headers)
        case AuthenticationError():
            return refusal(401, "Send the header `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
        case ValidationError():
            return refusal(422, describe({**error.errors[0], "loc": error.errors[0]["loc"][1:2]}))
        case InputError():
            status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
            return refusal(status, str(error))
        case SuspiciousOperation():
            return refusal(400, "The address has too many parameters, or names an unknown host.")
        case OperationalError() | InterfaceError():
            log.error("%s", error)
            if note_failure(error):
                return refusal(503, FULL, {"Retry-After": "60"})
            return refusal(503, "The database is busy or out of reach. Send the request again.", {"Retry-After": "5"})
    log.error("%s %s failed.", request.method, request.path, exc_info=error)
    return refusal(500, "The request failed, and the site's log has the cause. It is safe to send again.")


for _kind in (Exception, AuthenticationError, ValidationError):
    api.add_exception_handler(_kind, _fault)


@csrf_exempt
def _no_route(request: HttpRequest) -> HttpResponse:
    return refusal(404, "There is no such route. /api/v1/docs lists them; none ends in a slash.")


def _with_json_405(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapped(request: HttpRequest, **parts: str) -> HttpResponse:
        response = view(request, **parts)
        if response.status_code != 405:
            return response
        return refusal(405, f"This route takes {response['Allow']}.", {"Allow": response["Allow"]})

    return wrapped


_to_docs = RedirectView.as_view(pattern_name="api:openapi-view")
_patterns, _application, _namespace = api.urls
for _pattern in _patterns:
    if isinstance(_pattern, URLPattern):
        _pattern.callback = _to_docs if _pattern.name == "api-root" else _with_json_405(_pattern.callback)
urlpatterns = [path("", (_patterns, _application, _namespace)), re_path("", _no_route)]
