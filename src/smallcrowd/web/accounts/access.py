"""Every view says who may use it, and with which methods."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.core import ratelimit
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.utils.cache import patch_cache_control

from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.base.database import select, writing

View = Callable[..., HttpResponseBase]
ANYONE = 0


class SignedIn(HttpRequest):
    """The type of a request that has passed `allow` with a role."""

    user: User


def allow(role: int, *methods: str, versioned: bool = False) -> Callable[[View], View]:
    """The least role, or ANYONE. The methods are GET unless given. `stale_forms` explains `versioned`."""
    methods = methods or ("GET",)

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *more: Any, **named: Any) -> HttpResponseBase:
            if role != ANYONE:
                if not isinstance(request.user, User):
                    if request.method == "POST" and request.accepts("text/html"):
                        messages.error(request, "You were signed out, so that was not sent. Sign in and send it again.")
                    return redirect_to_login(request.get_full_path() if "GET" in methods else "/")
                require(request.user, Role(role))
            if versioned:
                vars(request)["log_version"] = select("SELECT MAX(id) FROM consensus_event", [])[0][0]
            if ("GET" if request.method == "HEAD" else request.method) not in methods:
                return HttpResponseNotAllowed(methods)
            response = view(request, *more, **named)
            if not response.has_header("Cache-Control"):
                patch_cache_control(response, private=True, no_cache=True)
            return response

        guarded.least_role = role  # type: ignore[attr-defined]
        return guarded

    return guard


def require(user: User, role: Role) -> None:
    if not user.is_active or user.role < role:
        raise PermissionDenied(f"This is for {role.label.lower()}s.")


def within_rate(request: HttpRequest, action: str, key: str | None = None) -> bool:
    """Counts one use. In one transaction, or a crash would leave the limiter's lock behind and refuse the next use."""
    with writing():
        return bool(ratelimit.consume(request, action=action, key=key))
